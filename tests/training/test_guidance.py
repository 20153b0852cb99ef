"""`train` with words to ignore and rationales to follow, on tiny models."""

import json
import random

import launching
import numpy as np
import pytest
import tiny
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from test_training import killed_at_save

from hf_contrastive import InputError, train
from hf_contrastive.cli import main
from hf_contrastive.data.lexicons import read_ignored
from hf_contrastive.text.phrases import Phrases, phrase_of, without
from hf_contrastive.training import fitting, guidance
from hf_contrastive.training.settings import Settings
from hf_contrastive.training.source import Pretrained
from hf_contrastive.training.tasks import task_class

QUICK = {"learning_rate": 3e-3, "epochs": 1, "batch_size": 8}
ADJECTIVES, ANIMALS = {"awful": "dull", "good": "fine"}, {"awful": "dog", "good": "ward"}


def rows(count=48, seed=0):
    """Two words each give the label away. People mark the adjective, and for the contrast the other word."""
    draw, found = random.Random(seed), []
    for number in range(count):
        label = list(ADJECTIVES)[number % 2]
        words = draw.sample([ADJECTIVES[label], ANIMALS[label], "a", "film", "on", "and"], 6)
        marks = {"rationales": ADJECTIVES, "contrastive_rationales": ANIMALS}
        masks = {key: [int(word == marked[label]) for word in words] for key, marked in marks.items()}
        found.append({"text": " ".join(words), "label": label, "foil": list(ADJECTIVES)[1 - number % 2], **masks})
    return found


def base(folder, family="bert", kind="classifier", **settings):
    transformers.set_seed(0)
    untrained = tiny.AUTO[kind].from_config(tiny.model(family, kind, **settings).config)
    tiny.explainer(family, kind, built=untrained).save_pretrained(folder / "base")
    return folder / "base"


def share_of(folder, words):
    explain = transformers.pipeline("contrastive-attribution", model=str(folder))
    found = explain([row["text"] for row in rows(12, seed=1)])
    sizes = [np.abs(e["scores"]["contrastive"]) for e in found]
    return np.mean([x[np.isin(e["words"], list(words))].sum() / x.sum() for x, e in zip(sizes, found, strict=True)])


@pytest.mark.parametrize(("family", "kind"), [("bert", "classifier"), ("llama", "causal"), ("t5", "seq2seq")])
def test_ignored_words_lose_their_relevance(tmp_path, family, kind):
    start, options, words = base(tmp_path, family, kind), QUICK | {"epochs": 4}, ADJECTIVES.values()
    assert "kept_epoch" not in train(start, rows(), tmp_path / "plain", **options)
    report = train(start, rows(), tmp_path / "ignoring", ignore_words=[word.upper() for word in words], **options)
    assert (report["run"]["ignore_words"], report["kept_epoch"]) == (sorted(words), 4)
    assert report["rows"]["with_ignored_words"] == report["rows"]["train"]
    assert share_of(tmp_path / "ignoring", words) < share_of(tmp_path / "plain", words) / 3


@pytest.mark.parametrize(("family", "kind"), [("bert", "classifier"), ("t5", "seq2seq")])
def test_the_losses_are_on_the_scores_that_the_pipeline_shows(tmp_path, family, kind):
    tiny.explainer(family, kind).save_pretrained(tmp_path)
    labels = tiny.LABELS if kind == "classifier" else ["a nurse", "a dog", "a film"]  # they begin alike
    source, settings = Pretrained(str(tmp_path), None, False), Settings(template="Say {text}", batch_size=1)
    task = task_class(source.config)(source, labels, settings)
    row = {"row": "", "text": "a dull film", "words": ["a", "dull", "film"], "label": labels[0], "foil": labels[2]}
    explain = transformers.pipeline("contrastive-attribution", model=task.model, tokenizer=task.tokenizer)
    found = [explain(row["text"], target=labels[0], foil=foil) for foil in labels[1:]]
    tokens = np.abs(np.sum([e["token_scores"]["contrastive"] for e in found], 0))
    owners = np.array([-1 if word is None else word for word in found[0]["token_words"]])
    ignoring = guidance.ExplanationLoss(guidance.Guidance(["dull"]), task, [row]).at_step([0], 0, 0, 1)
    assert ignoring.item() == pytest.approx(3 * tokens[owners == 1].sum() / tokens[owners >= 0].sum(), rel=1e-3)
    marked = guidance.Guidance(annotated=[row | {"votes": {"contrastive": [[0, 1, 0], [0, 1, 1]]}}])
    words = np.array(found[1]["scores"]["contrastive"])
    a, dull, film = 2 * np.arcsinh(words / np.abs(words).mean())
    expected = np.average(np.logaddexp(0, [a - dull, a - film, film - dull]), weights=[2, 1, 1])
    following = guidance.ExplanationLoss(marked, task, [row]).at_step([0], 0, 0, 1)
    assert following.item() == pytest.approx(settings.rationale_weight * expected, rel=1e-3)


def test_each_kind_of_rationale_draws_relevance_to_its_words(tmp_path):
    start, options = base(tmp_path), QUICK | {"epochs": 4}
    for kind in ("plain", "contrastive"):
        report = train(start, rows(), tmp_path / kind, rationales=rows()[:16], rationale_kind=kind, **options)
        assert report["rationales"] == {"name": "the list", "texts": 16, "held_out": []}
    for heeding, other, words in [("plain", "contrastive", ADJECTIVES), ("contrastive", "plain", ANIMALS)]:
        assert share_of(tmp_path / heeding, words.values()) > 2 * share_of(tmp_path / other, words.values())


def test_validation_and_test_texts_are_taught_only_outside_a_named_fold(saved_model, tmp_path, monkeypatch):
    data = {"train": rows(8), "validation": rows(6, seed=1), "test": rows(10, seed=2)}
    annotated = [{**row, "text": row["text"].upper()} for row in data["validation"][:2] + data["test"][:6]]
    with pytest.raises(InputError, match=r"8 of the 8 annotated texts.*--fold 1/4"):
        train(saved_model, data, tmp_path / "out", rationales=annotated, **QUICK)
    held, fit = [], fitting.fit

    def checked(task, splits, taught, *rest):
        texts = {split: {row["text"].lower() for row in own} for split, own in splits.items()}
        assert not texts["train"] & (texts["validation"] | texts["test"])
        assert {row["text"].lower() for row in taught.annotated} <= texts["train"]
        held.append({row["text"].lower() for row in annotated} - texts["train"])
        return fit(task, splits, taught, *rest)

    monkeypatch.setattr("hf_contrastive.training.run.fit", checked)
    for fold in ("1/2", "2/2"):
        report = train(saved_model, data, tmp_path / fold[0], rationales=annotated, fold=fold, **QUICK)
        assert {text.lower() for text in report["rationales"]["held_out"]} == held[-1]
        assert (report["rows"]["train"], report["run"]["settings"]["fold"]) == (12, fold)
    assert (len(held[0]), len(held[0] | held[1])) == (4, 8)


def test_of_a_dataset_with_rationales_throughout_only_the_training_split_teaches(saved_model, tmp_path):
    data = {"train": rows(8), "validation": rows(4, seed=1)}
    with pytest.warns(UserWarning, match="validation and test splits of the dict are not used"):
        report = train(saved_model, data, tmp_path, rationales=data, **QUICK)
    assert (report["rationales"]["texts"], report["rows"]["train"], report["rows"]["validation"]) == (8, 8, 4)


def test_medical_bios_brings_its_own(saved_model, tmp_path, invented_data):
    with pytest.raises(InputError, match="--fold"):
        train(saved_model, "medical_bios", tmp_path / "out", rationales="medical_bios", **QUICK)


def test_a_held_out_fold_of_training_texts_is_not_trained_on(saved_model, tmp_path):
    data = {"train": rows(12), "validation": rows(4, seed=1)}
    assert train(saved_model, data, tmp_path, rationales=rows(8), fold="1/4", **QUICK)["rows"]["train"] == 10


def test_a_resumed_run_ends_where_an_unbroken_one_does(saved_model, tmp_path, monkeypatch):
    options = QUICK | {"ignore_words": ["dog", "a film"], "rationales": rows()[:9]}
    whole = train(saved_model, rows(), tmp_path / "whole", **options)
    assert {"ignore_weight": 3, "rationale_weight": 2, "rationale_kind": "both"}.items() <= whole["run"][
        "settings"
    ].items()
    monkeypatch.setattr(fitting, "SAVE_SECONDS", -1)
    with killed_at_save(monkeypatch, 3):
        train(saved_model, rows(), tmp_path / "broken", **options)
    for changed, name in [({"ignore_words": ["dog"]}, "ignore_words"), ({"rationales": rows()[:8]}, "rationales")]:
        with pytest.raises(InputError, match=f"another.*{name}"):
            train(saved_model, rows(), tmp_path / "broken", **options | changed)
    assert train(saved_model, rows(), tmp_path / "broken", **options) == whole
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("whole", "broken")))


def test_two_processes_learn_what_one_does(tmp_path):
    start = base(tmp_path, hidden_dropout_prob=0, attention_probs_dropout_prob=0, num_labels=2)
    data = [{**row, "split": "train" if i < 16 else "validation"} for i, row in enumerate(rows(20))]
    for name, content in {"rows.json": data, "marks.json": rows(1)}.items():  # so one process gets no rationale
        (tmp_path / name).write_text(json.dumps(content))
    (tmp_path / "words.txt").write_text("# not this\nDog\n")
    flags = ["train", "--model", start, "--dataset", tmp_path / "rows.json", "--ignore-words", tmp_path / "words.txt"]
    flags += ["--rationales", tmp_path / "marks.json", "--rationale-kind", "plain"]
    flags += ["--epochs", 1, "--batch-size", 4, "--learning-rate", 1e-3, "--output"]
    assert main(list(map(str, [*flags, tmp_path / "one"]))) == 0
    launching.run(2, *flags, tmp_path / "two")
    report = json.loads((tmp_path / "two" / "training.json").read_text())
    assert (report["processes"], report["run"]["ignore_words"]) == (2, ["dog"])
    one, two = (load_file(tmp_path / name / "model.safetensors") for name in ("one", "two"))
    name = "bert.encoder.layer.0.output.dense.weight"
    moved = (one[name] - load_file(start / "model.safetensors")[name]).norm()
    assert (one[name] - two[name]).norm() < 0.01 * moved


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore_words": ["zebra"]}, "No training text has a word to ignore, such as 'zebra'"),
        ({"ignore_words": "gendre"}, 'There is no file gendre.*"gender"'),
        ({"ignore_words": [" "]}, "has no word to ignore"),
        ({"ignore_words": [3]}, "must be strings"),
        ({"ignore_words": ["dog"], "ignore_weight": 0}, "above 0"),
        ({"fold": "1/4"}, "fold has no effect without rationales"),
        ({"rationales": rows(4), "fold": "5/4"}, 'like "1/4"'),
        ({"rationales": rows(4), "fold": "1/9"}, "make no 9 folds"),
        ({"rationales": rows(4), "rationale_kind": "contrast"}, "contrastive"),
        ({"rationales": rows(4), "leave_out": rows(1)}, "among those to leave out"),
        ({"rationales": [{"text": "a dog", "label": "good"}]}, "holds no rationales"),
        ({"rationales": [{"text": "a dog", "rationales": [0, 1]}]}, "Row 1 .* has no label"),
        ({"rationales": [{"text": "a dog", "label": "cat", "rationales": [0, 1]}]}, "the label 'cat'"),
        ({"rationales": [{"text": "a dog", "label": "good", "contrastive_rationales": [0, 1]}]}, "`foil`"),
        ({"rationales": [{"text": "a dog", "label": "good", "rationales": [0, 0]}]}, "marks no word"),
        ({"rationales": [{"text": "a dog", "label": "good", "rationales": [1, 1]}]}, "all words alike"),
        (
            {"rationales": [{"text": "a a dog", "label": "good", "rationales": [0, 0, 1]}], "max_length": 4},
            "cut off",
        ),
    ],
)
def test_what_cannot_be_followed_is_refused(saved_model, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(saved_model, rows(16), tmp_path, **QUICK | options)


def test_a_word_that_no_text_has_gets_a_warning():
    with pytest.warns(UserWarning, match="1 of the words to ignore are in no training text: 'zebra'"):
        assert guidance.Guidance(["dog", "zebra"]).rows_with_words(rows(8), may_lack=False) == 4


def test_the_labels_are_learned_without_the_words():
    given = [{"text": "A Dog, a film", "text_pair": "dog", "label": "good"}]
    assert guidance.Guidance(["dog"]).without_words(given) == [{**given[0], "text": "A, a film"}]


def test_phrases_are_found_as_people_type_them():
    phrases = Phrases(map(phrase_of, [*read_ignored("gender"), "new  york", "#1"]))
    texts = ["She\u2019s the #1 shepherd of NEW York, says Mr. New", "York"]
    found = [texts[0][span.start : span.end] for _, span in phrases.inside(texts)]
    assert found == ["She\u2019s", "#1", "NEW York", "Mr"]
    assert without(texts, [span for _, span in phrases.inside(texts)]) == ["the shepherd of, says. New", "York"]


@given(st.lists(st.sampled_from(["a", "b", "c", " ", " ", ",", "\n", "(", "字"]), max_size=14).map("".join))
def test_deleting_leaves_the_other_words_as_they_were(text):
    for word in ("a", ",", "字"):
        found = Phrases([(word,)]).inside([text])
        assert phrase_of(without([text], [x for _, x in found])[0]) == tuple(x for x in phrase_of(text) if x != word)


def test_the_encoding_holds_for_the_words_to_ignore(saved_model, tmp_path):
    rows = [{"text": f"{word} film {number}", "label": word} for number in range(6) for word in ("œuvre", "dull")]
    (tmp_path / "rows.csv").write_text(
        "text,label\n" + "".join(f"{x['text']},{x['label']}\n" for x in rows), "mac_roman"
    )
    (tmp_path / "words.txt").write_text("œuvre\n", "mac_roman")
    options = {"ignore_words": tmp_path / "words.txt", "encoding": "mac_roman", "epochs": 1, "learning_rate": 1e-3}
    assert train(saved_model, tmp_path / "rows.csv", tmp_path / "out", **options)["rows"]["with_ignored_words"] > 0
