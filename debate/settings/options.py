"""Declares the options, which say how experiments are run and not what they are."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from arc.terminal import DEFAULT_OUT
from debate.settings.fields import Amount, Count, Metavar, Positive, SettingGroup

Tokens = Annotated[str, Field(pattern=r"^[0-9]{1,15} ?tokens$")]


class Options(SettingGroup):
    """Holds the options of a command. None of them changes a call or the spec of a run."""

    out: Annotated[Path, Metavar("DIR")] = Path(DEFAULT_OUT)
    """The folder in which runs, figures and reports are kept."""
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 16
    """The most calls to send at the same time."""
    requests_per_minute: Positive | None = None
    """The most requests to send to each model in a minute."""
    timeout: Positive = 3600
    """Give up on a request when the server has been silent for this many seconds."""
    retries: Annotated[int, Field(ge=0)] = 8
    """How many times to retry a call after a temporary failure."""
    max_cost: Annotated[Amount | Tokens | None, Metavar("SPEND")] = None
    """Stop before spending more dollars than this. Earlier starts count too. It needs --max-tokens and a price. For a
    local model give tokens, as in 500000tokens.
    """
    batch: bool = False
    """Send the calls to OpenAI and Anthropic through their batch queues, at half the price and within a day."""
    wait: bool = True
    """Wait for batches. With --no-wait the command submits what is ready and exits."""
    offline: bool = False
    """Use stored replies only. It needs no key and no weights, and says how many calls are missing."""
    skip_failed: bool = False
    """Finish without the tasks whose calls keep failing. Every result then says how many were left out."""
    unconfined: bool = False
    """Run the models' programs even if this system cannot keep them from your files and the network."""
    max_turns: Count | None = None
    """The most turns that a protocol may take on a puzzle. The default is twice its full size, and at least 100."""
    cache_mb: Count | None = None
    """The MiB that a local model may use to cache prompts. The default is a quarter of the free memory."""
    replicas: Count | None = None
    """Run this many copies of each local model, as Ray actors."""
    ray: Annotated[str | None, Metavar("ADDRESS")] = None
    """The address of the Ray cluster for --replicas. The default is a new one on this machine."""

    @property
    def cap(self) -> float | None:
        """The amount of --max-cost, in `cap_unit`."""
        return float(self.max_cost.removesuffix("tokens")) if isinstance(self.max_cost, str) else self.max_cost

    @property
    def cap_unit(self) -> Literal["cost_usd", "tokens"]:
        return "tokens" if isinstance(self.max_cost, str) else "cost_usd"
