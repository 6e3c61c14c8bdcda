"""Gives a search as users get it in Python and in JSON."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from arc import InputError
from debate.analysis.search_result import SearchResult
from debate.display.documents import as_html
from debate.display.search_sections import answer_of_search, race_section, racer_names
from debate.reading.origin import Origin, experiment_of
from debate.reading.worded import WordedResult
from debate.settings.experiment import Experiment
from debate.store.store import Store

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Search:
    """Holds the outcome of a search. Check `complete` before using it."""

    id: str
    """The id by which `show`, `export` and `rm` find the search."""
    complete: bool
    """Whether the winner's test has ended."""
    winner: Experiment | None = field(repr=False)
    """The winning method. It names no tasks."""
    confirmation: WordedResult | None = field(repr=False)
    """The winner's run on the test half, against voting. Its `headline` is the winner's score."""
    race_cost_usd: float | None
    """What the race cost."""
    cost_usd: float | None
    """What the race and the test cost together, with each call counted once."""
    sentence: str
    """The conclusion, ready to print."""
    file: Path | None
    """The config file that holds the winner."""
    stopped: str | None
    """Why the search stopped, if it is incomplete."""
    calls: dict[str, int]
    """How many calls this command `sent` and `retried`, and how many `failed`."""
    figures: SearchResult = field(repr=False)

    @classmethod
    def of(
        cls,
        result: SearchResult,
        folder: Path,
        winner: Experiment | None,
        file: Path | None,
        calls: Counter[str],
        stopped: str,
    ) -> Self:
        return cls(
            id=result.id,
            complete=result.is_complete,
            winner=winner,
            confirmation=WordedResult.of(result.test, Origin(folder, result.test.run)) if result.test else None,
            race_cost_usd=result.race_spend.cost_usd,
            cost_usd=result.spend.cost_usd,
            sentence=" ".join(answer_of_search(result)),
            file=file,
            stopped=stopped or None,
            calls={kind: calls[kind] for kind in ("sent", "failed", "retried")},
            figures=result,
        )

    @property
    def candidates(self) -> "pd.DataFrame":
        """Each candidate's `run`, `exit`, `tasks`, spend and `race_score`, which only decided the race."""
        import pandas as pd

        return pd.DataFrame(candidate_records(self.figures))

    def as_json(self) -> dict[str, Any]:
        of_the_command = {"winner_file": self.file and str(self.file), "calls": self.calls, "stopped": self.stopped}
        return search_as_json(self.figures) | of_the_command

    def _repr_html_(self) -> str:
        return as_html(race_section(self.figures))


def on_any_tasks(experiment: Experiment) -> Experiment:
    return experiment.model_copy(update={"data": None, "split": None, "n_data": None, "tasks": ()})


def stored_search(store: Store, result: SearchResult) -> Search:
    """Returns a search as a store has it. Its `winner` is None if that needs code which the store does not hold."""
    winner = None
    with suppress(InputError):
        winner = on_any_tasks(experiment_of(store, store.run(result.winner.run))) if result.winner else None
    return Search.of(result, store.folder.absolute(), winner, None, Counter(), "")


def candidate_records(result: SearchResult) -> list[dict[str, Any]]:
    return [
        {
            "run": racer.run,
            "candidate": name,
            "exit": racer.exit,
            "tasks": racer.tasks,
            "race_score": racer.score,
            "cost_usd_per_task": racer.cost_usd,
            "tokens_per_task": racer.tokens,
            "settings": racer.settings,
        }
        for racer, name in zip(result.racers, racer_names(result.racers)[1], strict=True)
    ]


def search_as_json(result: SearchResult) -> dict[str, Any]:
    spends = {"race_": result.race_spend, "full_sweep_": result.sweep_spend, "": result.spend}
    return {
        "search": result.id,
        "complete": result.is_complete,
        "winner": result.winner and result.winner.settings,
        "confirmation": result.test and WordedResult.of(result.test).model_dump(),
        "candidates": candidate_records(result),
        **{f"{part}{unit}": value for part, spend in spends.items() for unit, value in spend._asdict().items()},
        "sentence": " ".join(answer_of_search(result)),
    }
