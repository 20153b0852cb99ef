"""Corpus runs in real processes, which are really killed."""

import json

import pytest
import tiny
from invariants import assert_same_scores
from launching import kill_all, launched, run, two_machines, wait_until

from hf_contrastive import load_explanations
from hf_contrastive.cli import main
from hf_contrastive.corpus import journal


def corpus(folder, model, size):
    texts = [f"{i} " + "A dull film. " * (i % 9) for i in range(size)]
    (folder / "in.json").write_text(json.dumps(texts))
    return texts, ["explain", "--model", model, "--input", folder / "in.json", "--output", folder / "out.jsonl"]


def finished(folder, texts):
    found = list(load_explanations(folder / "out.jsonl"))
    assert [row["text"] for row in found] == texts
    assert_same_scores(found, tiny.explainer()(texts), 1e-3)
    return json.loads((folder / "out.jsonl.meta.json").read_text())


def saved_rows(folder):
    runs = {path.parent for path in folder.rglob("*.columns")}
    return sum(int((journal.Saved(run, 10_000).states == journal.DONE).sum()) for run in runs)


def test_fewer_rows_than_processes(saved_model, tmp_path):
    texts, command = corpus(tmp_path, saved_model, 1)
    assert run(2, *command).count("Wrote 1 ") == 1
    assert finished(tmp_path, texts)["processes"] == 2


def test_one_process_is_killed_and_two_resume(saved_model, tmp_path):
    texts, command = corpus(tmp_path, saved_model, 600)
    with launched(1, *command, "--batch-size", "1") as process:
        wait_until(lambda: saved_rows(tmp_path) > 10, process)
    before = saved_rows(tmp_path)
    run(2, *command)
    meta = finished(tmp_path, texts)
    assert (meta["processes"], meta["reused"]) == (2, before)
    assert before < 600
    assert meta["tokens_per_process"][0] == pytest.approx(meta["tokens_per_process"][1], rel=0.02)


def test_one_of_two_processes_is_killed_and_one_resumes(saved_model, tmp_path):
    texts, command = corpus(tmp_path, saved_model, 1200)
    with launched(2, *command, "--batch-size", "1") as process:
        wait_until(lambda: len(list(tmp_path.rglob("*.columns"))) == 2 and saved_rows(tmp_path) > 10, process)
        process.children()[-1].kill()
        process.communicate(timeout=400)
        assert process.returncode != 0
    assert not (tmp_path / "out.jsonl").exists()
    assert main(list(map(str, command))) == 0
    meta = finished(tmp_path, texts)
    assert meta["processes"] == 1
    assert 10 < meta["reused"] < 1200


def test_two_machines_of_which_one_is_killed_resume(saved_model, tmp_path):
    texts, command = corpus(tmp_path, saved_model, 1200)
    with two_machines(*command, "--batch-size", "1") as (first, second):
        wait_until(lambda: len(list(tmp_path.rglob("*.columns"))) == 2 and saved_rows(tmp_path) > 10, first)
        kill_all(second)
        first.communicate(timeout=400)
        assert first.returncode != 0
    before = saved_rows(tmp_path)
    with two_machines(*command) as machines:
        said = [machine.communicate(timeout=400)[0] for machine in machines]
        assert [machine.returncode for machine in machines] == [0, 0], said
    meta = finished(tmp_path, texts)
    assert (meta["processes"], meta["reused"]) == (2, before)
    assert 10 < before < 1200


def test_a_device_map(saved_model, tmp_path):
    texts, command = corpus(tmp_path, saved_model, 3)
    assert main([*map(str, command), "--device-map", "auto"]) == 0
    assert finished(tmp_path, texts)["rows"] == 3
