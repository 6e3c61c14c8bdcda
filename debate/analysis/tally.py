"""Reads a run's stored cases once, to fill the table of scores and to count turns and calls."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import Self

from arc import Task
from arc.metrics import bare_name, score_name
from debate.analysis.calibration import Confidences
from debate.analysis.dynamics import Dynamics
from debate.analysis.rescoring import AS_STORED, Scoring
from debate.analysis.score_table import ScoreTable, rows_of
from debate.analysis.transcript import Transcript, transcripts
from debate.models.chat import Usage
from debate.protocols.control import control_of
from debate.store.addresses import without_its_folder
from debate.store.records import DEBATE, VOTING, Case, Turn, holds_samples
from debate.store.run import Run
from debate.store.store import Store

ENDINGS = ("cut_off", "empty", "refused", "overlong", "failed")
TURN_COUNTS = (
    *("total", "unreadable", *ENDINGS, "shortened", "prose", "by_helpers", "reasoned_unasked"),
    *("read_by_grammar", "read_by_parser", "program_gave_no_grid", "judge_unreadable", "judge_shortened"),
    *("tool_steps", "out_of_steps"),
)


class Tally:
    """Collects a run's figures task by task. It begins empty, and `finished` adds the tasks that it still lacks."""

    def __init__(self, store: Store, run: Run, scoring: Scoring = AS_STORED) -> None:
        self.store, self.run, self.scoring = store, run, scoring
        self.settings, self.metric = scoring.settings_of(run), scoring.metric_of(run)
        self.votes = {vote.arm: vote for vote in run.votes}
        self.strongest: str | None = None
        """The arm of the vote with the highest score. Once all votes have ended, it is also named `voting`."""
        self.tasks_added = 0
        self.table = ScoreTable()
        self.dynamics = Dynamics(self.settings)
        self.confidences = Confidences()
        self.usages: dict[str, Usage | None] = {}
        self.turns: Counter[str] = Counter(dict.fromkeys(TURN_COUNTS, 0))
        self.turns_by_arm: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.calls_by_arm: defaultdict[str, set[str]] = defaultdict(set)
        self.recorded_models = set(run.sample_limits)
        self.panels = self.panels_of_clones = 0
        """The debates with several opening answers, and those in which all were one wrong reply, word for word."""
        self.recorded: list[float] = []
        self.tasks_done = 0
        """The tasks on which the method has ended."""
        self.tasks_without_solutions = 0
        self.lacks_a_control = False
        """On some of those tasks, a control has not ended."""
        self.has_asked = self.an_opening_call_succeeded = False
        self.paid_models: dict[str, None] = {}
        """The models that the method paid for, in the order in which they first appear."""
        self.faults: dict[str, str] = {}
        self.served_by: set[str] = set()
        self.trained_on: list[str] = []
        """The scored tasks on which one of the models was tuned."""

    def finished(self) -> Self:
        for id in self.run.taken[self.tasks_added :]:
            self.add(self.store.task(self.run, id))
        if self.votes and all(len(self.table.rows.get(arm, ())) == self.tasks_done > 0 for arm in self.votes):
            self.name_the_strongest()
        return self

    def name_the_strongest(self) -> None:
        strongest = self.strongest = self.table.highest(list(self.votes), self.metric_of_votes)
        self.table.copy_arm(strongest, VOTING)
        self.turns_by_arm[VOTING] = self.turns_by_arm[strongest]
        self.calls_by_arm[VOTING] = self.calls_by_arm[strongest]

    @property
    def metric_of_votes(self) -> str:
        return score_name(bare_name(self.metric))

    @property
    def arms(self) -> list[str]:
        """The method and its controls, in their usual order. The strongest vote stands for all."""
        played = [arm for arm in self.turns_by_arm if arm not in self.votes and not holds_samples(arm)]
        return sorted(played, key=lambda arm: (arm != DEBATE, arm != VOTING))

    def add(self, task: Task) -> None:
        """Adds the run's next task."""
        cases = transcripts(self.store, self.run, task, self.scoring, self.votes)
        self.tasks_added += 1
        for each in cases:
            self.usages |= {call.key: call.usage for call in each.case.calls()}
            self.paid_models |= dict.fromkeys(call.model for call in each.debate.calls)
            self.count_turns(each)
            self.note_openings(each)
            if each.case.fault and not each.complete:
                self.faults[task.id] = each.case.fault
        if not self.run.has_finished(task, [each.case for each in cases], DEBATE):
            return
        self.tasks_done += 1
        self.lacks_a_control |= not all(each.complete for each in cases)
        if self.tasks_done < self.tasks_added:  # Solved tasks tend to end first, so none after a gap is scored yet.
            return
        self.table.add(rows_of(cases))
        if not task.solutions:
            self.tasks_without_solutions += 1
            return
        if any(seen.includes(task) for seen in self.run.trained_on.values()):
            self.trained_on.append(task.id)
        self.dynamics.add(cases)
        self.confidences.add(cases)
        recorded = [each.case.recorded_score for each in cases if each.case.recorded_score is not None]
        if recorded:
            self.recorded.append(fmean(recorded))

    def count_turns(self, case: Transcript) -> None:
        for turn in distinct_turns(case.case):
            self.turns.update(kinds_of(turn))
            self.turns["tool_steps"] += len(turn.steps)
            self.turns["out_of_steps"] += len(turn.steps) == self.run.settings.tool_steps
            self.turns["reasoned_unasked"] += reasoned_unasked(case, turn)
        for name, arm in case.arms.items():
            self.turns_by_arm[name].update(kind for turn in arm.turns for kind in kinds_of(turn))
            self.calls_by_arm[name].update(call.key for call in arm.calls)
        rulings = [ruling for arm in case.arms.values() for ruling in arm.judgements]
        self.turns["judge_unreadable"] += sum(ruling.choice is None and not ruling.failed for ruling in rulings)
        self.turns["judge_shortened"] += sum(ruling.shortened_to is not None for ruling in rulings)

    def note_openings(self, case: Transcript) -> None:
        self.has_asked |= bool(case.debate.turns)
        first_wave = min((turn.wave for turn in case.debate.turns), default=1)
        opening = [turn for turn in case.debate.turns if turn.wave == first_wave]
        self.an_opening_call_succeeded |= any(succeeded(turn, case) for turn in opening)
        replies = [(turn, case.reply(turn.calls[0])) for turn in case.debate.in_round(1) if turn.calls]
        self.served_by |= {without_its_folder(reply.served_by) for _, reply in replies if reply.served_by}
        answers = [
            (turn, reply.text) for turn, reply in replies if turn.is_scored and turn.model not in self.recorded_models
        ]
        if len(answers) > 1:
            first = answers[0][0].answer
            # Without a solution to check against, only a program that fails an example is known to be wrong.
            is_right = first is not None and (
                first.grids == case.solutions if case.solutions else first.passes_all or not first.program
            )
            self.panels += 1
            self.panels_of_clones += len({text for _, text in answers}) == 1 and not is_right

    @property
    def method_is_complete(self) -> bool:
        """Whether the method has ended on every task. That is never so if all its opening calls were rejected."""
        return self.tasks_done == len(self.run.taken) and (self.an_opening_call_succeeded or not self.has_asked)

    @property
    def complete(self) -> bool:
        lacks_a_vote = self.run.lacks_its_votes or (bool(self.votes) and not self.strongest)
        return self.method_is_complete and not self.lacks_a_control and not lacks_a_vote

    @property
    def complete_arms(self) -> list[str]:
        """The arms that have ended on every task."""
        arms = [arm for arm in self.arms if len(self.table.rows.get(arm, ())) == self.tasks_done]
        return arms if self.method_is_complete else []

    @property
    def comparable_arms(self) -> list[str]:
        """The complete arms that have scores."""
        return [arm for arm in self.complete_arms if control_of(arm).IS_SCORED and self.table.final(arm)]


def succeeded(turn: Turn, case: Transcript) -> bool:
    """Says whether a model replied in the turn. A refusal in its own words counts, but a rejected request does not."""
    if turn.ending in ("empty", "refused") and turn.calls and case.reply(turn.calls[0]).is_error:
        return False
    used_tokens = any(call.usage and (call.usage.prompt or call.usage.completion) for call in turn.receipts)
    return used_tokens or turn.ending not in ("refused", "overlong", "failed")


def reasoned_unasked(case: Transcript, turn: Turn) -> bool:
    """Says whether the turn shows thinking although its model ran under --reasoning-effort none."""
    settings = case.run.settings
    if settings.own_values_of(turn.model).get("reasoning_effort", settings.reasoning_effort) != "none":
        return False
    own = [call for call in turn.receipts if call.model == turn.model]
    return any((call.usage and call.usage.reasoning) or case.reply(call).thinking.strip() for call in own)


def distinct_turns(case: Case) -> list[Turn]:
    """Returns the turns of all arms. The opening turns, which controls share with the method, count once."""
    turns: dict[object, Turn] = {}
    for arm, debate in case.arms.items():
        for turn in debate.turns:
            if turn.receipts:
                turns[turn.receipts[0].key] = turn
            else:
                turns[None if turn.round == 1 else arm, turn.id] = turn
    return list(turns.values())


def kinds_of(turn: Turn) -> list[str]:
    """Returns the counts that a turn enters."""
    kinds = ["total"]
    if turn.ending in ENDINGS:
        kinds.append(turn.ending)
    if turn.is_unreadable:
        kinds.append("unreadable")
    if turn.is_shortened:
        kinds.append("shortened")
    if turn.is_prose:
        kinds.append("prose")
    if turn.helper is not None:
        kinds.append("by_helpers")
    if turn.read_by in ("grammar", "parser"):
        kinds.append(f"read_by_{turn.read_by}")
    if turn.read_by and turn.answer and None in turn.answer.grids:
        kinds.append("program_gave_no_grid")
    return kinds
