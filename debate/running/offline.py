"""Prepares experiments under --offline. Models are identified from stored runs, without keys, servers or weights."""

from collections.abc import Sequence

from arc import InputError, Task
from arc.submission_files import ATTEMPTS
from debate.analysis.summaries import own_result
from debate.models.absent import Absent
from debate.models.chat import Model
from debate.models.configured import ConfiguredModel
from debate.models.features import Feature
from debate.models.local.provenance import TrainedOn
from debate.models.providers import Endpoint
from debate.models.recording import RecordedIdentity, RecordedSpec
from debate.models.roster import LOCAL_CPU_MAX_TOKENS, LOCAL_GPU_MAX_TOKENS, Roster, local_settings
from debate.reading.origin import Origin, experiment_of
from debate.reading.worded import WordedResult
from debate.running.setup import Setup
from debate.running.sweep_setup import with_tasks
from debate.settings.experiment import Experiment
from debate.settings.models import ModelSettings, NamedModel
from debate.settings.options import Options
from debate.store.run import Run
from debate.store.store import Store

# This address goes into the identity of a model that no stored run has used. All its calls are then missing.
UNKNOWN = "http://unknown.invalid"


class OfflineRoster(Roster):
    """Identifies models without opening them.

    It takes addresses, revisions and number formats from the run `like` if one is given, and else from this machine.
    """

    def __init__(self, options: Options, like: Run | None) -> None:
        super().__init__(options)
        self.like = like
        self.identities = like.identities if like else {}

    def endpoint(self, name: str, spec: str, named: NamedModel | None) -> Endpoint:
        address = self.identities.get(name, "").partition(" ")[0]
        if address.startswith("http") and not (named and named.base_url):
            return Endpoint.of(spec, address, None)
        try:
            return super().endpoint(name, spec, named)
        except InputError:
            return Endpoint.of(spec, UNKNOWN, None)

    def recording(self, name: str, spec: RecordedSpec) -> Model:
        """Reads the files if they are there. Otherwise it is the stored model, unless the spec describes another."""
        if spec.path.exists():
            return super().recording(name, spec)
        stored = RecordedIdentity.of(self.identities.get(name, "")) or RecordedIdentity("unknown", len(ATTEMPTS), None)
        attempts = 1 if spec.is_first_only else stored.attempts
        return Absent(
            str(RecordedIdentity(stored.content, attempts, stored.price if spec.price is None else spec.price))
        )

    def local(self, name: str, source: str, settings: ModelSettings, wanted: list[Feature]) -> ConfiguredModel:
        stored = {}
        if self.like and name in self.identities:
            stored = self.like.settings.as_dict() | self.like.settings.models.get(name, {})
        dtype = settings.dtype or stored.get("dtype") or "float32"
        weights = self.identities.get(name, f"hf/{source}").partition(" ")[0]
        cap = LOCAL_GPU_MAX_TOKENS if stored.get("max_tokens") == LOCAL_GPU_MAX_TOKENS else LOCAL_CPU_MAX_TOKENS
        model = Absent(" ".join(filter(None, [weights, dtype, settings.quantize])))
        trained_on = self.like.trained_on.get(name, TrainedOn()) if self.like else TrainedOn()
        return ConfiguredModel(name, model, local_settings(settings, dtype, cap), local=True, trained_on=trained_on)


def rosters_for(options: Options, stored: list[Run]) -> list[OfflineRoster]:
    """Returns this machine's roster, and then one for each way in which stored runs reached models, latest first."""
    ways = {(*run.identities.items(), run.settings.max_tokens): run for run in stored if not run.spec.is_imported}
    return [OfflineRoster(options, like) for like in [None, *reversed(ways.values())]]


def prepare_offline(experiments: Sequence[Experiment], options: Options, store: Store) -> list[Setup]:
    stored = store.runs()
    rosters = rosters_for(options, stored)
    return [best_setup(each, tasks, rosters, stored) for each, tasks in with_tasks(experiments)]


def best_setup(experiment: Experiment, tasks: list[Task], rosters: Sequence[OfflineRoster], runs: list[Run]) -> Setup:
    """Sets the experiment up under each roster, and returns the setup that comes closest to a stored run."""
    own = Setup(experiment, tasks, rosters[0])
    covering = [roster for roster in rosters if own.models.keys() & roster.identities.keys()]
    known = {identity for roster in covering for identity in roster.identities.values()}

    def distance(roster: OfflineRoster) -> tuple[bool, tuple[int, bool]]:
        run = setups[roster].run
        # The models of helpers are not in the spec, but the roster must know them too.
        gaps = (
            (len(run.spec.differences(each.spec)), not each.helper_identities.items() <= roster.identities.items())
            for each in runs
        )
        return not known >= set(run.identities.values()), min(gaps, default=(0, False))

    setups = {rosters[0]: own} | {roster: Setup(experiment, tasks, roster) for roster in covering}
    return setups[min(setups, key=distance)]


def is_imported(experiment: Experiment) -> bool:
    return isinstance(experiment.model[0], str) and experiment.model[0].startswith("study/")


def imported_result(experiment: Experiment, options: Options) -> WordedResult:
    """Returns the stored result of the imported run that the experiment describes.

    An imported run has no model to ask and no prompts of ours, so a changed experiment raises InputError.
    """
    with Store(options.out) as store:
        run = store.run(experiment.name) if experiment.name else None
        if run is None or not run.spec.is_imported or experiment_of(store, run) != experiment:
            raise InputError(f"{experiment.model[0]} is the model of an imported run, whose settings cannot change")
        return WordedResult.of(own_result(store, run), Origin(store.folder.absolute(), run.id))
