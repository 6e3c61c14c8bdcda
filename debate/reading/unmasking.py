"""Maps the answers of a run with --disguise back to the original task, for frames and exports."""

from arc.disguise import Disguised
from debate.agents.peer_view import adapted, with_grids_in
from debate.analysis.transcript import Transcript
from debate.prompts.prompts import Prompts
from debate.prompts.templating import shipped_templates
from debate.store.records import ArmRecord, Ruling, Turn


def unmasked(case: Transcript) -> Transcript:
    """Returns the case as if its agents had seen the original task through --views.

    Each turn's `view` then includes the disguise. Ties are broken by a hash of the grids, so to get the verdict that
    was scored, rank the case as it is stored and map the ranking back.
    """
    if not isinstance(case.task, Disguised):
        return case
    view, back = case.task.view, case.task.view.inverse()
    prompts = Prompts(case.run.settings, shipped_templates())

    def turn_of(turn: Turn) -> Turn:
        whole, answer = view.then(turn.view), turn.answer and with_grids_in(turn.answer, back)
        if answer and answer.program:
            written = answer.as_written or answer.program
            answer = answer.model_copy(update={"program": adapted(written, whole, prompts), "as_written": written})
        return turn.model_copy(update={"answer": answer, "view": whole})

    def ruling_of(ruling: Ruling) -> Ruling:
        return ruling.model_copy(update={"order": list(map(back.grid, ruling.order))})

    def arm_of(arm: ArmRecord) -> ArmRecord:
        turns, planted = (list(map(turn_of, turns)) for turns in (arm.turns, arm.planted))
        rulings = list(map(ruling_of, arm.rulings))
        return ArmRecord(**arm.parts() | {"turns": turns, "planted": planted, "rulings": rulings})

    mapped = case.case.model_copy(update={"arms": {name: arm_of(arm) for name, arm in case.case.arms.items()}})
    return Transcript(case.store, case.run, case.task.original, mapped, case.scoring, case.votes)
