"""A label means the same class in every format."""

import warnings

import datasets
import pandas as pd
import pytest

from hf_contrastive import InputError, load_rationales
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def saved(folder, kind, labels, name="rows", **columns):
    frame = pd.DataFrame({"text": [f"Text {i}" for i in range(len(labels))], "label": labels, **columns})
    WRITERS[kind](frame, folder / f"{name}.{kind}")
    return folder / f"{name}.{kind}"


def read(source, **reading):
    data = read_labelled(source, Reading(**reading))
    return data.labels, {split: [row["label"] for row in rows] for split, rows in data.splits.items()}


def test_whole_numbers_with_and_without_a_fraction(tmp_path):
    assert read(saved(tmp_path, "csv", ["0", "1", "0.0", "1.0", "1.00"])) == (["0", "1"], {"": list("01011")})


@pytest.mark.parametrize("labels", [["0.0", "1.0"], ["1.1", "1.10"], ["01", "1"]])
def test_names_that_only_look_like_numbers_or_that_a_trained_model_has(tmp_path, labels):
    assert read(saved(tmp_path, "csv", labels))[0] == labels


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("labels", [[-1, 1], [-1, 0, 1], [-1.0, 1.0, 1], [-1, -2, 0, 1, 2]])
def test_minus_one_is_a_class_beside_others(tmp_path, kind, labels):
    path = saved(
        tmp_path, kind, pd.Series(labels, dtype=object if kind == "csv" else None), spans=[[[0, 4]]] * len(labels)
    )
    expected = [str(int(label)) for label in labels]
    assert read(path)[1][""] == list(load_rationales(path)["label"]) == expected


@pytest.mark.parametrize("kind", WRITERS)
def test_hidden_test_labels(tmp_path, kind):
    path = saved(tmp_path, kind, [0, 1, 1, 0, -1, -1], split=["train", "train", "dev", "dev", "test", "test"])
    with pytest.warns(UserWarning, match="test split .* no labels.* judged on the validation split"):
        assert read(path) == (["0", "1"], {"train": ["0", "1"], "validation": ["1", "0"]})
    with pytest.raises(InputError, match="no row with a label, other than -1"):
        read(saved(tmp_path, kind, [-1, -1]))


def test_a_test_file_without_a_column_of_labels(tmp_path):
    saved(tmp_path, "csv", [0, 1], "train")
    (tmp_path / "test.csv").write_text("id,text\n1,Wow\n")
    with pytest.warns(UserWarning, match="judged on rows that training holds out"):
        assert read(tmp_path) == (["0", "1"], {"train": ["0", "1"]})


@pytest.mark.parametrize(
    ("labels", "splits"), [([0, 1, 2, -1], ["train"] * 4), ([-1, 1, -1, -1], ["train", "train", "test", "test"])]
)
def test_a_doubtful_minus_one_is_told(tmp_path, labels, splits):
    with pytest.warns(UserWarning, match="-1 .* is read as a class"):
        assert "-1" in read(saved(tmp_path, "csv", labels, split=splits))[0]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_list_of_one_class(tmp_path, kind):
    assert read(saved(tmp_path, kind, [["refund"], ["billing"]]))[1] == {"": ["refund", "billing"]}
    with pytest.raises(InputError, match=r"Row 2 .*\['a', 'b'\].*one class"):
        read(saved(tmp_path, kind, [["a"], ["a", "b"]]))
    with pytest.raises(InputError, match=r"Row 2 .* has no label"):
        read(saved(tmp_path, kind, [["a"], []]))


def test_a_list_of_one_class_id(tmp_path):
    kind = datasets.List(datasets.ClassLabel(names=["joy", "fear"]))
    dataset = datasets.Dataset.from_dict({"text": ["a", "b"], "labels": [[1], [0]]}).cast_column("labels", kind)
    dataset.to_parquet(tmp_path / "a.parquet")
    assert read(dataset) == read(tmp_path / "a.parquet") == (["joy", "fear"], {"": ["fear", "joy"]})


@pytest.mark.parametrize("cell", ["billing#delivery", "billing#refund", "billing, delivery", "Billing|delivery"])
def test_several_classes_in_a_cell_are_told(tmp_path, cell):
    with pytest.warns(UserWarning, match=r"Row 3 .* looks like several"):
        read(saved(tmp_path, "csv", ["billing", "delivery", cell]))


@pytest.mark.parametrize(
    "labels", [["#metoo", "C", "C#"], ["FOOD#PRICE", "FOOD#TASTE"], ["Arts", "Arts, crafts", "[NEG]"]]
)
def test_ordinary_names_with_such_signs(tmp_path, labels):
    assert read(saved(tmp_path, "csv", labels))[0] == labels


@pytest.mark.parametrize(
    ("labels", "likeness"),
    [
        (["neg", "neg", "neg."], "another label"),
        (["very bad", "very bad", "very_bad"], "another label"),
        (["0", "1", "n/a"], "a missing value"),
        (["good", "None", "#N/A"], "a missing value"),
    ],
)
def test_a_label_that_is_hardly_a_class(tmp_path, labels, likeness):
    with pytest.warns(UserWarning, match=f"Row 3 .* looks like {likeness}") as caught:
        read(saved(tmp_path, "csv", labels))
    assert "more such" not in str(caught[0].message)


def test_two_columns_that_may_be_the_label():
    with pytest.raises(InputError, match="--label-column"):
        load_rationales([{"text": "Wow", "class": "a", "category": "b", "rationales": [1]}])


def test_each_file_of_a_folder_has_its_own_columns(tmp_path):
    saved(tmp_path, "csv", ["a"], "one")
    (tmp_path / "two.csv").write_text("sentence,class\nWow,b\n")
    assert read(tmp_path)[1] == {"": ["a", "b"]}
    assert read(tmp_path, head=1)[1] == {"": ["a"]}
    (tmp_path / "classes.json").write_text('{"names": ["a", "b"]}')
    with pytest.warns(UserWarning, match="no column of texts.*classes.json"):
        assert read(tmp_path)[1] == {"": ["a", "b"]}


def test_rows_without_a_split_or_a_text(tmp_path):
    with pytest.raises(InputError, match=r"Row 2 .*`split` is empty"):
        read(saved(tmp_path, "csv", ["a", "b"], split=["train", ""]))
    with pytest.raises(InputError, match="no row with a text"):
        read([{"text": "", "label": "a"}])


def test_a_split_column_can_be_chosen_from(tmp_path):
    path = saved(tmp_path, "csv", ["a", "b", "c"], split=["train", "Dev", "validation"])
    assert read(path, split="validation")[1] == {"validation": ["b", "c"]}
    with pytest.raises(InputError, match="no split 'test'"):
        read(path, split="test")


@pytest.mark.parametrize(
    ("column", "advice"),
    [
        ("hypothesis", "--text-pair-column"),
        ("context", "takes no context"),
        ("text_par", "meant as 'text_pair'"),
        ("Rationals", "meant as 'rationale"),
    ],
)
def test_a_column_that_was_meant_to_be_read(column, advice):
    row = {"text": "Wow", "label": "a", "spans": [[0, 3]]}
    with pytest.warns(UserWarning, match=f"{column!r} .* is not read.*{advice}"):
        load_rationales([row | {column: "A dog."}])
    with warnings.catch_warnings(action="error"):
        load_rationales([row | {column: None, "image": "a.png", "at": "noon", "word_count": 1, "content": "x"}])


def test_texts_that_are_no_strings_and_roles_that_are_named_twice():
    assert read_labelled([{"text": 1984, "label": "a"}], Reading()).splits[""][0]["text"] == "1984"
    with pytest.raises(InputError, match=r"Row 1 .*chat or a list"):
        read([{"text": ["Wow", "dog"], "label": "a"}])
    with pytest.raises(InputError, match="either may be the text_pair"):
        read([{"text": "Wow", "label": "a", "Text Pair": "b", "text-pair": "c"}])


@pytest.mark.parametrize("option", [{"sheet": "one"}, {"separator": ";"}, {"header_row": 2}, {"config": "en"}])
def test_an_option_that_the_format_has_no_use_for(tmp_path, option):
    with pytest.warns(UserWarning, match=rf"\({next(iter(option))}=\) has no effect"):
        read(saved(tmp_path, "jsonl", ["a"]), **option)


def test_ranges_are_classes_and_are_told_as_they_may_be_lists_of_ids(tmp_path):
    with pytest.warns(UserWarning, match="several labels"):
        assert read(saved(tmp_path, "csv", ["[0, 5]", "[6, 10]"]))[1] == {"": ["[0, 5]", "[6, 10]"]}
