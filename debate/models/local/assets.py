"""Keeps files that take seconds to make for the next start. Any of them may be deleted.

A file's name holds a checksum of its content. One that is damaged is never used, and is made again.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from huggingface_hub import constants
from pydantic import BaseModel

from arc.files import expanded
from arc.task import digest

Facts = TypeVar("Facts", bound=BaseModel)


def folder() -> Path:
    return expanded(constants.HF_ASSETS_CACHE) / "arc-debate"


def path_for(name: str, content: bytes) -> Path:
    return folder() / f"{hashlib.sha256(content).hexdigest()[:16]}-{name}"


def find(name: str) -> Path | None:
    """Returns the file that was kept under this name, if it is still as it was written."""
    with suppress(OSError):
        for path in sorted(folder().glob(f"*-{name}")):
            with suppress(OSError):
                if path == path_for(name, path.read_bytes()):
                    return path
                path.unlink()
    return None


def keep(name: str, content: bytes) -> None:
    """Writes the file whole or not at all. Where the cache is read-only or full, the next start makes it again."""
    scratch = folder() / f"{uuid4().hex}.part"
    with suppress(OSError):
        scratch.parent.mkdir(parents=True, exist_ok=True)
        try:
            scratch.write_bytes(content)
            scratch.replace(path_for(name, content))
        finally:
            scratch.unlink(missing_ok=True)


def remembered(kind: type[Facts], revision: str, make: Callable[[], Facts]) -> Facts:
    """Returns the facts that `make` reads from a checkpoint through transformers, and keeps them for the next start.

    Importing transformers takes longer than loading a small model does.
    """
    our_code = [file.read_text("utf-8") for file in sorted(Path(__file__).parent.parent.glob("**/*.py"))]
    name = f"{digest(kind.__name__, our_code, revision, version('transformers'), version('tokenizers'))}.json"
    if kept := find(name):
        with suppress(OSError, ValueError):
            return kind.model_validate_json(kept.read_bytes())
    facts = make()
    keep(name, facts.model_dump_json().encode())
    return facts
