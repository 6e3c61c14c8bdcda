"""Each method's score at one spend for a task, interpolated between two of its runs.

The interpolated score is that of a real procedure: on each task, draw the dearer run with the chance that makes the
mean spend come out right, and the cheaper run otherwise. The runs and that chance follow from mean costs alone. A
task's own cost would not do, because a method that stops when it has succeeded is cheap where it is right.

The mean costs are measured on the same few tasks as the scores. Other tasks would have given other shares, so intervals
and tests are widened for that, by the delta method.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from arc.difference import Standard
from arc.metrics import is_of_agents
from arc.stats import interval
from debate.analysis.comparison import Comparison, Series, TaskScore, compare, widening
from debate.analysis.conclusion import series_of, uneven_stopping
from debate.analysis.methods import Family
from debate.analysis.notes import Note, about, another_metric, distinct, few_recorded, lost_turns, note
from debate.analysis.result import Result
from debate.analysis.voting_at_cost import CasesOf, ModelSamples, TaskBudget, VoteAtCost, VotingOnTasks, most_spend
from debate.store.records import VOTING
from debate.verdicts.voting_rules import CLOSE_ENOUGH, Unit

# A printed cost has three figures, so one that is typed back in counts as that run's.
ROUNDING = 0.005


@dataclass(frozen=True)
class AtCost:
    """Holds one method's scores at a budget."""

    spends: dict[str, float]
    """By run, the mean spend for a task. A run whose spend is unknown or zero is not among them."""
    weights: dict[str, float]
    """The share of each run that is used. It is empty if no runs lie on both sides of the budget."""
    scores: dict[str, float]
    """By task."""
    corrected: dict[str, float] = field(default_factory=dict)
    """As in `Series`. It is empty for a vote, which is not interpolated."""

    @property
    def score(self) -> float:
        return fmean(self.scores.values())

    def interval(self, lowest_score: float = 0.0) -> tuple[float, float]:
        scores = list(self.scores.values())
        factor = widening(scores, list(self.corrected.values()) or scores)
        low, high = (self.score + factor * (end - self.score) for end in interval(scores, lowest_score))
        return max(lowest_score, low), min(1.0, high)

    def series(self, name: str) -> Series:
        tasks = {task: TaskScore(score, None, None) for task, score in self.scores.items()}
        return Series(name, tasks, corrected=self.corrected)


def at_cost(runs: Mapping[str, Mapping[str, TaskScore]], budget: TaskBudget) -> AtCost:
    """Interpolates one method's runs, which are given by id, on the tasks that all of them have scored."""
    tasks = sorted(set.intersection(*map(set, runs.values())))
    spends = {}
    for run, own in runs.items():
        amounts = [getattr(own[task], budget.unit) for task in tasks]
        if any(amounts) and None not in amounts:
            spends[run] = fmean(amounts)
    weights = weights_of(spends, budget.amount)
    if not weights:
        return AtCost(spends, {}, {})

    def mixed(task: str, figure: str) -> float:
        return sum(share * float(getattr(runs[run][task], figure)) for run, share in weights.items())

    slope = 0.0
    if len(weights) == 2:
        cheap, dear = weights
        slope = fmean(runs[dear][task].score - runs[cheap][task].score for task in tasks) / (
            spends[dear] - spends[cheap]
        )
    scores = {task: round(mixed(task, "score"), 12) for task in tasks}  # or a sum of shares could pass 1
    corrected = {task: scores[task] - slope * (mixed(task, budget.unit) - budget.amount) for task in tasks}
    return AtCost(spends, weights, scores, corrected)


def weights_of(spends: Mapping[str, float], amount: float) -> dict[str, float]:
    """Returns the shares of the nearest run on either side. Among runs of equal cost, the id decides."""
    ranked = sorted(spends, key=lambda run: (abs(spends[run] - amount), run))
    below = next((run for run in ranked if spends[run] <= amount), None)
    above = next((run for run in ranked if spends[run] >= amount), None)
    if below is None or above is None or below == above:
        return {run: 1.0 for run in ranked[:1] if abs(spends[run] - amount) <= ROUNDING * amount}
    share = (amount - spends[below]) / (spends[above] - spends[below])
    return {below: 1 - share, above: share}


def usual_budget(families: Sequence[Family], unit: Unit) -> TaskBudget | None:
    """Returns a spend at which as many methods as possible have a score, or None if no two have runs around one."""
    spends = [[spend for result in family.runs if (spend := result.spend_per_task(unit))] for family in families]
    ranges = [(min(own), max(own)) for own in spends if own]
    around = [[(low, high) for low, high in ranges if low <= start <= high] for start, _ in ranges]
    covered = max(around, key=len, default=[])
    if len(covered) < 2:
        return None
    least, most = max(low for low, _ in covered), min(high for _, high in covered)
    middle = sqrt(least * most)
    rounded = float(f"{middle:.2g}")
    return TaskBudget(rounded if least <= rounded <= most else middle, unit)


class MethodAtCost(NamedTuple):
    family: Family
    found: AtCost
    series: Series
    """Its scores as they are compared, with its notes."""
    lead: Comparison | None = None
    """Its comparison with the baseline."""
    voters: Sequence[str] = ()
    """For the row of voting, its models. Its family is then the run that holds their samples."""

    @property
    def notes(self) -> Sequence[Note]:
        return self.lead.notes if self.lead else self.series.notes

    @property
    def varies_its_turns(self) -> bool:
        return any(result.varies_its_turns for result in self.family.runs if result.run in self.found.weights)


class MethodsAtCost:
    """Scores methods at one spend, and tests them against the strongest voting at that spend or against one of them."""

    def __init__(
        self, families: Sequence[Family], results: Sequence[Result], cases_of: CasesOf, budget: TaskBudget
    ) -> None:
        """`results` are all the listed runs, in one metric. Voting uses their samples."""
        self.results, self.cases_of, self.budget, self.metric = results, cases_of, budget, results[0].score_name
        self.votings: dict[str, VotingOnTasks] = {}
        self.lacking: list[ModelSamples] = []
        """The models of which voting needs more samples."""
        self.methods = list(map(self.scored, families))

    def voting_on(self, tasks_hash: str) -> VotingOnTasks:
        if tasks_hash not in self.votings:
            results = [each for each in self.results if each.tasks_hash == tasks_hash]
            priced = [each for each in results if each.spend_per_task(self.budget.unit)]
            self.votings[tasks_hash] = VotingOnTasks(self.cases_of, priced, self.budget, self.metric)
        return self.votings[tasks_hash]

    def is_a_vote(self, family: Family) -> bool:
        return all(result.is_a_vote for result in family.runs) and not is_of_agents(self.metric)

    def scored(self, family: Family) -> MethodAtCost:
        runs = {result.run: result for result in family.runs}
        own = {id: series_of(result, self.metric) for id, result in runs.items()}
        found = at_cost({id: series.tasks for id, series in own.items()}, self.budget)
        if not found.spends:
            return MethodAtCost(family, found, Series(family.name, {}, notes=[note("unknown_spend")]))
        dearest = max(found.spends, key=found.spends.__getitem__)
        buys_a_sample = self.budget.amount * runs[dearest].samples_per_case >= (1 - ROUNDING) * found.spends[dearest]
        reason = "all_dearer" if min(found.spends.values()) > self.budget.amount else "all_cheaper"
        if self.is_a_vote(family) and buys_a_sample:  # Interpolation would understate it.
            voting = self.voting_on(runs[dearest].tasks_hash)
            vote = voting.vote(voting.panel_of(dearest), "fixed")
            if most_spend(vote.voters, self.budget.unit) >= (1 - CLOSE_ENOUGH) * self.budget.amount:
                self.note_what_is_lacking([vote])
            found, reason = (
                AtCost(found.spends, {}, vote.scores if vote.is_settled and not vote.ran_out else {}),
                "too_few_samples",
            )
        if not found.scores:
            return MethodAtCost(family, found, Series(family.name, {}, notes=[note(reason)]))
        used = list(found.weights or [dearest])
        counts = sum((own[id].counts for id in used), Counter[str]())
        # A run that lacks some tasks narrows those of the others, even if it is not used.
        noted = [id for id, result in runs.items() if id in used or result.tasks_scored < result.tasks]
        notes = [each for id in noted for each in own[id].notes if not each.is_a_loss]
        notes = distinct([*lost_turns(counts), *notes])
        series = replace(found.series(family.name), copy_input=own[dearest].copy_input, counts=counts, notes=notes)
        return MethodAtCost(family, found, series)

    def note_what_is_lacking(self, votes: Sequence[VoteAtCost]) -> None:
        short = [vote.voters for vote in votes if not vote.is_settled]
        # A model that has the samples for its own votes has those for a mix.
        short = [voters for voters in short if len(voters) == 1] or short
        wanted = [samples for voters in short for samples in voters if not samples.is_used_up]
        self.lacking = list(dict.fromkeys([*self.lacking, *wanted]))

    def votes(self) -> list[VoteAtCost]:
        """Returns the voting rules of the methods that have a score, the strongest first.

        They are on the tasks that most of those runs have. There are none if a fixed vote lacks samples.
        """
        results = [result for method in self.methods if method.found.scores for result in method.family.runs]
        if not results or is_of_agents(self.metric):
            return []
        uses = Counter(result.tasks_hash for result in results)
        usual = max(results, key=lambda result: (uses[result.tasks_hash], result.tasks)).tasks_hash
        votes = self.voting_on(usual).votes_against([result.run for result in results])
        self.note_what_is_lacking(votes)
        if not all(vote.is_settled for vote in votes if vote.rule == "fixed"):
            return []
        return sorted((vote for vote in votes if vote.scores), key=lambda vote: -vote.score)

    def against_voting(self, votes: Sequence[VoteAtCost], name: str) -> list[MethodAtCost]:
        """Returns the methods with their leads over these votes, and last the strongest vote under this name."""
        source = next(result for result in self.results if result.run == votes[0].voters[0].run.id)
        found, counts = AtCost({}, {}, votes[0].scores), Counter(votes[0].counts)
        short = [] if all(vote.is_settled for vote in votes) else [note("voting_ran_short")]
        notes = [*lost_turns(counts), *(each for each in source.notes if not each.is_a_loss), *short]
        few = few_recorded([each.limit for vote in votes if vote.ran_out for each in vote.voters if each.limit])
        notes += about(name, few)  # as in the methods' comparisons, so that it is said once
        rivals = [replace(found.series(name), counts=counts, notes=[*lost_turns(counts), *few])]
        rivals += [AtCost({}, {}, vote.scores).series(VOTING) for vote in votes[1:]]
        rows = self.tested([method for method in self.methods if not self.is_a_vote(method.family)], rivals)
        for index, method in enumerate(rows):
            if short and method.lead and method.lead.outcome == "higher" and method.varies_its_turns:
                untested = [*method.series.notes, *short, note("lead_is_untested")]
                rows[index] = method._replace(series=replace(method.series, notes=untested), lead=None)
        voters = [samples.model for samples in votes[0].voters]
        return [
            *rows,
            MethodAtCost(Family(name, [source]), found, replace(rivals[0], notes=notes), voters=voters),
        ]

    def against(self, baseline: MethodAtCost) -> list[MethodAtCost]:
        rows = self.tested([method for method in self.methods if method is not baseline], [baseline.series])
        for index, method in enumerate(rows):
            if method.lead:
                uneven = uneven_stopping(method.varies_its_turns, baseline.varies_its_turns, baseline.family.name)
                rows[index] = method._replace(lead=method.lead.with_notes(*uneven))
        return rows

    def tested(self, chosen: Sequence[MethodAtCost], rivals: Sequence[Series]) -> list[MethodAtCost]:
        """Returns all methods. The chosen ones have their leads, if they share a task with the rivals."""
        chosen = [method for method in chosen if method.series.tasks.keys() & rivals[0].tasks.keys()]
        comparisons = compare([(method.series, rivals) for method in chosen], self.metric, Standard())
        leads = {
            method.family.name: lead.with_notes(*another_metric(method.family.runs[0].planned_metrics, self.metric))
            for method, lead in zip(chosen, comparisons, strict=True)
        }
        return [method._replace(lead=leads.get(method.family.name)) for method in self.methods]
