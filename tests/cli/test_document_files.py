"""The files of `--documents` and `--tools`, and columns of a corpus that the model does not read."""

import json

import pandas as pd
import pytest
import tiny

from hf_contrastive import explain_corpus
from hf_contrastive.cli import main

DOCUMENTS = [{"title": "One", "text": "A dull film."}, {"title": "Two", "text": "Wow, a dog."}]


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("language_model")
    tiny.explainer("gpt2", "causal").save_pretrained(folder)
    return folder


def documents_of(model, path, *flags):
    output = path.with_name("result.json")
    command = [
        "explain",
        "Wow",
        "--model",
        model,
        "--target",
        " nurse",
        "--output",
        output,
        "--documents",
        path,
        *flags,
    ]
    assert main(list(map(str, command))) == 0
    return json.loads(output.read_text())["documents"]


@pytest.mark.parametrize("writer", ["csv", "excel", "parquet"])
def test_a_table_has_a_document_in_each_row(language_model, tmp_path, writer):
    path = tmp_path / f"documents.{writer.replace('excel', 'xlsx')}"
    getattr(pd.DataFrame(DOCUMENTS).set_axis(["Title", "Body"], axis=1), f"to_{writer}")(path, index=False)
    assert documents_of(language_model, path) == DOCUMENTS


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "ačiū"), ("a.jsonl", '{"text": "ačiū"}'), ("a.csv", "text\načiū")]
)
def test_the_encoding_of_documents(language_model, tmp_path, capsys, name, content):
    (tmp_path / name).write_text(content, "cp1257")
    assert documents_of(language_model, tmp_path / name, "--encoding", "cp1257") in (["ačiū"], [{"text": "ačiū"}])
    assert "warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "name", "content", "message"),
    [
        ("--documents", "a.pdf", "%PDF-1.4", "not plain text"),
        ("--documents", "a.csv", "one,two\na,b", "--text-column"),
        ("--documents", "a.csv", "id,text\n1,\n", "Row 1 of"),
        ("--tools", "a.json", "[{", "not valid JSON"),
    ],
)
def test_files_that_cannot_be_read(language_model, tmp_path, capsys, flag, name, content, message):
    (tmp_path / name).write_text(content)
    assert main(["explain", "Wow", "--model", str(language_model), flag, str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("column", "advice"), [("sentence2", "--text-pair-column"), ("foils", "meant as 'foil'")])
def test_a_corpus_column_that_was_meant_to_be_read(tmp_path, column, advice):
    with pytest.warns(UserWarning, match=f"{column!r} .* not read.*{advice}"):
        explain_corpus([{"text": "Wow", column: "nurse"}], tmp_path / "a.jsonl", tiny.explainer(), progress=False)


def test_a_column_of_labels_that_a_page_would_not_show(tmp_path):
    with pytest.warns(UserWarning, match="label_column= only names the gold labels"):
        explain_corpus([{"text": "Wow", "job": "nurse"}], tmp_path / "a.jsonl", tiny.explainer(), label_column="job")


def test_the_header_of_a_file_of_lines(tmp_path):
    (tmp_path / "a.txt").write_text("Reviews\nWow\n")
    assert explain_corpus(tmp_path / "a.txt", tmp_path / "a.jsonl", tiny.explainer(), header_row=1)["rows"] == 1
