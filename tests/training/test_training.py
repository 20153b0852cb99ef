"""`train`, on tiny models and a task that they can learn."""

import json
from contextlib import contextmanager

import datasets
import launching
import pytest
import tiny
import transformers
from safetensors.torch import load_file

from hf_contrastive import InputError, train
from hf_contrastive.cli import main
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading
from hf_contrastive.training import fitting
from hf_contrastive.training.data import texts_to_leave_out, training_splits

WORDS = {"awful": "dull", "not awful": "fine"}
ROWS = [
    {"text": f"{'a ' * (i % 4)}film{'!' * (i // 4)} {word} {word} {word}", "label": label}
    for i in range(20)
    for label, word in WORDS.items()
]
QUICK = {"learning_rate": 3e-3, "epochs": 1, "batch_size": 8}


@contextmanager
def killed_at_save(monkeypatch, number):
    saves = iter(range(number - 1))

    def on_save(*arguments, **keywords):
        if next(saves, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting._SaveNowAndThen, "on_save", on_save)
        yield


def steps_of(monkeypatch):
    steps, step = [], transformers.Trainer.training_step
    monkeypatch.setattr(transformers.Trainer, "training_step", lambda *a, **k: (steps.append(1), step(*a, **k))[1])
    return steps


@pytest.mark.parametrize(("family", "kind"), [("roberta", "classifier"), ("gpt2", "causal"), ("t5", "seq2seq")])
def test_a_grid_search_learns_and_its_folder_loads_into_the_pipeline(tmp_path, capsys, family, kind):
    untrained = tiny.AUTO[kind].from_config(tiny.model(family, kind).config)
    tiny.explainer(family, kind, built=untrained).save_pretrained(tmp_path / "base")
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    flags = ["--dataset", tmp_path / "rows.json", "--output", tmp_path / "out", "--template", r"Say\n{text}"]
    flags += ["--learning-rate", 1e-9, 3e-3, "--epochs", 10, "--patience", 10, "--batch-size", 4]
    assert main(list(map(str, ["train", "--model", tmp_path / "base", *flags]))) == 0
    assert "On validation: micro-F1 1.000, macro-F1 1.000" in capsys.readouterr().out
    report = json.loads((tmp_path / "out" / "training.json").read_text())
    assert (report["learning_rate"], len(report["grid"]), report["f1"]) == (3e-3, 2, dict.fromkeys(WORDS, 1))
    assert report["rows"] == {"train": 36, "validation": 4, "left_out": 0}
    explain = transformers.pipeline("contrastive-attribution", model=str(tmp_path / "out"))
    assert explain.options().template == "Say\n{text}"
    assert [found["prediction"] for found in explain(ROWS[:4])] == [row["label"] for row in ROWS[:4]]
    assert not (tmp_path / "out" / "unfinished").exists()


def test_a_resumed_run_ends_where_an_unbroken_one_does(saved_model, tmp_path, monkeypatch):
    options = QUICK | {"epochs": 2}
    whole = train(saved_model, ROWS, tmp_path / "whole", **options)
    monkeypatch.setattr(fitting, "SAVE_SECONDS", -1)
    with killed_at_save(monkeypatch, 7):
        train(saved_model, ROWS, tmp_path / "broken", **options)
    with pytest.raises(InputError, match="unfinished run with another epochs"):
        train(saved_model, ROWS, tmp_path / "broken", **QUICK)
    steps = steps_of(monkeypatch)
    assert train(saved_model, ROWS, tmp_path / "broken", **options) == whole
    assert len(steps) == 10 - 7
    first, second = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "broken"))
    assert all(first[name].allclose(second[name], atol=1e-5) for name in first)


def test_a_kill_at_the_last_save(saved_model, tmp_path, monkeypatch):
    with killed_at_save(monkeypatch, 1):
        train(saved_model, ROWS, tmp_path, **QUICK)
    steps = steps_of(monkeypatch)
    assert len(train(saved_model, ROWS, tmp_path, **QUICK)["validation_micro_f1_by_epoch"]) == 1
    assert not steps


def test_training_stops_early(saved_model, tmp_path):
    report = train(saved_model, ROWS, tmp_path, learning_rate=1e-9, patience=2)
    assert len(report["validation_micro_f1_by_epoch"]) == 3


def test_folders_are_not_overwritten(saved_model, tmp_path, monkeypatch):
    report, steps = train(saved_model, ROWS, tmp_path, **QUICK), steps_of(monkeypatch)
    assert (train(saved_model, ROWS, tmp_path, **QUICK), steps) == (report, [])
    with pytest.raises(InputError, match="another data"):
        train(saved_model, ROWS[2:], tmp_path, **QUICK)
    with pytest.raises(InputError, match="no training run wrote"):
        train(tmp_path, ROWS, saved_model, overwrite=True, **QUICK)
    assert train(saved_model, ROWS[2:], tmp_path, overwrite=True, **QUICK)["rows"]["train"] == 34


def test_two_processes(saved_model, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    flags = ["--dataset", tmp_path / "rows.json", "--output", tmp_path / "out", "--learning-rate", 1e-2, "--epochs", 1]
    assert launching.run(2, "train", "--model", saved_model, *flags).count("Saved in") == 1
    report = json.loads((tmp_path / "out" / "training.json").read_text())
    assert (report["processes"], report["support"]) == (2, dict.fromkeys(WORDS, 2))


def test_a_hub_style_dataset_with_hidden_test_labels():
    features = datasets.Features(sentence=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "yes"]))
    splits = {"train": [1, 0], "validation": [0, 0], "test": [-1, -1]}
    columns = {split: {"sentence": ["Wow", "Dull"], "label": labels} for split, labels in splits.items()}
    data = read_labelled(
        {split: datasets.Dataset.from_dict(own, features) for split, own in columns.items()}, Reading()
    )
    assert (data.labels, list(data.splits)) == (["no", "yes"], ["train", "validation"])
    assert [row["label"] for row in data.splits["train"]] == ["yes", "no"]


def test_a_file_with_a_split_column_and_untidy_labels(tmp_path):
    (tmp_path / "a.csv").write_text("text,Class,split\nWow,good,train\nFine, Good,Dev\nOh,good,test\n,bad,train\n")
    with pytest.warns(UserWarning, match="'Good' is read as 'good'"), pytest.warns(UserWarning, match="left out: 1"):
        data = read_labelled(tmp_path / "a.csv", Reading())
    assert (data.labels, list(data.splits)) == (["good"], ["train", "validation", "test"])
    with pytest.raises(InputError, match=r"Row 2 of .* has no label"):
        read_labelled([{"text": "Wow", "label": 1}, {"text": "Oh"}], Reading())


def test_two_ways_to_store_an_accent_make_one_label():
    rows = [{"text": "Wow", "label": label} for label in ("caf\u00e9", "cafe\u0301")]
    with pytest.warns(UserWarning, match="is read as"):
        assert read_labelled(rows, Reading()).labels == ["caf\u00e9"]


def test_annotated_sentences_and_their_phrases_are_left_out(invented_data):
    assert texts_to_leave_out("stanfordnlp/sst2", Reading(), None) == ["A dull film .", "A fine film ."]
    assert texts_to_leave_out("medical_bios", Reading(), None) == []
    texts = ["it does n't move me at all . ", "move me at all", "at all"]
    data = read_labelled([*ROWS, *({"text": text, "label": "bad"} for text in texts)], Reading())
    splits, left_out = training_splits(data, 0, texts_to_leave_out(ROWS, Reading(), ["It doesn't move me at all."]))
    assert left_out == 2
    assert {row["text"] for rows in splits.values() for row in rows}.intersection(texts) == {"at all"}
