"""Finds the notes: what weakens a result, and what its user may want to change. display/wording.py words each kind."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from arc.fresh.names import levels_of
from arc.metrics import bare_name, is_of_agents, score_name
from arc.selection import DEFAULT_RULE
from arc.sources import BUNDLED
from debate.analysis.score_table import counts_in
from debate.analysis.tally import Tally
from debate.protocols.control import controls_of
from debate.settings.fields import Frozen
from debate.store.run import Run

# Shares of an arm's turns, of its later turns, or of its judge's rulings.
WORTH_SAYING, COMMON, MOSTLY = 0.05, 0.2, 0.5
# Distances of both sides from a score of 0 or 1.
NEAR_LIMIT, AT_LIMIT = 0.05, 0.01
SPEND_TOLERANCE = 0.1
BAD_ENDINGS = ("cut_off", "empty", "refused", "overlong")


class Note(Frozen):
    kind: str
    values: dict[str, Any] = {}
    subject: str | None = None
    """The name of the run or the control that it is about. With None, that is the one at hand."""

    @property
    def is_a_loss(self) -> bool:
        """Whether it counts an arm's lost turns or rulings."""
        return self.kind in ("lost_turns", "lost_rulings")


def note(kind: str, /, **values: Any) -> Note:
    return Note(kind=kind, values=values)


def about(subject: str, notes: Iterable[Note]) -> list[Note]:
    """Returns the notes with this subject. That the tasks are generated is about no run, and so needs saying once."""
    return [each if each.kind == "generated" else each.model_copy(update={"subject": subject}) for each in notes]


def distinct(notes: Iterable[Note]) -> list[Note]:
    kept: list[Note] = []
    for each in notes:
        if each not in kept:
            kept.append(each)
    return kept


def lost_share(counts: Counter[str]) -> float:
    """Returns the share of all turns that was lost, or that of the later turns if it is larger."""
    return max(counts["lost"] / max(1, counts["turns"]), counts["later_lost"] / max(1, counts["later"]))


def was_tried(counts: Counter[str]) -> bool:
    return lost_share(counts) <= MOSTLY


def lost_turns(counts: Counter[str]) -> list[Note]:
    found = []
    if lost_share(counts) >= WORTH_SAYING:
        figures = {name: counts[name] for name in ("lost", "turns", "later_lost", "later")}
        found.append(note("lost_turns", **figures, was_tried=was_tried(counts)))
    if counts["rulings_lost"] >= max(1, WORTH_SAYING * counts["rulings"]):
        found.append(note("lost_rulings", lost=counts["rulings_lost"], rulings=counts["rulings"]))
    return found


def distance_from_limit(first: float, second: float) -> float:
    """Returns how far the two scores are from both being 0, or from both being 1."""
    return round(min(max(abs(first), abs(second)), 1 - min(first, second)), 9)


def floor_or_ceiling(first: float, second: float, copy_input: float) -> list[Note]:
    distance = distance_from_limit(first, second)
    if distance <= NEAR_LIMIT:
        return [note("too_hard" if first < 0.5 else "too_easy", almost=distance > 0)]
    return [note("no_better_than_a_copy")] if max(first, second) <= copy_input + 1e-9 else []


def unequal_spend(ratio: float | None, unit: str) -> list[Note]:
    if ratio is None or round(abs(ratio - 1), 9) <= SPEND_TOLERANCE:
        return []
    return [note("spent_more" if ratio > 1 else "spent_less", share=abs(ratio - 1), unit=unit)]


def planned_metrics(run: Run) -> list[str]:
    """Returns the metrics in which a run may be tested without a note. The one that was chosen first comes first."""
    first = run.first_compared or run.metric
    # Without controls nothing was compared yet, so the score that the run printed may be tested.
    return [first] if run.settings.controls else [first, run.metric, f"agents.{bare_name(run.metric)}"]


def another_metric(planned: list[str], metric: str) -> list[Note]:
    if score_name(metric) in map(score_name, planned):
        return []
    return [note("another_metric", first=score_name(planned[0]), metric=score_name(metric))]


def stored_notes(run: Run, subject: str) -> list[Note]:
    return [note(f"fault_of_{subject}", text=text) for text in run.notes_about(subject)]


def left_out_or_seen(tally: Tally) -> list[Note]:
    run, found = tally.run, []
    if run.skipped:
        found.append(note("skipped", skipped=len(run.skipped), tasks=len(run.tasks)))
    if tally.trained_on:
        found.append(note("trained", tasks=len(tally.trained_on)))
    return found


def notes_on_scores(tally: Tally) -> list[Note]:
    """Returns what weakens the method's scores, whatever they are compared with."""
    run = tally.run
    found = [*lost_turns(counts_in(tally.table.final())), *left_out_or_seen(tally), *stored_notes(run, "scores")]
    if thought := tally.turns["reasoned_unasked"]:
        found.append(note("reasoned_unasked", turns=thought))
    if run.entry:
        found.append(note("raced", search=run.entry.search))
    if run.settings.disguise is not None:
        found.append(note("disguised"))
    if levels_of(run.tasks):
        found.append(note("generated"))
    if run.memory:
        found.append(note("memory", cost_usd=run.memory.cost_usd, tokens=run.memory.tokens))
    if run.sample_limits:
        found.append(note("replayed" if is_all_replayed(run) else "partly_replayed"))
    return found


def is_all_replayed(run: Run) -> bool:
    return run.sample_limits.keys() == run.identities.keys()


def few_recorded(limits: Sequence[int]) -> list[Note]:
    """Returns a note if any votes ran out of recorded samples. `limits` are those of their recorded models."""
    return [note("few_recorded", most=max(limits))] if limits else []


def unfinished_controls(tally: Tally) -> list[Note]:
    scored = [control for control in controls_of(tally.settings) if control.IS_SCORED]
    unfinished = [control for control in scored if control.ARM not in tally.comparable_arms]
    return [Note(kind="unfinished_control", subject=control.TITLE) for control in unfinished]


def notices_of(tally: Tally) -> list[Note]:
    """Returns what the user may want to change. These become the result's warnings."""
    turns, settings = tally.turns, tally.settings
    common = [ending for ending in BAD_ENDINGS if turns[ending] > COMMON * turns["total"]]
    common = [] if is_all_replayed(tally.run) else common  # No setting can change a recorded reply.
    found = [note(ending, turns=turns[ending], total=turns["total"]) for ending in common]
    if tally.run.refusal:
        found.append(note("refusal", text=tally.run.refusal))
    found += left_out_or_seen(tally)
    if tally.panels_of_clones > MOSTLY * tally.panels:
        found.append(note("clones", clones=tally.panels_of_clones, panels=tally.panels))
    if settings.has_voting and is_of_agents(tally.metric):
        found.append(note("voting_left_out", metric=tally.metric))
    else:
        found += stored_notes(tally.run, "voting")
    if tally.tasks_without_solutions:
        found.append(note("unscored", tasks=tally.tasks_without_solutions))
    answered = turns["total"] - turns["unreadable"] - turns["failed"] - turns["prose"]
    if settings.save_prob and answered > 0 and tally.table.final() and "probability" not in tally.confidences.sources:
        found.append(note("no_probabilities"))
    return found + easier_tasks(tally) + notices_of_rescoring(tally)


def easier_tasks(tally: Tally) -> list[Note]:
    """Suggests an easier level if the run has ended and no arm solved more than a few tasks."""
    finals = filter(None, map(tally.table.final, tally.comparable_arms))
    solved = [fmean(row.expected["verdict.exact"] for row in rows) for rows in finals]
    if not (tally.complete and solved) or round(max(solved), 9) > NEAR_LIMIT:
        return []
    level = min(levels_of(tally.run.tasks), default=None)
    if level == 1:
        return [note("try_a_larger_model" if tally.run.settings.direct else "try_grids")]
    if level:
        return [note("try_a_lower_level", level=str(level - 1))]
    return [note("try_generated_tasks")] if tally.run.source in (*BUNDLED, DEFAULT_RULE) else []


def notices_of_rescoring(tally: Tally) -> list[Note]:
    run, found = tally.run, []
    has_other_verdict = tally.settings.verdict != run.settings.verdict
    has_confidences = set(tally.confidences.sources) - {"agreement"}
    if has_other_verdict and tally.settings.verdict == "confidence" and not has_confidences:
        found.append(note("no_confidences"))
    if run.settings.sequential and (has_other_verdict or tally.metric != run.metric):
        found.append(note("stopped_by_another_score"))
    return found
