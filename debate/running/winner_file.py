"""Writes a search's winner as a config file. The file names no tasks and holds no key."""

import logging
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomlkit

from arc.files import expanded
from arc.outputs import write_text
from debate.models.recording import RecordedSpec
from debate.running.access import with_absolute_path
from debate.settings.config import SET
from debate.settings.experiment import Experiment
from debate.settings.models import RECORDED
from debate.store.source_text import without_secrets

log = logging.getLogger("debate")
FILENAME = "winner.toml"
OPENING = "# The winner of search"
ALWAYS = {"model", "protocol", "agents"}
# A preset's values are among the others already, and --soft-eval has become the metric.
NEVER = {"preset", "soft_eval", "models"}
NAMING_FILES = ("model", "protocol", "verdict", "judge_model", "parser_model", "role", "prompt_source")


def write_winner(experiment: Experiment, folder: Path, search: str) -> Path | None:
    """Returns the file's path, or None if the winner holds something that a file cannot, such as a Python object.

    It replaces the winner of an earlier search, but never a file that the user has written.
    """
    files = (folder / name for name in (FILENAME, f"winner-{search}.toml"))
    file = next((file for file in files if not file.exists() or file.read_bytes().startswith(OPENING.encode())), None)
    if file is None:
        return None
    file.unlink(missing_ok=True)
    try:
        text = tomlkit.dumps(config_of(experiment))
    except (TypeError, ValueError):
        return None
    return write_text(
        file, [f"{OPENING} {search}. Copy this file to change it, as the next search replaces it.\n", text]
    )


def config_of(experiment: Experiment) -> dict[str, Any]:
    usual = {name: field.default for name, field in Experiment.model_fields.items() if name not in NEVER}
    values = {name: value for name, value in experiment if name in ALWAYS or value != usual.get(name, value)}
    if experiment.prompts:
        values["prompts"] = str(expanded(experiment.prompts).absolute())
    if "parameters" in values:
        values[SET] = values.pop("parameters")
    # A user's protocol may ask for any named model as a helper.
    used = [*experiment.model, experiment.judge_model, experiment.parser_model]
    may_use_all = ":" in str(experiment.protocol)
    named = {name: own for name, own in experiment.models.items() if may_use_all or name in used}
    tables = {name: from_anywhere(own.model_dump(exclude_defaults=True), {}) for name, own in named.items()}
    return without_keys(from_anywhere(values, named) | ({"models": tables} if tables else {}))


def from_anywhere(values: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    """Makes the paths absolute, so that the file works from any folder."""

    def absolute(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(absolute, value))
        if not isinstance(value, str):
            raise TypeError("a config file cannot hold a Python object")
        if value.startswith(RECORDED) and value not in named:
            spec = RecordedSpec.of(value)
            return str(spec._replace(path=spec.path.absolute()))
        return value if value in named else with_absolute_path(value)

    return values | {name: absolute(values[name]) for name in NAMING_FILES if name in values}


def without_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Leaves out each setting that seems to hold a key, and says so."""
    kept = {}
    for name, value in table.items():
        if isinstance(value, dict):
            kept[name] = without_keys(value)
        elif name != "key_env" and holds_a_key(name, value):
            log.warning(f"{FILENAME} leaves out {name}, which seems to hold a key. Give that again when you use it.")
        else:
            kept[name] = value
    return kept


def holds_a_key(name: str, value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(holds_a_key(name, part) for part in value)
    if isinstance(value, dict):
        return any(holds_a_key(*pair) for pair in value.items())
    if not isinstance(value, str):
        return False
    if name == "base_url":  # The file needs the address itself, which may hold a password or a token.
        address = urlsplit(value)
        return bool(address.username or address.query) or holds_a_key("path", address.path)
    line = f"{name} = {value!r}"
    return without_secrets(line) != line
