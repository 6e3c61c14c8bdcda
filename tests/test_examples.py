"""The examples, run as their headers say."""

from pathlib import Path

from helpers import echo, numbered, right

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_each_is_short_and_tested():
    lengths = {file.stem: len(file.read_text().splitlines()) for file in EXAMPLES.glob("*.py")}
    assert lengths.keys() == {"review", "likely_shape"} and max(lengths.values()) < 40


def test_review(lab):
    lab.server.script = numbered()
    result = lab.debate(f"--protocol {EXAMPLES}/review.py:review --agents 3 --direct --json").json
    draft, first_note, second_note, revision = lab.server.asked
    assert len(result["by_round"]) == 3 and "Find the flaw" not in draft.texts[0] + revision.texts[2]
    assert first_note.texts == second_note.texts and first_note.texts[0].count("prose-") == 1
    assert "Find the flaw" in first_note.texts[0] and revision.texts[2].count("prose-") == 2


def test_likely_shape(lab):
    settings = {"agents": 5, "rounds": 1}
    voted = lab.in_order("[[1]]", "[[1]]", "[[1]]", right, right, **settings)
    shaped = lab.run(echo, verdict=f"{EXAMPLES}/likely_shape.py:likely_shape", **settings)
    assert [result.scores["verdict"]["exact"] for result in (voted, shaped)] == [0, 1] and not shaped.calls["sent"]
