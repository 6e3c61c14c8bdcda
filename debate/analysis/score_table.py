"""Builds the table of scores, with a row for each arm, task and stage. Every score shown is a grouping of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Protocol

from arc import Puzzle
from arc.metrics import bare_name, score_name
from arc.scores import cells
from debate.analysis.scoring import BothWays, Scorer, Scores, mean_of, shared_names
from debate.analysis.transcript import Transcript, opening_of
from debate.models.chat import total_cost
from debate.protocols.control import control_of
from debate.store.records import DEBATE, ArmRecord, Receipt, Turn, holds_samples, of_the_panel

OPENING = 0
SIZES = {100: "up to 100 cells", 400: "101 to 400 cells"}
LARGEST = "over 400 cells"


@dataclass(frozen=True)
class Row:
    """Holds one arm's scores on one task at one stage, averaged over the task's test inputs and repeats."""

    arm: str
    task: str
    content: str
    """The hash by which tasks are paired, whatever their ids."""
    stage: int
    """A round, or a share of voting's samples, counted from 1. Stage 0 has the method's first answers."""
    scores: Scores = field(default_factory=dict)
    """The scores of the attempts that were really made, where the seed broke the verdict's ties."""
    expected: Scores = field(default_factory=dict)
    """The scores with ties at their expected value.

    Comparisons use these. Both kinds of score are empty if nothing can be scored.
    """
    tokens: float | None = None
    cost_usd: float | None = None
    """The spend so far, of one repeat."""
    counts: dict[str, int] = field(default_factory=dict)
    """What `counts_of` finds in all repeats. Only the first and the last stage have it."""
    parts: dict[str, dict[str, float]] = field(default_factory=dict)
    """The last stage's compared score within each group of the task's cases, as in `parts["seed"]["3"]`."""
    endings: list[str] = field(default_factory=list)
    """At the last stage, the reasons for which the protocol ended on the task's cases."""


class ScoreTable:
    """Holds the rows of one run. An arm's tasks may have different numbers of stages."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows: defaultdict[str, defaultdict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        """By arm and task, in the order of the stages."""
        self.add(rows)

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.rows[row.arm][row.task].append(row)

    def scored(self, arm: str) -> list[list[Row]]:
        return [rows for rows in self.rows.get(arm, {}).values() if rows[-1].expected]

    def final(self, arm: str = DEBATE) -> list[Row]:
        """Returns each scored task's last row."""
        return [rows[-1] for rows in self.scored(arm)]

    def opening(self) -> list[Row]:
        return [rows[0] for rows in self.scored(DEBATE) if rows[0].stage == OPENING]

    def mean(self, arm: str, metric: str) -> float | None:
        """Returns an arm's final score, or None if no task has a solution."""
        scores = [row.expected[metric] for row in self.final(arm)]
        return fmean(scores) if scores else None

    def highest(self, arms: Sequence[str], metric: str) -> str:
        """Returns the first of the arms with the highest final score."""
        return max(arms, key=lambda arm: round(self.mean(arm, metric) or 0.0, 9))

    def copy_arm(self, arm: str, name: str) -> None:
        self.rows.pop(name, None)
        self.add(replace(row, arm=name) for rows in self.rows[arm].values() for row in rows)

    def stages(self, arm: str) -> list[list[Row]]:
        """Returns the rows of each stage from 1 on. A task that ended early keeps its final row in later stages."""
        tasks = [[row for row in rows if row.stage != OPENING] for rows in self.scored(arm)]
        longest = max(map(len, tasks), default=0)
        return [[rows[min(stage, len(rows) - 1)] for rows in tasks] for stage in range(longest)]

    def ends(self) -> list[Row]:
        """Returns the rows that comparisons and frames need, which are few enough to be kept with a result."""
        last = [rows[-1] for tasks in self.rows.values() for rows in tasks.values()]
        return [*self.opening(), *(replace(row, parts={}) for row in last)]


class Spender(Protocol):
    @property
    def tokens(self) -> float | None: ...
    @property
    def cost_usd(self) -> float | None: ...


def counts_in(rows: Iterable[Row]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row in rows:
        counts.update(row.counts)
    return counts


def total_spend(rows: Sequence[Spender]) -> dict[str, float | None]:
    """Returns the rows' `tokens` and `cost_usd`, each None if any row's is unknown."""
    columns = {"tokens": [row.tokens for row in rows], "cost_usd": [row.cost_usd for row in rows]}
    return {name: None if None in values else round(sum(filter(None, values)), 10) for name, values in columns.items()}


def rows_of(cases: Sequence[Transcript]) -> Iterator[Row]:
    """Scores one task, given all its cases. An arm has rows if it is complete in each of them. It needs no store."""
    scorers = [Scorer(case, test) for case in cases if case.solutions for test in range(len(case.tests))]
    content = cases[0].task.content
    for arm in cases[0].arms:
        if not holds_samples(arm) and all(arm in case.arms and case.arms[arm].complete for case in cases):
            yield from rows_of_arm(arm, content, cases, scorers if control_of(arm).IS_SCORED else [])


def rows_of_arm(arm: str, content: str, cases: Sequence[Transcript], scorers: Sequence[Scorer]) -> Iterator[Row]:
    def row(
        stage: int, scored: Sequence[BothWays], calls: Iterable[Receipt], counts: dict[str, int] | None = None
    ) -> Row:
        scores = mean_of_shared([by_seed for by_seed, _ in scored])
        has_tie = any(by_seed is not expected for by_seed, expected in scored)
        expected = mean_of_shared([expected for _, expected in scored]) if has_tie else scores
        spend = spend_of(calls, cases[0].run.settings.repeats)
        return Row(arm, cases[0].task.id, content, stage, scores, expected, *spend, counts=counts or {})

    if scorers and arm == DEBATE:
        openings = [opening_of(case.debate) for case in cases]
        counts = counts_of([ArmRecord(turns=turns) for turns in openings])
        yield row(OPENING, [scorer.opening() for scorer in scorers], receipts_of(openings), counts=counts)
    rounds = max(stages_in(case.arms[arm], case.debate) for case in cases)
    *earlier, _ = zip(*(control_of(arm).stages(case.arms[arm], rounds) for case in cases), strict=True)
    for stage, turns_by_case in enumerate(earlier if scorers else [], 1):
        turns_of = dict(zip(cases, turns_by_case, strict=True))
        yield row(stage, [each.after(arm, turns_of[each.case]) for each in scorers], receipts_of(turns_by_case))
    records, finals = [case.arms[arm] for case in cases], [scorer.final(arm) for scorer in scorers]
    last = row(len(earlier) + 1, finals, (call for each in records for call in each.calls), counts=counts_of(records))
    parts = parts_of(arm, scorers, [expected for _, expected in finals])
    yield replace(last, parts=parts, endings=list(dict.fromkeys(each.ended for each in records if each.ended)))


def stages_in(record: ArmRecord, method: ArmRecord) -> int:
    """Returns an arm's number of stages. An arm that is played in waves has one for each round of the method."""
    return max(len(record.waves), method.rounds) if record.waves else record.rounds


def mean_of_shared(rows: Sequence[Scores]) -> Scores:
    if len(rows) == 1:
        return rows[0]
    return {name: fmean([row[name] for row in rows]) for name in shared_names(rows)} if rows else {}


def receipts_of(turns_by_case: Iterable[Sequence[Turn]]) -> list[Receipt]:
    return [call for turns in turns_by_case for turn in turns for call in turn.receipts]


def spend_of(calls: Iterable[Receipt], repeats: int) -> tuple[float | None, float | None]:
    """Returns the tokens and the dollars of one repeat."""
    usages = list({call.key: call.usage for call in calls}.values())
    tokens = None if None in usages else sum(usage.tokens for usage in usages if usage)
    cost = total_cost(usages)
    return tokens and tokens / repeats, cost and cost / repeats


def counts_of(records: Sequence[ArmRecord]) -> dict[str, int]:
    """Counts an arm's turns by what became of them. A count of 0 is left out."""
    counts: Counter[str] = Counter()
    for record in records:
        for turn in record.turns:
            # Prose is never unreadable, but it can still fail to arrive.
            is_lost = turn.ending != "stop" if turn.is_prose else turn.is_unreadable
            counts["turns"] += 1
            counts["unreadable"] += turn.is_unreadable
            counts["prose"] += turn.is_prose
            counts["by_helpers"] += turn.helper is not None
            counts["lost"] += is_lost
            counts["samples"] += turn.is_sample
            if turn.round > record.first_round:
                counts["later"] += 1
                counts["later_lost"] += is_lost
        counts["cases"] += 1
        counts["rulings"] += len(record.judgements)
        counts["rulings_lost"] += sum(ruling.choice is None for ruling in record.judgements)
        counts["returned"] += record.returned is not None
        counts["picked"] += record.returned is not None and set(record.returned) != {turn.id for turn in record.turns}
        counts["waves"] += len({turn.wave for turn in record.turns})
    return dict(+counts)


def parts_of(arm: str, scorers: Sequence[Scorer], finals: Sequence[Scores]) -> dict[str, dict[str, float]]:
    groups: defaultdict[str, list[Scores]] = defaultdict(list)
    for scorer, final in zip(scorers, finals, strict=True):
        case, run = scorer.case, scorer.case.run
        metric = case.scoring.metric_of(run)
        score = final[score_name(metric)]
        if run.settings.repeats > 1:
            groups["seed"].append({str(case.seed): score})
        if not run.settings.controls:
            continue
        opening = opening_of(case.debate)
        groups["opening"].append({state_of(opening, run.settings.direct): score})
        groups["size"].append({size_of(case.puzzle): score})
        # A verdict is no one model's, so a model goes by the mean of its agents.
        for model in dict.fromkeys(run.settings.seats) if len(set(run.settings.seats)) > 1 else []:
            if turns := [turn for turn in of_the_panel(case.final_turns(arm)) if turn.model == model]:
                groups["model"].append({model: scorer.of_agents(turns)[f"agents.{bare_name(metric)}"]})
    return {by: mean_of(scores) for by, scores in groups.items()}


def state_of(opening: Sequence[Turn], direct: bool) -> str:
    """Says what was known after the method's first answers."""
    asked = of_the_panel(opening) or [turn for turn in opening if turn.is_scored]
    answers = [turn.answer for turn in asked if turn.answer]
    if not direct and not any(answer.passes_all for answer in answers):
        return "no program passes"
    agree = len(answers) == len(asked) and all(answer.grids == answers[0].grids for answer in answers)
    return "all agree" if agree else "split"


def size_of(puzzle: Puzzle) -> str:
    largest = max(map(cells, puzzle.tests))
    return next((name for limit, name in SIZES.items() if largest <= limit), LARGEST)
