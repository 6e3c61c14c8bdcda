"""Defines the return value with which a protocol orders its two attempts itself."""

from typing import NamedTuple

from debate.store.records import Turn


class Attempts(NamedTuple):
    """The first attempt and the second. No verdict ranks them."""

    first: Turn
    """The turn whose answer is the final one."""
    second: Turn | None
    """The turn whose answer is the second attempt. With None, that is the standard verdict's best other answer."""
