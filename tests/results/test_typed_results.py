"""Results are dicts of plain values whose keys are also typed attributes."""

import copy
import json
import pickle
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny

from hf_contrastive import Continuation, Explanation
from hf_contrastive.results.columns import COLUMNS
from hf_contrastive.results.schema import FIELDS


@pytest.fixture(scope="module")
def explained():
    return tiny.explainer()("A dull film.", all_foils=True)


def test_each_key_is_a_documented_attribute(explained):
    assert list(explained) == list(FIELDS)
    assert all(getattr(explained, key) is explained[key] for key in FIELDS)
    attributes = Explanation.__doc__.partition("Attributes:")[2].partition("Example:")[0]
    assert re.findall(r"^ {4,8}(\w+):", attributes, re.MULTILINE) == [*FIELDS, "model"]


def test_an_attribute_is_its_key_but_the_model_is_no_key(explained):
    changed = Explanation(explained)
    changed.foil = "vet"
    changed.model = "acme/tiny"
    assert changed == {**explained, "foil": "vet"}
    assert Explanation(text="stored before the key existed").signed is None
    with pytest.raises(AttributeError):
        _ = changed.wrods


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_copy_keeps_its_type_and_its_model(explained, duplicate):
    original = Explanation(explained)
    original.model = "acme/tiny"
    (step,) = duplicate(Continuation(text="A", continuation="dull", steps=[original])).steps
    for result in (duplicate(original), step):
        assert (type(result), result, result.model) == (Explanation, original, "acme/tiny")


def test_the_steps_of_a_restored_continuation_have_attributes(explained):
    stored = json.dumps(Continuation(text="A", continuation="dull", steps=[explained]))
    assert Continuation(json.loads(stored)).steps[0].words == explained["words"]


def test_the_columns_begin_with_those_of_release_2():
    released = pq.read_schema(Path(__file__).parents[1] / "release_2/stored/foils.parquet")
    columns = [(field.name, field.type) for field in released if field.name != "source"]
    assert list(COLUMNS.items())[: len(columns)] == columns
    assert COLUMNS["signed"] == pa.bool_()
