"""The report's overview: which runs can be ranked together, how they rank, and how sure that is."""

import itertools
import string
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from arc.difference import LEVEL
from arc.fresh.names import levels_of
from arc.metrics import bare_name
from debate import Comparison, Result, Runs, labels
from plots.chart import grouped, score_label
from plots.pairs import Pairs, compare_runs, pair_view
from plots.wording import (
    METHOD,
    Finding,
    finding_of,
    said_once,
    sets_of,
    signed,
    signed_interval,
    spent,
    status_of,
    whole,
)

# What a difference shows about the run or the control in whose row it stands.
LOWER, HIGHER, CLOSE, UNTRIED = "lower", "higher", "about the same", "not really tried"
UNKNOWN = "cannot tell"
CLEARLY_CHEAPER = 0.9
"""A run is pointed out as cheaper if it costs less than this share of what the leader costs."""
MOST_LISTED = 3
OF_A_PAIR = "This test looks at these two runs alone. The overview allows for all pairs of runs, so it is stricter."


class Choices(NamedTuple):
    """The flags of the command that bear on the overview."""

    sizes: str | None = None
    against: str | None = None


class Overview:
    """Groups the runs by their tasks and their metric, because only runs that share both can be ranked."""

    def __init__(
        self, runs: Runs, results: Sequence[Result], effects: Mapping[str, Comparison], choices: Choices
    ) -> None:
        self.runs, self.choices = runs, choices
        self.effects = effects if choices.against else {}
        self.titles = dict(zip((result.run for result in results), labels.names(results), strict=True))
        members = defaultdict(list)
        for result in runs.corrected(results):
            members[result.tasks_hash, result.score_name].append(result)
        self.groups = [Group(self, each) for each in sorted(members.values(), key=weight_of_evidence, reverse=True)]
        self.results = [result for group in self.groups for result in group.results]
        self.letters = dict(zip((result.run for result in self.results), letters(), strict=False))
        self.pairs: Pairs = compare_runs(runs, [group.ranking for group in self.groups])

    def as_dict(self) -> dict[str, Any]:
        return {
            "groups": [
                group.as_dict() | {"findings": found, "limits": self.limits(group.results)}
                for group, found in zip(self.groups, self.findings(), strict=True)
            ],
            "against": self.choices.against,
            "pairs": [pair_view(pair, OF_A_PAIR * (len(self.pairs) > 1)) for pair in self.pairs.values()],
        }

    def named(self, results: Sequence[Result]) -> str:
        """Names runs by their letters, as in "run A", "runs A, B and D" or "runs A to H"."""
        ids = {result.run for result in results}
        places = [place for place, id in enumerate(self.letters) if id in ids]
        names = [letter for id, letter in self.letters.items() if id in ids]
        if len(names) > MOST_LISTED and places[-1] - places[0] < len(places):
            return f"runs {names[0]} to {names[-1]}"
        return f"run{'s' * (len(names) > 1)} {labels.listed(names)}"

    def findings(self) -> Iterator[list[dict[str, str]]]:
        """Yields what the controls of each group show. A finding is explained only where it first appears."""
        explained: set[Finding] = set()
        for group in self.groups:
            runs_by_finding = defaultdict(list)
            for result in group.results:
                if finding := finding_of(result):
                    runs_by_finding[finding].append(result)
            yield [
                finding._asdict()
                | {
                    "who": labels.capitalised(self.named(results)),
                    "meaning": "" if finding in explained else finding.meaning,
                }
                for finding, results in runs_by_finding.items()
            ]
            explained |= runs_by_finding.keys()

    def limits(self, results: Sequence[Result]) -> list[dict[str, str]]:
        """Returns the caveats of one group's runs. A caveat that several of them share is said once."""
        without_controls = {result.run: "this run" for result in results if not result.comparisons}
        own = self.runs.caveats(without_controls, is_tested=bool(self.pairs))
        caveats = {}
        for result in results:
            found = [*own.get(result.run, result.caveats), labels.rescored(result)]
            found += self.effects[result.run].caveats if result.run in self.effects else []
            caveats[result.run] = said_once(found, result)
        everyone = "All runs" if len(self.results) > 1 else ""
        limits = []
        for ids, said in grouped(caveats).items():
            who = self.named([result for result in results if result.run in ids])
            is_everyone = len(ids) == len(self.results)
            limits.append({"who": everyone if is_everyone else labels.capitalised(who), "text": " ".join(said)})
        return limits


class Group:
    """Runs on the same tasks and in the same metric. `ranking` holds those that have a score, the highest first."""

    def __init__(self, overview: Overview, results: Sequence[Result]) -> None:
        self.overview, self.metric = overview, results[0].score_name
        finals = [result.final for result in results if result.headline and result.final and result.final.tokens]
        self.in_dollars = bool(finals) and all(final.cost_usd for final in finals)
        scored = [result for result in results if result.headline]
        self.ranking = sorted(scored, key=lambda result: (-score_of(result), self.cost(result) or inf))
        self.results = [*self.ranking, *(result for result in results if not result.headline)]
        self.tasks = results[0].tasks

    def cost(self, result: Result, arm: str = METHOD) -> float | None:
        """Returns what an arm spent on one task in one repeat, in the group's unit."""
        if not result.headline_of(arm):
            return None
        last = stages_of(result, arm)[-1]
        total = last.cost_usd if self.in_dollars else last.tokens
        return total / result.tasks_scored if total else None

    def cost_in_words(self, result: Result) -> str:
        cost = self.cost(result)
        return f"{spent(cost, cost if self.in_dollars else None)} a task" if cost else "an unknown cost"

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """The leader's comparison with each other run that it can be compared with, by that run's id."""
        leader, pairs = self.ranking[0], self.overview.pairs
        others = [each for each in self.ranking if (pair := pairs.get((leader.run, each.run))) and pair.comparison]
        return dict(zip((each.run for each in others), self.overview.runs.leads([leader, *others]), strict=True))

    def against_leader(self, result: Result) -> str:
        """Says what the tasks show about a run, set against the one with the highest score."""
        return shown_by(self.comparisons[result.run]) if result.run in self.comparisons else UNKNOWN

    @cached_property
    def names(self) -> tuple[str, dict[str, str]]:
        """The model and the mode if all runs share them, and each run's name without those."""
        starts = {f"{labels.models_of(each.settings)}, {labels.mode_of(each.settings)}" for each in self.results}
        shared = starts.pop() if len(starts) == 1 else ""
        names = {}
        for result in self.results:
            title = self.overview.titles[result.run]
            names[result.run] = title if result.name else with_method(title.removeprefix(f"{shared}, "), result)
        return shared, names

    def with_name(self, result: Result) -> str:
        return f"{self.overview.named([result])} ({self.names[1][result.run]})"

    def as_dict(self) -> dict[str, Any]:
        split = self.results[0].provenance.split
        is_generated = levels_of(self.overview.runs.task_ids(self.results[0].run))
        tasks = labels.count(self.tasks, "generated task" if is_generated else "task")
        tasks += f" of the {split} half" if split else ""
        tasks += f" of {sets_of(self.results)}"
        methods = self.overview.runs.methods(self.results, self.overview.choices.sizes)
        series = {result.run: number for number, method in enumerate(methods) for result in method.runs}
        rows = [self.run_row(result) | {"series": series.get(result.run)} for result in self.results]
        return {
            "title": " · ".join(filter(None, [f"{labels.count(len(self.results), 'run')} on {tasks}", self.names[0]])),
            "lead": self.lead(),
            "details": " ".join(self.details()),
            "score_title": labels.metric_title(self.metric),
            "cost_title": "dollars a task" if self.in_dollars else "tokens a task",
            "copy": {"score": self.copy_score, "text": labels.percent(self.copy_score)},
            "methods": [method.name for method in methods],
            "rows": rows,
        }

    def lead(self) -> str:
        """Answers which run did best. It names one only if that run was shown to beat every other."""
        if not self.ranking:
            return f"{labels.capitalised(self.overview.named(self.results))} cannot be scored."
        leader, *others = self.ranking
        these = "this task" if self.tasks == 1 else f"these {self.tasks:,} tasks"
        if not others:
            score = labels.percent(score_of(leader))
            did = (
                f"solved {score} of"
                if self.metric == "verdict.exact"
                else f"has {score} in {score_label(self.metric)} on"
            )
            return f"{labels.capitalised(self.with_name(leader))} {did} {labels.count(leader.tasks_scored, 'task')}."
        shown = {self.against_leader(other) for other in others}
        if shown == {LOWER}:
            return f"On {these}, {self.with_name(leader)} beat {self.overview.named(others)}."
        unbeaten = self.overview.named([leader, *(other for other in others if self.against_leader(other) != LOWER)])
        if shown <= {LOWER, CLOSE}:
            return f"On {these}, {unbeaten} did best, and about equally well."
        return f"{labels.capitalised(these)} cannot tell which of {unbeaten} is best."

    def details(self) -> Iterator[str]:
        """Yields the sentences that give the highest score, its cost, and which runs it was shown to beat."""
        if not self.ranking:
            return
        leader, *others = self.ranking
        score, cost = labels.percent(score_of(leader)), self.cost_in_words(leader)
        interval = labels.percent_interval(leader.headline and leader.headline.interval)
        top = [result for result in self.ranking if score_of(result) == score_of(leader)]
        if not others:
            yield f"The score of {self.overview.named(top)} has a 95% interval of {interval}, and it came at {cost}."
        elif len(top) > 1:
            yield f"{labels.capitalised(self.overview.named(top))} share the highest score, {score}."
            yield f"{labels.capitalised(self.with_name(leader))} reached it at {cost}."
        else:
            name = labels.capitalised(self.with_name(leader))
            yield f"{name} has the highest score, {score} ({interval}), at {cost}."
        yield from self.rivals(leader, others)
        yield from self.stronger_control(leader)
        yield from self.doubts()

    def doubts(self) -> Iterator[str]:
        """Yields what weakens the ranking as a whole."""
        named = self.overview.named(self.ranking)
        if score_of(self.ranking[0]) <= round(self.copy_score, 9):
            scored = f"None of {named} scored" if len(self.ranking) > 1 else f"{labels.capitalised(named)} scored no"
            yield f"{scored} higher than simply copying the input."
        if len({result.tasks_scored for result in self.ranking}) > 1:
            yield f"Some of {named} were not scored on every task, so each difference is on the tasks that both have."
        if len({result.pool for result in self.ranking}) > 1:
            yield f"{labels.capitalised(named)} did not all have the answers of every round to choose among."

    @property
    def copy_score(self) -> float:
        return (
            self.ranking[0].expected_by_round[-1].scores["copy_input"][bare_name(self.metric)] if self.ranking else 0.0
        )

    def rivals(self, leader: Result, others: Sequence[Result]) -> Iterator[str]:
        """Says which runs the leader beat and which it did not, and names the cheapest of the latter."""

        def having(*shown: str) -> list[Result]:
            return [other for other in others if self.against_leader(other) in shown]

        named, name = self.overview.named, self.overview.named([leader])
        beaten, close, untried = having(LOWER), having(CLOSE), having(UNTRIED)
        unbeaten = having(UNKNOWN, HIGHER)
        if beaten and len(beaten) < len(others):
            but = f", but was not shown to beat {named(unbeaten)}" if unbeaten else ""
            yield f"{labels.capitalised(name)} beat {named(beaten)}{but}."
        elif 0 < len(unbeaten) < len(others):  # If that holds for all of them, the lead has said so.
            yield f"{labels.capitalised(name)} was not shown to beat {named(unbeaten)}."
        if close:
            yield f"{labels.capitalised(named(close))} scored about the same as {name}."
        if untried:
            yield f"In {named(untried)} most turns were lost, so the lower score says little about the method."
        cheapest = min([*unbeaten, *close], key=lambda result: self.cost(result) or inf, default=leader)
        if (self.cost(cheapest) or inf) < CLEARLY_CHEAPER * (self.cost(leader) or 0):
            yield (
                f"The cheapest run that {name} did not beat is {self.with_name(cheapest)}, with "
                f"{labels.percent(score_of(cheapest))} at {self.cost_in_words(cheapest)}."
            )

    def stronger_control(self, leader: Result) -> Iterator[str]:
        """Says so if a control has a higher score than every method."""
        controls = [(result, arm) for result in self.ranking for arm in result.control_curves]
        if not controls:
            return
        result, arm = max(controls, key=lambda control: score_of(*control))
        if score_of(result, arm) <= score_of(leader):
            return
        yield (
            f"The control “{labels.arm_title(arm, result.settings)}” of {self.overview.named([result])} has a "
            f"higher score, {labels.percent(score_of(result, arm))}."
        )

    def arm_row(self, result: Result, arm: str) -> dict[str, Any]:
        """Returns the cells that a run's row and a control's row both have. An unfinished arm has no score."""
        headline, cost, totals = result.headline_of(arm), self.cost(result, arm), result.arms.get(arm)
        row: dict[str, Any] = {"unreadable": totals and f"{totals.unreadable:,} of {totals.turns:,}"}
        if not headline:
            return row
        return row | {
            "score": headline.score,
            "interval": headline.interval,
            "score_text": labels.percent(headline.score),
            "interval_text": labels.percent_interval(headline.interval),
            "cost": cost,
            "cost_text": labels.dollars(cost) if cost and self.in_dollars else whole(cost),
        }

    def run_row(self, result: Result) -> dict[str, Any]:
        shared, names = self.names
        described = labels.title(result.settings).removeprefix(f"{shared}, ")
        row = self.arm_row(result, METHOD) | {
            "run": result.run,
            "name": names[result.run],
            "about": result.name and with_method(described, result),
            "status": status_of(result),
            "controls": [self.control_row(result, arm) for arm in result.control_curves],
        }
        # Tasks that --skip-failed left out are already counted in the run's name.
        if result.headline and result.tasks_scored < result.tasks and not result.skipped_tasks:
            row["status"] = row["status"] or f"scored on {result.tasks_scored} of {result.tasks} tasks"
        if effect := self.overview.effects.get(result.run):
            row["against"] = difference_cell(effect, shown_by(effect, of_first=True), of_first=True)
        if result.headline and (comparison := self.comparisons.get(result.run)):
            row["difference"] = difference_cell(comparison, shown_by(comparison)) | {"from": self.ranking[0].run}
        return row

    def control_row(self, result: Result, arm: str) -> dict[str, Any]:
        row = self.arm_row(result, arm) | {"arm": arm, "name": labels.arm_title(arm, result.settings)}
        if comparison := next((each for each in result.comparisons if each.arm == arm), None):
            row["difference"] = difference_cell(comparison, shown_by(comparison)) | {"from": result.run}
        return row


def weight_of_evidence(group: Sequence[Result]) -> tuple[bool, int, int]:
    """Returns the key by which the overview orders its groups, the greatest first.

    A group with several runs or with controls comes before a lone run. After that, the group with more tasks wins.
    """
    compares = len(group) > 1 or bool(group[0].comparisons)
    return compares, group[0].tasks, len(group)


def with_method(title: str, result: Result) -> str:
    """Returns a run's title with the protocol's name at its start. The title of a debate lacks that name."""
    method = labels.method_name(result.settings["protocol"])
    parts = title.split(", ")
    first = next((part for part in parts if part == method or part.startswith(f"{method} of ")), method)
    return ", ".join([first, *(part for part in parts if part != first)])


def stages_of(result: Result, arm: str) -> list[Any]:
    return result.expected_by_round if arm == METHOD else result.control_curves[arm]


def score_of(result: Result, arm: str = METHOD) -> float:
    """Returns an arm's headline score, rounded so that equal scores compare as equal."""
    headline = result.headline_of(arm)
    return round(headline.score, 9) if headline else -inf


def shown_by(comparison: Comparison, of_first: bool = False) -> str:
    """Says what a comparison shows about its second side, or with `of_first` about its first."""
    if not comparison.conclusive:
        return CLOSE if comparison.outcome == "no difference" else UNKNOWN
    is_first_higher = comparison.outcome == "higher"
    winner, loser = (comparison.first, comparison.second)[:: 1 if is_first_higher else -1]
    if winner.was_tried and not loser.was_tried:
        return UNTRIED if is_first_higher != of_first else UNKNOWN
    return HIGHER if is_first_higher == of_first else LOWER


def difference_cell(comparison: Comparison, shown: str, of_first: bool = False) -> dict[str, Any]:
    """Returns the second side's score minus the first's, or with `of_first` the reverse.

    A comparison from which nothing can be learned gets no interval.
    """
    sign = 1 if of_first else -1
    ends = sorted(sign * end for end in comparison.interval)
    level = "" if comparison.confidence == 1 - LEVEL else f" at {100 * comparison.confidence:.4g}%"
    return {
        "points": signed(sign * comparison.difference),
        "interval": "" if comparison.outcome == "uninformative" else signed_interval(*ends) + level,
        "shown": shown,
    }


def letters() -> Iterator[str]:
    """Yields A to Z, then AA, AB and so on."""
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_uppercase, repeat=length))
