"""Holds one reply while it is written: its tokens, its sampler, its grammar and its guesses at what comes next."""

import math
import random
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import torch
from llguidance import LLMatcher

from debate.models.local.weights import Sampling

MAX_DRAFT = 15
# A lower one could be rounded to zero in float32.
LEAST_TEMPERATURE = 1e-30
# For each length of context, longest first, the weight of "something new" against the tokens seen after it.
# The longest spans a row of a grid, within which short contexts all look alike.
DOUBTS = {32: 0.03, 8: 0.3, 4: 0.7, 2: 1.0, 1: 2.0}
LONGEST = max(DOUBTS)
WHOLE_WEIGHT = 2.0**50


class Drafter:
    def __init__(self) -> None:
        self.follows: defaultdict[tuple[int, ...], dict[int, int]] = defaultdict(dict)
        self.indexed = 0

    def draft(self, tokens: list[int], limit: int, least_chance: float) -> list[int]:
        """Guesses the next tokens, for as long as the chance that all are right is at least `least_chance`."""
        self.index(tokens)
        guesses: list[int] = []
        chance = 1.0
        while len(guesses) < limit:
            token, share = self.likeliest((*tokens[-LONGEST:], *guesses))
            chance *= share
            if chance < least_chance:
                break
            guesses.append(token)
        return guesses

    def index(self, tokens: list[int]) -> None:
        for position in range(self.indexed, len(tokens)):
            token = tokens[position]
            for length in DOUBTS:
                if length <= position:
                    counts = self.follows[tuple(tokens[position - length : position])]
                    counts[token] = counts.get(token, 0) + 1
        self.indexed = len(tokens)

    def likeliest(self, context: tuple[int, ...]) -> tuple[int, float]:
        for length, doubt in DOUBTS.items():
            counts = self.follows.get(context[-length:])
            if counts:
                token = max(reversed(counts), key=counts.__getitem__)
                return token, counts[token] / (sum(counts.values()) + doubt)
        return 0, 0.0


@dataclass(eq=False)
class Sequence:
    tokens: list[int]
    max_tokens: int
    stop_tokens: Collection[int]
    seed: int = 0
    temperature: float = 0.0
    sampling: Sampling = field(default_factory=Sampling)
    matcher: LLMatcher | None = None
    logprobs: list[float] | None = None
    family: str = ""
    """Sequences of one family begin alike, and share a cache."""
    pictures: dict[str, Any] = field(default_factory=dict)
    opened_thinking: str = ""
    """The end of the prompt, if it has opened the model's thinking. The reply's text begins with it."""

    def __post_init__(self) -> None:
        self.prompt_length = len(self.tokens)
        self.cells: list[int] = []
        """Where the cache holds each token that has been computed."""
        self.filled = 0
        """How many of those cells an earlier step has filled. The coming step fills the rest."""
        self.stopped = False
        self.rng = random.Random(self.seed)
        self.drafter = Drafter()

    @property
    def written(self) -> list[int]:
        return self.tokens[self.prompt_length :]

    @property
    def room(self) -> int:
        return 0 if self.stopped else self.prompt_length + self.max_tokens - len(self.tokens)

    def sample(self, logits: torch.Tensor) -> int:
        """Draws and appends a token. It uses one number of the sequence's own generator, whatever else is batched."""
        logits = logits.float()
        allowed = logits
        if self.matcher:
            bias = torch.frombuffer(bytearray(self.matcher.compute_logit_bias()), dtype=torch.uint8)
            allowed = logits.masked_fill(bias[: len(logits)].to(logits.device) == 0, -torch.inf)
        elif len(self.tokens) - self.prompt_length < self.sampling.min_tokens:
            allowed = logits.index_fill(0, torch.tensor(list(self.stop_tokens), device=logits.device), -torch.inf)
        # A NaN anywhere makes the maximum NaN. Minus infinity only rules a token out, while another is left.
        if not (math.isfinite(logits.max()) and math.isfinite(allowed.max())):
            raise FloatingPointError("the logits are NaN or infinite")
        token = self.draw(allowed) if self.temperature else int(allowed.argmax())
        if token in self.stop_tokens:
            self.stopped = True
        else:
            if self.logprobs is not None:  # the model's own, before temperature and grammar
                self.logprobs.append(float(logits.log_softmax(0)[token]))
            self.append([token])
        return token

    def draw(self, logits: torch.Tensor) -> int:
        scaled = (logits - logits.max()) / max(self.temperature, LEAST_TEMPERATURE)  # at most 0, so never infinity
        weights, order = scaled.softmax(0), None
        if self.sampling.top_k or self.sampling.top_p < 1:
            weights, order = weights.topk(min(len(weights), self.sampling.top_k or len(weights)))
            weights = weights[weights.cumsum(0) - weights < self.sampling.top_p * weights.sum()]
        # In whole numbers, because a GPU's running sum of floats can rise or fall at a token of no weight.
        bounds = (weights * WHOLE_WEIGHT).long().cumsum(0)
        index = int(torch.searchsorted(bounds, math.ceil(int(bounds[-1]) * (1 - self.rng.random()))))
        return index if order is None else int(order[index])

    def append(self, tokens: list[int]) -> None:
        self.tokens += tokens
        if self.matcher:
            if not self.matcher.consume_tokens(tokens):
                raise RuntimeError(f"the grammar failed: {self.matcher.get_error()}")
            self.stopped = self.matcher.is_stopped()

    def skip_forced(self) -> None:
        """Appends what the grammar leaves no choice about, unless each token's probability is wanted."""
        if self.matcher and self.room and self.logprobs is None:
            forced = self.matcher.compute_ff_tokens()[: self.room]
            # A forced token that a draft guessed is sampled. Skipped ones use up the same random numbers.
            for _ in forced:
                self.rng.random()
            self.append(forced)

    def draft(self, least_chance: float) -> list[int]:
        guesses = self.drafter.draft(self.tokens, min(MAX_DRAFT, self.room - 1), least_chance)
        return list(takewhile(lambda token: token not in self.stop_tokens, guesses))

    def verify(self, logits: torch.Tensor, draft: list[int]) -> int:
        """Samples from each row for as long as the draft guessed right, and returns how many guesses it accepted.

        Every token is sampled as usual, so a draft never changes a reply.
        """
        accepted = 0
        for row, guess in zip(logits, [*draft, None], strict=True):
            if self.sample(row) != guess or not self.room:
                break
            accepted += 1
        self.skip_forced()
        return accepted
