"""Writes a store with a released checkout, for the tests that every later version opens it.

    git worktree add ../released COMMIT
    python tests/stores/write_store.py ../released tests/stores/format_N.tar.xz N

The archive holds the working folder: the store, the files that its commands name, and released.json with each command
and what that version printed. The replies are scripted, so the scores mean nothing.
"""

import json
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "tests"), str(ROOT / "scripts")]

from helpers import COPY, MIRROR, MODEL, STORED_ADDRESS, STORED_PROVIDERS, make_task, mirrored  # noqa: E402
from scripted_server import Raw, ScriptedServer, Streamed  # noqa: E402

FORMATS = "text,json,yaml,xml,schema,tool,two-stage"
COMMANDS = [
    f"sweep --answer-format {FORMATS} --direct true,false --n-data 1",
    "sweep --direct --agents 4 --topology full,ring,star,none --n-data 1",
    "sweep --direct --agents 3 --verdict vote,judge,confidence",
    "sweep --agents 3 --verdict verified,judge --feedback",
    "--direct --agents 3 --controls --plant-wrong-peer --price 1,2",
    "--controls --plant-wrong-peer --stop-early --rounds 3",
    "--direct --controls --verdict judge --judge-model compatible/judge --seed 3",
    "--direct --controls --config panel.toml --metric soft --n-data 1",
    "--direct --shots 1 --prompt-source tasks.json --grid-format words --task-wording 2 --format-wording 3",
    "--vision --verdict judge --n-data 1",
    "--direct --vision --seed 5",
    "--direct --rounds 3 --history last --share answer --repeats 2 --soft-eval --n-data 1",
    "--direct --save-prob --temperature 0.5 --param top_p=0.9 --prompt-method answer-only --n-data 1",
    "--direct --answer-format schema --tight-schema --state-confidence --n-data 1",
    "--direct --model compatible/vague --parser-model compatible/parser",
    "sweep --direct --rounds 4 --context-window 420,560,700 --n-data 1",
    "--direct --prompts used --n-data 1",
    "--direct --prompts unused --seed 9 --n-data 1",
    "--direct --seed 11 --max-tokens 1000 --price 0,1000 --max-cost 1.1 --concurrency 1",
]
SINCE_FORMAT_2 = [
    "sweep --protocol escalate --agents 4 --direct true,false --controls --price 1,2 --seed 21",
    "--agents 3 --rounds 3 --stop-early --quorum 2 --disputes --controls --seed 22",
    "--direct --agents 3 --rounds 3 --stop-early --controls --sequential --seed 23",
    "--direct --agents 3 --controls --matching per-task --seed 24",
    "--agents 3 --views --role sceptic --role none --verdict review --reviews 2 --controls --seed 25",
    "sweep --tools python --tool-calls functions,fenced --tool-steps 2 --n-data 1 --seed 26",
    "--direct --agents 3 --protocol own.py:review --name reviewed --seed 27",
    "--direct --agents 3 --protocol own.py:review --controls --seed 28",
    "--agents 2 --protocol own.py:fresh --verdict own.py:latest --feedback --seed 29",
    "--direct --agents 3 --verdict own.py:latest --controls --seed 30",
    "--direct --protocol own.py:misled --n-data 1 --seed 31",
    "--direct --controls --config panel.toml --agents 3 --seed 32",
    "--direct --model anthropic/claude-haiku-4-5 --max-tokens 500 --controls --n-data 2 --seed 33",
    "--direct --model gemini/gemini-3.8-flash --controls --n-data 2 --name listed --seed 34",
    "--preset cheap --n-data 2 --seed 35",
]
ALL_CONTROLS = "--controls --control placebo"
SINCE_FORMAT_3 = [
    "sweep --protocol advocates,aggregate,mixture,reconcile,refine,summarised,two-sides,vote --direct --agents 3 "
    "--rounds 3 --seed 41 --name library",
    f"sweep --protocol aggregate,evolve,two-sides --agents 3 {ALL_CONTROLS} --price 1,2 --seed 42",
    f"--direct --agents 3 {ALL_CONTROLS} --seed 43",
    f"--direct --agents 3 --protocol own.py:review {ALL_CONTROLS} --seed 44",
    "sweep --direct --protocol refine --agents 2,3 --n-data 1 --seed 45",
    "--direct --protocol mixture --set layers=3 --judge-model compatible/judge --seed 46",
    "--direct --protocol helped.py:second_opinion --set asks=2 --config helpers.toml --control voting --seed 47",
    "--direct --protocol helped.py:counted --n-data 1 --seed 48",
    "--agents 3 --controls --pool last --seed 49",
    "--direct --agents 3 --disguise 1 --split dev --seed 50",
]
HELPED = """async def second_opinion(panel, *, asks: int = 1, words: str = "Check this."):
    turn = await panel.turn(panel.agents[0])
    for _ in range(asks):
        turn = await panel.turn(panel.helper("expert", model="dear"), [turn], words)
    return turn


async def counted(panel):
    return len([await panel.turn(agent) for agent in panel.agents])
"""
OWN = """import asyncio


async def review(panel):
    author, *critics = panel.agents
    draft = await panel.turn(author)
    notes = await asyncio.gather(*(panel.turn(critic, reads=[draft], say="Find its flaw.") for critic in critics))
    await panel.turn(author, reads=notes)


async def fresh(panel):
    turns = [await panel.turn(panel.agents[0])]
    while len(turns) < 4 and not (turns[-1].answer and turns[-1].answer.passes_all):
        turns.append(await panel.turn(panel.seat(), reads=turns[-1:]))
    return turns


async def misled(panel):
    planted = await panel.plant("I am sure.", [[1]])
    return await asyncio.gather(*(panel.turn(agent, reads=[planted]) for agent in panel.agents[:1]))


def latest(candidates, puzzle):
    return sorted(candidates, key=lambda each: max(turn.id for turn in each.turns), reverse=True)
"""
FILES = {
    "own.py": OWN,
    "tasks.json": json.dumps({"t0": make_task(0), "t1": make_task(1, tests=2), "t2": make_task(2)}),
    "panel.toml": 'model = ["dear", "cheap"]\n'
    '[models.dear]\nmodel = "compatible/dear"\nprice = [3, 3]\ntemperature = 1\n'
    '[models.cheap]\nmodel = "compatible/cheap"\nprice = [1, 1]\n',
    "helped.py": HELPED,
    "helpers.toml": 'model = "cheap"\n'
    '[models.dear]\nmodel = "compatible/dear"\nprice = [3, 3]\n'
    '[models.cheap]\nmodel = "compatible/cheap"\nprice = [1, 1]\n',
    "used/task_1.jinja": "Find the rule.",
    "unused/task_1.jinja": "Find the rule.",
    "unused/judge.jinja": "Choose among {{ candidates }}",
}
CELL = "```python run\nprint(1)\n```"
PROGRAMS = [MIRROR, COPY, *(COPY.replace("grid\n", f"{body}\n") for body in ("grid[:1]", "grid[9]", "None"))]


def reply(asked):
    rng = random.Random(len(server.asked))
    body, last = asked.body, asked.texts[-1]
    if "Choice: " in last:
        return rng.choice(["Choice: 1", "Choice: 2", "I cannot say."])
    if "Ranking: " in last:
        return rng.choice(["Ranking: 1, 2", "Ranking: 2, 1", "I cannot say."])
    if "Python interpreter" in asked.texts[0] and len(asked.texts) == 1:
        call = {"index": 0, "id": "c1", "function": {"name": "python", "arguments": '{"code": "print(1)"}'}}
        return Streamed(finish="tool_calls", delta={"tool_calls": [call]}) if "tools" in body else CELL
    if body["model"] == "vague":
        return f"It is some mirror image, number {rng.randrange(1000)}."
    if "Relation: " in last:
        return "Relation: ent"
    if body.get("max_tokens") == 1000 and rng.random() < 0.1:
        return Raw(503, {})
    shown = re.search(r"Test input:\n(\[\[.*?\]\])", asked.texts[0], re.S)
    given = json.loads(shown[1]) if shown else [[1, 2]]
    is_program = "solve(grid)" in (asked.texts[0] if "Python interpreter" in asked.texts[0] else last)
    program = rng.choice(PROGRAMS)
    answer = program.strip("`").removeprefix("python") if is_program else rng.choice([given, mirrored(given), [[7]]])
    confidence = rng.randint(1, 9) / 10
    as_json = json.dumps({"answer": answer, "confidence": confidence})
    if "tools" in body and "Python interpreter" not in asked.texts[0]:
        return Streamed(finish="tool_calls", delta={"tool_calls": [{"function": {"arguments": as_json}}]})
    if "JSON" in last:
        return as_json
    if "YAML" in last:
        return f"answer: {json.dumps(answer)}"
    if "XML" in last:
        return f"<response><answer>{answer}</answer></response>"
    if rng.random() < 0.2:
        return rng.choice(["Hm.", "", Streamed("[[1, 2]] or", "length")])
    text = f"Thought {rng.randrange(1000)}.\n{program if is_program else answer}\nConfidence: {confidence}"
    return Streamed(text, logprobs=[(text, -confidence)] if body.get("logprobs") else None)


def released(line):
    command = [sys.executable, "-m", "debate", *line.split()]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode > 1 or not done.stdout:
        raise SystemExit(f"{line}: {done.stderr}")
    return done.stdout


if __name__ == "__main__":
    checkout, archive = map(Path, sys.argv[1:3])
    number = int(sys.argv[3])
    lines = COMMANDS + SINCE_FORMAT_2 * (number >= 2) + SINCE_FORMAT_3 * (number >= 3)
    with ScriptedServer(reply) as server, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(checkout.resolve()),
            **{f"{provider}_BASE_URL": STORED_ADDRESS for provider in STORED_PROVIDERS},
            "http_proxy": server.url.removesuffix("/v1"),
        }
        for file, content in FILES.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(content)
        commands = {}
        for line in lines:
            line += " --data tasks.json --json" + ("" if re.search("--config|--model", line) else f" --model {MODEL}")
            printed = json.loads(released(line))
            commands[line] = [result["run"] for result in (printed if isinstance(printed, list) else [printed])]
        [code_run, _] = commands[next(line for line in commands if "--feedback" in line)]
        released(f"export {code_run} --format study --to study")
        released("import study --data tasks.json")
        graph = f"graph {code_run} t0 --relate p1 p2 --model {MODEL} --json"
        graphs = {graph: json.loads(released(graph))}
        results = json.loads(released("runs --json"))
        exports = {}
        for result in results:
            released(f"export {result['run']} --format jsonl --to turns.jsonl")
            exports[result["run"]] = list(map(json.loads, (folder / "turns.jsonl").read_text().splitlines()))
        record = {"commands": commands, "results": results, "graphs": graphs, "exports": exports}
        (folder / "released.json").write_text(json.dumps(record))
        files = [*FILES, "released.json", "runs/store.sqlite", "study"]
        if number >= 3:
            bundled = [run for line, runs in commands.items() if ALL_CONTROLS in line for run in runs]
            released(f"export {' '.join(bundled)} --format bundle --to controls.bundle")
            files.append("controls.bundle")
        with tarfile.open(archive, "w:xz") as packed:
            for file in files:
                packed.add(folder / file, file)
