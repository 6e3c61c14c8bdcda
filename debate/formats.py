"""The shapes that an answer can be held to: JSON schemas, and the grammar of a grid."""

from typing import Any

from arc.grid import NAMES, GridFormat

ARC_SIDE = 30


def answer_schema(*, direct: bool, cot: bool, confidence: bool, tight: bool, optional: bool = False) -> dict[str, Any]:
    """Keys are generated in the schema's order, so the reasoning stands before the answer."""
    lengths = {"minItems": 1} | ({"maxItems": ARC_SIDE} if tight else {})
    cell = {"type": "integer", "enum": list(range(10))}  # every provider takes an enum; some refuse numeric bounds
    grid = {"type": "array", "items": {"type": "array", "items": cell, **lengths}, **lengths}
    answer: object = grid if direct else {"type": "string", "description": "the program"}
    stated: object = {"type": "number", "description": "the probability, from 0 to 1, that the answer is exactly right"}
    if optional:
        answer, stated = ({"anyOf": [kind, {"type": "null"}]} for kind in (answer, stated))
    properties = {
        "reasoning": {"type": "string"} if cot else None,
        "answer": answer,
        "confidence": confidence and stated,
    }
    wanted = {name: kind for name, kind in properties.items() if kind}
    return {"type": "object", "properties": wanted, "required": list(wanted), "additionalProperties": False}


def grid_grammar(form: GridFormat) -> str:
    """A regular expression for any rectangular grid up to 30×30, as `to_text` writes it."""
    cell = f"({'|'.join(NAMES)})" if form == "words" else "[0-9]"
    between = {"lists": ", ", "digits": ""}.get(form, " ")
    opening, closing, newline = (r"\[", r"\]", r",\n ") if form == "lists" else ("", "", r"\n")
    rows = [f"{opening}{cell}({between}{cell}){{{width - 1}}}{closing}" for width in range(1, ARC_SIDE + 1)]
    return "|".join(f"{opening}{row}({newline}{row}){{0,{ARC_SIDE - 1}}}{closing}" for row in rows)
