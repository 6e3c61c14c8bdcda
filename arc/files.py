"""JSON files, alone or in a folder or zip, within a size limit."""

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from arc.errors import InputError

MAX_BYTES = 256 * 2**20


def read_json(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    check_size(path, [path.stat().st_size])
    return parse_json(path, path.read_bytes())


def json_files(path: Path) -> Iterator[tuple[PurePath, Any]]:
    """The name and content of each JSON file in a folder or a zip, at any depth."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if is_wanted(file.relative_to(path)) and file.is_file())
        check_size(path, (file.stat().st_size for file in files))
        yield from ((file, read_json(file)) for file in files)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePath(member.filename.replace("\\", "/")): member for member in archive.infolist()}
            wanted = sorted(filter(is_wanted, members))
            check_size(path, (members[name].file_size for name in wanted))
            yield from ((path / name, parse_json(path / name, archive.read(members[name]))) for name in wanted)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{path}: cannot unpack it ({error})") from None


def is_wanted(name: PurePath) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
    return name.suffix.lower() == ".json" and not hidden


def check_size(path: Path, sizes: Iterable[int]) -> None:
    if sum(sizes) > MAX_BYTES:
        raise InputError(f"{path}: more than the limit of {MAX_BYTES // 2**20} MiB of JSON")


def parse_json(name: PurePath, data: bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid JSON ({error})") from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return mapping
