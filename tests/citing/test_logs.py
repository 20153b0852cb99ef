"""A whole log: its columns, its report, and resuming it."""

import json

import copying
import datasets
import pandas as pd
import pytest
import tiny
from launching import launched, run, wait_until

from hf_contrastive import Cancelled, InputError, Monitor, cite_corpus, load_citations, load_explanations
from hf_contrastive.cli import main
from hf_contrastive.logs import summary

SUMMIT, BEES, SPARE = "The summit is in Quito.", "Bees make honey.", 'It\'s <b>late</b>, "they" say.'
ROWS = [
    ("Where?", [SUMMIT, SPARE], "It is in Quito.", "Quito"),
    ("Where?", [SUMMIT, BEES, SPARE], "Bees make honey. Water boils.", "Quito"),
    ("Who?", [SPARE, "Glaciers move."], "Water boils.", "Marta"),
    ("When?", [SUMMIT], "The summit is in Quito in 1987.", None),
]
RAGAS = ("user_input", "retrieved_contexts", "response", "reference")
VERDICTS = [["sourced"], ["sourced", "unsourced"], ["unsourced"], ["partly"]]


@pytest.fixture(scope="module")
def explain():
    return copying.explainer(json.dumps(ROWS))


def log(names=RAGAS, rows=ROWS):
    return [dict(zip(names, row, strict=True)) for row in rows]


def verdicts(path):
    return [[claim["verdict"] for claim in found.claims] for found in load_citations(path)]


@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
def test_the_output_holds_what_cite_gives_and_the_summary_counts_it(explain, tmp_path, output):
    meta = cite_corpus(log(), tmp_path / output, explain, progress=False)
    expected = explain.cite(log(("text", "documents", "target", "reference")))
    rows = [
        {**found, "row": row, "source": source}
        for row, (found, source) in enumerate(zip(expected, log(), strict=True), 1)
    ]
    assert list(load_citations(tmp_path / output)) == rows
    unused = meta["citations"].pop("never_used_documents")
    assert meta["citations"] == {
        "answers": 4,
        "claims": 5,
        "verdicts": {"sourced": 2, "partly": 1, "unsourced": 2},
        "unsourced_share": 0.4,
        "flawed_answers": 3,
        "references": {"failed retrieval": 1, "ignored": 1, "used": 1, "unclear": 0},
        "documents": 4,
        "never_used": 2,
    }
    assert [(x["opening"], x["retrieved"], x["first_row"]) for x in unused] == [(SPARE, 3, 1), ("Glaciers move.", 1, 3)]
    assert (tmp_path / meta["report"]).is_file()
    with pytest.raises(InputError, match="load_citations"):
        list(load_explanations(tmp_path / output))


SAVERS = {
    "pandas.csv": lambda rows, path: pd.DataFrame(rows).to_csv(path, index=False),
    "datasets.csv": lambda rows, path: datasets.Dataset.from_list(rows).to_csv(path),  # lists as NumPy prints them
    "log.parquet": lambda rows, path: pd.DataFrame(rows).to_parquet(path),
    "log.jsonl": lambda rows, path: pd.DataFrame(rows).to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("names", [RAGAS, ("question", "contexts", "answer", "ground_truth")])
@pytest.mark.parametrize("name", SAVERS)
def test_ragas_files_are_read(explain, tmp_path, names, name):
    SAVERS[name](log(names), tmp_path / name)
    meta = cite_corpus(tmp_path / name, tmp_path / "out.jsonl", explain, progress=False)
    assert (verdicts(tmp_path / "out.jsonl"), sum(meta["citations"]["references"].values())) == (VERDICTS, 3)


@pytest.mark.parametrize(
    "cells",
    [
        {"context": f"[1] {SUMMIT}", "answers": {"text": ["Quito"], "answer_start": [17]}},
        {"context": {"title": ["A", "B"], "sentences": [[BEES], ["Wow.", f" {SUMMIT}"]]}, "ground_truths": ["Quito"]},
        {"passages": {"is_selected": [0, 1], "passage_text": [BEES, SUMMIT]}, "answers": ["Quito"]},
        {"documents": [{"page_content": SUMMIT, "metadata": {"page": 1}}, {"page_content": " "}], "reference": "Quito"},
    ],
    ids=["SQuAD", "HotpotQA", "MS MARCO", "LangChain"],
)
def test_the_layouts_of_datasets_are_read_and_without_answers_the_model_writes_them(explain, tmp_path, cells):
    with pytest.warns(UserWarning, match="no column of logged answers"):
        cite_corpus([{"question": "Where?", **cells}], tmp_path / "out.jsonl", explain, progress=False)
    (found,) = load_citations(tmp_path / "out.jsonl")
    assert found.own_answer and found.reference["outcome"] == "used"
    assert found.claims[0]["sources"][0]["text"].endswith(SUMMIT)


def test_columns_can_be_named_and_missing_ones_are_asked_for(explain, tmp_path):
    rows, output = log(("q", "hits", "said", "answer")), tmp_path / "out.jsonl"
    with pytest.raises(InputError, match="--documents-column"):
        cite_corpus(rows, output, explain, text_column="q")
    with pytest.raises(InputError, match="each row has its own"):
        cite_corpus(log(), output, explain, target="No.")
    named = {"text_column": "q", "documents_column": "hits", "target_column": "said", "reference_column": "answer"}
    assert cite_corpus(rows, output, explain, progress=False, **named)["citations"]["references"]["ignored"] == 1
    assert verdicts(output) == VERDICTS


def test_a_bad_row_fails_alone_and_the_report_has_the_worst_first(explain, tmp_path, open_page, monkeypatch):
    monkeypatch.setattr(summary, "LISTED", 3)
    bad = [("Where?", [], "No.", None), ("Where?", [SUMMIT], "", None), ("Where?", [BEES * 900], "No.", None)]
    meta = cite_corpus(log(rows=[*ROWS, *bad]), tmp_path / "out.html", explain, progress=False)
    for failure, row, cause in zip(meta["failed"], (5, 6, 7), ("no documents", "is empty", "do not fit"), strict=True):
        assert failure["row"] == row and cause in failure["reason"]
    page = open_page(tmp_path / "out.html", viewport={"width": 390, "height": 700})
    assert [x.get_attribute("id") for x in page.locator("article").all()] == ["row-3", "row-2", "row-4"]
    assert "Unsourced: 2 of 5 claims (40%)" in page.inner_text(".findings")
    assert "3 worst of 4" in page.inner_text("#answers") and SPARE in page.inner_text("#unused")
    assert "Ignored" in page.inner_text("#row-2") and "no documents" in page.inner_text("#failed")
    page.locator("#row-4").get_by_role("link", name="passage 1").click()
    assert page.inner_text("#row-4 :target") == f"[1] {SUMMIT}"
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_cancelled_run_resumes_with_the_same_settings_only_and_no_report_is_replaced(explain, tmp_path):
    output = tmp_path / "out.jsonl"
    with Monitor(lambda progress: progress.done == 2 and monitor.cancel()) as monitor, pytest.raises(Cancelled):
        cite_corpus(log(), output, explain, progress=False)
    with pytest.raises(InputError, match="changed since: unit"):
        cite_corpus(log(), output, explain, progress=False, unit="document")
    assert cite_corpus(log(), output, explain, progress=False)["reused"] == 2
    assert verdicts(output) == VERDICTS
    output.unlink()
    with pytest.raises(InputError, match=r"report\.html exists"):
        cite_corpus(log(), output, explain)


def test_a_killed_command_is_resumed_by_two_processes(tmp_path, capsys):
    explain = tiny.explainer("llama", "causal")
    explain.save_pretrained(tmp_path / "model")
    rows = [{"text": "She works?", "documents": ["A dog runs.", f"A film {i}."], "target": "A dog."} for i in range(80)]
    (tmp_path / "log.json").write_text(json.dumps(rows))
    command = [
        "cite",
        "--model",
        tmp_path / "model",
        "--input",
        tmp_path / "log.json",
        "--output",
        tmp_path / "out.jsonl",
    ]
    with launched(1, *command) as process:
        wait_until(lambda: any(path.read_bytes().count(b"\n") > 2 for path in tmp_path.rglob("*.journal")), process)
    said = run(2, *command)
    meta = json.loads((tmp_path / "out.jsonl.meta.json").read_text())
    assert said.count("Traced 80 answers") == 1 and meta["processes"] == 2 and 2 < meta["reused"] < 80
    supports = [found.claims[0]["support"] for found in load_citations(tmp_path / "out.jsonl")]
    assert supports == pytest.approx([found.claims[0]["support"] for found in explain.cite(rows)], abs=1e-4)
    assert main([*map(str, command), "--target", "No."]) == 2
    assert "--target-column" in capsys.readouterr().err
