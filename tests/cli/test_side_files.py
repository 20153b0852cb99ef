"""`--encoding` holds for every text file of a command, and a study keeps out of the user's own folder."""

import json

import pytest

from hf_contrastive.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"ačiū film {number},{['nurse', 'surgeon'][number % 2]}\n" for number in range(8))
    (tmp_path / "rows.csv").write_text(f"text,label\n{rows}", "cp1257")
    (tmp_path / "words.txt").write_text("ačiū\n", "cp1257")

    def run_(*flags):
        status, messages = main([*flags, "--encoding", "cp1257"]), capsys.readouterr().err
        assert "is not UTF-8" not in messages
        return status

    return run_


def test_words_to_ignore(run, saved_model, tmp_path):
    flags = ["--dataset", "rows.csv", "--output", "out", "--epochs", "1", "--learning-rate", "1e-4"]
    assert run("train", "--model", saved_model, *flags, "--ignore-words", "words.txt") == 0
    assert json.loads((tmp_path / "out/training.json").read_text())["run"]["ignore_words"] == ["ačiū"]


def test_word_lists_of_a_study(run, saved_model):
    flags = ["--dataset", "rows.csv", "--output", "out", "--method", "lrp", "--faithfulness-texts", "0"]
    assert (
        run("study", "--model", saved_model, *flags, "--stop-words", "words.txt", "--gender-lexicon", "words.txt") == 0
    )


def test_instructions(run, tmp_path):
    assert run("annotate", "--input", "rows.csv", "--output", "page.html", "--instructions", "words.txt") == 0


def test_a_folder_that_has_explanations_of_the_users(run, saved_model, tmp_path):
    (tmp_path / "out/explanations").mkdir(parents=True)
    (tmp_path / "out/report.html").write_text("mine")
    assert run("study", "--model", saved_model, "--dataset", "rows.csv", "--output", "out") == 2
    assert (tmp_path / "out/report.html").read_text() == "mine"
