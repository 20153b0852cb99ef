"""What a study reads beside its texts: another tool's scores, and its own stored explanations."""

import warnings

import pytest
import tiny

from hf_contrastive import InputError
from hf_contrastive.data.table import Reading
from hf_contrastive.studies.data import read_data
from hf_contrastive.studies.outside import Outside
from hf_contrastive.studies.settings import StudySettings
from hf_contrastive.studies.store import Store

ROW = {"text": "Dull film", "scores": [1, 0]}


def test_two_rows_of_scores_for_one_text():
    with warnings.catch_warnings(action="error"):
        Outside("tool", [ROW, ROW])
    with pytest.warns(UserWarning, match="score a text again.* row 3: 'Dull film'"):
        Outside("tool", [ROW, ROW, ROW | {"scores": [0, 1]}])


def test_a_misspelled_column_of_scores():
    with pytest.warns(UserWarning, match="meant as 'contrastive_scores'"):
        Outside("tool", [ROW | {"contrastive_score": [0, 1]}])


def test_a_target_that_is_a_class_id_is_checked():
    explain = tiny.explainer()
    explanation, classes = explain(ROW["text"]), explain.label_names(explain.options())
    right, wrong = (classes.index(explanation[side]) for side in ("target", "foil"))
    assert Outside("tool", [ROW | {"target": right}]).over([explanation], "texts", {}, classes)[0]["method"] == "tool"
    with pytest.raises(InputError, match=f"has the target {wrong}"):
        Outside("tool", [ROW | {"target": wrong}]).over([explanation], "texts", {}, classes)


def test_stored_explanations_that_were_cut_off(tmp_path):
    store, rows = Store(tmp_path, tiny.explainer(), {}), [{"text": "Dull film"}]
    expected = store.get("lrp", rows)
    measures = store.faithfulness({"lrp": expected}, {})
    for path in [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("faithfulness-*")]:
        path.write_bytes(path.read_bytes()[:20])
    assert store.get("lrp", rows) == expected
    assert store.faithfulness({"lrp": expected}, {}) == measures


def test_the_report_says_which_split_is_judged_and_a_name_has_any_case():
    marks = {"label": 1, "split": "dev", "text": "Wow", "rationales": [1]}
    rows = [marks | {"annotator": "Ann"}, marks | {"annotator": "Ben"}, {"text": "Dull", "label": -1, "split": "test"}]
    with pytest.warns(UserWarning, match="judged on the validation split"):
        data = read_data(rows, Reading(), StudySettings(without_annotators=["ann"]))
    assert data.left_out[0] == "The marks of Ann are left out."
    assert "judged on the validation split" in data.left_out[1]
