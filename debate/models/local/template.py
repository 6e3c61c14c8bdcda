"""Turns conversations into tokens through a model's chat template. What a message says always stays text."""

from functools import cached_property
from os.path import commonprefix
from typing import Any

from jinja2 import TemplateError

from debate.models.chat import Misconfigured
from debate.models.local.assets import remembered
from debate.models.local.frame import ANSWER, ANSWERED, QUESTION, Frame
from debate.models.local.lexicon import Lexicon
from debate.models.local.weights import Weights
from debate.models.markers import THINK_TAG

Messages = list[dict[str, Any]]
"""Each has a `role` and a text as its `content`, and may have a number of `pictures`."""
# No token spans this mark, which is itself left out. It is half a surrogate pair, which no message can hold.
BREAK = "\ud800"


class ChatTemplate:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.lexicon = remembered(Lexicon, weights.revision, self.read_lexicon)
        self.frame = remembered(Frame, weights.revision, self.read_frame)
        self.turn_end = self.lexicon.tokenizer.token_to_id(self.frame.turn_end) if self.frame.turn_end else None
        ends = [] if self.turn_end is None else [self.turn_end]
        self.stop_tokens = sorted({*self.lexicon.stop_tokens, *ends})

    def read_lexicon(self) -> Lexicon:
        if not self.templater.chat_template:
            self.weights.file("chat_template.jinja")  # which raises if it only could not be fetched
            raise ValueError("it has no chat template; choose an instruction-tuned model")
        return Lexicon.of(self.weights, self.tokenizer)

    def read_frame(self) -> Frame:
        added_tokens = list(self.lexicon.tokenizer.get_added_tokens_decoder().values())
        return Frame.of(self.render, str(self.templater.chat_template), added_tokens)

    @cached_property
    def tokenizer(self) -> Any:
        # Transformers takes a file that it could not fetch for one that does not exist, and builds what it can.
        for name in ("tokenizer.json", "tokenizer_config.json"):
            self.weights.file(name)
        self.weights.rare_file("chat_template.jinja")
        return self.weights.load("AutoTokenizer")

    @property
    def templater(self) -> Any:
        return self.tokenizer if self.tokenizer.chat_template or not self.weights.sees else self.processor

    @cached_property
    def processor(self) -> Any:
        try:
            return self.weights.load("AutoProcessor")
        except (ImportError, OSError, ValueError) as error:
            cause = str(error).strip()[:300]
            if "torchvision" in str(error).lower():
                cause = 'it needs torchvision; pip install ".[vision]"'
            raise Misconfigured(f"{self.weights.source} cannot read pictures here: {cause}") from None

    def prompt(self, messages: Messages, answer_at_once: bool = False, **options: Any) -> tuple[str, str]:
        """Returns the text that asks for a reply, and the start of any thinking that this text has opened.

        With `answer_at_once`, as under a grammar, the text goes on to where the template begins an answer.
        """
        messages = self.as_text(messages)
        marked = with_marked_end(messages)
        opening = self.render(marked, True, **options).rpartition(QUESTION)[2]
        head = self.before_answer(marked, **options).rpartition(QUESTION)[2]
        opened = self.frame.opened_thinking(opening, head)
        if answer_at_once and (opened or not opening.startswith(head.rstrip())):
            return self.before_answer(messages, **options), ""
        return self.render(messages, True, **options), opened

    def lesson(self, messages: Messages, answer: str) -> tuple[list[int], list[int], int]:
        """Returns the tokens of a finished conversation as a prompt and a reply, and where in it the answer begins.

        The reply is what the model has to write: the template's header, the answer, and the end of the turn.
        """
        *asked, answered = self.as_text([*messages, {"role": "assistant", "content": answer}])
        tokens = self.tokens(self.render([*asked, answered], False))

        def shared_with(text: str) -> int:
            return len(commonprefix([tokens, self.tokens(text)]))

        answer_start = shared_with(self.before_answer(asked))
        reply_start = min(answer_start, shared_with(self.render(asked, True)))
        question_end = shared_with(self.before_answer(with_marked_end(asked)).partition(QUESTION)[0])
        if reply_start < question_end:  # the template writes earlier messages in another way once there is an answer
            reply_start = answer_start
        ends = [place for place in range(answer_start, len(tokens)) if tokens[place] in self.stop_tokens]
        end = self.stop_tokens[0] if self.turn_end is None else self.turn_end
        tokens = tokens[: ends[-1] + 1] if ends else [*tokens, end]
        return tokens[:reply_start], tokens[reply_start:], answer_start - reply_start

    def before_answer(self, messages: Messages, **options: Any) -> str:
        return self.render([*messages, ANSWERED], False, **options).partition(ANSWER)[0]

    def as_text(self, messages: Messages) -> Messages:
        """Breaks each control token that a message spells out, so that it is tokenized as any other text is."""
        broken = []
        for message in messages:
            text = message["content"]
            for token in self.frame.controls:
                # A template finds the model's own thinking by its markers.
                if token in text and not (message["role"] == "assistant" and THINK_TAG.fullmatch(token)):
                    text = text.replace(token, token[0] + BREAK + token[1:])
            broken.append(message | {"content": text})
        return broken

    def render(self, messages: Messages, awaits_reply: bool, **options: Any) -> str:
        has_pictures = any("pictures" in message for message in messages)
        if self.weights.sees:
            messages = list(map(in_parts, messages))
        elif "tools" not in options and (text := self.lexicon.render(messages, awaits_reply, **options)):
            return text
        apply = (self.processor if has_pictures else self.templater).apply_chat_template
        try:
            return str(apply(messages, tokenize=False, add_generation_prompt=awaits_reply, **options))
        except TemplateError as error:
            raise Misconfigured(
                f"The chat template of {self.weights.source} refused the conversation: {error}"
            ) from None

    def tokens(self, text: str) -> list[int]:
        first, *others = text.split(BREAK)
        tokens = self.tokenize(first)
        for piece in others:
            # Some tokenizers put a space at the start of a text, so the piece is tokenized behind a line break.
            behind_break = self.tokenize("\n" + piece)
            tokens += behind_break[len(commonprefix([behind_break, self.tokenize("\n")])) :]
        return tokens

    def tokenize(self, text: str) -> list[int]:
        # The template has written any special tokens already; adding them again would double Gemma's first one.
        if self.lexicon.template:
            return list(self.lexicon.tokenizer.encode(text, add_special_tokens=False).ids)
        return list(self.tokenizer(text, add_special_tokens=False)["input_ids"])

    def tokens_and_pictures(self, text: str, images: list[Any]) -> tuple[list[int], dict[str, Any]]:
        """Returns a prompt's tokens, and what the network needs to see its pictures."""
        if not images:
            return self.tokens(text), {}
        text = text.replace(BREAK, "\N{ZERO WIDTH SPACE}")  # a processor takes the text in one piece
        pictures = dict(self.processor(text=text, images=images, add_special_tokens=False, return_tensors="pt"))
        del pictures["attention_mask"]
        return pictures.pop("input_ids")[0].tolist(), pictures


def with_marked_end(messages: Messages) -> Messages:
    *earlier, last = messages
    return [*earlier, last | {"content": last["content"] + QUESTION}]


def in_parts(message: dict[str, Any]) -> dict[str, Any]:
    """Returns a message as the template of a vision-language model takes it."""
    pictures = [{"type": "image"}] * message.get("pictures", 0)
    return message | {"content": [*pictures, {"type": "text", "text": message["content"]}]}
