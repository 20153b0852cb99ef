"""What release 1 stored still opens, and programs written against it still run. `make.py` wrote the samples."""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import interface
import pytest
import transformers
from compatibility import assert_flags_kept, assert_holds, assert_names_kept, cited, count_calls, raw_rows, read
from make import ROWS, TRAINING
from safetensors.torch import load_file

import hf_contrastive
from hf_contrastive import explain_corpus, faithfulness, load_explanations, study, train

STORED = Path(__file__).with_name("stored")
RELEASED = json.loads((STORED / "interface.json").read_text())
OUTPUTS = {
    "plain.jsonl": ("rows.jsonl", "classifier", {}),
    "foils.parquet": ("rows.jsonl", "classifier", {"method": "integrated_gradients", "steps": 4, "all_foils": True}),
    "chat.parquet": ("chats.jsonl", "language_model", {}),
}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("name", OUTPUTS)
def test_stored_explanations_open_whole_and_can_be_drawn_and_checked(name):
    found = list(load_explanations(name))
    assert_holds(found, raw_rows(name))
    assert all("rather than" in explanation.to_html() for explanation in found)
    explain = transformers.pipeline("contrastive-attribution", OUTPUTS[name][1])
    assert faithfulness(explain, found)["deletion_area"] != 0


def test_a_stored_foil_can_be_picked():
    first = next(load_explanations("foils.parquet"))
    assert first.against(first["foil"])["scores"] == first["scores"]


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_same_call_gives_the_same_keys_and_values(name):
    rows, model, options = OUTPUTS[name]
    meta = explain_corpus(rows, f"new.{name}", model, **options)
    assert_holds(raw_rows(f"new.{name}"), raw_rows(name))
    assert_holds(meta, read(f"{name}.meta.json"), ignored={"seconds", "hf_contrastive_version"})


def test_an_interrupted_corpus_run_resumes():
    assert explain_corpus("rows.jsonl", "stopped.parquet", "classifier")["reused"] == 4
    assert_holds(list(load_explanations("stopped.parquet")), raw_rows("plain.jsonl"))


def test_a_trained_folder_loads_and_is_not_trained_again(monkeypatch):
    steps, report = count_calls(monkeypatch, transformers.Trainer, "training_step"), read("trained/training.json")
    assert (train("classifier", "rows.jsonl", "trained", **TRAINING), steps) == (report, [])
    found = transformers.pipeline("contrastive-attribution", "trained")(ROWS[0])
    assert {found["target"], found["foil"]} == {"good", "bad"}


def test_an_interrupted_training_run_resumes_with_the_label_order_that_it_began_with(monkeypatch):
    steps = count_calls(monkeypatch, transformers.Trainer, "training_step")
    assert_holds(train("classifier", "rows.jsonl", "half_trained", **TRAINING), read("trained/training.json"))
    assert len(steps) == 2 * (TRAINING["epochs"] - 1)
    assert read("half_trained/config.json")["id2label"] == read("trained/config.json")["id2label"]
    resumed, unbroken = (load_file(f"{name}/model.safetensors") for name in ("half_trained", "trained"))
    assert all(resumed[name].allclose(weight, atol=1e-5) for name, weight in unbroken.items())


def test_a_study_is_repeated_without_running_the_model(monkeypatch):
    old = read("study/results.json")
    passes = count_calls(monkeypatch, transformers.BertForSequenceClassification, "forward")
    new = study("classifier", "rows.jsonl", "study", methods=["lrp"], faithfulness_texts=2)
    assert passes == []
    # The prose may be reworded, and parts of speech depend on an optional package.
    assert_holds(new, old, ignored={"answer", "left_out", "parts_of_speech", "hf_contrastive_version"})


def test_a_study_from_nothing_gives_the_same_figures():
    new = study("classifier", "rows.jsonl", "again", methods=["lrp"], faithfulness_texts=2)
    old = read("study/results.json")
    for results in (new, old):
        results["methods"] = [record for record in results["methods"] if record["measure"] != "seconds a text"]
    assert_holds(new, old, ignored={"answer", "left_out", "parts_of_speech", "hf_contrastive_version"})


@pytest.mark.parametrize(
    ("owner", "test"),
    [
        ("options.Options", test_an_interrupted_corpus_run_resumes),
        ("options.Options", test_a_study_is_repeated_without_running_the_model),
        ("training.settings.Settings", test_a_trained_folder_loads_and_is_not_trained_again),
        (
            "training.settings.Settings",
            test_an_interrupted_training_run_resumes_with_the_label_order_that_it_began_with,
        ),
    ],
)
def test_a_new_option_orphans_no_stored_work(owner, test, monkeypatch):
    kind = cited(owner)
    wider = dataclasses.make_dataclass("Wider", [("next_option", int, 7)], bases=(kind,), frozen=True)
    for name in ("__dataclass_fields__", "__init__"):
        monkeypatch.setattr(kind, name, getattr(wider, name))
    monkeypatch.setattr(kind, "next_option", 7, raising=False)
    assert dataclasses.asdict(kind())["next_option"] == 7
    test(*[monkeypatch][: test.__code__.co_argcount])


def test_names_arguments_and_defaults_are_kept():
    assert_names_kept(RELEASED, interface.describe())


def test_flags_are_kept():
    assert_flags_kept(RELEASED["flags"], interface.describe()["flags"])


def test_the_keys_of_results_that_are_not_stored_are_kept():
    explain = transformers.pipeline("contrastive-attribution", "language_model")
    assert explain.continuation("A dull", "film").keys() >= {"text", "continuation", "steps"}
    measures = ["comprehensiveness", "sufficiency", "contrastive_comprehensiveness", "contrastive_sufficiency"]
    ends = ["", "_random", "_per_example", "_random_per_example"]
    found = faithfulness(explain, [explain("A dull")], per_example=True)
    assert found.keys() >= {name + end for name in [*measures, "deletion_area"] for end in ends}
    scores, masks = [[0.1, 0.5, 0.2], [0.3, 0.1, 0.2]], [[0, 1, 0], [1, 0, 0]]
    assert hf_contrastive.scoring.rationale_agreement(scores, masks).keys() >= {"kappa", "f1", "iou_f1", "auprc"}
    assert hf_contrastive.scoring.confidence_interval("kappa", scores, masks).keys() >= {"estimate", "low", "high"}


def test_the_command_runs_as_a_module():
    assert "hf-contrastive" in subprocess.check_output([sys.executable, "-m", "hf_contrastive", "--version"], text=True)


def test_judge_gives_logits_and_the_contrasts_probabilities():
    explain = transformers.pipeline("contrastive-attribution", "classifier")
    found, (answer,) = explain("A dull"), explain.judge([explain.preprocess("A dull").question])
    assert answer.logits == pytest.approx(list(found["logits"].values()), abs=1e-5)
    assert answer.contrast.probabilities == pytest.approx(tuple(found["probabilities"].values()), abs=1e-5)
