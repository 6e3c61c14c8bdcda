"""The prompt templates: the shipped ones, and the user's in their place."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from arc import InputError
from arc.task import digest

SHIPPED = Path(__file__).with_name("templates")
ENVIRONMENT = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
# With the lipsum and random helpers a prompt would differ from run to run, and be paid for again.
del ENVIRONMENT.globals["lipsum"], ENVIRONMENT.filters["random"]
ANSWER = {"direct", "answer", "form", "language", "cot", "confidence", "schema"}
# The variables that each kind of template may use, and those that it must.
VARIABLES = {
    "task": ({"direct"}, set()),
    "format": (ANSWER | {"layout"}, {"layout"}),
    "layout": (ANSWER, {"schema"}),
    "puzzle": ({"legend", "shots", "vision", "examples", "tests"}, {"examples", "tests"}),
    "round": ({"feedback", "peers"}, {"peers"}),
    "extract": (ANSWER | {"layout", "reply"}, {"reply"}),
    "judge": ({"candidates"}, {"candidates"}),
    "graph": ({"sources", "targets", "operation", "relation"}, {"sources"}),
    "retry": (set(), set()),
    "planted": (set(), set()),
}


class Templates:
    def __init__(self, folder: str | None) -> None:
        files = {file.stem: file for file in SHIPPED.glob("*.jinja")}
        if folder is not None:
            own = [file for file in Path(folder).expanduser().glob("[!.]*") if ".jinja" in file.name.lower()]
            if not own:
                raise InputError(f"{folder} holds no .jinja templates; the shipped ones are in {SHIPPED}")
            for file in own:
                if file.stem.lower() not in files:
                    raise InputError(f"{file}: no template has that name; they are {', '.join(sorted(files))}")
                files[file.stem.lower()] = file
        self.files = files
        sources = {name: read(file) for name, file in files.items()}
        self.compiled = {name: checked(files[name], source) for name, source in sources.items()}
        self.hash = digest({name: source for name, source in sources.items() if name != "graph"})

    def render(self, name: str, **variables: Any) -> str:
        try:
            return self.compiled[name].render(variables).strip()
        except Exception as error:  # a user's template can raise anything
            raise InputError(f"{self.files[name]}: {error}") from None


def read(file: Path) -> str:
    try:
        source = file.read_text(encoding="utf-8-sig")
    except UnicodeError:
        source = "\0"
    if "\0" in source:
        raise InputError(f"{file}: save it as UTF-8")
    return source.strip()


@cache
def checked(file: Path, source: str) -> Template:
    try:
        template = ENVIRONMENT.from_string(source)
        used = meta.find_undeclared_variables(ENVIRONMENT.parse(source))
    except TemplateSyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.message}") from None
    allowed, required = VARIABLES[file.stem.lower().partition("_")[0]]
    if unknown := sorted(used - allowed):
        raise InputError(
            f"{file}: there is no variable {unknown[0]}; it may use {', '.join(sorted(allowed)) or 'none'}"
        )
    if missing := sorted(required - used):
        raise InputError(f"{file}: it must use {missing[0]}")
    return template
