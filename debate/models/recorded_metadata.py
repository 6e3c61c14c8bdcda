"""Reads the metadata of an attempt in the ARC Prize's format. Any part of it may be missing or of another type."""

from debate.models.chat import Usage

# No real count of tokens or dollars comes near this. It also keeps out infinity.
LARGEST = 10**12


def part_of(value: object, *names: str) -> object:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def amount_in(value: object, *names: str) -> float:
    """Returns a recorded number, or 0 if there is none."""
    amount = part_of(value, *names)
    return amount if isinstance(amount, int | float) and 0 < amount < LARGEST else 0


def dollars_in(metadata: object) -> float:
    """Returns the attempt's cost. Files without dollars may have 0 in their place, so that means not recorded."""
    return float(amount_in(metadata, "cost", "total_cost"))


def usage_in(metadata: object) -> Usage | None:
    counts = part_of(metadata, "usage")
    prompt, completion, total = (int(amount_in(counts, f"{kind}_tokens")) for kind in ("prompt", "completion", "total"))
    reasoning = int(amount_in(counts, "completion_tokens_details", "reasoning_tokens"))
    # Gemini's reasoning lies outside its completion tokens, and ours include it.
    completion = max(total - prompt, completion + reasoning if reasoning > completion else completion)
    return Usage(prompt=prompt, completion=completion, reasoning=reasoning) if prompt or completion else None


def text_in(metadata: object) -> str:
    """Returns what the model wrote. The choices also hold the prompt, as a message of the user."""
    choices = part_of(metadata, "choices")
    messages = [part_of(choice, "message") for choice in choices] if isinstance(choices, list) else []
    texts = [part_of(message, "content") for message in messages if part_of(message, "role") == "assistant"]
    return next((text for text in reversed(texts) if isinstance(text, str)), "")


def model_in(metadata: object) -> str:
    model = part_of(metadata, "model")
    return model if isinstance(model, str) else ""
