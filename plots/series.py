"""Groups runs into the lines of a figure, and names the lines. Runs on one line differ only in the figure's axis."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from arc.metrics import bare_name, score_name
from arc.task import digest
from debate import Experiment, labels
from debate.analysis.result import Result
from debate.display.names import differs_among, mode_of, models_of, set_name
from debate.display.phrases import count, setting_text

# These add arms beside the debate and leave the debate as it is.
ADDITIONS = {"controls", "control", "plant_wrong_peer", "prices", "voting_rule"}
# Another value of one of these brings another model, so the endpoints differ along such an axis.
NAMING_MODELS = {"model", "dtype", "quantize", "judge_model", "parser_model", "verdict"}
USUAL_PROTOCOL = Experiment().protocol
SIZES = ("agents", "rounds")
SWEPT = re.compile(r":\w+=.*")


@dataclass(frozen=True)
class Point:
    """Holds a run as one point of a figure."""

    result: Result
    shows_verdict: bool = False
    """Whether the figures show the final answers' score, which depends on the pool."""
    caveats: Sequence[str] = ()
    """Sentences on whatever weakens the run's own scores."""
    templates: str = ""
    """The name that `Runs.templates` gives to the run's templates."""

    @property
    def final(self) -> Any:
        """Returns the run's final scores and spend. Only a run that has them is drawn."""
        return self.result.final

    @cached_property
    def facts(self) -> dict[str, Any]:
        """Returns the run's value for everything that can be an axis or tell two lines apart, by name."""
        result = self.result
        settings = labels.flat(result.settings)
        return {name: value for name, value in settings.items() if name not in ADDITIONS} | {
            "split": result.provenance.split,
            "tasks": result.tasks_hash[:8] + (f" up to {result.look.tasks}" if result.look else ""),
            "pool": result.pool if self.shows_verdict else None,
            "templates": self.templates,
            "endpoint": digest(result.provenance.identities)[:4],
        }

    def differences(self, other: "Point") -> set[str]:
        """Returns the ways in which two runs differ that a figure can show."""
        found = self.result.differences(other.result) - ADDITIONS - {"task_ids"}
        found |= {"tasks"} if self.facts["tasks"] != other.facts["tasks"] else set()  # one may have stopped early
        return found if self.shows_verdict else found - {"pool"}

    def place_on(self, axis: str) -> Any:
        """Returns the run's value on an axis. A protocol with other parameters or other code counts as another."""
        if axis in SIZES:
            return sizes_of(self.result)[axis]
        if axis != "protocol":
            return self.facts[axis]
        code = self.facts[axis].partition("@")[2]
        return protocol_name(self) + (f" ({code})" if code else "")

    def score(self, metric: str) -> tuple[float, float, float]:
        """Returns the score and the two ends of its interval."""
        who, name = score_name(metric).split(".")
        return self.final.scores[who][name], *self.final.intervals[who][name]

    def copy_score(self, metric: str) -> float:
        """Returns what copying the input scores on the same tasks."""
        return self.score(f"copy_input.{bare_name(metric)}")[0]


def sizes_of(result: Result) -> dict[str, int | None]:
    """Returns the agents and the rounds that a run really had, because the settings of any protocol hold both.

    The rounds are those of its longest debate. The agents are None if its protocol ignores --agents.
    """
    rounds = len(result.by_round)
    if is_in_title(result, "rounds"):  # one of its rounds may take several stages, such as a criticism and a rewrite
        rounds = min(rounds, result.settings["rounds"])
    return {"agents": result.settings["agents"] if is_in_title(result, "agents") else None, "rounds": rounds}


def is_in_title(result: Result, size: str) -> bool:
    """Says whether a run's protocol is described by its number of agents, or of rounds."""
    return count(result.settings[size], size[:-1]) in labels.title(result.settings)


def caveats_of(points: Sequence[Point]) -> dict[str, Sequence[str]]:
    return {point.result.run: point.caveats for point in points}


def families(points: Sequence[Point], axes: Sequence[str]) -> list[list[Point]]:
    """Groups the runs that differ only along the axes. A group has at most one run at each place on them."""
    free = free_along(axes)
    groups: list[dict[str, Point]] = []

    def may_share_a_line(point: Point, other: Point) -> bool:
        own = {*parameters_of(point), *parameters_of(other)} if "protocol" in axes else set()
        return point.differences(other) <= free | own

    for point in (point for point in without_twins(points) if has_axes(point, axes)):
        alike = [group for group in groups if all(may_share_a_line(point, other) for other in group.values())]
        place = digest([point.place_on(axis) for axis in axes])
        if "rounds" in axes and "identities" not in free and any(place in group for group in alike):
            continue  # it was allowed another number of rounds, and played the same
        # The place is taken if the same model was served from another endpoint, which then starts its own line.
        if group := next((group for group in alike if place not in group), None):
            group[place] = point
        else:
            groups.append({place: point})
    return [list(group.values()) for group in groups]


def has_axes(point: Point, axes: Sequence[str]) -> bool:
    """Says whether a run has a place on each axis. It has none on a parameter or a size that its protocol lacks."""
    return all(axis in point.facts and (axis not in SIZES or point.place_on(axis)) for axis in axes)


def free_along(axes: Sequence[str]) -> set[str]:
    """Returns the axes, together with the facts that change along them."""
    free = set(axes)
    if free & {"endpoint", *NAMING_MODELS}:
        free.add("identities")
    if "protocol" in free:
        free |= {"code", "templates"}
    if "split" in free:
        free.add("tasks")
    if "verdict" in free:
        free |= {"code", "judge_model"}
    return free


def without_twins(points: Sequence[Point]) -> list[Point]:
    """Keeps one of the runs that hold the same debates, such as with and without controls. A complete one is first."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda point: not point.result.method_is_complete):
        if all(point.differences(other) for other in kept):
            kept.append(point)
    return kept


def family_names(groups: Sequence[Sequence[Point]], axes: Sequence[str]) -> list[str]:
    """Names each group by its runs' name or model, and by as few other settings as tell the groups apart."""
    facts = [group[0].facts for group in groups]
    names_protocol = any(each["protocol"] != USUAL_PROTOCOL for each in facts)
    names = [given_name(group) or basic_name(group[0], axes, names_protocol) for group in groups]
    if names_protocol and "protocol" not in axes:  # a sweep's runs all have one name
        names = [
            (*name, *protocol_beyond(name[0], group[0], axes)) if given_name(group) else name
            for name, group in zip(names, groups, strict=True)
        ]
    texts, ignored = [", ".join(name) for name in names], set(axes)
    if "protocol" in axes:  # these come with the protocol
        ignored |= {"templates", *(name for group in groups for name in parameters_of(group[0]))}
    for setting in labels.varying(facts, ignore=ignored) if facts else []:
        if setting == "tasks":
            texts = told_apart(texts, [set_name(group[0].result) for group in groups])
            texts = told_apart(texts, [count(group[0].result.tasks, "task") for group in groups])
        texts = told_apart(texts, [setting_in_words(group[0], setting) for group in groups])
    return [text + marks(group) for text, group in zip(texts, groups, strict=True)]


def told_apart(names: Sequence[str], texts: Sequence[str]) -> list[str]:
    is_named = differs_among(names, texts)
    return [
        ", ".join(filter(None, [name, text * named])) for name, text, named in zip(names, texts, is_named, strict=True)
    ]


def setting_in_words(point: Point, setting: str) -> str:
    """Gives a setting with its value, as in "rounds 2". A size that the run did not reach is given as its flag."""
    value = point.facts.get(setting)
    name = f"--{setting}" if setting in SIZES and point.place_on(setting) != value else setting.replace("_", " ")
    return f"{name} {setting_text(setting, value)}"


def marks(group: Sequence[Point]) -> str:
    """Returns the warnings that follow a line's name, such as " (partial)"."""
    partial = "" if all(point.result.method_is_complete for point in group) else " (partial)"
    return partial + labels.trained_mark(max((point.result.trained_on for point in group), key=len))


def given_name(group: Sequence[Point]) -> tuple[str, ...]:
    """Returns the names that the user gave to a group's runs, without what a sweep added to them."""
    names = [point.result.name for point in group if point.result.name]
    if len(group) > 1:
        names = [SWEPT.sub("", name) for name in names]
    return (" / ".join(dict.fromkeys(names)),) if names else ()


def basic_name(point: Point, axes: Sequence[str], names_protocol: bool) -> tuple[str, ...]:
    parts = {"model": models_of(point.facts), "direct": mode_of(point.facts)}
    if names_protocol and "protocol" not in axes:
        parts["protocol"] = protocol_name(point, without=axes)
    return tuple(part for setting, part in parts.items() if setting not in axes)


def parameters_of(point: Point) -> dict[str, Any]:
    return labels.flat({"parameters": point.result.settings["parameters"]})


def protocol_name(point: Point, without: Sequence[str] = ()) -> str:
    """Returns the protocol with its parameters, as in "mixture, layers=2"."""
    return ", ".join(protocol_beyond("", point, without))


def protocol_beyond(run_name: str, point: Point, without: Sequence[str] = ()) -> list[str]:
    """Returns the protocol's name and its parameters, except for those that the run's name already gives."""
    named = [
        f"{name}={labels.as_text(value)}"
        for name, value in parameters_of(point).items()
        if name not in without and value is not None
    ]
    said = {word.removeprefix("protocol=") for word in re.split(r"[\s,:]+", run_name)}
    return [part for part in (labels.method_name(point.result.settings["protocol"]), *named) if part not in said]
