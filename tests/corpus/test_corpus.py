"""A corpus in one process: what is written, and that nothing is lost."""

import datetime
import errno
import json
import os
import subprocess
import sys

import datasets
import filelock
import pyarrow.parquet as pq
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from invariants import assert_same_scores

from hf_contrastive import InputError, TruncationWarning, explain_corpus, load_explanations
from hf_contrastive.cli import main
from hf_contrastive.corpus import journal, sharing, workspace
from hf_contrastive.display import html

ROWS = [{"id": i, "text": " ".join(["A dull film.", "Wow"][i % 2 :] * (1 + i % 5))} for i in range(12)]


@pytest.fixture(scope="module")
def explain():
    return tiny.explainer()


@pytest.fixture
def interrupted(explain, tmp_path, monkeypatch):
    """The output of a run over ROWS that stopped after four rows."""
    append, calls = journal.append, iter(range(2))

    def stop_soon(path, outcomes):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        append(path, outcomes)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(journal, "append", stop_soon)
        explain_corpus(ROWS, tmp_path / "out.jsonl", explain, batch_size=1)
    return tmp_path / "out.jsonl"


def check_whole(output, explain, **options):
    found = list(load_explanations(output))
    assert [(row["row"], row["source"]) for row in found] == list(enumerate(ROWS, 1))
    assert_same_scores(found, explain(ROWS, **options))
    assert sorted(path.name for path in output.parent.glob("out*")) == [output.name, f"{output.name}.meta.json"]


@pytest.mark.parametrize(("suffix", "builder"), [("jsonl", "json"), ("parquet", "parquet")])
def test_output_reloads_through_the_package_and_datasets(explain, tmp_path, suffix, builder):
    output = tmp_path / "new" / f"out.{suffix}"
    meta = explain_corpus(ROWS, output, explain, method="attnlrp")
    check_whole(output, explain, method="attnlrp")
    assert meta == json.loads(output.with_name(f"out.{suffix}.meta.json").read_text())
    assert [meta[key] for key in ("format_version", "rows", "reused", "processes", "failed")] == [1, 12, 0, 1, []]
    assert meta["options"]["method"] == "attnlrp"
    loaded = datasets.load_dataset(builder, data_files=str(output), split="train", cache_dir=tmp_path / "cache")
    assert list(loaded) == list(load_explanations(output))
    first = next(load_explanations(output))
    assert first.keys() == {"row", "source", *explain("Wow")}
    assert "dull" in first.to_html()


def test_stored_results_open_without_torch(explain, tmp_path):
    explain_corpus(ROWS, tmp_path / "out.parquet", explain)
    program = "import sys, hf_contrastive as h; next(h.load_explanations(sys.argv[1])).to_html(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, tmp_path / "out.parquet"], text=True).split()
    assert "pyarrow" in modules
    assert "torch" not in modules


def test_a_newer_format_or_another_file_is_refused(explain, tmp_path):
    output = tmp_path / "out.jsonl"
    meta = explain_corpus(ROWS, output, explain)
    (tmp_path / "out.jsonl.meta.json").write_text(json.dumps({**meta, "format_version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        list(load_explanations(output))
    (tmp_path / "cut.jsonl").write_bytes(output.read_bytes()[:-9])
    with pytest.raises(InputError, match="Row 12 of"):
        list(load_explanations(tmp_path / "cut.jsonl"))


def test_a_rows_own_values_are_used_and_its_columns_carried(saved_model, tmp_path):
    (tmp_path / "in.csv").write_text("Review;Target;foil;words;row\n007 runs.;surgeon;0;007 runs.;NA\nWow;;;;x\n")
    flags = ["--input", str(tmp_path / "in.csv"), "--output", str(tmp_path / "out.parquet"), "--target", "physician"]
    assert main(["explain", "--model", saved_model, *flags]) == 0
    first, second = load_explanations(tmp_path / "out.parquet")
    assert (first["target"], first["foil"], first["words"]) == ("surgeon", "nurse", ["007", "runs."])
    assert (first["source"]["row"], second["target"]) == ("NA", "physician")
    assert json.loads(pq.read_schema(tmp_path / "out.parquet").metadata[b"hf_contrastive"])["model"] == saved_model


def test_columns_of_any_type_are_carried(explain, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_contrastive.corpus.writing.ROW_GROUP", 1)
    day = datetime.date(2024, 1, 2)
    rows = [
        {"text": "Wow", "mixed": 1, "number": 1, "day": day, "big": 2**60 + 1, "nested": {"a": 1}, "none": {}},
        {"text": "Wow", "mixed": "a", "number": 1.5, "late": float("nan"), "big": 0.5, "nested": {"b": [2]}},
    ]
    explain_corpus(rows, tmp_path / "out.parquet", explain)
    first, second = (row["source"] for row in load_explanations(tmp_path / "out.parquet"))
    assert [first[key] for key in ("mixed", "number", "day", "big", "none")] == ["1", 1, day, str(2**60 + 1), "{}"]
    assert (second["mixed"], second["number"], second["nested"]) == ("a", 1.5, {"a": None, "b": [2]})
    explain_corpus(rows, tmp_path / "out.jsonl", explain)
    first, second = (row["source"] for row in load_explanations(tmp_path / "out.jsonl"))
    assert (first, second) == ({**rows[0], "day": "2024-01-02"}, {**rows[1], "late": None})


def test_bad_rows_are_recorded_and_the_run_goes_on(saved_model, tmp_path, capsys):
    rows = [{"text": "Wow"}, {"text": None}, {"text": "Wow", "target": "\x1b[2J"}, {"text": "a" * 1_000_001}]
    (tmp_path / "in.jsonl").write_text("\n".join([*map(json.dumps, rows), "{", '{"text": "Dull"}']))
    output = tmp_path / "out.jsonl"
    assert (
        main(["explain", "--model", saved_model, "--input", str(tmp_path / "in.jsonl"), "--output", str(output)]) == 1
    )
    assert [(row["row"], row["text"]) for row in load_explanations(output)] == [(1, "Wow"), (6, "Dull")]
    failed = json.loads((tmp_path / "out.jsonl.meta.json").read_text())["failed"]
    assert [failure["row"] for failure in failed] == [2, 3, 4, 5]
    assert "limit is 1,000,000" in failed[2]["reason"]
    said = capsys.readouterr().err
    assert "4 of 6 rows failed" in said
    assert "6/6" in said  # the progress bar
    assert "\x1b[2J" not in said


def test_a_text_that_the_model_fails_on_spoils_no_other(tmp_path):
    explain = tiny.explainer()
    with torch.no_grad():
        explain.model.get_input_embeddings().weight[explain.tokenizer.convert_tokens_to_ids("#")] = torch.nan
    meta = explain_corpus(["Wow", "#", "Dull"], tmp_path / "out.jsonl", explain)
    assert (meta["rows"], [failure["row"] for failure in meta["failed"]]) == (2, [2])


def test_truncation_is_counted_and_warned_of_once(explain, tmp_path):
    with pytest.warns(TruncationWarning, match="^The length limit truncated 3 of the texts;") as caught:
        meta = explain_corpus(["fine " * 20] * 3 + ["Wow"], tmp_path / "out.jsonl", explain, max_length=9, batch_size=1)
    assert (meta["truncated"], len(caught)) == (3, 1)


def test_a_wrong_option_is_one_error(explain, tmp_path):
    for options, message in [({"target": "nurce"}, "Did you mean"), ({"text_colum": "a"}, "'text_column'")]:
        with pytest.raises(InputError, match=message):
            explain_corpus(ROWS, tmp_path / "out.jsonl", explain, **options)
    assert not list(tmp_path.iterdir())


def test_finished_output_and_the_input_are_safe(explain, tmp_path):
    output = tmp_path / "out.jsonl"
    output.write_text('"Mine"\n')
    with pytest.raises(InputError, match="--overwrite"):
        explain_corpus(ROWS, output, explain)
    with pytest.raises(InputError, match="is the input"):
        explain_corpus(output, output, explain, overwrite=True)
    assert output.read_text() == '"Mine"\n'
    explain_corpus(ROWS, output, explain, overwrite=True)
    check_whole(output, explain)


def test_a_run_resumes_also_with_another_batch_size(explain, interrupted):
    assert not interrupted.exists()
    assert explain_corpus(ROWS, interrupted, tiny.explainer())["reused"] == 4
    check_whole(interrupted, explain)


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-40] + b"7" * 39 + b"\n"])
def test_a_torn_save_is_done_again(explain, interrupted, damage):
    (path,) = interrupted.parent.rglob("*.columns")
    path.write_bytes(damage(path.read_bytes()))
    assert explain_corpus(ROWS, interrupted, explain)["reused"] == 2
    check_whole(interrupted, explain)


@pytest.mark.parametrize("changed", ["input", "model", "tokenizer", "pooling"])
def test_a_change_is_never_mixed_with_old_results(interrupted, changed):
    explain = tiny.explainer(style="uncased" if changed == "tokenizer" else None)
    rows = [*ROWS[:-1], {"id": 11, "text": "Dull"}] if changed == "input" else ROWS
    options = {"pooling": "max"} if changed == "pooling" else {}
    if changed == "model":
        explain.model.classifier.bias.data += 1
    with pytest.raises(InputError, match=f"changed since: {changed}. "):
        explain_corpus(rows, interrupted, explain, **options)
    assert explain_corpus(rows, interrupted, explain, overwrite=True, **options)["reused"] == 0
    assert_same_scores(load_explanations(interrupted), explain(rows, **options))


def test_an_input_that_changes_during_the_run(explain, tmp_path, monkeypatch):
    path, append = tmp_path / "in.txt", journal.append
    path.write_text("Wow\nDull\n")
    monkeypatch.setattr(journal, "append", lambda *arguments: (append(*arguments), path.write_text("Dull\nWow\n")))
    with pytest.raises(InputError, match="changed while"):
        explain_corpus(path, tmp_path / "out.jsonl", explain)
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize("writes", range(5))
def test_a_full_disk_at_any_write_loses_nothing(explain, interrupted, monkeypatch, writes):
    """In turn: the record, the note of done rows, the journal, the output, and the meta file."""
    room = iter(range(writes))

    def sync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*same command"):
        patch.setattr(os, "fsync", sync)
        explain_corpus(ROWS, interrupted, explain)
    assert explain_corpus(ROWS, interrupted, explain)["reused"] == (4 if writes < 2 else 12)
    check_whole(interrupted, explain)


def test_two_runs_cannot_share_an_output(explain, interrupted):
    lock = filelock.FileLock(workspace.Workspace(interrupted, False).lock.lock_file)
    with lock, pytest.raises(InputError, match="Another run"):
        explain_corpus(ROWS, interrupted, explain)


@pytest.mark.parametrize("limit", ["MAX_TEXTS", "MAX_WORDS"])
def test_too_large_a_page_is_refused_before_the_model_loads(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(html, limit, 11)
    with pytest.raises(InputError, match="HTML page holds at most"):
        explain_corpus(ROWS, tmp_path / "out.html", "/no/such/model")


def test_the_page_of_a_corpus(explain, tmp_path, open_page):
    explain_corpus(ROWS, tmp_path / "out.html", explain)
    page = open_page(tmp_path / "out.html")
    page.fill("#search", "dull")
    assert page.locator("article:visible").count() == 6
    assert "row 3" in page.locator("article:visible header").nth(1).inner_text()


@given(st.lists(st.lists(st.integers(1, 512), min_size=1), min_size=1), st.integers(1, 8))
def test_shares_differ_by_at_most_one_text(windows, processes):
    loads, dealt = [0] * processes, [0] * processes
    for tokens in windows:
        for size, owner in zip(tokens, sharing.deal(tokens, loads), strict=True):
            dealt[owner] += size
    assert max(dealt) - min(dealt) <= max(map(max, windows))


def test_one_line_says_which_columns_are_used(explain, tmp_path, capsys):
    explain_corpus([{"question": "Why?", "sentence": "Wow", "Target": "nurse"}], tmp_path / "out.jsonl", explain)
    assert "Columns used: 'sentence' as text, 'Target' as target. Not used: 'question'." in capsys.readouterr().err


def test_the_page_names_the_model_and_each_gold_label_and_shows_each_text_once(saved_model, tmp_path, open_page):
    explain_corpus([{"text": "Wow", "label": "<vet>"}, {"text": "Dull"}], tmp_path / "out.html", saved_model)
    page = open_page(tmp_path / "out.html")
    assert page.locator("dd:visible").all_text_contents() == ["Wow", "Dull"]
    assert saved_model in page.inner_text("body")
    assert page.inner_text("body").count("gold label") == page.inner_text("body").count("gold label: <vet>") == 1


def test_stored_scores_that_became_text_are_refused(tmp_path):
    result = tiny.explainer()("Wow")
    (tmp_path / "a.jsonl").write_text(json.dumps(result | {"scores": result["scores"] | {"target": ["0.5"]}}))
    with pytest.raises(InputError, match="scores are text"):
        list(load_explanations(tmp_path / "a.jsonl"))
