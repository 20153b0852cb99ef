"""The code in the manual that makes or uses a backend."""

import re
import sys
import types
from pathlib import Path

import pytest

from hf_contrastive import Explainer, diagnose

DOCS = Path(__file__).parents[2] / "docs"


def code_blocks(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_contributors_backend_passes_its_test_and_is_diagnosed(monkeypatch, tmp_path):
    source, test = (code for code in code_blocks("contributing.md") if "LexiconBackend" in code)
    module, names = types.ModuleType("hf_contrastive.backends.lexicon"), {}
    exec(source, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(test, names)
    names["test_a_word_scores_its_weight"]()
    backend = module.LexiconBackend({"dull": -2})
    explain = Explainer(backend)
    assert explain("dull")["prediction"] == "bad"
    backend.weights["dull"] = 2
    assert explain("dull")["prediction"] == "good"
    rows = [{"text": "dull", "label": "bad"}, {"text": "not dull", "label": "good"}]
    results = diagnose(Explainer(module.LexiconBackend({"dull": -2})), rows, tmp_path)
    assert results["accuracy"][0]["estimate"] == pytest.approx(0.5)


def test_a_scikit_learn_pipeline_is_explained_run_over_a_corpus_and_diagnosed(invented_data, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in code_blocks("guides/any-classifier.md"):
        exec(code, names)
    assert names["e"]["target"] == "nurse"
    assert len(names["explanations"]) == len(names["test"]) > 0
    assert names["results"]["settings"]["method"] == "erasure"
    assert Path("diagnosis/report.html").is_file()
