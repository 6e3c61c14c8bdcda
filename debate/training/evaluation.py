"""Measures a model's loss and its greedy answers on held-out examples.

The local engine runs them, so a prefix that several prompts share is read once, and answers are written together.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from os.path import commonprefix
from statistics import fmean
from typing import Any, NamedTuple

import torch

from arc import InputError
from debate.models.chat import Stop
from debate.models.local.batch import Batch
from debate.models.local.codec import Codec
from debate.models.local.loading import load
from debate.models.local.sequence import Sequence
from debate.models.local.weights import Weights
from debate.settings.fields import Frozen
from debate.training.examples import Example
from debate.training.learner import Encoded, answer_loss, damaged_model

# The examples of a group share one cache, so a group's distinct tokens bound the memory.
GROUP_TOKENS = 8192
CACHE_BYTES = 2**40
# Each token that is scored takes a row of logits as long as the vocabulary.
SCORED_AT_ONCE = 64
RELATIONS = ("ent", "con", "neu", "nent", "ncon", "nneu")
RELATION = re.compile(f"<rel1><:><({'|'.join(RELATIONS)})><;>")
STATEMENT = re.compile(r"<t\d+><:>[^<>\n]+<;>")
UNFINISHED_STATEMENT = re.compile(r"<t\d+><:>([^<>\n]+(<|<;|<;>)?)?")


class Mark(NamedTuple):
    """Holds how a model did on one example."""

    loss: float
    is_valid: bool | None
    """It is None unless the example is a graph query."""
    has_right_relation: bool | None
    """It is None unless a relation was asked for."""


class Figures(Frozen):
    """Holds the means of the marks."""

    loss: float
    valid_syntax: float | None
    relation_accuracy: float | None

    @classmethod
    def of(cls, marks: list[Mark]) -> "Figures":
        return cls(
            loss=fmean(mark.loss for mark in marks),
            valid_syntax=share(mark.is_valid for mark in marks),
            relation_accuracy=share(mark.has_right_relation for mark in marks),
        )


def share(outcomes: Iterable[bool | None]) -> float | None:
    """Returns the share of the known outcomes that are true, or None if none is known."""
    known = [outcome for outcome in outcomes if outcome is not None]
    return fmean(known) if known else None


class TrueAnswer(Sequence):
    """Follows an example's true answer in place of sampling, and notes the loss of each token."""

    def __init__(self, encoded: Encoded) -> None:
        super().__init__(list(encoded.prompt), len(encoded.answer), stop_tokens=())
        self.answer = encoded.answer
        self.losses: list[float] = []

    def sample(self, logits: torch.Tensor) -> int:
        token = self.answer[len(self.losses)]
        self.losses.append(-float(logits.float().log_softmax(0)[token]))
        self.append([token])
        return token

    def draft(self, least_chance: float) -> list[int]:
        """Returns the answer's next tokens, so that one step scores them all."""
        return self.answer[len(self.losses) : -1][:SCORED_AT_ONCE]


class GreedyAnswer(Sequence):
    """Writes the model's own answer to a graph query, and stops as soon as its syntax is beyond repair."""

    def __init__(self, encoded: Encoded, codec: Codec) -> None:
        prompt = encoded.prompt + encoded.answer[: encoded.header_length]
        most_tokens = min(codec.window - len(prompt), 2 * len(encoded.answer) + 16)
        super().__init__(prompt, most_tokens, codec.stop_tokens)
        self.expected, self.tokenizer = encoded.example.answer, codec.tokenizer
        self.footer = codec.template.frame.footer
        self.text = ""

    def append(self, tokens: list[int]) -> None:
        super().append(tokens)
        self.text = self.tokenizer.decode(self.written).removesuffix(self.footer)
        self.stopped = not may_become_valid(self.text, self.expected)


def marks(weights: Weights, examples: Mapping[int, Encoded]) -> Iterator[tuple[int, Mark]]:
    """Yields each example's key with its mark, in the order in which they are finished."""
    if not examples:
        return
    codec, network = load(weights)
    for keys in sharing_groups(examples):
        group = [examples[key] for key in keys]
        for key, encoded, (loss, given) in zip(keys, group, losses_and_answers(network, codec, group), strict=True):
            yield key, mark_of(encoded.example, loss, given)


def sharing_groups(examples: Mapping[int, Encoded]) -> list[list[int]]:
    """Splits the keys into groups that fit in one cache. Prompts that begin alike stand next to each other."""
    groups: list[list[int]] = []
    room = 0
    latest: list[int] = []
    for key in sorted(examples, key=lambda key: examples[key].prompt):
        prompt, answer = examples[key].prompt, examples[key].answer
        room -= len(prompt) - len(commonprefix([latest, prompt])) + len(answer)
        if room < 0:
            groups.append([])
            room = GROUP_TOKENS - len(prompt) - len(answer)
        groups[-1].append(key)
        latest = prompt
    return groups


def losses_and_answers(network: Any, codec: Codec, group: list[Encoded]) -> list[tuple[float, str | None]]:
    """Returns each example's loss, and for a graph query also the model's greedy answer."""
    batch = Batch(network, CACHE_BYTES)
    true_answers = [TrueAnswer(each) for each in group]
    own_answers = [GreedyAnswer(each, codec) if each.example.is_gbrl else None for each in group]
    batch.waiting.extend([*filter(batch.packs, true_answers), *filter(None, own_answers)])
    try:
        while batch.waiting or batch.running:
            batch.step()
    except FloatingPointError:
        raise damaged_model() from None
    except Stop:
        raise InputError("the model ran out of memory in evaluation; the same command again resumes it") from None
    losses = [
        fmean(true.losses) if batch.packs(true) else unpacked_loss(network, encoded)
        for encoded, true in zip(group, true_answers, strict=True)
    ]
    if not all(map(math.isfinite, losses)):
        raise damaged_model()
    return [(loss, own.text if own else None) for loss, own in zip(losses, own_answers, strict=True)]


@torch.inference_mode()
def unpacked_loss(network: Any, encoded: Encoded) -> float:
    """Returns the loss in one pass, for a model that the engine would run one token at a time."""
    network.use_attention(network.plain_attention)
    return answer_loss(network.network, encoded).item()


def mark_of(example: Example, loss: float, given: str | None) -> Mark:
    if given is None:
        return Mark(loss, None, None)
    is_right = given.strip() == example.answer if relation_of(example) else None
    return Mark(loss, is_valid(given, example.answer), is_right)


def mask_of(answer: str) -> str:
    """Returns the start of an answer, which names the mask that it fills, as in "<t2><:>"."""
    return answer.partition("<:>")[0] + "<:>"


def is_valid(given: str, expected: str) -> bool:
    """Says whether an answer fills the right mask with something of the right kind, and adds nothing else."""
    pattern = RELATION if RELATION.fullmatch(expected) else STATEMENT
    return given.strip().startswith(mask_of(expected)) and pattern.fullmatch(given.strip()) is not None


def may_become_valid(given: str, expected: str) -> bool:
    """Says whether an unfinished answer could still turn out valid."""
    mask, text = mask_of(expected), given.strip()
    if RELATION.fullmatch(expected):
        return any(f"{mask}<{relation}><;>".startswith(text) for relation in RELATIONS)
    return mask.startswith(text) or (text.startswith(mask) and UNFINISHED_STATEMENT.fullmatch(text) is not None)


def relation_of(example: Example) -> str | None:
    """Returns the relation that an example asks for, or None if it asks for something else."""
    found = RELATION.fullmatch(example.answer) if example.is_gbrl else None
    return found[1] if found else None


def commonest_relation(training: Iterable[Example]) -> str | None:
    counts = Counter(filter(None, map(relation_of, training)))
    return counts.most_common(1)[0][0] if counts else None
