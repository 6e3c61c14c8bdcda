"""Simulated agents, whose true effects are known. They are no models, and their scores say nothing about one."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from debate.store.records import Answer, Trial, Turn

# An answer is a grid of one cell, so it is known by its colour.
RIGHT, RIVAL = 0, 1
SCATTERED = range(2, 10)
PAIRS = 2
WEAK = "weak"
"""A model of this name is right half as often as any other."""


class Difficulty(NamedTuple):
    """What one sample does on a kind of task. No two answers are equally likely, so more votes change the score."""

    share: float
    """The share of tasks that are of this kind."""
    right: float
    rival: float
    """The chances of the right grid and of the one tempting wrong grid. The rest scatter over eight others."""
    passing: float
    """The chance of a program that passes every training pair."""
    length: float
    """How long replies are, against the usual. Harder tasks cost more."""


EASY = Difficulty(share=0.15, right=0.85, rival=0.05, passing=0.6, length=0.6)
OPEN = Difficulty(share=0.45, right=0.4, rival=0.15, passing=0.13, length=1)
MISLEADING = Difficulty(share=0.15, right=0.2, rival=0.45, passing=0.04, length=1)
HOPELESS = Difficulty(share=0.25, right=0, rival=0.3, passing=0, length=1.4)
DIFFICULTIES = (EASY, OPEN, MISLEADING, HOPELESS)


class Nature(NamedTuple):
    """What is true of one task, under every seed and in every arm."""

    difficulty: Difficulty
    yields_to_reading: bool


@dataclass(frozen=True)
class Agents:
    """How the agents behave. By default every turn is a fresh draw at the same cost, whatever was read."""

    later_draws: float = 1
    """A turn after the first round is right as often as the best of so many samples, whether or not it read any."""
    later_cost: float = 1
    """The cost of such a turn, against that of a sample."""
    copying: float = 0
    """The chance that a reader repeats the commonest of the best answers that it read. That adds no knowledge."""
    gain_from_reading: float = 0
    """The share of all tasks that no agent solves alone, and that every agent solves once it has read another."""
    overfitting: float = 0.2
    """The chance that a program which passes every training pair is wrong."""
    solvable: float = 1
    """Only this share of the tasks has its usual difficulty, and the others are hopeless."""
    unreadable: float = 0
    """The chance that a reply has no answer."""
    cache_discount: float = 0
    """The share of its prompt's price that each sample but a task's first is spared."""

    def nature_of(self, task: str) -> Nature:
        rng = random.Random(task)
        [difficulty] = rng.choices(DIFFICULTIES, [each.share for each in DIFFICULTIES])
        yields = difficulty is HOPELESS and rng.random() < self.gain_from_reading / HOPELESS.share
        return Nature(difficulty if rng.random() < self.solvable else HOPELESS, yields)

    def answer(
        self, rng: random.Random, nature: Nature, model: str, round: int, reads: Sequence[Turn], direct: bool
    ) -> Answer:
        confidence = rng.choice(CONFIDENCES)
        if reads and nature.yields_to_reading:
            return ANSWERS[RIGHT, None if direct else PAIRS, confidence]
        read = [turn.answer for turn in reads if turn.answer]
        if rng.random() < self.copying and read:
            votes = Counter(str(answer.grids) for answer in read)
            return max(rng.sample(read, len(read)), key=lambda answer: (answer.passed, votes[str(answer.grids)]))
        difficulty = nature.difficulty
        chance = (difficulty.right if direct else difficulty.passing) / (2 if model == WEAK else 1)
        succeeds = rng.random() < 1 - (1 - chance) ** (self.later_draws if round > 1 else 1)
        if direct:
            wrong = RIVAL if rng.random() < difficulty.rival / (1 - difficulty.right) else rng.choice(SCATTERED)
            return ANSWERS[RIGHT if succeeds else wrong, None, confidence]
        if succeeds:
            return ANSWERS[RIVAL if rng.random() < self.overfitting else RIGHT, PAIRS, confidence]
        return ANSWERS[rng.choice(SCATTERED), rng.randrange(PAIRS), confidence]


def answer_of(colour: int, passed: int | None, confidence: float) -> Answer:
    """Makes a program that passes so many training pairs, or with None a grid."""
    if passed is None:
        return Answer(grids=[[[colour]]], stated=confidence)
    trials = [Trial(grid=None, error=None, passed=pair < passed) for pair in range(PAIRS)]
    return Answer(grids=[[[colour]]], errors=[None], program=f"paint({colour})", trials=trials, stated=confidence)


CONFIDENCES = (0.5, 0.85, 1.0)
ANSWERS = {
    (colour, passed, confidence): answer_of(colour, passed, confidence)
    for colour in range(10)
    for passed in (None, *range(PAIRS + 1))
    for confidence in CONFIDENCES
}
