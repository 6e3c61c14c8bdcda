"""Defines a run's result, which is what `--json` prints."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from html import escape
from typing import Any, NamedTuple

from pydantic import Field, PrivateAttr, computed_field, field_serializer

from arc import InputError
from arc.metrics import score_name
from debate.analysis.breakdown import OverSeeds, Part
from debate.analysis.calibration import Calibration
from debate.analysis.caveats import FOR_EASIER_TASKS, TOO_HARD
from debate.analysis.comparison import Comparison
from debate.analysis.conclusion import Finding
from debate.analysis.dynamics import Probe, RoundDynamics
from debate.analysis.families import FamilyScores
from debate.analysis.labels import (
    arm_title,
    count,
    dollars,
    heading,
    metric_title,
    percent,
    percent_interval,
    spend,
)
from debate.analysis.looks import Look
from debate.analysis.origin import Origin
from debate.analysis.score_table import Row, ScoreTable
from debate.analysis.strongest_vote import VotingRule
from debate.settings.experiment import Experiment
from debate.settings.fields import Frozen
from debate.store.records import DEBATE, VOTING, Vote
from debate.store.run import Provenance
from debate.store.spec import Spec


def as_html(caption: str, rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    """Returns a table with notes under it, for a notebook. The first row is the header."""
    head = f"<thead><tr>{cells('th', rows[0])}</tr></thead>"
    body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows[1:])
    table = f"<table><caption>{escape(caption)}</caption>{head}<tbody>{body}</tbody></table>"
    # These classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{cells("p", notes)}</div>'


def cells(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


class Score(NamedTuple):
    """A mean over tasks with its 95% interval, as shares of 1. `labels.percent` shows either as a percentage."""

    score: float
    interval: tuple[float, float]


class Standing(Frozen):
    """Holds an arm's scores and spend after one round, or after a share of its samples."""

    scores: dict[str, dict[str, float]]
    intervals: dict[str, dict[str, tuple[float, float]]]
    tokens: float | None
    cost_usd: float | None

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
    unreadable: int
    cut_off: int
    tokens: int | None
    cost_usd: float | None
    model: str | None = None
    rule: str | None = None
    """For voting, the model and the rule that scored highest."""


class Result(Frozen):
    """Holds a run's figures. Its fields are those of --json; check `complete` before using them."""

    run: str
    name: str | None
    complete: bool
    partial: bool
    """The figures cover only `tasks_done` of the tasks."""
    complete_arms: list[str]
    """The arms that have ended on every task. They are compared even while another has not."""
    tasks: int
    tasks_done: int
    tasks_scored: int
    failed_tasks: dict[str, str]
    """The tasks on which a call failed, each with the fault."""
    skipped_tasks: list[str]
    """The tasks that --skip-failed left out."""
    metric: str
    """The name of the run's metric, without "agents."."""
    score: float | None
    """The mean of the panel's own agents, without helpers. So is `agents` in `scores`."""
    interval: tuple[float, float] | None
    scores: dict[str, dict[str, float]] | None
    recorded_score: float | None
    """What an imported run's own files claim."""
    trained_on: list[str]
    """The scored tasks on which one of its models was tuned."""
    calls: dict[str, int]
    unreadable: int
    turns: dict[str, int]
    tokens: dict[str, int | None]
    tokens_estimated: bool
    cost_usd: float | None
    memory_cost_usd: float | None = None
    memory_tokens: int | None = None
    """With --memory, what the method of that earlier run spent. It is not part of this run's cost."""
    models: list[str] = []
    """The models that the method paid for: those of its seats first, and then its helpers' and judges'."""
    arms: dict[str, ArmTotals]
    voting_rules: list[VotingRule] = []
    """Every rule of every model. The strongest is the arm `voting`."""
    by_round: list[Standing]
    """The method's scores for the attempts that it really made, where the seed broke the verdict's ties."""
    expected_by_round: list[Standing]
    """The method's scores with ties counted at their expected value, as comparisons take them."""
    final: Standing | None
    """The last of `expected_by_round`. This is the score to show in a table or a figure."""
    control_curves: dict[str, list[Standing]]
    debate_curve: list[Standing]
    """With controls, the same as `expected_by_round`."""
    pool: str
    comparisons: list[Comparison]
    finding: Finding | None = None
    """The conclusion from the controls, or None without a comparison with voting."""
    caveats: list[str] = []
    """Whatever weakens the conclusion, as sentences."""
    sentence: str | None = None
    """The conclusion with its caveats, ready to print. None without a comparison."""
    over_seeds: dict[str, OverSeeds] = {}
    """With --repeats, each complete arm's spread."""
    look: Look | None
    """The look at which a sequential run ended."""
    breakdown: list[Part]
    by_family: list[FamilyScores] = []
    """On fresh tasks, the scores within each family of rules."""
    dynamics: list[RoundDynamics]
    probe: Probe | None
    calibration: list[Calibration]
    warnings: list[str]
    settings: dict[str, Any]
    provenance: Provenance
    tasks_hash: str
    served_by: list[str]
    rescored: dict[str, Any]
    """The verdict and the price, where these are not the run's own."""
    seconds: float | None = None
    stopped: str | None = None
    rows: list[Row] = Field([], exclude=True, repr=False)
    """The first and last stages of the table of scores. They are no part of the JSON."""
    spec: Spec = Field(exclude=True, repr=False)
    _origin: Origin | None = PrivateAttr(None)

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
        stages = self.expected_by_round if arm == DEBATE else self.control_curves.get(arm)
        return stages[-1].named(self.score_name) if stages and arm in self.complete_arms else None

    def differences(self, other: "Result") -> set[str]:
        """Returns the names of the settings, and of the other things such as "tasks", in which two runs differ."""
        is_pooled_alike = self.pool == other.pool
        return self.spec.differences(other.spec) | (set() if is_pooled_alike else {"pool"})

    @property
    def strongest_vote(self) -> dict[str, Vote]:
        """The rule behind the arm `voting`, under that name. It is empty if the run has none."""
        strongest = [rule for rule in self.voting_rules if rule.is_strongest]
        return {VOTING: strongest[0]} if strongest else {}

    @property
    def table(self) -> ScoreTable:
        return ScoreTable(self.rows)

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
    def experiment(self) -> Experiment:
        """The experiment that makes this run again. It has the run's tasks, but not its name."""
        if self._origin is None:
            raise InputError("this result was not read from a store; `debate.load` gives one that knows its experiment")
        return self._origin.experiment()

    def made_in(self, origin: Origin) -> "Result":
        known = self.model_copy()
        known._origin = origin
        return known

    def _repr_html_(self) -> str:
        rows = [["", metric_title(self.score_name), "95% interval", "cost", "unreadable turns"]]
        for arm, totals in self.arms.items():
            score, interval = self.headline_of(arm) or (None, None)
            cost = dollars(totals.cost_usd) if totals.cost_usd else spend(totals.tokens, totals.cost_usd)
            unreadable = f"{totals.unreadable:,} of {totals.turns:,}"
            rows.append([arm_title(arm, self.settings), percent(score), percent_interval(interval), cost, unreadable])
        notes = []
        if not self.complete:
            notes.append(f"INCOMPLETE: the method has finished {self.tasks_done} of {count(self.tasks, 'task')}.")
        if self.headline and self.final and (copied := self.final.scores["copy_input"][self.metric]):
            notes.append(f"Copying the input scores {percent(copied)}.")
        ending = [" ".join([self.sentence_without_caveats, *self.remarks])] if self.sentence else self.remarks
        return as_html(heading(self), rows, [*notes, *self.warnings_beyond_remarks, *ending])

    @property
    def sentence_without_caveats(self) -> str:
        return (self.sentence or "").removesuffix(" ".join(self.caveats)).strip()

    @property
    def remarks(self) -> list[str]:
        """What is printed after the answer: the caveats, with any hint of easier tasks beside the one that needs it."""
        hints = [warning for warning in self.warnings if warning.startswith(FOR_EASIER_TASKS)]
        place = next((place for place, caveat in enumerate(self.caveats, 1) if caveat.endswith(TOO_HARD)), 0)
        return [*self.caveats[:place], *hints, *self.caveats[place:]]

    @property
    def warnings_beyond_remarks(self) -> list[str]:
        remarks = self.remarks
        return [warning for warning in self.warnings if warning not in remarks]

    @property
    def warnings_beyond_caveats(self) -> list[str]:
        return [warning for warning in self.warnings if warning not in self.caveats]

    @property
    def against_voting(self) -> Comparison | None:
        return next((each for each in self.comparisons if each.primary), None)

    def after(self, counts: Counter[str], seconds: float, reason: str) -> "Result":
        """Returns the result with the calls and the time of the command that has just ended."""
        calls = {name: counts[name] for name in ("sent", "failed", "retried")}
        calls["reused"] = max(0, self.calls["reused"] - calls["sent"])
        stopped = None if self.complete else reason
        return self.model_copy(update={"calls": calls, "seconds": round(seconds, 2), "stopped": stopped})
