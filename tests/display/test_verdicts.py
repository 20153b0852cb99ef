"""Verdicts, cautions and edits, in every display."""

import io
import shutil
import subprocess

import pytest
from rich.console import Console

from hf_contrastive import explain_corpus, from_function
from hf_contrastive.display.terminal import show
from hf_contrastive.display.verdicts import remarks

HOSTILE = "<script>x()</script> [bold]\x1b[2J \\input{a} dull"
FILLER = "one two three four five six seven eight"


def predict(texts):
    return [[0.9, 0.1] if "dull" in text else [0.6, 0.4] if "long" in text else [0.4, 0.6] for text in texts]


@pytest.fixture
def explain():
    return from_function(predict, ["<b>bad", "good"], version="1", check=True, editor=None)


def in_terminal(result):
    console = Console(file=io.StringIO(), width=400)
    show(result.as_mapping(), console)
    return console.file.getvalue()


FLIPS = "the model prefers good to <b>bad"


@pytest.mark.parametrize(
    ("text", "options", "sentence"),
    [
        (f"dull {FILLER}", {}, f"Confirmed: Without “dull” {FLIPS}; without a different word it does not."),
        (
            f"dull long {FILLER}",
            {},
            "Confirmed: Without “dull” the model's preference moves 1.8 towards good; without a different word it "
            "never moves that way.",
        ),
        (
            f"dull long {FILLER} {FILLER}",
            {"method": "shapley"},
            f"Confirmed: Without “dull” and “long” {FLIPS}; without two other words it does not.",
        ),
        (
            f"dull dull {FILLER} {FILLER}",
            {"method": "shapley"},
            f"Confirmed: Without “dull” (2 times) {FLIPS}; without two other words it does not.",
        ),
        (
            f"dull long {FILLER}",
            {"views": ["target"]},
            "Confirmed: Without “dull” the model's score for <b>bad falls by 0.41;",
        ),
        (
            f"dull dull {FILLER}",
            {},
            "Unconfirmed: No word scores in favour of <b>bad, so there is none to delete. So this picture may mislead. "
            'For a second opinion, try the method "shapley".',
        ),
        ("dull", {}, f"Unconfirmed: Without “dull” {FLIPS}, and there is no other word to compare with."),
    ],
)
def test_the_sentence_comes_first(text, options, sentence, explain):
    result = explain(text, **options)
    assert str(remarks(result)[0]).startswith(sentence)
    assert in_terminal(result).startswith(sentence)


@pytest.mark.parametrize(
    ("change", "controls", "ending"),
    [
        (1.0, [2.0, 0.0], "moves 1 towards good, but deleting a different word can move it as far."),
        (1.0, [0.9, -2.0], "but in 2 tests without a different word it varies too much to rule out chance."),
        (-1.0, [0.0, 0.0], "moves 1 towards <b>bad, the opposite of what the scores say."),
    ],
)
def test_an_unconfirmed_sentence_says_why(change, controls, ending, explain):
    result = explain(f"dull long {FILLER}")
    result["check"] |= {"verdict": "unconfirmed", "change": change, "control_changes": controls}
    assert ending in remarks(result)[0].text


def test_a_page_opens_with_the_verdict_and_shows_edits_as_text(explain, open_page, tmp_path):
    explain.counterfactuals(HOSTILE).save(tmp_path / "page.html")
    page = open_page(tmp_path / "page.html", viewport={"width": 390, "height": 800})
    assert page.locator("article > :first-child").inner_text().startswith("Confirmed: Without “dull”")
    assert page.locator(".edits del").all_inner_texts() == ["dull"]
    assert "<script>x()</script> [bold]\\x1b[2J" in page.locator(".edits").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_terminal_marks_the_change_without_colour(explain):
    shown = in_terminal(explain.counterfactuals(HOSTILE))
    assert "[bold]\\x1b[2J \\input{a} [-dull-]\n  1 change · good (60.0%) · <b>bad (40.0%)" in shown


def test_of_a_long_text_only_the_change_and_its_neighbours_are_repeated(explain):
    shown = in_terminal(explain.counterfactuals(f"{FILLER} " * 20 + "dull" + f" {FILLER}" * 20)).partition(
        "Edits with"
    )[2]
    assert shown.count("…") == 2 and "eight [-dull-] one" in shown and len(shown) < 400


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_figures_and_latex_have_both(explain, tmp_path):
    edits = explain.counterfactuals("A \\input{a} dull 100% film")
    for name in ("edits.svg", "edits.tex"):
        edits.save(tmp_path / name)
        assert all(word in (tmp_path / name).read_text(encoding="utf-8") for word in ("Confirmed", "Edits"))
    subprocess.run(["pdflatex", "-halt-on-error", "edits.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_a_corpus_page_is_filtered_by_verdict(explain, open_page, tmp_path):
    explain_corpus([f"dull {FILLER}", FILLER, FILLER], tmp_path / "page.html", explain, progress=False)
    page = open_page(tmp_path / "page.html")
    page.select_option("#check", "unconfirmed")
    assert page.locator("#count").inner_text() == "2 of 3 shown"
