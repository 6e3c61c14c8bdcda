"""The header of gpt-oss's final channel ends its thinking, whatever content type it names."""

import pytest

from debate.answers.parsed import without_thinking


@pytest.mark.parametrize("kind", ["", " json", " code", "<|constrain|>json", " <|constrain|>JSON", " text/x-python "])
def test_the_final_channel_holds_the_answer(kind):
    thought = "<|channel|>analysis<|message|>Perhaps [[1]].<|end|><|start|>assistant"
    assert without_thinking(f"{thought}<|channel|>final{kind}<|message|>[[2]]") == "[[2]]"
    assert without_thinking(f"{thought}<|channel|>final{kind}") == ""
