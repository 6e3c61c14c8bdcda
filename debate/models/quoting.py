"""Turns what a server said into one line of plain text, with the user's secrets masked, for printing and storing."""

import base64
import html
import itertools
import json
import os
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from urllib.parse import quote as percent_encode
from urllib.parse import unquote

from arc.terminal import printable
from debate.models.chat import storable

SHOWN_LENGTH = 300
MASKED_LENGTH = 4000
PAGE_LENGTH = 200_000
MASK = "[secret]"
# A shorter key is a placeholder, such as EMPTY.
SHORTEST_SECRET = 6
# Any piece of a secret that is this long is masked, because a server may cut a secret short or break it over lines.
PIECE = 12
SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.I)
MARKUP = re.compile(r"<(?:!doctype|\?xml|/?(?:html|head|body|title|h\d|center|div|span|p|pre|br|hr))[\s/>]", re.I)


class PageText(HTMLParser):
    """Collects the text that a browser would show of a page."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.is_hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.is_hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self.is_hidden = False

    def handle_data(self, data: str) -> None:
        if not self.is_hidden:
            self.pieces.append(data)


def is_page(text: str) -> bool:
    return bool(MARKUP.search(text))


def quote(text: str, key_env: str | None = None) -> str:
    """Returns the start of a server's text on one line. `key_env` is the variable with that server's key."""
    if is_page(text):
        page = PageText()
        # Python's parser fails on a malformed `<![…]>`, so those become comments. The last tag flushes the text.
        page.feed(text[:PAGE_LENGTH].replace("<![", "<! [") + "<p>")
        text = " ".join(page.pieces)
    line = " ".join(text.split())[:MASKED_LENGTH]
    return printable(storable(masked(line, key_env)))[:SHOWN_LENGTH]


def masked(text: str, key_env: str | None) -> str:
    """Replaces each stretch of the text that belongs to a secret by `MASK`."""
    long_enough = [secret for secret in secrets(key_env) if len(secret) >= SHORTEST_SECRET]
    spellings = {each.lower() for secret in long_enough for each in spellings_of(secret)}
    pieces = {each[start : start + PIECE] for each in spellings for start in range(max(1, len(each) - PIECE + 1))}
    lengths = set(map(len, pieces))
    hidden: set[int] = set()
    for start, length in itertools.product(range(len(text)), lengths):
        if text[start : start + length].lower() in pieces:
            hidden.update(range(start, start + length))
    stretches = itertools.groupby(range(len(text)), hidden.__contains__)
    return "".join(MASK if is_hidden else "".join(text[place] for place in places) for is_hidden, places in stretches)


def secrets(key_env: str | None) -> Iterator[str]:
    """Yields the keys, the values of custom headers and the proxies' passwords that the environment holds."""
    for variable, value in os.environ.items():
        if variable == key_env or SECRET_VARIABLE.search(variable):
            yield value.strip()
        elif variable.endswith("_CUSTOM_HEADERS"):
            for header in value.split("\n"):
                content = header.partition(":")[2].strip()
                yield content
                yield from (part for part in re.split(r"[\s;,=]+", content) if part.lower() != "bearer")
        elif variable.upper().endswith("_PROXY"):
            login = unquote(value.split("://")[-1].rpartition("@")[0])
            yield from (login, login.partition(":")[2])


def spellings_of(secret: str) -> list[str]:
    """Returns the ways in which a server may write a secret: as it is, or encoded for an address, JSON or HTML."""
    as_bytes, in_json = os.fsencode(secret), json.dumps(secret)[1:-1]
    encoded = [percent_encode(as_bytes, safe=""), base64.b64encode(as_bytes).decode()]
    return [secret, html.escape(secret), in_json, in_json.replace("/", r"\/"), *encoded]
