"""Prepares a search: it divides the tasks, settles the candidates, and finds what the store holds of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from arc import InputError, Task
from arc.fresh.names import draw_named
from arc.metrics import is_of_agents
from arc.selection import in_drawn_order, select_tasks
from arc.task import Split, digest, half_of
from debate.analysis.voting_at_cost import TaskBudget
from debate.calls.budget import Payers
from debate.models.configured import ConfiguredModel
from debate.running import shortlist
from debate.running.contender import Contender
from debate.running.costing import tasks_to_cost
from debate.running.lookup import are_alike, continued, is_a_relative
from debate.running.outline import find_outline
from debate.running.setup import Setup
from debate.running.workplace import Workplace
from debate.settings.config import flag
from debate.settings.experiment import Experiment
from debate.store.addresses import are_the_same_models
from debate.store.candidacy import Candidacy, Recipe
from debate.store.run import Run
from debate.store.search_runs import candidates_by_search
from debate.store.spec import Spec
from debate.store.store import ID_LENGTH, Store
from debate.verdicts.voting_rules import Unit

log = logging.getLogger("debate")
# These hold for the whole search. The race leaves out those that only concern the test.
FOR_THE_TEST = {"controls": False, "control": (), "sequential": False, "plant_wrong_peer": False, "name": None}
FOR_ALL = ("data", "n_data", "tasks", "metric", "margin", *FOR_THE_TEST)


@dataclass
class LineUp:
    """Holds a search that is ready to be played."""

    given: Experiment
    """The first experiment that was given. It has the settings that hold for the whole search."""
    contenders: list[Contender]
    test_tasks: list[Task]
    is_new: bool
    earlier_runs: Payers
    """The runs of earlier versions of this search, whose spend counts against its cap."""

    @property
    def runs(self) -> list[Run]:
        return [each.setup.run for each in self.contenders]

    @property
    def payers(self) -> Payers:
        """All runs whose spend counts against the cap, but for the test."""
        return {**self.earlier_runs, **{each.setup.run.id: each.setup.models for each in self.contenders}}

    @property
    def is_batched(self) -> bool:
        return any(model.batched for each in self.contenders for model in each.setup.models.values())


def half(experiment: Experiment, split: Split) -> list[Task]:
    """Returns the tasks of one half in the order in which they are played. --n-data limits each half."""
    if isinstance(experiment.data, str) and draw_named(experiment.data) and not experiment.tasks:
        return select_tasks(experiment.data, experiment.n_data, (), split)
    tasks = [task for task in select_tasks(experiment.data, -1, experiment.tasks) if half_of(task) == split]
    if not tasks:
        raise InputError(f"a search needs tasks in both halves, and none of these is in the {split} half")
    if experiment.n_data not in (None, -1) and experiment.n_data < 1:
        raise InputError("--n-data takes the most tasks for each half, or -1 for all")
    return in_drawn_order(tasks)[: None if experiment.n_data == -1 else experiment.n_data]


def on_tasks(experiment: Experiment, split: Split, tasks: Sequence[Task]) -> Experiment:
    """Returns the experiment on the first tasks of a half."""
    chosen = {"tasks": tuple(task.id for task in tasks), "n_data": None} if experiment.tasks else {"n_data": len(tasks)}
    return experiment.model_copy(update={"split": split, **chosen})


def check_request(experiments: Sequence[Experiment], at_cost: TaskBudget | None) -> None:
    if not experiments:
        raise InputError("a search needs at least one experiment")
    first = experiments[0]
    if any(each.split for each in experiments):
        raise InputError("a search races on the dev half and tests on the test half; leave out --split")
    for name in FOR_ALL:
        if any(getattr(each, name) != getattr(first, name) for each in experiments):
            raise InputError(f"{flag(name)} holds for the whole search, so it takes one value")
    if first.data is None and not first.tasks:
        raise InputError("a search needs --data, such as arc1/evaluation")
    if is_of_agents(first.metric):
        raise InputError("a search needs a verdict's --metric: the agents' mean is not compared with voting")
    if any("human" in each.model for each in experiments):
        raise InputError("a search needs many independent samples, which a human seat cannot give")
    if not (at_cost or any(map(shortlist.names_a_method, experiments))):
        raise InputError("give --at-cost, the most that a method may spend on a task, or name methods with --protocol")


def has_price(model: ConfiguredModel) -> bool:
    """Says whether a model's calls cost a known number of dollars above nothing."""
    if model.recorded:
        return getattr(model.model, "has_price", True)
    return not model.is_free and bool(model.settings.price or model.is_listed)


def unit_of(at_cost: TaskBudget | None, setups: Sequence[Setup]) -> Unit:
    """Returns the unit of --at-cost. Without that, costs only break ties, and are in dollars if all models have any."""
    if at_cost:
        return at_cost.unit
    return "cost_usd" if all(has_price(model) for setup in setups for model in setup.models.values()) else "tokens"


def check_prices(setups: Sequence[Setup], at_cost: TaskBudget | None, workplace: Workplace) -> None:
    models = {model.name: model for setup in setups for model in setup.models.values()}
    unpriced = [model for model in models.values() if not has_price(model)]
    if at_cost and at_cost.unit == "cost_usd":
        for model in unpriced:
            if not model.is_free:
                remedy = "add @DOLLARS to its path" if model.recorded else "give --price IN,OUT"
                raise InputError(f"--at-cost needs a price for {model.name}; {remedy}, or a limit such as 3000tokens")
        if len(unpriced) == len(models):
            raise InputError(f"{unpriced[0].name} costs no dollars, so give --at-cost in tokens, as in 3000tokens")
    options = workplace.options
    if options.cap is not None and options.cap_unit == "cost_usd" and all(each.is_free for each in models.values()):
        raise InputError(f"{unpriced[0].name} costs no dollars, so give --max-cost in tokens, as in 500000tokens")


async def line_up(experiments: Sequence[Experiment], at_cost: TaskBudget | None, workplace: Workplace) -> LineUp:
    """Everything that can be refused is checked here, before any call."""
    check_request(experiments, at_cost)
    given = experiments[0]
    dev, test = half(given, "dev"), half(given, "test")
    if not all(task.solutions for task in dev + test):
        raise InputError("a search decides by scores, so every task needs its solutions")
    racing = [on_tasks(each, "dev", dev).model_copy(update=FOR_THE_TEST) for each in experiments]
    groups = [] if any(map(shortlist.names_a_method, experiments)) else shortlist.groups_of(racing)
    if groups:
        racing = [shortlist.experiment_of(recipe, groups) for recipe in shortlist.single_calls(groups)]
    setups = workplace.prepare(racing)
    check_prices(setups, at_cost, workplace)
    searches = candidates_by_search(workplace.store.runs())
    id = id_of(setups, at_cost, bool(groups), searches)
    stored = {run.entry.number: run for run in searches.get(id, []) if run.entry}
    if stored and len(stored) != next(run.entry.candidates for run in stored.values() if run.entry):
        raise InputError(f"the store has only some candidates of search {id}; remove those too, to begin it again")
    recipes: list[Recipe | None] = [None] * len(setups)
    if groups and at_cost:
        chosen = [run.entry.recipe for _, run in sorted(stored.items()) if run.entry and run.entry.recipe]
        chosen = chosen or await shortlist.Shortlist(groups, tasks_to_cost(dev), at_cost, workplace).recipes()
        setups = workplace.prepare([shortlist.experiment_of(recipe, groups) for recipe in chosen])
        recipes = list(chosen)
    distinct = await without_repeats(setups, workplace)
    shared = Candidacy(
        search=id,
        number=0,
        candidates=len(distinct),
        at_cost=at_cost.amount if at_cost else None,
        unit=unit_of(at_cost, distinct),
        race_tasks=len(dev),
        race_hash=digest([task.hash for task in dev]),
    )
    further = len(set(given.chosen_controls) - {"voting"}) + given.plant_wrong_peer
    contenders = []
    for number, setup in enumerate(distinct):
        by_id = {task.id: task for task in setup.tasks}
        contenders.append(Contender(setup, [by_id[task.id] for task in dev], further_controls=further))
        entry = shared.model_copy(update={"number": number, "recipe": recipes[setups.index(setup)]})
        take_up_candidates_run(setup, entry, stored.get(number))
    return LineUp(given, contenders, test, not stored, earlier_runs(contenders, workplace.store))


async def without_repeats(setups: Sequence[Setup], workplace: Workplace) -> list[Setup]:
    """Leaves out a setup that is the same run as an earlier one, as are votes that differ only in --rounds."""
    distinct: list[Setup] = []
    for setup in setups:
        await find_outline(setup, workplace.store)
        if not setup.method.is_shipped:  # Real replies may lead it to read a setting that its outline did not.
            setup.asked = setup.asked.with_spec(as_if={})
        if not any(are_alike(setup, other) for other in distinct):
            distinct.append(setup)
    return distinct


def id_of(setups: Sequence[Setup], at_cost: TaskBudget | None, is_library: bool, searches: dict[str, list[Run]]) -> str:
    """Returns the id of the search that was asked for. Like that of a run, it holds nothing of a model's address."""
    facts = [(sorted(each.asked.spec.as_given), each.asked.spec.own_templates, each.run.prices) for each in setups]
    asked = (facts, at_cost, is_library, setups[0].run.metric)
    identities = {name: identity for setup in setups for name, identity in setup.asked.spec.identities.items()}

    def has_our_models(run: Run) -> bool:
        theirs = run.spec.identities
        return are_the_same_models({name: identities.get(name, theirs[name]) for name in theirs}, theirs)

    ids = (digest(asked, number)[:ID_LENGTH] for number in count())
    return next(id for id in ids if all(map(has_our_models, searches.get(id, []))))


def take_up_candidates_run(setup: Setup, entry: Candidacy, stored: Run | None) -> None:
    """Gives a setup its candidate's run: the stored one, or else a new one."""
    if stored is None:
        new = {"id": digest(entry.search, entry.number)[:ID_LENGTH], "entry": entry}
        setup.take_up(setup.asked.with_spec(rendered=[]).model_copy(update=new))
        return
    assert stored.entry
    judged = list(stored.tasks)[: stored.entry.judged]
    skipped = [task for task in stored.skipped if task in judged or setup.roster.options.skip_failed]
    setup.take_up(continued(setup, stored).model_copy(update={"entry": stored.entry, "skipped": skipped}))


def earlier_runs(contenders: Sequence[Contender], store: Store) -> Payers:
    """Returns the runs of the searches on the same tasks and at the same cost that share a candidate with this one.

    So a corrected price, an edited function, one more candidate or `rm` does not start the count for --max-cost again.
    """
    ours = contenders[0].entry
    own = {id for each in contenders for id in (each.setup.run.id, each.entry.test)}
    known: dict[str, tuple[Spec, Candidacy]] = {run.id: (run.spec, run.entry) for run in store.runs() if run.entry}
    known |= {id: (spec, spec.entry) for id, spec in store.removed_specs().items() if spec.entry}
    models = {name: model for each in contenders for name, model in each.setup.models.items()}

    def is_one_of_ours(spec: Spec, entry: Candidacy) -> bool:
        if (entry.race_hash, entry.at_cost) != (ours.race_hash, ours.at_cost):
            return False
        return any(is_a_relative(spec.but(tasks=each.setup.asked.tasks), each.setup.asked) for each in contenders)

    def models_of(spec: Spec) -> dict[str, ConfiguredModel]:
        return {name: each for name, each in models.items() if spec.identities.get(name) in (None, each.identity)}

    searches = {entry.search for spec, entry in known.values() if is_one_of_ours(spec, entry)}
    return {
        payer: models_of(spec)
        for id, (spec, entry) in known.items()
        if entry.search in searches
        for payer in (id, entry.test)
        if payer and payer not in own
    }
