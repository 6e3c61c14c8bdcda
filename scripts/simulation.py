"""Plays a run with simulated agents through the real scheduler, panel, controls, verdicts and scoring.

Only the turn runner is replaced, so no agent's prompt is written, no program is run and no call is stored.
"""

import asyncio
import random
import re
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

from simulated_agents import PAIRS, RIGHT, Agents, Nature

from arc import Pair, Puzzle, Task
from debate.agents.agent import Agent
from debate.agents.turn import TurnRunner, as_asked
from debate.analysis.comparison import Comparison
from debate.analysis.conclusion import against_controls
from debate.analysis.score_table import Row, ScoreTable, counts_of, spend_of
from debate.analysis.scoring import Scorer, mean_of
from debate.analysis.transcript import Transcript
from debate.calls.call import Answered, Call, Payer, Replies
from debate.models.absent import OBJECT
from debate.models.chat import Reply, Request, Usage
from debate.models.configured import ConfiguredModel
from debate.models.roster import Roster
from debate.prompts.conversations import Past
from debate.prompts.prompts import Cue
from debate.running.outline import find_outline
from debate.running.scheduler import Scheduler
from debate.running.setup import CaseKey, Setup
from debate.settings.experiment import Experiment
from debate.settings.options import Options
from debate.store.records import VOTING, Case, Receipt, Step, Turn, TurnId, Vote
from debate.store.run import Run
from debate.store.store import Store

# Dollars for a million tokens, in and out.
PRICES = {"usual": (1, 4), "weak": (0.4, 1.6), "dear": (2, 8)}
PROMPT_TOKENS, REPLY_TOKENS = 1000, 500
# The chance that a judge picks the right candidate, where there is one. Otherwise it picks any.
JUDGES_SKILL = 0.7
# A turn in prose has one line of each pair, drawn by chance, so that the library's methods take each of their branches.
RULINGS = (
    ("Verdict: correct", "Verdict: flawed"),
    ("Decision: stop", "Decision: continue"),
    ("Choice: A", "Choice: B"),
)
# A threshold for the garbage collector. Under the usual one, a third of the time goes to collecting.
SELDOM = 100_000
METRIC = "verdict.exact"
NO_REPLIES, NO_STORE = cast(Replies, None), cast(Store, None)


@dataclass(frozen=True)
class SimulatedRunner(TurnRunner):
    """The same request under the same seed gets the same reply in every arm, as it would from the store."""

    agents: Agents = field(kw_only=True)
    nature: Nature = field(kw_only=True)

    async def take_turn(self, agent: Agent, round: int, past: Past, cue: Cue) -> Turn:
        shown = [turn.text for turn in [*(own for _, own in past[-1:]), *cue.reads]]
        request = (agent.model, agent.sees, shown, cue.labels, cue.say, cue.show, cue.in_prose)
        rng = self.generator_for(request, TurnId(round, agent.seat))
        key, size = f"{rng.getrandbits(64):x}", self.agents.later_cost if round > 1 else 1
        fields: dict[str, Any] = {"text": key}
        if cue.in_prose:
            fields["text"] = "\n".join([key, *map(rng.choice, RULINGS)])
        else:
            direct = self.prompts.for_model(agent.model).settings.direct
            answer = self.agents.answer(rng, self.nature, agent.model, round, cue.reads, direct)
            if rng.random() >= self.agents.unreadable:
                fields |= {"answer": answer, "read_by": "rules"}
            if self.settings.tools != "none":
                # An agent that has found the rule needs few steps, so a turn's cost tells how well it did.
                steps = rng.randint(0, 1) if answer.grids == [[[RIGHT]]] else rng.randint(1, 4)
                receipts = [self.receipt(f"{key}-{step}", agent.model, size, rng) for step in range(steps)]
                fields["steps"] = [Step(call=receipt, cells=[]) for receipt in receipts]
        discount = self.agents.cache_discount if round == 1 and agent.seat else 0
        fields["calls"] = [self.receipt(key, agent.model, size, rng, discount)]
        return as_asked(agent, round, cue).model_copy(update=fields)

    async def ask(
        self,
        model: ConfiguredModel,
        request: Request,
        at: TurnId,
        may_run_code: bool = False,
        direct: bool | None = None,
    ) -> Answered:
        """Answers as the judge, which is the only one to be asked outside a turn. It can tell programs apart."""
        prompt = request.messages[-1].text
        rng = self.generator_for(prompt, at)
        candidates = re.split(r"^Candidate \d+", prompt, flags=re.M)[1:]
        right = [number for number, text in enumerate(candidates, 1) if f"paint({RIGHT})" in text]
        choice = right[0] if right and rng.random() < JUDGES_SKILL else rng.randint(1, len(candidates))
        receipt = self.receipt(f"{rng.getrandbits(64):x}", model.name, 1, rng)
        return Answered(Call(model, request, self.seed, *at), Reply(text=f"Choice: {choice}"), [receipt])

    def generator_for(self, request: object, at: TurnId) -> random.Random:
        return random.Random(repr((self.payer.task, self.seed, *at, request)))

    def receipt(self, key: str, model: str, size: float, rng: random.Random, discount: float = 0) -> Receipt:
        length = self.nature.difficulty.length * rng.choice((0.5, 1, 1.5))
        return Receipt(key=key, model=model, usage=usage_of(model, size, length, discount))


@cache
def usage_of(model: str, size: float, length: float, discount: float) -> Usage:
    prompt, completion = round(size * PROMPT_TOKENS), round(size * length * REPLY_TOKENS)
    per_prompt, per_completion = PRICES[model]
    per_prompt *= 1 - discount
    return Usage(
        prompt=prompt, completion=completion, cost_usd=(prompt * per_prompt + completion * per_completion) / 1e6
    )


class SimulatedSetup(Setup):
    def __init__(self, experiment: Experiment, tasks: list[Task], agents: Agents) -> None:
        super().__init__(experiment, tasks, Roster(Options()))
        plain = Setup(experiment, tasks[:2], self.roster)
        asyncio.run(find_outline(plain, NO_STORE))
        self.outline = plain.outline
        self.agents, self.natures = agents, {task.id: agents.nature_of(task.id) for task in tasks}

    def runner(self, key: CaseKey, store: Store, replies: Replies, payer: Payer, programs: object) -> TurnRunner:
        given: Any = (self.prompts, key.task.puzzle, key.seed, [], store, self.models, replies, payer, None)
        return SimulatedRunner(*given, agents=self.agents, nature=self.natures[key.task.id])


@dataclass
class Collector:
    """Keeps the finished cases in memory, where a real run would store them."""

    cases: dict[str, dict[int, Case]] = field(default_factory=dict)

    def note(self, setup: Setup, case: Case) -> None:
        if case.complete:
            self.cases.setdefault(case.task, {})[case.seed] = case

    def advance(self, setup: Setup, arm: str, cases: float) -> None:
        """No progress is shown."""

    def fail(self, error: Exception) -> None:
        raise error

    def is_stopped(self, setup: Setup) -> bool:
        return False

    def is_settled(self, setup: Setup, tasks: int) -> bool:
        return False

    def skip(self, setup: Setup, tasks: Sequence[str]) -> None:
        """No simulated call fails."""

    def note_votes(self, setup: Setup, votes: list[Vote]) -> None:
        setup.run = setup.run.model_copy(update={"votes": votes})

    async def note_played(self, setup: Setup, task: str) -> None:
        """The simulated protocols keep no state."""


@dataclass(frozen=True)
class Simulation:
    """An experiment with a voting control, and the agents who take its turns."""

    settings: dict[str, Any]
    agents: Agents = field(default_factory=Agents)

    def setup(self, tasks: int, seed: str) -> Setup:
        """Each seed has tasks of its own."""
        models = {name: {"model": OBJECT + name, "price": price} for name, price in PRICES.items()}
        usual: dict[str, Any] = {"model": "usual", "models": models, "direct": False, "control": ["voting"]}
        drawn = [task_of(f"{seed}-{number}") for number in range(tasks)]
        return SimulatedSetup(Experiment(**usual | self.settings), drawn, self.agents)


def play(setup: Setup) -> dict[str, list[Case]]:
    """Returns each task's cases."""
    collector = Collector()
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder), create=True) as store:
        scheduler = Scheduler(store, Options(), NO_REPLIES, {}, collector)
        with closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(scheduler.play([setup]))
    return {task.id: sorted(collector.cases[task.id].values(), key=lambda case: case.seed) for task in setup.tasks}


def final_rows(run: Run, task: Task, cases: Sequence[Case]) -> list[Row]:
    """Returns each arm's last row of the table of scores. The earlier rows take far longer, and are left out."""
    transcripts = [
        Transcript(NO_STORE, run, task, case, votes={vote.arm: vote for vote in run.votes}) for case in cases
    ]
    scorers = [Scorer(transcript, test=0) for transcript in transcripts]
    rows = []
    for arm in transcripts[0].shown_arms:
        records = [each.arms[arm] for each in transcripts]
        spend = spend_of((call for record in records for call in record.calls), len(cases))
        expected = mean_of(scorer.at_end(arm) for scorer in scorers)
        rows.append(Row(arm, task.id, task.content, 1, {}, expected, *spend, counts_of(records)))
    return rows


def comparisons_of(run: Run, tasks: Sequence[Sequence[Row]]) -> list[Comparison]:
    table = ScoreTable(row for rows in tasks for row in rows)
    rules = [vote.arm for vote in run.votes]
    table.copy_arm(table.highest(rules, METRIC), VOTING)
    return against_controls(table, run, [arm for arm in table.rows if arm not in rules])


def task_of(id: str) -> Task:
    """Each task has a content of its own, since scores are paired by content."""
    digits = [[int(digit) for digit in str(zlib.crc32(id.encode()))]]
    return Task(id, Puzzle([Pair(digits, digits)] * PAIRS, [[[9]]]), [[[RIGHT]]])
