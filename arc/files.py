"""Reads JSON files within a size limit, whether alone, in a folder or in a zip."""

import io
import json
import lzma
import os
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote, unquote

from arc.errors import InputError

ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, EOFError, OSError, UnicodeError)
MAX_BYTES = 256 * 2**20
JSON, JSON_LINES = (".json",), (".jsonl", ".ndjson")
MAX_TEXT = 1_000_000
# The text between two quote marks is at most one task's list of grids. Parsing a huge list would take gigabytes.
MAX_UNQUOTED_BYTES = 8 * 2**20
# These formats are recognised by a signature and its position in the file, so that the error can name them.
OTHER_FORMATS = {
    (b"PAR1", 0): "a Parquet file; write its tasks as JSON",
    (b"ustar", 257): "a tar archive; unpack it",
    (b"\x1f\x8b", 0): "compressed with gzip; unpack it",
    (b"\xfd7zXZ", 0): "compressed with xz; unpack it",
    (b"BZh", 0): "compressed with bzip2; unpack it",
    (b"7z\xbc\xaf", 0): "a 7z archive; unpack it",
    (b"PK\x03\x04", 0): "a zip archive; unpack it",
}


class JsonLines(dict[int, Any]):
    """Maps the line numbers of a JSONL file to the values on those lines."""


def expanded(path: str | Path) -> Path:
    """Returns a path with ~ replaced by a home folder. As in a shell, ~NAME stays if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises RuntimeError for that)


def read_json(path: Path) -> Any:
    return parse_json(path, read_limited(path))


def read_json_or_lines(path: Path) -> Any:
    return parse_by_suffix(path, read_limited(path))


def read_limited(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with path.open("rb") as file:
        refuse_other_formats(path, file.read(512))
    check_size(path, [path.stat().st_size])
    return path.read_bytes()


def read_text(path: Path) -> str:
    """Reads a small UTF-8 file that a person has written, such as a config file or a template."""
    with path.open(encoding="utf-8-sig") as file:
        try:
            text = file.read(MAX_TEXT + 1)
        except UnicodeError:
            text = "\0"
    if len(text) > MAX_TEXT:
        raise InputError(f"{path}: longer than the limit of {MAX_TEXT:,} characters")
    if "\0" in text:
        raise InputError(f"{path}: save it as UTF-8")
    return text


def refuse_other_formats(path: Path, head: bytes) -> None:
    for (signature, position), what in OTHER_FORMATS.items():
        if head.startswith(signature, position):
            raise InputError(f"{path}: it is {what} first")


def json_files(path: Path, suffixes: Collection[str] = JSON) -> Iterator[tuple[PurePath, Any]]:
    """Yields the name and content of each JSON file in a folder or a zip, at any depth."""
    if path.is_dir():
        files = sorted(
            file for file in path.rglob("*") if is_wanted(file.relative_to(path), suffixes) and file.is_file()
        )
        check_size(path, (file.stat().st_size for file in files))
        yield from ((file, read_json_or_lines(file)) for file in files)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePath(member.filename.replace("\\", "/")): member for member in archive.infolist()}
            wanted = sorted(name for name in members if is_wanted(name, suffixes))
            check_size(path, (members[name].file_size for name in wanted))
            yield from (
                (path / name, parse_by_suffix(path / name, unpacked(archive, members[name]))) for name in wanted
            )
    except ZIP_FAULTS as error:
        raise InputError(f"{path}: cannot unpack it ({error})") from None


def has_json_lines(path: Path) -> bool:
    """Returns whether a folder or a zip holds a JSONL file."""
    if path.is_dir():
        return any(is_wanted(file.relative_to(path), JSON_LINES) for file in path.rglob("*"))
    with zipfile.ZipFile(path) as archive:
        return any(is_wanted(PurePath(name.replace("\\", "/")), JSON_LINES) for name in archive.namelist())


def unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Returns the content of a member of a zip.

    It is read in small steps, because a single read would unpack all LZMA data before the declared size is checked.
    """
    with archive.open(member) as packed:
        shutil.copyfileobj(packed, content := io.BytesIO(), 4096)
    return content.getvalue()


def is_wanted(name: PurePath, suffixes: Collection[str]) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
    return name.suffix.lower() in suffixes and not hidden


def check_size(path: Path, sizes: Iterable[int]) -> None:
    if sum(sizes) > MAX_BYTES:
        raise InputError(f"{path}: more than the limit of {MAX_BYTES // 2**20} MiB of JSON")


def parse_by_suffix(name: PurePath, data: bytes) -> Any:
    """Parses a file's content as JSON Lines if its name ends in .jsonl or .ndjson, and otherwise as JSON."""
    if name.suffix.lower() not in JSON_LINES:
        return parse_json(name, data)
    try:
        lines = data.decode(json.detect_encoding(data)).encode().splitlines()
    except UnicodeError:
        raise InputError(f"{name}: save it as UTF-8") from None
    # Despite its name, the file holds one indented JSON document.
    if next(filter(None, map(bytes.strip, lines)), b"") in (b"[", b"{"):
        return parse_json(name, data)
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    return JsonLines({number: parse_json(f"{name}, line {number}", line) for number, line in numbered})


def parse_json(name: PurePath | str, data: bytes) -> Any:
    if len(data) > MAX_UNQUOTED_BYTES and max(map(len, data.split(b'"'))) > MAX_UNQUOTED_BYTES:
        raise InputError(f"{name}: a grid or text in it is larger than the limit of {MAX_UNQUOTED_BYTES // 2**20} MiB")
    try:
        return json.loads(data, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        has_more = isinstance(name, PurePath) and str(error).startswith("Extra data")
        hint = "; a file with a task on each line needs the ending .jsonl" if has_more else ""
        raise InputError(f"{name}: not valid JSON ({error}){hint}") from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Returns the pairs of a JSON object as a dict, and raises ValueError if a key appears twice."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return mapping


def file_stem(id: str) -> str:
    """Returns a task's id as a file name without a suffix.

    The id is percent-encoded if some system forbids it as a name, or if it looks like another id's encoding.
    """
    if id.startswith(".") or unquote(id) != id or not id.isprintable() or set(id) & set('/\\:*?"<>|'):
        return quote(id, safe=" ").replace(".", "%2E")
    return id
