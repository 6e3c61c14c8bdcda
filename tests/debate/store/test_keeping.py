"""Names, the list of runs, rm and merge."""

import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest
from helpers import echo, numbered, right

import debate
from debate.store.second_replies import second_replies_for
from debate.store.store import Store


def query(folder, statement, *values):
    with closing(sqlite3.connect(folder / "store.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


def listed(lab, flags=""):
    return [each["name"] for each in lab.command(f"runs --json {flags}").json]


def test_a_name_works_wherever_an_id_does_and_is_no_part_of_it(lab):
    unnamed = lab.run(right)
    assert lab.run(name="long").run == unnamed.run == lab.run().run
    lab.run(echo, seed=1, name="other")
    assert lab.command("show long --json").json["run"] == unnamed.run
    assert "other" in lab.command("compare long other").out
    for line in ("graph long", "export long --format csv --to x.csv", "table long --against other"):
        assert lab.command(line).status == 0
    assert lab.command("rename other long").refused("has the name")
    assert lab.debate("--direct --seed 2 --name long").refused("long")
    assert lab.command("rename other", "a/b").status == 0 and listed(lab) == ["long", "a/b"]


def test_a_sweeps_runs_get_a_name_each_and_twins_are_pointed_out(lab):
    done = lab.debate("sweep --direct --agents 3 --topology full,ring,star --name s --json")
    assert [each["name"] for each in done.json] == ["s:topology=full", "s:topology=star"]
    [warning] = [line for line in done.err.splitlines() if "the same" in line]
    assert "lead the protocol to use --topology" in warning and done.json[0]["run"] in warning
    assert "the same" not in lab.debate("sweep --direct --agents 4 --topology full,ring").err


def test_runs_filters_sorts_and_counts_a_shared_call_once(lab):
    lab.run(right, rounds=1, price=(1, 1), name="short")
    longer = lab.run(echo, price=(1, 1), name="long")
    assert listed(lab, "--where rounds=2") == ["long"] and listed(lab, "--where rounds=1,2 --sort score") == [
        "long",
        "short",
    ]
    assert listed(lab, "--sort -cost") == ["long", "short"] and listed(lab, "--where name=ORT") == ["short"]
    assert sum(each["paid_usd"] for each in lab.command("runs --json").json) == pytest.approx(longer.cost_usd)
    assert lab.command("runs --where colour=red").refused("no column colour")


def test_a_run_that_is_running_is_marked(lab):
    seen = []

    def script(asked):
        with debate.load(lab.out) as runs:
            seen.append(runs.running())
        return right(asked)

    result = lab.run(script)
    assert seen == [{result.run}] * 4 and debate.load(lab.out).running() == set()


def test_rm_keeps_paid_replies_unless_told_and_never_anothers(lab):
    short, long = (lab.run(numbered(), rounds=rounds, price=(1, 1)) for rounds in (1, 2))
    assert lab.command("rm", long.run).status == 0 and len(debate.load(lab.out)) == 1
    assert lab.run(price=(1, 1)).calls["sent"] == 0
    assert "Removed 2 replies" in lab.command("rm --replies", long.run).out
    assert lab.command("show --prompts", short.run, "t0").status == 0
    assert sum(debate.load(lab.out).paid().values()) == pytest.approx(long.cost_usd)
    assert lab.run(price=(1, 1)).calls["sent"] == 2


def test_merge_loses_nothing_and_twice_is_once(lab):
    other = lab.folder / "other"
    ours = lab.run(right, price=(1, 1), name="same")
    theirs = lab.run(echo, {"out": other}, seed=1, price=(1, 1), name="same", vision=True, direct=False)
    lab.server.asked.clear()
    assert "was taken" in lab.command("merge other").err
    tables = [query(lab.out, f"SELECT count(*) FROM {table}") for table in ("runs", "calls", "ledger", "cases")]
    assert lab.command("merge other").status == 0
    assert [query(lab.out, f"SELECT count(*) FROM {table}") for table in ("runs", "calls", "ledger", "cases")] == tables
    runs = debate.load(lab.out)
    assert [(each.run, each.scores) for each in runs] == [(ours.run, ours.scores), (theirs.run, theirs.scores)]
    assert sum(runs.paid().values()) == pytest.approx(ours.cost_usd + theirs.cost_usd)
    assert debate.run(runs[theirs.run].experiment, out=lab.out).complete and not lab.server.asked
    assert lab.command("merge runs").refused("--out itself") and lab.command("merge nowhere").refused("nowhere")


def test_a_run_that_went_otherwise_on_the_other_machine_is_kept_beside_ours(lab):
    ours, theirs = lab.run(right), lab.run(echo, {"out": lab.folder / "other"})
    assert ours.run == theirs.run
    for _ in range(2):
        assert "kept beside" in lab.command("merge other").err
    runs = debate.load(lab.out)
    assert [each.score for each in runs] == [1, 0] and runs[ours.run].score == 1
    assert runs.turns(replies=True).groupby("run")["reply"].nunique().tolist() == [1, 1]
    assert runs.turns(replies=True)["reply"].nunique() == 2


def test_a_copy_that_went_on_completes_the_original_and_its_spending_counts_once(lab):
    lab.write_tasks(3)
    settings = {"price": (1, 1), "max_tokens": 100}
    assert not lab.run(right, {"max_cost": 0.007, "concurrency": 1}, **settings).complete
    shutil.copytree(lab.out, lab.folder / "other")
    finished = lab.run(right, {"out": lab.folder / "other"}, **settings)
    lab.command("merge other")
    runs = debate.load(lab.out)
    assert [each.complete for each in runs] == [True] and runs.paid() == {
        finished.run: pytest.approx(finished.cost_usd)
    }


@pytest.mark.parametrize("table", ["runs", "cases"])
@pytest.mark.parametrize("body", ["{", "[]", b"\xff\x00"])
def test_a_damaged_row_costs_only_its_run(lab, table, body):
    damaged, whole = lab.run(right), lab.run(right, seed=1)
    query(lab.out, f"UPDATE {table} SET body = ? WHERE {'id' if table == 'runs' else 'run'} = ?", body, damaged.run)
    assert lab.command("show", damaged.run).refused("damaged")
    assert [each["run"] for each in lab.command("runs --json").json] == [whole.run]
    assert lab.command("rm", damaged.run).status == 0
    assert lab.run().calls["sent"] == 0


def test_rm_keeps_the_replies_that_a_stopped_run_has_yet_to_reach(lab):
    lab.write_tasks(6)
    settings = {"price": (1, 1), "max_tokens": 100}
    short = lab.run(numbered(), rounds=1, repeats=2, **settings)
    stopped = lab.run(None, {"max_cost": 1e-6, "concurrency": 1}, **settings)
    said = lab.command("rm --replies", short.run).out
    assert not stopped.complete and "Removed 12 replies" in said and stopped.run in said  # those of the second seed
    assert lab.run(**settings).calls["sent"] == 12


def test_a_stopped_run_of_another_model_keeps_no_replies(lab):
    finished = lab.run(right)
    lab.run(None, {"max_cost": 1e-6}, model="vllm/other", price=(1, 1), max_tokens=100)
    said = lab.command("rm --replies", finished.run).out
    assert "Removed 4 replies" in said and "Kept" not in said


def overwrite(bundle, start, length):
    content = bundle.read_bytes()
    bundle.write_bytes(content[:start] + b"\xff" * length + content[start + length :])


def change(bundle, statement):
    with closing(sqlite3.connect(bundle)) as db, db:
        db.execute(statement)


DAMAGE = {
    "cut short": lambda bundle: bundle.write_bytes(bundle.read_bytes()[:-5000]),
    "a page": lambda bundle: overwrite(bundle, 4096, 4096),
    "a byte of a reply": lambda bundle: overwrite(bundle, bundle.read_bytes().index(b"<answer>[["), 1),
    "a table": lambda bundle: change(bundle, "DROP TABLE additions"),
    "a column": lambda bundle: change(bundle, "ALTER TABLE calls DROP COLUMN model"),
    "a reply": lambda bundle: change(bundle, "UPDATE calls SET reply = '{'"),
    "no replies": lambda bundle: change(bundle, "DELETE FROM calls"),
    "no messages": lambda bundle: change(bundle, "DELETE FROM blobs"),
    "a solution": lambda bundle: change(bundle, "UPDATE tasks SET body = json_set(body, '$[2][0][0][0]', 10)"),
    "a case": lambda bundle: change(bundle, "UPDATE cases SET body = '[]'"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_bundle_is_blamed_and_nothing_of_it_is_copied(lab, kind):
    theirs = lab.run(right, {"out": lab.folder / "other"})
    lab.command("export --format bundle --to sent.bundle --out other", theirs.run)
    ours = lab.run(right, seed=1)
    with zipfile.ZipFile("sent.bundle") as archive:
        unpacked = archive.read("store.sqlite")
    (lab.folder / "sent.bundle").write_bytes(unpacked)
    DAMAGE[kind](lab.folder / "sent.bundle")
    for command in ("import", "merge"):
        done = lab.command(command, "sent.bundle")
        assert done.refused("sent.bundle", "damaged") and "runs" not in done.err
    assert query(lab.out, "SELECT id FROM runs") == [(ours.run,)]
    assert query(lab.out, "SELECT count(*) FROM calls") == [(4,)]


def test_an_extension_of_a_merged_run_is_given_the_replies_that_this_run_went_on_from(lab):
    script = numbered()
    ours, theirs = lab.run(script, share="answer"), lab.run(script, {"out": lab.folder / "other"})
    lab.command("merge other")
    with Store(lab.out) as store:

        def chosen_for_a_longer(result):
            run = store.run(result.run)
            longer = run.model_copy(update={"id": "new", "settings": run.settings.model_copy(update={"rounds": 3})})
            return second_replies_for(store, longer)

        openings = {turn.calls[0].key for turn in lab.cases(theirs)[0].debate.in_round(1)}
        assert set(chosen_for_a_longer(theirs).values()) == openings and len(openings) == 2
        assert chosen_for_a_longer(ours) == {}
