"""`from_function`: what the function is asked, what may come back, and what the methods make of it."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from hf_contrastive import (
    InputError,
    UnsupportedModelError,
    explain_corpus,
    faithfulness,
    from_function,
    load_explanations,
)
from hf_contrastive.backends import text_classifier

LABELS = ["bad", "good", "odd"]
TERMS = {"dull": (2, -1, 0), "fine": (0, 1.5, 0.25), "weird": (-0.5, 0, 3), "film": (0.1, 0.3, 0)}
TEXT = "A dull , weird , fine film"


def additive(texts):
    return softmax([sum((np.array(TERMS.get(x, 0.0)) for x in text.split()), np.zeros(3)) for text in texts], 1)


def logged(batches):
    def predict(texts):
        batches.append(texts)
        return additive(texts)

    return from_function(predict, LABELS)


@pytest.mark.parametrize("method", ["shapley", "erasure"])
@pytest.mark.parametrize("text", [TEXT, " ".join([TEXT] * 5)], ids=["every subset", "sampled"])
def test_an_additive_functions_own_terms_are_recovered(method, text):
    result = from_function(additive, LABELS)(text, target="bad", foil="good", method=method)
    terms = [TERMS.get(word, (0, 0))[0] - TERMS.get(word, (0, 0))[1] for word in text.split()]
    assert result["words"] == text.split()
    assert result["scores"]["contrastive"] == pytest.approx(terms, abs=1e-6)


def test_lime_ranks_an_additive_functions_terms():
    scores = from_function(additive, LABELS)(TEXT, target="odd", foil="bad", method="lime")["scores"]["contrastive"]
    assert scores == pytest.approx([0, -2, 0, 3.5, 0, 0.25, -0.1], abs=0.15)


def test_shapley_agrees_with_its_definition_where_words_interact():
    def margin(words):
        return 2.0 * ("not" in words and "bad" in words) - ("bad" in words) + 0.5 * ("very" in words)

    words = ["not", "very", "bad"]
    orders = list(itertools.permutations(words))
    expected = [
        np.mean([margin(x[: x.index(word) + 1]) - margin(x[: x.index(word)]) for x in orders]) for word in words
    ]
    explain = from_function(lambda texts: softmax([[0, margin(text.split())] for text in texts], 1), ["bad", "good"])
    result = explain(" ".join(words), target="good", method="shapley")
    assert result["scores"]["contrastive"] == pytest.approx(expected, abs=1e-6)


def test_a_side_is_a_log_probability_and_the_default_method_is_erasure():
    result, (chances,) = from_function(additive, LABELS)(TEXT), additive([TEXT])
    assert (result["method"], result["prediction"], result["target"], result["foil"]) == (
        "erasure",
        "odd",
        "odd",
        "bad",
    )
    assert result["probabilities"] == pytest.approx({"target": chances[2], "foil": chances[0]})
    assert result["logits"] == pytest.approx({"target": math.log(chances[2]), "foil": math.log(chances[0])})
    without_dull = additive([TEXT.replace("dull ", "")])[0]
    assert result["scores"]["target"][1] == pytest.approx(math.log(chances[2] / without_dull[2]))


def test_a_function_that_ignores_its_text_gets_zeros():
    explain = from_function(lambda texts: [[0.3, 0.7]] * len(texts), ["no", "yes"])
    for method in ("erasure", "lime", "shapley"):
        assert explain(TEXT, method=method)["scores"]["contrastive"] == [0] * 7
    assert "every score is 0" in explain(TEXT).to_html()


def test_texts_go_in_batches_and_none_goes_twice():
    batches = []
    explain = logged(batches)
    texts = [TEXT, "fine fine fine film", TEXT]
    results = [x for method in ("erasure", "shapley", "lime") for x in explain(texts, method=method, batch_size=16)]
    faithfulness(explain, results[:3], batch_size=16)
    explain(TEXT, foil="good")
    asked = [text for batch in batches for text in batch]
    assert len(asked) == len(set(asked)) > 64
    assert max(map(len, batches)) == 16
    assert len(batches) < len(asked) / 6


def test_the_cache_has_a_limit_and_results_do_not_depend_on_it(monkeypatch):
    expected = from_function(additive, LABELS)(TEXT, method="shapley")
    monkeypatch.setattr(text_classifier, "CACHE_BYTES", 1000)
    explain = from_function(additive, LABELS)
    assert explain(TEXT, method="shapley") == expected
    assert 0 < len(explain.backend._cache) < 5


@pytest.mark.parametrize(
    ("text", "options", "edit"),
    [
        ("A well-known film.", {}, "A well known film."),
        ("A dull film.", {}, "A dull."),
        ("Dull. Fine film. Weird.", {"unit": "sentence"}, "Dull. Weird."),
        ("東京です", {}, "東です"),
        ("dull film", {"template": "Review: {text}"}, "Review: film"),
        ({"text": "a film", "text_pair": "so dull"}, {"template": "{text} | {text_pair}"}, "a film | so"),
    ],
)
def test_deleting_leaves_a_text_as_one_would_type_it(text, options, edit):
    batches = []
    logged(batches)(text, **options)
    assert edit in [text for batch in batches for text in batch]


@pytest.mark.parametrize(
    "shaped",
    [
        np.ndarray.tolist,
        lambda table: torch.tensor(table, requires_grad=True),
        pd.DataFrame,
        lambda table: pd.DataFrame(table, columns=LABELS)[LABELS[::-1]],
        lambda table: (dict(zip(LABELS[::-1], row[::-1], strict=True)) for row in table),
    ],
    ids=["lists", "tensor", "frame", "frame by label", "dicts"],
)
def test_any_kind_of_table_gives_the_same(shaped):
    assert from_function(lambda texts: shaped(additive(texts)), LABELS)(TEXT) == from_function(additive, LABELS)(TEXT)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[:, :2], r"shape \[1, 2\], and not \[1, 3\]"),
        (lambda table: table.T, r"shape \[3, 1\]"),
        (lambda table: table.argmax(1), "Use predict_proba and not predict"),
        (lambda table: ["bad"] * len(table), "not a table of numbers"),
        (lambda table: None, "shape"),
        (np.log, "apply exp"),
        (lambda table: table * np.inf, "not probabilities"),
        (lambda table: table / 2, "add up to 0.5 .*multi_label=True"),
        (lambda table: [{"label": "bad", "score": 0.9}], "every label with its probability"),
    ],
)
def test_what_is_no_table_of_probabilities_is_refused(spoil, message):
    with pytest.raises(UnsupportedModelError, match=message):
        from_function(lambda texts: spoil(additive(texts)), LABELS)(TEXT)


def nan_with_weird(texts):
    return additive(texts) * [[np.nan if "weird" in text else 1] for text in texts]


def test_nan_names_its_text_and_fails_only_its_row_of_a_corpus(tmp_path):
    explain = from_function(nan_with_weird, LABELS)
    with pytest.raises(InputError, match="NaN for the text 'A dull , weird"):
        explain(TEXT)
    meta = explain_corpus(["dull film", TEXT, "fine film"], tmp_path / "out.jsonl", explain, progress=False)
    assert [failure["row"] for failure in meta["failed"]] == [2]
    assert meta["rows"] == 2


def test_a_probability_of_zero_gives_finite_scores_and_a_warning():
    explain = from_function(lambda texts: [[1, 0] if "dull" in text else [0, 1] for text in texts], ["bad", "good"])
    with pytest.warns(UserWarning, match="exactly 0"):
        result = explain("A dull film")
    assert np.argmax(result["scores"]["contrastive"]) == 1
    json.dumps(result, allow_nan=False)


def test_labels_that_do_not_exclude_each_other():
    def independent(texts):
        return expit([[2.0 * ("dull" in text), 1.0 * ("fine" in text)] for text in texts])

    result = from_function(independent, ["bad", "good"], multi_label=True)("dull but fine")
    assert result["scores"]["target"] == pytest.approx([math.log(expit(2) / 0.5), 0, 0])
    single = from_function(lambda texts: independent(texts)[:, 0], ["bad"])("dull but fine")
    assert (single["foil"], single["scores"]["target"]) == (None, result["scores"]["target"])


@pytest.mark.parametrize("labels", ["ab", {"bad", "good"}, ["bad", "bad"], [], ["bad", " "], None])
def test_labels_must_name_the_columns_in_order(labels):
    with pytest.raises(InputError, match="a different name for each column"):
        from_function(additive, labels)


@pytest.mark.parametrize(
    ("input_", "options", "message"),
    [
        (TEXT, {"method": "lrp"}, r"needs gradients.*'erasure', .*'shapley', 'lime'"),
        (TEXT, {"max_length": 8}, "no use for `max_length`"),
        (TEXT, {"unit": "token"}, "has no tokens"),
        (TEXT, {"at": "film"}, "`at` is for"),
        (TEXT, {"labels": ["yes", "no"]}, "labels of its own"),
        (TEXT, {"foil": "god"}, "Did you mean 'good'"),
        ({"text": "a", "text_pair": "b"}, {}, "Say how to join them"),
        ([{"role": "user", "content": "Hi"}], {}, "reads a plain string"),
    ],
)
def test_what_a_function_cannot_honour_is_refused(input_, options, message):
    with pytest.raises(InputError, match=message):
        from_function(additive, LABELS)(input_, **options)


def fitted(texts=("a dull film", "a fine film", "so dull", "so fine"), labels=("bad", "good") * 2):
    return make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)


def test_a_scikit_learn_model_needs_its_predict_proba_and_its_own_order_of_labels():
    model = fitted()
    with pytest.raises(InputError, match=r"such as model\.predict_proba"):
        from_function(model, model.classes_)
    with pytest.raises(InputError, match=r"in the order \['bad', 'good'\]"):
        from_function(model.predict_proba, ["good", "bad"])


def test_a_model_that_is_fitted_again_is_asked_again():
    model = fitted()
    explain = from_function(model.predict_proba, model.classes_)
    assert explain("a dull film")["prediction"] == "bad"
    model.fit(["a dull film", "a fine film"], ["good", "bad"])
    assert explain("a dull film")["prediction"] == "good"
    model[-1].coef_ *= -1
    assert explain("a dull film")["prediction"] == "bad"


def test_a_refit_to_other_classes_is_refused():
    model = fitted()
    explain = from_function(model.predict_proba, model.classes_)
    explain("a dull film")
    model.fit(["dull", "fine"], ["negative", "happy"])
    for _ in range(2):
        with pytest.raises(InputError, match=r"now \['happy', 'negative'\]"):
            explain("a dull film")


def test_among_numbered_classes_a_number_is_a_name():
    model = fitted(["awful", "dull", "fine"], [-1, 1, 2])
    result = from_function(model.predict_proba, model.classes_)("awful", target=model.predict(["awful"])[0], foil=1)
    assert (result["target"], result["foil"]) == ("-1", "1")


def test_a_function_that_reorders_its_texts_is_refused():
    def by_length(texts):
        texts.sort(key=len)
        return additive(texts)

    with pytest.raises(UnsupportedModelError, match="reordered"):
        from_function(by_length, LABELS)(TEXT)


def test_probabilities_may_be_rounded():
    assert from_function(lambda texts: [[0.33] * 3] * len(texts), LABELS)(TEXT)["probabilities"]["target"] == 0.33


def test_a_grid_search_is_a_model_like_any_other():
    def search():
        searching = GridSearchCV(fitted(), {"logisticregression__C": [0.1, 1.0]}, cv=2)
        return from_function(searching.fit(["dull", "fine"] * 2, ["bad", "good"] * 2).predict_proba, ["bad", "good"])

    assert search()("a dull film")["prediction"] == "bad"
    assert search().backend.identity() == search().backend.identity()


def test_a_step_of_a_fused_optimiser_is_noticed():
    logits = torch.nn.Parameter(torch.tensor([[1.0, 0.0]]))
    explain = from_function(lambda texts: logits.softmax(1).expand(len(texts), 2), ["bad", "good"])
    assert explain("a film")["prediction"] == "bad"
    logits[0, 0].backward()
    torch.optim.SGD([logits], lr=5, fused=True).step()
    assert explain("a film")["prediction"] == "good"


@pytest.mark.parametrize("row", [{0: 0.9, 1: 0.1}, {1: 0.1, 0: 0.9}])
def test_numbers_as_keys_are_names_first_and_else_positions(row):
    assert from_function(lambda texts: [row] * len(texts), [1, 0])("a film")["prediction"] == "0"
    assert from_function(lambda texts: [row] * len(texts), ["bad", "good"])("a film")["prediction"] == "bad"


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_a_corpus_holds_what_calls_give(name, tmp_path):
    model, texts = fitted(), ["a dull film", "so fine , so fine"]
    explain = from_function(model.predict_proba, model.classes_)
    meta = explain_corpus(texts, tmp_path / name, explain, method="shapley", progress=False)
    assert (meta["model"], meta["labels"]) == ("LogisticRegression", ["bad", "good"])
    for stored, direct in zip(load_explanations(tmp_path / name), explain(texts, method="shapley"), strict=True):
        assert stored["scores"]["contrastive"] == pytest.approx(direct["scores"]["contrastive"])


def test_faithfulness_tells_the_true_ranking_from_a_random_one():
    explain = from_function(additive, LABELS)
    measures = faithfulness(explain, explain([TEXT, "a dull film about a dog , and not much else"]))
    assert measures["deletion_area"] > measures["deletion_area_random"] + 1
