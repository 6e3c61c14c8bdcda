"""Compresses what the report shows, and puts its debates into the report's own file or into a folder beside it."""

import base64
import gzip
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from arc.outputs import write_text

PART_BYTES = 1_000_000
MOST_INLINE_BYTES = 20_000_000
"""Debates beyond this size go into the folder, because a browser must read all of a file before it shows one."""
FOLDER = "report_files"
PREFIX = "debates-"


def pack(value: object) -> str:
    """Returns a value as compressed JSON in base64, in which no text can close the element that holds it."""
    return base64.b64encode(gzip.compress(to_json(value), 4, mtime=0)).decode()


class PackedDebates:
    """Collects debates in parts of about a megabyte, so that the page loads only the part that it needs.

    A part is named by the hash of its content. A report therefore never shows a debate from another report's folder.
    """

    def __init__(self, beside: Path) -> None:
        self.folder = beside / FOLDER
        self.names: list[str] = []
        self.unwritten: dict[str, str] = {}
        self.current: list[str] = []
        self.total_bytes = 0

    @property
    def needs_folder(self) -> bool:
        return self.total_bytes > MOST_INLINE_BYTES

    def add(self, debate: object) -> tuple[int, int]:
        """Stores a debate, and returns the number of its part and its position in that part."""
        place = len(self.names), len(self.current)
        self.current.append(pack(debate))
        if sum(map(len, self.current)) >= PART_BYTES:
            self.end_part()
        return place

    def end_part(self) -> None:
        text, self.current = " ".join(self.current), []
        self.names.append(PREFIX + hashlib.sha256(text.encode()).hexdigest()[:16])
        self.unwritten[self.names[-1]] = text
        self.total_bytes += len(text)
        if not self.needs_folder:
            return
        while self.unwritten:
            name, text = self.unwritten.popitem()
            # A page that was opened from disk may load a script, but it may not fetch any other file.
            write_text(self.folder / f"{name}.js", [f'receivePart("{name}", "{text}");\n'])

    def finish(self) -> dict[str, Any]:
        """Ends the last part, and returns what the page needs to find the parts."""
        if self.current:
            self.end_part()
        return {"names": self.names, "folder": FOLDER if self.needs_folder else None}

    def inline_elements(self) -> Iterator[str]:
        return (f'<script type="text/plain" id="{name}">{text}</script>\n' for name, text in self.unwritten.items())

    def remove_older_parts(self) -> None:
        """Deletes the parts that an earlier report left in the folder, and the folder if nothing else is in it."""
        used = set(self.names) if self.needs_folder else set()
        for file in self.folder.glob(f"{PREFIX}{'[0-9a-f]' * 16}.js"):
            if file.stem not in used:
                file.unlink()
        if self.folder.is_dir() and not self.folder.is_symlink() and not any(self.folder.iterdir()):
            self.folder.rmdir()
