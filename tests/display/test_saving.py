"""Figures and LaTeX."""

import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import kinds
import numpy as np
import pytest
import tiny
from matplotlib import image

from hf_contrastive import InputError
from hf_contrastive.display import latex
from hf_contrastive.studies.sections import SECTIONS
from hf_contrastive.studies.tables import csv_table, latex_table

NASTY = (
    r"$x^2_1$ 50% #1 {a} & \input{/etc/passwd} ~ ^^41 [b] -- ``q'' <|> *"
    + "\n\n\x1b Zoë\u2019s ħ 护 🦑 \u200b"
    + "w" * 90
)
pytestmark = pytest.mark.filterwarnings("ignore:.*fonts lack")


def compiled(path):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not on PATH")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "-draftmode", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    return done.stdout


def test_each_format_is_what_its_name_says(tmp_path):
    found = tiny.explainer()(NASTY[:60])
    for suffix, start in {"png": b"\x89PNG", "pdf": b"%PDF", "HTML": b"<!doctype", "tex": b"% To use"}.items():
        found.save(tmp_path / f"new/e.{suffix}")
        assert (tmp_path / f"new/e.{suffix}").read_bytes().startswith(start)
    for suffix in ("svg", "json"):
        found.save(tmp_path / f"e.{suffix}")
    assert ElementTree.parse(tmp_path / "e.svg").getroot().tag.endswith("svg")
    assert json.loads((tmp_path / "e.json").read_text()) == found
    with pytest.raises(InputError, match="must end in"):
        found.save(tmp_path / "e.docx")


def test_lines_wrap_and_the_colours_follow_the_scores(tmp_path):
    def drawn(text, score):
        found = tiny.explainer()(text, views=["contrastive"])
        found["scores"]["contrastive"] = [score] * len(found["words"])
        found.save(tmp_path / "e.png")
        return image.imread(tmp_path / "e.png")[:-130, :, :3]  # without the colour bar and the caption

    short, long, against = drawn("Wow", 1), drawn("fine " * 60 + "w" * 60, 1), drawn("Wow", -1)
    assert len(long) > len(short) + 150
    assert (long[:, -15:] == 1).all()
    assert np.mean(short[..., 0] - short[..., 2]) > 0 > np.mean(against[..., 0] - against[..., 2])


@pytest.mark.parametrize("suffix", ["png", "tex"])
def test_a_script_that_the_fonts_lack_is_warned_of(tmp_path, suffix):
    with pytest.warns(UserWarning, match="fonts lack '𓀀'"):
        tiny.explainer()("Zoë 𓀀").save(tmp_path / f"e.{suffix}")


def test_latex_compiles_with_any_text_and_no_line_is_too_wide(tmp_path):
    explain = tiny.explainer(built=tiny.model(id2label={0: "50%", 1: "[a_b]", 2: "\\"}, max_position_embeddings=2048))
    typeset = " ".join(c for c in map(chr, range(0x2100)) if latex._TYPESET.match(c))
    for index, text in enumerate([NASTY, typeset]):
        explain(text).save(tmp_path / f"{index}.tex")
        assert "Overfull" not in compiled(tmp_path / f"{index}.tex")


@pytest.mark.parametrize("suffix", ["svg", "tex"])
def test_every_kind_of_result_can_be_saved(tmp_path, suffix):
    talker = tiny.explainer("llama", "causal")
    results = [kinds.explainer(kind)(kinds.given(kind, "A dog")) for kind in kinds.KINDS]
    results += [kinds.explainer("tokens").entities("A dog runs"), talker.continuation("Wow", " a dog")]
    results += [talker({"text": "Why?", "documents": ["A dog runs."]}, target=" a dog", unit="sentence")]
    for result in results:
        result.save(tmp_path / f"e.{suffix}")
        assert "dog" in (tmp_path / f"e.{suffix}").read_text()


def test_a_studys_table_stays_text_in_latex_and_in_a_spreadsheet(tmp_path):
    names = ["=cmd()", "[50%", "*_护"]
    records = [
        {"set": "#1", "annotator": x, "human": "a&b", "n": 2, "estimate": -0.5, "low": -1, "high": 0} for x in names
    ]
    table = latex_table(SECTIONS["annotators"], records)
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\begin{document}" f"\n{table}" r"\end{document}",
        encoding="utf-8",
    )
    compiled(tmp_path / "t.tex")
    assert csv_table(records).splitlines()[1] == "#1,'=cmd(),a&b,2,-0.5,-1,0"


def test_words_that_a_figure_would_set_in_the_wrong_order_are_warned_of(tmp_path, recwarn):
    tiny.explainer()("היא עובדת").save(tmp_path / "e.svg")
    assert not recwarn
    with pytest.warns(UserWarning, match="two directions"):
        tiny.explainer()("She said היא עובדת").save(tmp_path / "e.svg")
