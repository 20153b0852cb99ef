"""What a study reads beside its texts: another tool's scores, and which annotators count."""

import warnings

import pytest
import tiny

from hf_contrastive import InputError
from hf_contrastive.data.table import Reading
from hf_contrastive.studies.data import read_data
from hf_contrastive.studies.external_scores import ExternalScores
from hf_contrastive.studies.settings import StudySettings

ROW = {"text": "Dull film", "scores": [1, 0]}


def test_two_rows_of_scores_for_one_text():
    with warnings.catch_warnings(action="error"):
        ExternalScores("tool", [ROW, ROW])
    with pytest.warns(UserWarning, match="score a text again.* row 3: 'Dull film'"):
        ExternalScores("tool", [ROW, ROW, ROW | {"scores": [0, 1]}])


def test_a_misspelled_column_of_scores():
    with pytest.warns(UserWarning, match="meant as 'contrastive_scores'"):
        ExternalScores("tool", [ROW | {"contrastive_score": [0, 1]}])


def test_a_target_that_is_a_class_id_is_checked():
    explain = tiny.explainer()
    explanation, classes = explain(ROW["text"]), explain.label_names(explain.options())
    right, wrong = (classes.index(explanation[side]) for side in ("target", "foil"))
    assert (
        ExternalScores("tool", [ROW | {"target": right}]).over([explanation], "texts", {}, classes)[0]["method"]
        == "tool"
    )
    with pytest.raises(InputError, match=f"has the target {wrong}"):
        ExternalScores("tool", [ROW | {"target": wrong}]).over([explanation], "texts", {}, classes)


def test_the_report_says_which_split_is_judged_and_a_name_has_any_case():
    marks = {"label": 1, "split": "dev", "text": "Wow", "rationales": [1]}
    rows = [marks | {"annotator": "Ann"}, marks | {"annotator": "Ben"}, {"text": "Dull", "label": -1, "split": "test"}]
    with pytest.warns(UserWarning, match="judged on the validation split"):
        data = read_data(rows, Reading(), StudySettings(without_annotators=["ann"]))
    assert data.left_out[0] == "The marks of Ann are left out."
    assert "judged on the validation split" in data.left_out[1]
