"""Helpers with puzzles and settings of their own, planted answers, ordered attempts and a memory."""

import asyncio
import csv
import itertools
import json
import random
import zipfile

import numpy as np
import pytest
from helpers import COPY, MIRROR, MODEL, given, make_task, mirrored, right
from hypothesis import given as for_any
from hypothesis import strategies
from mixed_agents import failing_on

import arc
import debate
from arc.disguise import without_any_disguise
from arc.selection import select_tasks
from debate.agents.remembered import Memory, Remembered
from debate.analysis.voting_at_cost import gathered
from debate.store.database import FILENAME

MIRRORING = "def solve(grid):\n    return [row[::-1] for row in grid]"
TURNED = arc.View(quarter_turns=2, colours=(0, 2, 1, 3, 4, 5, 6, 7, 8, 9))
PROTOCOLS = """
import asyncio

import arc
import debate


async def tested(panel):
    rule = await panel.ask(panel.agents[0], "State the rule.")
    follower = panel.helper("follower", puzzle=panel.puzzle.holding_out(0), direct=True)
    await panel.turn(follower, [rule])
    return await panel.turn(panel.helper("solver"), [rule])


async def varied(panel):
    own = [{"temperature": 0.5}, {"direct": False}, {"view": arc.View(quarter_turns=2)}]
    return await asyncio.gather(*(panel.turn(panel.helper("solver", **each)) for each in own))


async def computed(panel):
    return await panel.plant("Mirrored.", [[row[::-1] for row in grid] for grid in panel.puzzle.tests])


async def ordered(panel):
    wrong, sample = await panel.plant("A guess.", [[[0]] for _ in panel.puzzle.tests]), await panel.sample()
    return debate.Attempts(wrong, sample)
"""


def solves(asked):
    return MIRROR if "def solve" in asked.texts[0] else right(asked)


def exact_of(result):
    return result.final.scores["verdict"]["exact"]


def remember(lab, tasks, **settings):
    """Makes a run named `earlier`, which solves these tasks."""
    (file := lab.folder / "earlier.json").write_text(json.dumps(tasks))
    usual = {"direct": False, "protocol": "vote", "agents": 1, "price": (1, 1), "name": "earlier"}
    return lab.run(lambda _: f"It mirrors.\n{MIRROR}", data=file, **usual | settings)


def memory_of(lab, **settings):
    seen = []

    async def looking(panel):
        seen.append(panel.memory)
        return []

    lab.run(protocol=looking, memory="earlier", **settings)
    return seen[-1]


@pytest.mark.parametrize(
    ("protocol", "more", "calls", "scores"),
    [
        ("mine.py:tested", {"direct": False}, 6, (1, 1)),
        ("mine.py:varied", {}, 6, (1, 1)),
        ("mine.py:computed", {"direct": False}, 0, (1, 1)),
        ("mine.py:ordered", {"verdict": "judge"}, 2, (0, 1)),
        ("recall", {"direct": False, "memory": "earlier"}, 0, (1, 1)),
    ],
)
def test_everything_else_works_with_it(lab, protocol, more, calls, scores):
    if "memory" in more:
        remember(lab, {"other": make_task(7)})
    (lab.folder / "mine.py").write_text(PROTOCOLS)
    lab.write_tasks(2)
    settings = {"protocol": protocol, "price": (1, 1), "max_tokens": 100, "direct": True} | more
    planned = debate.estimate(debate.Experiment(model=MODEL, data=lab.data, **settings), out=lab.out)
    assert planned.calls["to_send"] == calls
    capped = lab.run(solves, {"max_cost": 0.0001}, **settings)
    assert (capped.complete, capped.calls["sent"]) == (not calls, 0)
    begun, plain = lab.run(failing_on(lab, "t1", solves), **settings), lab.run(solves, **settings)
    assert (begun.complete, begun.calls["sent"] + plain.calls["sent"]) == (not calls, calls)
    assert (plain.run, plain.complete, plain.unreadable) == (capped.run, True, 0)
    assert (exact_of(plain), plain.final.scores["verdict"]["pass@2"]) == scores

    settings |= {"controls": True, "control": "placebo"}
    result, again = lab.run(**settings), lab.run(**settings)
    assert result.complete and len(result.comparisons) == 3 and exact_of(result) == scores[0]
    assert (again.run, again.calls["sent"]) == (result.run, 0)
    runs = debate.load(lab.out)
    assert runs.turns(result.run).query("arm == 'debate' and returned")["correct"].any()
    assert lab.command(f"show {result.run}").status == lab.command(f"show {result.run} t0 --prompts").status == 0
    assert lab.plots("report").status == 0

    for format, to in [("jsonl", "t.jsonl"), ("csv", "t.csv"), ("kaggle", "k.json"), ("study", "s.json")]:
        assert lab.command(f"export {result.run} --format {format} --to {to}").status == 0
    attempts = json.loads((lab.folder / "k.json").read_text())["t0"][0]
    assert attempts["attempt_1" if scores[0] else "attempt_2"] == lab.tasks["t0"]["test"][0]["output"]
    assert lab.command("import s.json --out imported --data", lab.data).status == 0
    [imported] = debate.load(lab.folder / "imported")
    assert exact_of(imported) == scores[0]

    assert lab.command(f"export {result.run} --format bundle --to all.bundle").status == 0
    replayed = lab.run(options={"out": lab.folder / "all.bundle", "offline": True}, **settings)
    assert (replayed.run, replayed.complete, exact_of(replayed)) == (result.run, True, scores[0])
    assert debate.run(runs[result.run].experiment, out=lab.out).run == result.run


def test_a_helper_that_is_tested_on_a_pair_sees_no_output_of_it_and_is_never_scored(lab):
    [held_out, kept], [test] = lab.tasks["t0"]["train"], lab.tasks["t0"]["test"]

    async def protocol(panel):
        tested = await panel.turn(panel.helper("follower", puzzle=panel.puzzle.holding_out(0)))
        assert not panel.agree([tested, tested])
        return await panel.turn(panel.helper("solver"), say="Answer.")

    # By luck, the follower gives the solution of the task itself.
    result = lab.run(
        lambda asked: f"<answer>{[[0]] if 'Answer.' in asked.texts[0] else test['output']}</answer>",
        protocol=protocol,
        control="voting",
    )
    first = lab.server.asked[0]
    assert given(first) == held_out["input"] and str(kept["output"][0]) in first.texts[0]
    assert not any(str(grid[0]) in first.texts[0] for grid in (held_out["output"], *test.values()))
    for standing in result.by_round:
        assert [scores["exact"] for scores in standing.scores.values()] == [0] * len(standing.scores)
    assert result.final.scores["verdict"]["pass@2"] == 0 and not any(each.any_right for each in result.dynamics)
    arms = lab.cases(result)[0].arms
    assert not any(turn.is_sample for turn in arms["debate"].turns)
    assert result.arms["debate"].tokens == sum(turn.tokens for turn in arms["debate"].turns) > 0
    assert "is tested on training pair 1" in lab.command(f"show {result.run} t0").words


def test_results_do_not_pass_between_puzzles(lab):
    async def protocol(panel):
        draft = await panel.turn(panel.agents[0])
        tested = await panel.turn(panel.helper("follower", puzzle=panel.puzzle.holding_out(0)), [draft])
        await panel.turn(panel.agents[1], [tested])

    lab.run(lambda _: COPY, protocol=protocol, direct=False, feedback=True)
    assert len(lab.server.asked) == 3 and not any("was run on" in asked.texts[0] for asked in lab.server.asked)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("puzzle=arc.Task('t', panel.puzzle, None)", "takes an arc.Puzzle"),
        ("puzzle=arc.Puzzle([(panel.puzzle.tests[0], [[1]])], [[[1]]])", "an output for the test input"),
        ("puzzle=arc.Puzzle(panel.puzzle.train, [])", "needs a test input"),
        ("direct=True", "several test inputs"),
        ("view=arc.View(colours=(1, 1))", "digits 0 to 9"),
        ("temperature=-1", "from 0 up"),
        ("reasoning_effort='a b'", "takes a word"),
    ],
)
def test_a_helper_that_cannot_work_is_refused_before_any_call(lab, arguments, words):
    lab.data.write_text(json.dumps({"one": make_task(0), "two": make_task(1, tests=2)}))
    source = f"import arc\nasync def mine(panel):\n    return await panel.turn(panel.helper('h', {arguments}))"
    (lab.folder / "mine.py").write_text(source)
    assert lab.debate("--protocol mine.py:mine").refused(words) and not lab.server.asked


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("await panel.turn(panel.helper('h', sees='test'), [note], show='results')", "results reveal"),
        ("await panel.turn(panel.helper('h', model='absent'))", "no model absent"),
        ("await panel.turn(panel.agents[0], sya='Go.')", "unexpected keyword"),
        ("panel.puzzle.holding_out(7)", "no training pair 7, but only 2"),
        ("panel.agnets", "agnets"),
        ("notte", "notte"),
        ("await panel.plant('Read.', debate.read_grid(note.text[:22]))", None),
        ("note.text.split('<answer>')[1].index('[[3]]')", None),
    ],
)
def test_a_mistake_after_a_turn_costs_nothing_unless_a_reply_may_be_its_cause(lab, line, words):
    source = f"async def mine(panel):\n    note = await panel.ask(panel.agents[0], 'Well?')\n    {line}\n    return []"
    (lab.folder / "mine.py").write_text(f"import debate\n{source}")
    lab.server.script = lambda _: "<answer>[[3]]</answer>"
    done = lab.debate("--protocol mine.py:mine --direct")
    assert (done.refused(words) and not lab.server.asked) if words else done.status == 0


def test_arrays_can_be_planted(lab):
    async def protocol(panel):
        grid = np.fliplr(panel.puzzle.tests[0])
        turns = [await panel.plant("Flipped.", each) for each in (grid, [grid], list(grid), np.array([grid]))]
        assert all(turn.grid() == grid.tolist() for turn in turns)
        return turns

    assert exact_of(lab.run(protocol=protocol)) == 1


def test_a_model_at_another_temperature_is_another_model_for_the_bank(lab):
    async def protocol(panel):
        own = [{"temperature": 1}, {"temperature": 0}, {"temperature": 0, "reasoning_effort": "high"}]
        return await asyncio.gather(*(panel.turn(panel.helper("solver", **each), say="Go.") for each in own))

    result = lab.run(right, protocol=protocol, temperature=1, price=(2, 2), control="voting")
    names = [MODEL, f"{MODEL}@temperature=0", f"{MODEL}@temperature=0@reasoning_effort=high"]
    assert result.models == names == list(dict.fromkeys(rule.models[0] for rule in result.voting_rules))
    [case] = debate.load(lab.out).transcripts(result.run)
    for name, settings in zip(names, [(1, None), (0, None), (0, "high")], strict=True):
        sent = case.request(case.arms[f"samples:{name}"].calls[0])
        assert (sent.temperature, sent.reasoning_effort) == settings
    assert result.cost_usd == pytest.approx(2e-6 * (result.tokens["prompt"] + result.tokens["completion"]))


def test_a_helper_that_writes_programs_gains_nothing_on_voting_by_that_alone(lab):
    async def protocol(panel):
        return [await panel.turn(panel.helper("coder", direct=False)) for _ in range(3)]

    def seldom_passes(asked):
        return MIRROR if next(numbers) % 3 == 0 else COPY

    numbers = itertools.count()
    result = lab.run(seldom_passes, {"concurrency": 1}, protocol=protocol, control="voting", price=(1, 1))
    assert result.models == [f"{MODEL}@direct=false"]
    assert [(rule.models, rule.score) for rule in result.voting_rules] == [(result.models, 1)] * 3
    [case] = lab.cases(result)
    assert [turn.draw for turn in case.debate.turns] == [-101, -102, -103]  # as in the keys of stored calls
    table = lab.command(f"table --at-cost {result.arms['debate'].cost_usd} --format csv").out
    *_, voting = csv.DictReader(table.splitlines())
    assert float(voting["score"]) == 1  # although most of its programs agree on a wrong grid


@pytest.mark.parametrize(("tests", "voters"), [(1, [MODEL, f"{MODEL}@direct=true"]), (2, [MODEL])])
def test_voting_takes_a_helpers_grids_only_if_they_can_answer_every_case(lab, tests, voters):
    (lab.folder / "mine.py").write_text(PROTOCOLS)
    lab.write_tasks(1, tests)
    result = lab.run(lambda _: MIRROR, protocol="mine.py:tested", direct=False, control="voting", price=(1, 1))
    assert list(dict.fromkeys(rule.models[0] for rule in result.voting_rules)) == voters
    assert list(gathered({result.run: list(debate.load(lab.out).transcripts(result.run))})[result.run]) == voters


def test_a_dry_run_names_the_models_that_it_pays_for_and_learns_from(lab):
    lab.write_tasks(3)
    lab.run(right, protocol="vote", agents=1)
    source = "async def mine(panel):\n    own = [{'temperature': 0}, {'model': 'judge'}]\n"
    (lab.folder / "mine.py").write_text(
        f"{source}    return [await panel.turn(panel.helper('h', **each)) for each in own]"
    )
    said = lab.debate("--protocol mine.py:mine --direct --judge-model compatible/wise --dry-run").words
    assert "scripted + wise" in said and f"3 stored replies of {MODEL} to 3 tasks" in said
    assert "had another effort" in lab.debate("--direct --reasoning-effort high --dry-run").words


def test_a_helpers_view_is_shown_and_mapped_back_and_gives_no_sample(lab):
    async def protocol(panel):
        return await panel.turn(panel.helper("solver", view=TURNED))

    result = lab.run(right, protocol=protocol)
    assert given(lab.server.asked[0]) == TURNED.grid(lab.tasks["t0"]["test"][0]["input"])
    assert exact_of(result) == 1 and not lab.cases(result)[0].debate.turns[0].is_sample


def test_one_reply_never_counts_as_two_samples(lab):
    async def protocol(panel):
        return [await panel.sample(), *await asyncio.gather(*map(panel.turn, panel.agents)), await panel.sample()]

    assert lab.run(right, protocol=protocol).calls["sent"] == 4


def test_a_changed_planted_answer_makes_another_run(lab):
    async def protocol(panel):
        return await panel.plant("Read from a file.", (lab.folder / "program.txt").read_text())

    results = []
    for program in (MIRRORING, "def solve(grid):\n    return grid"):
        (lab.folder / "program.txt").write_text(program)
        results.append(lab.run(protocol=protocol))
    assert list(map(exact_of, results)) == [1, 0] and results[0].run != results[1].run
    assert "return grid" in lab.command(f"show {results[1].run} t0").out
    assert (results[0].models, results[0].cost_usd, results[0].score) == ([], 0, 1)


def test_a_protocol_may_make_no_call_and_give_no_answer(lab):
    async def protocol(panel):
        return []

    result = lab.run(protocol=protocol)
    assert (result.complete, exact_of(result), lab.server.asked) == (True, 0, [])
    assert lab.command(f"export {result.run} --format study --to s.json").status == 0
    assert lab.command("import s.json --json --out imported --data", lab.data).json[0]["headline"]["score"] == 0


def test_a_bundle_withholds_the_folder_of_a_model_at_another_temperature(lab):
    async def protocol(panel):
        return await panel.turn(panel.helper("solver", temperature=0.5))

    result = lab.run(right, protocol=protocol, model="compatible//home/secret/tuned", control="voting")
    assert lab.command(f"export {result.run} --format bundle --to all.bundle").status == 0
    assert b"secret/" not in zipfile.ZipFile(lab.folder / "all.bundle").read(FILENAME)
    assert debate.load(lab.folder / "all.bundle")[result.run].models == ["compatible/tuned@temperature=0.5"]


def test_the_second_attempt_is_the_protocols_although_another_has_more_votes(lab):
    async def protocol(panel):
        turns = await asyncio.gather(*map(panel.turn, panel.agents))
        return debate.Attempts(turns[3], turns[2])

    replies = [f"<answer>{[[colour]]}</answer>" for colour in (1, 1, 2, 3)]
    result = lab.in_order(*replies, protocol=protocol, agents=4)
    assert next(debate.load(lab.out).transcripts(result.run)).ranked() == [[[3]], [[2]]]


def test_attempts_may_have_no_second(lab):
    async def protocol(panel):
        turns = await asyncio.gather(*map(panel.turn, panel.agents))
        return debate.Attempts(turns[3], None)

    replies = [f"<answer>{[[colour]]}</answer>" for colour in (1, 1, 2, 3)]
    result = lab.in_order(*replies, protocol=protocol, agents=4)
    assert next(debate.load(lab.out).transcripts(result.run)).ranked()[:2] == [[[3]], [[1]]]


def test_a_memory_holds_no_test_output_and_its_cost_is_reported(lab):
    task = make_task(7)
    task["test"][0]["output"] = [[9, 9, 9, 9, 9]]  # so the program is wrong, which a memory must not know
    earlier = remember(lab, {"other": task})
    [entry] = memory_of(lab)
    assert (entry.program, entry.puzzle.tests) == (MIRRORING, [task["test"][0]["input"]])
    assert entry.text.startswith("It mirrors.") and "9, 9, 9" not in repr(entry)
    result = lab.run(protocol="recall", memory="earlier", direct=False)
    assert (result.memory_cost_usd, result.memory_tokens) == (earlier.cost_usd, earlier.arms["debate"].tokens)
    assert (result.cost_usd, result.settings["memory"], earlier.memory_tokens) == (0, earlier.run, None)
    for line in ("table", f"show {result.run}"):
        assert "leaves out that of the run behind its memory, which is" in lab.command(line).words
    lab.run(protocol="vote", direct=False, memory="earlier", agents=1, price=(1, 1))
    assert "memory=none" in lab.command("runs").words
    assert lab.command("rm earlier").refused("is the --memory of run")


@pytest.mark.parametrize("disguise", [None, 3])
def test_a_task_never_meets_itself_in_a_memory(lab, disguise):
    own = lab.tasks["t0"]
    turned = {part: [{side: TURNED.grid(pair[side]) for side in pair} for pair in own[part]] for part in own}
    copies = {
        "renamed": own,
        "reordered": own | {"train": own["train"][::-1]},
        "turned": turned,
        "has-its-test-pair": make_task(5) | {"train": [*make_task(5)["train"], *own["test"]]},
    }
    remember(lab, copies | {"t0": make_task(7)})
    assert [entry.puzzle.tests for entry in memory_of(lab, disguise=disguise)] == [[make_task(7)["test"][0]["input"]]]


@pytest.mark.parametrize("level", ["fresh/1", "fresh/2"])
def test_a_memory_of_tiny_grids_keeps_strangers_and_drops_every_edition(level):
    def seen_by(puzzle, others, disguise=TURNED):
        memory = Memory([Remembered(other, "", "") for other in others], others)
        return len(memory.apart_from(disguise.puzzle(puzzle), puzzle))

    rng, puzzles = random.Random(0), [task.puzzle for task in select_tasks(level, 16)]
    assert sum(seen_by(puzzle, puzzles[8:]) for puzzle in puzzles[:8]) >= 8 * 8 - 1
    for puzzle in puzzles[:8]:
        (first, *rest), stranger, tested = puzzle.train, puzzles[-1], arc.Pair(puzzle.tests[0], [[1]])
        added = arc.Puzzle([*rest, first, stranger.train[0]], puzzle.tests)
        moved = arc.Puzzle([tested, *rest], [first.input])
        corrected = arc.Puzzle([*rest, stranger.train[0]], puzzle.tests)
        view = arc.View(True, rng.randrange(4), tuple(rng.sample(range(10), 10)))
        showing_its_test = arc.Puzzle([*stranger.train, tested], stranger.tests)
        assert seen_by(puzzle, [*map(view.puzzle, [added, moved, corrected]), showing_its_test]) == 0
        assert seen_by(puzzle, [TURNED.puzzle(showing_its_test)]) == 0


@for_any(strategies.integers(0, 10**6))
def test_no_view_hides_a_grid_and_a_changed_cell_tells_grids_apart(seed):
    rng = random.Random(seed)
    width, colours = rng.randint(2, 6), rng.sample(range(10), 10)
    grid = [[rng.randrange(3) for _ in range(width)] for _ in range(rng.randint(1, 6))]
    grid[0][:2] = [1, 1]
    view = arc.View(rng.random() < 0.5, rng.randrange(4), tuple(colours))
    assert without_any_disguise(view.grid(grid)) == without_any_disguise(mirrored(grid))
    assert without_any_disguise([[9, *grid[0][1:]], *grid[1:]]) != without_any_disguise(grid)


def test_what_a_memory_holds_is_part_of_the_spec(lab):
    def recalling():
        return lab.run(protocol="recall", memory="earlier", direct=False).run

    earlier = remember(lab, {"other": make_task(7)})
    first = recalling()
    lab.command(f"rename {earlier.run} old")
    remember(lab, {"other": make_task(8)})
    assert recalling() != first == lab.run(protocol="recall", memory="old", direct=False).run
    assert lab.debate(f"--protocol recall --memory {first}").refused("had a memory itself")


def test_a_memory_is_a_finished_run_with_a_passing_program(lab):
    lab.run(right, name="grids")
    lab.run(options={"max_cost": 1e-9}, name="begun", direct=False, price=(1, 1), max_tokens=10)
    for name, words in [("grids", "has no program"), ("begun", "is incomplete"), ("absent", "none has that name")]:
        assert lab.debate(f"--protocol recall --memory {name}").refused(words)
