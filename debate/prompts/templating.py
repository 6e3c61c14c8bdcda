"""Loads and checks the prompt templates. A user's template replaces the shipped one of the same name."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from arc import InputError
from arc.files import expanded, read_text
from arc.task import digest

SHIPPED = Path(__file__).with_name("templates")
ENVIRONMENT = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
# Jinja's lipsum and random are removed, because they would make a prompt differ on each run and be paid for again.
del ENVIRONMENT.globals["lipsum"], ENVIRONMENT.filters["random"]
ROLE = "role_"
# A template with this prefix belongs to one protocol. That passes its own variables, so they are not checked.
PROTOCOL = "protocol_"
ANSWER = {"direct", "answer", "form", "language", "cot", "confidence", "schema"}
# For each kind of template, this lists the variables that it may use and then those that it must use.
VARIABLES = {
    "task": ({"direct"}, set()),
    "format": (ANSWER | {"layout"}, {"layout"}),
    "layout": (ANSWER, {"schema"}),
    "puzzle": ({"legend", "shots", "vision", "examples", "tests"}, {"examples", "tests"}),
    "round": ({"feedback", "peers"}, {"peers"}),
    "turn": ({"feedback", "peers", "say"}, {"peers", "say"}),
    "quotes": ({"feedback", "peers", "say", "tag"}, {"peers", "say"}),
    "test_only": ({"tests"}, {"tests"}),
    "extract": (ANSWER | {"layout", "reply"}, {"reply"}),
    "judge": ({"candidates"}, {"candidates"}),
    "graph": ({"sources", "targets", "operation", "relation"}, {"sources"}),
    "statement": ({"kind", "parts"}, {"parts"}),
    "wanted": ({"direct"}, set()),
    "schema": ({"part"}, set()),
    "answer": ({"program", "grid"}, {"program", "grid"}),
    "feedback": ({"passed", "total", "trials"}, set()),
    "role": ({"direct"}, set()),
    "tool": ({"part", "steps", "fenced", "direct"}, {"part"}),
    "cell": ({"fenced", "head", "omitted", "tail", "error", "lost"}, {"head", "error"}),
    "viewed": ({"prose", "mirrored", "degrees", "colours"}, set()),
    "viewed_prose": ({"prose", "mirrored", "degrees", "colours"}, {"prose"}),
    "tool_without_examples": ({"sees_test"}, set()),
    "adapter": ({"program", "inner", "there", "back", "mirrored", "turns"}, {"program", "inner"}),
    "program_grid": ({"text", "grid"}, {"text"}),
    "dispute": ({"tests"}, set()),
    "review": ({"candidates"}, {"candidates"}),
    "no_reply": (set(), set()),
    "retry": (set(), set()),
    "planted": (set(), set()),
}


class Templates:
    """Holds an experiment's templates by name. Every word that a model is sent comes from one of them.

    - `task`, `puzzle`, `format`: The three parts of the opening prompt: the description, the grids and the instruction.
      The files of the wordings are `task_1` to `task_3` and `format_1` to `format_3`.
    - `layout`, `wanted`, `schema`: The shape of the answer, the words for what is asked for, and the descriptions
      inside a schema.
    - `role`: A role. Its file is `role_NAME`, and you may add your own.
    - `test_only`: What a helper is shown if it may see only the test inputs.
    - `round`: The prompt of a later round. Each of the `peers` has a `text` and its `feedback`.
    - `turn`, `quotes`: The prompt of a turn with words of the protocol's own, and that of a turn which involves labels,
      prose or helpers.
    - `answer`, `program_grid`, `no_reply`: An answer without its reasoning, a peer's program with its grid, and an
      empty reply.
    - `feedback`, `dispute`: How a program did on the training pairs, and where passing programs disagree.
    - `planted`: The words of the planted peer.
    - `judge`, `review`: The requests of the verdicts with these names.
    - `extract`, `retry`: The request to copy an answer out of a reply, and that of the grammar retry.
    - `tool`, `tool_without_examples`, `cell`: What an agent is told about the Python tool, and the output of its code.
    - `viewed`, `viewed_prose`, `adapter`: The reasoning or prose of a peer in another view, and the wrapper of its
      program.
    - `graph`, `statement`: The request for an operation on an argument graph, and a node as it quotes it.
    """

    def __init__(self, folder: str | None = None) -> None:
        self.own = own_files(folder) if folder is not None else {}
        self.files = shipped_files() | self.own
        self.sources = {name: read(file) for name, file in self.files.items()}
        self.rendered: set[str] = set()
        for name in self.own:
            self.compiled(name)

    def own_hashes(self) -> dict[str, str]:
        """Returns a hash of each template whose words are not the shipped ones."""
        shipped = shipped_templates().sources
        return {name: digest(source)[:12] for name, source in self.sources.items() if source != shipped.get(name)}

    def compiled(self, name: str) -> Template:
        return checked(name, self.files[name], self.sources[name])

    def role(self, given: str) -> str:
        """Returns the name of a role that was given by name or as a template file. A file joins the templates."""
        name, file = given.lower(), expanded(given)
        if name == "none" or ROLE + name in self.files:
            return name
        if not file.is_file():
            known = sorted(each.removeprefix(ROLE) for each in self.files if each.startswith(ROLE))
            raise InputError(f"--role {given} is no file, and none of {', '.join(known)}")
        name = file.stem.lower().removeprefix(ROLE)
        if name == "none" or self.sources.setdefault(ROLE + name, read(file)) != read(file):
            raise InputError(f"{file}: another role is named {name}; rename the file")
        self.files[ROLE + name] = file
        self.compiled(ROLE + name)
        return name

    def render(self, name: str, /, **variables: Any) -> str:
        return self.render_unstripped(name, **variables).strip()

    def render_unstripped(self, name: str, /, **variables: Any) -> str:
        self.rendered.add(name)
        try:
            return self.compiled(name).render(variables)
        except Exception as error:  # a user's template can raise anything
            raise InputError(f"{self.files[name]}: {error}") from None


@cache
def shipped_templates() -> Templates:
    return Templates()


def shipped_files() -> dict[str, Path]:
    return {file.stem: file for file in SHIPPED.glob("*.jinja")}


def own_files(folder: str) -> dict[str, Path]:
    """Returns the templates in a user's folder by name. Raises InputError if one has an unknown name."""
    files = [file for file in expanded(folder).glob("[!.]*") if ".jinja" in file.name.lower()]
    if not files:
        raise InputError(f"{folder} holds no .jinja templates; the shipped ones are in {SHIPPED}")
    names = shipped_files().keys()
    for file in files:
        if file.stem.lower() not in names and not file.name.lower().startswith((ROLE, PROTOCOL)):
            raise InputError(f"{file}: no template has that name; they are {', '.join(sorted(names))}")
    return {file.stem.lower(): file for file in files}


def read(file: Path) -> str:
    return read_text(file).strip()


@cache
def checked(name: str, file: Path, source: str) -> Template:
    """Compiles a template. Raises InputError for a syntax error, an unknown variable or a missing required one."""
    if name.startswith(ROLE) and not source:
        raise InputError(f"{file} is empty; for a seat without a role give --role none")
    try:
        tree = ENVIRONMENT.parse(source)
        used = meta.find_undeclared_variables(tree)
        template = ENVIRONMENT.from_string(tree)
    except TemplateSyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.message}") from None
    if name.startswith(PROTOCOL):
        return template
    allowed, required = VARIABLES["role" if name.startswith(ROLE) else name.rstrip("_123")]
    if unknown := sorted(used - allowed):
        raise InputError(
            f"{file}: there is no variable {unknown[0]}; it may use {', '.join(sorted(allowed)) or 'none'}"
        )
    if missing := sorted(required - used):
        raise InputError(f"{file}: it must use {missing[0]}")
    return template
