"""Replies of a model that is stuck in a repetition. scripts/benchmark_long_replies.py measures their time."""

import pytest

from debate import Reply, Turn
from debate.agents.peer_view import prose_of, renamed
from debate.answers.choices import chosen_number
from debate.answers.interpreter import fenced_cells, has_answer
from debate.answers.programs import find_program, parse
from debate.answers.written_calls import written_calls
from debate.graph.graph import CONFIDENCE
from debate.protocols.library.advocates import choice_in
from debate.protocols.library.refine import finds_no_fault
from debate.protocols.library.two_sides import has_heard_enough

MANY = 200_000


@pytest.mark.parametrize("filler", ["*", " ", "* ", "_"])
@pytest.mark.parametrize(
    ("read", "label", "word", "meaning"),
    [
        (choice_in, "Winner", "B", "B"),
        (has_heard_enough, "Decision", "stop", True),
        (finds_no_fault, "Verdict", "correct", True),
    ],
)
def test_a_decision_is_read_whatever_is_repeated_around_it(read, label, word, meaning, filler):
    def said(text):
        return read(Turn(round=1, seat=0, model="m", text=text))

    run = filler * MANY
    assert said(f"{label}: {word}{run}.{run}") == said(f". {label}: {word} because" * 20_000) == meaning
    assert not any(map(said, [run, f"{run}{word}{run}?", f"{word}.{run}?", f"{word} since {run}\nno"]))


def test_long_runs_of_marks_and_spaces_hide_nothing():
    assert chosen_number(Reply(text=f"Choice: ({'abc ' * 600}" * 100 + ". Choice: (my reason) 2")) == 2
    assert CONFIDENCE.sub("", f"{'*' * MANY} a **Confidence**: 1") == f"{'*' * MANY} a "
    text = f"```{' ' * MANY}?\n```{' ' * MANY}run\n1 + 1\n```"
    assert fenced_cells(text, direct=False) == written_calls(text, direct=False)[0].sources == ["1 + 1"]
    assert [has_answer("\n" * MANY + end, direct=False) for end in ("", "  def solve")] == [False, True]


def test_prose_loses_each_of_many_grids():
    assert prose_of("a [[1]] b\n" * 20_000) == "\n".join(["a  b"] * 20_000)


def test_a_demonstration_is_removed_behind_a_long_chain_of_callers():
    program = "def solve(g): return g\ndef f0(): solve(1)\n" + "".join(f"def f{n + 1}(): f{n}()\n" for n in range(3000))
    assert find_program(f"```\n{program}f3000()\n```").value == program.strip()


@pytest.mark.parametrize("separator", [" = ", " = 1; "])
def test_a_helper_line_with_many_names_is_taken_once(separator):
    names = [f"v{n}" for n in range(5000)]
    helper, program = separator.join(names) + " = 1", f"def solve(g): return [{', '.join(names)}]"
    assert find_program(f"```\n{helper}\n```\n```\n{program}\n```").value == f"{helper}\n\n{program}"


def test_a_program_with_a_very_long_sum_is_renamed():
    program = "def solve(g): return solve" + " + 1" * 1500
    assert renamed(program, parse(program), "solve", "inner") == program.replace("solve", "inner")
