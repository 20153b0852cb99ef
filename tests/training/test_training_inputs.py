"""The files that `train` reads beside its dataset."""

import json
import warnings

import pytest

from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading
from hf_contrastive.training.annotated import read_annotated, reading_for
from hf_contrastive.training.data import texts_to_leave_out, training_splits
from hf_contrastive.training.settings import Settings

ROWS = [{"text": f"ačiū {number}", "label": number % 2} for number in range(6)]


def test_the_encoding_holds_for_rationales_and_texts_to_leave_out(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label,rationales\načiū 1,1.0,1 0\n", "cp1257")
    reading = Reading(encoding="cp1257")
    with warnings.catch_warnings(action="error"):
        assert texts_to_leave_out(ROWS, reading, path) == ["ačiū 1"]
        (row,), _ = read_annotated(path, reading_for(path, ROWS, reading), read_labelled(ROWS, reading), Settings())
    assert (row["text"], row["label"]) == ("ačiū 1", "1")


def test_texts_to_leave_out_in_an_annotation_tools_file(tmp_path):
    task = {"id": 1, "data": {"text": "Wow"}, "annotations": [{"result": []}]}
    (tmp_path / "a.json").write_text(json.dumps([task]))
    (tmp_path / "b.csv").write_text("id,sentence\n1,Dull\n")
    assert texts_to_leave_out(ROWS, Reading(), tmp_path) == ["Wow", "Dull"]


def test_a_split_that_training_has_no_use_for():
    with pytest.warns(UserWarning, match="validation_matched are not used"):
        training_splits(read_labelled({"train": ROWS, "validation_matched": ROWS}, Reading()), 0, [])
