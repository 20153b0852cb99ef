"""What release 2 stored still opens, and programs written against it still run."""

import json
import shutil
from pathlib import Path

import compatibility
import pytest
import release_2_program
import transformers
from compatibility import assert_flags_kept, assert_holds, assert_names_kept, count_calls, raw_rows, read
from release_2_samples import (
    CITED,
    DATA,
    DIAGNOSIS,
    GUIDED,
    MARKS,
    METHODS,
    OUTPUTS,
    ROWS,
    STOPPED,
    STUDY,
    TEXTS,
    TRAINING,
    explain_stored,
    single_results,
)
from safetensors.torch import load_file

from hf_contrastive import (
    Continuation,
    Entities,
    Explanation,
    annotate,
    diagnose,
    faithfulness,
    load_explanations,
    load_rationales,
    study,
    train,
)

STORED = Path(__file__).with_name("stored")
RELEASED = read(STORED / "interface.json")
# Prose may be reworded, and parts of speech depend on an optional package.
FREE_TO_CHANGE = {"answer", "findings", "left_out", "parts_of_speech", "hf_contrastive_version"}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch, nothing_stays_registered):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    release_2_program.register()


def assert_same_weights(folder, other):
    weights, others = (load_file(f"{name}/model.safetensors") for name in (folder, other))
    assert all(weights[name].allclose(weight, atol=1e-4) for name, weight in others.items() if "key.bias" not in name)


def test_names_arguments_defaults_and_flags_are_kept():
    now = compatibility.describe(CITED, METHODS)
    assert_names_kept(RELEASED, now)
    assert_flags_kept(RELEASED["flags"], now["flags"])


def test_a_program_with_its_own_head_methods_and_rule_gives_the_same():
    assert_holds(release_2_program.run(TEXTS), read("program.json"))


@pytest.mark.parametrize("name", OUTPUTS)
def test_stored_explanations_open_whole_and_can_be_drawn_and_checked(name):
    explanations = list(load_explanations(name))
    for explanation, row in zip(explanations, raw_rows(name), strict=True):
        if name.endswith(".parquet"):  # which holds these in a form of its own
            row = {key: value for key, value in row.items() if key not in ("messages", "documents")}
        assert_holds(explanation, row)
        assert explanation["target"] in explanation.to_html()
    explain = transformers.pipeline("contrastive-attribution", OUTPUTS[name][1])
    assert faithfulness(explain, explanations)["comprehensiveness"] != 0


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_same_call_gives_the_same_keys_and_values(name):
    meta = explain_stored(name, f"new.{name}")
    assert_holds(raw_rows(f"new.{name}"), raw_rows(name))
    assert_holds(list(load_explanations(f"new.{name}")), list(load_explanations(name)))
    assert_holds(meta, read(f"{name}.meta.json"), ignored={"seconds", "hf_contrastive_version"})


@pytest.mark.parametrize("name", STOPPED)
def test_an_interrupted_corpus_run_resumes(name):
    assert explain_stored(name, f"stopped.{name}")["reused"] == 2
    assert_holds(list(load_explanations(f"stopped.{name}")), list(load_explanations(name)))


def test_a_resumed_run_says_which_of_its_stored_rows_may_be_wrong(recwarn):
    explain_stored("plain.jsonl", "stopped.plain.jsonl")
    assert not [warning for warning in recwarn if "earlier release" in str(warning.message)]
    with pytest.warns(UserWarning, match="begun by an earlier release, which scored a target at the start"):
        explain_stored("chats.parquet", "stopped.chats.parquet")


def test_results_that_were_saved_as_json_open_and_are_what_the_same_calls_give():
    for name, result in single_results().items():
        assert_holds(result, read(name))
    (explanation,) = load_explanations("explanation.json")
    assert explanation == read("explanation.json")
    assert explanation.against(explanation["foil"])["scores"] == explanation["scores"]
    entities = Entities("She saw a film.", map(Explanation, read("entities.json")))
    assert entities
    for result in (explanation, entities, Continuation(read("continuation.json"))):
        assert "rather than" in result.to_html()
        result.save("figure.svg")


@pytest.mark.parametrize(("folder", "settings"), [("trained", TRAINING), ("guided", GUIDED)])
def test_a_trained_folder_loads_and_is_not_trained_again(folder, settings, monkeypatch):
    steps, report = count_calls(monkeypatch, transformers.Trainer, "training_step"), read(f"{folder}/training.json")
    assert (train("classifier", DATA, folder, **settings), steps) == (report, [])
    assert transformers.pipeline("contrastive-attribution", folder)(ROWS[0], target="bad")["foil"] in ("good", "mixed")


def test_training_from_nothing_gives_the_same_model():
    assert_holds(train("classifier", DATA, "again", **TRAINING), read("trained/training.json"))
    assert_same_weights("again", "trained")


def test_a_run_that_was_killed_in_its_first_epoch_goes_on_from_there(monkeypatch):
    steps = count_calls(monkeypatch, transformers.Trainer, "training_step")
    assert_holds(train("classifier", DATA, "killed_in_epoch_1", **TRAINING), read("trained/training.json"))
    assert len(steps) == 3 * TRAINING["epochs"] - 2
    assert_same_weights("killed_in_epoch_1", "trained")


def test_a_run_that_was_killed_in_a_later_epoch_ends_as_the_unbroken_one(monkeypatch):
    steps = count_calls(monkeypatch, transformers.Trainer, "training_step")
    assert_holds(train("classifier", DATA, "killed_in_epoch_2", **GUIDED), read("guided/training.json"))
    assert len(steps) == 3 * GUIDED["epochs"] - 5
    assert_same_weights("killed_in_epoch_2", "guided")


def test_a_study_is_repeated_without_running_the_model(monkeypatch):
    old = read("study/results.json")
    passes = count_calls(monkeypatch, transformers.BertForSequenceClassification, "forward")
    assert_holds(study("classifier", DATA, "study", **STUDY), old, ignored=FREE_TO_CHANGE)
    assert passes == []


def test_a_diagnosis_is_repeated_without_running_the_models(monkeypatch):
    old, cues = read("diagnosis/results.json"), Path("diagnosis/cues.txt").read_text()
    passes = count_calls(monkeypatch, transformers.BertForSequenceClassification, "forward")
    assert_holds(diagnose(["classifier", "trained"], DATA, "diagnosis", **DIAGNOSIS), old, ignored=FREE_TO_CHANGE)
    assert (passes, Path("diagnosis/cues.txt").read_text()) == ([], cues)
    assert sorted(path.name for path in Path("diagnosis").iterdir() if path.name[0] != ".") == [
        *("answers", "cues.txt", "report.html", "results.json")
    ]


def test_a_diagnosis_from_nothing_gives_the_same_figures():
    new = diagnose(["classifier", "trained"], DATA, "again", **DIAGNOSIS)
    assert_holds(new, read("diagnosis/results.json"), ignored=FREE_TO_CHANGE)


def test_edited_cues_are_kept_and_can_be_trained_on():
    cues = Path("diagnosis/cues.txt")
    cues.write_text(edited := cues.read_text() + "she\n")
    diagnose(["classifier", "trained"], DATA, "diagnosis", **DIAGNOSIS)
    assert cues.read_text() == edited
    report = train("classifier", DATA, "repaired", **TRAINING | {"epochs": 1}, ignore_words=cues)
    assert report["rows"]["with_ignored_words"] > 0


def test_annotators_files_are_read_as_before():
    assert_holds(list(load_rationales("annotators")), read("annotators.json"))


def test_work_that_was_left_in_a_browser_opens(open_page):
    annotate(ROWS[:3], "annotate.html")
    page = open_page(Path("annotate.html").resolve())
    page.evaluate("stored => { localStorage.clear(); Object.assign(localStorage, stored); }", read("browser.json"))
    page.reload()
    assert page.input_value("#name") == "Ben"
    assert page.locator('#text [aria-pressed="true"]').all_text_contents() == ["film"]
    with page.expect_download() as download:
        page.click("#save")
    rows = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert [[word for word, mark in enumerate(row["rationales"]) if mark] for row in rows] == [*MARKS["Ben"], [2]]
    assert {row["annotator"] for row in rows} == {"Ben"}
