"""What a report opens with, and the way from there to an error and its cause."""

import shlex

import known
import numpy as np
import pandas as pd
import pytest

from hf_contrastive import diagnose
from hf_contrastive.cli import main
from hf_contrastive.diagnosis.rates import paired
from hf_contrastive.diagnosis.regressions import regressions


def test_a_class_that_got_worse_is_first_whatever_the_overall_score_did(tmp_path):
    rows = known.rows(planted="w0")
    for row in rows[:150]:
        row["text"] += {"bad": " zorp", "good": " blick", "odd": ""}[row["label"]]
    models = {"old": known.function(zorp=(0, 0, 3)), "new": known.function(blick=(0, 0, 3))}
    results = diagnose(models, rows, tmp_path, examined=0, cues=1)
    assert [(x["model"], x["label"], x["group"], x["estimate"]) for x in results["regressions"]] == [
        ("new", "good", None, -0.5)
    ]
    assert results["findings"][0].startswith("new is clearly worse than old on texts labelled “good”: 50% of 100")
    assert "not clearly better or worse" in results["findings"][0]


def test_many_classes_raise_no_more_alarms():
    draw, alarms = np.random.default_rng(0), 0
    same = paired([True], [True]) | {"model": "b", "baseline": "a", "group": None}
    for _ in range(200):
        counts = draw.poisson(10, (30, 2)).tolist()
        alarms += bool(
            regressions([same | {"label": str(i), "fixed": a, "broken": b} for i, (a, b) in enumerate(counts)])
        )
    assert alarms <= 10


def test_swapped_labels_are_worse_than_guessing(tmp_path):
    results = diagnose(known.function(), known.rows(60), tmp_path, labels=["good", "odd", "bad"], cues=1)
    assert "worse than guessing" in results["findings"][0] and "--labels" in results["finding_details"][0]["command"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Many faults at once."""
    path, rows = tmp_path_factory.mktemp("many") / "my diagnosis", known.rows(150, mislabelled=range(1, 150, 11))
    known.model(zorp=(0, 3, 0), w7=(0, 0, 3)).save_pretrained(path.with_name("model"))
    for name, listed in {"test": rows, "train": known.rows(300, mislabelled=range(2, 300, 20))[100:]}.items():
        path.with_name(f"{name}.csv").write_text("text,label,site\n" + "\n".join(",".join(x.values()) for x in listed))
    names = {"train": path.with_name("train.csv"), "group_column": "site", "examined": 4, "cues": 3}
    return path, diagnose(path.with_name("model"), path.with_name("test.csv"), path, **names)


def test_five_findings_with_the_largest_first(folder, open_page):
    results, page = folder[1], open_page(folder[0] / "report.html")
    details = results["finding_details"]
    assert len(details) > 5 and [x["text"] for x in details[:5]] == results["findings"]
    shares = [x["count"] / x["n"] for x in details[:5]]
    assert shares == sorted(shares, reverse=True)
    assert page.locator("#findings li").count() == 5 and page.locator("#further li").count() == len(details) - 5
    assert all(page.eval_on_selector_all("a", "links => links.map(a => !!document.querySelector(a.hash))"))


def test_a_suggested_command_runs_as_it_is_shown(folder, open_page, capsys):
    commands = open_page(folder[0] / "report.html").locator(".command").all_inner_texts()
    command = next(x for x in commands if x.startswith("hf-contrastive diagnose") and "--corrections" in x)
    path = folder[0] / "labels.csv"
    pd.read_csv(path).assign(drop="no").to_csv(path, index=False)
    assert main([*shlex.split(command)[1:], "--output", str(folder[0].with_name("again"))]) == 0
    assert "150 test rows are in doubt" in str(folder[1]["finding_details"])
    assert "150 test rows are in doubt" not in (folder[0].with_name("again") / "results.json").read_text()
    assert "hf-contrastive train" in (printed := capsys.readouterr().out) and "{output}" not in printed


def test_from_a_cell_to_an_error_and_its_cue_by_keyboard_on_a_phone(folder, open_page):
    page = open_page(folder[0] / "report.html", viewport={"width": 360, "height": 700})

    def follow(link):
        link.focus()
        page.keyboard.press("Enter")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        return page.locator(".pane:visible h3").inner_text()

    assert follow(page.get_by_label("bad predicted as good")) == "bad predicted as good"
    error = page.locator(".case:visible").first
    assert follow(error.get_by_role("link", name="Error 1")) == "bad predicted as good"
    assert error.locator(".remark").inner_text().startswith("Confirmed: Without “zorp”")
    assert error.locator("del").inner_text().strip() == "zorp"
    assert error.locator(".rows p b").all_inner_texts() == ["zorp"] * 5
    assert follow(error.get_by_role("link", name="zorp")) == "The cue “zorp”"
    page.go_back()
    page.reload()
    assert page.locator(".case:target:visible h4").inner_text() == "Error 1"
