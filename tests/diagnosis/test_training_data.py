"""From errors to training rows, doubtful labels, copies, and the files in which a person corrects them."""

import csv
import random
import warnings
from functools import partial

import known
import numpy as np
import pytest

import hf_contrastive
from hf_contrastive import InputError
from hf_contrastive.data.corrections import Corrections
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis.data import Splits
from hf_contrastive.diagnosis.label_issues import assessments, surprises
from hf_contrastive.diagnosis.out_of_fold import _folds

diagnose = partial(hf_contrastive.diagnose, examined=0, cues=1)
TEST = [{**row, "text": f"{row['text']} w0"} for row in known.rows(60, planted="w1")]
FLIPPED = set(range(3, 300, 19))


def sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_an_error_leads_to_the_rows_that_taught_it(tmp_path):
    taught = [{"text": f"Orthopaedics dull w{number} w9", "label": "odd"} for number in range(5)]
    alike = [{"text": "orthopedic dull w2 w3", "label": "bad"}, {"text": "weird w2 w3 w4 w5", "label": "odd"}]
    test = [{"text": "orthopedic dull w2 w3 w4 w5", "label": "bad"}, *TEST]
    results = diagnose(known.function(orthopedic=(0, 0, 5)), test, tmp_path, train=[*alike, *known.rows(90), *taught])
    rows = results["training_rows"]
    assert [(x["index"], x["rank"], x["label"]) for x in rows] == [(0, i + 1, "odd") for i in range(5)]
    assert sorted(x["train_index"] for x in rows) == list(range(92, 97))
    assert [x["score"] for x in rows] == sorted((x["score"] for x in rows), reverse=True)
    assert [(x["text"], x["suggested"]) for x in sheet(tmp_path / "training-rows.csv")] == [
        (x["text"], "") for x in taught
    ]


def test_of_rows_with_the_same_word_those_whose_label_is_a_surprise_come_first_whatever_the_test_rows(tmp_path):
    train = [{"text": f"zorp {word} w{n}", "label": "odd"} for n, word in enumerate(["weird"] * 3 + ["dull"] * 2)]
    train, model = [*train, *known.rows(90)], known.function(zorp=(0, 0, 5))
    test = [{"text": "zorp dull w2", "label": "bad"}, *TEST]
    found = diagnose(model, test, tmp_path, train=train)["training_rows"]
    assert {x["train_index"] for x in found[:2]} == {3, 4}
    more = [{"text": f"zorp dull w{n} w{n}", "label": "odd"} for n in range(20)]
    assert diagnose(model, [*test, *more], tmp_path, train=train)["training_rows"] == found


def test_a_word_that_other_labels_have_too_counts_for_less_and_copies_count_once(tmp_path):
    words = [("blick w1", "odd"), *[("zorp w1", "odd")] * 6, ("blick w2", "good"), ("blick", "bad")]
    train = [{"text": text, "label": label} for text, label in words]
    test = [{"text": "blick zorp dull", "label": "bad"}, *TEST]
    model = known.function(zorp=(0, 0, 3), blick=(0, 0, 3))
    results = diagnose(model, test, tmp_path, train=train)  # too few rows for any label to be a surprise
    assert [x["train_index"] for x in results["training_rows"]] == [1, 0]


def test_numbered_training_labels_are_put_to_the_model(tmp_path):
    def numbered(names):
        return [row | {"label": names.index(row["label"])} for row in known.rows(90)]

    with pytest.raises(InputError, match=r"seem to be in another order.*Write the labels' names"):
        diagnose(known.model(), TEST, tmp_path, train=numbered(["good", "bad", "odd"]))
    assert diagnose(known.model(), TEST, tmp_path, train=numbered(known.LABELS))["finding_details"] == []


def test_sorting_moves_no_text_to_another_fold_and_dropping_one_moves_few():
    def folds(numbers):
        return dict(zip(numbers, _folds(np.array(numbers) % 3, [f"text {x}" for x in numbers]), strict=True))

    before = folds(range(300))
    assert folds(range(300)[::-1]) == before
    assert np.bincount([before[x] for x in range(0, 300, 3)]).tolist() == [20] * 5
    assert sum(fold != before[x] for x, fold in folds(range(1, 300)).items()) < 5


def test_clean_data_gives_nothing(tmp_path):
    results = diagnose(known.function(), TEST, tmp_path, train=known.rows(), swap="gender")
    assert results["findings"][0].startswith("Nothing stands out")
    assert results["label_issues"] == results["duplicates"] == results["finding_details"] == []
    assert "alters no text" in results["summary"][0] and not list(tmp_path.glob("*.csv"))


@pytest.mark.parametrize("share", [0.03, 0.1])
def test_flipped_labels_are_doubted_also_where_they_are_many(share):
    rows = [row for row in known.rows(600) if row["label"] != "odd"]
    flipped = set(random.Random(0).sample(range(400), round(400 * share)))
    rows = [{**x, "label": ["bad", "good"][(i + (i in flipped)) % 2]} for i, x in enumerate(rows)]
    doubted = {x.number for x in assessments(Splits({"train": rows}, ["bad", "good"], {})) if x.is_doubted}
    assert doubted <= flipped and len(doubted) >= 0.8 * len(flipped)


def test_a_rare_label_is_not_doubted_for_being_rare():
    draw = random.Random(0)
    rows = [{"text": " ".join(draw.choices(known.FILLER, k=6)), "label": "ab"[i % 20 == 0]} for i in range(400)]
    assert not any(x.is_doubted for x in assessments(Splits({"train": rows}, ["a", "b"], {})))


def test_a_line_that_is_unedited_undoes_no_correction(tmp_path):
    rows = known.rows(60, mislabelled={7})
    diagnose(known.function(), rows, tmp_path)
    edited = save(tmp_path / "edited.csv", [sheet(tmp_path / "labels.csv")[0] | {"label": "good"}])
    assert diagnose(known.function(), rows, tmp_path, corrections=[edited, tmp_path / "labels.csv"])["errors"] == []


def test_a_sure_model_that_often_errs_casts_no_doubt(tmp_path):
    draw = random.Random(0)
    rows = [
        {"text": f"t{number} " + draw.choice(known.FILLER), "label": known.LABELS[number % 2]} for number in range(200)
    ]
    weights = {f"t{number}": (9, 0, 0) if (number % 2 == 0) == (number % 5 > 0) else (0, 9, 0) for number in range(200)}
    results = diagnose(known.function(**weights), rows, tmp_path)
    assert (len(results["errors"]), results["label_issues"]) == (40, [])


@pytest.mark.parametrize(
    "saving", [{}, {"delimiter": ";", "encoding": "utf-8-sig"}, {"delimiter": "\t", "encoding": "utf-16"}]
)
def test_corrections_come_back_from_a_spreadsheet(tmp_path, saving):
    rows = [{"text": f"={x['text']}", "label": known.LABELS.index(x["label"])} for x in known.rows(mislabelled=FLIPPED)]
    train, path = save(tmp_path / "train.csv", rows), tmp_path / "out/labels.csv"
    results = diagnose(known.function(), TEST, path.parent, train=train)
    doubted = {x["index"] for x in results["label_issues"] if x["split"] == "train"}
    assert doubted <= FLIPPED and len(doubted) == len(results["label_issues"]) >= 0.8 * len(FLIPPED)
    assert "--corrections {output}/labels.csv" in results["finding_details"][0]["command"]
    dropped, *lines = sheet(path)
    assert dropped["text"].startswith("'=")
    save(path, [*({**x, "label": x["suggested"]} for x in reversed(lines)), {**dropped, "drop": "X"}], **saving)
    data = read_labelled(train, Reading())
    corrected = Corrections.read(path).applied(data.splits[""], data.labels)
    clean = [(f"={x['text']}", str((i + (i in FLIPPED - doubted)) % 3)) for i, x in enumerate(known.rows())]
    assert [(x["text"], x["label"]) for x in corrected] == [x for x in clean if x[0] != dropped["text"][1:]]
    edited = path.read_bytes()
    again = diagnose(known.function(), TEST, path.parent, train=train, corrections=path)
    assert {x["row"] for x in results["label_issues"]}.isdisjoint(x["row"] for x in again["label_issues"])
    assert f"relabel {len(lines)} training rows and drop 1. Labels" in again["summary"][-1]
    assert "“0” as “bad”" in again["summary"][-1]
    assert path.read_bytes() == edited


def test_a_doubt_stays_until_its_row_is_marked(tmp_path):
    rows, path = known.rows(mislabelled=FLIPPED), tmp_path / "labels.csv"
    issues = diagnose(known.function(), rows, tmp_path)["label_issues"]
    with pytest.warns(UserWarning, match="change no row"):
        assert diagnose(known.function(), rows, tmp_path, corrections=path)["label_issues"] == issues != []
    save(path, [line | {"drop": "No"} for line in sheet(path)])
    assert diagnose(known.function(), rows, tmp_path, corrections=path)["label_issues"] == []


def test_an_edited_label_file_is_kept(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.warns(UserWarning, match="labels-new.csv"):
        results = diagnose(known.function(), known.rows(mislabelled=FLIPPED), tmp_path)
    assert (tmp_path / "labels.csv").read_text() == "mine" and "labels-new.csv" in results["finding_details"][0][
        "command"
    ]


def test_copies(tmp_path):
    train = [*known.rows(30), {**TEST[3], "text": TEST[3]["text"].upper() + " "}, {**known.rows(1)[0], "label": "odd"}]
    results = diagnose(known.function(), TEST, tmp_path, train=train)
    assert {(x["kind"], x["split"], x["index"]) for x in results["duplicates"]} == {
        *(("leak", "test", 3), ("conflict", "train", 0), ("conflict", "train", 31))
    }
    assert [x["kind"] for x in results["finding_details"]] == ["conflict", "leak"]
    assert [x["label"] for x in sheet(tmp_path / "labels.csv")] == ["bad", "odd"]


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ([{"text": "a", "label": "spam"}], "has the label 'spam'"),
        ({"test": TEST}, "needs `train`"),
        ([{"text": "a"}], "label"),
    ],
)
def test_other_training_data_is_refused_before_the_model_runs(tmp_path, train, message):
    with pytest.raises(InputError, match=message), warnings.catch_warnings(action="ignore"):
        diagnose(known.function(), TEST, tmp_path, train=train)
    assert not (tmp_path / "answers").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"label": "nice"}, "Write one of"),
        ({"drop": "maybe"}, "Write x"),
        ({"row_id": ""}, "is empty"),
        ({"row_id": "r1"}, "No row"),
    ],
)
def test_mistakes_in_corrections_are_named(tmp_path, edit, message):
    rows = known.rows(60, mislabelled={7})
    diagnose(known.function(), rows, tmp_path)
    path = save(tmp_path / "edited.csv", [sheet(tmp_path / "labels.csv")[0] | edit])
    with pytest.raises(InputError, match=message):
        diagnose(known.function(), rows, tmp_path, corrections=path)
    with pytest.raises(InputError, match="holds corrections"):
        diagnose(known.function(), path, tmp_path)


@pytest.mark.parametrize("is_multi_label", [False, True])
def test_a_rows_surprise_is_the_score_of_its_assessment(is_multi_label):
    draw, labels = random.Random(0), ["a", "b", "c"]
    rows = [
        {
            "text": f"{draw.choice([label, 'x'])} w{draw.randrange(9)} n{i}",
            "label": (label,) if is_multi_label else label,
        }
        for i, label in enumerate(draw.choices(labels, k=90))
    ]
    splits = Splits({"train": rows}, labels, {})
    expected = {(x.side, x.number): x.score for x in assessments(splits)}
    assert len(expected) == 90 * (3 if is_multi_label else 1)
    assert {(side, number): score for side, number, score in surprises(splits)} == pytest.approx(expected, abs=1e-6)
