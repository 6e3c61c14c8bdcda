"""Defines the stored records of a run's turns and answers. Scores are derived from these records."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import Field

from arc import Grid
from arc.views import ORIGINAL, View
from debate.models.chat import Ending, Usage, total_cost
from debate.settings.fields import Frozen

DEBATE, VOTING, SOLO, PLANTED = "debate", "voting", "solo", "planted"
SAMPLES = "samples"
"""An arm named samples:MODEL holds that model's samples, from which the voting rules are scored."""
JUDGE_SEAT = -1
Rule = Literal["fixed", "quick", "careful"]
ReadBy = Literal["rules", "grammar", "parser", "step"]
Pool = Literal["all", "last"]
Sight = Literal["puzzle", "test", "nothing"]
Shown = Literal["usual", "answers", "results"]
ENDING_NOTES = {"cut_off": "cut off", "failed": "still to be answered"}
READER_NOTES = {
    "grammar": "answered under the grid grammar",
    "parser": "read by the parser model",
    "step": "answered in its last step",
}


class Receipt(Frozen):
    """A receipt names an answered call by the key under which it is stored, and says what it cost this run."""

    key: str
    model: str
    usage: Usage | None


class Trial(Frozen):
    """Holds a program's result on one training pair."""

    grid: Grid | None
    error: str | None
    passed: bool


class Answer(Frozen):
    """An answer is a grid, or a program together with its results."""

    grids: list[Grid | None]
    """One grid for each test input of the puzzle, or None where a program gave no grid."""
    program: str | None = None
    """The source of the program, if the answer is one."""
    as_written: str | None = None
    """If the agent saw another view of the puzzle, its program before it was adapted to the original view."""
    errors: list[str | None] = []
    """A program's error on each test input."""
    trials: list[Trial] = []
    """A program's result on each training pair: the `grid` that it gave or its `error`, and whether it `passed`."""
    stated: float | None = None
    """The confidence that the agent stated."""
    probability: float | None = None
    """The probability that the model gave to the answer's tokens together."""
    per_token: float | None = None
    """The geometric mean of the probabilities of the answer's tokens."""

    @property
    def passed(self) -> int:
        """Returns how many training pairs the program passed."""
        return sum(trial.passed for trial in self.trials)

    @property
    def passes_all(self) -> bool:
        """Says whether the answer is a program that passed every training pair."""
        return bool(self.trials) and self.passed == len(self.trials)


class Cell(Frozen):
    """Holds one piece of code that an agent ran as a tool, and its output."""

    source: str
    output: str
    """The output as the agent was shown it."""


class Step(Frozen):
    """A step is a reply that asked for code to be run, together with the cells that were run for it."""

    call: Receipt
    cells: list[Cell]


class TurnId(NamedTuple):
    """Identifies a turn within its debate. An agent takes at most one turn in a round, so round and seat are enough."""

    round: int
    seat: int


class Turn(Frozen):
    """A turn is one reply of one agent, with what the agent was shown and the answer that it gave."""

    round: int
    """The round, counted from 1. It is one more than the latest round of the agent's last turn and of those it read."""
    seat: int
    """The agent's seat, counted from 0. A planted turn has a negative seat."""
    draw: int | None = None
    """The number that took the seat's place in its calls' keys. From 0 up, it counts the samples of its model."""
    wave: int = 1
    """The wave, counted from 1. Turns that the protocol asked for together have the same wave."""
    model: str
    """The name of the model that took the turn."""
    helper: str | None = None
    """The name of the helper that took the turn, or None if it was an agent of the panel."""
    sees: Sight = "puzzle"
    """How much of the puzzle the agent was shown."""
    other_puzzle: str | None = None
    """The hash of the puzzle that a helper was given in place of the task's. `answer` is then about that puzzle."""
    is_prose: bool = False
    """True if the turn came from `panel.ask`, so that it has a text and no answer."""
    role: str | None = None
    view: View = ORIGINAL
    """The view in which the agent saw the puzzle. `text` describes that view, and `answer` has been turned back."""
    reads: list[TurnId] = []
    """The turns that the agent was shown, in the order in which it saw them."""
    labels: list[str] = []
    """The label under which each of `reads` was shown, if the protocol gave labels."""
    show: Shown = "usual"
    """What the agent saw of `reads`: what the run's settings say, only the answers, or also their results."""
    say: str | None = None
    """The instruction that the protocol gave to the agent."""
    steps: list[Step] = []
    """The code that the agent ran before it answered."""
    calls: list[Receipt] = []
    """The call that gave the reply, followed by any calls that formatted or extracted the answer."""
    ending: Ending = "stop"
    """How the reply ended, such as "stop", "cut_off" or "refused"."""
    read_by: ReadBy | None = None
    """How the answer was extracted, or None if the turn gave no readable answer."""
    answer: Answer | None = None
    """The answer that the agent holds after the turn: this turn's answer, or else its last readable one."""
    dropped_rounds: int = 0
    """The number of earlier rounds that were left out so that the prompt would fit the context window."""
    dropped_prose: bool = False
    """True if the prose of earlier replies was left out for the same reason."""
    dropped_steps: int = 0
    """The number of tool steps that were left out for the same reason."""
    borrowed_from: str | None = None
    """For a planted turn of the placebo control, the task on which it was really written."""
    text: str = Field("", exclude=True)
    """The reply as peers read it. It is set only while the protocol runs, since the store keeps it with the call."""

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def id(self) -> TurnId:
        return TurnId(self.round, self.seat)

    @property
    def place(self) -> TurnId:
        """Returns the round and the number that entered the keys of the turn's calls."""
        return TurnId(self.round, self.seat if self.draw is None else self.draw)

    @property
    def receipts(self) -> list[Receipt]:
        """Returns the receipts of all the turn's calls, including its tool steps."""
        return [*(step.call for step in self.steps), *self.calls]

    @property
    def cost_usd(self) -> float | None:
        """Returns the dollars of all the turn's calls, or None if a price is unknown."""
        return total_cost([call.usage for call in self.receipts])

    @property
    def tokens(self) -> int:
        """Returns the tokens of all the turn's calls."""
        return sum(call.usage.tokens for call in self.receipts if call.usage)

    @property
    def is_scored(self) -> bool:
        """Says whether the turn was asked to answer the task itself, and neither for prose nor about another puzzle."""
        return not self.is_prose and self.other_puzzle is None

    def grid(self, test: int = 0) -> Grid | None:
        """Returns the grid that the agent holds for a test input, counted from 0."""
        return self.answer.grids[test] if self.answer else None

    @property
    def is_unreadable(self) -> bool:
        """Says whether the turn was asked for an answer and gave none. A turn whose call failed does not count."""
        return not self.is_prose and not self.read_by and self.ending != "failed"

    @property
    def is_sample(self) -> bool:
        """Says whether the turn answered the puzzle with nothing else to go by, as the samples of voting do."""
        is_unaided = self.round == 1 and self.sees == "puzzle" and not (self.is_prose or self.reads or self.say)
        return is_unaided and self.place.seat >= 0

    @property
    def is_shortened(self) -> bool:
        return bool(self.dropped_rounds or self.dropped_prose or self.dropped_steps)

    @property
    def status(self) -> str:
        """Describes in a few words how the turn went."""
        notes = []
        if self.ending != "stop":
            notes.append(ENDING_NOTES.get(self.ending, self.ending))
        if self.read_by in READER_NOTES:
            notes.append(READER_NOTES[self.read_by])
        if self.is_unreadable and self.ending in ("stop", "cut_off"):
            notes.append("unreadable")
        if not self.read_by and self.answer:
            notes.append("keeps its last answer")
        if self.dropped_rounds:
            notes.append(f"{self.dropped_rounds} round(s) dropped")
        if self.dropped_prose:
            notes.append("prose dropped")
        if self.dropped_steps:
            notes.append(f"{self.dropped_steps} step(s) dropped")
        return ", ".join(notes) or ("spoke" if self.is_prose else "answered")


class Ruling(Frozen):
    """Records how a judge or a user's verdict ranked the answers to one test input.

    It has to be stored, because reading a store makes no call and never runs the user's code.
    """

    test: int
    order: list[Grid] = []
    """The ranked grids, best first. The list is empty if a judge's reply could not be read."""
    turns: int | None = None
    """For a user's verdict, the number of turns that had been taken. It is None for a judge, which rules only once."""
    calls: list[Receipt] = []
    shortened_to: int | None = None
    """If a review's prompt was too long, the number of characters that it was shown of each reasoning and program."""
    failed: bool = False

    @property
    def choice(self) -> Grid | None:
        return self.order[0] if self.order else None

    @property
    def second(self) -> Grid | None:
        return self.order[1] if len(self.order) > 1 else None

    def as_turn(self, round: int) -> Turn:
        turn = Turn(round=round, seat=JUDGE_SEAT, model=self.calls[0].model, calls=self.calls)
        if self.choice is None:
            return turn
        return turn.model_copy(update={"read_by": "rules", "answer": Answer(grids=[self.choice])})


class Agreement(Frozen):
    """Holds a rule that says when agents agree well enough to stop. protocols/agreement.py applies it."""

    programs: int
    """How many agents' programs must pass every training pair and, if several, give the same grids."""
    share: float | None = None
    """The share of the latest turns that must give the same grid."""
    lead: int | None = None
    """The votes by which one grid must lead all others. If this and `share` are None, only programs can agree."""


class Vote(Frozen):
    """A voting rule at one size, for one model or for the mix of a panel. verdicts/voting_rules.py applies it."""

    rule: Rule
    models: list[str]
    """The models that give the samples in turn."""
    size: float = 0
    """The most samples that a case gets. A fraction gives that share of the cases one more."""
    fallback: str | None = None
    """The model that answers a case which gets no sample, because the size is below 1."""
    ran_out: bool = False
    """True if the spend would buy a larger vote, but a recorded model has no more samples."""

    @property
    def model(self) -> str:
        return " + ".join(dict.fromkeys(self.models))

    @property
    def arm(self) -> str:
        return f"{VOTING}:{self.rule}:{self.model}"

    def model_of(self, number: int) -> str:
        return self.models[number % len(self.models)]


def holds_samples(arm: str) -> bool:
    return arm.partition(":")[0] == SAMPLES


class ArmRecord(Frozen):
    """Holds the turns of one arm on one puzzle. Not every agent need have a turn in every round."""

    turns: list[Turn]
    """All turns, in order of round and then of seat, with helpers' and those in prose. There may be none."""
    planted: list[Turn] = []
    """The turns that no agent took on this puzzle, but that an agent read or the protocol returned."""
    returned: list[TurnId] | None = None
    """The turns that the protocol returned as its answer. If this is None, the verdict ranks the panel's own turns."""
    in_order: bool = False
    """True if the returned turns are the two attempts in order, so that no verdict ranks them."""
    ended: str = ""
    """Why the protocol ended, as in "the agents agreed". It is empty if the protocol gave no reason."""
    agreement: Agreement | None = None
    """The rule by which the protocol would have stopped, if it used `panel.agree` for that."""
    planned_rounds: int = 0
    """If there is an `agreement`, the number of rounds that the protocol would have held without stopping."""
    verdict: str | None = None
    """The verdict that decides this arm, if that is not the run's."""
    rulings: list[Ruling] = []
    waves: list[int] = []
    """For voting that could stop early, the number of samples at each point of its curve."""

    @cached_property
    def by_id(self) -> dict[TurnId, Turn]:
        return {turn.id: turn for turn in [*self.planted, *self.turns]}

    def parts(self) -> dict[str, Any]:
        """Returns the record's fields. Build a changed copy from these, because `model_copy` keeps a stale `by_id`."""
        return {name: getattr(self, name) for name in type(self).model_fields}

    @property
    def first_round(self) -> int:
        return self.turns[0].round if self.turns else 1

    @property
    def last_round(self) -> int:
        return self.turns[-1].round if self.turns else 1

    @property
    def rounds(self) -> int:
        """Returns the number of rounds at which the arm is scored. If it stopped early, its answers carry forward."""
        return max(self.last_round, self.planned_rounds)

    @property
    def judgements(self) -> list[Ruling]:
        """Returns the rulings that came from a judge, without those of a user's verdict."""
        return [ruling for ruling in self.rulings if ruling.turns is None]

    @property
    def returned_turns(self) -> list[Turn] | None:
        return None if self.returned is None else [self.by_id[id] for id in self.returned]

    @property
    def planted_answers(self) -> list[Turn]:
        """Returns the planted turns that the protocol returned."""
        return [turn for turn in self.planted if turn.id in (self.returned or ())]

    @property
    def final_turns(self) -> list[Turn]:
        """Returns each agent's last answering turn.

        If only helpers answered, it gives the protocol's returned turns.
        """
        return standing(self.turns) or self.returned_turns or []

    @property
    def calls(self) -> list[Receipt]:
        judged = [call for ruling in self.rulings for call in ruling.calls]
        return [call for turn in self.turns for call in turn.receipts] + judged

    @property
    def complete(self) -> bool:
        return all(turn.ending != "failed" for turn in self.turns) and not any(rule.failed for rule in self.rulings)

    def in_round(self, round: int) -> list[Turn]:
        return [turn for turn in self.turns if turn.round == round]

    def until(self, round: int) -> list[Turn]:
        """Returns the turns up to this round, and always at least those of the first round that was held.

        A debate begins in round 2 if all its first turns read a planted one.
        """
        last = max(round, self.first_round)
        return [turn for turn in self.turns if turn.round <= last]

    def before(self, turn: Turn) -> Turn | None:
        """Returns the last turn before this one in which the same agent was asked for an answer."""
        earlier = (self.by_id.get(TurnId(round, turn.seat)) for round in range(turn.round - 1, 0, -1))
        return next((each for each in earlier if each and not each.is_prose), None)


def of_the_panel(turns: Sequence[Turn]) -> list[Turn]:
    """Returns the turns in which the panel's agents were asked for an answer, without helpers' turns or prose."""
    return [turn for turn in turns if turn.helper is None and not turn.is_prose]


def standing(turns: Sequence[Turn]) -> list[Turn]:
    """Returns each agent's latest answering turn, in order of seat. `turns` must be in order of round."""
    latest = {turn.seat: turn for turn in of_the_panel(turns)}
    return [latest[seat] for seat in sorted(latest)]


class Case(Frozen):
    """A case is one puzzle as it was put to the panel under one seed, with the debate, its controls and its probe."""

    task: str
    tests: list[int]
    seed: int
    arms: dict[str, ArmRecord]
    waits: bool = False
    """True if the case still lacks a control that has to wait for the other tasks' debates."""
    fault: str = ""
    """What went wrong, if one of the case's calls was sent and failed."""
    recorded_score: float | None = None
    """For an imported run, the score that the imported files recorded."""

    @property
    def debate(self) -> ArmRecord:
        return self.arms[DEBATE]

    @property
    def complete(self) -> bool:
        return not self.waits and all(arm.complete for arm in self.arms.values())

    def calls(self) -> Iterator[Receipt]:
        return (call for arm in self.arms.values() for call in arm.calls)

    def with_receipts(self, change: Callable[[Receipt], Receipt]) -> "Case":
        """Returns a copy of the case in which `change` has been applied to every receipt."""

        def changed_turn(turn: Turn) -> Turn:
            steps = [step.model_copy(update={"call": change(step.call)}) for step in turn.steps]
            return turn.model_copy(update={"steps": steps, "calls": list(map(change, turn.calls))})

        def changed_arm(arm: ArmRecord) -> ArmRecord:
            rulings = [ruling.model_copy(update={"calls": list(map(change, ruling.calls))}) for ruling in arm.rulings]
            turns, planted = (list(map(changed_turn, turns)) for turns in (arm.turns, arm.planted))
            return ArmRecord(**arm.parts() | {"turns": turns, "planted": planted, "rulings": rulings})

        return self.model_copy(update={"arms": {name: changed_arm(arm) for name, arm in self.arms.items()}})
