"""Makes the rows of the three data frames, which hold runs, tasks and turns."""

from collections.abc import Iterator
from typing import Any

from arc import Grid
from arc.fresh.names import read_id
from debate.analysis.result import Result
from debate.analysis.score_table import OPENING
from debate.analysis.transcript import Transcript
from debate.display.conclusions import caveats_of
from debate.display.phrases import as_text
from debate.models.chat import total_cost
from debate.reading.unmasking import unmasked
from debate.store.records import DEBATE, Turn
from debate.store.spec import flat

Row = dict[str, Any]


def run_row(result: Result) -> Row:
    """Returns a run's row. An incomplete run has no scores in it, so that none is averaged in unnoticed.

    - `run`, `name`, `created`: The run's id, its name and its date. Each setting and parameter has a column too.
    - `complete`, `tasks`, `skipped`: Whether the run has finished, its finished tasks, and those that it left out.
    - `candidate_in`: The search in whose race the run was a candidate. Such a run's score is biased.
    - `metric`, `pool`: The metric of the row's scores, and the rounds from which the verdict chose.
    - `expected_score`, `expected_score_low`, `expected_score_high`: The headline score with its 95% interval.
    - `verdict_score`, `verdict_score_low`, `verdict_score_high`: The same with ties broken by the seed.
    - `score`, `score_low`, `score_high`: The mean of the panel's own agents, without helpers.
    - `copy_input`: The score for returning the test input unchanged.
    - `against`, `compared`: The baseline, which is voting or else the first other control, and the metric of the test.
    - `difference`, `difference_low`, `difference_high`: The method's score minus the baseline's, with its interval.
    - `p_value`, `p_uncorrected`: The p-value with and without the correction for several tests.
    - `finding`, `caveats`: The conclusion, and the sentences that weaken it.
    - `trained_on`: The number of scored tasks on which a model was fine-tuned.
    - `turns`, `unreadable`, `cost_usd`: The totals of all arms together.
    - `debate_cost_usd`, `debate_tokens`: What the method spent, without its controls.
    """
    final = result.by_round[-1] if result.complete and result.by_round else None
    row: Row = {"complete": result.complete, "tasks": result.tasks_done, "skipped": len(result.skipped_tasks)}
    row |= {"candidate_in": result.candidate_in, "pool": result.pool, "metric": result.metric}
    low, high = result.interval or (None, None)
    row |= {"score": result.score, "score_low": low, "score_high": high}
    expected = result.final if final else None
    for column, standing, who in (
        ("verdict_score", final, "verdict"),
        ("expected_score", expected, result.score_name.partition(".")[0]),
    ):
        low, high = standing.intervals[who][result.metric] if standing else (None, None)
        score = standing and standing.scores[who][result.metric]
        row |= {column: score, f"{column}_low": low, f"{column}_high": high}
    debate = result.arms.get(DEBATE)
    control = result.comparisons[0] if result.comparisons else None
    low, high = control.interval if control else (None, None)
    row |= {
        "copy_input": final and final.scores["copy_input"][result.metric],
        "trained_on": len(result.trained_on),
        "against": control and control.second.name,
        "compared": control and control.metric,
        "difference": control and control.difference,
        "difference_low": low,
        "difference_high": high,
        "p_value": control and control.p_adjusted,
        "p_uncorrected": control and control.p_value,
        "finding": result.finding,
        "caveats": " ".join(caveats_of(result)),
        "turns": result.turns["total"],
        "unreadable": result.unreadable,
        "cost_usd": result.cost_usd,
        "debate_cost_usd": debate and debate.cost_usd,
        "debate_tokens": debate and debate.tokens,
        "created": result.provenance.created,
    }
    settings = {
        f"parameters.{name}" if name in row.keys() | {"run"} and name not in result.settings else name: value
        for name, value in flat(result.settings).items()
    }
    settings = {name: as_text(value) if isinstance(value, list | dict) else value for name, value in settings.items()}
    return {"run": result.run, "name": result.name, **settings} | row


def task_rows(result: Result) -> Iterator[Row]:
    """Returns the last stage of the table of scores. A task without solutions, or the planted peer, has no scores.

    - `run`, `name`, `skipped`: The run's id, its name, and the number of tasks that it left out.
    - `arm`, `task`, `family`: The arm, the task's id, and the family of a generated task.
    - `expected.verdict.exact`, …: The final answer's score in each metric, with ties at their expected value.
    - `verdict.exact`, …: The same with ties broken by the seed.
    - `agents.soft`, `panel.soft`, `copy_input.soft`, …: The agents' mean with and without helpers, and the score for
      copying the input.
    - `turns`, `waves`: The numbers of turns and of waves.
    - `unreadable`, `prose`, `by_helpers`: How many of the turns were unreadable, in prose, or taken by helpers.
    - `returned`, `ended`: Whether the protocol returned its answer, and why it ended.
    - `tokens`, `cost_usd`: What one repeat spent on the task.
    """
    for row in result.rows:
        if row.stage == OPENING or row.arm not in result.arms:
            continue
        yield {
            **{"run": result.run, "name": result.name, "arm": row.arm, "task": row.task},
            **({"family": fresh.family} if (fresh := read_id(row.task)) else {}),
            **row.scores,
            **{f"expected.{name}": score for name, score in row.expected.items() if name.startswith("verdict.")},
            **{name: row.counts.get(name, 0) for name in ("turns", "unreadable", "prose", "by_helpers", "waves")},
            **{"returned": "returned" in row.counts, "ended": "; ".join(row.endings) or None},
            **{"tokens": row.tokens, "cost_usd": row.cost_usd, "skipped": len(result.skipped_tasks)},
        }


def turn_rows(case: Transcript, with_replies: bool) -> Iterator[Row]:
    """Returns a row for each turn. Arms share calls, so count each value of `call` once when you add up costs.

    - `run`, `name`, `skipped`: The run's id, its name, and the number of tasks that it left out.
    - `arm`, `task`, `test`, `seed`: The arm and the transcript to which the turn belongs.
    - `round`, `wave`, `seat`: The turn's place in it.
    - `model`, `role`, `helper`, `sees`: Who took the turn, and how much of the task they saw.
    - `reads`, `labels`: The turns that the agent read, and their labels.
    - `prose`, `unreadable`, `steps`: Whether it was in prose, whether it gave no answer, and its number of tool steps.
    - `returned`, `ended`: Whether the protocol returned this turn, and why the protocol ended.
    - `call`, `reply`: The key of its first call, and with `replies=True` the reply's text.
    """
    case = unmasked(case)
    place = {"run": case.run.id, "name": case.run.name}
    for arm, debate in case.arms.items():
        for turn in [*debate.planted_answers, *debate.turns]:
            row: Row = place | {"arm": arm, "task": case.task.id, "test": case.tests[0], "seed": case.seed}
            row |= {"round": turn.round, "seat": turn.seat, "model": turn.model, "role": turn.role}
            row |= {"wave": turn.wave, "helper": turn.helper, "sees": turn.sees, "prose": turn.is_prose}
            row |= {"call": turn.receipts[0].key if turn.receipts else None, "reads": list(map(tuple, turn.reads))}
            row |= {
                "labels": turn.labels,
                "returned": turn.id in (debate.returned or ()),
                "ended": debate.ended or None,
            }
            row |= {"unreadable": turn.is_unreadable, "steps": len(turn.steps)} | outcome_of(turn, case.solutions)
            row["skipped"] = len(case.run.skipped)
            if with_replies:
                row["reply"] = case.reply(turn.calls[0]).text if turn.calls else None
            yield row


def outcome_of(turn: Turn, solutions: list[Grid] | None) -> Row:
    """Returns the fields of a turn that the data frame and the exports share.

    - `ending`, `read_by`: How the reply ended, and how its answer was extracted.
    - `answer`, `program`, `training_pairs_passed`: The grids, any program, and how many training pairs it passed.
    - `correct`: Whether the grids are the solutions. It is null for a turn that is not scored.
    - `confidence_stated`, `confidence_probability`, `confidence_per_token`: The confidence that the agent stated, and
      those from its tokens' probabilities.
    - `prompt_tokens`, `completion_tokens`, `cached_tokens`, `reasoning_tokens`, `cost_usd`: The turn's spend.
    """
    usages = [call.usage for call in turn.receipts]
    answer = None if turn.is_prose else turn.answer
    fresh = answer if turn.read_by else None
    scorable = solutions is not None and turn.ending != "failed" and turn.is_scored
    return {
        "ending": turn.ending,
        "read_by": turn.read_by,
        "answer": answer and answer.grids,
        "program": answer and answer.program,
        "training_pairs_passed": answer.passed if answer and answer.program else None,
        "correct": bool(answer and answer.grids == solutions) if scorable else None,
        **{f"confidence_{source}": getattr(fresh, source, None) for source in ("stated", "probability", "per_token")},
        **{
            f"{kind}_tokens": None if None in usages else sum(getattr(usage, kind) for usage in usages)
            for kind in ("prompt", "completion", "cached", "reasoning")
        },
        "cost_usd": total_cost(usages),
    }
