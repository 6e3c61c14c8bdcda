"""Finds the stored run that a command continues, and the runs whose spend counts against its cap."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from arc import InputError
from arc.selection import DEFAULT_RULE
from debate.answers.execution import Programs
from debate.running.outline import MAY_BE_UNREAD, course_of
from debate.running.replay import reproduces
from debate.running.setup import Setup
from debate.settings.experiment import Settings
from debate.store.run import Run
from debate.store.spec import Spec
from debate.store.store import Store
from sandbox import Limits

log = logging.getLogger("debate")
# A run keeps these fields when a command continues it. The others come from the latest command.
LASTING = ("id", "created", "pool", "notes", "settled_after", "votes", "helper_identities", "sandbox_layers")


class Lookup:
    """Gives the setups of one command their runs. Of those that share a run, the first plays it."""

    def __init__(self, store: Store, programs: Mapping[Limits, Programs]) -> None:
        self.store, self.programs = store, programs
        self.stored = store.runs()
        self.players: dict[str, Setup] = {}

    async def find_run(self, setup: Setup) -> None:
        """Gives a setup the first run with its spec that its functions reproduce, or else a new one."""
        candidates = [*(each.run for each in self.players.values() if are_alike(each, setup)), *self.stored_for(setup)]
        for run in candidates:
            setup.take_up(continued(setup, run))
            if await self.is_the_run_under(setup.asked.settings, setup):
                break
        else:
            self.start_a_run(setup, candidates)
        self.players.setdefault(setup.run.id, setup)

    async def is_the_run_under(self, settings: Settings, setup: Setup) -> bool:
        """Says whether a setup would have played its run's stored cases under these settings too."""
        try:
            return await reproduces(setup.under(settings), self.store, self.programs.get(setup.limits))
        except InputError:
            if settings == setup.asked.settings:
                raise
            return False  # The protocol cannot work with settings that nobody asked for.

    async def confirm_unread_settings(self, setup: Setup) -> None:
        """Withdraws the claim that a protocol ignores some settings, if real replies have led it to read one."""
        as_if = setup.run.spec.as_if
        if as_if and not await self.is_the_run_under(setup.settings.model_copy(update=as_if), setup):
            setup.run = setup.run.with_spec(as_if={})
            self.store.amend(setup.run, "spec.as_if", {})

    async def part_those_that_differ(self, asked: Sequence[Setup], played: Collection[Setup]) -> bool:
        """Gives another run to each setup that shares a run which it would not have played. Says if there was one."""
        ids = {setup.run.id for setup in played}
        sharing = [setup for setup in asked if setup not in played or setup.settings != setup.asked.settings]
        has_parted = False
        for setup in sharing:
            if setup.run.id in ids and not await self.is_the_run_under(setup.asked.settings, setup):
                self.players = {id: player for id, player in self.players.items() if player is not setup}
                await self.find_run(setup)
                has_parted = True
        # A run whose player has left it is played by the next setup that has it.
        self.players = {setup.run.id: setup for setup in reversed(asked)} | self.players
        return has_parted

    def stored_for(self, setup: Setup) -> list[Run]:
        """Returns the stored runs that a setup may continue, the closest first.

        A finished run may have been made by other code, since a replay of all its cases shows whether that matters.
        Offline, a run whose voting is no longer offered can still be played again, as a bundle's reader expects.
        """
        asked, offline = setup.asked.spec, setup.roster.options.offline
        allowed = {"code", "voting_rule"} if offline else {"code"}
        found = []
        for run in self.stored:
            differences = asked.differences(run.spec)
            is_free = run.id not in self.players and not run.entry  # A search may still change its candidates' runs.
            if is_free and differences <= allowed and (not differences or self.store.is_finished(run)):
                found.append(run)

        def distance(run: Run) -> tuple[int, int, bool]:
            given = len(asked.as_given ^ run.spec.as_given)
            return len(run.spec.retired), given, asked.own_templates != run.spec.own_templates

        return sorted(found, key=distance)

    def start_a_run(self, setup: Setup, candidates: Sequence[Run]) -> None:
        spec = setup.asked.spec
        taken = {*self.players, *(run.id for run in self.stored)}
        new = {"id": self.store.new_id(spec, taken)}
        setup.take_up(setup.asked.with_spec(rendered=[]).model_copy(update=new))
        stale = [run.id for run in candidates if run.spec.as_given == spec.as_given and run.id not in self.players]
        if stale:
            log.warning(
                f"This experiment now asks for other turns than in run {stale[-1]}, so it is the new run "
                f"{setup.run.id}, which reuses every unchanged call."
            )


def are_alike(one: Setup, other: Setup) -> bool:
    return not one.asked.spec.differences(other.asked.spec) and course_of(one.outline) == course_of(other.outline)


def continued(setup: Setup, stored: Run) -> Run:
    """Returns a stored run as this command continues it. Without --skip-failed, skipped tasks are tried again."""
    if stored.refusal:  # or it would pay to be refused again
        id = stored.entry.search if stored.entry else stored.id
        raise InputError(f"{stored.refusal} If the cause has gone although the code is the same, `rm {id}`.")
    asked, options = setup.asked, setup.roster.options
    kept: dict[str, Any] = {name: getattr(stored, name) for name in LASTING}
    first = stored.first_compared or stored.metric
    kept["first_compared"] = None if first == asked.metric else first
    kept["split"] = asked.split or stored.split
    kept["name"] = asked.name or stored.name
    kept["skipped"] = stored.skipped if options.offline or options.skip_failed else []
    if isinstance(setup.experiment.data, tuple) or stored.source == DEFAULT_RULE:
        kept["source"] = stored.source
    # The run goes on with the values that it began with. Only the judge must be one that this command can open.
    unread = {name: getattr(stored.settings, name) for name in MAY_BE_UNREAD if name != "judge_model"}
    lasting = {name: getattr(stored.spec, name) for name in ("tasks", "rendered", "retired")}
    as_if = {name: value for name, value in stored.spec.as_if.items() if name in unread}
    as_if |= {name: value for name, value in asked.spec.as_if.items() if name not in unread}
    run = asked.with_spec(settings=asked.settings.model_copy(update=unread), as_if=as_if, **lasting)
    return run.model_copy(update=kept)


def is_a_relative(other: Spec, run: Run) -> bool:
    """Says whether another spec is the run's experiment, but for a price, a function's text or a retired way."""
    # An edit can turn a copy of a shipped protocol into the user's own, which then differs by more than its code.
    names = {spec.settings.protocol.partition("@")[0].replace("_", "-") for spec in (other, run.spec)}
    return len(names) == 1 and run.spec.differences(other) <= {"protocol", "code", "prices", *other.retired}


def under_other_templates(run: Run, stored: Sequence[Run]) -> Run | None:
    """Returns a stored run that differs from `run` only in its templates, if `run` itself is not stored yet."""
    if any(other.id == run.id for other in stored):
        return None
    return next((other for other in reversed(stored) if run.spec.differences(other.spec) == {"templates"}), None)
