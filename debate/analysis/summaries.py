"""Gives a run's result, either added up from its tally or as the store has kept it. Kept results make `runs` quick."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic_core import from_json

from arc.files import expanded
from arc.metrics import METRICS, bare_name
from arc.stats import interval
from arc.task import digest
from debate.analysis.breakdown import breakdown, by_family, over_seeds
from debate.analysis.comparison import final_look
from debate.analysis.conclusion import against_controls, finding_of
from debate.analysis.notes import notes_on_scores, notices_of, planned_metrics, unfinished_controls
from debate.analysis.rescoring import AS_STORED, Scoring
from debate.analysis.result import ArmTotals, Result, Spent, Standing, VotingRule
from debate.analysis.score_table import Row, total_spend
from debate.analysis.scoring import Scores, shared_names
from debate.analysis.tally import Tally
from debate.models.chat import total_cost
from debate.store.identity import content_hash
from debate.store.records import DEBATE, VOTING
from debate.store.run import Run
from debate.store.store import Store

ROOT = Path(__file__).parents[2]
# All of it, because a list of the files that scoring depends on is soon out of date.
SCORING_CODE = ("arc/*.py", "debate/**/*.py")


def own_result(store: Store, run: Run, scoring: Scoring = AS_STORED) -> Result:
    """Returns a run's result, which depends on no other run."""
    if scoring.changes_to(run):
        return result_of(Tally(store, run, scoring).finished())
    return kept_result(store, run, scoring) or cached_result(store, run, scoring)


def kept_result(store: Store, run: Run, scoring: Scoring = AS_STORED) -> Result | None:
    if store.is_bundle:  # Nothing in a bundle is taken on trust.
        return None
    body = store.one("SELECT body FROM summaries WHERE run = ? AND stamp = ?", run.id, stamp(run, scoring))
    with suppress(ValueError):  # nothing is lost with a damaged one
        return from_body(body, run, scoring) if body else None
    return None


def keep_result(store: Store, run: Run, result: Result | None = None) -> Result:
    """Keeps what `result_of` gave for the run. The store drops it when one of the run's cases changes."""
    result = result or kept_result(store, run) or result_of(Tally(store, run).finished())
    if not result.failed_tasks:  # Their errors are private, and a kept result is also read for others.
        row = run.id, stamp(run, AS_STORED), body_of(result, run)
        with suppress(sqlite3.OperationalError):  # on a full disk the result is still worth having
            store.db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?)", row)
    return result


def cached_result(store: Store, run: Run, scoring: Scoring) -> Result:
    """Scores a run once, and then takes it from the reader's own cache, because reading never changes a store."""
    content = store.file_hash if store.is_bundle else (str(store.folder.absolute()), store.hash_of_cases(run))
    folder = expanded(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "arc-debate"
    file = folder / f"{digest(content, stamp(run, scoring))}.json"
    with suppress(OSError, ValueError):
        return from_body(file.read_text(encoding="utf-8"), run, scoring)
    result = result_of(Tally(store, run, scoring).finished())
    if result.complete and not result.failed_tasks:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(body_of(result, run), encoding="utf-8")
    return result


def body_of(result: Result, run: Run) -> str:
    return result.model_dump_json(exclude={"headline", *described(run, AS_STORED)})


def from_body(body: str, run: Run, scoring: Scoring) -> Result:
    return Result.model_validate(from_json(body) | described(run, scoring))


def stamp(run: Run, scoring: Scoring) -> str:
    """Returns a hash of what a result's figures depend on, apart from the run's cases."""
    private: dict[str, Any] = {"identities": True, "settings": {"prompt_source", "param", "parameters"}}
    unused = dict.fromkeys(("name", "access", "source", "source_texts", "helper_identities"), True)
    asked = scoring.metric_of(run), scoring.metric or run.metric_of_mean or run.metric, scoring.margin or run.margin
    return digest(run.model_dump(mode="json", exclude=unused | {"spec": private}), asked, code_hash())


@cache
def code_hash() -> str:
    files = sorted(file for pattern in SCORING_CODE for file in ROOT.glob(pattern))
    return content_hash(b"".join(file.read_bytes() for file in files))


def result_of(tally: Tally) -> Result:
    run, table, arms = tally.run, tally.table, tally.comparable_arms
    scoring, metric = tally.scoring, tally.metric
    of_mean = bare_name(scoring.metric or run.metric_of_mean or metric)
    stages = table.stages(DEBATE)
    by_round = [standing(rows, [row.scores for row in rows]) for rows in stages]
    expected = [
        expected_standing(rows) if any(row.expected != row.scores for row in rows) else by_seed
        for rows, by_seed in zip(stages, by_round, strict=True)
    ]
    curves = {arm: list(map(expected_standing, table.stages(arm))) for arm in arms if arm != DEBATE}
    last = by_round[-1] if by_round and tally.complete else None
    notes = notes_on_scores(tally)
    comparisons = against_controls(table, run, arms, notes, scoring)
    usages = list(tally.usages.values())
    known = [usage for usage in usages if usage]
    kinds = ("prompt", "completion", "cached", "reasoning")
    return Result(
        run=run.id,
        **described(run, scoring),
        candidate_in=run.entry.search if run.entry else None,
        complete=tally.complete,
        partial=not tally.complete,
        complete_arms=tally.complete_arms,
        tasks=len(run.tasks),
        tasks_done=tally.tasks_done,
        tasks_scored=len(table.final()),
        failed_tasks=tally.faults,
        skipped_tasks=run.skipped,
        metric=bare_name(metric),
        score=last.scores["panel"][of_mean] if last else None,
        interval=last.intervals["panel"][of_mean] if last else None,
        scores=by_round[-1].scores | {"agents": by_round[-1].scores["panel"]} if by_round else None,
        recorded_score=fmean(tally.recorded) if tally.recorded else None,
        trained_on=tally.trained_on,
        calls={"sent": 0, "reused": len(usages), "failed": 0, "retried": 0},
        unreadable=tally.turns["unreadable"],
        turns=dict(tally.turns),
        tokens={kind: sum(getattr(usage, kind) for usage in known) if known == usages else None for kind in kinds},
        tokens_estimated=any(usage.estimated for usage in known),
        cost_estimated=any(usage.estimated and usage.prompt_usd is not None for usage in known),
        cost_usd=total_cost(usages),
        memory_cost_usd=run.memory.cost_usd if run.memory else None,
        memory_tokens=run.memory.tokens if run.memory else None,
        models=[
            model for model in dict.fromkeys([*run.settings.model, *tally.paid_models]) if model in tally.paid_models
        ],
        arms={arm: totals_of(tally, arm) for arm in tally.arms},
        voting_rules=voting_rules(tally),
        by_round=by_round,
        expected_by_round=expected,
        final=expected[-1] if expected else None,
        control_curves=curves,
        debate_curve=expected if curves else [],
        pool=run.pool,
        comparisons=comparisons,
        finding=finding_of(comparisons),
        over_seeds=over_seeds(table, arms, metric),
        look=final_look(run) if run.settings.sequential and tally.complete else None,
        breakdown=breakdown(table, run, arms, metric),
        by_family=by_family(table, arms, metric),
        dynamics=tally.dynamics.by_round(),
        probe=tally.dynamics.probe(),
        calibration=tally.confidences.calibrations(),
        tasks_hash=run.spec.tasks_hash,
        served_by=sorted(tally.served_by),
        rescored=scoring.changes_to(run),
        rows=table.ends(),
        notes=notes,
        unfinished=unfinished_controls(tally),
        notices=notices_of(tally),
        beyond_arms=spent_on(tally, set(tally.usages).difference(*(tally.calls_by_arm[arm] for arm in tally.arms))),
        margin=(scoring.margin or run.margin) / 100,
        planned_metrics=planned_metrics(run),
        tasks_available=run.tasks_available,
    )


def described(run: Run, scoring: Scoring) -> dict[str, Any]:
    """Returns the fields of a result that only describe the run. They are not kept, since they may be withheld."""
    spec = run.spec.but(settings=scoring.settings_of(run))
    provenance = run.provenance.model_copy(update={"compared": scoring.metric_of(run)})
    return {"name": run.name, "settings": spec.settings.as_dict(), "provenance": provenance, "spec": spec}


def voting_rules(tally: Tally) -> list[VotingRule]:
    return [
        VotingRule(
            **dict(vote),
            **dict(spent_on(tally, tally.calls_by_arm[arm])),
            score=tally.table.mean(arm, tally.metric_of_votes),
            is_strongest=arm == tally.strongest,
        )
        for arm, vote in tally.votes.items()
        if tally.strongest
    ]


def totals_of(tally: Tally, arm: str) -> ArmTotals:
    turns = tally.turns_by_arm[arm]
    vote = tally.votes.get(tally.strongest or "") if arm == VOTING else None
    return ArmTotals(
        model=vote.model if vote else None,
        rule=vote.rule if vote else None,
        turns=turns["total"],
        unreadable=turns["unreadable"],
        cut_off=turns["cut_off"],
        **dict(spent_on(tally, tally.calls_by_arm[arm])),
    )


def spent_on(tally: Tally, calls: Iterable[str]) -> Spent:
    usages = [tally.usages[key] for key in sorted(calls)]
    tokens = sum(usage.tokens for usage in usages if usage) if all(usages) else None
    return Spent(tokens=tokens, cost_usd=total_cost(usages))


def expected_standing(rows: Sequence[Row]) -> Standing:
    return standing(rows, [row.expected for row in rows])


def standing(rows: Sequence[Row], by_task: Sequence[Scores]) -> Standing:
    """Averages one stage over the tasks. A score is given only if every task has it at this stage."""
    scores: defaultdict[str, dict[str, float]] = defaultdict(dict)
    intervals: defaultdict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for name in shared_names(by_task):
        who, metric = name.split(".")
        values = [task[name] for task in by_task]
        scores[who][metric] = fmean(values)
        intervals[who][metric] = interval(values, METRICS[metric].lowest)
    return Standing(scores=scores, intervals=intervals, **total_spend(rows))
