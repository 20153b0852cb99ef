"""`diagnose` and `study` on a model that is only a function from texts to probabilities."""

import random
import re

import numpy as np
import pytest
import tiny
from scipy.special import softmax

from hf_contrastive import InputError, diagnose, from_function, study

LABELS = ["bad", "good", "odd"]
FAIR = {"dull": (2, 0, 0), "fine": (0, 2, 0), "weird": (0, 0, 2)}


def additive(calls=None, version="1", **shortcuts):
    """A model whose logits add up a weight for each word. It appends the texts that it is asked for to `calls`."""
    weights = FAIR | shortcuts

    def predict(texts):
        if calls is not None:
            calls.extend(texts)
        return softmax([sum((np.array(weights.get(x, 0.0)) for x in text.split()), np.zeros(3)) for text in texts], 1)

    return from_function(predict, labels=LABELS, version=version)


def rows(count=150):
    """Each text has the fair word of its label, which is its rationale. In every fifth, "zorp" comes too."""
    draw, made = random.Random(0), []
    for number in range(count):
        words = [f"w{draw.randrange(40)}" for _ in range(4)] + [list(FAIR)[number % 3]] + ["zorp"] * (number % 5 == 0)
        draw.shuffle(words)
        made.append(
            {"text": " ".join(words), "label": LABELS[number % 3], "rationales": [int(x in FAIR) for x in words]}
        )
    return made


def texts_and_labels():
    return [{"text": row["text"], "label": row["label"]} for row in rows()]


def test_a_diagnosis_finds_the_planted_word_and_is_not_repeated(tmp_path):
    calls = []
    results = diagnose(additive(calls, zorp=(0, 3, 0)), texts_and_labels(), tmp_path)
    cue = results["cues"][0]
    assert (cue["word"], cue["label"], cue["verdict"], cue["in_errors"]) == ("zorp", "good", "shortcut", 20)
    assert results["settings"]["method"] == "erasure"
    calls.clear()
    assert diagnose(additive(calls, zorp=(0, 3, 0)), texts_and_labels(), tmp_path) == results
    assert not [text for text in calls if re.search(r"w\d", text)]  # only the sentences that identify a function


def test_another_function_gets_none_of_the_cached_work(tmp_path):
    diagnose(additive(zorp=(0, 3, 0)), texts_and_labels(), tmp_path)
    assert diagnose(additive(version="2"), texts_and_labels(), tmp_path)["errors"] == []


def test_a_function_is_compared_with_a_torch_model_by_one_method(tmp_path):
    models = {"torch": tiny.explainer(built=tiny.model(id2label=dict(enumerate(LABELS)))), "function": additive()}
    results = diagnose(models, texts_and_labels()[:30], tmp_path, cues=1)
    assert (results["settings"]["method"], results["comparison"][0]["after"]) == ("erasure", 1)


@pytest.mark.parametrize(
    ("weights", "finding"),
    [
        (dict.fromkeys(FAIR, (9, 0, 0)), "not clearly better than guessing: 33.3% of 150"),
        ({"dull": (0, 9, 0), "fine": (0, 0, 9), "weird": (9, 0, 0)}, "worse than guessing: 0% of 150"),
    ],
)
def test_a_model_that_guesses_casts_no_doubt_on_the_labels(weights, finding, tmp_path):
    results = diagnose(additive(**weights), texts_and_labels(), tmp_path, cues=1)
    assert finding in results["findings"][0]
    assert not any(error["label_in_doubt"] for error in results["errors"])


def test_a_study_scores_the_functions_own_words_as_people_do(tmp_path):
    results = study(additive(), rows(12), tmp_path, faithfulness_texts=3)
    assert results["settings"]["methods"] == ["erasure"]
    assert {record["estimate"] for record in results["agreement"] if record["label"] is None} == {1}
    areas = {x["method"]: x["estimate"] for x in results["methods"] if x["measure"] == "deletion area"}
    assert areas["erasure"] > areas["random"]
    sampled = study(additive(), rows(12), tmp_path, methods=["shapley", "lime"], samples=16, seed=3)
    assert {record["method"] for record in sampled["agreement"]} == {"shapley", "lime"}


@pytest.mark.parametrize("command", [study, diagnose])
def test_a_method_that_needs_gradients_is_refused(command, tmp_path):
    with pytest.raises(InputError, match=r"needs gradients.*erasure"):
        command(additive(), texts_and_labels(), tmp_path, method="lrp")
