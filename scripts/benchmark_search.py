"""Measures what a search's race costs and how often it finds the best candidate, with simulated agents.

    python scripts/benchmark_search.py

Each world's candidates play a pool of tasks once, through the real scheduler. The real rule is then replayed on many
seeded draws from that pool, and the pool's own means are the truth. A few whole searches, with a store, check that the
replay makes the same decisions for the same dollars. It takes about five minutes of one core.
"""

import gc
import logging
import math
from statistics import fmean, stdev

import numpy as np
from search_worlds import NO_EFFECT, NOT_TUNED_ON, RULES, TUNED_ON, Pool, World, tasks_of
from simulation import SELDOM

from arc.selection import in_drawn_order
from arc.task import half_of

POOL, DEV_TASKS, DRAWS = 600, 400, 300
CHECKED, TASKS_CHECKED = ("24 candidates", "a dear one wins", "few tasks solved"), 200
NULL_SEARCHES, NULL_TASKS, NULL_POOL = 60, 100, 1500


def measure(pool: Pool, draws: int, tasks: int = DEV_TASKS) -> dict[str, tuple[float, float]]:
    """Returns each rule's share of hits and its mean dollars. All rules get the same draws."""
    orders = np.random.default_rng(2).integers(len(pool.scores), size=(draws, tasks)).tolist()
    figures = {}
    for name, rule in RULES.items():
        outcomes = [pool.race(order, *rule) for order in orders]
        hits = fmean(pool.is_a_hit(each.winner) for each in outcomes)
        figures[name] = hits, fmean(each.dollars for each in outcomes)
    return figures


def check_replay(world: World, pool: Pool, seed: str, count: int) -> None:
    """Runs a whole search on the first tasks of a pool, and raises if its replay differs."""
    tasks = tasks_of(seed, count)
    search = world.search(tasks)
    order = [tasks.index(task) for task in in_drawn_order(tasks) if half_of(task) == "dev"]
    replayed = pool.race(order, *RULES["ours"])
    racers, winner = sorted(search.figures.racers, key=lambda racer: racer.entry.number), search.figures.winner
    assert [racer.tasks for racer in racers] == replayed.stays
    assert (winner and winner.entry.number) == replayed.winner
    assert math.isclose(search.race_cost_usd or 0, replayed.dollars)


def without_an_effect(searches: int, tasks: int, pool: int) -> None:
    """Runs whole searches on tasks of their own, where no candidate is better than voting."""
    known = Pool(NO_EFFECT, tasks_of("truth", pool)).scores
    true, findings, in_the_test, in_the_race = known.mean(axis=0), 0, [], []
    for number in range(searches):
        search = NO_EFFECT.search(tasks_of(f"null {number}", tasks))
        winner, test = search.figures.racers[0], search.confirmation
        assert test and test.headline and winner.score is not None
        findings += test.finding == "beats_voting"
        in_the_test.append(test.headline.score - true[winner.entry.number])
        in_the_race.append(winner.score - true[winner.entry.number])
    print(f"\nWith no true effect, {findings} of {searches} searches found beats_voting.")
    for name, errors in (("held-out score", in_the_test), ("score in the race", in_the_race)):
        error = math.hypot(stdev(errors) / math.sqrt(searches), known.std(axis=0).mean() / math.sqrt(pool))
        print(f"The winner's {name} is off by {100 * fmean(errors):+.1f} points (standard error {100 * error:.1f}).")


def main() -> None:
    gc.set_threshold(SELDOM)
    logging.getLogger("debate").setLevel(logging.ERROR)  # Small searches warn that they are small.
    print("| World | " + " | ".join(RULES) + " | AgentOpt's dollars over ours |")
    for name, world in (TUNED_ON | NOT_TUNED_ON).items():
        pool = Pool(world, tasks_of(name, POOL))
        figures = measure(pool, DRAWS)
        swept = figures["sweep"][1]
        cells = [f"{hits:.0%} for ${dollars:.2f} ({dollars / swept:.1%})" for hits, dollars in figures.values()]
        print(f"| {name} | {' | '.join(cells)} | {figures['AgentOpt'][1] / figures['ours'][1]:.2f} |", flush=True)
        if name in CHECKED:
            check_replay(world, pool, name, TASKS_CHECKED)
    print(f"In {len(CHECKED)} whole searches, the replay gave the same decisions and the same dollars.")
    without_an_effect(NULL_SEARCHES, NULL_TASKS, NULL_POOL)


if __name__ == "__main__":
    main()
