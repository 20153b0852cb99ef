"""Corpus runs in real processes, which are really killed."""

import json

import pytest
import tiny
from invariants import assert_same_scores
from launching import launched, run, wait_until

from hf_contrastive import load_explanations
from hf_contrastive.cli import main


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
    return sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.journal"))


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
        wait_until(lambda: len(list(tmp_path.rglob("*.journal"))) == 2 and saved_rows(tmp_path) > 10, process)
        process.children()[-1].kill()
        process.communicate(timeout=400)
        assert process.returncode != 0
    assert not (tmp_path / "out.jsonl").exists()
    assert main(list(map(str, command))) == 0
    meta = finished(tmp_path, texts)
    assert meta["processes"] == 1
    assert 10 < meta["reused"] < 1200


def test_a_device_map(saved_model, tmp_path):
    texts, command = corpus(tmp_path, saved_model, 3)
    assert main([*map(str, command), "--device-map", "auto"]) == 0
    assert finished(tmp_path, texts)["rows"] == 3
