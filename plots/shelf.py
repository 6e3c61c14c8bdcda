"""Keeps each text and grid of a debate once, under a number. Prompts repeat each other, and so do answers."""

import base64
from operator import ne
from typing import Any

from arc import Grid
from debate import Transcript
from debate.display.phrases import count
from debate.store.records import Receipt

Tag = tuple[str, str]
"""A few words, and the tone in which the page shows them: "good", "bad", "warn", "accent" or none."""
DIGITS = bytes.maketrans(bytes(range(10)), b"0123456789")


class Shelf:
    """Numbers the texts and grids of one case. A grid is kept as lines of digits, which are quick to pack."""

    def __init__(self, case: Transcript) -> None:
        self.case = case
        self.texts: dict[str, int] = {}
        self.grids: dict[str, int] = {}
        self._rows: list[list[bytes]] = []
        self._blobs: dict[str, bytes] = {}
        self._calls: dict[str, dict[str, Any]] = {}
        self._differences: dict[tuple[int, int], int] = {}

    def text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def grid(self, grid: Grid | None) -> int | None:
        if grid is None:
            return None
        rows = list(map(bytes, grid))
        number = self.grids.setdefault(b"\n".join(rows).translate(DIGITS).decode(), len(self.grids))
        if number == len(self._rows):
            self._rows.append(rows)
        return number

    def shape(self, grid: int) -> str:
        widths = set(map(len, self._rows[grid]))
        return f"{len(self._rows[grid])}×{widths.pop()}" if len(widths) == 1 else "uneven rows"

    def differences(self, one: int, other: int) -> int:
        """Counts the positions that either grid covers and at which they differ."""
        if (one, other) not in self._differences:
            ours, theirs = self._rows[one], self._rows[other]
            differing = sum(
                sum(map(ne, row, twin)) + abs(len(row) - len(twin))
                for row, twin in zip(ours, theirs, strict=False)
                if row != twin
            )
            self._differences[one, other] = differing + sum(map(len, ours[len(theirs) :] + theirs[len(ours) :]))
        return self._differences[one, other]

    def judged(self, grid: int | None, expected: int | None) -> Tag | None:
        """Says whether a grid is the expected one, and if not, how far off it is."""
        if grid is None or expected is None:
            return None
        if grid == expected:
            return "✓ right", "good"
        if self.shape(grid) != self.shape(expected):
            return f"✗ {self.shape(grid)}, not {self.shape(expected)}", "bad"
        return f"✗ {count(self.differences(grid, expected), 'cell')} wrong", "bad"

    def call(self, call: Receipt, title: str = "Reply") -> dict[str, Any]:
        """Returns what was sent in a call and what came back. Arms share calls, so each is read only once."""
        if call.key not in self._calls:
            reply, sent = self.case.reply(call), self.case.store.message_forms(call.key)
            with self.case.store.reading(f"the request {call.key}"):
                messages = list(map(self.message, sent))
            texts = {"reply": self.text(reply.text), "thinking": self.text(reply.thinking)}
            self._calls[call.key] = texts | {"sent": messages}
        if call.usage:
            title += f" ({count(call.usage.tokens, 'token')} with its prompt)"
        return self._calls[call.key] | {"title": title}

    def message(self, form: dict[str, Any]) -> tuple[str, int, list[int]]:
        """Returns a stored message as its role, its text with the code that it asked to run, and its pictures."""
        parts = [self.blob(form["text"]).decode(), *(call["arguments"] for call in form.get("calls", ()))]
        pictures = [self.text(base64.b64encode(self.blob(hash)).decode()) for hash in form["images"]]
        return form["role"], self.text("\n".join(filter(None, parts))), pictures

    def blob(self, hash: str) -> bytes:
        if hash not in self._blobs:
            self._blobs[hash] = self.case.store.blob(hash)
        return self._blobs[hash]


def present(*tags: Tag | str | bool | None) -> list[Tag]:
    """Keeps the tags that apply. A bare text becomes a tag without a tone."""
    return [tag if isinstance(tag, tuple) else (str(tag), "") for tag in tags if tag]


def excerpt(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


def without_middle(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"
