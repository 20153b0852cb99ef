"""`load_rationales` on invented rows in each format, and on the real toxic spans if they are at hand."""

import ast
import csv
import json
import os
from itertools import compress
from pathlib import Path

import pytest

from hf_contrastive import InputError, load_rationales

TEXT = "A 🦑 dull, slow film."
DULL, SLOW = [4, 8], [10, 14]


def saved(folder, rows, name="rows.jsonl"):
    (folder / name).write_text("\n".join(map(json.dumps, rows)) if name.endswith("l") else json.dumps(rows))
    return folder / name


def as_csv(folder, rows):
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
    return folder / "rows.csv"


def marked(row, prefix=""):
    return [list(compress(row["words"], mask)) for mask in [row[f"{prefix}rationales"], *row[f"{prefix}annotations"]]]


def test_prodigy(tmp_path):
    bounds = [(0, 1), (2, 3), DULL, (8, 9), SLOW, (15, 19), (19, 20)]
    task = {"text": TEXT, "label": "bad", "answer": "accept", "tokens": [{"start": a, "end": b} for a, b in bounds]}
    rows = [
        task | {"_annotator_id": "a", "spans": [{"start": 4, "end": 8}]},
        task | {"_annotator_id": "b", "spans": [{"token_start": 2, "token_end": 4}]},
        task | {"_session_id": "c"},
        task | {"_annotator_id": "d", "answer": "reject"},
    ]
    with pytest.warns(UserWarning, match="were not accepted are left out: 1, from row 4"):
        (row,) = load_rationales(saved(tmp_path, rows))
    assert marked(row) == [["dull"], ["dull"], ["dull", ",", "slow"], []]
    assert (row["label"], row["annotators"]) == ("bad", ["a", "b", "c"])
    nested = [{"text": TEXT, "answer": "accept", "spans": [], "meta": {"mood": "bad", "source": "web"}}]
    assert load_rationales(saved(tmp_path, nested), label_column="meta.mood")["label"] == ["bad"]


def test_label_studio(tmp_path):
    def annotation(who, label, start, end, **more):
        results = [("labels", {"start": start, "end": end, "text": "dull"}), ("choices", {"choices": [label]})]
        return {"completed_by": who, "result": [{"type": kind, "value": value} for kind, value in results], **more}

    annotations = [
        annotation(1, "bad", *DULL),
        annotation({"email": "b"}, "bad", 5, 9),  # as a browser counts
        annotation(3, "good", *DULL),
        annotation(4, "good", *DULL, was_cancelled=True),
    ]
    (row,) = load_rationales(saved(tmp_path, [{"data": {"text": TEXT}, "annotations": annotations}], "a.json"))
    assert (row["label"], row["annotators"], marked(row)) == ("bad", ["1", "b"], [["dull"]] * 3)
    nameless = [{"data": {"text": TEXT}, "annotations": [annotation(None, "bad", *DULL)] * 2}]
    assert load_rationales(saved(tmp_path, nameless, "a.json"))[0]["annotators"] == ["0", "1"]


@pytest.mark.parametrize("key", ["label", "entities"])
@pytest.mark.parametrize("span", [[11, 15, "why"], {"start_offset": 11, "end_offset": 15, "label": "why"}])
def test_doccano(tmp_path, key, span):
    rows = [{"text": "Wow", key: [], "cats": ["good"]}, {"text": TEXT, key: [span], "cats": ["bad"]}]
    none, row = load_rationales(saved(tmp_path, rows))
    assert (none["rationales"], row["label"], marked(row)) == ([0], "bad", [["slow"]] * 2)


def test_eraser(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.txt").write_text("A dull ,\nslow film .\n")
    evidence = {"docid": "a.txt", "start_token": 3, "end_token": 5}
    row = {"annotation_id": "a.txt", "classification": "NEG", "docids": None, "evidences": [[evidence]], "query": "?"}
    saved(tmp_path, [row | {"evidences": []}], "train.jsonl")
    (found,) = load_rationales(saved(tmp_path, [row], "test.jsonl"))
    assert (found["label"], marked(found)) == ("NEG", [["slow", "film"]] * 2)
    assert load_rationales(tmp_path)["split"] == ["test", "train"]
    with pytest.raises(InputError, match=r"Row 1 of .*Tokens 3 to 7 lie outside a.txt"):
        load_rationales(saved(tmp_path, [row | {"evidences": [[evidence | {"end_token": 7}]]}], "test.jsonl"))
    with pytest.raises(InputError, match="needs the one or two documents"):
        load_rationales(saved(tmp_path, [row | {"docids": ["../train.jsonl"]}], "test.jsonl"))


def test_hatexplain(tmp_path):
    def post(labels, masks):
        return {"annotators": [{"label": x} for x in labels], "rationales": masks, "post_tokens": ["a", "dull", "film"]}

    posts = {"1": post("bbg", [[0, 1, 1], [0, 1, 0]]), "2": post("ggg", []), "3": post("bgn", [[1, 0, 0]])}
    with pytest.warns(UserWarning, match="no majority"):
        first, second = load_rationales(saved(tmp_path, posts, "a.json"))
    assert (first["label"], marked(first)[0], second["label"], second["rationales"]) == ("b", ["dull"], "g", None)


def test_e_snli(tmp_path):
    row = {"gold_label": "entailment", "Sentence1": "A dog runs, fast.", "Sentence2": "It moves."}
    row |= {"Sentence1_marked_1": " A *dog* *runs,* fast.", "Sentence2_marked_1": "It *moves.*"}
    row |= {"Sentence1_marked_2": "A dog *runs*, fast.", "Sentence2_marked_2": "It moves."}
    (found,) = load_rationales(as_csv(tmp_path, [row]))
    assert marked(found) == [["runs"], ["dog", "runs", ",", "moves", "."], ["runs"]]
    assert (found["text_pair"], found["label"]) == ("It moves.", "entailment")
    with pytest.raises(InputError, match=r"Row 1 .*with asterisks"):
        load_rationales(as_csv(tmp_path, [row | {"Sentence2_marked_2": "It *sleeps*."}]))


def test_toxic_spans(tmp_path):
    path = as_csv(tmp_path, [{"spans": [4, 5, 6, 7], "text": TEXT}, {"spans": [], "text": "Wow"}])
    assert [marked(row)[0] for row in load_rationales(path)] == [["dull"], []]
    assert load_rationales(path)["label"] == [None, None]
    assert load_rationales(path, label="rude")["label"] == ["rude", "rude"]


def test_a_folder_of_annotators_in_both_settings_and_a_file_that_was_saved_twice(tmp_path):
    row = {"text": TEXT, "label": "bad"}
    saved(tmp_path, [row | {"annotator": "a", "spans": [SLOW]}], "a1.jsonl")
    saved(tmp_path, [row | {"annotator": "a", "spans": [DULL]}], "a2.jsonl")
    saved(tmp_path, [row | {"annotator": "b", "foil": "good", "contrastive_spans": [SLOW]}], "b.jsonl")
    with pytest.warns(UserWarning, match="a marked some texts twice"):
        found = load_rationales(tmp_path)
    (row,) = found
    assert (marked(row), marked(row, "contrastive_"), row["foil"]) == ([["dull"]] * 2, [["slow"]] * 2, "good")
    assert list(load_rationales(found)) == [row]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"spans": [[10, 99]]}, "Row 2 of .*from 0 to 20"),
        ({"spans": [19, 20]}, "Row 2 of .*from 0 to 20"),
        ({"spans": DULL}, "Row 2 of .*two characters or one span"),
        ({"rationales": [1, 0]}, "Row 2 of .*2 values for 7 words"),
        ({}, "holds no rationales"),
    ],
)
def test_mistakes_name_their_row(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        load_rationales(saved(tmp_path, [{"text": "Wow"}, {"text": TEXT} | row]))


def test_the_whole_of_the_toxic_spans():
    path = Path(os.environ.get("HF_CONTRASTIVE_DATA", ""), "toxic_spans/tsd_test.csv")
    if not path.is_file():
        pytest.skip("HF_CONTRASTIVE_DATA has no toxic_spans")
    with path.open(newline="", encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    found = load_rationales(path)
    assert len(found) == len(expected) == 2000
    for row, source in zip(found, expected, strict=True):
        positions, cursor, mask = set(ast.literal_eval(source["spans"])), 0, []
        for word in row["words"]:
            cursor = source["text"].index(word, cursor) + len(word)
            mask.append(int(not positions.isdisjoint(range(cursor - len(word), cursor))))
        assert (row["text"], row["rationales"]) == (source["text"], mask)
