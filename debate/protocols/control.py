"""Defines the base class of controls, and finds a control by its name. A new control needs only a file in controls/."""

import importlib
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, NamedTuple

from debate.agents.turn import TurnRunner
from debate.prompts.templating import Templates
from debate.protocols.arm import Arm
from debate.settings.catalogue import CONTROLS
from debate.settings.experiment import Settings
from debate.store.records import DEBATE, PLANTED, VOTING, ArmRecord, Case, Turn, holds_samples
from debate.store.run import Run


class Slot(NamedTuple):
    """One case of a run: its task's id, and its position among the run's cases."""

    task: str
    position: int


Take = Callable[[Slot, ArmRecord], float]
"""Receives the record of an arm that was tried out, and estimates what share of the control's work that was."""
TryOut = Callable[[Mapping[Slot, list[Arm]], Take], Awaitable[None]]
"""A function that plays some arms on some cases without storing them, and hands each record to its second argument."""


@dataclass(eq=False)
class Control:
    """Gives the arms that a method is compared with. A new instance is made each time that a run starts or resumes."""

    ARM: ClassVar[str]
    """The name under which its arm is stored. Further arms are named ARM:SOMETHING."""
    TITLE: ClassVar[str]
    """The name by which results call it."""
    WAITS: ClassVar[bool] = False
    """True if its arms depend on the other tasks. They are then played after the method has ended on all tasks."""
    IS_SCORED: ClassVar[bool] = True

    run: Run
    method: Arm
    templates: Templates

    def __post_init__(self) -> None:
        """Raises InputError if the control cannot go with the run."""

    def arms(self, slot: Slot) -> list[Arm]:
        """Returns the control's arms for one case."""
        raise NotImplementedError

    def arms_as_stored(self, stored: Mapping[str, ArmRecord]) -> list[Arm]:
        """Returns the arms of a finished case, to be played again with a user's functions as they are now."""
        return self.arms(Slot("", 0))

    def observe(self, slot: Slot, case: Case, runner: TurnRunner) -> None:
        """Takes note of a case on which the method has ended. A control that waits sees all before it gives arms."""

    def early_arms(self, slot: Slot) -> list[Arm]:
        """Returns arms whose calls are free and will probably be needed on a case that it has just observed.

        They are played at once, while a local model still has the task's prompt in its cache.
        """
        return []

    def forget(self, task: str) -> None:
        """Drops what it has observed of a task that is left out of the run."""

    async def prepare(self, try_out: TryOut) -> None:
        """Gets ready to give arms. A control that waits may play parts of them here, to learn how long to make them."""

    @classmethod
    def verdict_under(cls, settings: Settings) -> str | None:
        """Returns the verdict of its arms, or None if that is the run's own."""
        return None

    @classmethod
    def stages(cls, record: ArmRecord, rounds: int) -> list[list[Turn]]:
        """Returns the turns so far at each point at which the arm is scored. The last point has them all."""
        return [record.until(round) for round in range(1, rounds + 1)]


@cache
def control_named(name: str) -> type[Control]:
    """Returns the control for a value of --control, or the probe of --plant-wrong-peer for "planted"."""
    folder = "debate.protocols" if name == PLANTED else "debate.protocols.controls"
    module = importlib.import_module(f"{folder}.{name.replace('-', '_')}")
    [kind] = [
        each
        for _, each in inspect.getmembers(module, inspect.isclass)
        if issubclass(each, Control) and each is not Control
    ]
    return kind


def controls_of(settings: Settings) -> list[type[Control]]:
    return list(map(control_named, [*settings.control, *[PLANTED] * settings.plant_wrong_peer]))


def control_of(arm: str) -> type[Control]:
    """Returns the control to which a stored arm belongs. For the method's own arm that is the plain base class."""
    known = {kind.ARM: kind for kind in map(control_named, [*CONTROLS, PLANTED])} if arm != DEBATE else {}
    return known.get(VOTING if holds_samples(arm) else arm.partition(":")[0], Control)


def arm_name(arm: str) -> str:
    """Names an arm as JSON and CSV do, as in "independent voting" for the arm "voting"."""
    kind, _, model = arm.partition(":")
    name = getattr(control_of(arm), "TITLE", kind)
    return f"{name} by {model}" if model else name
