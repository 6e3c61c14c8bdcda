"""Times every command that users call on a large store, in CPU seconds and peak memory.

    python scripts/benchmark_commands.py [--tasks 200] [--against CHECKOUT] [--keep FOLDER] [--only WORDS]

The store holds ten runs with controls on ARC tasks. Its replies are scripted: 2 to 8 KB of words, and a program.
A second store holds 42 runs on 20 tasks, for the figures and the report, and a third holds a search.
With --against, another checkout makes a store of its own and is timed in the same way.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import debate

ROOT = Path(__file__).resolve().parents[1]
WORDS = "the a grid row column cell colour object moves left right up down is becomes so each".split()
BODIES = ["grid", "grid[::-1]", "[row[::-1] for row in grid]", "[list(row) for row in zip(*grid)]", "grid[:3]"]


class Wordy:
    """Stands in for a model, and replies at once."""

    identity = "wordy"

    async def reply(self, request: debate.Request, seed: int) -> debate.Reply:
        rng = random.Random(seed)
        prose = " ".join(rng.choices(WORDS, k=rng.randint(400, 1600)))
        text = f"{prose}\n```python\ndef solve(grid):\n    return {rng.choice(BODIES)}\n```"
        prompt = sum(len(message.text) for message in request.messages) // 3
        return debate.Reply(text=text, usage=debate.Usage(prompt=prompt, completion=len(text) // 4))


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def commands(tasks: int) -> dict[str, str]:
    """Returns each command by its name, in the order in which they depend on each other."""
    model = f"--model {Path(__file__).resolve()}:Wordy --price 1,4 --data arc1/evaluation"
    replayed = f"--model recorded/submission.json@0.1 --data arc1/evaluation --n-data {tasks}"
    shared = f"{model} --n-data {tasks} --controls"
    many = "--protocol debate,aggregate,mixture,summarised,reconcile,vote,evolve --agents 2,3,4 --temperature 0.5,1"
    sweep = f"debate sweep {shared} --protocol debate,aggregate,mixture,summarised,reconcile --agents 2,3 --name all"
    search = f"debate search {model} --n-data {tasks // 4} --max-tokens 3000 --at-cost 0.1 --max-cost 500 --out race"
    run = "all:agents=3,protocol=debate"
    return {
        "the sweep, the first time": sweep,
        "the finished sweep again": sweep,
        "its dry run": f"{sweep} --dry-run",
        "the dry run of a further round": f"debate {shared} --agents 3 --rounds 3 --dry-run",
        "runs": "debate runs",
        "show RUN": f"debate show {run}",
        "show RUN TASK": f"debate show {run} {debate_task(tasks)}",
        "compare": f"debate compare {run} all:agents=3,protocol=mixture",
        "table": "debate table",
        "graph": f"debate graph {run}",
        "export, jsonl": f"debate export {run} --format jsonl --to turns.jsonl",
        "export, kaggle": f"debate export {run} --format kaggle --to submission.json",
        "export, bundle": "debate export --format bundle --to all.bundle",
        "import of the bundle": "debate import all.bundle --out imported",
        "merge with nothing new": "debate merge runs --out imported",
        "runs on the bundle, the first time": "debate runs --out all.bundle",
        "runs on the bundle again": "debate runs --out all.bundle",
        "rename": f"debate rename {run} main --out imported",
        "rm --replies": "debate rm main --replies --out imported",
        "protocols": "debate protocols",
        "plots": "plots",
        "plots report": "plots report",
        "a vote of recorded attempts": f"debate {replayed} --protocol vote --agents 2 --out replayed",
        "search: its dry run": f"{search} --dry-run",
        "search: the first time": search,
        "search: finished, again": search,
        "search: runs": "debate runs --out race",
        "search: plots report": "plots report --out race",
        "solve": f"debate solve {ROOT / 'examples/new_task.json'} --config race/winner.toml --out race",
        "42 runs: the sweep": f"debate sweep {model} --n-data 20 --control voting {many} --out many",
        "42 runs: plots": "plots --out many",
        "42 runs: plots report": "plots report --out many",
    }


def debate_task(tasks: int) -> str:
    from arc.selection import select_tasks

    return select_tasks("arc1/evaluation", tasks, (), None)[0].id


def measure(line: str, checkout: Path, folder: Path) -> Cost:
    """Runs a command of that checkout in the folder. Nothing is cached for it outside that folder."""
    if line.startswith("debate import"):
        shutil.rmtree(folder / "imported", ignore_errors=True)
    if line.endswith("--to all.bundle"):
        shutil.rmtree(folder / "cache", ignore_errors=True)
    environment = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(folder / "cache")}
    with (folder / "output").open("w+") as output:
        command = [sys.executable, "-m", *line.split()]
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, status, used = os.wait4(child.pid, 0)
        if status:
            output.seek(0)
            raise SystemExit(f"{line} failed:\n{output.read()[-2000:]}")
    return Cost(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--against", type=Path, help="another checkout, such as the last release")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the stores, so that --only can use them")
    parser.add_argument("--only", default="", help="time only the commands whose names hold one of these words")
    args = parser.parse_args()
    checkouts = {"ours": ROOT} | ({"theirs": args.against.resolve()} if args.against else {})
    with tempfile.TemporaryDirectory() as scratch:
        folders = {side: (args.keep or Path(scratch)).resolve() / side for side in checkouts}
        for folder in folders.values():
            folder.mkdir(parents=True, exist_ok=True)
        for name, line in commands(args.tasks).items():
            if any(word in name for word in args.only.split(",")):
                ours, *others = (measure(line, checkouts[side], folders[side]) for side in checkouts)
                row = f"{name:36} {ours.seconds:6.1f} s {ours.megabytes:5.0f} MB"
                for theirs in others:
                    row += f"   against {theirs.seconds:6.1f} s {theirs.megabytes:5.0f} MB"
                    row += f"   {theirs.seconds / ours.seconds:4.1f} times as fast"
                print(row, flush=True)


if __name__ == "__main__":
    main()
