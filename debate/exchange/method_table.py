"""Builds the table of `--at-cost`, which has a row for each method at one spend per task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from arc import InputError
from arc.difference import Difference
from arc.metrics import bare_name, metric_named, score_name
from arc.terminal import say
from debate.analysis.at_cost import ROUNDING, AtCost, TaskBudget, at_cost, difference
from debate.analysis.caveats import fewer_tasks, floor_or_ceiling, lost_among, of_the_scores, uneven_stopping
from debate.analysis.conclusion import compares_verdicts
from debate.analysis.labels import flat, listed, method_name, set_name, unusual_verdict
from debate.analysis.methods import Family, checked_sizes, families_of, other_sizes
from debate.analysis.result import Result
from debate.analysis.runs import Runs
from debate.analysis.samples import ModelSamples
from debate.analysis.voting_at_cost import VoteAtCost
from debate.exchange import captions
from debate.exchange.baseline import VotingOnTasks, lacking, name_of_first, usual_tasks
from debate.exchange.paper import (
    COLUMNS,
    Column,
    PaperTable,
    Row,
    chosen_columns,
    difference_fields,
    spend_text,
    with_brackets,
    with_ends,
)
from debate.store.records import VOTING

UNITS = {"cost_usd": "", "tokens": " tokens"}
TOO_FEW = "The runs hold too few samples to score this vote at that spend."
STOPPED_SHORT = (
    "The runs hold too few samples for voting that stops early to use the whole spend, so it may be stronger than this."
)
LEAD_IS_UNTESTED = "This method stops early too, so its lead is left out until that voting has been scored."


class Baseline(NamedTuple):
    name: str
    sides: list[AtCost]
    """A method is ahead only if it beats each of these."""
    family: Family | None = None
    """None for voting."""
    is_settled: bool = True


class MethodTable:
    def __init__(
        self, runs: Runs, results: Sequence[Result], metric: str, budget: TaskBudget, sizes: str | None
    ) -> None:
        self.runs, self.results, self.metric, self.budget = runs.under(metric), results, metric, budget
        self.sizes = checked_sizes(sizes, runs.settings().values())
        self.families = families_of(results, self.sizes)
        self.votings: dict[str, VotingOnTasks] = {}
        self.lacking: list[ModelSamples] = []
        """The models of which voting needs more samples."""
        self.found = {family.name: self.scored(family) for family in self.families}
        if not any(found.spends for found in self.found.values()):
            raise InputError(why_no_spend(results, budget))

    def voting_on(self, tasks_hash: str) -> VotingOnTasks:
        if tasks_hash not in self.votings:
            results = [each for each in self.results if each.tasks_hash == tasks_hash]
            priced = [each for each in results if getattr(each.final, self.budget.unit)]
            self.votings[tasks_hash] = VotingOnTasks(self.runs, priced, self.budget, self.metric)
        return self.votings[tasks_hash]

    def is_a_vote(self, family: Family) -> bool:
        is_plain = family.protocol == "vote" and not unusual_verdict(family.runs[0].settings)
        return is_plain and compares_verdicts(self.metric)

    def scored(self, family: Family) -> AtCost:
        """Interpolates a method. That would understate a plain vote, which is scored from its samples instead."""
        found = at_cost({result.run: self.runs.scores(result.run) for result in family.runs}, self.budget)
        if not (found.spends and self.is_a_vote(family)):
            return found
        voting, run = self.voting_on(family.runs[0].tasks_hash), max(found.spends, key=found.spends.__getitem__)
        if self.budget.amount < (1 - ROUNDING) * found.spends[run] / self.runs[run].settings["agents"]:
            return found  # The spend does not buy one sample.
        vote = voting.vote(run, voting.panel_of(run), "fixed")
        self.lacking += lacking([vote])
        scores = vote.scores if vote.is_settled and not vote.ran_out else {}
        return replace(found, weights={}, scores=scores, corrected=scores)

    def votes(self) -> list[VoteAtCost]:
        """Returns the voting rules of the methods that have a score, on the tasks that most of their runs have."""
        results = [result for family in self.families if self.found[family.name].scores for result in family.runs]
        if not (results and compares_verdicts(self.metric)):
            return []
        votes = self.voting_on(usual_tasks(results)).votes_against([result.run for result in results])
        self.lacking += lacking(votes)
        if not all(vote.is_settled for vote in votes if vote.rule == "fixed"):
            return []
        return sorted((vote for vote in votes if vote.scores), key=lambda vote: -round(vote.at_cost.score, 9))

    def table(self, against: str | None, asked: Sequence[str]) -> PaperTable:
        """Returns the table.

        `against` is a protocol, or a run that stands for its method. `asked` names the columns.
        """
        votes = self.votes() if against is None else []
        baseline = None if against is None else self.baseline_named(against)
        if votes:
            sides, is_settled = [vote.at_cost for vote in votes], all(vote.is_settled for vote in votes)
            baseline = Baseline(name_of_first(votes), sides, None, is_settled)
        tested = [each.name for each in self.families if baseline and self.is_tested(each, baseline)]
        rows = [self.row_of(each, baseline if each.name in tested else None, len(tested)) for each in self.families]
        if baseline and votes:
            rows.append(self.row_of_voting(baseline, votes[0]))
        columns = chosen_columns(asked or usual_columns(rows), self.known_columns(), rows)
        whose = " They are the means of single agents." if self.metric.startswith("agents.") else ""
        scores, *remarks = captions.of_scores(rows, self.results, self.metric)
        caption = [
            f"Each method is scored at a mean spend of {self.text(self.budget.amount)} per task.",
            scores + whose,
            "A method's score is interpolated, task by task, between its next cheaper and next dearer run.",
            *["Votes are scored at that very spend, from the runs' independent samples."] * bool(self.votings),
            *remarks,
            *captions.of_differences(rows, columns, self.metric),
        ]
        self.advise(baseline)
        return PaperTable(rows, columns, " ".join(caption), bool(asked))

    def text(self, amount: float) -> str:
        return spend_text(amount, self.budget.unit) + UNITS[self.budget.unit]

    def known_columns(self) -> dict[str, Column]:
        def spends(least: float, most: float) -> str:
            return " to ".join(dict.fromkeys(spend_text(end, self.budget.unit) for end in (least, most)))

        return {name: COLUMNS[name] for name in ("name", "set", "tasks", "split", "difference", "p", "against")} | {
            "name": Column("Method", ["name"], is_text=True),
            "score": Column("Score", with_ends("score"), with_brackets),
            "between": Column("Between", ["between"], is_text=True),
            "range": Column("Spend of its runs", ["least_spend", "most_spend"], spends),
        }

    def baseline_named(self, against: str) -> Baseline:
        """Returns the method of a run, or of a protocol. Of several with that protocol, it is the strongest."""
        named = [each for each in self.families if method_name(each.protocol) == against] or [
            each for each in self.families if len(families_of([*each.runs, self.runs[against]], self.sizes)) == 1
        ]
        if not named:
            raise InputError(f"--against {against}: that run's method is not in this table")
        best = max(named, key=lambda each: found.score if (found := self.found[each.name]).scores else -2)
        return Baseline(best.name, [self.found[best.name]], best)

    def is_tested(self, family: Family, baseline: Baseline) -> bool:
        is_the_baseline = family.name == baseline.name if baseline.family else self.is_a_vote(family)
        return not is_the_baseline and bool(self.found[family.name].scores.keys() & baseline.sides[0].scores.keys())

    def row_of(self, family: Family, baseline: Baseline | None, tests: int) -> Row:
        found = self.found[family.name]
        lead = difference(found, baseline.sides, tests, metric_named(self.metric).reach) if baseline else None
        caveats = self.caveats_of(family, baseline, lead)
        if baseline and lead and lead.outcome == "higher" and not baseline.is_settled and self.varies(family):
            baseline, lead, caveats = None, None, [*caveats, STOPPED_SHORT, LEAD_IS_UNTESTED]
        sizes = {result.run: size for result, size in zip(family.runs, family.sizes, strict=True)}
        first, *others = (flat(result.settings) for result in family.runs)
        settings = {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}
        return self.figures(family.name, found, family.runs[0]) | {
            "between": " and ".join(sizes[run] for run in found.weights) or None,
            **difference_fields(lead, baseline and baseline.name),
            "caveats": caveats,
            "settings": settings | {"protocol": method_name(family.protocol)},
        }

    def row_of_voting(self, baseline: Baseline, strongest: VoteAtCost) -> Row:
        run = strongest.voters[0].run
        result = self.runs[run.id]
        caveats = lost_among(VOTING, Counter(strongest.counts))
        caveats += of_the_scores(run, result.trained_on, result.turns["reasoned_unasked"], "the run with its samples")
        return self.figures(baseline.name, strongest.at_cost, result) | {
            "between": None,
            **difference_fields(None, None),
            "caveats": caveats + [STOPPED_SHORT] * (not baseline.is_settled),
            "settings": {"model": [samples.model for samples in strongest.voters]},
        }

    def figures(self, name: str, found: AtCost, result: Result) -> Row:
        """Returns the fields that every row has. `result` is that of a run on the row's tasks."""
        low, high = found.interval(metric_named(self.metric).lowest) if found.scores else (None, None)
        return {
            "name": name,
            "set": set_name(result),
            "tasks": len(found.scores) or None,
            "split": result.provenance.split,
            "metric": score_name(self.metric),
            "spend": self.budget.amount,
            "unit": self.budget.unit,
            "score": found.score if found.scores else None,
            "score_low": low,
            "score_high": high,
            "weights": found.weights,
            "least_spend": min(found.spends.values(), default=None),
            "most_spend": max(found.spends.values(), default=None),
        }

    def caveats_of(self, family: Family, baseline: Baseline | None, lead: Difference | None) -> list[str]:
        found = self.found[family.name]
        if not found.scores:
            is_short = self.is_a_vote(family) and self.budget.amount > min(found.spends.values(), default=inf)
            return [TOO_FEW if is_short else why_no_score(found, self.budget)]
        used = found.weights or [max(found.spends, key=found.spends.__getitem__)]
        names = {
            result.run: f"the run with {size}"
            for result, size in zip(family.runs, family.sizes, strict=True)
            if result.run in used or result.tasks_scored < result.tasks  # the second narrows the tasks
        }
        by_run = self.runs.caveats(names, is_tested=bool(lead))
        caveats = [each for own in by_run.values() for each in own]
        if not all(result.method_is_complete for result in family.runs):
            caveats.append("A run of this method is not finished.")
        if baseline and lead:
            final = family.runs[0].final
            copied = final.scores["copy_input"][bare_name(self.metric)] if final else 0.0
            caveats += floor_or_ceiling(found.score, found.score - lead.difference, copied)
            caveats += fewer_tasks(lead.tasks, len(found.scores), len(baseline.sides[0].scores))
        if baseline and baseline.family:
            varies = [("this method", self.varies(family)), (baseline.name, self.varies(baseline.family))]
            caveats += uneven_stopping(varies)
        return caveats

    def varies(self, family: Family) -> bool:
        """Says whether a run that enters the method's score took more turns on some tasks than on others."""
        used = self.found[family.name].weights
        return any(result.varies_its_turns for result in family.runs if result.run in used)

    def advise(self, baseline: Baseline | None) -> None:
        """Says on standard error how to fill the table's gaps."""
        methods = [self.found[each.name] for each in self.families if not self.is_a_vote(each)]
        if not all(found.scores for found in methods if found.spends):
            ranges = [found.spends.values() for found in methods if found.spends]
            least, most = max(map(min, ranges)), min(map(max, ranges))
            remedy = (
                f"All methods have runs on both sides of any spend from {self.text(least)} to {self.text(most)}."
                if least <= most
                else "No spend suits all methods. Run more sizes, or name the setting that you swept with --size."
            )
            if swept := other_sizes(self.results, self.sizes):
                remedy = (
                    f"Runs that differ in {listed(swept)} count as different methods here. To count them as sizes of "
                    f"one method, give --size {','.join([*self.sizes, *swept])}."
                )
            say(f"Some methods have no score at {self.text(self.budget.amount)}. {remedy}")
        if baseline and not baseline.sides[0].scores:
            say(f"There are no differences, because {baseline.name} has no score at this spend.")


def why_no_score(found: AtCost, budget: TaskBudget) -> str:
    if not found.spends:
        return "This method has no score here, because its spend is unknown or zero."
    side = "more" if min(found.spends.values()) > budget.amount else "less"
    return f"All runs of this method spent {side} than that, and scores are not extrapolated."


def why_no_spend(results: Sequence[Result], budget: TaskBudget) -> str:
    tokens = [each.final.tokens / each.tasks_scored for each in results if each.final and each.final.tokens]
    if budget.unit == "tokens" or not tokens:
        return "--at-cost needs runs that have recorded their spend, and these have not"
    return (
        f"these runs cost nothing or have no price; give --price IN,OUT, or a number of tokens from {min(tokens):.0f} "
        f"to {max(tokens):.0f}, as in --at-cost {(min(tokens) + max(tokens)) / 2:.0f}tokens"
    )


def usual_columns(rows: Sequence[Row]) -> list[str]:
    rivals = {row["against"] for row in rows} - {None}
    is_shown = {
        "name": True,
        "set": len({row["set"] for row in rows}) > 1,
        "tasks": len({row["tasks"] for row in rows} - {None}) > 1,
        "score": True,
        "range": True,
        "difference": bool(rivals),
        "p": bool(rivals),
    }
    return [name for name, shown in is_shown.items() if shown]
