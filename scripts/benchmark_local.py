"""Times a whole command on three ordinary tasks with the local engine and with llama.cpp, and gives its floor.

    python scripts/benchmark_local.py [--model SPEC] [--seeds N] [--engine FLAGS]… [--no-compiler]
        [--llama PROGRAM --peer GGUF,SLOTS[,FLAG…]]…

Three agents debate for two rounds, and every reply is 128 tokens long. Each --engine is a run of ours with further
flags, and each --peer one of llama.cpp's server. Start-up and loading are timed. Prefill is the time in which some
prompt is being read, and decoding the rest of the time in which the model works. How well drafts guess depends on
what is sampled, and a shared processor's speed wanders, so the settings take turns, once for each seed.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from llama_server import llama_server

from debate.settings.models import DEFAULT_MODEL

LENGTH, TURNS = 128, 18
WORKLOAD = f"--tasks a699fb00,d43fd935,4258a5f9 --agents 3 --rounds 2 --direct --max-tokens {LENGTH} --json"
TIMING = re.compile(r"(prompt)? eval time = +([\d.]+) ms / +(\d+) tokens")
COUNTS_FILE = "BENCHMARK_COUNTS"


def run_command(program: list[str], flags: str, environment: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, *program, *f"{WORKLOAD} --no-grammar-retry {flags}".split(), "--out", out]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode or json.loads(done.stdout)["tokens"]["completion"] != TURNS * LENGTH:
        raise SystemExit(f"the replies were not all of the fixed length: {done.stderr}")


def time_engine(model: str, flags: str, seed: int, **environment: str) -> dict[str, float]:
    with tempfile.NamedTemporaryFile() as counts:
        start = time.perf_counter()
        flags = f"--model {model} --param min_tokens={LENGTH} --seed {seed} {flags}"
        run_command([__file__], flags, environment | {COUNTS_FILE: counts.name})
        return {"whole": time.perf_counter() - start, **json.loads(Path(counts.name).read_text())}


def command_with_counts() -> int:
    """`python -m debate`, which also writes down its steps' times and their least arithmetic and reading."""
    from debate.cli.main import main
    from debate.models.local.model import LocalModel

    counts: Counter[str] = Counter()
    load = LocalModel.load

    def load_and_count(model: LocalModel) -> Any:
        codec, batch = load(model)
        counts["itemsize"] = 4 if model.weights.dtype == "float32" else 2
        batch.forward = counted(batch.forward, model.weights.file("config.json"), counts)  # type: ignore[method-assign]
        return codec, batch

    LocalModel.load = load_and_count  # type: ignore[assignment]
    status = main()
    Path(os.environ[COUNTS_FILE]).write_text(json.dumps(counts))
    return status


def counted(forward: Any, config: Any, counts: Counter[Any]) -> Any:
    sizes = SimpleNamespace(**json.loads(config.read_text()))
    key_size = sizes.num_key_value_heads * sizes.hidden_size // sizes.num_attention_heads
    layer = sizes.hidden_size * (2 * sizes.hidden_size + 2 * key_size + 3 * sizes.intermediate_size)
    body, head = sizes.num_hidden_layers * layer, sizes.hidden_size * sizes.vocab_size
    cell_bytes = 2 * sizes.num_hidden_layers * key_size * counts["itemsize"]

    def step(feeds: list[Any]) -> None:
        phase = "decoding" if all(feed.sequence.written for feed in feeds) else "prefill"
        positions = [position for feed in feeds for position in feed.positions]
        cells = {(feed.sequence.family, cell) for feed in feeds for cell in feed.sequence.cells}
        attention = 4 * sizes.num_hidden_layers * sizes.hidden_size * sum(positions)
        sampled = sum(1 + len(feed.draft) for feed in feeds if feed.complete)
        counts[f"{phase} flops"] += 2 * body * len(positions) + 2 * head * sampled + attention
        counts[f"{phase} bytes"] += 2 * (body + head) + cell_bytes * len(cells)
        counts["prompt tokens"] += sum(len(feed.tokens) for feed in feeds if not feed.sequence.written)
        start = time.perf_counter()
        forward(feeds)
        counts[phase] += time.perf_counter() - start  # type: ignore[assignment]

    return step


def time_peer(program: str, setting: str, seed: int) -> dict[str, float]:
    gguf, slots, *flags = setting.split(",")
    timings: list[tuple[float, float, int]] = []

    def note(line: str) -> None:
        timings.extend((time.perf_counter(), float(ms) / 1000, int(count)) for _, ms, count in TIMING.findall(line))

    start = time.perf_counter()
    with llama_server(program, gguf, int(slots), *flags, on_line=note) as url:
        ours = f"--model llamacpp/peer --temperature 0.7 --param ignore_eos=true --seed {seed}"
        run_command(["-m", "debate"], ours, {"LLAMACPP_BASE_URL": url})
        whole = time.perf_counter() - start
    # As a request ends, the server logs how long it took to read its prompt, and then how long to write its reply.
    requests = list(zip(timings[::2], timings[1::2], strict=True))
    prefill = covered([(end - writing - reading, end - writing) for (_, reading, _), (end, writing, _) in requests])
    working = covered([(end - writing - reading, end) for (_, reading, _), (end, writing, _) in requests])
    tokens = sum(count for (_, _, count), _ in requests)
    return {"whole": whole, "prefill": prefill, "decoding": working - prefill, "prompt tokens": tokens}


def covered(spans: list[tuple[float, float]]) -> float:
    total, reached = 0.0, -float("inf")
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def measure_machine() -> dict[str, float]:
    """The best operations a second through oneDNN, by the size of a number, and the best bytes read a second."""
    import timeit

    import torch

    from debate.models.local.kernels import PackedLinear, can_pack

    size, memory = 1024, torch.ones(2**28)
    rates = {"bytes": memory.nbytes / min(timeit.repeat(memory.max, number=1, repeat=10))}
    for dtype in filter(can_pack, (torch.float32, torch.bfloat16)):
        rows = torch.randn(size, size, dtype=dtype)
        product = partial(PackedLinear(rows, None), rows)
        rates[f"flops of {dtype.itemsize}"] = 2 * size**3 / min(timeit.repeat(product, number=1, repeat=50))
    return rates


def summary(runs: list[dict[str, float]], first: list[dict[str, float]], rates: dict[str, float]) -> str:
    mean = {name: statistics.mean(run[name] for run in runs) for name in runs[0]}
    wholes = [run["whole"] for run in runs]
    line = (
        f"{mean['whole']:.1f} s ({min(wholes):.1f} to {max(wholes):.1f}), "
        f"{sum(wholes) / sum(run['whole'] for run in first):.2f}× the first; "
        f"prefill {mean['prefill']:.1f} s for {mean['prompt tokens']:,.0f} tokens, decoding {mean['decoding']:.1f} s"
    )
    if flops := rates.get(f"flops of {runs[0].get('itemsize')}"):
        prefill, decoding = (
            max(mean[f"{phase} flops"] / flops, mean[f"{phase} bytes"] / rates["bytes"])
            for phase in ("prefill", "decoding")
        )
        line += f"; floors at {flops / 1e9:.0f} GFLOP/s and {rates['bytes'] / 1e9:.1f} GB/s: "
        line += f"{prefill:.1f} s and {decoding:.1f} s"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a model of Llama's architecture")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--engine", action="append", metavar="FLAGS", help="default: one run without further flags")
    parser.add_argument("--no-compiler", action="store_true", help="also time the first --engine without C routines")
    parser.add_argument("--llama", metavar="PROGRAM", help="llama-server")
    parser.add_argument("--peer", action="append", default=[], help="the weights, from scripts/write_gguf.py")
    args = parser.parse_args()
    timers = {f"engine {flags}": partial(time_engine, args.model, flags) for flags in args.engine or [""]}
    if args.no_compiler:
        timers["engine without a compiler"] = partial(next(iter(timers.values())), CC="false")
    timers |= {f"llama.cpp {setting}": partial(time_peer, args.llama, setting) for setting in args.peer}
    runs: defaultdict[str, list[dict[str, float]]] = defaultdict(list)
    rates = measure_machine()
    for seed in range(args.seeds):
        for name, timer in timers.items():
            runs[name].append(timer(seed))
            print(f"Seed {seed}, {name}: {runs[name][-1]['whole']:.1f} s", file=sys.stderr)
            rates = {kind: max(rate, rates[kind]) for kind, rate in measure_machine().items()}
    for name, own in runs.items():
        print(f"{name}: {summary(own, next(iter(runs.values())), rates)}")


if __name__ == "__main__":
    sys.exit(command_with_counts()) if COUNTS_FILE in os.environ else main()
