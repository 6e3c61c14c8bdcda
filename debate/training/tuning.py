"""Tunes a model on examples, and evaluates it before and after. The same call again resumes the work."""

import logging
import random
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from arc import InputError
from arc.task import digest
from debate.models.local.memory import is_out_of_memory
from debate.models.local.provenance import TrainedOn
from debate.models.local.weights import Weights
from debate.settings.fields import Frozen
from debate.training import evaluation
from debate.training.evaluation import Figures, Mark
from debate.training.examples import Example, split
from debate.training.folder import Folder
from debate.training.learner import Encoded, Learner

MOST_EVALUATED = 48
STEPS_PER_EVALUATED = 2
LEAST_EVALUATED_TOKENS = 8192
CHECKPOINT_SECONDS = 10
Shown = Callable[[str, int, int], Iterable[int]]
"""Counts from a start to an end, and shows under a title how far it is."""
log = logging.getLogger("debate")


class Tuned(Frozen):
    """Holds the result of tuning, as `tune --json` prints it."""

    model: str
    """The value of --model that uses the tuned model."""
    base: str
    """The model from which training started."""
    steps: int
    """The steps of training in all."""
    resumed_from: int
    """The step at which this command resumed."""
    examples: dict[str, int]
    """How many examples were for training, held out, too long, and evaluated."""
    trained_tasks: list[str]
    """The ids of the tasks that it was trained on."""
    held_out_tasks: list[str]
    """The ids of the tasks that were held out."""
    loss_before: float
    """The `loss` per token of the true answer, on held-out examples, before training."""
    loss_after: float
    """The loss after training."""
    valid_syntax_before: float | None
    """The share of greedy answers to graph exercises that fill the gap validly and say nothing else."""
    valid_syntax_after: float | None
    """The share of valid answers after training."""
    relation_accuracy_before: float | None
    """The share of greedy answers that name the true relation of a hidden edge."""
    relation_accuracy_after: float | None
    """The share of true relations after training."""
    commonest_relation: str | None
    """The commonest relation in the training examples."""
    commonest_relation_accuracy: float | None
    """The accuracy of always naming that relation, which is the baseline to beat."""


class Tuning:
    """Trains and evaluates one model in one folder, starting from the folder's checkpoint if it has one."""

    def __init__(self, examples: Sequence[Example], weights: Weights, folder: Folder, shown: Shown) -> None:
        self.weights, self.folder, self.shown = weights, folder, shown
        self.subject = digest(weights.identity, [(each.prompt, each.answer, each.group) for each in examples])
        checkpoint = folder.read_checkpoint()
        if checkpoint and checkpoint.get("subject") != self.subject:
            raise InputError(f"{folder.path} was begun with another file or model; give --to another folder")
        training, held_out = split(examples)
        self.learner = Learner(weights)
        self.training, self.held_out = self.encode(training), self.encode(held_out)
        self.too_long = len(examples) - len(self.training) - len(self.held_out)
        if self.too_long:
            log.warning(f"Left out, as longer than {self.learner.most_tokens:,} tokens: {self.too_long} example(s).")
        self.step: int = checkpoint["step"] if checkpoint else 0
        self.marks: dict[int, list[Any]] = checkpoint["marks"] if checkpoint else {}
        """By the model's number of steps, the mark of each evaluated example, or None where it is still missing."""
        self.written: int | None = checkpoint["written"] if checkpoint else None
        """The number of steps of the model that the folder holds."""
        if checkpoint:
            self.learner.restore(checkpoint)
        self.saved = time.monotonic()

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        fitting = list(filter(None, map(self.learner.encode, examples)))
        if not fitting:
            raise InputError(f"too few tasks have an example within the limit of {self.learner.most_tokens:,} tokens")
        return fitting

    def run(self, steps: int) -> Tuned:
        if steps < self.step:
            raise InputError(f"{self.folder.path} has had {self.step} steps; give --steps of that many or more")
        resumed_from = self.step
        self.train(steps)
        self.learner.release()  # the engine loads its own copy
        tuned = Weights.find(str(self.folder.path), self.weights.device, self.weights.dtype)
        sample = evaluated_sample(self.held_out, steps)
        before = self.evaluate("Evaluating the model as it was", self.weights, sample, at_step=0)
        after = self.evaluate("Evaluating the tuned model", tuned, sample, at_step=steps)
        self.save()
        return self.report(sample, before, after, resumed_from)

    def train(self, steps: int) -> None:
        """Trains up to this number of steps, and writes the model."""
        for step in self.shown("Training", self.step, steps):
            self.learner.learn(self.example_at(step), step)
            self.step = step + 1
            self.save_now_and_then()
        self.save()
        if self.written != steps or not self.folder.has_model:
            self.folder.write_model(self.learner, self.trained_on())
            self.written = steps
            self.save()

    def example_at(self, step: int) -> Encoded:
        """Returns the example of a step. Each pass over the examples has its own fixed order."""
        epoch, position = divmod(step, len(self.training))
        return random.Random(epoch).sample(self.training, len(self.training))[position]

    def evaluate(self, title: str, weights: Weights, sample: Sequence[Encoded], at_step: int) -> Figures:
        """Returns a model's figures on the sample. Marks that the checkpoint holds are not made again."""
        marks, size = self.marks.setdefault(at_step, []), len(sample)
        marks += [None] * (size - len(marks))
        missing = {position: each for position, each in enumerate(sample) if marks[position] is None}
        progress = self.shown(title, size - len(missing), size)
        for _, (position, mark) in zip(progress, evaluation.marks(weights, missing), strict=True):
            marks[position] = tuple(mark)
            self.save_now_and_then()
        return Figures.of([Mark(*each) for each in marks[:size]])

    def save_now_and_then(self) -> None:
        if time.monotonic() - self.saved >= CHECKPOINT_SECONDS:
            self.save()

    def save(self) -> None:
        progress = {"subject": self.subject, "step": self.step, "marks": self.marks, "written": self.written}
        self.folder.write_checkpoint(self.learner.state() | progress)
        self.saved = time.monotonic()

    def seen(self) -> list[Example]:
        """Returns the examples that have been trained on so far."""
        return [self.example_at(step).example for step in range(min(self.step, len(self.training)))]

    def trained_on(self) -> TrainedOn:
        """Returns the tasks that the model has been trained on, including those that its base model had seen."""
        inherited, own = self.weights.trained_on, [example.task for example in self.seen()]
        tasks = dict.fromkeys([*inherited.tasks, *filter(None, own)])
        return TrainedOn(tasks=tuple(tasks), has_unknown_tasks=inherited.has_unknown_tasks or None in own)

    def report(self, sample: Sequence[Encoded], before: Figures, after: Figures, resumed_from: int) -> Tuned:
        commonest = evaluation.commonest_relation(each.example for each in self.training)
        relations = list(filter(None, (evaluation.relation_of(each.example) for each in sample)))
        counts = {"training": len(self.training), "held_out": len(self.held_out), "too_long": self.too_long}
        return Tuned(
            model=f"hf/{self.folder.path}",
            base=self.weights.identity,
            steps=self.step,
            resumed_from=resumed_from,
            examples=counts | {"evaluated": len(sample), "relations_evaluated": len(relations)},
            trained_tasks=task_ids(self.seen()),
            held_out_tasks=task_ids(each.example for each in self.held_out),
            loss_before=before.loss,
            loss_after=after.loss,
            valid_syntax_before=before.valid_syntax,
            valid_syntax_after=after.valid_syntax,
            relation_accuracy_before=before.relation_accuracy,
            relation_accuracy_after=after.relation_accuracy,
            commonest_relation=commonest,
            commonest_relation_accuracy=evaluation.share(relation == commonest for relation in relations),
        )


def evaluated_sample(held_out: Sequence[Encoded], steps: int) -> list[Encoded]:
    """Draws the held-out examples on which the model is evaluated. The sample of more steps extends that of fewer.

    Evaluating an example before and after costs about half a step, so the sample grows with the steps. Otherwise a
    short run on long examples would spend most of its time on evaluation.
    """
    cheap = int(LEAST_EVALUATED_TOKENS / fmean(len(each.prompt) + len(each.answer) for each in held_out))
    drawn = random.Random(0).sample(held_out, min(MOST_EVALUATED, len(held_out)))
    return drawn[: max(cheap, steps // STEPS_PER_EVALUATED)]


def task_ids(examples: Iterable[Example]) -> list[str]:
    return sorted({example.task.task for example in examples if example.task})


def tune(examples: Sequence[Example], source: str, to: Path, steps: int, shown: Shown) -> Tuned:
    """Tunes the model `source` for a number of steps, and writes it to the folder `to`."""
    weights = Weights.find(source)
    if weights.dtype != "bfloat16" or weights.device == "cpu":  # float16 overflows, and a CPU has the memory
        weights = replace(weights, dtype="float32")
    if weights.sees:
        raise InputError(f"{source} is a vision-language model; tune takes models of text alone")
    folder = Folder(to)
    with folder.held():
        try:
            return Tuning(examples, weights, folder, shown).run(steps)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise InputError(
                f"tuning ran out of memory on {weights.device}; free some and run the same command to resume, "
                "or tune a smaller model or on shorter examples"
            ) from None
