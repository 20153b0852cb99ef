"""Invented rows, laid out as each tool's own exporter writes them."""

import csv
import json
from itertools import compress

import datasets
import pytest

from hf_contrastive import InputError, load_rationales
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.sources import open_table
from hf_contrastive.data.table import Reading

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TEXT = "A dull, slow film."
DULL, SLOW = [2, 6], [8, 12]


def saved(path, rows, encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, sorted({key for row in rows for key in row}), quoting=csv.QUOTE_NONNUMERIC)
            writer.writeheader()
            writer.writerows({k: json.dumps(x) if isinstance(x, list) else x for k, x in row.items()} for row in rows)
        else:
            lines = [rows] if path.suffix == ".json" else rows
            file.writelines(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    return path


def marked(row):
    return [list(compress(row["words"], mask)) for mask in row["annotations"]]


def in_utf16(text, word):
    start = len(text[: text.rindex(word)].encode("utf-16-le")) // 2
    return [start, start + len(word.encode("utf-16-le")) // 2]


def doccano(text, cats, *spans):
    return {"id": 1, "text": text, "cats": cats, "entities": [[*span, "why"] for span in spans], "Comments": []}


@pytest.mark.parametrize(
    ("text", "word"),
    [("😡😡😡😡 so bad I left early", "bad"), ("😡 bad", "bad"), ("so 😡 bad", "😡"), ("😡好坏好", "坏")],
)
def test_doccano_counts_utf16_units(tmp_path, text, word):
    (row,) = load_rationales(saved(tmp_path / "all.jsonl", [doccano(text, ["neg"], in_utf16(text, word))]))
    assert marked(row) == [[word]]


def test_spans_that_were_imported_into_doccano(tmp_path):
    with pytest.warns(UserWarning, match="only if an emoji counts as one"):
        (row,) = load_rationales(saved(tmp_path / "all.jsonl", [doccano("😡😡😡😡 so bad I left", ["neg"], [8, 11])]))
    assert marked(row) == [["bad"]]


@pytest.mark.parametrize("names", [("ann", "ben", "cy.lee"), ("ann", "dev", "test"), ("dev", "test", "train")])
def test_doccano_has_a_file_for_each_annotator(tmp_path, names):
    for name, spans, mood in zip(names, ([DULL], [DULL, SLOW], [SLOW]), ("pos", "neg", "pos"), strict=True):
        saved(tmp_path / f"{name}.jsonl", [doccano(TEXT, ["neg"], *spans), doccano("Wow", [mood], [0, 3])])
    first, second = load_rationales(tmp_path)
    assert (first["annotators"], marked(first)) == (list(names), [["dull"], ["dull", "slow"], ["slow"]])
    assert (second["label"], second["annotators"]) == ("pos", [names[0], names[2]])


def test_doccano_files_of_projects_that_store_a_text_differently(tmp_path):
    saved(tmp_path / "ann.jsonl", [doccano("café was dull", ["neg"], [9, 13])])
    saved(tmp_path / "ben.jsonl", [doccano(" cafe\u0301\xa0was dull", ["neg"], [7.0, 10.0])])
    assert list(map(marked, load_rationales(tmp_path))) == [[["dull"], ["was"]]]


def test_doccano_exports_texts_that_a_member_never_opened(tmp_path):
    saved(tmp_path / "admin.jsonl", [doccano(TEXT, []), doccano("Wow", [])])
    saved(tmp_path / "ann.jsonl", [doccano(TEXT, ["neg"], DULL), doccano("Wow", [])])
    saved(tmp_path / "ben.jsonl", [doccano(TEXT, ["neg"]), doccano("Wow", ["pos"], [0, 3])])
    with (
        pytest.warns(UserWarning, match="admin.jsonl has no span"),
        pytest.warns(UserWarning, match="nobody annotated"),
    ):
        first, second = load_rationales(tmp_path)
    assert (marked(first), second["annotators"]) == ([["dull"], []], ["ben"])


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_doccano_classes_of_several_annotators(tmp_path, suffix):
    for name, label in {"ann": "refund", "ben": "billing", "cy": "refund"}.items():
        cell = label if suffix == ".csv" else [label]
        saved(tmp_path / f"{name}{suffix}", [{"id": 1, "text": TEXT, "label": cell, "Comments": ""}])
    assert [row["label"] for row in read_labelled(tmp_path, Reading()).splits[""]] == ["refund"]


def test_doccano_files_that_are_splits_and_columns_that_are_needed(tmp_path):
    saved(tmp_path / "train.jsonl", [doccano(TEXT, ["neg"], DULL) | {"site": "a"}])
    saved(tmp_path / "test.jsonl", [doccano("Wow", ["pos"], [0, 3]) | {"site": "b"}])
    splits = read_labelled(tmp_path, Reading(), group_column="site").splits
    assert {split: rows[0]["group"] for split, rows in splits.items()} == {"train": "a", "test": "b"}
    path = saved(tmp_path / "all.jsonl", [doccano(TEXT, ["neg"], DULL) | {"split": "dev"}])
    assert load_rationales(path)["split"] == ["validation"]


def test_spans_of_several_kinds_are_told(tmp_path):
    row = {"text": TEXT, "label": [[*DULL, "for"], [*SLOW, "against"]]}
    with pytest.warns(UserWarning, match="spans of several kinds"):
        load_rationales(saved(tmp_path / "all.jsonl", [row]))


def test_a_folder_of_several_formats(tmp_path):
    saved(tmp_path / "ann.jsonl", [doccano(TEXT, ["neg"], DULL)])
    own = {"label": "neg", "annotator": "ben", "rationales": [0, 0, 1, 0]}
    saved(tmp_path / "ben.jsonl", [own | {"text": TEXT}, own | {"text": "It was bad too"}])
    saved(tmp_path / "studio.json", [task(TEXT, mark(*SLOW, "slow"))])
    first, second = load_rationales(tmp_path)
    assert dict(zip(first["annotators"], marked(first), strict=True)) == {
        "ann": ["dull,"],
        "ben": ["slow"],
        "1": ["slow"],
    }
    assert marked(second) == [["bad"]]


def mark(start, end, quote, kind="labels"):
    return {"start": start, "end": end, "text": quote, kind: ["why"]}


def task(text, *marks, key="text", **data):
    results = [{"type": next(name for name in value if name.endswith("labels")), "value": value} for value in marks]
    results.append({"type": "choices", "from_name": "mood", "value": {"choices": ["neg"]}})
    return {"id": 1, "data": {key: text, **data}, "annotations": [{"completed_by": 1, "result": results}]}


@pytest.mark.parametrize("emoji", ["", "😡😡😡😡😡 "])
def test_label_studio_counts_cr_lf_as_one(tmp_path, emoji):
    text = emoji + "bent\r\n" * 5 + "it is bent in two"
    start, end = in_utf16(text.replace("\r\n", "\n"), "bent")
    (row,) = load_rationales(saved(tmp_path / "a.json", [task(text, mark(start, end, "bent"))]))
    assert row["annotations"][0][-5:] == [0, 0, 1, 0, 0]
    assert marked(row) == [["bent"]]


def test_label_studio_spans_are_held_to_their_quotes(tmp_path):
    def read(text, value):
        return marked(load_rationales(saved(tmp_path / "a.json", [task(text, value)]))[0])

    assert read("too\nslow  now", mark(0, 13, "too\\nslow now")) == [["too", "slow", "now"]]
    assert read(TEXT, mark(0, 4, "slow")) == [["slow"]]
    with pytest.warns(UserWarning, match="the nearest count"):
        assert read("bad, so very bad", mark(9, 12, "bad")) == [["bad"]]
    with pytest.warns(UserWarning, match="quotes no words"):
        read("a\r\nb c", mark(3, 4, None))
    with pytest.raises(InputError, match=r"Row 1 .*quotes 'fast', which is not in the text"):
        read(TEXT, mark(*SLOW, "fast"))


@pytest.mark.parametrize("name", ["min.json", "a.csv"])
def test_label_studio_with_a_row_for_each_annotation(tmp_path, name):
    def flat(number, text, who, mood, *marks):
        about = {"id": number, "annotator": who, "annotation_id": who, "created_at": "today", "lead_time": 1.5}
        return (
            about | {"text": text} | ({"sentiment": mood} if mood else {}) | ({"label": list(marks)} if marks else {})
        )

    rows = [flat(1, TEXT, 1, "neg", mark(*DULL, "dull")), flat(1, TEXT, 2, "neg"), flat(1, TEXT, 3, "pos")]
    with pytest.warns(UserWarning, match="nobody annotated are left out: 1, from row 4"):
        (row,) = load_rationales(saved(tmp_path / name, [*rows, flat(2, "Wow", None, None)]))
    assert (row["label"], row["annotators"], marked(row)) == ("neg", ["1", "2"], [["dull"], []])
    renamed = [{key.replace("sentiment", "mood"): value for key, value in row.items()} | {"site": "a"} for row in rows]
    with pytest.warns(UserWarning, match="If one of .*'mood'.*--label-column"):
        load_rationales(saved(tmp_path / name, renamed))
    assert list(load_rationales(tmp_path / name, label_column="mood")) == [row]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_one_task_alone(tmp_path, name):
    (tmp_path / name).write_text(json.dumps(task(TEXT, mark(*DULL, "dull"))))
    assert marked(load_rationales(tmp_path / name)[0]) == [["dull"]]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [{"role": "user", "content": "Hi"}], "documents": [{"text": "Ann"}]},
        {"question": "Who?", "documents": [{"text": "Ann"}]},
        {"sentence": "Wow", "spans": [{"start": 0, "end": 3}]},
        {"post_tokens": ["a"], "annotators": [{"label": "normal"}], "rationales": []},
    ],
)
def test_other_rows_alone_that_hold_a_list_of_objects(tmp_path, row):
    assert list(open_table(saved(tmp_path / "a.jsonl", [row]), Reading()).rows()) == [row]


def test_one_chat_alone_is_told_with_its_cure(tmp_path):
    chat = {"messages": [{"role": "user", "content": "Hi"}], "target": "Hello"}
    with pytest.warns(UserWarning, match=r"read as a text.*between \[ and \]"):
        open_table(saved(tmp_path / "a.jsonl", [chat]), Reading())
    assert list(open_table(saved(tmp_path / "a.jsonl", [[chat]]), Reading()).rows()) == [chat]


def test_label_studio_hypertext(tmp_path):
    value = mark("/p[2]/text()[1]", "/p[2]/b[1]/text()[1]", "& slow", "hypertextlabels")
    value |= {"startOffset": 5, "endOffset": 4, "globalOffsets": {"start": 9, "end": 15}}
    (row,) = load_rationales(
        saved(tmp_path / "a.json", [task("<p>Film</p><p>Dull &amp; <b>slow</b></p>", value, key="html")])
    )
    assert (row["text"], marked(row)) == ("Film\nDull & slow", [["&", "slow"]])


@pytest.mark.parametrize("key", ["review", "utterance", "$undefined$"])
def test_label_studio_with_the_text_under_another_key(tmp_path, key):
    path = saved(tmp_path / "a.json", [task(TEXT, mark(*DULL, "dull"), key=key, site="web", stars=1)])
    assert marked(load_rationales(path)[0]) == [["dull"]]
    path = saved(tmp_path / "a.json", [task(TEXT, mark(*DULL, "dull"), key="first", second=TEXT)])
    with pytest.raises(InputError, match=r"'first', 'second'.*--text-column"):
        load_rationales(path)
    assert marked(load_rationales(path, text_column="second")[0]) == [["dull"]]


def test_label_studio_with_two_questions(tmp_path):
    row = task(TEXT, mark(*DULL, "dull"))
    row["annotations"][0]["result"].append({"type": "choices", "from_name": "sure", "value": {"choices": ["yes"]}})
    with pytest.raises(InputError, match=r"'mood' and 'sure'.*--label-column"):
        load_rationales(saved(tmp_path / "a.json", [row]))
    assert load_rationales(tmp_path / "a.json", label_column="mood")["label"] == ["neg"]


def test_prodigy_spans_that_were_rejected(tmp_path):
    spans = [{"start": 2, "end": 6, "answer": "accept"}, {"start": 8, "end": 12, "answer": "reject"}]
    (row,) = load_rationales(saved(tmp_path / "a.jsonl", [{"text": TEXT, "answer": "accept", "spans": spans}]))
    assert marked(row) == [["dull"]]


def eraser(folder, start, end, name="a", **more):
    evidence = {"docid": name, "start_token": start, "end_token": end, **more}
    return saved(folder / "test.jsonl", [{"annotation_id": name, "classification": "NEG", "evidences": [[evidence]]}])


@pytest.mark.parametrize("space", ["\xa0", "\t", "\u2009", "\x85"])
def test_eraser_splits_at_plain_spaces_only(tmp_path, space):
    text = f"It cost 5{space}euros and\nwas dull ."
    saved(tmp_path / "docs.jsonl", [{"docid": "a", "document": text}])
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/b").write_text(text.replace("\n", "  \n\n"), "utf-8")
    for name in "ab":
        assert marked(load_rationales(eraser(tmp_path, 5, 6, name))[0]) == [["dull"]]
    saved(tmp_path / "docs.jsonl", [{"docid": "a", "document": f"It {space} was dull"}])
    assert marked(load_rationales(eraser(tmp_path, 2, 3))[0]) == [["was"]]


def test_eraser_counts_empty_tokens_in_docs_jsonl(tmp_path):
    saved(tmp_path / "docs.jsonl", [{"docid": "a", "document": "A  dull\n\nslow film ."}])
    assert marked(load_rationales(eraser(tmp_path, 4, 5))[0]) == [["slow"]]
    assert marked(load_rationales(eraser(tmp_path, 2, 3, text="slow"))[0]) == [["slow"]]
    with pytest.warns(UserWarning, match="quotes other words"):
        load_rationales(eraser(tmp_path, 0, 1, text="slow"))
    with pytest.warns(UserWarning, match="names no tokens"):
        assert marked(load_rationales(eraser(tmp_path, -1, -1))[0]) == [[]]


def test_eraser_documents_in_utf16_or_cut_off(tmp_path):
    documents = [{"docid": "z", "document": "Wow"}, {"docid": "a", "document": "A dull café"}]
    saved(tmp_path / "docs.jsonl", documents, "utf-16")
    assert marked(load_rationales(eraser(tmp_path, 2, 3))[0]) == [["café"]]
    path = saved(tmp_path / "docs.jsonl", documents)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"docs.jsonl. Line 2 is not valid JSON"):
        load_rationales(tmp_path / "test.jsonl")


def test_hatexplain_as_the_hub_lays_it_out(tmp_path):
    def post(labels, masks):
        annotators = {"label": labels, "annotator_id": [1, 2, 3], "target": [["None"]] * 3}
        return {"id": "1", "annotators": annotators, "rationales": masks, "post_tokens": ["a", "dull", "film"]}

    posts = [post([2, 2, 0], [[0, 1, 0]] * 3), post([1, 1, 1], []), post([0, 0, 0], [[0, 1, 0], [0, 1, 0, 0]])]
    datasets.Dataset.from_list(posts).to_parquet(tmp_path / "a.parquet")
    with pytest.warns(UserWarning, match="mask of another length than their post are left out: 1, from row 3"):
        first, second = load_rationales(tmp_path / "a.parquet")
    assert (first["label"], marked(first), second["label"]) == ("offensive", [["dull"]] * 3, "normal")


def test_hatexplain_with_masks_of_unequal_length(tmp_path):
    post = {"annotators": [{"label": "offensive"}] * 3, "post_tokens": ["a", "dull", "film"]}
    posts = {"1": post | {"rationales": [[0, 1, 0], [0, 1]]}, "2": post | {"rationales": [[0, 1, 0]]}}
    with pytest.warns(UserWarning, match="left out: 1, from row 1"):
        assert list(map(marked, load_rationales(saved(tmp_path / "a.json", posts)))) == [[["dull"]]]


def test_a_doccano_part_without_spans_keeps_its_labels(tmp_path):
    saved(tmp_path / "part1.jsonl", [doccano(TEXT, ["neg"], DULL)])
    saved(tmp_path / "part2.jsonl", [doccano("It is a film.", ["neutral"])])
    assert [(row["label"], marked(row)) for row in load_rationales(tmp_path)] == [
        ("neg", [["dull"]]),
        ("neutral", [[]]),
    ]


def test_label_studio_spans_on_another_text_are_not_looked_for_in_this_one(tmp_path):
    row = task("The dog bit a man.", mark(4, 7, "dog"), mark(4, 7, "man"), hypothesis="The man sleeps.")
    for result, name in zip(row["annotations"][0]["result"], ("text", "hypothesis"), strict=False):
        result["to_name"] = name
    with pytest.warns(UserWarning, match="spans on another of the task's texts"):
        assert marked(load_rationales(saved(tmp_path / "a.json", [row]))[0]) == [["dog"]]


def test_label_studio_choices_beside_a_taxonomy_or_on_a_span(tmp_path):
    beside, on_span = task(TEXT, mark(*DULL, "dull")), task("A slow film.", mark(2, 6, "slow"))
    beside["annotations"][0]["result"].append({"type": "taxonomy", "from_name": "t", "value": {"taxonomy": [["film"]]}})
    on_span["annotations"][0]["result"][-1]["value"] |= {"start": 2, "end": 6}
    assert load_rationales(saved(tmp_path / "a.json", [beside, on_span]))["label"] == ["neg", "neg"]
