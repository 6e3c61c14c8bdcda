"""Words every conclusion: of a comparison, of a run, and of several runs that are ranked together."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from arc import claims
from arc.metrics import METRICS, is_of_agents
from debate.analysis.comparison import Comparison
from debate.analysis.conclusion import Place, unit_of
from debate.analysis.notes import Note
from debate.analysis.result import Result
from debate.display.names import metric_title, side_title
from debate.display.phrases import capitalised, count, listed, percent, percent_interval, some_of, with_unit
from debate.display.wording import sentence_of, sentences_of
from debate.store.records import SOLO

CONDITIONS = {SOLO: "Without reading", "placebo": "Reading replies to other tasks"}
CLEARLY_CHEAPER = 0.9
"""A method is pointed out as cheaper if it costs less than this share of what the leader costs."""


class Tag(NamedTuple):
    """A finding or an outcome in a few words. `tone` is the style in which the report shows them."""

    words: str
    tone: str = ""


FINDINGS = {
    "beats_voting": Tag("beats voting", "good"),
    "loses_to_voting": Tag("loses to voting", "bad"),
    "no_difference": Tag("about the same"),
    "inconclusive": Tag("cannot tell", "warn"),
    "uninformative": Tag("uninformative", "warn"),
}
FARED = {
    "beats_voting": "scored higher than",
    "loses_to_voting": "scored lower than",
    "no_difference": "scored about the same as",
    "inconclusive": "could not be told apart from",
    "uninformative": "could not be tested against",
}
LOWER, HIGHER, CLOSE = Tag("lower", "bad"), Tag("higher", "good"), Tag("about the same")
UNKNOWN, UNTRIED = Tag("cannot tell"), Tag("not really tried", "warn")


def claim_of(comparison: Comparison) -> str:
    """Says what a comparison measured. One that changes what is read is given as a measurement, and names no cause."""
    if comparison.arm not in CONDITIONS:
        return claims.claim(comparison, comparison.first.name, side_title(comparison.second.name), comparison.metric)
    scored = "same protocol's agents" if is_of_agents(comparison.metric) else "same protocol"
    gap, figures = claims.gap_in_words(-comparison.difference), claims.figures(comparison, sign=-1)
    doubt = ", which may be chance" if comparison.difference and not comparison.conclusive else ""
    return f"{CONDITIONS[comparison.arm]}, the {scored} scored {gap}{doubt} ({figures})."


def caveats_of_comparison(comparison: Comparison) -> list[str]:
    name = comparison.first.name
    return within_a_run(comparison.notes, name) if comparison.arm else sentences_of(comparison.notes, name)


def advice_on(comparison: Comparison, notes: Sequence[Note]) -> list[str]:
    """A recorded model seldom has the attempts for further repeats, so none are advised if the notes tell of one."""
    return claims.advice(comparison, can_repeat=not any(note.kind.endswith("replayed") for note in notes))


def statement_of(comparison: Comparison) -> list[str]:
    """Returns a comparison's claim, its advice on the number of tasks, and its caveats."""
    return [claim_of(comparison), *advice_on(comparison, comparison.notes), *caveats_of_comparison(comparison)]


def caveats_of(result: Result) -> list[str]:
    return within_a_run(result.notes_on_conclusion, result.method)


def within_a_run(notes: Sequence[Note], method: str) -> list[str]:
    """Words a run's own notes. Beside its controls, it is the method that lost turns, and not the whole run."""
    return [sentence_of(note, method) if note.is_a_loss else sentence_of(note) for note in notes]


def answer_of(result: Result) -> list[str]:
    """Returns the sentences of a run's answer, without its caveats."""
    if not result.method_is_complete:
        done = f"{result.tasks_done} of {count(result.tasks, 'task')}"
        return [f"INCOMPLETE: the run has finished {done}, and has no score yet."]
    said = [] if result.complete else ["INCOMPLETE: a control has not finished."]
    if not result.headline:
        return [*said, f"The run has answers to {count(result.tasks_done, 'task')}, but no score."]
    if result.comparisons:
        return [*said, *against_controls(result)]
    said.append(score_in_words(result))
    if not (result.is_a_vote or result.settings["controls"] or result.spec.is_imported):
        said.append("To learn whether it beats voting at the same cost, add --controls.")
    return said


def against_controls(result: Result) -> list[str]:
    lead, *others = result.comparisons
    said = [claim_of(lead), *advice_on(lead, result.notes), *map(claim_of, others)]
    if lead.conclusive and not lead.is_informative:
        return ["This run says nothing about the method, because one side lost most of its turns.", *said]
    return said


def score_in_words(result: Result) -> str:
    """Gives the headline score and its interval in one sentence."""
    assert result.headline
    score, tasks = percent(result.headline.score), count(result.tasks_scored, "task")
    interval = f"(95% interval {percent_interval(result.headline.interval)})"
    if result.score_name == "verdict.exact":
        return f"{capitalised(result.method)} solved {score} of {tasks} {interval}."
    if METRICS[result.metric].has_two_attempts:
        return f"In two tries, {result.method} solved {score} of {tasks} {interval}."
    return f"On {tasks}, the {metric_title(result.score_name)} of {result.method} is {score} {interval}."


def probe_of(result: Result) -> list[str]:
    """Returns a sentence on the planted wrong answer, if the run had one."""
    probe = result.probe
    if not probe:
        return []
    rate = f" ({percent(probe.rate)} by task, 95% interval {percent_interval(probe.interval)})" if probe.shown else ""
    return [f"Agents adopted the planted wrong answer {probe.adopted} of {probe.shown} times{rate}."]


def shown_by(comparison: Comparison | None, of_first: bool = False) -> Tag:
    """Says what a comparison shows about its second side, or with `of_first` about its first."""
    if comparison is None or not comparison.conclusive:
        return CLOSE if comparison and comparison.outcome == "no difference" else UNKNOWN
    is_higher = (comparison.outcome == "higher") == of_first
    if not comparison.is_informative:
        return UNKNOWN if is_higher else UNTRIED
    return HIGHER if is_higher else LOWER


def best_of(places: Sequence[Place], names: Sequence[str]) -> list[str]:
    """Names the method or control with the highest score in a first sentence, and then says how sure its lead is."""
    leader, unit = places[0], unit_of([place.result for place in places])

    def figures(place: Place) -> str:
        return percent(place.score) + (f" at {with_unit(place.cost, unit)} a task" if place.cost else "")

    if len(places) == 1:
        return [score_in_words(leader.result)]
    tied = sum(place.score == leader.score for place in places) - 1
    said = [f"The highest score is that of {names[0]}: {figures(leader)}."]
    if tied:
        said.append(f"{count(tied, 'other')} reached it too, at no lower cost.")
    others = list(zip(places[1:], names[1:], strict=True))

    def having(*tags: Tag) -> list[str]:
        return [name for place, name in others if shown_by(place.behind) in tags]

    tasks = claims.these_tasks(leader.result.tasks_scored)
    if beaten := having(LOWER):
        is_all = len(beaten) == len(others) > 1
        said.append(f"On {tasks} it beat {'all the others' if is_all else some_of(beaten)}.")
    if close := having(CLOSE):
        said.append(f"It scored about the same as {some_of(close)}.")
    if unbeaten := having(UNKNOWN, HIGHER):
        is_all = len(unbeaten) == len(others) > 1
        said.append(
            f"{capitalised(tasks)} cannot tell whether it beats {'any other' if is_all else some_of(unbeaten)}."
        )
    if untried := having(UNTRIED):
        said.append(f"Most turns were lost in {some_of(untried)}, so the lower score says little about the method.")
    rivals = [(place, name) for place, name in others if name in (*close, *unbeaten)]
    cheapest, name = min(rivals, key=lambda rival: rival[0].cost or inf, default=(leader, ""))
    if (cheapest.cost or inf) < CLEARLY_CHEAPER * (leader.cost or 0):
        said.append(f"The cheapest that it did not beat is {name}: {figures(cheapest)}.")
    if leader.score <= round(leader.result.copy_score or 0.0, 9):
        said.append("None scored higher than simply copying the input.")
    return said


def against_voting(results: Sequence[Result]) -> list[str]:
    """Counts the runs by how they fared against their own voting controls."""
    findings = Counter(str(result.finding) for result in results if result.against_voting)
    parts = [f"{count(findings[name], 'run')} {fared} voting" for name, fared in FARED.items() if findings[name]]
    stricter = f", corrected for {findings.total()} comparisons" if findings.total() > 1 else ""
    return [f"In the tests against their own controls{stricter}, {listed(parts)}."] if parts else []
