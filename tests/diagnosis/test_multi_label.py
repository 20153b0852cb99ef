"""Multi-label data, through `train`, `diagnose` and a comparison."""

import json
import random
from functools import partial

import known
import pandas as pd
import pytest
import tiny
import transformers
from sklearn.metrics import f1_score

import hf_contrastive
from hf_contrastive import InputError, train
from hf_contrastive.data.label_sets import LabelSets
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading

diagnose = partial(hf_contrastive.diagnose, examined=2, cues=1)
SETS = [[label for bit, label in enumerate(known.LABELS) if number >> bit & 1] for number in range(8)] * 12
TEXTS = [
    " ".join(
        [
            *random.Random(i).choices(known.FILLER, k=4),
            *(x for x, y in zip(known.FAIR, known.LABELS, strict=True) if y in labels),
            *["zorp"] * (i % 3 == 0),
        ]
    )
    for i, labels in enumerate(SETS)
]
ROWS = [{"text": text, "labels": labels} for text, labels in zip(TEXTS, SETS, strict=True)]
FORMS = {
    "lists": ({"labels": list(map(json.dumps, SETS))}, {}),
    "joined": ({"labels": list(map("; ".join, SETS))}, {"multi_label": True}),
    "columns": ({x: [int(x in labels) for labels in SETS] for x in known.LABELS}, {"label_columns": known.LABELS}),
}
WRONG = {i for i, labels in enumerate(SETS) if i % 3 == 0 and "good" not in labels}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_errors(tmp_path, form):
    columns, options = FORMS[form]
    pd.DataFrame({"text": TEXTS, **columns}).to_csv(tmp_path / "rows.csv", index=False)
    results = diagnose(known.function(True, zorp=(0, 3, 0)), tmp_path / "rows.csv", tmp_path, **options)
    assert {(x["index"], x["label"], x["prediction"]) for x in results["errors"]} == {
        (i, "not good", "good") for i in WRONG
    }
    assert "“zorp” is a shortcut to “good”" in results["findings"][0]


def test_a_comparison(tmp_path, open_page):
    models = {"old": known.function(True), "new": known.function(True, zorp=(0, 3, 0))}
    results = diagnose(models, ROWS, tmp_path, train=[{**x, "text": x["text"] + " w0"} for x in ROWS])
    assert {(x["label"], x["broken"]) for x in results["regressions"]} == {(None, len(WRONG)), ("not good", len(WRONG))}
    assert {x["label"] for x in results["training_rows"]} == {"good"}
    page = open_page(tmp_path / "report.html")
    page.locator("#m1-errors .matrix a").click()
    assert page.locator(".case:visible del").first.inner_text().strip() == "zorp"


def test_a_missed_label_leads_to_rows_without_it(tmp_path):
    results = diagnose(known.function(True, zorp=(0, -3, 0)), ROWS[:40], tmp_path, train=ROWS[40:])
    assert {x["label"] for x in results["training_rows"]} == {"not good"}
    assert not any("good" in SETS[40 + x["train_index"]] for x in results["training_rows"])


def test_a_label_that_no_text_has_is_told(tmp_path):
    with pytest.warns(UserWarning, match=r"No test text has \['odd'\]"):
        assert diagnose(known.function(True), ROWS[:4], tmp_path)["left_out"]


def test_a_list_of_one_label_is_not_split():
    rows = [{"text": "a", "labels": ["FOOD#PRICE", "Arts, crafts"]}, {"text": "b", "labels": ["Arts, crafts"]}]
    assert read_labelled(rows, Reading(), label_sets=LabelSets()).labels == ["Arts, crafts", "FOOD#PRICE"]


def test_patience_waits_for_the_first_right_label(tmp_path):
    built = tiny.model(id2label=dict(enumerate(known.LABELS)))
    built.classifier.bias.data.fill_(-100)
    tiny.explainer(built=built).save_pretrained(tmp_path / "start")
    with pytest.warns(UserWarning, match="no label rightly"):
        report = train(
            tmp_path / "start",
            {"train": ROWS[:8], "validation": ROWS[8:16]},
            tmp_path / "model",
            learning_rate=1e-5,
            epochs=3,
            patience=1,
        )
    assert report["validation_micro_f1_by_epoch"] == [0, 0, 0]


def test_a_model_of_one_label_is_refused(tmp_path):
    with pytest.raises(InputError, match="gives each text one label"):
        diagnose(known.function(), ROWS, tmp_path)


def test_a_trained_model_is_judged_as_the_stock_pipeline_judges_it(tmp_path):
    tiny.explainer("bert").save_pretrained(tmp_path / "start")
    data = {"train": ROWS[:64], "validation": ROWS[64:80], "test": ROWS[80:]}
    report = train(tmp_path / "start", data, tmp_path / "model", learning_rate=3e-3, epochs=2, batch_size=8)
    scores = transformers.pipeline("text-classification", str(tmp_path / "model"), top_k=None)(TEXTS[80:])
    predicted = [[{x["label"]: x["score"] for x in row}[label] > 0.5 for label in known.LABELS] for row in scores]
    gold = [[label in labels for label in known.LABELS] for labels in SETS[80:]]
    assert 0 < report["micro_f1"] == pytest.approx(f1_score(gold, predicted, average="micro"))
    results = diagnose(tmp_path / "model", data, tmp_path / "out", train=data)
    assert len(results["errors"]) == sum(
        a != b for rows in zip(gold, predicted, strict=True) for a, b in zip(*rows, strict=True)
    )
