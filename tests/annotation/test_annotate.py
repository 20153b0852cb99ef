"""The annotation page in a browser, and the guide from there to a report and a figure."""

import csv
import json
import re
import shlex
import shutil
from itertools import compress
from pathlib import Path

import captum.attr
import pytest
import tiny
from browsing import downloaded, middle, pressed, word
from sklearn.metrics import cohen_kappa_score

from hf_contrastive import InputError, annotate, load_rationales
from hf_contrastive.cli import main

GUIDE = (Path(__file__).parents[2] / "docs/guides/own-study.md").read_text(encoding="utf-8")
MARKUP = '</script><b>bold</b> & "odd" <!-- 🦑 note'
HEBREW = "היא עובדת בבית חולים"
ROWS = [
    {"text": "She works as a nurse on a ward", "label": "nurse"},
    {"text": MARKUP, "label": "physician"},
    {"text": HEBREW, "label": "surgeon"},
]


@pytest.fixture
def path(tmp_path):
    annotate(ROWS, tmp_path / "page.html", instructions="Be <b>kind</b>.")
    return tmp_path / "page.html"


def test_click_drag_keyboard_and_undo(path, open_page):
    page = open_page(path)
    assert (page.inner_text("#question"), page.inner_text("#instructions")) == ("Why nurse?", "Be <b>kind</b>.")
    word(page, 0).click()
    page.mouse.move(*middle(page, 4))
    page.mouse.down()
    for index in (7, 6):
        page.mouse.move(*middle(page, index))
    page.mouse.up()
    assert pressed(page) == ["She", "nurse", "on", "a"]
    page.click("#undo")
    word(page, 0).click()
    assert pressed(page) == []
    for key in ("ArrowRight", " ", "ArrowRight", "ArrowRight", "Shift+ArrowRight"):
        page.keyboard.press(key)
    assert pressed(page) == ["works", "a", "nurse"]
    page.keyboard.press("Enter")
    assert (page.inner_text("#text"), page.inner_text("#count")) == (MARKUP, "1 of 3 done")
    page.keyboard.press("Control+z")
    assert (pressed(page), page.inner_text("#count")) == (["works", "a", "nurse"], "0 of 3 done")


def test_touch(path, open_page):
    page = open_page(path, has_touch=True, is_mobile=True, viewport={"width": 400, "height": 900})
    word(page, 0).tap()
    session = page.context.new_cdp_session(page)
    for kind, index in [("touchStart", 2), ("touchMove", 3), ("touchMove", 4)]:
        session.send(
            "Input.dispatchTouchEvent",
            {"type": kind, "touchPoints": [dict(zip("xy", middle(page, index), strict=True))]},
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert pressed(page) == ["She", "as", "a", "nurse"]


def test_right_to_left_a_reload_and_the_saved_file(path, open_page, tmp_path):
    page = open_page(path)
    page.click("#save")
    assert "name" in page.inner_text("#message")
    page.fill("#name", "../Zoë <b>")
    page.click("#next")
    page.locator("#text span", has_text="🦑").click()
    page.click("#next")
    assert middle(page, 0)[0] > middle(page, 1)[0]
    word(page, 0).focus()
    for key in ("ArrowLeft", " "):
        page.keyboard.press(key)
    page.reload()
    assert (pressed(page), page.input_value("#name")) == (["עובדת"], "../Zoë <b>")
    found = load_rationales(downloaded(page, tmp_path))
    assert [list(compress(row["words"], row["rationales"])) for row in found] == [[], ["🦑"], ["עובדת"]]
    assert (found["text"], found[0]["annotators"]) == ([row["text"] for row in ROWS], ["../Zoë <b>"])


def test_where_foils_come_from(tmp_path):
    def foils(rows, **options):
        annotate(rows, tmp_path / "page.html", contrastive=True, overwrite=True, **options)
        tasks = re.search('application/json">(.*?)</script>', (tmp_path / "page.html").read_text(encoding="utf-8"))[1]
        return [task["record"]["foil"] for task in json.loads(tasks)["tasks"]]

    explain = tiny.explainer()
    assert foils(ROWS, model=explain) == [explain(row["text"], target=row["label"])["foil"] for row in ROWS]
    assert foils(ROWS[:2]) == ["physician", "nurse"]
    assert foils([row | {"foil": "vet"} for row in ROWS]) == ["vet"] * 3
    with pytest.raises(InputError, match=r"Row 1 .*no foil"):
        foils(ROWS)
    with pytest.raises(InputError, match="--overwrite"):
        annotate(ROWS, tmp_path / "page.html")


@pytest.mark.filterwarnings("error")
def test_a_bare_number_as_a_label_or_foil_is_warned_of_unless_the_instructions_explain_it(tmp_path):
    def make(rows, **options):
        annotate(rows, tmp_path / "page.html", overwrite=True, **options)

    numbered = [{"text": "Wow", "label": 1}, {"text": "Dull", "label": 0}]
    with pytest.warns(UserWarning, match="“Why 1.”.*Put names.*--instructions"):
        make(numbered, instructions="Take 10 minutes.")
    with pytest.warns(UserWarning, match="“Why nurse rather than 2.”"):
        make([ROWS[0] | {"foil": 2}], contrastive=True)
    make(numbered, instructions="Good films have 1, and bad ones 0.")
    make([{"text": "Wow", "label": "5 stars"}, *ROWS])


def test_the_encoding_is_also_that_of_the_instructions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("texts.csv").write_text("text,label\nWow,good\n")
    Path("how.txt").write_text("Bądź", encoding="iso-8859-2")
    flags = ["--instructions", "how.txt", "--encoding", "iso-8859-2"]
    assert main(["annotate", "--input", "texts.csv", "--output", "page.html", *flags]) == 0
    assert ">Bądź<" in Path("page.html").read_text(encoding="utf-8")


def test_the_guide(tmp_path, monkeypatch, saved_model, open_page):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(saved_model, "my-model")
    with open("texts.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text", "label"], *(row.values() for row in ROWS)])
    blocks = [block.strip().splitlines() for block in re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)]
    pages, (studying,), (drawing,) = ([shlex.split(line)[1:] for line in block] for block in blocks)
    assert list(map(main, pages)) == [0, 0]
    marks = {"Ana": [1, 2], "Bo": [1, 3], "Cy": [0]}
    for name, indices in marks.items():
        for kind in ("why", "why-rather"):
            page = open_page(tmp_path / f"{kind}.html")
            page.fill("#name", name)
            for _ in ROWS:
                for index in indices:
                    word(page, index).click()
                page.click("#next")
            assert "last text" in page.inner_text("#message")
            downloaded(page, tmp_path / "marks")
    assert (main(studying), main(drawing)) == (0, 0)
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")

    def results():
        return json.loads(Path("study/results.json").read_text())

    def flat(name):
        return [index in marks[name] for row in load_rationales("marks") for index in range(len(row["words"]))]

    kappas = {x["annotator"]: x["estimate"] for x in results()["annotators"] if x["human"] == "contrastive"}
    assert kappas["Ana"] == pytest.approx(cohen_kappa_score(flat("Ana") * 2, flat("Bo") + flat("Cy")), abs=1e-5)
    assert kappas["Cy"] < 0 < kappas["Bo"]
    assert {x["n"] for x in results()["agreement"] if x["label"] is None} == {len(ROWS)}
    assert "Each annotator against the rest" in open_page(tmp_path / "study/report.html").inner_text("body")

    explain, code = tiny.explainer(), re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)[-1]
    with open("captum.jsonl", "w") as file:
        for row in ROWS:
            exec(
                code,
                scope := {
                    "text": row["text"],
                    "captum": captum,
                    "model": explain.model,
                    "tokenizer": explain.tokenizer,
                },
            )
            print(json.dumps(scope["row"]), file=file)
    assert main([*studying, "--without-annotator", "Cy", "--scores", "captum=captum.jsonl"]) == 0
    assert {x["annotator"] for x in results()["annotators"]} == {"Ana", "Bo"}
    assert {x["measure"] for x in results()["methods"] if x["method"] == "captum"} >= {"deletion area", "kappa, marks"}
