"""Imports the original study's folders as runs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from arc import Grid, InputError, Task, load_tasks
from arc.files import read_json
from arc.task import digest
from debate.answers.execution import Executor, to_answer
from debate.answers.extraction import read_answer
from debate.exchange.study_format import FILENAME, FOLDER, StudyEntry, StudyLine, entry_key
from debate.models.chat import Message, Reply, Request
from debate.settings.experiment import Settings, standard_verdict
from debate.store.records import DEBATE, Answer, ArmRecord, Case, Receipt, Turn
from debate.store.run import Run, groups_of_tests
from debate.store.spec import IMPORTED, Spec
from debate.store.store import Store
from sandbox import Limits

MAX_SIDE_OF_TABLE = 100


@dataclass(frozen=True)
class Study:
    """One file of the study, read and checked against its tasks."""

    run: Run
    tasks: list[Task]
    entries: dict[tuple[str, int], StudyEntry]
    """The debates, keyed by the task's id and the position of the test input."""


def read_folders(path: Path, source: str) -> list[Study]:
    files = [path] if path.is_file() else sorted(file for file in path.rglob(FILENAME) if "__MACOSX" not in file.parts)
    if not files:
        raise InputError(f"{path}: holds no {FILENAME}")
    tasks = {task.id: task for task in load_tasks(source)}
    return [read_file(file, tasks, source) for file in files]


def read_file(file: Path, known: dict[str, Task], source: str) -> Study:
    body = read_entries(file)
    settings = settings_of(file, list(body.values()))
    tasks, entries = [], {}
    for id in dict.fromkeys(key if key in known else key.rpartition("#")[0] or key for key in body):
        if id not in known:
            raise InputError(f"{file}: {source} has no task {id}; name its set with --data")
        task = known[id]
        tests = [tests[0] for tests in groups_of_tests(task, settings.direct) if entry_key(id, tests[0]) in body]
        for position, test in enumerate(tests):
            entries[id, position] = body[entry_key(id, test)]
            if shows_another_grid(entries[id, position].opening(), task.puzzle.tests[test]):
                raise InputError(f"{file}: task {id} has another test input in {source}; name its set with --data")
        if settings.direct:
            task = Task(id, task.puzzle.only(tests), task.solutions and [task.solutions[test] for test in tests])
        tasks.append(task)
    if len(entries) != len(body):
        raise InputError(f"{file}: it has debates on test inputs that {source} lacks; name its set with --data")

    hashes = {task.id: task.hash for task in tasks}
    spec = Spec(settings=settings, tasks=hashes, identities={settings.model[0]: IMPORTED})
    run = Run(spec=spec, source=source, cases=len(entries), metric="overlap")
    return Study(run, tasks, entries)


def read_entries(file: Path) -> dict[str, StudyEntry]:
    """Reads a file's debates. Raises InputError if one is malformed or they cannot be of one run."""
    try:
        body = TypeAdapter(dict[str, StudyEntry]).validate_python(read_json(file))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{file}: at {'/'.join(map(str, fault['loc'])) or 'the top'}: {fault['msg']}") from None
    tables = [entry for entry in body.values() if entry.is_table]
    if not body or len({len(entry.gen) for entry in tables}) > 1 or not all(map(is_full, tables)):
        raise InputError(f"{file}: every debate needs the same number of agents, who all reply in every round")
    for key, entry in body.items():
        if not has_consistent_rounds(entry):
            raise InputError(f"{file}: in {key}, a reply's round must follow its agent's last and those that it reads")
        if not has_an_answer(entry):
            raise InputError(f"{file}: in {key}, an agent must answer, and only answers that it holds can be returned")
        if any(line.labels and len(line.labels) != len(line.reads) for chat in entry.gen for line in chat):
            raise InputError(f"{file}: in {key}, a reply that has labels needs one for each turn that it reads")
    if len({entry.seed for entry in body.values()}) > 1:
        raise InputError(f"{file}: its debates have different seeds, so they are not of one run")
    return body


def is_full(table: StudyEntry) -> bool:
    """Says whether every agent replies, and all do so equally often."""
    replies = Counter(place.id.seat for place in table.replies())
    return len(replies) == len(table.gen) and len(set(replies.values())) == 1


def has_an_answer(entry: StudyEntry) -> bool:
    answers = [place for place in entry.replies() if not (entry.line(place).prose or entry.line(place).other_puzzle)]
    if entry.returned is None:
        return any(not entry.line(place).helper for place in answers)
    return {place.id for place in answers}.issuperset(entry.returned)


def has_consistent_rounds(entry: StudyEntry) -> bool:
    """Says whether each reply reads only replies that exist, and is in the round after those and its agent's last."""
    replies = list(entry.replies())
    ids = {place.id for place in replies}
    last_rounds: Counter[int] = Counter()
    for (round, seat), reads, _ in replies:
        latest = max([last_rounds[seat], *(id.round for id in reads)])
        # An agent may also begin in round 2, after reading a planted turn, which the format leaves out.
        if round not in (latest + 1, max(2, latest + 1)) or not ids.issuperset(reads):
            return False
        last_rounds[seat] = round
    return bool(replies)


def settings_of(file: Path, entries: Sequence[StudyEntry]) -> Settings:
    """Infers a run's settings from the folder's name if it has the study's form, and else from the debates."""
    folder = file.resolve().parent.name
    named = FOLDER.fullmatch(folder)
    direct = bool(named["direct"]) if named else "solve(" not in entries[0].opening()
    direct = next((entry.direct for entry in entries if entry.direct is not None), direct)
    agents = max(1, *(entry.agents for entry in entries))
    rounds = max(
        int(named["rounds"]) if named else 1, *(each.id.round for entry in entries for each in entry.replies())
    )
    is_table = all(entry.is_table for entry in entries)
    if is_table and max(agents, rounds) > MAX_SIDE_OF_TABLE:
        raise InputError(f"{file}: it has more than the limit of {MAX_SIDE_OF_TABLE} agents or rounds")
    known = {
        "model": [f"study/{named['model'] if named else folder}"],
        "agents": min(agents, MAX_SIDE_OF_TABLE),
        "rounds": min(rounds, MAX_SIDE_OF_TABLE),
        "direct": direct,
        "seed": entries[0].seed,
        "protocol": "debate" if is_table else IMPORTED,
        "verdict": standard_verdict(direct),
        "grammar_retry": False,
    }
    return Settings.model_validate(known | {"judge_model": None, "parser_model": None})


def shows_another_grid(prompt: str, test_input: Grid) -> bool:
    """Says whether a prompt lacks this test input. Only a prompt that writes its grids as lists can be checked."""
    shown = "".join(prompt.split())
    has_lists = "]]" in shown and re.search(r"\[\[\d", shown) is not None
    return has_lists and str(test_input).replace(" ", "") not in shown


async def import_all(store: Store, studies: Sequence[Study], unconfined: bool) -> list[str]:
    """Stores the studies that the store does not hold yet, and returns the id of each one's run."""
    ids = []
    with closing(Executor(store, Limits(), unconfined)) as executor:
        for study in studies:
            run = next((run for run in store.runs() if is_the_import_of(study, run, store)), None)
            if run is None:
                layers = [] if study.run.settings.direct else executor.sandbox().layers
                id = store.new_id(study.run.spec, [other.id for other in store.runs()])
                run = study.run.model_copy(update={"id": id, "sandbox_layers": layers})
                store.put_run(run, study.tasks)
            for task, tests, entry in cases_of(study):
                if not store.case(run, task.id, tests[0], entry.seed):
                    arms = {DEBATE: await import_debate(store, run, task, tests, entry, executor)}
                    case = Case(task=task.id, tests=tests, seed=entry.seed, arms=arms, recorded_score=entry.score)
                    store.put_case(run, case)
            ids.append(run.id)
    return ids


def cases_of(study: Study) -> Iterator[tuple[Task, list[int], StudyEntry]]:
    tasks = {task.id: task for task in study.tasks}
    for (id, position), entry in study.entries.items():
        yield tasks[id], groups_of_tests(tasks[id], study.run.settings.direct)[position], entry


def is_the_import_of(study: Study, run: Run, store: Store) -> bool:
    """Says whether a stored run has the study's spec, and in each of its debates so far the study's replies."""
    if study.run.spec.differences(run.spec):
        return False
    for task, tests, entry in cases_of(study):
        if case := store.case(run, task.id, tests[0], entry.seed):
            stored = {turn.id: (turn.reads, store.reply(turn.calls[0].key)) for turn in case.debate.turns}
            given = {place.id: (place.reads, reply_in(entry.line(place))) for place in entry.replies()}
            if (stored, case.debate.returned, case.recorded_score) != (given, entry.returned, entry.score):
                return False
    return True


def reply_in(line: StudyLine) -> Reply:
    text = line.content or ""
    return Reply(text=text, ending="empty" if line.ending == "stop" and not text.strip() else line.ending)


async def import_debate(
    store: Store, run: Run, task: Task, tests: list[int], entry: StudyEntry, executor: Executor
) -> ArmRecord:
    """Stores a debate's replies as calls, reads their answers, and returns the debate's record."""
    model = run.settings.model[0]
    held: dict[int, Answer] = {}
    turns = []
    for (round, seat), reads, position in entry.replies():
        sent = [Message(role=each.role, text=each.content or "") for each in entry.gen[seat][:position]]
        line = entry.gen[seat][position]
        reply = reply_in(line)
        key = digest(run.id, task.id, tests, seat, round, reply.text, reply.ending)
        store.put_call(key, model, Request(messages=tuple(sent)), reply)
        parsed = None if line.prose else read_answer(reply, direct=run.settings.direct or line.direct)
        if parsed:
            held[seat] = await to_answer(parsed, reply, task.puzzle.only(tests), executor)
        turn = Turn(
            round=round,
            seat=seat,
            wave=line.wave or round,
            model=model,
            helper=line.helper,
            sees=line.sees,
            other_puzzle=line.other_puzzle,
            show=line.show,
            is_prose=line.prose,
            reads=reads,
            labels=line.labels,
            say=line.say,
            calls=[Receipt(key=key, model=model, usage=None)],
            ending=reply.ending,
            read_by="rules" if parsed else None,
            answer=None if line.prose else held.get(seat),
        )
        turns.append(turn)
    return ArmRecord(
        turns=sorted(turns, key=lambda turn: turn.id),
        returned=entry.returned,
        in_order=entry.in_order,
        ended=entry.ended,
        agreement=entry.agreement,
        planned_rounds=run.settings.rounds,
    )
