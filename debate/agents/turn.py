"""Takes one turn: it writes the conversation, gets a reply, runs any code and reads the answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arc import Grid, Puzzle
from arc.scores import cells
from debate.agents.agent import Agent
from debate.agents.peer_view import cue_seen_in, mapped_back, seen_in, with_text
from debate.agents.recorded_turn import attempt_for
from debate.agents.remembered import Remembered
from debate.agents.tools import Tool, declaration
from debate.answers.execution import Programs, to_answer
from debate.answers.extraction import read_answer
from debate.answers.parsed import ParsedAnswer, said
from debate.answers.written_calls import without_calls, written_calls
from debate.calls.call import Answered, Call, Payer, Replies, send
from debate.models.chat import AttemptId, Message, Reply, Request
from debate.models.configured import ConfiguredModel
from debate.models.wire import without_bound_thinking
from debate.prompts.conversations import Conversation, Conversations, Past
from debate.prompts.prompts import Cue, Prompts
from debate.prompts.schemas import grid_grammar
from debate.settings.experiment import Settings
from debate.store.records import PLANTED, Answer, ReadBy, Step, Turn, TurnId
from debate.store.store import Store

TOKENS_PER_CELL = 4


class Reading(NamedTuple):
    """One try at getting a turn's answer out of a reply."""

    answered: Answered
    parsed: ParsedAnswer | None
    by: ReadBy = "rules"


@dataclass
class Dialogue:
    """Holds what a turn sends: the agent's conversation so far, followed by this turn's tool steps."""

    place: TurnId
    model: ConfiguredModel
    prompts: Prompts
    conversation: Conversation
    shorter_ones: Iterator[Conversation]
    steps: list[Step] = field(default_factory=list)
    exchanges: list[list[Message]] = field(default_factory=list)
    """The messages of each step."""
    dropped_steps: int = 0
    last_step: Answered | None = None

    def request(self, **fields: Any) -> Request:
        steps = [message for exchange in self.exchanges[self.dropped_steps :] for message in exchange]
        messages = [*self.conversation.messages, *steps]
        return self.model.request(messages, logprobs=self.prompts.settings.save_prob, **fields)

    def shorten(self) -> bool:
        """Drops an earlier round, or else this turn's oldest step. Returns False if nothing is left to drop."""
        shorter = next(self.shorter_ones, None)
        if shorter:
            self.conversation = shorter
        elif self.dropped_steps + 1 < len(self.exchanges):
            self.dropped_steps += 1
        else:
            return False
        self.exchanges = [list(map(without_bound_thinking, exchange)) for exchange in self.exchanges]
        return True


@dataclass(frozen=True)
class TurnRunner:
    """Takes agents' turns on one puzzle under one seed."""

    prompts: Prompts
    puzzle: Puzzle
    seed: int
    shots: Sequence[Puzzle]
    store: Store
    models: Mapping[str, ConfiguredModel]
    replies: Replies
    payer: Payer
    programs: Programs | None
    """What runs the programs."""
    recall: Callable[[], list[Remembered]] = field(default=list, kw_only=True)
    """Gives what --memory holds of other tasks."""
    has_several_tests: bool = field(default=False, kw_only=True)
    """True if this or any other puzzle of the run has several test inputs."""
    tests: Sequence[int] = field(default=(0,), kw_only=True)
    """Which of its task's test inputs the puzzle has."""
    faults: list[str] = field(default_factory=list, kw_only=True)
    """What went wrong with each call that was sent and failed."""
    conversations: dict[object, Conversations] = field(default_factory=dict, kw_only=True)

    @property
    def settings(self) -> Settings:
        return self.prompts.settings

    async def take_turn(self, agent: Agent, round: int, past: Past, cue: Cue) -> Turn:
        """Takes an agent's turn and returns it. If the reply is unreadable, the agent keeps its previous answer."""
        conversations = self.conversations_of(agent)
        dialogue = self.dialogue_for(agent, round, past, cue)
        if dialogue.model.recorded:
            readings = [await self.replay_attempt(dialogue, as_asked(agent, round, cue))]
        else:
            readings = [Reading(await self.get_reply(dialogue, conversations.visible), None)]
            if not cue.in_prose:
                readings = await self.read_or_ask_again(readings[0].answered, dialogue.last_step, conversations)

        answered = readings[0].answered
        last, ending = readings[-1], answered.reply.ending
        answer = None if cue.in_prose else held_answer(past)
        if last.parsed:
            given = await to_answer(last.parsed, last.answered.reply, conversations.puzzle, self.programs)
            answer = mapped_back(given, agent.view, conversations.prompts)
        elif last.answered.reply.ending not in ("stop", "overlong"):
            ending = last.answered.reply.ending
        turn = as_asked(agent, round, cue).model_copy(
            update={
                "steps": dialogue.steps,
                "calls": [receipt for reading in readings for receipt in reading.answered.receipts],
                "ending": ending,
                "read_by": last.by if last.parsed else None,
                "answer": answer,
                "dropped_rounds": dialogue.conversation.dropped_rounds,
                "dropped_prose": dialogue.conversation.dropped_prose,
                "dropped_steps": dialogue.dropped_steps,
            }
        )
        return with_text(turn, answered.reply, self.prompts)

    # Writing the conversation

    def conversations_of(self, agent: Agent) -> Conversations:
        alike = (agent.model, agent.role, agent.view, agent.sees, agent.other_puzzle)
        if alike not in self.conversations:
            prompts, puzzle = self.prompts.for_model(agent.model), agent.view.puzzle(agent.puzzle or self.puzzle)
            if agent.sees != "puzzle":
                prompts = prompts.without_examples()
            self.conversations[alike] = Conversations(prompts, puzzle, self.store, self.shots, agent.role, agent.sees)
        return self.conversations[alike]

    def dialogue_for(self, agent: Agent, round: int, past: Past, cue: Cue) -> Dialogue:
        conversations = self.conversations_of(agent)
        view, prompts = agent.view, conversations.prompts
        seen_past = [(cue_seen_in(view, earlier, prompts), seen_in(view, own, prompts)) for earlier, own in past]
        ever_shorter = conversations.ever_shorter(seen_past, cue_seen_in(view, cue, prompts))
        prompts = prompts.for_prose() if cue.in_prose else prompts
        place = TurnId(round, agent.seat if cue.draw is None else cue.draw)
        return Dialogue(place, self.models[agent.model], prompts, next(ever_shorter), ever_shorter)

    # Getting a reply

    async def get_reply(self, dialogue: Dialogue, visible: Puzzle) -> Answered:
        """Returns the reply that ends the turn, after running the code that the replies before it ask for."""
        prompts = dialogue.prompts
        if prompts.settings.tools == "none":
            return await self.ask_until_it_fits(dialogue, **prompts.constraints())
        assert self.programs, "tools always have a sandbox"
        with closing(self.programs.notebook(visible)) as interpreter:
            tool, offer = Tool(prompts, interpreter), declaration(prompts, may_call=True)
            for _ in range(prompts.settings.tool_steps):
                answered = await self.ask_until_it_fits(dialogue, may_run_code=True, **offer)
                sources = tool.sources_in(answered.reply)
                if not sources:
                    return answered
                step, messages = await tool.take_step(answered, sources)
                dialogue.steps.append(step)
                dialogue.exchanges.append(messages)
                dialogue.last_step = answered
            dialogue.exchanges[-1] = tool.closing(dialogue.exchanges[-1])
        return await self.ask_until_it_fits(dialogue, **declaration(prompts, may_call=False))

    async def replay_attempt(self, dialogue: Dialogue, asked: Turn) -> Reading:
        """Gets a recorded model's attempt. Only its last line is read, since that is the answer that was submitted."""
        model, settings = dialogue.model, dialogue.prompts.settings
        assert model.recorded, "only a recorded model has attempts"
        attempt = AttemptId(self.payer.task, self.tests[0], attempt_for(asked, model.recorded, settings, self.seed))
        answered = await self.ask(model, dialogue.request(attempt=attempt), dialogue.place)
        last_line = answered.reply.model_copy(update={"text": answered.reply.text.rpartition("\n")[2]})
        return Reading(answered, read_answer(last_line, direct=True))

    async def ask_until_it_fits(self, dialogue: Dialogue, may_run_code: bool = False, **fields: Any) -> Answered:
        """Sends the dialogue, and shortens it and sends it again for as long as it overflows the context window."""
        while True:
            request = dialogue.request(**fields)
            answered = await self.ask(dialogue.model, request, dialogue.place, may_run_code)
            if answered.reply.ending != "overlong":
                return answered
            if not dialogue.shorten():
                # The model read none of the versions, so nothing counts as dropped.
                dialogue.conversation, dialogue.dropped_steps = Conversation([]), 0
                return answered

    async def ask(self, model: ConfiguredModel, request: Request, at: TurnId, may_run_code: bool = False) -> Answered:
        """Makes one call. calls/caller.py takes its reply from the store, or sends it and stores the reply."""
        call = Call(model, request, self.seed, at.round, at.seat, may_run_code)
        answered = await send(call, self.replies, self.payer)
        if answered.reply.ending == "failed" and answered.reply.text:
            self.faults.append(answered.reply.text)
        return answered

    # Reading the answer

    async def read_or_ask_again(
        self, answered: Answered, last_step: Answered | None, conversations: Conversations
    ) -> list[Reading]:
        """Reads the answer from the turn's reply, and makes further calls for it where the settings ask for them.

        Returns every reading in order. The last one counts.
        """
        prompts = conversations.prompts
        settings, is_whole = prompts.settings, answered.reply.ending == "stop"
        readings = [Reading(answered, read(answered.reply, prompts.form, settings))]

        def lacks_an_answer() -> bool:
            return readings[-1].parsed is None and readings[-1].answered.reply.ending != "failed"

        if last_step and is_whole and lacks_an_answer() and (beside := read_beside_a_call(last_step, settings)):
            return [*readings, beside]
        if settings.answer_format == "two-stage" and (is_whole or readings[0].parsed):
            readings.append(await self.ask_under_schema(answered, prompts))
        if settings.parser_model and is_whole and lacks_an_answer():
            readings.append(await self.ask_parser(answered, self.models[settings.parser_model], prompts))
        can_retry = settings.grammar_retry and settings.direct and answered.call.model.local and answered.receipts
        # A model that was cut off while thinking has no answer to restate, and a grammar would only force a guess.
        was_still_thinking = answered.reply.ending == "cut_off" and not said(answered.reply)
        if can_retry and lacks_an_answer() and not was_still_thinking:
            readings.append(await self.ask_under_grammar(answered, conversations))
        return readings

    async def ask_under_schema(self, first: Answered, prompts: Prompts) -> Reading:
        """Makes the second call of the two-stage format, in which the model copies its answer into the schema."""
        model, settings = first.call.model, prompts.settings
        message = Message(role="user", text=prompts.extraction(said(first.reply), "two-stage"))
        request = model.request([message], json_schema=prompts.extraction_schema, logprobs=settings.save_prob)
        answered = await self.ask(model, request, first.call.place)
        return Reading(answered, read(answered.reply, "two-stage", settings))

    async def ask_parser(self, first: Answered, parser: ConfiguredModel, prompts: Prompts) -> Reading:
        """Asks --parser-model to copy the answer out of a reply that could not be read."""
        text = said(first.reply) or first.reply.thinking
        text = without_calls(text, written_calls(text, prompts.settings.direct))  # a grid in a call is no answer
        message = Message(role="user", text=prompts.extraction(text, "text"))
        answered = await self.ask(parser, parser.request([message]), first.call.place)
        return Reading(answered, read(answered.reply, "text", prompts.settings), "parser")

    async def ask_under_grammar(self, first: Answered, conversations: Conversations) -> Reading:
        """Asks a local model again, with a grammar that lets it write nothing but a grid."""
        request, prompts, puzzle = first.call.request, conversations.prompts, conversations.puzzle
        asked = Message(role="user", text=prompts.templates.render("retry"))
        largest = max(map(cells, [*puzzle.tests, *(pair.output for pair in puzzle.train)]))
        changes = {
            "messages": (*request.messages, conversations.own(said(first.reply)), asked),
            "grammar": grid_grammar(prompts.settings.grid_format),
            "max_tokens": max(request.max_tokens or 0, TOKENS_PER_CELL * largest),
        }
        again = request.model_copy(update=changes)
        answered = await self.ask(first.call.model, again, first.call.place)
        tagged = answered.reply.model_copy(update={"text": f"<answer>{answered.reply.text}"})
        return Reading(answered, read(tagged, "text", prompts.settings), "grammar")

    # Turns that no model takes

    async def answer_from(self, given: Grid | str) -> Answer:
        """Makes an answer from a grid, or from a program by running it on this puzzle."""
        return await to_answer(ParsedAnswer(given, ""), Reply(), self.puzzle, self.programs)

    async def plant(self, seat: int, text: str, given: list[Grid] | str) -> Turn:
        """Makes a turn from a program, or from a grid for each test input."""
        answer = await self.answer_from(given) if isinstance(given, str) else Answer(grids=list(given))
        text = f"{text}\n{self.prompts.answer(answer)}"
        return Turn(round=1, seat=seat, model=PLANTED, read_by="rules", answer=answer, text=text)


def as_asked(agent: Agent, round: int, cue: Cue) -> Turn:
    """Returns a turn with everything that is known before the agent replies."""
    return Turn(
        round=round,
        seat=agent.seat,
        draw=cue.draw,
        model=agent.model,
        helper=agent.helper,
        sees=agent.sees,
        other_puzzle=agent.other_puzzle,
        is_prose=cue.in_prose,
        role=agent.role,
        view=agent.view,
        reads=[turn.id for turn in cue.reads],
        labels=list(cue.labels),
        show=cue.show,
        say=cue.say,
    )


def held_answer(past: Past) -> Answer | None:
    """Returns the answer that the agent held after its last turn, not counting turns in prose."""
    return next((turn.answer for _, turn in reversed(past) if not turn.is_prose), None)


def read(reply: Reply, form: str, settings: Settings) -> ParsedAnswer | None:
    return read_answer(reply, direct=settings.direct, form=form, words=settings.grid_format == "words")


def read_beside_a_call(step: Answered, settings: Settings) -> Reading | None:
    """Reads the answer from a turn's last tool step.

    Some agents give their answer, check it with a function call in the same reply, and then only say that it holds.
    """
    is_declared = not settings.direct or "<answer>" in step.reply.text  # a grid without the tag is scratch work
    parsed = step.reply.calls and is_declared and read(step.reply, "text", settings)
    return Reading(step._replace(receipts=[]), parsed, "step") if parsed else None  # the step has the receipt
