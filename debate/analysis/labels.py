"""Puts runs and figures into words, for the terminal, the plots and the report alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from arc.difference import in_points
from arc.metrics import METRICS
from arc.selection import DEFAULT_RULE, DEFAULT_SOURCE
from debate.protocols.control import control_of
from debate.protocols.method import as_typed, title_of
from debate.settings.experiment import standard_verdict
from debate.store.public import public_source
from debate.store.records import DEBATE, SOLO, VOTING
from debate.store.run import Provenance
from debate.store.spec import flat as flat

WORDINGS = ("task_wording", "format_wording")
ARM_TITLES = {VOTING: "voting, same cost", SOLO: "each agent alone", "placebo": "reading a placebo"}
OFF_IF_UNSET = ("disguise", "parser_model", "split")
Settings = Mapping[str, Any]


class Titled(Protocol):
    """Describes anything that has settings and tasks, such as a result or a planned run."""

    @property
    def settings(self) -> Settings: ...

    @property
    def tasks(self) -> int: ...

    @property
    def tasks_hash(self) -> str: ...


class Named(Titled, Protocol):
    """Describes what the labels need of a result. Results use the labels, so this file cannot import their class."""

    @property
    def run(self) -> str: ...
    @property
    def name(self) -> str | None: ...
    @property
    def complete(self) -> bool: ...
    @property
    def tasks_done(self) -> int: ...
    @property
    def skipped_tasks(self) -> list[str]: ...
    @property
    def trained_on(self) -> list[str]: ...
    @property
    def rescored(self) -> dict[str, Any]: ...
    @property
    def provenance(self) -> Provenance: ...


def as_text(value: object) -> str:
    """Shows a setting's value."""
    if value is None:
        return "default"
    if isinstance(value, list):
        return " + ".join(map(str, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else str(value)


def setting_text(name: str, value: object) -> str:
    """Shows the value of the setting `name`. One that is switched off unless it is given shows as "none"."""
    return "none" if value is None and name in OFF_IF_UNSET else as_text(value)


def count(number: int, noun: str) -> str:
    """Counts a noun, as in "1 round" and "2 rounds"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(parts: Sequence[str]) -> str:
    """Joins words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def once_each(sentences_by_run: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """Merges the warnings or caveats of several runs, so that each is said once, after the runs that it is about.

    Sentences that differ only in their figures count as one, which is given with the figures of the first run.
    """
    alike: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for run, sentences in sentences_by_run:
        for sentence in sentences:
            alike[re.sub(r"(?<![\w/.-])\d[\d,.]*\b(?![\w/-])", "0", sentence)].append((run, sentence))
    merged, everyone = [], {run for run, _ in sentences_by_run}
    for said in alike.values():
        runs, (first, sentence) = list(dict.fromkeys(run for run, _ in said)), said[0]
        about = "" if len(everyone) == 1 else "Each run: " if len(runs) == len(everyone) else f"{', '.join(runs)}: "
        whose = f" (These figures are those of {first}.)" if any(other != sentence for _, other in said) else ""
        merged.append(about + sentence + whose)
    return merged


def models_of(settings: Settings) -> str:
    """Names the seated models, without their providers."""
    return " + ".join(model.rstrip("/").rpartition("/")[2] for model in settings["model"])


def mode_of(settings: Settings) -> str:
    """Says whether agents answer with grids ("direct"), with programs ("code"), or some with each ("mixed")."""
    if any("direct" in own for own in settings["models"].values()):
        return "mixed"
    return "direct" if settings["direct"] else "code"


def method_name(protocol: str) -> str:
    """Returns a protocol's name without the hash that a user's function is stored under."""
    return protocol.partition("@")[0]


def unusual_verdict(settings: Settings) -> str | None:
    """Returns the name of a run's verdict, unless it is the standard one."""
    return None if settings["verdict"] == standard_verdict(settings["direct"]) else method_name(settings["verdict"])


def title(settings: Settings, among_other_protocols: bool = False) -> str:
    """Describes a run by its models, its mode, the size of its panel, and its protocol with any parameters.

    A protocol may be described by its sizes alone. Among other protocols, its name is then added.
    """
    sizes = {"agents": count(settings["agents"], "agent"), "rounds": count(settings["rounds"], "round")}
    form, protocol = title_of(settings["protocol"]), method_name(settings["protocol"])
    has_words = any(map(str.isalpha, form.format(agents="", rounds="", protocol=protocol)))
    method = form.format(**sizes, protocol=protocol) + (
        f", {protocol}" if among_other_protocols and not has_words else ""
    )
    parameters = [f"{name}={as_typed(value)}" for name, value in settings.get("parameters", {}).items()]
    disguise = [] if settings.get("disguise") is None else [f"disguise {settings['disguise']}"]
    return ", ".join([models_of(settings), mode_of(settings), method, *parameters, *disguise])


def varying(everyone: Sequence[Settings], ignore: Iterable[str] = ()) -> list[str]:
    """Returns the names of the settings that differ among these."""
    # `control` and `controls` say the same, unless the runs have different controls.
    has_other_controls = len({tuple(one.get("control", ())) for one in everyone} - {()}) > 1
    left_out = {*ignore, "controls" if has_other_controls else "control"}
    left_out |= {"control"} if "controls" in ignore else set()
    names = [name for name in dict.fromkeys(name for one in everyone for name in one) if name not in left_out]
    return [name for name in names if any(other.get(name) != everyone[0].get(name) for other in everyone)]


def set_name(result: Named) -> str:
    """Names the set from which a run took its tasks, as in "fresh/2", "arc1/evaluation" or "tasks.json".

    The name is safe to publish, because it has neither a folder nor the secret word of an unpublished draw.
    """
    source = public_source(result.provenance.source)
    return {DEFAULT_RULE: DEFAULT_SOURCE, "": "a folder", "..": "a folder"}.get(source, source)


def heading(result: Named) -> str:
    """Returns a run's heading, with its id, its name, its title and its tasks."""
    tasks = count(result.tasks, "task")
    reached = result.tasks_done + len(result.skipped_tasks)
    if result.complete and reached < result.tasks:
        tasks = f"settled after {reached} of {tasks}"
    tasks += f" of the {result.provenance.split} half" if result.provenance.split else ""
    tasks += f" of {set_name(result)}{skipped_mark(result.skipped_tasks)}"
    name = f" ({result.name})" if result.name else ""
    return f"Run {result.run}{name}: {title(result.settings)}, {tasks}{trained_mark(result.trained_on)}"


def rescored(result: Named) -> str:
    """Says which verdict or price a result was rescored with. The text is empty if there was none."""
    words = [f"the {name} {as_text(value).replace(' + ', ',')}" for name, value in result.rescored.items()]
    return f"Rescored with {' and '.join(words)}." if words else ""


def trained_mark(tasks: Sequence[str]) -> str:
    """Returns a note for a score or a name, if a model was tuned on some of the scored tasks."""
    return f" (trained on {len(tasks)} of the tasks)" if tasks else ""


def skipped_mark(tasks: Sequence[str]) -> str:
    """Returns a note for a count of tasks or a name, if --skip-failed left some tasks out."""
    return f" ({count(len(tasks), 'task')} left out)" if tasks else ""


def full_titles(runs: Sequence[Titled], ignore: Sequence[str] = ()) -> list[str]:
    """Returns each run's title, with the settings and tasks that set it apart from others of the same title."""
    everyone = [run.settings for run in runs]
    protocols_differ = len({one["protocol"] for one in everyone}) > 1
    halves = [run.provenance.split if hasattr(run, "provenance") else None for run in runs]  # a planned run has none
    titles = [
        title(one, protocols_differ) + (f", {half} half" if half and len(set(halves)) > 1 else "")
        for one, half in zip(everyone, halves, strict=True)
    ]
    peers_by_title = defaultdict(list)
    for shared, one in zip(titles, everyone, strict=True):
        peers_by_title[shared].append(one)
    differing = {shared: varying(peers, ignore) for shared, peers in peers_by_title.items()}
    with_tasks = told_apart(titles, [count(run.tasks, "task") for run in runs])
    with_tasks = told_apart(with_tasks, [f"tasks {run.tasks_hash[:6]}" for run in runs])
    return [
        ", ".join([start, *(f"{name.replace('_', ' ')} {setting_text(name, one[name])}" for name in differing[shared])])
        for start, shared, one in zip(with_tasks, titles, everyone, strict=True)
    ]


def told_apart(names: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Adds to each name its text, if the same name also stands beside another text."""
    texts_by_name = defaultdict(set)
    for name, text in zip(names, texts, strict=True):
        texts_by_name[name].add(text)
    return [
        ", ".join(filter(None, [name, text])) if len(texts_by_name[name]) > 1 else name
        for name, text in zip(names, texts, strict=True)
    ]


def names(results: Sequence[Named]) -> list[str]:
    """Returns each run's name, or else its full title. If two runs still share one, their ids are added."""
    titles = [result.name or full for result, full in zip(results, full_titles(results), strict=True)]
    uses = Counter(titles)
    return [
        (f"{name}, {result.run}" if uses[name] > 1 else name)
        + trained_mark(result.trained_on)
        + skipped_mark(result.skipped_tasks)
        for name, result in zip(titles, results, strict=True)
    ]


def arm_name(arm: str) -> str:
    """Names an arm as JSON and CSV do, as in "independent voting" for the arm "voting". See also `in_prose`."""
    kind, _, model = arm.partition(":")
    name = getattr(control_of(arm), "TITLE", kind)
    return f"{name} by {model}" if model else name


def in_prose(name: str) -> str:
    """Returns what a sentence calls a side of a comparison: "voting" for "independent voting", and so on.

    These are the words of the tables. Any name but a control's is returned as it is.
    """
    control, by, model = name.partition(" by ")
    return {arm_name(VOTING): VOTING, arm_name(SOLO): ARM_TITLES[SOLO]}.get(control, control) + by + model


def arm_title(arm: str, settings: Settings) -> str:
    """Names an arm for a table's row or a legend, as in "debate", "voting, same cost" or "each agent alone"."""
    if arm == DEBATE:
        return method_name(settings["protocol"])
    kind, _, model = arm.partition(":")
    return f"{kind} by {model.rstrip('/').rpartition('/')[2]}" if model else ARM_TITLES.get(arm, arm_name(arm))


def metric_title(metric: str) -> str:
    """Names a score for a column or an axis, as in "solved", "soft score" or "agents' mean soft score"."""
    who, _, name = metric.rpartition(".")
    return f"agents' mean {name} score" if who == "agents" else METRICS[name].title


def metric_meaning(metric: str) -> str:
    """Says what a score is, in words that can follow "Scores are"."""
    who, _, name = metric.rpartition(".")
    return METRICS[name].meaning + (", averaged over the agents' own answers" if who == "agents" else "")


def points(share: float, sign: str = "") -> str:
    """Shows a share of 1 in points with one decimal, as in "10.8". With the sign "+" it is "+10.8".

    A figure never loses its sign, and gets more decimals where it needs them for that, as in "-0.04".
    """
    return in_points(share, sign)


def percent(score: float | None) -> str:
    """Shows a score as in "10.8%", or a dash if there is none."""
    return "–" if score is None else f"{points(score)}%"


def percent_interval(interval: tuple[float, float] | None) -> str:
    """Shows a score's interval as in "5.2 to 21.2", or a dash if there is none."""
    return "–" if interval is None else f"{points(interval[0])} to {points(interval[1])}"


def percent_with_interval(scored: tuple[float, tuple[float, float]] | None) -> str:
    """Shows a score such as `Result.headline` as in "10.8% (5.2 to 21.2)", or a dash if there is none."""
    return "–" if scored is None else f"{percent(scored[0])} ({percent_interval(scored[1])})"


def dollars(cost: float | None) -> str:
    """Shows a cost in dollars, with four decimals if it is under a dollar."""
    if cost is None:
        return "price unknown"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def spend(tokens: float | None, cost: float | None) -> str:
    """Shows a spend in both tokens and dollars."""
    return f"{'unknown' if tokens is None else f'{tokens:,.0f}'} tokens, {dollars(cost)}"
