"""Reads which of several numbered candidates a judge's reply prefers."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from debate.answers.parsed import said
from debate.models.chat import Reply

Kind = Literal["ranking", "choice", "mention", "runner-up", "rejected"]
LABEL = re.compile(r"\b(ranking|choices?|runner[- ]up|second[- ]best)\W{0,3}(?::|(?<=\W)(?:is|would be)\b)", re.I)
# The next three patterns match the words before a label, which tell what its number means.
SECOND = re.compile(
    r"(?:second|2nd|next|runner[- ]up|alternat\w+|back-?up|fall-?back|secondary|other|another)(?:\W+best)?\W*$"
    r"|^\W*(?:if|otherwise|failing|after that|alternatively|were)\b(?!.*\bmy final\b)",
    re.I,
)
REJECTED = re.compile(
    r"(?:third|3rd|fourth|4th|worst|weakest|wrong|incorrect|rejected|least \w+)(?:\W+best)?\W*$", re.I
)
DECIDED = re.compile(r"(?:^|[^\w\s]|\b(?:my|our|the|final|first|1st|best|top|correct|right|revised|so))[\W_]*$", re.I)
SENTENCE_END = re.compile(r"[.!?;]\s|\n")
# A ranking ends at the first word that is not one of these.
NUMBERS = re.compile(r"(?:[\W_]|\d|candidates?|option|number|boxed|choice|place|and|then|first|second|best|is)*", re.I)
LIST_ITEM = re.compile(r"(?:^|(?<=\s))[1-9][.)] \W*+(?:candidate\W*+)?(\d+)", re.I)
ASIDE = re.compile(r"\((?=[^()]*?[a-z]{3})[^()]*+\)|\b\d(?:st|nd|rd|th)\b", re.I)
DENIAL = re.compile(r"\b(?:not|wrong|incorrect|fails?)\b|n't", re.I)
SHORT_REPLY = 40
NEARBY = 200
LONGEST_RANKING = 2000


class Statement(NamedTuple):
    """A label such as "Choice:", and the numbers that follow it."""

    kind: Kind
    numbers: list[int]


def chosen_number(reply: Reply) -> int:
    """Returns the candidate that a judge chose when it was asked for "Choice:", or 0 if the reply names none."""
    return next(iter(preferences(reply, trusted=("choice", "ranking", "mention"))), 0)


def ranked_numbers(reply: Reply, candidates: int) -> list[int]:
    """Returns the best two candidates' numbers from a judge that was asked for "Ranking:".

    If the first number belongs to no candidate, the result is empty.
    """
    numbers = preferences(reply, trusted=("ranking", "choice", "mention"))[:2]
    valid = [number for number in numbers if 1 <= number <= candidates]
    return valid if valid[:1] == numbers[:1] else []


def preferences(reply: Reply, trusted: tuple[Kind, ...]) -> list[int]:
    """Returns the numbers that a reply prefers, best first.

    They come from the last statement of the first kind in `trusted` that the reply has. A runner-up is added after
    them, and never counts as the first choice.
    """
    text = said(reply) if reply.ending == "stop" else ""
    latest = {statement.kind: statement.numbers for statement in statements(text) if statement.numbers}
    numbers = next((latest[kind] for kind in trusted if kind in latest), [])
    if not numbers and len(text) <= SHORT_REPLY and not (DENIAL.search(text) or LABEL.search(text)):
        numbers = numbers_at_start(text, may_be_a_list=True)
    return list(dict.fromkeys([*numbers, *latest.get("runner-up", [])])) if numbers else []


def statements(text: str) -> Iterator[Statement]:
    for label in LABEL.finditer(text):
        word = label[1].lower()
        lead = SENTENCE_END.split(text[max(0, label.start() - NEARBY) : label.start()])[-1]
        rest = text[label.end() : label.end() + LONGEST_RANKING]
        yield Statement(kind_of(word, lead), numbers_at_start(rest, may_be_a_list=word in ("ranking", "choices")))


def kind_of(word: str, lead: str) -> Kind:
    """Classifies a label by its own word and by `lead`, the words that come before it in its sentence."""
    if word == "ranking":
        return "ranking"
    if REJECTED.search(lead):
        return "rejected"
    if not word.startswith("choice") or SECOND.search(lead):
        return "runner-up"
    return "choice" if DECIDED.search(lead) and word == "choice" else "mention"


def numbers_at_start(text: str, may_be_a_list: bool) -> list[int]:
    """Returns the number that begins each item of a numbered list, or else those before the first word of prose."""
    begins_a_line = text.lstrip("*_ \r").startswith("\n")
    text = ASIDE.sub(" ", text).lstrip("*_ \r\n")
    items = LIST_ITEM.findall(text) if text.startswith(("1. ", "1) ")) and LIST_ITEM.match(text) else []
    # "1. Candidate 2 fails" on the label's own line chooses 1, and is no list.
    if may_be_a_list and len(items) > (0 if begins_a_line else 1):
        return [int(number[:4]) for number in items]
    start = NUMBERS.match(text)
    sentence = re.split(r"(?<=\d)\.\s", start[0] if start else "")[0]
    return [int(number[:4]) for number in re.findall(r"[0-9]+", sentence)]
