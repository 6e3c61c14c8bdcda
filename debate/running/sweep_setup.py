"""Turns a sweep's experiments into setups, checks them against each other and the store, and settles their names."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from arc import InputError, Task
from arc.fresh.names import PUBLIC_NAMES, draw_named
from arc.fresh.sets import DEFAULT_COUNT
from arc.selection import DEFAULT_RULE, select_tasks
from debate.display.phrases import as_text
from debate.models.recording import HOW_TO_PRICE, Recording
from debate.models.roster import Roster, merged_settings
from debate.models.user_model import OwnModel
from debate.running.lookup import is_a_relative
from debate.running.setup import Setup
from debate.settings.config import flag
from debate.settings.experiment import Experiment
from debate.store.fingerprint import fingerprint
from debate.store.spec import flat, varying
from debate.store.store import Store

log = logging.getLogger("debate")


def with_tasks(experiments: Sequence[Experiment]) -> list[tuple[Experiment, list[Task]]]:
    """Pairs each experiment with its tasks, and loads each selection of tasks only once."""
    if len({(each.answer_format, each.grid_format, each.format_wording) for each in experiments}) > 1:
        # A sweep over formats has no grammar retry, which would rescue one format's failures and not the others'.
        experiments = [each.model_copy(update={"grammar_retry": False}) for each in experiments]
    selections: dict[object, list[Task]] = {}
    chosen = []
    for each in experiments:
        choice = (id(each.data) if isinstance(each.data, tuple) else each.data, each.n_data, each.tasks, each.split)
        if choice not in selections:
            selections[choice] = select_tasks(each.data, each.n_data, each.tasks, each.split)
        chosen.append((each, selections[choice]))
    return chosen


def prepare(experiments: Sequence[Experiment], roster: Roster) -> list[Setup]:
    setups = [Setup(each, tasks, roster) for each, tasks in with_tasks(experiments)]
    refuse_shared_identities(roster)
    for warning in dict.fromkeys(warning for setup in setups for warning in about_recordings(setup)):
        log.warning(warning)
    if roster.options.batch and not any(model.batched for setup in setups for model in setup.models.values()):
        raise InputError("--batch needs a model of openai or anthropic; other providers have no queue that we can use")
    if any(setup.run.source == DEFAULT_RULE for setup in setups):
        half = " in that --split" if any(each.split for each in experiments) else ""
        log.warning(f"Taking {DEFAULT_RULE}{half}; --data, --n-data and --tasks choose others.")
    uncounted = [setup for setup in setups if setup.experiment.n_data is None and not setup.experiment.tasks]
    if any(draw_named(setup.run.source) for setup in uncounted):
        log.warning(f"Taking the first {DEFAULT_COUNT} fresh tasks; --n-data chooses another number.")
    return setups


def about_recordings(setup: Setup) -> Iterator[str]:
    """Yields a warning for each recorded model that lacks tasks or dollars, or that cannot follow a setting."""
    for name, model in setup.models.items():
        if not isinstance(recording := model.model, Recording):
            continue
        if recording.missing:
            yield f"{name} lacks {len(recording.missing)} of the {len(setup.tasks)} tasks, and fails each of those."
        if recording.has_price and recording.unpriced:
            yield f"{name} lacks the dollars of {recording.unpriced} attempt(s), so costs are tokens. {HOW_TO_PRICE}"
        if "direct" in setup.experiment.model_fields_set and not setup.experiment.direct:
            yield f"--no-direct does not apply to {name}, which holds grids and no programs."
        if merged_settings(setup.experiment, setup.experiment.models.get(name)).price and not recording.has_price:
            yield f"A price for tokens does not apply to {name}. {HOW_TO_PRICE}"


def refuse_shared_identities(roster: Roster) -> None:
    """Raises InputError if two different model objects have one identity, since their replies would be mixed up."""
    first_of: dict[str, OwnModel] = {}
    for own in roster.models.values():
        if isinstance(own, OwnModel):
            first = first_of.setdefault(own.identity, own)
            if first is not own and fingerprint(first.model) != fingerprint(own.model):
                raise InputError(f"two different model objects have the identity {own.name}; give each its own")


def settle_names(setups: Sequence[Setup], store: Store, superseded: Collection[str]) -> None:
    """Names the runs. If several were given the same name, each gets the settings that set it apart as a suffix.

    No two runs in a store have the same name. A run may take over the name of a relative, or of one in `superseded`.
    """
    namesakes = defaultdict(list)
    for setup in setups:
        if setup.experiment.name:
            namesakes[setup.experiment.name].append(setup)
    for given, group in namesakes.items():
        for setup, suffix in zip(group, name_suffixes(group), strict=True):
            name = f"{given}:{suffix}" if suffix else given
            holder = store.holder_of(name)
            is_another_run = holder not in (setup.run.id, *superseded)
            if holder and is_another_run and not is_a_relative(store.run(holder).spec, setup.run):
                raise InputError(
                    f"run {holder} is another experiment and is named {name}; choose another --name, or `rename` it"
                )
            setup.run = setup.run.model_copy(update={"name": name})


def name_suffixes(group: Sequence[Setup]) -> list[str]:
    """Returns what sets each run apart, as in "agents=3,rounds=2", or the ids if the given settings do not suffice."""
    ids = [setup.run.id for setup in group]
    settings = [setup.settings.as_dict() | {"split": setup.run.split} for setup in group]
    if all(setup.experiment.data in PUBLIC_NAMES for setup in group):
        settings = [each | {"data": setup.run.source} for each, setup in zip(settings, group, strict=True)]
    stored = list(map(flat, settings))
    given = [flat({name: getattr(setup.experiment, name) for name in settings[0]}) for setup in group]
    names = [name for name in varying(given) if name in varying(stored)]
    words = [
        ",".join(f"{name}={as_text(each[name]).replace(' ', '')}" for name in names if name in each) for each in stored
    ]
    return words if len(set(words)) == len(set(ids)) else ids


def warn_of_duplicates(setups: Sequence[Setup]) -> None:
    """Warns of experiments that are one run although they were given as several, and are scored alike."""
    alike = defaultdict(list)
    for setup in setups:
        alike[setup.run.id, setup.run.metric, setup.run.margin].append(setup.asked.settings.as_dict())
    for (id, *_), group in alike.items():
        # It is no mistake to sweep the rounds of several protocols, of which some have no rounds.
        repeated = max(Counter(settings["rounds"] for settings in group).values())
        if repeated > 1:
            unread = ", ".join(map(flag, varying(group, ignore=["rounds"])))
            reason = f", unless real replies lead the protocol to use {unread}" if unread else ""
            log.warning(f"{repeated} of these experiments are the same{reason}. They make the one run {id}.")
