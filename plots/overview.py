"""The report's overview: which runs can be ranked together, how they rank, and how sure that is."""

import itertools
import string
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from debate.analysis.at_cost import MethodsAtCost, usual_budget
from debate.analysis.comparison import Comparison
from debate.analysis.conclusion import corrected_together, ranking, unit_of
from debate.analysis.methods import checked_sizes
from debate.analysis.notes import Note, another_metric, distinct
from debate.analysis.result import Result
from debate.analysis.transcript import Transcript
from debate.display.conclusions import FINDINGS, best_of, shown_by
from debate.display.documents import as_data
from debate.display.list_sections import method_titles, place_names, rankable
from debate.display.method_table import against_voting, method_table
from debate.display.names import arm_in_full, arm_title, families_of, marks, metric_title, names, rescored, tasks_text
from debate.display.phrases import capitalised, count, levels_text, per_task_text, percent, percent_interval, signed
from debate.display.run_sections import status_of
from debate.display.wording import once_each
from debate.reading.runs import Runs
from debate.store.records import DEBATE
from plots.pairs import pair_views
from plots.styles import Styles


class Choices(NamedTuple):
    """The flags of the command that bear on the overview."""

    sizes: str | None = None
    against: str | None = None


class Overview:
    """Groups the runs by their tasks and their metric, and gives each a letter in the order in which they stand."""

    def __init__(
        self, runs: Runs, results: Sequence[Result], effects: Mapping[str, Comparison], choices: Choices
    ) -> None:
        self.runs, self.against = runs, choices.against
        self.sizes = checked_sizes(choices.sizes, runs.settings().values())
        self.styles = Styles(runs, self.sizes)
        self.kept_cases: dict[str, list[Transcript]] = {}
        self.effects = effects if choices.against else {}
        self.titles = dict(zip((result.run for result in results), names(results), strict=True))
        members = sorted(rankable(corrected_together(results)), key=weight_of_evidence, reverse=True)
        self.groups = [Group(self, each) for each in members]
        self.results = [result for group in self.groups for result in group.results]
        self.letters = dict(zip((result.run for result in self.results), letters(), strict=False))

    def cases_of(self, run: str) -> list[Transcript]:
        """Reads a run's cases for voting at one cost, and keeps them for the pages of its debates."""
        if run not in self.kept_cases:
            result = next(result for result in self.results if result.run == run)
            self.kept_cases[run] = list(self.runs.transcripts(result))
        return self.kept_cases[run]

    def as_dict(self) -> dict[str, Any]:
        scored = [[result for result in group.results if result.headline] for group in self.groups]
        return {
            "groups": [group.as_dict() for group in self.groups],
            "against": self.against,
            "pairs": pair_views(scored, self.runs.metric_of),
        }


class Group:
    """Runs on the same tasks and in the same metric, the highest first."""

    def __init__(self, overview: Overview, results: Sequence[Result]) -> None:
        self.overview, self.unit, self.places = overview, unit_of(results), ranking(results)
        order = {place.result.run: index for index, place in enumerate(self.places) if place.arm == DEBATE}
        self.results = sorted(results, key=lambda result: order.get(result.run, inf))
        self.shared, titles = method_titles(self.results)
        self.titles = dict(zip((result.run for result in self.results), titles, strict=True))
        self.families = families_of(self.results, overview.sizes)

    def as_dict(self) -> dict[str, Any]:
        first, names = self.results[0], place_names(self.places, self.results)
        lead, *details = best_of(self.places, names) if self.places else ["No run here has a score."]
        copied = first.copy_score if self.places else None
        return {
            "title": " · ".join(
                filter(None, [f"{count(len(self.results), 'run')} on {tasks_text(first)}", self.shared])
            ),
            "lead": lead,
            "details": " ".join(details),
            "score_title": capitalised(metric_title(first.score_name)),
            "cost_title": "Dollars a task" if self.unit == "cost_usd" else "Tokens a task",
            "copy": {"score": copied, "text": percent(copied)},
            "methods": [
                {"name": family.name, "colour": self.overview.styles.colour_of(family.runs[0])}
                for family in self.families
            ],
            "rows": list(map(self.run_row, self.results)),
            "note": " ".join(self.table_notes()),
            "at_cost": self.at_one_cost(),
            "limits": self.limits(),
        }

    def table_notes(self) -> Iterator[str]:
        yield "Under each score is its 95% interval."
        if leads := [place.behind for place in self.places if place.behind]:
            yield (
                f"Differences are from the highest score, task by task, with intervals at "
                f"{levels_text([each.confidence for each in leads])}, which allow for all pairs."
            )
        if effects := [self.overview.effects[each.run] for each in self.results if each.run in self.overview.effects]:
            yield f"Those from {self.overview.against} are at {levels_text([each.confidence for each in effects])}."
        if any(result.settings["repeats"] > 1 for result in self.results):
            yield "Costs are for one repeat."
        if self.places:
            yield f"Copying the input scores {percent(self.results[0].copy_score)}."

    def at_one_cost(self) -> dict[str, Any] | None:
        """Returns the table of `--at-cost` at the spend that suits the most methods, if two or more have a score."""
        scored = [result for result in self.results if result.headline]
        families = families_of(scored, self.overview.sizes)
        if not (budget := usual_budget(families, self.unit)):
            return None
        methods = MethodsAtCost(families, scored, self.overview.cases_of, budget)
        return as_data(method_table(methods, against_voting(methods), self.overview.sizes))

    def limits(self) -> list[str]:
        """Returns the caveats of the group's runs. One that several of them share is said once."""
        notes = [(f"Run {self.overview.letters[result.run]}", self.notes_on(result)) for result in self.results]
        return [*dict.fromkeys(filter(None, map(rescored, self.results))), *once_each(notes)]

    def notes_on(self, result: Result) -> list[Note]:
        notes = [*result.notes_on_conclusion, *(result.notes_beside_others if result.headline else [])]
        if len(self.results) > 1:
            notes += another_metric(result.planned_metrics, result.score_name)
        effect = self.overview.effects.get(result.run)
        return distinct([*notes, *(effect.notes if effect else [])])

    def run_row(self, result: Result) -> dict[str, Any]:
        title, effect = self.titles[result.run], self.overview.effects.get(result.run)
        series = (
            index for index, family in enumerate(self.families) if result.run in (each.run for each in family.runs)
        )
        return self.arm_row(result, DEBATE) | {
            "run": result.run,
            "series": next(series, None),
            "colour": self.overview.styles.colour_of(result),
            "name": (result.name or title) + marks(result),
            "about": result.name and title,
            "status": status_of(result),
            "finding": FINDINGS[result.finding] if result.finding else None,
            "against": effect and difference_cell(effect, of_first=True),
            "controls": [
                self.arm_row(result, arm)
                | {"arm": arm, "name": arm_in_full(result, arm), "kind": arm_title(arm, result.settings)}
                for arm in result.control_curves
            ],
        }

    def arm_row(self, result: Result, arm: str) -> dict[str, Any]:
        """Returns the cells that a run's row and a control's row both have. An unfinished arm has no score."""
        headline, totals = result.headline_of(arm), result.arms.get(arm)
        row: dict[str, Any] = {"unreadable": totals and f"{totals.unreadable:,} of {totals.turns:,}"}
        if not headline:
            return row
        place = next(each for each in self.places if (each.result.run, each.arm) == (result.run, arm))
        leader = self.places[0].result.run
        rival = leader if arm == DEBATE == self.places[0].arm else None
        return row | {
            "score": headline.score,
            "interval": headline.interval,
            "score_text": percent(headline.score),
            "interval_text": percent_interval(headline.interval),
            "cost": place.cost,
            "cost_text": per_task_text(place.cost, self.unit) if place.cost else "unknown",
            "is_highest": place is self.places[0],
            "difference": place.behind and difference_cell(place.behind) | {"rival": rival},
        }


def weight_of_evidence(group: Sequence[Result]) -> tuple[bool, int, int]:
    """Returns the key by which the overview orders its groups, the greatest first.

    A group with several runs or with controls comes before a lone run. After that, the group with more tasks wins.
    """
    compares = len(group) > 1 or bool(group[0].comparisons)
    return compares, group[0].tasks, len(group)


def difference_cell(comparison: Comparison, of_first: bool = False) -> dict[str, Any]:
    """Returns the second side's score minus the first's, or with `of_first` the reverse.

    A comparison from which nothing can be learned gets no interval.
    """
    sign = 1 if of_first else -1
    ends = sorted(sign * end for end in comparison.interval)
    return {
        "points": signed(sign * comparison.difference),
        "interval": "" if comparison.outcome == "uninformative" else " to ".join(map(signed, ends)),
        "shown": shown_by(comparison, of_first),
    }


def letters() -> Iterator[str]:
    """Yields A to Z, then AA, AB and so on."""
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_uppercase, repeat=length))
