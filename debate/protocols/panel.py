"""Defines the panel, through which a protocol asks for turns. Shipped protocols, controls and users all use it."""

import itertools
import math
import pickle
import random
import re
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, get_args

from arc import Grid, InputError, Puzzle
from arc.task import digest
from arc.views import ORIGINAL, View
from debate.agents.agent import Agent
from debate.agents.remembered import Remembered
from debate.agents.turn import TurnRunner, as_asked
from debate.models.chat import storable
from debate.prompts.prompts import Cue
from debate.prompts.templating import PROTOCOL
from debate.protocols.agreement import AGREED, holds
from debate.protocols.checks import checked_answer, checked_puzzle, checked_view
from debate.protocols.waves import Halted, Waves
from debate.settings.groups import DEFAULT_TOPOLOGY, Topology
from debate.settings.models import name_of_variant, split_variant
from debate.store.records import Agreement, Shown, Sight, Turn, TurnId

# In a call's key, a helper's draw number takes the place of the seat. Draws are negative and far from the judge's seat.
FIRST_DRAW = -100
DRAWS_FOR_A_PUZZLE = 10**6
T = TypeVar("T")
Reads = Iterable[Turn] | Mapping[str, Turn]
StandIn = Callable[[Turn, int, TurnRunner], Awaitable[Turn | None]]
"""A function that takes a turn and a free planted seat, and returns what readers see instead, or None for nothing."""


class TooManyTurns(Exception):
    """A protocol passed its limit on turns, so it may be one that never ends."""


@dataclass
class PanelLog:
    """What a protocol has done with its panel. The panel fills it in, and the arm's record is made from it."""

    waves: Waves = field(default_factory=Waves)
    asked: list[tuple[Coroutine[Any, Any, Turn], traceback.FrameSummary]] = field(default_factory=list)
    """Each turn that was asked for, with the line that asked for it."""
    stand_ins: dict[TurnId, Turn | None] = field(default_factory=dict)
    ended: str = ""
    agreement: Agreement | None = None
    """The rule of the latest call of `Panel.agree`."""
    went_on_after_agreeing: bool = False


class Panel:
    """A panel is the agents who work on one puzzle under one seed. A protocol asks it for their turns.

    It has the `puzzle`, which holds no test output, and the settings `models`, `seed`, `rounds`, `direct`, `stop_early`
    and `quorum`, and `has_memory` for --memory. The protocol gets copies of the puzzle and of all turns, so it cannot
    change what is scored.
    """

    def __init__(
        self, runner: TurnRunner, log: PanelLog, seats: Sequence[str], turn_limit: int | None, stand_in: StandIn | None
    ) -> None:
        settings = runner.settings
        self.seed, self.rounds, self.direct = runner.seed, settings.rounds, settings.direct
        self.models, self.stop_early, self.quorum = list(settings.model), settings.stop_early, settings.quorum
        self.puzzle, self.has_memory = copy_of(runner.puzzle), settings.memory is not None
        self._runner, self._log, self._turn_limit, self._stand_in = runner, log, turn_limit, stand_in
        self._seats = [self._agent(seat, model) for seat, model in enumerate(seats)]
        self._pasts: defaultdict[int, list[tuple[Cue, Turn]]] = defaultdict(list)
        self._planted_seats = self._plants = 0
        self._times_asked: Counter[object] = Counter()
        self._samples_taken: set[tuple[str, int]] = set()
        self._has_agreed = False

    @property
    def agents(self) -> list[Agent]:
        """The agents seated so far, in the order of their seats. Helpers are not among them."""
        return [agent for agent in self._seats if agent.helper is None]

    @cached_property
    def random(self) -> random.Random:
        """A random generator that gives the same numbers on every rerun, and other ones for each puzzle and seed."""
        return random.Random(digest("protocol", self.seed, self._runner.puzzle.hash))

    @cached_property
    def memory(self) -> tuple[Remembered, ...]:
        """What the run of --memory solved, apart from the task at hand. It is empty without that flag."""
        return tuple(copy_of(self._runner.recall()))

    def seat(self, model: str | None = None) -> Agent:
        """Adds an agent to `agents`. It has the next model in turn, or the seated model that you name."""
        models, seat = self._runner.settings.model, len(self._seats)
        if model is not None and model not in models:
            raise ValueError(f"the panel has no model {model}; its models are {', '.join(models)}")
        return self._add(self._agent(seat, model or models[len(self.agents) % len(models)]))

    def helper(
        self,
        name: str,
        *,
        model: str | None = None,
        sees: Sight = "puzzle",
        puzzle: Puzzle | None = None,
        direct: bool | None = None,
        view: View = ORIGINAL,
        temperature: float | None = None,
        reasoning_effort: str | None = None,
    ) -> Agent:
        """Makes an agent with an empty memory that stays off the panel. Its answers count only if you return them.

        `model` is a seated or named model, or "judge" for --judge-model; the default is the first --model. `sees` is
        "puzzle", "test" for the test input alone, or "nothing". A helper with a `puzzle` works on that, and its
        answers are never scored. The other arguments replace the run's settings for this helper.
        """
        if not isinstance(name, str) or not name.strip():
            raise TypeError('helper() takes a name, as in panel.helper("judge")')
        if sees not in get_args(Sight):
            raise ValueError(f"sees is one of {', '.join(get_args(Sight))}, not {sees!r}")
        puzzle = None if puzzle is None else checked_puzzle(puzzle, self._runner.puzzle)
        model = self._model_named(model, temperature, reasoning_effort, direct)
        has_several_tests = len(puzzle.tests) > 1 if puzzle else self._runner.has_several_tests
        if has_several_tests and self._runner.prompts.for_model(model).settings.direct:
            raise InputError(
                f"the helper {name} gives one grid, but a puzzle has several test inputs; "
                "use --direct, or give it one of them with puzzle=….only([index])"
            )
        helper = Agent(len(self._seats), model, view=checked_view(view), helper=storable(name), sees=sees)
        return self._add(replace(helper, puzzle=puzzle))

    def sample(self, model: str | None = None) -> Coroutine[Any, Any, Turn]:
        """Asks a new helper for a model's next sample, which is the very call that voting makes. Await the result.

        `model` is as for `helper`.
        """
        model = self._model_named(model)
        number = self._next_sample(model)
        voter = self._add(replace(self._agent(number, model), seat=len(self._seats), helper="sample"))
        return self._to_be_awaited(self._take(voter, Cue(draw=number)))

    def turn(
        self, agent: Agent, reads: Reads = (), say: str | None = None, *, show: Shown = "usual"
    ) -> Coroutine[Any, Any, Turn]:
        """Asks an agent for an answer, after showing it the turns that it `reads` and telling it what you `say`.

        `reads` is a list of turns, or a dict from a label to a turn. An agent remembers its own turns, so any of them
        among `reads` are left out. --share and --feedback say what is shown of each turn that is read. Set `show` to
        "answers" to show the answers without the reasoning, or to "results" to add how programs did on the training
        pairs. Await the result.
        """
        return self._to_be_awaited(self._take(agent, self._cue(agent, reads, say, show, in_prose=False)))

    def ask(self, agent: Agent, say: str, reads: Reads = (), *, show: Shown = "usual") -> Coroutine[Any, Any, Turn]:
        """Asks an agent for a turn in prose, which has a `text` and is never read as an answer. Await the result."""
        if not isinstance(say, str) or not say.strip():
            raise TypeError("ask() takes an agent and then the text of a question")
        return self._to_be_awaited(self._take(agent, self._cue(agent, reads, say, show, in_prose=True)))

    def plant(self, text: str, answer: Grid | list[Grid] | str) -> Coroutine[Any, Any, Turn]:
        """Makes up a turn without a call, for agents to read or for the protocol to return. Await the result.

        `answer` is a grid, a list with a grid for each test input, or a program, which is run on the puzzle.
        """
        given = checked_answer(answer, self._runner.has_several_tests, len(self._runner.puzzle.tests))
        self._check_room(self._plants - len(self.memory))  # trying every remembered program is no sign of a loop
        self._plants += 1
        seat = self._planted_seat()
        return self._to_be_awaited(self._record(seat, lambda: self._runner.plant(seat, storable(text), given)))

    def peers(self, agent: Agent, turns: Iterable[Turn], topology: Topology = DEFAULT_TOPOLOGY) -> list[Turn]:
        """Returns the turns that the agent's neighbours took, in an order drawn from the seed.

        The topology joins `agents`, so a helper is nobody's neighbour.
        """
        neighbours = neighbours_of(agent.seat, [each.seat for each in self.agents], topology)
        puzzle = self._runner.puzzle.hash
        theirs = [turn for turn in turns if turn.seat in neighbours]
        return sorted(theirs, key=lambda turn: digest(self.seed, puzzle, turn.round - 1, agent.seat, turn.seat))

    def agree(
        self, turns: Iterable[Turn], *, programs: int | None = None, share: float = 1, lead: int | None = None
    ) -> bool:
        """Says whether the turns so far agree well enough to stop.

        Programs agree when those of `programs` agents (by default --quorum) pass every training pair and give the same
        grids. Grids agree when this `share` of the latest --agents turns give one grid, or, if you give a `lead`, when
        one grid has that many more votes than any other.
        """
        settings = self._runner.settings
        rule = Agreement(programs=programs or self.quorum)
        if settings.has_grid_seat and self.quorum == 1:  # a quorum asks for programs
            rule = rule.model_copy(update={"lead": lead} if lead else {"share": float(share)})
        self._log.agreement = rule
        self._has_agreed = holds(rule, [turn for turn in turns if turn.is_scored], settings.agents)
        if self._has_agreed:
            self._log.ended = AGREED
        return self._has_agreed

    def ends_because(self, reason: str) -> None:
        """Records why the protocol ends, as in "the judge was convinced". `show` and the report print it."""
        self._log.ended = storable(str(reason))

    def template(self, name: str, /, **variables: object) -> str:
        """Renders the template protocol_NAME.jinja, which --prompts can replace or add. It also gets `direct`."""
        templates, file = self._runner.prompts.templates, PROTOCOL + name.replace("-", "_").lower()
        if file not in templates.files:
            raise ValueError(f"there is no template {file}.jinja; put it in the folder that --prompts names")
        return templates.render(file, **{"direct": self.direct} | variables)

    def _model_named(
        self, model: str | None, temperature: float | None = None, effort: str | None = None, direct: bool | None = None
    ) -> str:
        """Opens a helper's model and returns its name, which includes any setting that differs from the model's."""
        settings, models = self._runner.settings, self._runner.models
        found = models[(settings.judge_model if model == "judge" else model) or settings.model[0]]
        if not isinstance(direct, bool | None):
            raise TypeError(f"direct takes True or False, not {direct!r}")
        if not (temperature is None or (isinstance(temperature, int | float) and 0 <= temperature < math.inf)):
            raise ValueError(f"temperature takes a number from 0 up, not {temperature!r}")
        if not (effort is None or (isinstance(effort, str) and re.fullmatch(r"[\w-]+", effort))):
            raise ValueError(f'reasoning_effort takes a word such as "high", not {effort!r}')
        plain, changes = split_variant(found.name)
        asked = {"temperature": temperature, "reasoning_effort": effort, "direct": direct}
        changes |= {name: value for name, value in asked.items() if value is not None}
        if not changes:
            return found.name
        usual = dict(models[plain].settings) | {"direct": settings.for_model(plain).direct}
        changes = {name: value for name, value in changes.items() if value != usual[name]}
        return models[name_of_variant(plain, **changes)].name

    def _agent(self, seat: int, model: str) -> Agent:
        settings = self._runner.settings
        view = View.drawn(seat, self.seed, self._runner.puzzle.hash) if settings.views else ORIGINAL
        return Agent(seat, model, settings.role_of(seat, model), view)

    def _add(self, agent: Agent) -> Agent:
        self._check_room(len(self._seats) - self._runner.settings.agents)
        self._seats.append(agent)
        return agent

    def _planted_seat(self) -> int:
        self._planted_seats += 1
        return -self._planted_seats

    def _check_room(self, used: int) -> None:
        """Halts the protocol if `used`, a count of turns or of added agents, has reached the limit on turns."""
        if self._turn_limit is not None and used >= self._turn_limit:
            self._log.waves.fail(TooManyTurns())
            raise Halted

    def _to_be_awaited(self, turn: Coroutine[Any, Any, Turn]) -> Coroutine[Any, Any, Turn]:
        """Notes the line that asked for a turn, which is named if the protocol never awaits it."""
        caller = sys._getframe(2)
        place = traceback.FrameSummary(caller.f_code.co_filename, caller.f_lineno, caller.f_code.co_name, line="")
        self._log.asked.append((turn, place))
        self._check_room(len(self._log.asked) - self._plants - 1)
        return turn

    def _cue(self, agent: Agent, reads: Reads, say: str | None, show: Shown, in_prose: bool) -> Cue:
        """Checks the arguments of `turn` or `ask`, and makes the cue from them."""
        if not isinstance(agent, Agent) or self._seats[agent.seat : agent.seat + 1] != [agent]:
            raise TypeError(f"{'ask' if in_prose else 'turn'}() takes one of panel.agents, or a helper")
        if not isinstance(say, str | None):
            raise TypeError(f"say takes a text, not {type(say).__name__}")
        if show not in get_args(Shown):
            raise ValueError(f"show is one of {', '.join(get_args(Shown))}, not {show!r}")
        if show == "results" and agent.sees != "puzzle":
            raise ValueError(f"results reveal the training pairs, which the helper {agent.helper} may not see")
        is_labelled = isinstance(reads, Mapping)
        given = [None] if isinstance(reads, Turn) else list(reads.values() if isinstance(reads, Mapping) else reads)
        turns = [turn for turn in given if isinstance(turn, Turn) and turn.id in self._log.waves.turns]
        if len(turns) < len(given):
            raise TypeError("reads takes a list of turns that this panel gave, or a dict of them; is each one awaited?")
        if show == "results" and any(turn.other_puzzle != agent.other_puzzle for turn in turns if not turn.is_prose):
            raise ValueError("results are shown only of turns that answered the reader's own puzzle")
        labels = [storable(str(label)) for label in reads] if is_labelled else []
        labels = [label for label, turn in zip(labels, turns, strict=False) if turn.seat != agent.seat]
        turns = [turn for turn in turns if turn.seat != agent.seat]
        if not is_labelled:
            turns = list({turn.id: turn for turn in turns}.values())
        tagged = is_labelled or in_prose or bool(agent.helper) or any(turn.helper or turn.is_prose for turn in turns)
        return Cue(
            turns, storable(say) if say else None, labels, in_prose, tagged, show, other_puzzle=agent.other_puzzle
        )

    async def _take(self, agent: Agent, cue: Cue) -> Turn:
        if agent.seat in self._log.waves.open:
            raise ValueError(f"the agent in seat {agent.seat} is still taking a turn; await that, or seat another")
        self._log.went_on_after_agreeing |= self._has_agreed
        past = self._pasts[agent.seat]
        # The round is computed before a control replaces the reads, so that all arms have the same rounds.
        round = 1 + max([turn.round for turn in cue.reads] + [turn.round for _, turn in past[-1:]], default=0)
        if self._stand_in:
            shown = [stand_in for turn in cue.reads if (stand_in := self._log.stand_ins[turn.id])]
            cue = cue._replace(reads=shown, labels=cue.labels[: len(shown)])
        if cue.draw is None:
            cue = cue._replace(draw=self._draw_for(agent, round, cue))

        async def take_turn() -> Turn:
            turn = await self._runner.take_turn(agent, round, past, cue)
            past.append((cue, turn))
            return turn

        return await self._record(agent.seat, take_turn)

    def _draw_for(self, agent: Agent, round: int, cue: Cue) -> int | None:
        """Returns what takes the place of the agent's seat in its call's key, or None if the seat stays."""
        answers_otherwise = "direct" in split_variant(agent.model)[1]
        has_own_ways = agent.helper and (agent.puzzle or answers_otherwise or agent.view != ORIGINAL)
        if has_own_ways or not as_asked(agent, round, cue).is_sample:
            return self._next_draw(agent, round, cue) if agent.helper else None
        if self._runner.models[agent.model].recorded:  # Its first attempt comes first, in whichever seat it sits.
            return self._next_sample(agent.model)
        if (agent.model, agent.seat) in self._samples_taken:  # by `sample`, and one reply must not count twice
            return self._next_draw(agent, round, cue)
        self._samples_taken.add((agent.model, agent.seat))
        return None

    def _next_sample(self, model: str) -> int:
        number = next(number for number in itertools.count() if (model, number) not in self._samples_taken)
        self._samples_taken.add((model, number))
        return number

    def _next_draw(self, helper: Agent, round: int, cue: Cue) -> int:
        """Returns the number that takes the place of a helper's seat in its call's key.

        It counts how often the same question has been asked. The seat is not used, because it depends on --agents and
        on the order in which helpers were made, and a change in either should not cost a new call.
        """
        is_whole = self._runner.settings.share == "reply" and cue.show != "answers"
        read = [
            turn.text
            if turn.is_prose or (is_whole and turn.text)
            else str(turn.answer and (turn.answer.program or turn.grid()))
            for turn in cue.reads
        ]
        question = (round, cue.say, helper.other_puzzle, *read)
        self._times_asked[question] += 1
        # A helper that sees no puzzle can be sent the same words on two puzzles, and must answer each afresh.
        puzzle = 0 if helper.sees == "puzzle" else int(self._runner.puzzle.hash[:8], 16) * DRAWS_FOR_A_PUZZLE
        return FIRST_DRAW - puzzle - self._times_asked[question]

    async def _record(self, seat: int, take_turn: Callable[[], Awaitable[Turn]]) -> Turn:
        """Takes a turn in the current wave, makes its stand-in if the arm has them, and returns a copy of the turn."""
        stand_in = self._stand_in
        if stand_in is None:
            return copy_of(await self._log.waves.take(seat, take_turn))
        free_seat = self._planted_seat()

        async def with_its_stand_in() -> Turn:
            turn = await take_turn()
            self._log.stand_ins[turn.id] = await stand_in(turn, free_seat, self._runner)
            return turn

        return copy_of(await self._log.waves.take(seat, with_its_stand_in))


def neighbours_of(seat: int, seats: Sequence[int], topology: Topology) -> set[int]:
    """Returns a seat's neighbours among the agents' `seats`, which have gaps where helpers sit."""
    others = set(seats) - {seat}
    match topology:
        case "full":
            return others
        case "ring":
            if seat not in seats:
                raise ValueError("a helper has no place in the ring, so give it the turns to read yourself")
            place = seats.index(seat)
            return others & {seats[place - 1], seats[(place + 1) % len(seats)]}
        case "star":
            return others if seat == 0 else {0}
        case "none":
            return set()
    raise ValueError(f"the topology is one of {', '.join(get_args(Topology))}, not {topology!r}")


def copy_of(value: T) -> T:
    """Makes a deep copy. Pickling does that many times as fast as copy.deepcopy."""
    return pickle.loads(pickle.dumps(value))  # type: ignore[no-any-return]
