"""Times the local engine against the loops of transformers on the same prompts, with replies of one fixed length.

    python scripts/benchmark_library.py [--model SPEC] [--random-weights] [--loop NAME]…

Loading is not timed, and each loop is warmed up first. It runs on a GPU where there is one.
"""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from arc.selection import select_tasks
from debate.models.chat import Message
from debate.models.local import sequence
from debate.models.local.weights import Weights
from debate.running.recorder import Watcher
from debate.running.session import session
from debate.settings.experiment import Experiment
from debate.settings.models import DEFAULT_MODEL
from debate.settings.options import Options

Rounds = list[list[list[dict[str, str]]]]
AGENTS, ROUNDS = 3, 2
LOOPS = ("pipeline", "generate", "static", "generate_batch")


async def hold(**settings: Any) -> tuple[float, Rounds]:
    """The debate's seconds, and each round's conversations."""
    experiment = Experiment(agents=AGENTS, rounds=ROUNDS, direct=True, grammar_retry=False, temperature=0.7, **settings)
    with tempfile.TemporaryDirectory() as out:
        async with session([experiment], Options(out=Path(out), concurrency=64)) as ready:
            [model], run = ready.setups[0].models.values(), ready.setups[0].run
            await model.model.reply(model.request([Message(role="user", text="Hello")], max_tokens=2), seed=0)
            start = time.perf_counter()
            [result] = await ready.run(Watcher())
            seconds = time.perf_counter() - start
            if result.tokens["completion"] != result.turns["total"] * settings["max_tokens"]:
                raise SystemExit(f"the replies were not all of the fixed length: {result.stopped or result.tokens}")
            debates = [case.debate for task in run.tasks for case in ready.store.cases(run, task)]
            keys = [[turn.calls[0].key for debate in debates for turn in debate.in_round(n + 1)] for n in range(ROUNDS)]
            asked = [[ready.store.request(key).messages for key in round] for round in keys]
    return seconds, [[[{"role": m.role, "content": m.text} for m in chat] for chat in round] for round in asked]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_library(loop: str, weights: Weights, rounds: Rounds, length: int) -> float:
    network, tokenizer = weights.network(), weights.load("AutoTokenizer", padding_side="left")
    fixed: dict[str, Any] = {"max_new_tokens": length, "min_new_tokens": length, "do_sample": True, "temperature": 0.7}
    pipeline = transformers.pipeline("text-generation", network, tokenizer=tokenizer, device=network.device)
    pipeline("Hello", max_new_tokens=2)
    if loop == "pipeline":
        return timed(lambda: [pipeline(chat, **fixed) for round in rounds for chat in round])
    if loop == "generate_batch":
        config = transformers.GenerationConfig(max_new_tokens=length, do_sample=True, temperature=0.7, eos_token_id=-1)
        prompts = [tokenizer.apply_chat_template(round, add_generation_prompt=True)["input_ids"] for round in rounds]
        return timed(lambda: [network.generate_batch(each, config) for each in prompts])
    rendered = {"add_generation_prompt": True, "padding": True, "return_tensors": "pt"}
    batches = [tokenizer.apply_chat_template(round, **rendered).to(network.device) for round in rounds]
    if loop == "static":
        fixed["cache_implementation"] = "static"
    return timed(lambda: [network.generate(**batch, **fixed).tolist() for batch in batches])


def save_with_random_weights(source: str, folder: str) -> None:
    """Saves a model of the same sizes and with the same tokenizer. Its replies are noise, so no draft is ever right."""
    weights = Weights.find(source)
    torch.manual_seed(0)
    with torch.device(weights.device):
        network = transformers.AutoModelForCausalLM.from_config(weights.load("AutoConfig"))
    network.save_pretrained(folder)
    weights.load("AutoTokenizer").save_pretrained(folder)


def compare(source: str, tasks: int, length: int, loops: list[str]) -> None:
    task_ids = [task.id for task in select_tasks()[:tasks]]
    settings = {"model": f"hf/{source}", "tasks": task_ids, "max_tokens": length, "param": {"min_tokens": length}}

    def report(name: str, seconds: float) -> None:
        print(f"{name:28}{seconds:7.1f} s {seconds / ours:6.2f}× the engine's time", flush=True)

    ours, rounds = asyncio.run(hold(**settings))
    report("engine", ours)
    sequence.Sequence.draft = lambda self, least_chance: []  # type: ignore[method-assign]
    report("engine without drafting", asyncio.run(hold(**settings))[0])
    for loop in loops:
        report(loop, time_library(loop, Weights.find(source), rounds, length))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--random-weights", action="store_true", help="take only the model's config and tokenizer")
    parser.add_argument("--tasks", type=int, default=2, help="how many of the ten default tasks")
    parser.add_argument("--length", type=int, default=96, help="tokens in each reply")
    parser.add_argument(
        "--loop",
        action="append",
        choices=LOOPS,
        help="pipeline takes a call at a time, and generate a round at once; static is generate with a static cache "
        "(default: all)",
    )
    args = parser.parse_args()
    source = args.model.removeprefix("hf/")
    with tempfile.TemporaryDirectory() as folder:
        if args.random_weights:
            save_with_random_weights(source, folder)
        compare(folder if args.random_weights else source, args.tasks, args.length, args.loop or list(LOOPS))


if __name__ == "__main__":
    main()
