"""The files of several annotators, in which each person has one vote on each text."""

import json
import sys

import pytest

from hf_contrastive import load_rationales

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FIRST, SECOND = [1, 0], [0, 1]


def row(annotator, mask=FIRST, text="Dull café", **more):
    return {"text": text, "label": "bad", "words": text.split(), "annotator": annotator, "rationales": mask, **more}


def save(path, *rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_names_that_differ_in_case_are_one_voter():
    with pytest.warns(UserWarning, match="annotator 'ann' is read as 'Ann'"):
        (text,) = load_rationales([row("Ann"), row("ann "), row("Ben", SECOND)])
    assert (text["annotators"], text["rationales"]) == (["Ann", "Ben"], [0, 0])


@pytest.mark.parametrize("copy", ["Dull café ", " Dull café\n", "Dull\xa0café", "Dull cafe\u0301"])
def test_texts_that_look_the_same_are_one_text(copy):
    (text,) = load_rationales([row("Ann"), row("Ben", SECOND, copy)])
    assert (text["text"], text["annotations"]) == ("Dull café", [FIRST, SECOND])


@pytest.mark.parametrize("blank", ["", " ", None])
def test_a_blank_annotator(blank):
    with pytest.warns(UserWarning, match="name no annotator .*: 1, starting at Row 2"):
        (text,) = load_rationales([row("Ann"), row(blank, SECOND)])
    assert (text["annotators"], text["annotations"]) == (["Ann", None], [FIRST, SECOND])


def test_files_without_names_and_a_file_that_holds_a_text_twice(tmp_path):
    save(tmp_path / "ann.jsonl", row(None), row(None))
    assert len(load_rationales(tmp_path)) == 2
    save(tmp_path / "ann.jsonl", row(None))
    save(tmp_path / "ben.jsonl", row(None, SECOND))
    with pytest.warns(UserWarning, match="name no annotator"):
        assert load_rationales(tmp_path)["annotations"] == [[FIRST, SECOND]]


def test_names_in_a_cell(tmp_path):
    (tmp_path / "a.csv").write_text(
        "text,annotations,annotators\nDull café,\"[[1, 0], [0, 1]]\",\"['Ann', 'Ben']\"\n", "utf-8"
    )
    assert load_rationales(tmp_path / "a.csv")["annotators"] == [["Ann", "Ben"]]
    with pytest.warns(UserWarning, match="a name for each"):
        load_rationales([{"text": "Dull café", "annotations": [FIRST, SECOND], "annotators": ["Ann"]}])


@pytest.mark.parametrize(
    ("earlier", "later"), [("x", "x (1)"), ("x", "x(1)"), ("x", "x-1"), ("x2", "x2 copy"), ("x (9)", "x (10)")]
)
def test_the_later_save_counts(tmp_path, earlier, later):
    save(tmp_path / f"{later}.jsonl", row("Ann", SECOND))
    save(tmp_path / f"{earlier}.jsonl", row("Ann"))
    for source in (tmp_path, f"{tmp_path}/*.jsonl"):
        with pytest.warns(UserWarning, match="The later counts") as caught:
            assert load_rationales(source)["annotations"] == [[SECOND]]
        assert f"{later}.jsonl" in str(caught[0].message)


def test_the_time_of_saving_outranks_the_name(tmp_path):
    save(tmp_path / "x.jsonl", row("Ann", SECOND, saved_at="2026-01-02T09:00:00.000Z"))
    save(tmp_path / "x (1).jsonl", row("Ann", saved_at="2026-01-01T23:00:00.000Z"))
    save(tmp_path / "x (2).jsonl", row("Ann"))
    with pytest.warns(UserWarning, match="The later counts"):
        assert load_rationales(tmp_path)["annotations"] == [[SECOND]]


def test_a_text_that_only_the_earlier_save_has(tmp_path):
    save(tmp_path / "x.jsonl", row("Ann"))
    save(tmp_path / "x (1).jsonl", row("Ann"), row("Ann", text="Slow film"))
    assert len(load_rationales(tmp_path)) == 2
    save(tmp_path / "x (2).jsonl", row("Ann"))
    with pytest.warns(UserWarning, match=r"x \(1\).jsonl has 1 texts that the later .*x \(2\).jsonl lacks"):
        assert len(load_rationales(tmp_path)) == 2


@pytest.mark.parametrize("pattern", ["rationales-3fa2b1-{}.jsonl", "{}.jsonl", "{}/marks.jsonl"])
@pytest.mark.parametrize("names", [["Dev", "test"], ["Ann", "Tom Train"], ["Valérie", "test"], ["Dev"]])
def test_annotators_who_are_named_like_splits(tmp_path, pattern, names):
    for name in names:
        save(tmp_path / pattern.format(name.replace(" ", "_")), row(name))
    (text,) = load_rationales(tmp_path)
    assert text["annotators"] == names
    assert "split" not in text


def test_splits_that_hold_annotators_files(tmp_path):
    save(tmp_path / "train/marks-Dev.jsonl", row("Dev"))
    save(tmp_path / "test/marks-test.jsonl", row("test", text="Slow film"))
    assert load_rationales(tmp_path)["split"] == ["test", "train"]


@pytest.mark.parametrize("form", [{"rationales": FIRST}, {"spans": [[0, 4]]}])
def test_reading_takes_steps_in_proportion_to_the_annotators(tmp_path, form):
    def steps(count):
        folder = tmp_path / str(count)
        for number in range(count):
            save(folder / f"{number}.jsonl", {"text": "Dull film", "annotator": f"Person {number}", **form})
        calls = []
        sys.setprofile(lambda frame, *_: "hf_contrastive" in frame.f_code.co_filename and calls.append(None))
        try:
            assert len(load_rationales(folder)[0]["annotators"]) == count
        finally:
            sys.setprofile(None)
        return len(calls)

    steps(1)  # imports
    assert steps(300) < 11 * steps(30)
