"""Adds the sentences to results and comparisons, as users get them in Python and in JSON."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, PrivateAttr, computed_field

from arc import InputError
from debate.analysis.comparison import Comparison
from debate.analysis.notes import Note
from debate.analysis.result import Result, Spent
from debate.analysis.score_table import Row
from debate.display import conclusions
from debate.display.documents import as_html
from debate.display.run_sections import summary_of, warnings_of
from debate.display.wording import sentences_of
from debate.reading.origin import Origin
from debate.settings.experiment import Experiment
from debate.store.spec import Spec


def internal() -> Any:
    return Field(exclude=True, repr=False)


class WordedComparison(Comparison):
    """Holds the test of two sides, paired by task."""

    notes: list[Note] = internal()
    tasks_available: int | None = internal()

    @classmethod
    def of(cls, comparison: Comparison) -> "WordedComparison":
        return cls.model_construct(**dict(comparison))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def claim(self) -> str:
        """The start of `sentence`, without the advice on tasks and the caveats."""
        return conclusions.claim_of(self)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def caveats(self) -> list[str]:
        """Whatever weakens the comparison."""
        return conclusions.caveats_of_comparison(self)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sentence(self) -> str:
        """The whole conclusion, which ends with the caveats."""
        return " ".join(conclusions.statement_of(self))


class WordedResult(Result):
    """Holds a run's figures. Its fields are those of --json; check `complete` before using them."""

    comparisons: Sequence[WordedComparison]
    rows: list[Row] = internal()
    spec: Spec = internal()
    notes: list[Note] = internal()
    unfinished: list[Note] = internal()
    notices: list[Note] = internal()
    beyond_arms: Spent = internal()
    margin: float = internal()
    planned_metrics: list[str] = internal()
    tasks_available: int | None = internal()
    _origin: Origin | None = PrivateAttr(None)

    @classmethod
    def of(cls, result: Result, origin: Origin | None = None) -> "WordedResult":
        fields = {name: getattr(result, name) for name in Result.model_fields}
        fields["comparisons"] = list(map(WordedComparison.of, result.comparisons))
        worded = cls.model_construct(**fields)
        worded._origin = origin
        return worded

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """What the user may want to change."""
        return sentences_of(self.notices)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def caveats(self) -> list[str]:
        """Whatever weakens the conclusion."""
        return conclusions.caveats_of(self)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sentence(self) -> str | None:
        """The conclusion with its caveats, ready to print. None without a comparison."""
        return " ".join([*conclusions.against_controls(self), *self.caveats]) if self.comparisons else None

    @property
    def experiment(self) -> Experiment:
        """The experiment that makes this run again. It has the run's tasks, but not its name."""
        if self._origin is None:
            raise InputError("this result was not read from a store; `debate.load` gives one that knows its experiment")
        return self._origin.experiment()

    def _repr_html_(self) -> str:
        summary = summary_of(self)
        return as_html(summary._replace(notes=[*warnings_of(self), *summary.notes]))
