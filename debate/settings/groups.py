"""Declares an experiment's settings, in the groups of --help. A setting's docstring is its help text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from arc import Task
from arc.difference import MARGIN
from arc.grid import GridFormat
from arc.metrics import CHOICES
from arc.selection import DEFAULT_SOURCE
from arc.task import Split
from debate.settings.catalogue import CONTROLS, LIBRARY
from debate.settings.extensions import is_reference
from debate.settings.fields import Metavar, Positive, SettingGroup, Source, Unrecorded, comma_separated
from debate.settings.models import DEFAULT_MODEL, ToolCalls, Tools

if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[CHOICES]
Topology = Literal["full", "ring", "star", "none"]
DEFAULT_TOPOLOGY: Topology = "full"
DEFAULT_METRIC: Metric = "exact"
DEFAULT_MARGIN = 100 * MARGIN
"""In points, as --margin takes it."""
OWN = "FILE.py:NAME"
ShippedVerdict = Literal["vote", "verified", "judge", "review", "confidence"]


def as_tuple(value: object) -> object:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def name_or_model(value: object) -> object:
    if not isinstance(value, str) and not hasattr(value, "reply"):
        raise ValueError("a model is a name, or an object with `identity` and `async def reply(request, seed)`")
    return value


def shipped_or_own(shipped: Sequence[str]) -> AfterValidator:
    def check(value: object) -> object:
        if not (callable(value) or is_reference(value) or value in shipped):
            raise ValueError(f"takes {', '.join(shipped)}, or a function of yours as FILE.py:NAME")
        return value

    return AfterValidator(check)


def known_controls(names: tuple[str, ...]) -> tuple[str, ...]:
    """Puts controls in their fixed order, so that the order of the flags makes no other run."""
    if not set(names) <= set(CONTROLS):
        raise ValueError(f"takes {', '.join(CONTROLS)}")
    return tuple(name for name in CONTROLS if name in names)


def as_assignments(value: object) -> object:
    """Turns a list of NAME=VALUE into a dict. The values stay text until their annotations are known."""
    if not isinstance(value, list):
        return value
    pairs = [str(pair).partition("=") for pair in value]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise ValueError("takes NAME=VALUE")
    return {name.strip().replace("-", "_"): text for name, _, text in pairs}


def source_or_tasks(value: object) -> object:
    if isinstance(value, list | tuple) and value and all(isinstance(task, Task) for task in value):
        return tuple(value)
    if not isinstance(value, str | Path):
        raise ValueError("takes the name of a set, a path, or in Python a list of arc.Task")
    return str(value)


GivenModel = Annotated[Any, AfterValidator(name_or_model)]
"""A name, FILE.py:NAME, or an object."""
Models = Annotated[tuple[GivenModel, ...], Field(min_length=1), BeforeValidator(as_tuple)]
GivenProtocol = Annotated[Any, shipped_or_own(LIBRARY)]
GivenVerdict = Annotated[Any, shipped_or_own(get_args(ShippedVerdict))]
Controls = Annotated[tuple[str, ...], BeforeValidator(as_tuple), AfterValidator(known_controls)]
Assignments = Annotated[dict[str, Any], BeforeValidator(as_assignments)]
GivenTasks = Annotated[Any, AfterValidator(source_or_tasks)]


class PanelSettings(SettingGroup):
    model: Annotated[Models, Metavar("SPEC")] = (DEFAULT_MODEL,)
    """The model, as provider/name. It can also be openai, gemma, human, recorded/PATH[:first][@DOLLARS], FILE.py:NAME
    or a name from --config. Repeat it to mix models.
    """
    agents: Annotated[int, Field(ge=1, le=100)] = 2
    """The number of agents. There must be at least one for each --model."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 2
    """The number of rounds, including the opening one."""
    direct: bool = False
    """Have agents answer with a grid instead of a program."""
    seed: int = 0
    """The random seed. Another seed gives other replies."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    """Play each task this many times, with seeds that count up from --seed, and average the scores."""


class AgentSettings(SettingGroup):
    role: Annotated[tuple[Source, ...], BeforeValidator(as_tuple), Metavar("NAME")] = ()
    """The agents' role: sceptic, objects, geometry, symbols, none, or your template file. Repeat it to mix roles."""
    views: bool = False
    """Show each agent except the first its own turned, mirrored and recoloured version of the puzzle."""
    tools: Tools = "none"
    """Let an agent run code in a sandboxed interpreter before it answers."""
    tool_steps: Annotated[int, Field(ge=1, le=60)] = 20
    """How many times an agent may run code in one turn."""
    tool_calls: ToolCalls | None = None
    """How an agent asks to run code. The default is functions for servers, and fenced blocks for other models."""


class TaskSettings(SettingGroup):
    data: Annotated[GivenTasks | None, Unrecorded(), Metavar("SOURCE")] = None
    """The tasks, such as arc1/evaluation or a file. The other sets are arc1/training, arc2/training, arc2/evaluation
    and fresh/1 to fresh/5, and a folder or a zip works too.
    """
    split: Annotated[Split | None, Unrecorded()] = None
    """Take one of two fixed halves of the tasks: dev to choose a method, and test to confirm it."""
    n_data: Annotated[int | None, Unrecorded()] = None
    """The number of tasks, or -1 for all. A fixed shuffle picks them. For fresh tasks the default is 100."""
    tasks: Annotated[tuple[str, ...], BeforeValidator(comma_separated), Unrecorded(), Metavar("ID,ID")] = ()
    """Use only the tasks with these ids, separated by commas."""


class ProtocolSettings(SettingGroup):
    protocol: Annotated[GivenProtocol, Metavar("|".join([*LIBRARY, OWN]))] = "debate"
    """Decide who speaks when, and what they read. The command `protocols` lists the shipped ones."""
    parameters: Annotated[Assignments, Metavar("NAME=VALUE")] = {}
    """Set a parameter of the protocol; may be repeated. In a sweep it goes to the protocols that have it."""
    memory: Annotated[str | None, Metavar("RUN")] = None
    """A finished run in --out. Its passing programs are given to protocols that use a memory, such as recall."""
    topology: Topology = DEFAULT_TOPOLOGY
    """Whose turns an agent reads: everyone's (full), its neighbours' (ring), the hub's (star) or nobody's."""
    share: Literal["reply", "answer"] = "reply"
    """Whether an agent reads a peer's whole reply or only its answer."""
    history: Literal["all", "last"] = "all"
    """Which earlier rounds stay in an agent's conversation."""
    feedback: bool = False
    """Show agents how the programs did on the training pairs."""
    disputes: bool = False
    """Turn on --feedback, and also show where programs that pass every training pair disagree on a test input."""
    verdict: Annotated[GivenVerdict | None, Metavar.of(ShippedVerdict, OWN)] = None
    """How the panel's final answer is chosen. The default is verified for programs and vote for grids."""
    judge_model: Annotated[GivenModel | None, Metavar("SPEC")] = None
    """The model of --verdict judge or review. The default is the first --model."""
    reviews: Annotated[int, Field(ge=1, le=100)] = 1
    """How many times --verdict review asks the judge, each time with the answers in another order."""
    stop_early: bool = False
    """Stop a debate when all agents give the same grid, or when a program passes every training pair."""
    quorum: Annotated[int, Field(ge=1)] = 1
    """Make --stop-early and the protocol escalate wait until this many agents have passing programs that agree."""
    controls: bool = False
    """Compare with voting, and with agents who read nobody. Voting spends as much as the method."""
    control: Annotated[Controls, Metavar("|".join(CONTROLS))] = ()
    """Compare with this one control; may be repeated. The value alone gives the arm without reading."""
    sequential: bool = False
    """Test against voting after each quarter of the tasks, and stop as soon as the result is clear."""
    plant_wrong_peer: bool = False
    """Also show agents a confident wrong answer, and report how often they adopt it."""


class ScoringSettings(SettingGroup):
    soft_eval: Annotated[bool, Unrecorded()] = False
    """The same as --metric soft, unless --metric is given too."""
    metric: Annotated[Metric, Unrecorded()] = DEFAULT_METRIC
    """The metric of the headline score and of its tests. It scores the final answer, or with agents.* the agents' own
    answers.
    """
    margin: Annotated[float, Field(gt=0, lt=100), Unrecorded(), Metavar("POINTS")] = DEFAULT_MARGIN
    """Count two scores as the same if they differ by less than this many points."""


class PromptSettings(SettingGroup):
    disguise: Annotated[Annotated[int, Field(ge=0, lt=2**63)] | None, Metavar("SEED")] = None
    """Turn, mirror and recolour every task. Use `compare` with an undisguised run to see how much was memorised."""
    task_wording: Annotated[int, Field(ge=1, le=3)] = 1
    """Which of the three task descriptions to use."""
    format_wording: Annotated[int, Field(ge=1, le=3)] = 1
    """Which of the three format instructions to use."""
    prompts: Annotated[Source | None, Unrecorded(), Metavar("DIR")] = None
    """A folder of templates that replace the shipped ones of the same name."""
    grid_format: GridFormat = "lists"
    """How grids are written."""
    prompt_method: Literal["cot", "answer-only"] = "cot"
    """Ask for reasoning before the answer, or for the answer alone."""
    shots: Annotated[int, Field(ge=0, le=100)] = 0
    """The number of solved tasks to show as examples before the puzzle."""
    prompt_source: Annotated[Source, Metavar("SOURCE")] = DEFAULT_SOURCE
    """Where the tasks for --shots come from. It takes any value of --data."""
    vision: bool = False
    """Show a picture of the puzzle beside its text."""
    answer_format: Literal["text", "json", "yaml", "xml", "schema", "tool", "two-stage"] = "text"
    """The format in which agents must give their answer."""
    tight_schema: bool = False
    """Limit a grid's schema to ARC's 30×30 cells."""
    grammar_retry: bool = True
    """When a local model's text holds no readable grid, ask once more under a grid grammar."""
    parser_model: Annotated[GivenModel | None, Metavar("SPEC")] = None
    """A model that extracts the answer from replies that the built-in parser cannot read."""
    save_prob: bool = False
    """Record the probability of each answer's tokens."""
    state_confidence: bool = False
    """Ask agents how sure they are."""


class SandboxSettings(SettingGroup):
    cpu_seconds: Positive = 5.0
    """The seconds of CPU time that a program may use for each grid."""
    memory_mb: Annotated[int, Field(ge=64)] = 1024
    """The memory that a program may use, in MiB."""


# These say on what and against what a method is measured, and leave the method as it is. `solve` ignores them.
FOR_MEASURING = (
    *TaskSettings.model_fields,
    *ScoringSettings.model_fields,
    "repeats",
    "controls",
    "control",
    "sequential",
    "plant_wrong_peer",
    "name",
)
