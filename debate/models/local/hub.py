"""Fetches a model's files from Hugging Face. A file that could not be fetched is not a file that does not exist."""

from functools import cache
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from arc import InputError


class NotFetched(OSError):
    """The hub did not deliver a file, and did not say that the model lacks it."""


@cache
def fetch_config(repository: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(repository, "config.json"))
    except errors.GatedRepoError:
        raise InputError(
            f"{repository} is gated: accept its licence at https://huggingface.co/{repository}, "
            "then run `hf auth login`"
        ) from None
    except (OSError, ValueError, errors.EntryNotFoundError):
        raise InputError(
            f"{repository} is no folder and could not be fetched from huggingface.co; check the name and the "
            "connection, or run `hf auth login` if it is private"
        ) from None


def fetch(repository: str, revision: str, name: str) -> Path | None:
    """Returns the file, or None if the hub has said, now or earlier, that the model has none of this name."""
    cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
    if cached is huggingface_hub._CACHED_NO_EXIST or is_listed(repository, revision, name) is False:
        return None
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
        raise NotFetched(f"{name} could not be fetched from huggingface.co; check the connection") from None


def is_listed(repository: str, revision: str, name: str) -> bool | None:
    """Looks for the file in the list that `hf download` leaves in the cache. Returns None if there is no such list."""
    try:
        return any(file.path == name for file in huggingface_hub.get_cached_repo_tree(repository, revision=revision))
    except errors.CachedRepoTreeNotFoundError:
        return None
