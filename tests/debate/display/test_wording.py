"""Every kind of note has its words, and names its subject."""

import ast
from pathlib import Path

import debate
from debate.analysis.notes import BAD_ENDINGS, Note, about, note
from debate.display.wording import WORDS, sentences_of

ROOT = Path(debate.__file__).parents[1]
FILES = [*ROOT.glob("debate/analysis/*.py"), *ROOT.glob("plots/*.py")]
SOURCES = [ast.parse(file.read_text()) for file in FILES]


def texts_in(node):
    return [each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def test_each_kind_of_note_is_made_somewhere_and_has_its_words():
    calls = [node for tree in SOURCES for node in ast.walk(tree) if isinstance(node, ast.Call)]
    kinds = [call.args[0] for call in calls if getattr(call.func, "id", "") == "note"]
    kinds += [each.value for call in calls for each in call.keywords if each.arg == "kind"]
    made = {text for kind in kinds if not isinstance(kind, ast.JoinedStr) for text in texts_in(kind)}
    assert len(made) > 30 and made - WORDS.keys() == set()
    mentioned = {text for tree in SOURCES for text in texts_in(tree)}
    assert WORDS.keys() - mentioned - set(BAD_ENDINGS) == {"fault_of_scores", "fault_of_voting"}


def test_a_note_is_about_its_subject_or_else_the_run_at_hand():
    notes = [note("trained", tasks=2), note("generated")]
    own, generated, other = sentences_of([*notes, *about("base", notes)], "ours")
    assert (
        own.startswith("A model of ours was") and other.startswith("A model of base was") and "generated" in generated
    )


def test_braces_in_a_name_or_a_stored_text_stay_text():
    notes = [Note(kind="disguised", subject="{who}"), note("refusal", text="{0} {text}")]
    disguised, refusal = sentences_of(notes)
    assert disguised.startswith("The tasks of {who} were") and refusal == "{0} {text}"
