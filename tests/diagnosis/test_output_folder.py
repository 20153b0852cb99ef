"""Nothing of the user's in a diagnosis's folder is replaced, and what is damaged there is made again."""

import shutil
import warnings
from contextlib import chdir

import known
import pytest

from hf_contrastive import InputError, diagnose


def run(folder, word="zorp"):
    with chdir(folder):  # a report names its folder as it was passed, and these are copies of one
        return diagnose(known.model(**{word: (0, 3, 0)}), known.rows(60, planted=word), ".", examined=1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, run(folder)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def contents(folder):
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", ["report.html", "results.json", "cues.txt"])
def test_a_folder_that_has_answers_of_the_users(tmp_path, name):
    (tmp_path / "answers").mkdir()
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="Choose another folder"):
        run(tmp_path)
    assert contents(tmp_path) == [b"{}"]


def test_the_users_files_inside_answers(tmp_path):
    (tmp_path / "answers").mkdir()
    (tmp_path / "answers/cues.txt").write_text("mine")
    run(tmp_path)
    assert (tmp_path / "answers/cues.txt").read_text() == "mine"


@pytest.mark.parametrize("hidden_files_too", [False, True])
def test_edited_cues_after_the_answers_were_emptied(folder, hidden_files_too):
    shutil.rmtree(folder / "answers")
    (folder / "answers").mkdir()
    for path in folder.glob(".*") if hidden_files_too else ():
        path.unlink()
    (folder / "cues.txt").write_text("mine\n")
    with warnings.catch_warnings(action="error", category=UserWarning):
        run(folder)
    assert (folder / "cues.txt").read_text() == "mine\n"


def test_edited_new_cues(folder):
    for name in ("cues.txt", "cues-new.txt"):
        (folder / name).write_text(name)
    with pytest.warns(UserWarning, match="cues-new-2.txt"):
        run(folder, "blick")
    assert [(folder / name).read_text() for name in ("cues.txt", "cues-new.txt")] == ["cues.txt", "cues-new.txt"]
    assert "blick" in (folder / "cues-new-2.txt").read_text()


def test_an_edited_report_is_kept_and_unedited_files_are_replaced(folder):
    (folder / "report.html").write_text("mine")
    with pytest.warns(UserWarning, match="kept as .*earlier.report.html"):
        run(folder, "blick")
    assert (folder / ".earlier/report.html").read_text() == "mine"
    assert "blick" in (folder / "cues.txt").read_text()
    names = ["answers", "cues.txt", "report.html", "results.json"]
    assert sorted(path.name for path in folder.glob("[!.]*")) == names


@pytest.mark.parametrize("pattern", ["*.parquet", "*.meta.json", "predictions-*.json"])
def test_answers_that_were_cut_off(finished, folder, pattern):
    paths = list(folder.glob(f"answers/**/{pattern}"))
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert run(folder) == finished[1]


def test_a_name_stays_text_in_the_progress_bar(tmp_path, capsys):
    diagnose({"a\x1b[2J\rb": known.model()}, known.rows(30), tmp_path)
    shown = capsys.readouterr().err
    assert r"a\x1b[2J" in shown
    assert "\x1b[2J" not in shown
