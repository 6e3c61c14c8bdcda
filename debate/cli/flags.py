"""Derives the flags from the settings' declarations, and groups them on the help page."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal, TypeVar, get_args, get_origin

import click
from click.shell_completion import CompletionItem

import debate
from arc import InputError
from arc.fresh.names import PUBLIC_NAMES
from arc.sources import BUNDLED
from arc.terminal import PATH
from debate.settings import groups
from debate.settings.config import FIELDS, flag, with_config
from debate.settings.fields import Metavar, mark_of
from debate.settings.models import ModelSettings
from debate.settings.options import Options

Function = TypeVar("Function", bound=Callable[..., Any])
EVERYDAY = "model protocol agents rounds direct data n_data controls max_tokens at_cost max_cost dry_run".split()
SECTIONS: dict[str, Iterable[str]] = {
    "Everyday": EVERYDAY,
    "The panel and its tasks": [
        "name",
        "preset",
        *groups.PanelSettings.model_fields,
        *groups.TaskSettings.model_fields,
    ],
    "Agents": groups.AgentSettings.model_fields,
    "Protocol and controls": groups.ProtocolSettings.model_fields,
    "Scoring": groups.ScoringSettings.model_fields,
    "Prompts, answers and confidence": [*groups.PromptSettings.model_fields, "prompt_variants"],
    "Models": ModelSettings.model_fields,
    "Sandbox": groups.SandboxSettings.model_fields,
    "Running": Options.model_fields,
}
REPEATED = {"model", "role", "param", "parameters", "control"}


def show_all_help(context: click.Context, _option: click.Parameter, is_asked: bool) -> None:
    if is_asked and not context.resilient_parsing:
        context.meta["all_help"] = True
        click.echo(context.get_help())
        context.exit()


class Sectioned(click.Command):
    """Shows its everyday flags under --help, and all of them under --help-all."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        at_once: dict[str, Any] = {"is_flag": True, "is_eager": True, "expose_value": False}
        self.params.append(
            click.Option(["--help-all"], callback=show_all_help, help="Show every flag in full.", **at_once)
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Reads --no-x as --x=false, so that whichever comes last wins."""
        spelled = {flag(f"no_{name}"): f"{flag(name)}=false" for name in FIELDS if FIELDS[name].annotation is bool}
        return super().parse_args(ctx, [spelled.get(arg, arg) for arg in args])

    def sections(self, ctx: click.Context) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """Yields each heading of SECTIONS with its flags' help. A flag stands under the first heading that names it."""
        left = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        for heading, names in [*SECTIONS.items(), ("Other", [option.name for option in left])]:
            options = [
                option for name in dict.fromkeys(names) for option in left if option.name in (name, f"no_{name}")
            ]
            left = [option for option in left if option not in options]
            if rows := [row for option in options if (row := option.get_help_record(ctx))]:
                yield heading, rows

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = dict(self.sections(ctx))
        if not ctx.meta.get("all_help"):
            everyday = [*sections["Everyday"], *sections["Other"]]
            sections = {"Everyday": [(without_choices(name), first_sentence(text)) for name, text in everyday]}
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)


def without_choices(usage: str) -> str:
    return f"{usage.partition(' ')[0]} NAME" if "|" in usage else usage


def first_sentence(text: str) -> str:
    return text.partition(". ")[0].removesuffix(".") + "."


class SectionedGroup(Sectioned, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def setting_flags(*names: str) -> Callable[[Function], Function]:
    """Adds these settings' flags to a command, or with no names every setting's, and --config."""
    chosen = names or [name for name in FIELDS if name != "models"]
    config = click.option(
        "--config", type=PATH, metavar="FILE.toml", help="Read settings from a file. Flags override it."
    )
    decorators = [*(option for name in chosen for option in options_for(name)), config]

    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def options_for(name: str) -> list[Any]:
    """Returns the click options for one setting. Values stay text, because in a sweep any of them may hold commas."""
    field = FIELDS[name]
    default = field.default[0] if name == "model" else field.default
    help = field.description or ""
    if default or type(default) is int:
        help += f" Default: {str(default).lower() if default is True else default}."
    if field.annotation is bool:
        return [
            click.option(flag(name), name, is_flag=False, flag_value="true", metavar="[BOOL]", help=help),
            click.option(flag(f"no_{name}"), is_flag=True, hidden=not default, help=f"Turn {flag(name)} off."),
        ]
    marked = mark_of(field, Metavar)
    metavar = marked.text if marked else "|".join(choices_of(field.annotation)) or "N"
    return [
        click.option(
            flag(name), name, multiple=name in REPEATED, metavar=metavar, help=help, shell_complete=completer(metavar)
        )
    ]


def choices_of(annotation: Any) -> tuple[str, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for part in get_args(annotation) for choice in choices_of(part))


def completer(metavar: str) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    """Offers the words that a value can be, or else paths where it can be one."""
    words = (
        [*BUNDLED, *PUBLIC_NAMES] if metavar == "SOURCE" else [word for word in metavar.split("|") if word.islower()]
    )
    takes_paths = metavar in ("SOURCE", "DIR", "SPEC") or groups.OWN in metavar

    def complete(_context: click.Context, _option: click.Parameter, typed: str) -> list[CompletionItem]:
        earlier, comma, last = typed.rpartition(",")
        matches = [CompletionItem(earlier + comma + word) for word in words if word.startswith(last)]
        return [CompletionItem(typed, type="file")] if takes_paths and not matches else matches

    return complete


def complete_run(context: click.Context, _argument: click.Parameter, typed: str) -> list[str]:
    with suppress(InputError, OSError), debate.load(context.params.get("out") or Options().out) as runs:
        return [run for run in [*runs.settings(), *runs.names().values()] if run.startswith(typed)]
    return []


run_argument = click.argument("run", shell_complete=complete_run)


def given_values(flags: dict[str, Any], further: Collection[str] = ()) -> dict[str, Any]:
    """Returns the settings that the user gave, from click's arguments for `setting_flags`."""
    given = {name: value for name, value in flags.items() if name in FIELDS and value not in (None, ())}
    given |= {name: list(given[name]) for name in REPEATED & given.keys()}
    return with_config(given, flags["config"], further)
