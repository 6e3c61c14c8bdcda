"""Words each kind of note, and merges the notes of several runs before it words them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from arc.fresh.names import CAVEAT, HARDEST
from arc.metrics import is_of_agents
from debate.analysis.notes import Note
from debate.analysis.result import Spent
from debate.display.names import metric_title, subject_title
from debate.display.phrases import count, points, some_of, spent_text

THIS_RUN = "this run"


def lost_turns(who: str, lost: int, turns: int, later_lost: int, later: int, was_tried: bool) -> str:
    of_later = f" ({later_lost:,} of {later:,} after the opening round)" if later else ""
    so = "" if was_tried else ", so it was not really tried"
    return f"In {who}, {lost:,} of {count(turns, 'turn')} gave no usable reply{of_later}{so}."


def skipped(who: str, skipped: int, tasks: int) -> str:
    were, their = ("was", "its") if skipped == 1 else ("were", "their")
    return f"{skipped} of {count(tasks, 'task')} {were} left out of {who}, because {their} calls kept failing."


def unscored(who: str, tasks: int) -> str:
    has, it_is = ("has", "it is") if tasks == 1 else ("have", "they are")
    return f"{count(tasks, 'task')} {has} no solution, so {it_is} not scored."


def another_metric(who: str, first: str, metric: str) -> str:
    def name(score: str) -> str:
        return f"the {metric_title(score)}" if is_of_agents(score) else score.removeprefix("verdict.")

    return (
        f"The metric first chosen for {who} was {name(first)}. Trying {name(metric)} afterwards makes a false finding "
        "more likely than the p-value says."
    )


def at_a_limit(limit: str, so: str) -> Callable[..., str]:
    return lambda who, almost: (
        f"Both sides scored {'almost ' if almost else ''}{limit}, so these tasks are too {so} to tell them apart well."
    )


# Each is a format or a function. It gets the note's values, and in `who` the name of its subject.
WORDS: dict[str, str | Callable[..., str]] = {
    # What weakens a run's scores.
    "lost_turns": lost_turns,
    "lost_rulings": lambda who, lost, rulings: (
        f"In {who}, {lost:,} of the judge's {count(rulings, 'ruling')} could not be read, and the vote decided instead."
    ),
    "skipped": skipped,
    "partial": "Because {who} is not finished, its score is from only the first {scored:,} of its {tasks:,} tasks.",
    "trained": "A model of {who} was trained on {tasks} of the tasks, so this is no score on unseen tasks.",
    "reasoned_unasked": lambda who, turns: (
        f"Reasoning was turned off in {who}, but the model still reasoned in {count(turns, 'turn')}."
    ),
    "disguised": (
        "The tasks of {who} were disguised. That makes them harder to recall, but it can also change how hard they are "
        "to solve."
    ),
    "raced": (
        "In the race of search {search}, {who} played for as long as its score let it. So that score is biased, and "
        "only the winner's test on held-out tasks counts."
    ),
    "generated": CAVEAT,
    "replayed": "These answers are replayed. They were given to other prompts, and their dollars were spent by others.",
    "partly_replayed": (
        "The answers of recorded models are replayed. They were given to other prompts, and their dollars were spent "
        "by others."
    ),
    "memory": lambda who, **spend: (
        f"The cost of {who} leaves out that of the run behind its memory, "
        f"which is {spent_text(Spent(**spend)) or 'unknown'}."
    ),
    "fault_of_scores": "{text}",
    "unusual_vote": (
        "The independent samples of {who} were ranked by the verdict {verdict}, and not by the standard rule. Beating "
        "them does not show that a method beats ordinary voting."
    ),
    "stopped_early": "Because {who} stopped early once its own result was clear, its score may be too high or too low.",
    # What weakens a comparison.
    "too_hard": at_a_limit("nothing", "hard"),
    "too_easy": at_a_limit("full marks", "easy"),
    "no_better_than_a_copy": "Neither side scored higher than simply copying the input.",
    "spent_more": "The spend differs: {who} used {share:.0%} more {unit}.",
    "spent_less": "The spend differs: {who} used {share:.0%} fewer {unit}.",
    "fewer_tasks": lambda who, tasks: f"The difference is on the {count(tasks, 'task')} that both sides have.",
    "another_metric": another_metric,
    "looked_several_times": (
        "The run ended at look {look} of {looks}, and the test is corrected for looking several times."
    ),
    "stopped_on_a_difference": (
        "The run stopped early, at look {look} of {looks}, which tends to overstate a difference."
    ),
    "uneven_stopping": (
        "Only {who} took more turns on some tasks than on others. Spending turns where they are needed can be a gain "
        "in itself. A voting control may stop early too, so it is the fairer test."
    ),
    "uneven_among_others": (
        "Unlike some others here, {who} took more turns on some tasks than on others. That can be a gain in itself. "
        "Voting may stop early too, so it is the fairer test."
    ),
    "other_pools": "In only one of the two runs did the verdict choose among the answers of all rounds.",
    "unfinished_control": "The method is not yet compared with {who}, because that is not finished.",
    "fault_of_voting": "{text}",
    "few_recorded": lambda who, most: (
        f"Voting had at most {count(most, 'sample')} of a recorded model for each test input, so some of its rules "
        "could not use the whole spend."
    ),
    "beaten_by_one_model": lambda who, gap: (
        f"One model did better without the others: {who} scored {points(gap)} points higher than the method."
    ),
    # Methods at one cost.
    "unknown_spend": "This method has no score here, because its spend is unknown or zero.",
    "all_dearer": "All runs of this method spent more than that, and scores are not extrapolated.",
    "all_cheaper": "All runs of this method spent less than that, and scores are not extrapolated.",
    "too_few_samples": "The runs hold too few samples to score this vote at that spend.",
    "voting_ran_short": (
        "The runs hold too few samples for voting that stops early to use the whole spend, so it may be stronger than "
        "this."
    ),
    "lead_is_untested": "This method stops early too, so its lead is left out until that voting has been scored.",
    # What the user may want to change.
    "cut_off": "{turns} of {total} turns were cut off at the token limit; raise --max-tokens.",
    "empty": (
        "{turns} of {total} turns were empty. A reasoning model may need a higher --max-tokens, and a model with a "
        "tool may not call it."
    ),
    "refused": "{turns} of {total} turns were refused; `debate show` gives the model's words.",
    "overlong": (
        "{turns} of {total} turns did not fit the model's window with the reply; try --grid-format digits or a lower "
        "--max-tokens."
    ),
    "refusal": "{text}",
    "clones": lambda who, clones, panels: (
        f"In {clones} of {count(panels, 'transcript')} all opening replies were identical; "
        "clones have nothing to debate, so check --temperature."
    ),
    "voting_left_out": lambda who, metric: (
        f"Voting is left out of the comparison, because more samples cannot change its {metric_title(metric)}. To "
        "compare with voting, choose a --metric of the final answer, such as exact."
    ),
    "unscored": unscored,
    "no_probabilities": "No token probabilities came back for any answer, so that confidence is missing.",
    "no_confidences": "No answer has a confidence, so --verdict confidence gives the same result as a vote.",
    "stopped_by_another_score": (
        "A different score decided when this run stopped, so this comparison is only exploratory."
    ),
    "try_a_larger_model": "To get more tasks solved, try a larger model. There is no easier level than fresh/1.",
    "try_grids": "To get more tasks solved, try --direct or a larger model. There is no easier level than fresh/1.",
    "try_a_lower_level": "To get more tasks solved, try the easier level --data fresh/{level}.",
    "try_generated_tasks": (
        f"To get more tasks solved, try generated ones, from --data fresh/1 (the easiest) to fresh/{HARDEST}."
    ),
}


def sentence_of(note: Note, who: str = THIS_RUN) -> str:
    words = WORDS[note.kind]
    write = words.format if isinstance(words, str) else words
    return write(who=subject_title(note.subject) if note.subject else who, **note.values)


def sentences_of(notes: Iterable[Note], who: str = THIS_RUN) -> list[str]:
    """Words the notes. `who` names the subject of those that have none."""
    return list(dict.fromkeys(sentence_of(note, who) for note in notes))


class SharedNote(NamedTuple):
    note: Note
    owners: list[str]
    figures_differ: bool


def shared_notes(notes_by_owner: Iterable[tuple[str, Iterable[Note]]], *, any_figures: bool) -> list[SharedNote]:
    """Returns each distinct note with those who have it. With `any_figures`, notes need not have equal numbers."""
    groups: dict[object, list[tuple[str, Note]]] = {}
    for owner, notes in notes_by_owner:
        for note in notes:
            values = [value for value in note.values.values() if not (any_figures and type(value) in (int, float))]
            groups.setdefault((note.kind, note.subject, *values), []).append((owner, note))
    return [
        SharedNote(
            note=group[0][1],
            owners=list(dict.fromkeys(owner for owner, _ in group)),
            figures_differ=any(note != group[0][1] for _, note in group),
        )
        for group in groups.values()
    ]


def once_each(notes_by_run: Sequence[tuple[str, Sequence[Note]]]) -> list[str]:
    """Words the notes of several named runs, so that each is said once, after the runs that it is about."""
    said, everyone = [], {run for run, _ in notes_by_run}
    for note, runs, figures_differ in shared_notes(notes_by_run, any_figures=True):
        about = "" if len(everyone) == 1 else "Each run: " if len(runs) == len(everyone) else f"{some_of(runs, 8)}: "
        whose = f" (These figures are those of {runs[0]}.)" if figures_differ else ""
        said.append(about + sentence_of(note) + whose)
    return said
