"""Defines a run's result as numbers. reading/worded.py adds the sentences that `--json` also prints."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from pydantic import computed_field, field_serializer

from arc.metrics import score_name
from debate.analysis.breakdown import FamilyScores, OverSeeds, Part
from debate.analysis.calibration import Calibration
from debate.analysis.comparison import Comparison, Look
from debate.analysis.dynamics import Probe, RoundDynamics
from debate.analysis.notes import Note, distinct, note
from debate.analysis.score_table import Row, ScoreTable, counts_in
from debate.protocols.method import method_name
from debate.settings.experiment import JUDGED, standard_verdict
from debate.settings.fields import Frozen
from debate.store.records import DEBATE, VOTING, Vote
from debate.store.run import Provenance
from debate.store.spec import Spec

Finding = Literal["beats_voting", "loses_to_voting", "no_difference", "inconclusive", "uninformative"]


class Score(NamedTuple):
    """A mean over tasks with its 95% interval, as shares of 1. `labels.percent` shows either as a percentage."""

    score: float
    interval: tuple[float, float]


class Standing(Frozen):
    """Holds an arm's scores and spend after one round, or after a share of its samples."""

    scores: dict[str, dict[str, float]]
    """The score of the `verdict`, the `agents`, the `panel` without helpers and `copy_input`, in each metric."""
    intervals: dict[str, dict[str, tuple[float, float]]]
    """The 95% interval of each of those."""
    tokens: float | None
    """The tokens of one repeat, up to this point."""
    cost_usd: float | None
    """The dollars of one repeat, up to this point."""

    def score_of(self, who: str, metric: str) -> Score | None:
        """Returns the score of "verdict", "agents" or "copy_input", or None if this stage has none."""
        score = self.scores.get(who, {}).get(metric)
        return None if score is None else Score(score, self.intervals[who][metric])

    def named(self, metric: str) -> Score | None:
        """Returns the score that a value of --metric names."""
        return self.score_of(*score_name(metric).split("."))


class ArmTotals(Frozen):
    """Holds one arm's turns and spend over all repeats. Arms share calls, so they add up to more than the run's."""

    turns: int
    """The number of its turns."""
    unreadable: int
    """How many of them gave no answer."""
    cut_off: int
    """How many of them reached --max-tokens."""
    tokens: int | None
    """The tokens of its calls."""
    cost_usd: float | None
    """The dollars of its calls."""
    model: str | None = None
    """For voting, the model that scored highest."""
    rule: str | None = None
    """For voting, the rule that scored highest."""


class VotingRule(Vote):
    """Holds one voting rule of a run, with its `models`, `rule` and `size`. Its spend is that of all repeats."""

    score: float | None
    """Its score in the run's metric."""
    tokens: int | None
    """The tokens of the samples that it took."""
    cost_usd: float | None
    """The dollars of the samples that it took."""
    is_strongest: bool
    """Whether it has the highest score, and so is the run's arm `voting`."""


class Spent(Frozen):
    tokens: int | None
    cost_usd: float | None


class Result(Frozen):
    """Holds a run's figures. Its fields are those of --json; check `complete` before using them."""

    run: str
    """The run's id."""
    name: str | None
    """The run's --name."""
    candidate_in: str | None = None
    """The id of the search in whose race it ran. It then has only the tasks that it played there."""
    complete: bool
    """Whether every arm has ended on every task."""
    partial: bool
    """Whether the figures cover only the tasks that are done so far."""
    complete_arms: list[str]
    """The arms that have ended on every task. They are compared even while another has not."""
    tasks: int
    """The number of tasks that the run has."""
    tasks_done: int
    """The number of tasks that it has finished."""
    tasks_scored: int
    """The number of tasks behind its scores."""
    failed_tasks: dict[str, str]
    """The tasks on which a call failed, each with the fault."""
    skipped_tasks: list[str]
    """The tasks that --skip-failed left out."""
    metric: str
    """The name of the run's metric, without "agents."."""
    score: float | None
    """The mean of the panel's own agents, without helpers. It is not the headline score."""
    interval: tuple[float, float] | None
    """The 95% interval of `score`."""
    scores: dict[str, dict[str, float]] | None
    """Every metric for those `agents`, for the `verdict` with ties broken by the seed, and for `copy_input`."""
    recorded_score: float | None
    """What an imported run's own files claim."""
    trained_on: list[str]
    """The scored tasks on which one of its models was tuned."""
    calls: dict[str, int]
    """How many calls this command `sent`, `reused` and `retried`, and how many `failed`."""
    unreadable: int
    """The number of turns that gave no answer. Calls that got no reply are not among them."""
    turns: dict[str, int]
    """The `total`, and counts such as `cut_off`, `empty`, `refused`, `overlong`, `prose` and `by_helpers`."""
    tokens: dict[str, int | None]
    """The tokens of the whole run by kind, with its controls and its reused calls."""
    tokens_estimated: bool
    """True if some counts are estimates, because a server reported no usage."""
    cost_estimated: bool
    """True if some dollars were worked out from estimated tokens."""
    cost_usd: float | None
    """The dollars of the whole run, with its controls and its reused calls. It is None if a price is unknown."""
    memory_cost_usd: float | None = None
    """With --memory, what the method of that earlier run cost. It is not part of this run's cost."""
    memory_tokens: int | None = None
    """With --memory, the tokens that the method of that earlier run took."""
    models: list[str] = []
    """The models that the method paid for: those of its seats first, and then its helpers' and judges'."""
    arms: dict[str, ArmTotals]
    """Each arm's turns and spend. The method is always `debate`, and the arm without reading is `solo`."""
    voting_rules: list[VotingRule] = []
    """Every rule of every model. The strongest is the arm `voting`."""
    by_round: list[Standing]
    """The method's scores for the attempts that it really made, where the seed broke the verdict's ties."""
    expected_by_round: list[Standing]
    """The method's scores with ties counted at their expected value, as comparisons take them."""
    final: Standing | None
    """The last of `expected_by_round`. This is the score to show in a table or a figure."""
    control_curves: dict[str, list[Standing]]
    """For each control, the same as `expected_by_round`. Voting's points have more and more samples."""
    debate_curve: list[Standing]
    """With controls, the same as `expected_by_round`."""
    pool: str
    """The rounds whose answers the verdict chose from. It is "all", except in runs from early versions."""
    comparisons: Sequence[Comparison]
    """One comparison for each control that has ended."""
    finding: Finding | None = None
    """The conclusion from the controls, or None without a comparison with voting."""
    over_seeds: dict[str, OverSeeds] = {}
    """With --repeats, each complete arm's spread."""
    look: Look | None
    """For a sequential run, the `number`, `tasks` and `level` of the look at which it ended."""
    breakdown: list[Part]
    """The method's lead on each kind of task. It is for exploring, and is neither tested nor corrected."""
    by_family: list[FamilyScores] = []
    """On fresh tasks, the scores within each family of rules."""
    dynamics: list[RoundDynamics]
    """How the answers changed in each round."""
    probe: Probe | None
    """How often agents adopted the answer of --plant-wrong-peer."""
    calibration: list[Calibration]
    """How well each source of confidence predicted right answers, in each round."""
    settings: dict[str, Any]
    """The run's settings."""
    provenance: Provenance
    """The models' identities, the tasks' `source` and `split`, the version, the date and the sandbox's layers."""
    tasks_hash: str
    """A hash of the run's tasks."""
    served_by: list[str]
    """The names under which the models answered."""
    rescored: dict[str, Any]
    """The verdict and the price, where these are not the run's own."""
    seconds: float | None = None
    """The time that the command took."""
    stopped: str | None = None
    """Why the command stopped, if the run is incomplete."""

    # The remaining fields are no part of the JSON.
    rows: list[Row]
    """The first and last stages of the table of scores."""
    spec: Spec
    notes: list[Note]
    """What weakens the method's scores, whatever they are compared with."""
    unfinished: list[Note]
    """A note on each control that has not ended."""
    notices: list[Note]
    """What the user may want to change."""
    beyond_arms: Spent
    """What was spent on calls that are in none of `arms`, which are the samples of the weaker voting rules."""
    margin: float
    """As a share of 1."""
    planned_metrics: list[str]
    tasks_available: int | None

    @property
    def method(self) -> str:
        """The name of its protocol."""
        return method_name(self.settings["protocol"])

    @property
    def method_is_complete(self) -> bool:
        """Whether the method's own arm has ended on every task, even if a control has not."""
        return DEBATE in self.complete_arms

    @property
    def score_name(self) -> str:
        """The name of the headline score, as in "verdict.exact" or "agents.soft"."""
        return score_name(self.provenance.compared)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def headline(self) -> Score | None:
        """The run's one headline score, which is also the score that is tested.

        It is None until the method has ended on every task, and if no task has a solution.
        """
        return self.headline_of(DEBATE)

    @field_serializer("headline")
    def with_named_parts(self, headline: Score | None) -> dict[str, Any] | None:
        return headline._asdict() if headline else None

    def headline_of(self, arm: str) -> Score | None:
        """Returns the headline score of the method or of a control, or None if that arm is unfinished or unscored."""
        final = self.final_of(arm)
        return final.named(self.score_name) if final and arm in self.complete_arms else None

    def final_of(self, arm: str) -> Standing | None:
        stages = self.expected_by_round if arm == DEBATE else self.control_curves.get(arm)
        return stages[-1] if stages else None

    def spend_per_task(self, unit: str, arm: str = DEBATE) -> float | None:
        """Returns an arm's "cost_usd" or "tokens" for one task and one repeat, or None if that is unknown or 0."""
        total: float | None = getattr(self.final_of(arm), unit, None)
        return total / self.tasks_scored if total else None

    @property
    def copy_score(self) -> float | None:
        """What copying the input scores in the run's metric."""
        return self.final.scores["copy_input"][self.metric] if self.final else None

    def differences(self, other: "Result") -> set[str]:
        """Returns the names of the settings, and of the other things such as "tasks", in which two runs differ."""
        is_pooled_alike = self.pool == other.pool
        return self.spec.differences(other.spec) | (set() if is_pooled_alike else {"pool"})

    @property
    def strongest_vote(self) -> dict[str, Vote]:
        """The rule behind the arm `voting`, under that name. It is empty if the run has none."""
        strongest = [rule for rule in self.voting_rules if rule.is_strongest]
        return {VOTING: strongest[0]} if strongest else {}

    @cached_property
    def table(self) -> ScoreTable:
        return ScoreTable(self.rows)

    @cached_property
    def counts(self) -> Counter[str]:
        return counts_in(self.table.final())

    @property
    def varies_its_turns(self) -> bool:
        """Whether the method took more turns on some tasks than on others."""
        return len({row.counts.get("turns", 0) / row.counts["cases"] for row in self.table.final()}) > 1

    @cached_property
    def by_task(self) -> dict[str, dict[str, float]]:
        """Each scored task's final scores as `by_round` has them, under names such as `verdict.exact`."""
        return {row.task: row.scores for row in self.table.final()}

    @cached_property
    def opening_by_task(self) -> dict[str, dict[str, float]]:
        """Each scored task's scores for the method's first answers."""
        return {row.task: row.scores for row in self.table.opening()}

    @property
    def only_samples(self) -> bool:
        """Whether every turn of the method was an independent sample."""
        return self.counts["samples"] == self.counts["turns"]

    @property
    def is_a_vote(self) -> bool:
        """Whether the method, whatever its protocol, is the standard verdict over a fixed number of samples."""
        if not (self.counts["turns"] and self.only_samples) or self.varies_its_turns or self.unusual_verdict:
            return False
        return not (self.counts["picked"] or self.counts["by_helpers"])

    @property
    def samples_per_case(self) -> float:
        return self.counts["samples"] / self.counts["cases"]

    @property
    def unusual_verdict(self) -> str | None:
        """The name of the run's verdict, unless it is the standard one."""
        verdict = self.settings["verdict"]
        return None if verdict == standard_verdict(self.settings["direct"]) else method_name(verdict)

    @property
    def notes_on_conclusion(self) -> list[Note]:
        """What weakens the run's own conclusion. Of the comparisons after the first, only lost turns bear on it."""
        if not self.comparisons:
            return self.notes
        lost = [each for comparison in self.comparisons for each in comparison.notes if each.is_a_loss]
        return distinct([*lost, *self.comparisons[0].notes, *self.unfinished])

    @property
    def notices_beyond_conclusion(self) -> list[Note]:
        said = self.notes_on_conclusion
        return [each for each in self.notices if each not in said]

    @property
    def notes_beside_others(self) -> list[Note]:
        """What weakens the method's score where it stands beside those of other runs."""
        found, counts = list(self.notes), self.counts
        if not self.method_is_complete:
            found.append(note("partial", scored=self.tasks_scored, tasks=self.tasks))
        if self.only_samples and counts["turns"] > counts["cases"] and self.unusual_verdict not in (None, *JUDGED):
            found.append(note("unusual_vote", verdict=self.unusual_verdict))
        if self.look and self.look.tasks < self.tasks:
            found.append(note("stopped_early"))
        return found

    @property
    def against_voting(self) -> Comparison | None:
        return next((each for each in self.comparisons if each.primary), None)

    def after(self, counts: Counter[str], seconds: float, reason: str) -> Self:
        """Returns the result with the calls and the time of the command that has just ended."""
        calls = {name: counts[name] for name in ("sent", "failed", "retried")}
        calls["reused"] = max(0, self.calls["reused"] - calls["sent"])
        stopped = None if self.complete else reason
        return self.model_copy(update={"calls": calls, "seconds": round(seconds, 2), "stopped": stopped})
