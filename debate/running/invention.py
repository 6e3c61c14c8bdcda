"""Invents replies, and the results of their code, for a dry run and for a protocol's outline."""

import json
from dataclasses import dataclass, field

from arc import Grid, Puzzle
from debate.agents.tools import FUNCTION
from debate.answers.execution import Programs
from debate.answers.interpreter import Cells
from debate.calls.call import INVENTED, Call
from debate.models.chat import FunctionCall, Reply
from debate.models.tokens import count
from debate.prompts.prompts import Prompts
from debate.store.records import Answer, Trial
from sandbox import CellOutcome

# Invented replies are kept this short for speed. The size of a prompt that quotes them is then corrected by arithmetic.
INVENTED_TOKENS = 30
INVENTED_OUTPUT = "qxoutput"


@dataclass(frozen=True)
class Inventor:
    """Invents replies, and takes the sandbox's place for the programs in them."""

    real: Programs | None = None
    """What runs any other code. With None, that gets an invented result too."""
    grids: dict[str, Grid] = field(default_factory=dict)
    """The grid that each invented program gives."""

    def reply(self, call: Call, prompts: Prompts, length: int = INVENTED_TOKENS) -> Reply:
        """Returns a reply of about `length` tokens in the format that was asked for. It runs code wherever it may.

        Its answer is made from the call's key. So answers do not agree, and a protocol goes on for as long as it can.
        """
        if call.may_run_code:
            return invented_step(call, length)
        grid = [[int(digit, 16) % 10 for digit in call.key[:6]]]
        answer: Grid | str = grid
        if not prompts.settings.direct:
            answer = f"def solve(grid):\n    return {grid}"
            self.grids[answer] = grid
        form = "json" if call.request.json_schema or call.request.tool else prompts.form
        padding = " word" * max(0, length - count(written(answer, INVENTED, form)))
        return Reply(text=written(answer, INVENTED + padding, form))

    async def answer(self, program: str, puzzle: Puzzle) -> Answer:
        if self.real and program not in self.grids:
            return await self.real.answer(program, puzzle)
        grid, tests = self.grids.get(program, [[0]]), puzzle.tests
        trials = [Trial(grid=grid, error=None, passed=False) for _ in puzzle.train]
        return Answer(grids=[grid for _ in tests], errors=[None for _ in tests], program=program, trials=trials)

    def notebook(self, puzzle: Puzzle) -> Cells:
        return InventedCells(self.real.notebook(puzzle) if self.real else None)


@dataclass(frozen=True)
class InventedCells:
    """Gives a placeholder output for invented cells, and passes real cells on to the interpreter."""

    real: Cells | None

    async def run(self, name: str, source: str) -> CellOutcome:
        if self.real and INVENTED not in source:
            return await self.real.run(name, source)
        return CellOutcome(head=INVENTED_OUTPUT)

    def close(self) -> None:
        if self.real:
            self.real.close()


def invented_step(call: Call, length: int) -> Reply:
    source = f"# {INVENTED} {call.key[:6]}" + " word" * max(0, length - 20)
    if call.request.functions:
        return Reply(calls=(FunctionCall(id=call.key, name=FUNCTION, arguments=json.dumps({"code": source})),))
    return Reply(text=f"```python run\n{source}\n```")


def written(answer: Grid | str, reasoning: str, form: str) -> str:
    """Writes an answer and its reasoning as a reply in the given answer format."""
    match form:
        case "text" if isinstance(answer, str):
            return f"{reasoning}\n```python\n{answer}\n```"
        case "text":
            return f"{reasoning}\n<answer>{answer}</answer>"
        case "yaml":
            return f"reasoning: {reasoning}\nanswer: {json.dumps(answer)}"
        case "xml":
            return f"<response><reasoning>{reasoning}</reasoning><answer>{answer}</answer></response>"
    return json.dumps({"reasoning": reasoning, "answer": answer})
