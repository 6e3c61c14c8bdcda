"""Words a search: its plan, its race while that goes on, and its end."""

from collections.abc import Sequence
from typing import Any

from debate.analysis.racing import ROUNDING
from debate.analysis.result import Result
from debate.analysis.search_result import DIFFERING, Racer, SearchPlan, SearchResult
from debate.display import conclusions
from debate.display.names import Described, labels_of, metric_title, split_labels, text_of
from debate.display.phrases import count, percent, percent_interval, spent_text, with_unit
from debate.display.sections import Column, Section
from debate.display.wording import sentences_of

EXITS = {
    None: "still in",
    "won": "won",
    "behind": "fell behind",
    "too_dear": "cost too much",
    "refused": "server refused it",
    "out_of_money": "money ran out",
    "unscored": "no task counted",
}
USEFUL_DIFFERENCE = 0.15
"""Few methods differ from voting by more than this."""
USEFUL_RACE = 15
MOST_SHOWN_LIVE = 8


def candidate_names(settings: Sequence[dict[str, Any]]) -> tuple[str, list[str]]:
    """Returns what all candidates share, and the rest of each one's name."""
    return split_labels(labels_of([Described(each, {}) for each in settings]), kept=["protocol"])


def racer_names(racers: Sequence[Racer]) -> tuple[str, list[str]]:
    return candidate_names([racer.settings for racer in racers])


def detection_in_words(tasks: int, detectable: float | None) -> str:
    if detectable is None:
        return f"A test on {count(tasks, 'task')} can detect no difference at all."
    # A larger difference needs the sides to differ on more tasks than that.
    condition = f", if the two sides differ on {DIFFERING:.0%} of the tasks" if detectable <= DIFFERING else ""
    return (
        f"A test on {count(tasks, 'task')} is likely to detect a difference of {100 * detectable:.0f} points, but no "
        f"smaller one{condition}."
    )


def refusal_of(plan: SearchPlan) -> str:
    """Says why the money cannot buy a search at all. The text is empty if it can."""
    if plan.tasks_for_all >= plan.first_step and plan.test_tasks:
        return ""
    first = with_unit(plan.first_step * plan.full_sweep / plan.race_tasks, plan.cap_unit)
    return (
        f"--max-cost is too low: the race's first {count(plan.first_step, 'task')} would cost about {first}, and up to "
        "half of the money goes to the test. Raise it, or lower --at-cost"
    )


def doubts_about(plan: SearchPlan) -> list[str]:
    """Says why a search is unlikely to be worth its money."""
    doubts = []
    if plan.detectable is None or plan.detectable > USEFUL_DIFFERENCE:
        is_for_money = plan.test_tasks < plan.test_tasks_available
        remedy = "Raise --max-cost, or lower --at-cost." if is_for_money else "Give it more tasks."
        doubts += [
            "This search is too small to tell much.",
            detection_in_words(plan.test_tasks, plan.detectable),
            remedy,
        ]
    if plan.tasks_for_all < min(USEFUL_RACE, plan.race_tasks):
        doubts.append(
            f"The money lets all candidates play only about {count(plan.tasks_for_all, 'task')}, so the winner may be "
            "little more than a guess."
        )
    return doubts


def plan_section(plan: SearchPlan) -> Section:
    shared, names = candidate_names(plan.candidates)
    spends = [with_unit(spend, plan.unit) for spend in plan.spend_per_task]
    columns = [Column("candidate", names, is_text=True), Column("a task, estimated", spends)]
    notes = [f"The race has up to {count(plan.race_tasks, 'task')} of the dev half."]
    if plan.full_sweep:
        notes.append(
            f"Every candidate on every one would cost about {with_unit(plan.full_sweep, plan.cap_unit)}. The race "
            "saves by dropping candidates, but none falls behind while all solve nothing."
        )
    if plan.cap is not None and plan.tasks_for_all < plan.race_tasks:
        notes.append(
            f"It has {with_unit(plan.cap - plan.set_aside, plan.cap_unit)}, which pays for all candidates on about "
            f"{count(plan.tasks_for_all, 'task')}, and for more as they leave."
        )
    kept = f", for which {with_unit(plan.set_aside, plan.cap_unit)} is set aside" if plan.set_aside else ""
    least = "at least " if plan.test_tasks < plan.test_tasks_available else ""
    test = f"The winner then plays {least}{count(plan.test_tasks, 'task')} of the test half against voting{kept}."
    doubts = [f"{refusal}."] if (refusal := refusal_of(plan)) else doubts_about(plan)
    detection = detection_in_words(plan.test_tasks, plan.detectable)
    paragraphs = [" ".join(notes), f"{test} {detection}", " ".join(each for each in doubts if each != detection)]
    title = f"A search among {count(len(names), 'candidate')}" + (f": {shared}" if shared else "")
    return Section(title, columns, list(filter(None, paragraphs)))


def racer_columns(racers: Sequence[Racer], names: Sequence[str]) -> list[Column]:
    return [
        Column("candidate", names, is_text=True),
        Column("in the race", [percent(racer.score) for racer in racers]),
        Column("a task", [None if racer.spend is None else with_unit(racer.spend, racer.unit) for racer in racers]),
    ]


def live_section(still_in: Sequence[Racer], names: dict[str, str]) -> Section:
    """Shows the leading candidates after a step. `names` has the name of each run."""
    entry, shown = still_in[0].entry, still_in[:MOST_SHOWN_LIVE]
    title = f"After {entry.judged} of {count(entry.race_tasks, 'task')}, {len(still_in)} of {entry.candidates} are in"
    more = [f"and {len(still_in) - len(shown)} more"] if len(still_in) > len(shown) else []
    return Section(title, racer_columns(shown, [names[racer.run] for racer in shown]), more)


def search_title(result: SearchResult) -> str:
    entry, shared = result.entry, racer_names(result.racers)[0]
    limit = f" at up to {with_unit(entry.at_cost, entry.unit)} a task" if entry.at_cost else ""
    return f"Search {result.id}: {count(entry.candidates, 'candidate')}{limit}" + (f", {shared}" if shared else "")


def exit_in_words(racer: Racer, result: SearchResult) -> str:
    return "tied" if racer in result.tied else EXITS[racer.exit]


def race_section(result: SearchResult) -> Section:
    """Shows every candidate and where it left. The last note is the answer."""
    racers = result.racers
    columns = [
        *racer_columns(racers, racer_names(racers)[1]),
        Column("tasks", [f"{racer.tasks:,}" for racer in racers]),
        Column("end", [exit_in_words(racer, result) for racer in racers], is_text=True),
        Column("run", [racer.run for racer in racers], is_text=True),
    ]
    remarks = [*remarks_on_race(result), *spend_in_words(result)]
    return Section(search_title(result), columns, [" ".join(remarks), " ".join(answer_of_search(result))])


def search_in_brief(result: SearchResult) -> str:
    """Describes a search under a list of runs, which has its test but not its candidates."""
    test = f"Its test is run {result.test.name or result.test.run}." if result.test else ""
    said = [f"{search_title(result)}.", winner_in_words(result) if result.winner else answer_of_search(result)[0], test]
    return " ".join(filter(None, [*said, f"`show {result.id}` lists the candidates' runs."]))


def remarks_on_race(result: SearchResult) -> list[str]:
    said = ["Scores in the race only chose the winner: they flatter it, and cover different numbers of tasks."]
    if len(result.racers) < result.entry.candidates:
        said.append(f"Only {len(result.racers)} of the candidates are in this store, and the costs are theirs.")
    if (dearer := result.better_but_dearer) and dearer.spend:
        name, spend = racer_names(result.racers)[1][result.racers.index(dearer)], with_unit(dearer.spend, dearer.unit)
        said.append(f"A higher --at-cost may pay: when it left at {spend} a task, this one was far ahead: {name}.")
    if any(racer.exit == "out_of_money" for racer in result.racers):
        said.append("The race ran out of money.")
        if not any(racer.entry.test for racer in result.racers):
            said.append("With a higher --max-cost, the same command lets it go on.")
    return said


def spend_in_words(result: SearchResult) -> list[str]:
    race, sweep, total = map(spent_text, (result.race_spend, result.sweep_spend, result.spend))
    if not (race and result.entry.judged):
        return []
    said = [f"The race cost {race}, where a full sweep would cost about {sweep}."]
    return [*said, f"With the test, the search cost {total}."] if result.test else said


def winner_in_words(result: SearchResult) -> str:
    if not result.tied:
        return winning_method(result)
    nothing = "" if result.racers[0].score else " None of them scored at all."
    tie = f"It tied with {count(len(result.tied), 'other')} in the race, and cost no more.{nothing}"
    return f"{winning_method(result)} {tie}"


def winning_method(result: SearchResult) -> str:
    winner = result.racers[0]
    label = labels_of([Described(racer.settings, {}) for racer in result.racers])[0]
    if winner.settings["protocol"] != "vote":
        return f"The winner is {text_of(label)}."
    if winner.settings["agents"] == 1:
        return f"A single call won the race: {text_of(label)}."
    if len(winner.settings["model"]) > 1:
        return f"Plain voting, among several models, won the race: {text_of(label)}."
    return f"Plain voting won the race: {text_of(label)}."


def answer_of_search(result: SearchResult) -> list[str]:
    """Names the winner, and gives its score on the test half, which is the only one that it has."""
    if not result.winner:
        if any(racer.exit is None for racer in result.racers):
            return ["INCOMPLETE: the race has not ended, and has no winner yet."]
        if not any(racer.scores for racer in result.racers):
            return ["There is no winner, because --skip-failed left out every task that the race played."]
        return ["There is no winner, because every candidate cost more than --at-cost."]
    said, test = [winner_in_words(result)], result.test
    if not (test and test.complete and test.headline):
        return [*said, "INCOMPLETE: its test on held-out tasks has not ended, so it has no score yet."]
    score = f"{percent(test.headline.score)} (95% interval {percent_interval(test.headline.interval)})"
    scored = (
        f"it solved {score}"
        if test.score_name == "verdict.exact"
        else f"its {metric_title(test.score_name)} is {score}"
    )
    said += [f"On {count(test.tasks_scored, 'held-out task')} {scored}.", *cost_in_the_test(test, result.winner)]
    if is_its_own_control(result):
        said += sentences_of(test.notes, test.method)
    else:
        said += [*conclusions.against_controls(test), *conclusions.caveats_of(test)]
    return said


def cost_in_the_test(test: Result, winner: Racer) -> list[str]:
    spend, limit = test.spend_per_task(winner.unit), winner.entry.at_cost
    over = ", which is more than --at-cost" if spend and limit and spend > limit * (1 + ROUNDING) else ""
    return [f"It spent {with_unit(spend, winner.unit)} a task there{over}."] if spend else []


def is_its_own_control(result: SearchResult) -> bool:
    """Says whether the winner is a vote that the strongest voting rule matched on every task."""
    against = result.test and result.test.against_voting
    return bool(against and result.racers[0].settings["protocol"] == "vote" and not against.wins + against.losses)
