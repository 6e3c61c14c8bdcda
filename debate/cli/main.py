"""Defines the commands of `python -m debate`. Each imports what it needs when it runs, which keeps --help quick."""

import atexit
import gc
from pathlib import Path
from typing import Any

import click

from arc.terminal import CONTEXT, PATH, exit_status, json_option, out_option, version_option
from debate.cli import store_commands
from debate.cli.flags import Sectioned, SectionedGroup, complete_run, given_values, run_argument, setting_flags
from debate.settings import sweeps
from debate.settings.config import FIELDS, FOR_A_SEARCH
from debate.settings.groups import FOR_MEASURING
from debate.settings.models import DEFAULT_MODEL

dry_run_option = click.option("--dry-run", is_flag=True, help="Estimate the calls and their cost, and send nothing.")
variants_option = click.option(
    "--prompt-variants", is_flag=True, help="Run all nine wordings of the prompt, and report how much the score varies."
)


@click.group(
    cls=SectionedGroup, invoke_without_command=True, subcommand_metavar="| COMMAND …", context_settings=CONTEXT
)
@setting_flags()
@dry_run_option
@variants_option
@json_option
@version_option
@click.pass_context
def commands(context: click.Context, /, **flags: Any) -> int:
    """Run or resume a method on ARC puzzles. `python -m plots` draws the results."""
    if context.invoked_subcommand:
        if any(flags.values()):
            raise click.UsageError(f"the flags of the command {context.invoked_subcommand} must come after it")
        return 0
    from debate.cli.run_command import run_or_plan

    values = given_values(flags)
    experiments = sweeps.experiments(values, sweep=False, wordings=flags["prompt_variants"])
    return run_or_plan(experiments, values, flags["dry_run"], flags["as_json"], several=flags["prompt_variants"])


@commands.command(cls=Sectioned)
@setting_flags()
@click.option(
    "--around", metavar="agents=2,rounds=2", help="Start from these values, and vary only one setting at a time."
)
@dry_run_option
@variants_option
@json_option
def sweep(around: str | None, dry_run: bool, prompt_variants: bool, as_json: bool, **flags: Any) -> int:
    """Run every combination of comma-separated values."""
    from debate.cli.run_command import run_or_plan

    values = given_values(flags)
    experiments = sweeps.experiments(values, sweep=True, wordings=prompt_variants, parameters_of=parameters_of)
    if around:
        experiments = sweeps.one_step_from(around, experiments)
    return run_or_plan(experiments, values, dry_run, as_json, several=True)


@commands.command(cls=Sectioned)
@setting_flags()
@click.option(
    "--at-cost",
    metavar="SPEND",
    help="The most dollars that a method may spend on the mean task. For a local model give tokens, as in 3000tokens.",
)
@dry_run_option
@json_option
def search(at_cost: str | None, dry_run: bool, as_json: bool, **flags: Any) -> int:
    """Find the best method within a budget, and test it.

    The candidates are the comma-separated values, or the [[candidate]] tables of --config. If those name no method,
    they are the library's methods at sizes that fit --at-cost. The winner is tested on held-out tasks.
    """
    from debate.cli.search_command import search_or_plan

    values = given_values(flags, further=FOR_A_SEARCH)
    return search_or_plan(
        sweeps.candidates(values, parameters_of), at_cost or values.get("at_cost"), values, dry_run, as_json
    )


@commands.command(cls=Sectioned)
@click.argument("source")
@click.option("--to", type=PATH, metavar="FILE.json", help="Write the attempts as a submission in Kaggle's format.")
@setting_flags("tasks", "n_data", *(name for name in FIELDS if name not in ("models", *FOR_MEASURING)))
@dry_run_option
@json_option
def solve(source: str, to: Path | None, dry_run: bool, as_json: bool, **flags: Any) -> int:
    """Answer tasks that have no solutions.

    SOURCE is a file, folder or zip of tasks. Of --config only the method is used, and not its tasks or controls.
    """
    from debate.cli.solve_command import solve_tasks

    return solve_tasks(source, flags, to, dry_run, as_json)


def parameters_of(protocol: Any) -> list[str]:
    from debate.protocols import method

    return list(method.parameters_of(method.function_of(protocol)))


@commands.command()
@click.option("--agents", type=click.IntRange(1, 100), default=3, show_default=True, help="Assume this many agents.")
@click.option("--rounds", type=click.IntRange(1, 100), default=3, show_default=True, help="Assume this many rounds.")
@json_option
def protocols(agents: int, rounds: int, as_json: bool) -> None:
    """List the shipped protocols, their parameters and their calls."""
    from debate.cli.protocols_command import list_protocols

    list_protocols(agents, rounds, as_json)


for command in store_commands.ALL:
    commands.add_command(command)


@commands.command()
@run_argument
@click.argument("task", required=False)
@click.option("--test", type=int, metavar="N", help="Use the transcript of this test input, counting from 1.")
@click.option("--repeat", type=int, metavar="N", help="Use this repeat of the run, counting from 1.")
@click.option(
    "--relate", nargs=2, metavar="NODES NODES", help="Ask --model how two nodes, or two sets such as p1,p2, relate."
)
@click.option(
    "--generate",
    nargs=2,
    metavar="NODES RELATION",
    help="Ask --model for a statement that the nodes entail (ent), contradict (con) or are neutral to (neu). "
    "nent, ncon and nneu are their negations.",
)
@click.option("--explain", nargs=2, metavar="NODE NODE", help="Ask --model for a step between the two ends of an edge.")
@click.option(
    "--format", "form", type=click.Choice(["graphml", "cypher", "gbrl", "gbrl-pairs"]), help="Export the graph."
)
@click.option("--to", type=PATH, metavar="FILE", help="Where to write the export. Default: standard output.")
@setting_flags("model", "temperature", "max_tokens", "reasoning_effort", "seed", "out")
@json_option
def graph(run: str, task: str | None, form: str | None, to: Path | None, as_json: bool, **flags: Any) -> int:
    """Print, extend or export an argument graph.

    Without a TASK, it covers all transcripts of the run.
    """
    from debate.cli.graph_command import GraphSelection, extend_graph, show_graphs

    operations = [(name, *flags[name]) for name in ("relate", "generate", "explain") if flags[name]]
    if len(operations) > 1:
        raise click.UsageError("give one of --relate, --generate and --explain")
    if to and not form:
        raise click.UsageError("--to needs --format")
    values, choice = given_values(flags), GraphSelection(run, task, flags["test"], flags["repeat"])
    if operations and not extend_graph(values, choice, *operations[0]):
        return 1
    show_graphs(values, choice, form, to, as_json)
    return 0


@commands.command(cls=Sectioned)
@setting_flags()
def check(**flags: Any) -> int:
    """Try a model's key, price and features with one tiny call."""
    from debate.cli.provider_commands import check_models

    return check_models(given_values(flags))


@commands.command()
@click.argument("run", required=False, shell_complete=complete_run)
@click.option("--forget", is_flag=True, help="Forget a batch that cannot be reached. It may still be billed.")
@out_option
def cancel(run: str | None, forget: bool, out: Path) -> None:
    """Cancel open batches, and keep their finished replies.

    With a RUN, it cancels only the batches that hold calls of that run.
    """
    from debate.cli.provider_commands import cancel

    cancel(out, run, forget)


@commands.command()
@click.argument("file", type=PATH)
@click.option("--model", default=DEFAULT_MODEL, metavar="SPEC", show_default=True, help="The local model to fine-tune.")
@click.option("--to", required=True, type=PATH, metavar="FOLDER", help="The folder for the tuned model.")
@click.option(
    "--steps", type=click.IntRange(1), default=200, show_default=True, help="The training steps, of one example each."
)
@json_option
def tune(file: Path, model: str, to: Path, steps: int, as_json: bool) -> None:
    """Fine-tune a local model with LoRA.

    FILE comes from `graph --format gbrl-pairs` or `export --format chat`. The same command again resumes it.
    """
    from debate.cli.tune_command import tune_model

    tune_model(file, model, to, steps, as_json)


def main() -> int:
    gc.set_threshold(50_000)  # a run makes millions of small lists, and few cycles
    atexit.register(gc.freeze)  # or Python would look through them all once more as it ends
    return exit_status(commands, "What had arrived is stored; run the same command to go on.")
