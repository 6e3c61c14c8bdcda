"""Chooses the final grid among those that a reply holds."""

import re

from arc import Grid
from debate.replies.found import Found, without_thinking
from debate.replies.notation import Candidate, candidates

ANSWER_TAG = re.compile(r"<(?:final_)?answer>((?:(?!<(?:final_)?answer>).)*?)(</(?:final_)?answer>|\Z)", re.S | re.I)
NAMED_ANSWER = re.compile(r"(?:answer|output|solution|result|final)(?:(?!\brows?\b|\bcolumns?\b).){0,40}$", re.I)
NAMED_INPUT = re.compile(
    r"\W*+(?:(?:the|for|original|given|test)\W++)*\w{0,12}input\w*(?: grid)?(?: is| was)?\W*+(?:np\.array\()?", re.I
)
NEARBY = 200


def read_grid(reply: str) -> Grid | None:
    """The reply's final grid, or None if it gives none or its last one is unreadable. Nothing is evaluated."""
    found = find_grid(reply)
    return found.value if found and isinstance(found.value, list) else None


def find_grid(reply: str, words: bool = False) -> Found | None:
    text = without_thinking(reply)
    for tag in reversed(list(ANSWER_TAG.finditer(text))):
        if last := last_candidate(tag[1], words):
            return as_found(tag[1], last, closed=bool(tag[2]))
        if not tag[2] and not re.search(r"[A-Za-z]", tag[1]):  # opened and never filled
            return None
    last = last_candidate(text, words)
    return as_found(text, last, closed=False) if last else None


def as_found(text: str, last: Candidate, closed: bool) -> Found | None:
    if last.grid is None:
        return None
    ends_the_text = not (closed or last.listed or text[last.end :].strip())
    if ends_the_text and len(last.grid[-1]) < min(map(len, last.grid[:-1]), default=0):  # cut off within a row
        return None
    return Found(last.grid, text[last.start : last.end], closed)


def last_candidate(text: str, words: bool) -> Candidate | None:
    grids = [found for found in candidates(text, words) if not NAMED_INPUT.fullmatch(label(text, found))]
    for found in reversed(grids):
        if not is_aside(text, found):
            return found
    alone = len(grids) == 1 and not re.search(r"\w", text[: grids[0].start] + text[grids[0].end :])
    return next((found for found in reversed(grids) if found.listed or alone), None)


def label(text: str, found: Candidate) -> str:
    """The words that lead up to a grid, on its line or the nearest above."""
    lines = text[max(0, found.start - NEARBY) : found.start].splitlines()
    return next((line for line in reversed(lines) if line.strip() and not line.strip().startswith("```")), "")


def is_aside(text: str, found: Candidate) -> bool:
    """Prose after an answer quotes rows, numbers and coordinates, which must not displace it."""
    before, after = text[max(0, found.start - NEARBY) : found.start], text[found.end : found.end + NEARBY]
    if NAMED_ANSWER.search(label(text, found)) or (found.grid is None and not after.strip()):
        return False
    if found.listed:
        lead, tail = before.rpartition("\n")[2], after.partition("\n")[0]
        return bool(re.search(r"[A-Za-z] [A-Za-z]", lead) and re.search(r"[A-Za-z]{2}", tail))
    fenced = re.search(r"```\w*\s*$", before) and after.lstrip().startswith("```")
    return found.rows == 1 and not fenced
