"""Writes a result's warnings, which say what the user may want to change. Caveats are in caveats.py."""

from statistics import fmean

from arc.fresh.names import HARDEST, levels_of
from arc.selection import DEFAULT_RULE
from arc.sources import BUNDLED
from debate.analysis.caveats import FOR_EASIER_TASKS, NEAR_LIMIT, skipped_tasks, trained_tasks
from debate.analysis.conclusion import compares_verdicts
from debate.analysis.labels import count, metric_title
from debate.analysis.tally import Tally

# Shares of the turns, and of the debates.
COMMON, MOSTLY = 0.2, 0.5
HINTS = {
    "cut_off": "were cut off at the token cap; raise --max-tokens",
    "empty": "were empty. A reasoning model may need a higher --max-tokens, and a model with a tool may not call it",
    "refused": "were refused; `debate show` gives the model's words",
    "overlong": "did not fit the model's window with the reply; try --grid-format digits or a lower --max-tokens",
}


def warnings_about(tally: Tally) -> list[str]:
    """Returns a run's warnings. One that is also a caveat has the caveat's very words, so that it is printed once."""
    turns, settings = tally.turns, tally.settings
    scored = len(tally.table.final())
    found = [
        f"{turns[name]} of {turns['total']} turns {hint}."
        for name, hint in HINTS.items()
        if turns[name] > COMMON * turns["total"]
    ]
    found += [tally.run.refusal] if tally.run.refusal else []
    found += [*skipped_tasks(tally.run), *trained_tasks(tally.trained_on), *clones(tally)]
    if settings.has_voting and not compares_verdicts(tally.metric):
        found.append(
            f"Voting is left out of the comparison, because more samples cannot change its "
            f"{metric_title(tally.metric)}. To compare with voting, choose a --metric of the final answer, "
            "such as exact."
        )
    else:
        found += tally.run.notes_about("voting")
    if unscored := tally.tasks_done - scored:
        has, it_is = ("has", "it is") if unscored == 1 else ("have", "they are")
        found.append(f"{count(unscored, 'task')} {has} no solution, so {it_is} not scored.")
    answered = turns["total"] - turns["unreadable"] - turns["failed"] - turns["prose"]
    if settings.save_prob and answered > 0 and scored and "probability" not in tally.confidences.sources:
        found.append("No token probabilities came back for any answer, so that confidence is missing.")
    return found + easier_tasks(tally) + warnings_of_rescoring(tally)


def clones(tally: Tally) -> list[str]:
    """Warns if the agents mostly opened with the very same reply, which suggests that they do not sample at all.

    Debates in which the identical replies were right are not counted, because a short right answer has only one form.
    """
    if tally.panels_of_clones <= MOSTLY * tally.panels:
        return []
    return [
        f"In {tally.panels_of_clones} of {count(tally.panels, 'debate')} all opening replies were identical; "
        "clones have nothing to debate, so check --temperature."
    ]


def easier_tasks(tally: Tally) -> list[str]:
    """Suggests an easier level if the run has ended and no arm solved more than a few tasks."""
    finals = filter(None, map(tally.table.final, tally.comparable_arms))
    solved = [fmean(row.expected["verdict.exact"] for row in rows) for rows in finals]
    if not (tally.complete and solved) or round(max(solved), 9) > NEAR_LIMIT:
        return []
    level, aim = min(levels_of(tally.run.tasks), default=None), FOR_EASIER_TASKS
    if level == 1:
        way = "a larger model" if tally.run.settings.direct else "--direct or a larger model"
        return [f"{aim} {way}. There is no easier level than fresh/1."]
    if level:
        return [f"{aim} the easier level --data fresh/{level - 1}."]
    if tally.run.source in (*BUNDLED, DEFAULT_RULE):
        return [f"{aim} generated ones, from --data fresh/1 (the easiest) to fresh/{HARDEST}."]
    return []


def warnings_of_rescoring(tally: Tally) -> list[str]:
    run, found = tally.run, []
    has_other_verdict = tally.settings.verdict != run.settings.verdict
    has_confidences = set(tally.confidences.sources) - {"agreement"}
    if has_other_verdict and tally.settings.verdict == "confidence" and not has_confidences:
        found.append("No answer has a confidence, so --verdict confidence gives the same result as a vote.")
    if run.settings.sequential and (has_other_verdict or tally.metric != run.metric):
        found.append("A different score decided when this run stopped, so this comparison is only exploratory.")
    return found
