"""A search: its race, its money, its test, and what the store and the other commands make of it."""

import asyncio
import json
import random
import tomllib
import zipfile

import pytest
from helpers import MODEL, echo, given, make_task, mirrored, right
from scripted_server import Raw

import debate
from arc import InputError
from arc.selection import select_tasks
from debate import Experiment, Reply, Usage
from debate.display.search_sections import detection_in_words
from debate.store.store import Store

CALL = 0.001
"""The dollars of one call to a `Skilled` model."""


class Skilled:
    """Is right on a share of its calls. `rng` decides only the order in which replies arrive."""

    def __init__(self, name, skill, rng=None, dies_after=None):
        self.identity, self.skill, self.rng, self.dies_after, self.seeds = name, skill, rng, dies_after, []

    async def reply(self, request, seed):
        if self.dies_after == len(self.seeds):
            raise debate.Transient("it is down")
        self.seeds.append(seed)
        for _ in range(self.rng.randrange(30) if self.rng else 0):
            await asyncio.sleep(0)
        grid = json.loads(request.messages[0].text.partition("Test input:\n")[2].partition("\n\n")[0])
        answer = mirrored(grid) if random.Random(seed).random() < self.skill else [[seed % 10]]
        return Reply(text=f"<answer>{answer}</answer>", usage=Usage(prompt=100, completion=10))


def search(lab, models, sizes=(1,), at_cost=None, settings=None, **options):
    usual = {"data": lab.data, "direct": True, "protocol": "vote", "price": (0, 100), "max_tokens": 10}
    experiments = [Experiment(**usual | (settings or {}), model=each, agents=size) for each in models for size in sizes]
    return debate.search(experiments, at_cost, **{"out": lab.out} | options)


def fates(found):
    return [(row.candidate, row.exit, row.tasks) for row in found.candidates.itertuples()]


def paid(lab):
    return round(sum(debate.load(lab.out).paid().values()), 9)


def sent(*models):
    return sum(len(model.seeds) for model in models)


@pytest.fixture
def lab(lab):
    lab.write_tasks(80)
    return lab


@pytest.fixture
def served(lab):
    """The model `good` is always right, and any other always wrong."""
    lab.write_tasks(50)
    lab.server.script = lambda asked: right(asked) if asked.body["model"] == "good" else echo(asked)
    return lab


TWO = "search --model compatible/poor,compatible/good --direct --protocol vote --agents 1"


def test_the_best_that_fits_wins_and_is_tested_once(lab):
    models = Skilled("poor", 0.05), Skilled("good", 0.9)
    found = search(lab, models, sizes=(1, 9), at_cost=2 * CALL)
    [winner, *others] = fates(found)
    assert winner[:2] == ("vote, good, 1 agent", "won") and found.complete
    assert sorted(exit for _, exit, _ in others) == ["behind", "too_dear", "too_dear"]
    assert [tasks for _, exit, tasks in others if exit == "too_dear"] == [4, 4]
    test = found.confirmation
    assert list(test.spec.tasks) == [task.id for task in select_tasks(str(lab.data), test.tasks, (), "test")]
    assert test.tasks == len(select_tasks(str(lab.data), -1, (), "test")) and test.against_voting
    assert found.cost_usd == pytest.approx(paid(lab)) == pytest.approx(CALL * sent(*models))
    assert found.race_cost_usd == pytest.approx(found.cost_usd - test.cost_usd)
    assert "A single call won" in found.sentence and debate.labels.percent(test.headline.score) in found.sentence
    assert all(len(model.seeds) == len(set(model.seeds)) for model in models)

    before, again = sent(*models), search(lab, models, sizes=(1, 9), at_cost=2 * CALL)
    assert (sent(*models), fates(again), again.sentence) == (before, fates(found), found.sentence)


def test_a_tie_is_called_a_tie_and_the_candidates_are_not_scored_again(lab, monkeypatch):
    found = search(lab, [Skilled("hopeless", 0)], sizes=(1, 2, 3))
    assert "It tied with 2 others in the race, and cost no more. None of them scored at all." in found.sentence
    monkeypatch.setattr("debate.analysis.summaries.Tally", None)
    shown = lab.command(f"show {found.id} --out {lab.out}").out
    assert shown.count(" tied  ") == 2 and "fell behind" not in shown


def test_a_dropped_candidate_is_a_run_on_its_own_tasks_only(lab):
    models = Skilled("poor", 0), Skilled("good", 1)
    found = search(lab, models)
    dropped = found.candidates.iloc[1]
    result = debate.load(lab.out)[dropped.run]
    assert result.complete and result.tasks == dropped.tasks < 20 and result.candidate_in == found.id
    assert "biased" in " ".join(result.caveats)
    settings = {"data": lab.data, "split": "dev", "direct": True, "protocol": "vote", "agents": 1, "max_tokens": 10}
    whole = debate.run(Experiment(model=models[0], **settings), out=lab.out)
    assert whole.run != result.run and whole.calls["sent"] == whole.tasks - result.tasks > 0
    assert fates(search(lab, models)) == fates(found)


def test_neither_the_order_of_replies_nor_an_interruption_changes_anything(lab, tmp_path):
    def models(rng=None, dies_after=None):
        return [Skilled(name, skill, rng, dies_after) for name, skill in (("a", 0.3), ("b", 0.5), ("c", 0.7))]

    plain = search(lab, models(), sizes=(1, 3), max_cost=0.3)
    assert "out_of_money" in set(plain.candidates.exit)
    shuffled = search(lab, models(random.Random(1)), sizes=(1, 3), max_cost=0.3, out=tmp_path / "other", concurrency=5)
    assert fates(shuffled) == fates(plain)
    first, rest = models(dies_after=40), models()
    stopped = search(lab, first, sizes=(1, 3), max_cost=0.3, out=tmp_path / "third", retries=0)
    assert not stopped.complete and not stopped.winner and "INCOMPLETE" in stopped.sentence and stopped.stopped
    resumed = search(lab, rest, sizes=(1, 3), max_cost=0.3, out=tmp_path / "third")
    assert fates(resumed) == fates(plain) and resumed.confirmation.headline == plain.confirmation.headline
    assert not any(set(one.seeds) & set(other.seeds) for one, other in zip(first, rest, strict=True))


def test_one_cap_covers_all_and_the_winner_is_tested_once(lab):
    models = Skilled("a", 0.8), Skilled("b", 0.8)
    found = search(lab, models, max_cost=0.05)
    assert found.complete and [exit for _, exit, _ in fates(found)] == ["won", "out_of_money"]
    assert found.cost_usd == pytest.approx(paid(lab)) and paid(lab) <= 0.05 and found.confirmation.tasks >= 8
    before = sent(*models)
    for options in ({"max_cost": 0.01}, {"max_cost": 0.3}, {}, {"offline": True}):
        again = search(lab, models, **options)
        assert (fates(again), again.sentence, sent(*models)) == (fates(found), found.sentence, before)
    with pytest.raises(InputError, match="a search has one test"):
        search(lab, models, settings={"control": ["alone"]})


def test_a_higher_cap_lets_the_race_go_on_until_its_test_begins(lab):
    search(lab, [Skilled("a", 0.6, dies_after=6), Skilled("b", 0.7)], retries=0)
    models = Skilled("a", 0.6), Skilled("b", 0.7)
    poor = search(lab, models, max_cost=paid(lab))
    assert poor.winner and not poor.confirmation and "nothing to test" in poor.stopped
    assert fates(search(lab, models, offline=True)) == fates(poor)
    rich = search(lab, models, max_cost=0.08)
    assert rich.complete and rich.candidates.tasks[0] > poor.candidates.tasks[0]


@pytest.mark.parametrize("order", [1, -1])
def test_near_the_cap_the_last_booking_does_not_decide_whether_a_step_counts(lab, order):
    class Growing(Skilled):
        """Its bill grows after the first step, so the second takes more than was planned."""

        async def reply(self, request, seed):
            usage = Usage(prompt=100, completion=5 if len(self.seeds) < 4 else min(25, request.max_tokens))
            return (await super().reply(request, seed)).model_copy(update={"usage": usage})

    usual = {"data": lab.data, "direct": True, "protocol": "vote", "agents": 1, "price": (0, 100)}
    experiments = [Experiment(model=Growing(f"up-to-{most}", 0.5), max_tokens=most, **usual) for most in (10, 50)]
    found = debate.search(experiments[::order], out=lab.out, max_cost=0.054, concurrency=1)
    assert list(found.candidates.tasks) == [10, 10] and paid(lab) <= 0.054


def test_a_corrected_price_holds_for_what_was_spent_before(lab):
    models = Skilled("a", 0.6), Skilled("b", 0.7)
    search(lab, models, settings={"price": (0, 10), "name": "best"}, max_cost=0.005)
    found = search(lab, models, settings={"name": "best"}, max_cost=0.1)
    assert CALL * sent(*models) == pytest.approx(paid(lab)) and paid(lab) <= 0.1
    assert found.confirmation.name == "best"


def test_a_protocol_that_does_not_repeat_itself_never_wins_and_is_paid_for_once(lab):
    async def restless(panel):
        first = await panel.turn(panel.agents[0])
        is_real = first.grid() == mirrored(panel.puzzle.tests[0])  # so that its trial on invented replies passes
        return await panel.turn(panel.agents[0], say=str(random.random())) if is_real else first

    model = Skilled("a", 1)
    for _ in range(2):
        with pytest.raises(InputError, match="no score"):
            search(lab, [model], settings={"protocol": restless, "n_data": 3})
        assert sent(model) == 6 and not debate.load(lab.out).searches()[0].figures.winner


def test_a_candidate_s_run_has_the_layers_of_its_sandbox(lab):
    search(lab, [Skilled("a", 1)], settings={"direct": False, "n_data": 5}, at_cost=1)
    with Store(lab.out) as store:
        candidate, test = store.runs()
    assert candidate.sandbox_layers == test.sandbox_layers != []


def test_a_lower_cap_later_tests_the_leader_so_far(lab):
    search(lab, [Skilled("a", 0.6, dies_after=18), Skilled("b", 0.7)], max_cost=5, retries=0)
    cap = paid(lab) + 0.02
    found = search(lab, [Skilled("a", 0.6), Skilled("b", 0.7)], max_cost=cap)
    assert found.complete and list(found.candidates.tasks) == [16, 16] and paid(lab) <= cap
    assert all(debate.load(lab.out)[run].complete for run in found.candidates.run)


@pytest.mark.parametrize("removed", [False, True])
def test_a_further_candidate_does_not_start_the_count_again(lab, caplog, removed):
    models = Skilled("a", 0.6), Skilled("b", 0.7)
    first = search(lab, models, max_cost=0.08)
    if removed:
        lab.command(f"rm {first.id}")
    search(lab, models, sizes=(1, 3), max_cost=0.12)
    assert CALL * sent(*models) <= 0.12 and "earlier version of this search" in caplog.text


def test_a_free_model_is_limited_in_tokens(lab):
    models, free = (Skilled("a", 0.6), Skilled("b", 0.7)), {"price": (0, 0)}
    with pytest.raises(InputError, match="--at-cost in tokens"):
        search(lab, models, at_cost=0.5, settings=free)
    with pytest.raises(InputError, match="--max-cost in tokens"):
        search(lab, models, at_cost="200tokens", settings=free, max_cost=5)
    found = search(lab, models, (1, 3), "200tokens", free, max_cost="24000tokens")
    assert found.complete and found.winner.agents == 1 and 110 * sent(*models) == found.figures.spend.tokens <= 24000


def test_any_run_can_be_capped_in_tokens(lab):
    model = Skilled("a", 1)
    experiment = Experiment(model=model, data=lab.data, direct=True, max_tokens=10)
    for _ in range(2):
        result = debate.run(experiment, out=lab.out, max_cost="5000tokens")
        assert "5000tokens" in result.stopped and 2000 < 110 * sent(model) <= 5000


def test_nobody_wins_if_all_cost_too_much(lab):
    found = search(lab, [Skilled("a", 1)], sizes=(3, 5), at_cost=CALL)
    assert (found.winner, found.confirmation, found.complete) == (None, None, False) and "no winner" in found.sentence


def test_too_little_is_said_before_paying(lab, caplog):
    model = Skilled("a", 1)
    with pytest.raises(InputError, match="--max-cost is too low"):
        search(lab, [model], sizes=(1, 3), max_cost=0.01)
    assert not model.seeds and not len(debate.load(lab.out))
    search(lab, [model], settings={"n_data": 10, "name": "taken"})
    assert "too small to tell much" in caplog.text
    with pytest.raises(InputError, match="another --name"):
        search(lab, [other := Skilled("b", 1)], settings={"name": "taken"})
    assert not other.seeds


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--direct", "--at-cost"),
        ("--protocol vote --split dev", "--split"),
        ("--protocol vote --at-cost cheap", "--at-cost takes"),
        ("--at-cost 0.1", "needs a price"),
        ("--protocol vote --metric exact,soft", "one value"),
        ("--protocol vote --metric agents.soft", "verdict's --metric"),
        ("--protocol vote --n-data 0", "--n-data"),
        ("--protocol vote --tasks t0", "both halves"),
    ],
)
def test_refusals(served, flags, words):
    assert served.debate(f"search {flags}").refused(words) and not served.server.asked


def test_default_candidates_fit_and_the_dry_run_says_what_the_money_buys(served):
    line = "search --model compatible/poor,compatible/good --direct --max-tokens 20 --at-cost 1200tokens --dry-run"
    plan = served.debate(f"{line} --max-cost 900000tokens --json").json
    kinds = {(each["protocol"], len(each["model"]), each["temperature"]) for each in plan["candidates"]}
    assert kinds >= {("vote", 1, None), ("vote", 1, 0), ("vote", 2, None), ("cascade", 2, None), ("mixture", 1, None)}
    assert not {"evolve", "tree", "recall"} & {protocol for protocol, _, _ in kinds}
    votes = zip(plan["candidates"], plan["spend_per_task"], strict=True)
    assert 600 < max(spend for each, spend in votes if each["protocol"] == "vote") <= 1200
    assert plan["race_tasks"] + plan["test_tasks"] == 50 and plan["detectable"] > 0.15
    words = served.debate(line).words
    assert f"plays {plan['test_tasks']} tasks of the test half" in words and "too small" in words
    assert not served.server.asked and not served.out.exists()


def test_a_difference_is_never_promised_between_sides_that_differ_on_fewer_tasks():
    assert "differ on 20%" in detection_in_words(400, 0.07) and "differ on" not in detection_in_words(20, 0.44)


def test_a_run_with_controls_says_what_it_can_detect(served):
    assert "likely to detect a difference of 19 points" in served.debate("--direct --controls --dry-run").words
    assert served.debate("--direct --dry-run --json").json["detectable"] is None


def test_default_candidates_stay_when_the_estimates_change(served):
    line = "search --direct --at-cost 2500tokens --data fresh/1 --n-data 4 --json --model compatible/poor"
    served.server.script = lambda asked: "<answer>[[1]]</answer>"
    first = served.command(line).json
    asked, again = len(served.server.asked), served.command(line).json
    assert first["complete"] and again["candidates"] == first["candidates"] and len(served.server.asked) == asked


def test_the_call_at_temperature_0_is_withdrawn_if_the_server_refuses_it(served):
    refusal = Raw(400, {"error": {"message": "Unsupported value: 'temperature' does not support 0 with this model."}})
    served.server.script = lambda asked: refusal if "temperature" in asked.body else right(asked)
    done = served.debate("search --direct --max-tokens 20 --at-cost 900tokens --n-data 4 --json")
    assert done.status == 0, done.err
    assert [each["settings"]["temperature"] for each in done.json["candidates"] if each["exit"] == "refused"] == [0]


def test_recorded_models_get_only_what_they_can_play(lab):
    lab.write_tasks(30)
    for name, answer in (("cheap", lambda pair: pair["input"]), ("dear", lambda pair: pair["output"])):
        attempts = {
            id: [{f"attempt_{n}": answer(task["test"][0]) if name == "dear" or n == 1 else [[0]] for n in (1, 2)}]
            for id, task in lab.tasks.items()
        }
        (lab.folder / f"{name}.json").write_text(json.dumps(attempts))
    found = lab.debate("search --model recorded/cheap.json@0.1,recorded/dear.json:first@1 --at-cost 1.5 --json").json
    assert {each["settings"]["protocol"] for each in found["candidates"]} == {"vote", "cascade"}
    assert found["winner"]["model"] == ["recorded/dear"] and found["confirmation"]["headline"]["score"] == 1
    assert tomllib.loads((lab.out / "winner.toml").read_text())["model"] == [f"recorded/{lab.folder}/dear.json:first@1"]


def test_candidate_tables_and_the_winner_s_file(served, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-key-of-some-length")
    (served.folder / "own.py").write_text(
        "async def first(panel, *, k: int = 1):\n    return await panel.turn(panel.agents[0])\n"
    )
    (served.folder / "search.toml").write_text(f"""
        direct = true
        at-cost = "9000tokens"
        [models.mine]
        model = "compatible/good"
        base_url = "{served.server.url}"
        key_env = "MY_KEY"
        param = {{ user = "a-key-of-some-length", top_p = 0.5 }}
        [[candidate]]
        model = "compatible/poor"
        agents = [2, 3]
        [[candidate]]
        model = "mine"
        protocol = "own.py:first"
        set = {{ k = 2 }}
    """)
    done = served.debate("search --config search.toml")
    assert done.status == 0 and "3 candidates" in done.words and "The winner is mine, direct, first" in done.words
    assert "After 4 of" in done.err and "runs/winner.toml" in done.out
    text = (served.out / "winner.toml").read_text()
    winner = tomllib.loads(text)
    assert "a-key" not in text and winner["models"]["mine"]["param"] == {"top_p": 0.5} and winner["set"] == {"k": 2}
    assert not winner.keys() & {"data", "split", "n_data", "tasks", "control", "controls"}
    (elsewhere := served.folder / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    (elsewhere / "new.json").write_text(json.dumps({"new": make_task(999)}))
    assert served.command(f"--config {served.out}/winner.toml --data new.json --json").json["headline"]["score"] == 1
    assert served.command(f"solve new.json --config {served.out}/winner.toml").status == 0
    assert served.debate(f"--config {served.folder}/search.toml").refused("`search`")


def test_a_user_s_own_winner_file_is_kept(served):
    served.out.mkdir()
    (served.out / "winner.toml").write_text("agents = 3")
    found = served.debate(f"{TWO} --json").json
    assert found["winner_file"].endswith(f"winner-{found['search']}.toml")
    assert (served.out / "winner.toml").read_text() == "agents = 3"


def test_a_task_that_keeps_failing_stops_the_race_unless_it_is_skipped(served):
    script, bad = served.server.script, select_tasks(str(served.data), 6, (), "dev")[5].puzzle.tests[0]
    served.server.script = lambda asked: (
        Raw(500, {}) if given(asked) == bad and asked.body["model"] == "poor" else script(asked)
    )
    done = served.debate(f"{TWO} --retries 0")
    assert done.status == 1 and "--skip-failed" in done.err and "INCOMPLETE" in done.out
    found = served.debate(f"{TWO} --retries 0 --skip-failed --json").json
    assert found["complete"] and found["winner"]["model"] == ["compatible/good"]
    with Store(served.out) as store:
        racers = debate.load(served.out).searches()[0].figures.racers
        assert [len(store.run(racer.run).skipped) for racer in racers] == [0, 1]
    assert [len(racer.scores) for racer in racers] == [racers[0].tasks - 1] * 2


def test_a_race_whose_tasks_were_all_skipped_does_not_blame_the_cost(served):
    script, first = served.server.script, select_tasks(str(served.data), 1, (), "dev")[0].puzzle.tests[0]
    served.server.script = lambda asked: (
        Raw(500, {}) if (given(asked) == first) == (asked.body["model"] == "poor") else script(asked)
    )
    found = served.debate(f"{TWO} --n-data 2 --retries 0 --skip-failed --json").json
    assert "left out every task" in found["sentence"] and {each["exit"] for each in found["candidates"]} == {"unscored"}


def test_a_log_says_which_step_its_progress_is_of(served, monkeypatch):
    monkeypatch.setattr("debate.cli.progress.LOG_SECONDS", -1)
    log = served.debate(f"{TWO} --n-data 6").err
    assert "Race step, tasks 1 to 4 of up to 6: 0% done" in log and "Test: 0% done" in log


def test_candidates_name_a_switch_only_where_it_is_on(served):
    line = "search --direct --protocol vote --agents 3 --temperature 0,0.5 --views false,true --dry-run"
    words = served.debate(line).words
    assert words.count("views=true") == 2 and "views=false" not in words and "temperature=0, views" in words


def test_batches_are_few_and_go_on_from_start_to_start(vendor):
    vendor.write_tasks(60)
    vendor.server.script = lambda asked: right(asked) if len(asked.texts) == 1 else echo(asked)
    line = "search --model openai --direct --protocol vote,debate --agents 1 --batch --json"
    vendor.server.holds = True
    for _ in range(2):
        assert not vendor.debate(f"{line} --no-wait").json["complete"] and vendor.server.sizes == [20]
    vendor.server.holds = False
    found = vendor.debate(line).json
    assert found["winner"]["protocol"] == "vote" and vendor.server.sizes == [20, 20, found["confirmation"]["tasks"]]


def test_all_candidates_play_a_task_before_any_goes_far_beyond_it(served):
    served.debate(f"search --model {MODEL} --direct --protocol vote --agents 1 --seed 1,2,3,4,5 --concurrency 1")
    tasks = [str(given(asked)) for asked in served.server.asked[: 5 * 10]]
    assert max(len(tasks) - tasks[::-1].index(task) - tasks.index(task) for task in tasks) <= 5


def test_other_commands_show_the_race_apart_from_the_runs(served, tmp_path):
    found = served.debate(f"{TWO} --name best --json").json
    id, candidates = found["search"], [each["run"] for each in found["candidates"]]
    for listing in (served.command("runs").out, served.command("table").out):
        assert "best" in listing and not any(run in listing for run in candidates)
    assert f"`show {id}`" in served.command("runs").words
    assert all(run in served.command(f"runs --where candidate_in={id}").out for run in candidates)
    assert [each["candidate_in"] for each in served.command("runs --json").json] == [id, id, None]
    assert all("fell behind" in served.command(f"show {name}").out for name in (id, "best"))
    assert "that score is biased" in served.command(f"show {candidates[0]}").words
    records = served.charts()[f"race_{id}"].section.records
    assert {each["run"] for each in records if each["part"] == "race"} == set(candidates)

    bundle = tmp_path / "best.bundle"
    served.command("export best --format bundle --to", bundle)
    content = zipfile.ZipFile(bundle).read("store.sqlite")
    assert str(tmp_path).encode() not in content and served.server.url.encode() not in content
    shown = served.command(f"show {id} --json --out", bundle).json
    assert (shown["candidates"], shown["sentence"]) == (found["candidates"], found["sentence"])
    assert debate.load(bundle).searches()[0].confirmation.name == "best"
    asked = len(served.server.asked)
    assert served.debate(f"{TWO} --name best --offline --json --out {bundle}").json["sentence"] == found["sentence"]

    assert served.command(f"rm {candidates[1]}").refused(f"rm {id}")
    assert "Removed 3 runs" in served.command(f"rm {id}").out
    assert (
        served.debate(f"{TWO} --json").json["candidates"] == found["candidates"] and len(served.server.asked) == asked
    )


def test_a_merge_brings_a_search_up_to_date(lab, tmp_path):
    search(lab, [Skilled("a", 0.3, dies_after=7), Skilled("b", 0.9)], retries=0)
    lab.command(f"merge {lab.out} --out {tmp_path}/copy")
    found = search(lab, [Skilled("a", 0.3), Skilled("b", 0.9)])
    lab.command(f"merge {lab.out} --out {tmp_path}/copy")
    [merged] = debate.load(tmp_path / "copy").searches()
    assert (fates(merged), merged.sentence) == (fates(found), found.sentence)


def test_a_step_reads_only_its_own_cases(lab, monkeypatch):
    reads, cases = [], Store.cases
    monkeypatch.setattr(
        Store, "cases", lambda store, run, task: reads.append((run.id, task)) or cases(store, run, task)
    )
    found = search(lab, [Skilled("a", 1), Skilled("b", 1)])
    run = found.candidates.run[0]
    counts = {reads.count((run, task)) for task in debate.load(lab.out).task_ids(run)}
    assert found.candidates.tasks[0] > 30 and len(counts) == 1
