"""Checks that the finding is fair, on simulated agents whose true effect is known. docs/benchmarks.md has more.

    python scripts/benchmark_fairness.py [--effort 1] [--only TEXT]

--effort scales the number of runs, and --only takes the cases with that text in their names. Everything is seeded. It
prints a Markdown table for each group of cases, and exits with 1 if a target is missed.
"""

import argparse
import gc
import math
import random
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean
from typing import NamedTuple

from fairness_cases import SWEEPS, WITH_A_GAIN, WITHOUT_A_GAIN
from simulation import METRIC, SELDOM, Simulation, comparisons_of, final_rows, play

from debate.analysis.comparison import Comparison
from debate.analysis.conclusion import finding_of
from debate.analysis.score_table import ScoreTable
from debate.analysis.transcript import with_votes
from debate.store.records import Case, Receipt, Vote, holds_samples
from debate.verdicts.voting_rules import Count, Sample

REDRAWN_PER_RUN = 25


class Measured(NamedTuple):
    runs: int
    runs_that_beat_voting: int
    beats_voting: float
    """The share of the redrawn runs."""
    difference: float
    spend: float
    """The strongest rule's over the method's, in the run where they are furthest apart and the rule could go on."""
    bank: float
    """What the dearest model's samples cost, over the method's spend."""


def measure(name: str, simulation: Simulation, tasks: int, runs: int) -> Measured:
    """Plays whole runs, and then draws many more runs from their tasks, which is far quicker than playing them."""
    gc.set_threshold(SELDOM)
    leads: list[Comparison] = []
    every, spends, banks, rng = [], [1.0], [], random.Random(name)
    for number in range(runs):
        setup = simulation.setup(tasks, f"{name} {number}")
        cases = play(setup)
        rows = [final_rows(setup.run, task, cases[task.id]) for task in setup.tasks]
        leads.append(comparisons_of(setup.run, rows)[0])
        played = [case for of_a_task in cases.values() for case in of_a_task]
        banks.append(dearest_bank(played))
        table = ScoreTable(row for of_a_task in rows for row in of_a_task)
        votes = {vote.arm: vote for vote in setup.run.votes}
        if not all(has_stopped(votes[table.highest(list(votes), METRIC)], case) for case in played):
            spends.append(leads[-1].spend_ratio or 0.0)
        every += rows
    redrawn = [comparisons_of(setup.run, rng.sample(every, tasks)) for _ in range(REDRAWN_PER_RUN * runs)]
    return Measured(
        runs=runs,
        runs_that_beat_voting=sum(lead.outcome == "higher" for lead in leads),
        beats_voting=fmean(finding_of(each) == "beats_voting" for each in redrawn),
        difference=fmean(lead.difference for lead in leads),
        spend=max(spends, key=lambda ratio: abs(ratio - 1)),
        bank=fmean(banks),
    )


def has_stopped(vote: Vote, case: Case) -> bool:
    count = Count(vote.rule)
    for turn in with_votes(case, {vote.arm: vote})[vote.arm].turns:
        count.add(turn.model, Sample.of(turn))
    return count.has_stopped


def dearest_bank(cases: list[Case]) -> float:
    spends: Counter[str] = Counter()
    for case in cases:
        spends.update({name: dollars(arm.calls) for name, arm in case.arms.items() if holds_samples(name)})
    return max(spends.values()) / sum(dollars(case.debate.calls) for case in cases)


def dollars(calls: Iterable[Receipt]) -> float:
    return sum(call.usage.cost_usd or 0.0 for call in calls if call.usage)


def bank_of_a_sweep(name: str, simulations: list[Simulation], tasks: int) -> float:
    """Returns what the samples of all these runs cost together, over those of the run with the dearest method."""
    runs = [[case for cases in play(each.setup(tasks, name)).values() for case in cases] for each in simulations]
    banks = [
        {call.key: call for case in cases for arm in filter(holds_samples, case.arms) for call in case.arms[arm].calls}
        for cases in runs
    ]
    spends = [sum(dollars(case.debate.calls) for case in cases) for cases in runs]
    together = {key: call for bank in banks for key, call in bank.items()}
    return dollars(together.values()) / dollars(banks[spends.index(max(spends))].values())


def missed_targets(found: Measured, has_a_gain: bool) -> list[str]:
    checks = {
        "beats voting": not has_a_gain and found.beats_voting > 0.05,
        "seldom finds the gain": has_a_gain and found.beats_voting < 0.85,
        "the spend differs": abs(found.spend - 1) > 0.05,
        "the samples are dear": found.bank > 2,
    }
    return [fault for fault, is_found in checks.items() if is_found]


class Group(NamedTuple):
    title: str
    cases: dict[str, Simulation]
    tasks: int
    runs: int
    has_a_gain: bool


GROUPS = [
    Group("No turn is better than a sample", WITHOUT_A_GAIN, tasks=100, runs=10, has_a_gain=False),
    Group("The method leads by about 15 points", WITH_A_GAIN, tasks=200, runs=5, has_a_gain=True),
]
HEADER = "| Case | `beats_voting` | In played runs | Difference | Spend | Samples |\n|---|---|---|---|---|---|"


def row_of(name: str, found: Measured) -> str:
    cells = [name, f"{found.beats_voting:.1%}", f"{found.runs_that_beat_voting} of {found.runs}"]
    cells += [f"{100 * found.difference:+.1f}", f"{found.spend:.2f}", f"{found.bank:.2f}"]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--only", default="")
    given, missed = parser.parse_args(), 0
    if not any(given.only in name for name in [*WITHOUT_A_GAIN, *WITH_A_GAIN, *SWEEPS]):
        parser.error(f"no case has {given.only!r} in its name")
    with ProcessPoolExecutor() as pool:
        for group in GROUPS:
            print(f"\n{group.title}\n\n{HEADER}")
            size = group.tasks, max(2, math.ceil(given.effort * group.runs))
            chosen = {name: case for name, case in group.cases.items() if given.only in name}
            jobs = {name: pool.submit(measure, name, case, *size) for name, case in chosen.items()}
            for name, job in jobs.items():
                faults = missed_targets(job.result(), group.has_a_gain)
                missed += bool(faults)
                print(row_of(name, job.result()), *([f"MISSED: {', '.join(faults)}"] if faults else []), flush=True)
        print("\n| Sweep | Its samples, over the dearest method's |\n|---|---|")
        sweeps = {
            name: pool.submit(bank_of_a_sweep, name, runs, 100) for name, runs in SWEEPS.items() if given.only in name
        }
        for name, sweep in sweeps.items():
            is_dear = sweep.result() > 1.1
            missed += is_dear
            print(f"| {name} | {sweep.result():.2f} |", *["MISSED"] * is_dear)
    return int(missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
