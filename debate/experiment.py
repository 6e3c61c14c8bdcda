"""The settings. Each is declared here once; its flag, its config-file key and its stored form derive from that."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from arc.grid import GridFormat
from debate.chat import Frozen

DEFAULT_MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
Metric = Literal[
    "exact", "soft", "overlap", "progress", "pass@2", "agents.exact", "agents.soft", "agents.overlap", "agents.progress"
]


def as_tuple(value: object) -> object:
    return (value,) if isinstance(value, str) else value


def comma_separated(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def as_parameters(value: object) -> object:
    """NAME=VALUE pairs, where a value is JSON if it can be."""
    if not isinstance(value, list):
        return value
    parameters = {}
    for name, equals, text in (str(pair).partition("=") for pair in value):
        if not equals:
            raise ValueError("takes NAME=VALUE")
        try:
            parameters[name] = json.loads(text)
        except ValueError:
            parameters[name] = text
    return parameters


Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Source = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)]
Price = Annotated[tuple[Amount, ...], Field(min_length=2, max_length=3), BeforeValidator(comma_separated)]


class ModelSettings(Frozen):
    """Set for the whole experiment, or for one named model, whose own value then wins."""

    temperature: Amount | None = None
    """Sampling temperature. Servers use their own default, and local models 0.7."""
    max_tokens: Count | None = None
    """Cap on each reply. Servers have none by default; local models 256 on a CPU and 2048 on a GPU."""
    reasoning_effort: str | None = None
    """Passed to the provider: none, low, medium, high and so on."""
    param: Annotated[dict[str, Any], BeforeValidator(as_parameters)] = {}
    """Any other request parameter, as NAME=VALUE; may be repeated."""
    context_window: Count | None = None
    """Shorten conversations to about this many tokens before sending, not only when a server refuses them."""
    price: Price | None = None
    """Dollars per million tokens, as INPUT,OUTPUT[,CACHED], in place of the list price."""
    device: str | None = None
    """Where a local model runs: cpu, mps, cuda or cuda:N. The default is the best one present."""
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """The number format of a local model. The default is the fastest safe one for the device."""
    quantize: Literal["4bit"] | None = None
    """Load a local model with bitsandbytes."""


class NamedModel(ModelSettings):
    model: str
    """provider/name"""
    base_url: str | None = None
    """Its endpoint, which gets no key but the one in key_env."""
    key_env: str | None = None
    """The environment variable that holds its key."""


class Experiment(ModelSettings):
    agents: Annotated[int, Field(ge=1, le=100)] = 2
    """Agents on the panel; at least one for each --model."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 2
    """Rounds, counting the opening one."""
    direct: bool = False
    """Answer with a grid, not a program."""
    soft_eval: bool = False
    """Make soft, not exact, the headline score."""
    model: Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(as_tuple)] = (DEFAULT_MODEL,)
    """provider/name, openai, gemma, human or a name from --config. Repeat it to seat different models."""
    models: dict[str, NamedModel] = {}
    """Named models, with their own endpoint, key variable, settings and price."""
    seed: int = 0
    """Another seed draws other samples."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    """Hold each debate under this many seeds, counting up from --seed, and average within each task."""

    data: Source | None = None
    """arc1/training, arc1/evaluation, arc2/training, arc2/evaluation, or a task file, folder or zip."""
    n_data: int | None = None
    """Draw this many tasks by a fixed shuffle; -1 takes all."""
    tasks: Annotated[tuple[str, ...], BeforeValidator(comma_separated)] = ()
    """Only the tasks with these ids, separated by commas."""

    topology: Literal["full", "ring", "star", "none"] = "full"
    """Whose turns an agent reads: everyone's, its two neighbours', the hub's, or nobody's."""
    share: Literal["reply", "answer"] = "reply"
    """What an agent reads of a peer's turn."""
    history: Literal["all", "last"] = "all"
    """Which earlier rounds stay in an agent's conversation."""
    feedback: bool = False
    """Show agents how the programs did on the training pairs."""
    verdict: Literal["vote", "verified", "judge", "confidence"] | None = None
    """How the panel decides. The default is verified for programs and vote for grids."""
    judge_model: str | None = None
    """The model of --verdict judge. The default is the first --model."""
    stop_early: bool = False
    """Stop when all agents give one grid or, in code mode, when a program passes every training pair."""
    controls: bool = False
    """Also run independent voting at the same spend, and each agent refining alone, and compare."""
    metric: Metric = "exact"
    """The verdict's score that is compared with the controls; agents.* takes the agents' mean."""
    plant_wrong_peer: bool = False
    """Also show agents a confident wrong answer, and report how often they adopt it."""

    task_wording: Annotated[int, Field(ge=1, le=3)] = 1
    """Which of the three task descriptions to use."""
    format_wording: Annotated[int, Field(ge=1, le=3)] = 1
    """Which of the three format instructions to use."""
    prompts: Source | None = None
    """A folder of templates that replace the shipped ones of the same name."""
    grid_format: GridFormat = "lists"
    """How grids are written."""
    prompt_method: Literal["cot", "answer-only"] = "cot"
    """Ask for reasoning before the answer, or for the answer alone."""
    shots: Annotated[int, Field(ge=0, le=100)] = 0
    """Solved tasks to show first."""
    prompt_source: Source = "arc1/training"
    """Where --shots come from; any value of --data."""
    vision: bool = False
    """Show a picture of the puzzle beside its text."""
    answer_format: Literal["text", "json", "yaml", "xml", "schema", "tool", "two-stage"] = "text"
    """How the answer is to be given."""
    tight_schema: bool = False
    """Limit a grid's schema to ARC's 30×30 cells."""
    grammar_retry: bool = True
    """When a local model's text holds no readable grid, ask once more under a grid grammar."""
    parser_model: str | None = None
    """A model that extracts the answers which the rules cannot read."""
    save_prob: bool = False
    """Record the probability of each answer's tokens."""
    state_confidence: bool = False
    """Ask agents how sure they are."""

    cpu_seconds: Positive = 5.0
    """A program's CPU time for each grid."""
    memory_mb: Annotated[int, Field(ge=64)] = 1024
    """A program's memory, in MiB."""

    @model_validator(mode="before")
    @classmethod
    def seat_every_model(cls, values: Any) -> Any:
        seated = values.get("model") if isinstance(values, dict) else None
        return {"agents": max(2, len(seated))} | values if isinstance(seated, list | tuple) else values

    @model_validator(mode="after")
    def check_together(self) -> Self:
        if len(self.model) > self.agents:
            raise ValueError(f"{len(self.model)} models need at least {len(self.model)} agents")
        if self.direct and (self.feedback or self.verdict == "verified"):
            raise ValueError("--feedback and --verdict verified run programs, so they cannot go with --direct")
        if self.controls and "human" in self.model:
            raise ValueError("--controls needs many independent samples, which a human seat cannot give")
        return self

    @property
    def seats(self) -> list[str]:
        return [self.model[seat % len(self.model)] for seat in range(self.agents)]

    @property
    def rule(self) -> str:
        return self.verdict or ("vote" if self.direct else "verified")

    @property
    def judge(self) -> str | None:
        return (self.judge_model or self.model[0]) if self.rule == "judge" else None

    @property
    def asks_confidence(self) -> bool:
        return self.state_confidence or (self.rule == "confidence" and not self.save_prob)


class Options(Frozen):
    """How experiments are run. None of these changes a result."""

    out: Path = Path("runs")
    """The folder that holds the store and what is drawn from it."""
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 16
    """Calls in flight at once."""
    requests_per_minute: Positive | None = None
    """Cap on the requests to each model."""
    timeout: Positive = 3600
    """Seconds for which a server may stay silent."""
    retries: Annotated[int, Field(ge=0)] = 8
    """Further attempts at a call after a passing fault."""
    max_cost: Amount | None = None
    """Dollars that these experiments may spend in all, earlier starts included. Needs --max-tokens and a price."""
    cache_mb: Count | None = None
    """MiB in which a local model keeps computed prefixes. The default is a quarter of the free memory."""
    replicas: Count | None = None
    """Copies of each local model, as Ray actors."""
    ray: str | None = None
    """The address of the Ray cluster for --replicas. The default is a new one on this machine."""
