"""Chooses a search's candidates if the user names no method: the library's, at sizes that fit --at-cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from arc import InputError, Task
from debate.analysis.voting_at_cost import TaskBudget
from debate.running.costing import outlays_of
from debate.running.workplace import Workplace
from debate.settings.config import build
from debate.settings.experiment import Experiment
from debate.store.candidacy import Recipe

Ladder = list[dict[str, Any]]
"""The settings of one method at growing sizes."""


def panels(protocol: str, *sizes: tuple[int, int]) -> Ladder:
    return [{"protocol": protocol, "agents": agents, "rounds": rounds} for agents, rounds in sizes]


def sized(protocol: str, parameter: str, *sizes: tuple[int, int]) -> Ladder:
    return [{"protocol": protocol, "agents": agents, "parameters": {parameter: size}} for agents, size in sizes]


ONE_CALL = {"protocol": "vote", "agents": 1}
# A vote of two settles nothing, but it is all that a recorded model can give.
VOTES = [{"protocol": "vote", "agents": agents} for agents in (2, 3, 5, 9, 17, 33, 65)]
ESCALATE = panels("escalate", (4, 1), (4, 2), (8, 2), (16, 2))
FOR_ANY_PANEL = [
    VOTES,
    ESCALATE,
    panels("debate", (2, 2), (3, 2), (3, 3), (5, 3), (8, 3)),
    panels("aggregate", (2, 2), (3, 2), (4, 3), (8, 3), (16, 4)),
    sized("mixture", "layers", (2, 1), (3, 1), (3, 2), (6, 2), (6, 4)),
    panels("reconcile", (2, 2), (3, 2), (3, 3), (5, 3)),
    sized("evolve", "generations", (2, 2), (3, 3), (6, 4), (12, 5)),
    sized("tree", "nodes", (2, 6), (2, 10), (2, 20), (2, 50)),
    panels("recall", (1, 1), (3, 1), (9, 1), (27, 1)),
]
FOR_ONE_MODEL = [
    panels("refine", (1, 2), (1, 3), (1, 5)),
    panels("summarised", (2, 2), (3, 2), (3, 3), (5, 3)),
    sized("two-sides", "exchanges", (2, 1), (2, 2), (2, 3)),
    sized("advocates", "exchanges", (2, 1), (4, 2)),
    [
        {"protocol": "rules", "parameters": {"batch": batch, "followers": followers, "revisions": revisions}}
        for batch, followers, revisions in ((2, 1, 0), (3, 3, 0), (3, 3, 1), (8, 5, 2))
    ],
]
FOR_SEVERAL_MODELS = [panels("routed", (3, 2), (4, 3), (8, 3), (16, 4))]
SIZES_KEPT = 2
"""Costs are only estimated, so the size below the largest that seems to fit races too."""
# The dry run plays a method to its full length, and these often end after their first calls.
SHARE_PLAYED = {"cascade": 0.4, "escalate": 0.6, "reconcile": 0.8}
OF_THE_METHOD = {"protocol", "rounds", "topology"}


def names_a_method(experiment: Experiment) -> bool:
    usual_agents = Experiment(model=experiment.model, role=experiment.role).agents
    return (
        bool(OF_THE_METHOD & experiment.model_fields_set or experiment.parameters) or experiment.agents != usual_agents
    )


class Group(NamedTuple):
    """Holds the settings that some of the given experiments share, and all their models."""

    settings: dict[str, Any]
    models: list[Any]


def groups_of(experiments: Sequence[Experiment]) -> list[Group]:
    groups: list[Group] = []
    for each in experiments:
        settings = {name: getattr(each, name) for name in each.model_fields_set - {"model", "agents"}}
        group = next((group for group in groups if group.settings == settings), None)
        if group is None:
            groups.append(group := Group(settings, []))
        group.models.extend(model for model in dict.fromkeys(each.model) if model not in group.models)
    return groups


def experiment_of(recipe: Recipe, groups: Sequence[Group]) -> Experiment:
    group = groups[recipe.group]
    values = group.settings | recipe.settings
    values["model"] = [group.models[place] for place in recipe.models]
    if "temperature" in recipe.settings:  # A named model's own would override it.
        named = values.get("models", {})
        values["models"] = {name: own.model_copy(update={"temperature": None}) for name, own in named.items()}
    if recipe.settings == ONE_CALL or "temperature" in recipe.settings:
        values |= {"role": values.get("role", ())[:1], "quorum": 1}
    return build(Experiment, values)


def single_calls(groups: Sequence[Group]) -> list[Recipe]:
    """Returns one call of each model. These are always candidates, so a fault in their settings is the user's."""
    return [
        Recipe(group=number, models=[place], settings=ONE_CALL)
        for number, group in enumerate(groups)
        for place in range(len(group.models))
    ]


def cascades(models: int) -> Ladder:
    """Returns cascades whose last model answers once or more, after two or more samples of each other one."""
    sizes = ((2, 1), (2, 2), (3, 3), (5, 5))
    return [{"protocol": "cascade", "parameters": {"each": [early] * (models - 1) + [last]}} for early, last in sizes]


@dataclass
class Shortlist:
    """Tries methods in a dry run, and keeps those that the models can play within the budget."""

    groups: Sequence[Group]
    tasks: list[Task]
    at_cost: TaskBudget
    workplace: Workplace

    async def recipes(self) -> list[Recipe]:
        singles = single_calls(self.groups)
        costs = [await self.cost_of(recipe) for recipe in singles]
        # The estimate may be far off, so the race itself drops a single call that costs too much.
        chosen = list(singles)
        for number, group in enumerate(self.groups):
            own = [(cost, each.models[0]) for cost, each in zip(costs, singles, strict=True) if each.group == number]
            by_cost = [place for _, place in sorted(own)]
            for models, ladder in self.ladders(group, by_cost):
                fitting = await self.fitting([Recipe(group=number, models=models, settings=each) for each in ladder])
                chosen += fitting if ladder is VOTES else fitting[-SIZES_KEPT:]
        return chosen

    def ladders(self, group: Group, by_cost: list[int]) -> Iterator[tuple[list[int], Ladder]]:
        """Yields each method with its models, which are in order of cost."""
        if group.settings.get("temperature") == 0:  # All samples would be the same.
            return
        for place in by_cost:
            yield [place], [ONE_CALL | {"temperature": 0.0}]
            yield from (([place], ladder) for ladder in FOR_ANY_PANEL + FOR_ONE_MODEL)
        cheapest = [by_cost[:size] for size in range(3, len(by_cost) + 1)]
        for models in [*map(list, combinations(by_cost, 2)), *cheapest]:
            yield models, [{"protocol": "vote", "agents": each * len(models)} for each in (1, 2, 4, 8)]
            yield models, cascades(len(models))
        if len(by_cost) > 1:
            yield from ((by_cost, ladder) for ladder in FOR_ANY_PANEL[1:] + FOR_SEVERAL_MODELS)

    async def fitting(self, ladder: Sequence[Recipe]) -> list[Recipe]:
        found = []
        for recipe in ladder:
            if recipe.settings.get("agents", len(recipe.models)) < len(recipe.models):
                continue
            try:
                cost = await self.cost_of(recipe)
            except InputError:  # The method does not suit the mode or the models.
                break
            if cost * SHARE_PLAYED.get(recipe.settings["protocol"], 1) > self.at_cost.amount:
                break
            found.append(recipe)
        return found

    async def cost_of(self, recipe: Recipe) -> float:
        workplace = self.workplace
        setup = workplace.setup(experiment_of(recipe, self.groups), self.tasks)
        is_recorded = [bool(model.recorded) for model in setup.models.values()]
        if any(is_recorded) and (
            recipe.settings["protocol"] not in ("vote", "cascade") or "temperature" in recipe.settings
        ):
            raise InputError("a recorded model can only give its samples")
        [outlay] = await outlays_of([(setup, setup.tasks)], workplace.store, workplace.options)
        return outlay.per_task(self.at_cost.unit) / setup.settings.repeats
