"""Shows a store as it may leave this machine, in a bundle, a report, a figure, a table or an export.

A field leaves only if it is listed here, so a new one is private until someone adds it.
"""

import json
import re
from pathlib import PureWindowsPath
from typing import Any

from arc.fresh.names import SET_NAME
from arc.sources import BUNDLED
from debate.models.chat import Reply
from debate.settings.experiment import Settings
from debate.settings.models import name_of_variant, split_variant
from debate.store.addresses import withheld, without_its_folder
from debate.store.params import marked, public_params, with_public_params
from debate.store.records import Case
from debate.store.run import Run, StoredNote
from debate.store.source_text import WITHHELD, without_secrets
from debate.store.store import CallRow, Store

MAY_LEAVE = {
    "run": """
        id name spec helper_identities source split first_compared version created sandbox_layers prices
        source_texts trained_on cases metric metric_of_mean pool margin settled_after skipped tasks_available
        sizes votes notes refusal memory entry
    """.split(),
    "spec": """
        settings tasks identities default_parameters as_if memory_hash own_templates rendered prices stopping retired
    """.split(),
    "settings": """
        model models judge_model parser_model temperature max_tokens reasoning_effort param context_window
        thinking_markers dtype quantize agents rounds direct seed repeats role views tools tool_steps tool_calls
        protocol parameters topology share history feedback disputes verdict reviews stop_early quorum controls control
        sequential plant_wrong_peer disguise task_wording format_wording grid_format prompt_method shots prompt_source
        vision answer_format tight_schema grammar_retry save_prob state_confidence cpu_seconds memory_mb memory
    """.split(),
}
WITHHELD_FAULT = "the error is withheld, because it may quote an address"
PATH = re.compile(r"(?:/[^\s/]+/|~/|\.\./|[A-Za-z]:\\).*")


class PublicStore(Store):
    """Reads an open store, and gives only what may leave. Nothing can be written through it."""

    def __init__(self, store: Store) -> None:
        vars(self).update(vars(store))
        self.writable = False
        self.new_names: dict[str, dict[str, str]] = {}
        """For each run, the public name of every model whose own name holds a folder."""
        self.model_names: dict[str, str] = {}
        """The public names of the models of the runs that were read. A shared call may bear any other name."""

    def parse_run(self, id: str, body: str) -> Run:
        run = super().parse_run(id, body)
        self.new_names[id] = public_models(run)
        self.model_names |= {name: self.new_names[id].get(name, name) for name in run.identities}
        return public_run(run)

    def parse_case(self, run: Run, task: str, body: str) -> Case:
        if self.new_names[run.id]:
            with self.reading(f"the transcript of run {run.id} on {task}"):
                body = json.dumps(renamed(json.loads(body), self.new_names[run.id]))
        case = super().parse_case(run, task, body)
        return case.model_copy(update={"fault": WITHHELD_FAULT}) if case.fault else case

    def reply(self, key: str) -> Reply | None:
        reply = super().reply(key)
        return reply and public_reply(reply)

    def call_row(self, key: str) -> CallRow | None:
        row = super().call_row(key)
        if row is None:
            return None
        with self.reading(f"the call {key}"):
            request, reply = json.loads(row.request), public_reply(Reply.model_validate_json(row.reply))
        if "params" in request:
            request["params"] = public_params(request["params"])
        model = self.model_names.get(row.model, WITHHELD)
        return CallRow(model, json.dumps(request), reply.model_dump_json(exclude_defaults=True))


def public_run(run: Run) -> Run:
    without_texts = with_public_params(run.settings)
    body = only(run.with_spec(settings=without_texts).model_dump(mode="json"), "run")
    spec = body["spec"] = only(body["spec"], "spec")
    spec["settings"] = only(spec["settings"], "settings")
    for identities in (spec["identities"], body["helper_identities"]):
        identities |= {name: withheld(identity) for name, identity in identities.items()}
    body["source"] = public_source(run.source)
    settings, shots_from = run.settings, run.settings.prompt_source
    given, _, suffix = (run.name or "").partition(":")
    if re.search(r"\b(param|models)=", suffix) and without_texts != settings:  # a sweep's name spells them out
        body["name"] = f"{given}:{run.id}"
    new_names = private_texts(settings.parameters) | public_models(run)
    body = renamed(body, new_names)
    new_names[shots_from] = body["spec"]["settings"]["prompt_source"] = marked(public_source(shots_from), shots_from)
    for private, replacement in new_names.items():  # A sweep adds settings to a name, as in "all:model=…".
        body["name"] = body["name"] and body["name"].replace(f"={private.replace(' ', '')}", f"={replacement}")
    public = Run.model_validate(body)
    notes = [
        StoredNote(about="scores", text=f"The run's setting {name} is withheld, and is shown at its default.")
        for name in sorted(Settings.model_fields.keys() - MAY_LEAVE["settings"])
        if getattr(run.settings, name) != getattr(public.settings, name)
    ]
    return public.model_copy(update={"notes": [*public.notes, *notes]})


def only(fields: dict[str, Any], kind: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in MAY_LEAVE[kind]}


def public_reply(reply: Reply) -> Reply:
    """Returns a reply without the folder in which the server keeps the model, and without an address in an error."""
    text = without_secrets(reply.text) if reply.is_error else reply.text
    return reply.model_copy(update={"served_by": without_its_folder(reply.served_by), "text": text})


def public_models(run: Run) -> dict[str, str]:
    """Maps each of a run's models whose name holds a folder to a name of its own without that."""
    names: dict[str, str] = {}
    for model, identity in run.identities.items():
        plain, changes = split_variant(model)
        if changes and plain in names:  # a model is always opened before its variants
            names[model] = name_of_variant(names[plain], **changes)
            continue
        is_named_by_identity = identity == f"python {model}"
        short = withheld(identity).removeprefix("python ") if is_named_by_identity else without_its_folder(model)
        is_taken = short in run.identities or short in names.values()
        if short != model:
            names[model] = f"{short}-{len(names) + 1}" if is_taken else short
    return names


def private_texts(value: object) -> dict[str, str]:
    """Maps the paths, addresses and keys among the values of a protocol's parameters to what replaces them."""
    if isinstance(value, str):
        public = WITHHELD if PATH.fullmatch(value) else without_secrets(value)
        return {} if public == value else {value: marked(public, value)}
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return {private: public for part in parts for private, public in private_texts(part).items()}


def renamed(value: Any, new_names: dict[str, str]) -> Any:
    """Returns JSON with each of these texts replaced, where it is a whole value, a key, or the end of an arm's name."""
    if isinstance(value, dict):
        return {renamed(key, new_names): renamed(part, new_names) for key, part in value.items()}
    if isinstance(value, list):
        return [renamed(part, new_names) for part in value]
    if not isinstance(value, str):
        return value
    kind, _, model = value.partition(":")
    return new_names.get(value, f"{kind}:{new_names[model]}" if model in new_names else value)


def public_source(source: str) -> str:
    """Returns a source of tasks without its folder, and without the secret word of an unpublished draw."""
    if draw := SET_NAME.fullmatch(source):
        return source if draw[2] is None else f"an unpublished draw of fresh level {draw[1]}"
    return source if source in BUNDLED else PureWindowsPath(source).name  # this splits at / and \
