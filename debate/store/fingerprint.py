"""Computes the fingerprint by which a spec names a user's function: its name, and a hash of what it does.

The hash covers the function's source and, recursively, the user's helpers and constants that it names. So two functions
that differ only in a captured value, or in a helper, are told apart.
"""

import ast
import dis
import functools
import importlib.util
import inspect
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from arc import InputError
from arc.task import digest
from debate.settings.extensions import MISTAKES, definition_of, describe_mistake, is_users_file, name_of

HASH_LENGTH = 8
MUTATORS = {"append", "extend", "insert", "add", "update", "pop", "remove", "clear"}
SCALARS = (type(None), bool, int, float, complex, str, bytes, range, PurePath)


def fingerprint(function: Any) -> str:
    try:
        hash = digest(Describer(home=file_of(function)).describe(function))
    except MISTAKES as error:  # A value is nested too deeply, or its own code fails when it is looked at.
        fault = describe_mistake(error, definition_of(function))
        raise InputError(f"{fault}. This came from reading the values that {name_of(function)} uses.") from None
    return f"{name_of(function)}@{hash[:HASH_LENGTH]}"


class Describer:
    """Describes values as JSON without memory addresses, so that a description is the same in every process."""

    def __init__(self, home: str | None) -> None:
        self.home = home
        self.open: set[int] = set()
        self.described: dict[int, tuple[object, Any]] = {}
        """Each value that was met, with its description. Holding the value keeps its id from being used again."""

    def describe(self, value: Any) -> Any:
        if isinstance(value, SCALARS):
            return repr(value)
        if id(value) in self.open:
            return "itself"
        if id(value) in self.described:
            # Only a hash stands for it again. Otherwise helpers that share helpers would multiply the description.
            _, description = self.described[id(value)]
            return description if isinstance(description, str) or not description else digest(description)
        self.open.add(id(value))
        try:
            description = self.describe_parts(value)
        finally:
            self.open.remove(id(value))
        self.described[id(value)] = value, description
        return description

    def describe_parts(self, value: Any) -> Any:
        match value:
            case list() | tuple():
                return list(map(self.describe, value))
            case set() | frozenset():
                return sorted(digest(self.describe(item)) for item in value)
            case dict():
                return [[self.describe(key), self.describe(item)] for key, item in value.items()]
            case functools.partial():
                return self.describe([value.func, value.args, value.keywords])
            case MethodType():
                return self.describe([value.__func__, value.__self__])
            case staticmethod() | classmethod() | functools._lru_cache_wrapper():
                return self.describe(value.__wrapped__)
            case FunctionType() if self.is_own(value):
                return self.describe_function(value)
            case ModuleType() if self.is_own(value):
                return source_of(value)
            case type() if self.is_own(value):
                members = {name: member for name, member in vars(value).items() if not is_bookkeeping(name, member)}
                return [value.__name__, self.describe(members), self.describe(value.__bases__)]
            case _ if self.is_own(type(value)):
                logs = attributes_changed(type(value))
                state = {name: part for name, part in attributes_of(value).items() if name not in logs}
                return self.describe([type(value), state])
            case type() | ModuleType() | FunctionType():  # It belongs to a library, so its name is enough.
                return value.__name__
            case _ if hasattr(value, "tolist"):
                return self.describe(value.tolist())
        # Keep only the plain values of a library's object, such as parsed arguments. The rest may hold memory addresses
        # and times.
        plain = {name: part for name, part in attributes_of(value).items() if name[0] != "_" and is_plain(part)}
        return [getattr(value, "__name__", type(value).__name__), self.describe(plain)]

    def describe_function(self, function: FunctionType) -> Any:
        """Describes a function by its source, its defaults and the values that it names."""
        code, source = function.__code__, source_of(function)
        named = {
            name: function.__globals__[name] for name in operands(code, "LOAD_GLOBAL") & function.__globals__.keys()
        }
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The name is not bound yet.
                named[name] = cell.cell_contents
        named |= own_imports(code)
        attributes = {name for part in codes_within(code) for name in part.co_names}
        for name, module in list(named.items()):
            if isinstance(module, ModuleType) and self.is_own(module):
                named |= {f"{name}.{part}": getattr(module, part) for part in attributes & vars(module).keys()}
        # Leave out what the function changes, such as a log that it keeps. That is its state, and not a setting.
        logs = names_changed(source) | operands(code, "STORE_GLOBAL") | operands(code, "STORE_DEREF")
        settings = {name: named[name] for name in sorted(named.keys() - logs)}
        is_told_by_source = code.co_name != "<lambda>" and is_compiled_from_its_file(code)
        defaults = [function.__defaults__, function.__kwdefaults__]
        return [source, None if is_told_by_source else bytecode(code), self.describe([settings, defaults])]

    def is_own(self, value: Any) -> bool:
        """Says whether a value was defined in the user's code, and not in a library."""
        file = file_of(value)
        if file is None:  # A class from a notebook or an interactive prompt has no file.
            return getattr(value, "__module__", None) == "__main__"
        return file == self.home or is_users_file(file)


def file_of(value: Any) -> str | None:
    with suppress(TypeError, OSError):
        return inspect.getfile(value)
    return None


def source_of(value: Any) -> str:
    with suppress(TypeError, OSError):
        return textwrap.dedent(inspect.getsource(getattr(value, "__code__", value)))
    return ""


def is_bookkeeping(name: str, member: object) -> bool:
    """Says whether Python itself put this member in the class, as it does with the name of the module."""
    return name.startswith(("__", "_abc")) and not isinstance(member, FunctionType)


def codes_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_within(constant)


def operands(code: CodeType, operation: str) -> set[str]:
    steps = (step for part in codes_within(code) for step in dis.get_instructions(part))
    return {step.argval for step in steps if step.opname == operation}


def own_imports(code: CodeType) -> dict[str, ModuleType]:
    """Returns the user's modules that the code imports only when it runs."""
    modules = {}
    for name in operands(code, "IMPORT_NAME"):
        with suppress(*MISTAKES):  # An error here is reported when the function runs.
            spec = importlib.util.find_spec(name)
            if spec and spec.has_location and is_users_file(str(spec.origin)):
                modules[name] = importlib.import_module(name)
    return modules


def attributes_of(value: object) -> dict[str, Any]:
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ()) if name[:2] != "__"]
    return {name: getattr(value, name) for name in slots if hasattr(value, name)} | getattr(value, "__dict__", {})


def is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return isinstance(value, SCALARS)


def names_changed(source: str) -> set[str]:
    """Returns the names of what the source changes in place, such as `log` or `self.calls`."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the lines of a lambda need not be a statement
        return set()
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(value=changed, ctx=ast.Store()) | ast.AugAssign(target=changed):
                names.add(ast.unparse(changed))
            case ast.Attribute(value=changed, attr=method) if method in MUTATORS:
                names.add(ast.unparse(changed))
    return names


def attributes_changed(kind: type) -> set[str]:
    methods = [member for name, member in inspect.getmembers(kind, inspect.isfunction) if not name.endswith("init__")]
    names = {name for method in methods for name in names_changed(source_of(method))}
    return {name.removeprefix("self.") for name in names if name.startswith("self.")}


@functools.lru_cache(maxsize=16)
def codes_in_file(text: str, filename: str) -> set[CodeType]:
    return set(codes_within(compile(text, filename, "exec", dont_inherit=True)))


def is_compiled_from_its_file(code: CodeType) -> bool:
    """Says whether the code's source file still compiles to it.

    That is false if the code has no file, or if it was edited there after it was imported.
    """
    with suppress(OSError, SyntaxError, ValueError):
        lines, _ = inspect.findsource(code)
        return code in codes_in_file("".join(lines), code.co_filename)
    return False


def bytecode(code: CodeType) -> list[Any]:
    """Describes code by its bytecode, names and constants. Unlike source, bytecode differs between Python versions."""

    def constant(value: object) -> object:
        if isinstance(value, CodeType):
            return bytecode(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    return [code.co_code.hex(), code.co_names, list(map(constant, code.co_consts))]
