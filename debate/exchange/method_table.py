"""Builds the table of `--at-cost`, which has a row for each method at one spend per task."""

from collections.abc import Sequence

from arc import InputError
from arc.metrics import bare_name, metric_named, score_name
from arc.terminal import say
from debate.analysis.at_cost import AtCost, Gain, TaskBudget, at_cost, differences
from debate.analysis.caveats import fewer_tasks, floor_or_ceiling, is_unusual_vote, uneven_stopping
from debate.analysis.labels import flat, listed, method_name, set_name
from debate.analysis.methods import Family, checked_sizes, families_of, other_sizes
from debate.analysis.result import Result
from debate.analysis.runs import Runs
from debate.exchange import captions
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
from debate.settings.experiment import standard_verdict
from debate.verdicts.rules import RULES

USUAL_BASELINE = "vote"
UNITS = {"cost_usd": "", "tokens": " tokens"}


class MethodTable:
    def __init__(
        self, runs: Runs, results: Sequence[Result], metric: str, budget: TaskBudget, sizes: str | None
    ) -> None:
        self.runs, self.results, self.metric, self.budget = runs.under(metric), results, metric, budget
        self.sizes = checked_sizes(sizes, runs.settings().values())
        self.families = families_of(results, self.sizes)
        self.found = {family.name: self.interpolated(family) for family in self.families}
        if not any(found.spends for found in self.found.values()):
            raise InputError(why_no_spend(results, budget))

    def scorer_of(self, family: Family) -> Runs:
        """Returns the store under the verdict by which this method is scored."""
        verdict = family.runs[0].rescored.get("verdict")
        return self.runs._under_verdict(verdict) if verdict in RULES else self.runs

    def interpolated(self, family: Family) -> AtCost:
        return at_cost({result.run: self.scorer_of(family).scores(result.run) for result in family.runs}, self.budget)

    def table(self, against: str | None, asked: Sequence[str]) -> PaperTable:
        """Returns the table.

        `against` is a protocol, or a run that stands for its method. `asked` names the columns.
        """
        candidates = [self.as_a_baseline(family) for family in self.baselines(against)]
        rivals = {family.name: self.rival_of(family, candidates) for family in self.families}
        pairs = {name: (self.found[name], self.found[rival.name]) for name, rival in rivals.items() if rival}
        tested = dict(zip(pairs, differences(list(pairs.values()), metric_named(self.metric).reach), strict=True))
        rows = [self.row_of(each, rivals[each.name], tested.get(each.name), len(tested)) for each in self.families]
        columns = chosen_columns(asked or usual_columns(rows), self.known_columns(), rows)
        whose = " They are the means of single agents." if self.metric.startswith("agents.") else ""
        scores, *remarks = captions.of_scores(rows, self.results, self.metric)
        caption = [
            f"Each method is scored at a mean spend of {self.text(self.budget.amount)} per task.",
            scores + whose,
            "A score is interpolated, task by task, between the method's next cheaper and next dearer run.",
            *remarks,
            *captions.of_differences(rows, columns, self.metric),
        ]
        self.advise(candidates)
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

    def baselines(self, against: str | None) -> list[Family]:
        protocol = USUAL_BASELINE if against is None else against
        by_protocol = [each for each in self.families if method_name(each.protocol) == protocol]
        if by_protocol or against is None:
            return by_protocol
        run = self.runs[against]
        by_run = [each for each in self.families if len(families_of([*each.runs, run], self.sizes)) == 1]
        if not by_run:
            raise InputError(f"--against {against}: that run's method is not in this table")
        return by_run

    def as_a_baseline(self, family: Family) -> Family:
        """Returns the method as a fair baseline.

        Samples under an unusual verdict get a second row, with the standard vote.
        """
        if not any(is_unusual_vote(result.settings, result.table.final()) for result in family.runs):
            return family
        verdict = standard_verdict(family.runs[0].settings["direct"])
        rescored = self.runs._under_verdict(verdict).results([result.run for result in family.runs])
        for other in self.families:
            if len(families_of([*other.runs, *rescored], self.sizes)) == 1:
                return other
        name, conditions = f"{family.name} under the standard rule", family.conditions | {"verdict": verdict}
        standard = Family(name, rescored, family.sizes, conditions)
        self.families.insert([each.name for each in self.families].index(family.name), standard)
        self.found[name] = self.interpolated(standard)
        return standard

    def rival_of(self, family: Family, candidates: Sequence[Family]) -> Family | None:
        """Returns the baseline whose model, tasks and other settings are most like the method's, if it has a score."""
        if not candidates or family.name in [each.name for each in candidates]:
            return None

        def distance(other: Family) -> tuple[bool, bool, int, str]:
            differing = [name for name, value in family.conditions.items() if other.conditions.get(name) != value]
            return "tasks" in differing, "model" in differing, len(differing), other.runs[0].run

        rival = min(candidates, key=distance)
        return rival if self.found[family.name].scores.keys() & self.found[rival.name].scores.keys() else None

    def row_of(self, family: Family, rival: Family | None, difference: Gain | None, tests: int) -> Row:
        found = self.found[family.name]
        sizes = {result.run: size for result, size in zip(family.runs, family.sizes, strict=True)}
        low, high = found.interval(metric_named(self.metric).lowest) if found.scores else (None, None)
        first, *others = (flat(result.settings) for result in family.runs)
        settings = {name: value for name, value in first.items() if all(other[name] == value for other in others)}
        return {
            "name": family.name,
            "tasks": len(found.scores) or None,
            "split": family.conditions["split"],
            "metric": score_name(self.metric),
            "spend": self.budget.amount,
            "unit": self.budget.unit,
            "score": found.score if found.scores else None,
            "score_low": low,
            "score_high": high,
            "between": " and ".join(sizes[run] for run in found.weights) or None,
            "weights": found.weights,
            "least_spend": min(found.spends.values(), default=None),
            "most_spend": max(found.spends.values(), default=None),
            **difference_fields(difference, tests, rival.name if rival else None),
            "caveats": self.caveats_of(family, rival, difference),
            "set": set_name(family.runs[0]),
            "settings": settings | {"protocol": method_name(family.protocol)},
        }

    def caveats_of(self, family: Family, rival: Family | None, difference: Gain | None) -> list[str]:
        found = self.found[family.name]
        if not found.weights:
            return [why_no_score(found, self.budget)]
        names = {
            result.run: f"the run with {size}"
            for result, size in zip(family.runs, family.sizes, strict=True)
            if result.run in found.weights or result.tasks_scored < result.tasks  # the second narrows the tasks
        }
        by_run = self.scorer_of(family).caveats(names, is_tested=bool(difference))
        caveats = [each for own in by_run.values() for each in own]
        if not all(result.method_is_complete for result in family.runs):
            caveats.append("A run of this method is not finished.")
        if rival and difference:
            final = family.runs[0].final
            copied = final.scores["copy_input"][bare_name(self.metric)] if final else 0.0
            caveats += floor_or_ceiling(found.score, found.score - difference.difference, copied)
            caveats += fewer_tasks(difference.tasks, len(found.scores), len(self.found[rival.name].scores))
            caveats += uneven_stopping([("this method", self.varies(family)), (rival.name, self.varies(rival))])
        return caveats

    def varies(self, family: Family) -> bool:
        """Says whether a run that enters the method's score took more turns on some tasks than on others."""
        used = self.found[family.name].weights
        return any(result.varies_its_turns for result in family.runs if result.run in used)

    def advise(self, baselines: Sequence[Family]) -> None:
        """Says on standard error how to fill the table's gaps."""
        ranges = [found.spends.values() for found in self.found.values() if found.spends]
        least, most = max(map(min, ranges)), min(map(max, ranges))
        if not all(found.weights for found in self.found.values() if found.spends):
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
        if not baselines and len(self.families) > 1:
            say(f"No run uses the protocol {USUAL_BASELINE}, so name a baseline with --against to get differences.")
        elif baselines and not any(self.found[each.name].weights for each in baselines):
            say(f"There are no differences, because {baselines[0].name} has no score at this spend.")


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
