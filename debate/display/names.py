"""Names runs, methods, arms and metrics, for the terminal, the tables, the figures and the report alike."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from arc.metrics import METRICS
from arc.selection import DEFAULT_RULE, DEFAULT_SOURCE
from arc.task import digest
from debate.analysis.methods import USUAL_SIZES, Family, by_method, size_of, template_names
from debate.analysis.result import Result
from debate.display.phrases import as_text, count, setting_text
from debate.protocols.control import arm_name
from debate.protocols.method import as_typed, method_name, sizes_of
from debate.settings.experiment import Experiment
from debate.settings.models import split_variant
from debate.store.public import public_source
from debate.store.records import DEBATE, SOLO, VOTING
from debate.store.spec import ADDITIONS, flat, varying

ARM_TITLES = {VOTING: "voting", SOLO: "without reading"}
IN_THE_TITLE = ("model", "direct", "protocol", "disguise")
# A heading names these settings, because a model with another value of one counts as another model.
PART_OF_A_MODEL = ("temperature", "reasoning_effort")
# These switches are named wherever they are on, so a label without one says that it is off.
OFF_BY_DEFAULT = {name for name, field in Experiment.model_fields.items() if field.default is False}
Settings = Mapping[str, Any]
Label = dict[str, str]
"""The parts of a name, each under the setting that it describes. `text_of` joins them."""


class Described(NamedTuple):
    """What a run is named by. A planned run has these too."""

    settings: Settings
    facts: Label
    """Whatever else may tell it from other runs, as text and in the order in which it is tried."""
    paid: Sequence[str] = ()
    """The models that its method paid for."""


def text_of(label: Label) -> str:
    return ", ".join(filter(None, label.values()))


def short_model(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


def models_of(settings: Settings, paid: Sequence[str] = ()) -> str:
    """Names the seated models and any others that were paid for, without their providers."""
    seated = settings["model"]
    others = dict.fromkeys(split_variant(model)[0] for model in paid)
    return " + ".join(map(short_model, [*seated, *(model for model in others if model not in seated)]))


def mode_of(settings: Settings) -> str:
    """Says whether agents answer with grids ("direct"), with programs ("code"), or some with each ("mixed")."""
    if any("direct" in own for own in settings["models"].values()):
        return "mixed"
    return "direct" if settings["direct"] else "code"


def title_label(settings: Settings, without: Collection[str] = (), paid: Sequence[str] = ()) -> Label:
    sizes = [count(settings[name], name[:-1]) for name in sizes_of(settings["protocol"]) if name not in without]
    label = {
        "model": models_of(settings, paid),
        "direct": mode_of(settings),
        "protocol": method_name(settings["protocol"]),
    }
    label["size"] = " × ".join(sizes)
    parameters = flat({"parameters": settings.get("parameters", {})})
    label |= {name: f"{name}={as_typed(value)}" for name, value in parameters.items() if value is not None}
    label["disguise"] = "" if settings.get("disguise") is None else f"disguise {settings['disguise']}"
    return {name: text for name, text in label.items() if text and name not in without}


def title(settings: Settings) -> str:
    """Describes a run by its models, its mode, its protocol, the size of its panel and its parameters."""
    return text_of(title_label(settings))


def setting_part(name: str, value: object) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return f"{name.replace('_', ' ')}={setting_text(name, whole)}"


def described(results: Sequence[Result]) -> list[Described]:
    templates = template_names(results)
    return [
        Described(
            result.settings,
            {
                "split": f"{result.provenance.split} half" if result.provenance.split else "",
                "set": set_name(result),
                "count": count(result.tasks, "task"),
                "tasks": f"tasks {result.tasks_hash[:6]}",
                "code": f"code {result.settings['protocol'].partition('@')[2] or 'as shipped'}",
                "templates": f"templates {templates[result.run]}",
                "pool": f"pool {result.pool}",
                "metric": f"metric {result.provenance.compared}",
                "margin": f"margin {100 * result.margin:g}",
                "identities": f"endpoint {digest(result.provenance.identities)[:4]}",
                "control": "controls " + as_text(result.settings["control"]),
                "run": result.run,
            },
            result.models,
        )
        for result in results
    ]


def labels_of(runs: Sequence[Described], without: Collection[str] = ()) -> list[Label]:
    """Returns each run's title with whatever sets it apart from the others, and leaves out the parts in `without`."""
    labels = [title_label(run.settings, without, run.paid) for run in runs]
    titles = list(map(text_of, labels))
    parameters = {name for run in runs for name in flat({"parameters": run.settings["parameters"]})}
    unnamed = {*IN_THE_TITLE, *parameters, *ADDITIONS, *without}
    for name in varying([flat(run.settings) for run in runs], ignore=unnamed):
        texts = [setting_part(name, run.settings.get(name)) for run in runs]
        is_named = differs_among(titles, texts)
        if name not in USUAL_SIZES:  # A protocol that has those in its title needs no more, and others ignore them.
            is_unusual = unusual_among([models_of(run.settings) + mode_of(run.settings) for run in runs], texts)
            is_named = [one or other for one, other in zip(is_named, is_unusual, strict=True)]
        if name in OFF_BY_DEFAULT:
            is_named = [bool(run.settings.get(name)) for run in runs]
        add_parts(labels, name, texts, is_named)
    for name in runs[0].facts if runs else ():
        texts = [run.facts[name] for run in runs]
        if name not in without:
            add_parts(labels, name, texts, differs_among(list(map(text_of, labels)), texts))
    return labels


def texts_by_group(groups: Sequence[str], texts: Sequence[str]) -> dict[str, Counter[str]]:
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for group, text in zip(groups, texts, strict=True):
        found[group][text] += 1
    return found


def differs_among(groups: Sequence[str], texts: Sequence[str]) -> list[bool]:
    """Says for each text whether its group also has another."""
    found = texts_by_group(groups, texts)
    return [len(found[group]) > 1 for group in groups]


def unusual_among(groups: Sequence[str], texts: Sequence[str]) -> list[bool]:
    """Says for each text whether no more than half of its group have it."""
    found = texts_by_group(groups, texts)
    return [2 * found[group][text] <= found[group].total() for group, text in zip(groups, texts, strict=True)]


def add_parts(labels: Sequence[Label], name: str, texts: Sequence[str], is_named: Sequence[bool]) -> None:
    for label, text, needs_it in zip(labels, texts, is_named, strict=True):
        if needs_it and text:
            label[name] = text


def split_labels(labels: Sequence[Label], kept: Collection[str] = ()) -> tuple[str, list[str]]:
    """Returns what all labels share, and the rest of each or else its protocol. The rest begins with `kept`."""
    first = labels[0] if labels else {}
    shared = {name: text for name, text in first.items() if name not in kept}
    shared = {name: text for name, text in shared.items() if all(label.get(name) == text for label in labels)}
    in_order = [{name: label[name] for name in (*kept, *label) if name in label} for label in labels]
    rests = [text_of({name: text for name, text in label.items() if name not in shared}) for label in in_order]
    return text_of(shared), [rest or label.get("protocol", "") for rest, label in zip(rests, labels, strict=True)]


def full_titles(results: Sequence[Result], ignore: Sequence[str] = ()) -> list[str]:
    """Returns each run's title, with the settings and tasks that set it apart from the others."""
    return list(map(text_of, labels_of(described(results), [*ignore, "run"] if ignore else ())))


def names(results: Sequence[Result]) -> list[str]:
    """Returns each run's name, or else its full title."""
    titles = full_titles(results)
    return [(result.name or full) + marks(result) for result, full in zip(results, titles, strict=True)]


def short_names(results: Sequence[Result]) -> tuple[str, list[str]]:
    """Returns what the runs' titles share, and each run's name or else the rest of its title."""
    shared, rests = split_labels(labels_of(described(results)))
    return shared, [result.name or rest for result, rest in zip(results, rests, strict=True)]


def families_of(results: Sequence[Result], sizes: Sequence[str]) -> list[Family]:
    """Groups results by method, and names each by its protocol and by what sets it apart from the others."""
    groups = by_method(results, sizes)
    firsts = [runs[0] for runs in groups]
    without = {*sizes, *(name for result in results for name in result.provenance.sizes)}
    paid = [list(dict.fromkeys(model for result in runs for model in result.models)) for runs in groups]
    methods = [first._replace(paid=models) for first, models in zip(described(firsts), paid, strict=True)]
    _, rests = split_labels(labels_of(methods, without), kept=["protocol"])
    return [Family(name, runs) for name, runs in zip(rests, groups, strict=True)]


def sizes_in_words(runs: Sequence[Result], free: Sequence[str]) -> list[str]:
    """Returns, for each of a method's runs, the sizes in which it differs from the others, as in "agents=3"."""
    # A protocol may have none of the sizes that were asked for.
    sizes = [size_of(result, free) or size_of(result, USUAL_SIZES) for result in runs]
    differing = list(sizes[0]) if len(sizes) == 1 else varying(sizes)
    return [", ".join(setting_part(name, size.get(name)) for name in differing) for size in sizes]


def set_name(result: Result) -> str:
    """Names the set from which a run took its tasks, as in "fresh/2", "arc1/evaluation" or "tasks.json".

    The name is safe to publish, because it has neither a folder nor the secret word of an unpublished draw.
    """
    source = public_source(result.provenance.source)
    return {DEFAULT_RULE: DEFAULT_SOURCE, "": "a folder", "..": "a folder"}.get(source, source)


def tasks_text(result: Result) -> str:
    """Describes a run's tasks, as in "200 tasks of the test half of fresh/1"."""
    tasks = count(result.tasks, "task")
    if result.look and result.look.tasks < result.tasks:
        tasks = f"settled after {result.look.tasks} of {tasks}"
    half = f" of the {result.provenance.split} half" if result.provenance.split else ""
    return f"{tasks}{half} of {set_name(result)}"


def heading(result: Result) -> str:
    """Returns a run's heading, with its id, its name, its title and its tasks."""
    name = f" ({result.name})" if result.name else ""
    label = title_label(result.settings, paid=result.models)
    for setting in PART_OF_A_MODEL:
        if (value := result.settings.get(setting)) is not None:
            label[setting] = setting_part(setting, value)
    text = f"Run {result.run}{name}: {text_of(label)}, {tasks_text(result)}{marks(result)}"
    return f"{text}. {rescored(result)}" if result.rescored else text


def marks(result: Result) -> str:
    raced = " (in a race)" if result.candidate_in else ""
    return raced + trained_mark(result.trained_on) + skipped_mark(result.skipped_tasks)


def rescored(result: Result) -> str:
    """Says which verdict or price a result was rescored with. The text is empty if there was none."""
    words = [f"the {name} {as_text(value).replace(' + ', ',')}" for name, value in result.rescored.items()]
    return f"Rescored with {' and '.join(words)}." if words else ""


def trained_mark(tasks: Sequence[str]) -> str:
    """Returns a note for a score or a name, if a model was tuned on some of the scored tasks."""
    return f" (trained on {len(tasks)} of the tasks)" if tasks else ""


def skipped_mark(tasks: Sequence[str]) -> str:
    """Returns a note for a count of tasks or a name, if --skip-failed left some tasks out."""
    return f" ({count(len(tasks), 'task')} left out)" if tasks else ""


def side_title(name: str) -> str:
    """Returns what tables and sentences call a side of a comparison, such as "voting" for "independent voting"."""
    control, by, model = name.partition(" by ")
    return {arm_name(arm): text for arm, text in ARM_TITLES.items()}.get(control, control) + by + model


def subject_title(name: str) -> str:
    """Returns what a note calls a run or a control. Some controls' titles are no nouns."""
    title = side_title(name)
    return f"the arm {title}" if name in map(arm_name, (SOLO, "placebo")) else title


def arm_title(arm: str, settings: Settings) -> str:
    """Names an arm for a table's row or a legend, as in "debate", "voting" or "without reading"."""
    return method_name(settings["protocol"]) if arm == DEBATE else side_title(arm_name(arm))


def arm_in_full(result: Result, arm: str) -> str:
    """Returns an arm's title. Voting's has its strongest rule, and its model if the run paid for several."""
    vote = result.strongest_vote.get(arm)
    if not vote:
        return arm_title(arm, result.settings)
    return vote_title(vote.rule, vote.models if len({each.model for each in result.voting_rules}) > 1 else ())


def vote_title(rule: str, models: Iterable[str] = ()) -> str:
    voters = " + ".join(map(short_model, dict.fromkeys(models)))
    return f"voting{voters and ' by '}{voters}, {rule} rule"


def metric_title(metric: str) -> str:
    """Names a score for a column or an axis, as in "solved", "soft score" or "agents' mean soft score"."""
    who, _, name = metric.rpartition(".")
    return f"agents' mean {name} score" if who == "agents" else METRICS[name].title


def metric_meaning(metric: str) -> str:
    """Says what a score is, in words that can follow "Scores are"."""
    who, _, name = metric.rpartition(".")
    return METRICS[name].meaning + (", averaged over the agents' own answers" if who == "agents" else "")
