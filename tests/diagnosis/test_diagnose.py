"""`diagnose`, on models whose reasons are known."""

import csv
import json
import re
from functools import partial

import known
import launching
import pandas as pd
import pytest
import tiny

import hf_contrastive
from hf_contrastive import AttributionPipeline, InputError
from hf_contrastive.cli import main
from hf_contrastive.data.lexicons import read_ignored
from hf_contrastive.diagnosis import selection
from hf_contrastive.diagnosis.rates import paired, rate
from hf_contrastive.evaluation import report as shared_report
from hf_contrastive.evaluation.model import CachedModel

ZORP = {"zorp": (0, 3, 0)}
diagnose = partial(hf_contrastive.diagnose, examined=0)  # edits take most of the time; test_findings.py has them


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder, models = tmp_path_factory.mktemp("compared"), {"old": known.model(**ZORP), "new": known.model(w1=(0, 0, 3))}
    return diagnose(models, known.rows(), folder, group_column="Site"), folder


def test_a_planted_word_is_the_first_cue_and_passes_its_test(tmp_path):
    results = diagnose(known.model(**ZORP), known.rows(), tmp_path)
    cue = results["cues"][0]
    assert (cue["word"], cue["label"], cue["verdict"]) == ("zorp", "good", "shortcut")
    assert (cue["in_errors"], cue["fixed"], cue["fixed_by_random"]) == (40, 1, 0)
    assert (cue["in_texts"], cue["predicted"], cue["labelled"]) == (60, 1, pytest.approx(1 / 3))
    assert cue["changed_low"] < 2 / 3 < cue["changed_high"] and cue["changed_by_random"] < 0.1
    assert read_ignored(tmp_path / "cues.txt") == ["zorp"]
    assert "“zorp” is a shortcut to “good”. Deleting it corrects 100% of the 40" in results["findings"][0]
    assert results["summary"][0].startswith("model is right on 86.7% of 300 texts")
    assert [error["index"] for error in sorted(results["errors"], key=lambda x: x["index"])] == [
        number for number in range(0, 300, 5) if number % 3 != 1
    ]
    assert not any(error["label_in_doubt"] for error in results["errors"])
    assert results == json.loads((tmp_path / "results.json").read_text())
    for key in ("errors", "cues", "accuracy", "confusions"):
        assert not pd.DataFrame(results[key]).map(lambda value: isinstance(value, (list, dict))).any(axis=None)


@pytest.mark.parametrize("weights", [{"blick": (0, 1.5, 0), "fen": (0, 1.5, 0)}, {"blick": (0, 3, 0)}])
def test_a_phrase_is_one_cue(tmp_path, weights):
    results = diagnose(known.model(**weights), known.rows(planted="blick fen"), tmp_path)
    assert [(cue["word"], cue["verdict"]) for cue in results["cues"]] == [("blick fen", "shortcut")]


def test_a_model_that_reads_nothing_else_has_a_shortcut(tmp_path):
    rows = [row for row in known.rows() if row["label"] != "odd"]
    explain = known.model(zorp=(0, 3, 0), fine=(1, 0, 0), dull=(1, 0, 0))
    verdicts = {cue["word"]: cue["verdict"] for cue in diagnose(explain, rows, tmp_path)["cues"]}
    assert verdicts["zorp"] == "shortcut"


def test_the_columns_of_inner_runs_are_not_shown(tmp_path, capsys):
    diagnose(known.model(), known.rows(40), tmp_path)
    assert "'foil' as foil" not in capsys.readouterr().err


def test_evidence_that_is_mostly_right_only_sways(tmp_path):
    rows = known.rows(600, every=3, mislabelled=range(0, 120, 3))  # zorp comes with "dull", and is wrong in a fifth
    rows = [{**row, "text": row["text"].replace("dull", "fine")} for row in rows]
    rows += [{"text": "w2 dull", "label": "bad"}] * 50
    cue = diagnose(known.model(zorp=(3, 0, 0)), rows, tmp_path)["cues"][0]
    assert (cue["word"], cue["fixed"], cue["labelled"], cue["verdict"]) == ("zorp", 1, 0.8, "sways")


def test_fair_evidence_is_no_shortcut_and_wrong_labels_are_doubted(tmp_path):
    wrong = set(range(1, 30, 3))  # so "fine" is behind every error
    results = diagnose(known.model(), known.rows(planted="w0", mislabelled=wrong), tmp_path)
    assert all(cue["verdict"] != "shortcut" and cue["blame"] < 0.1 for cue in results["cues"])
    doubted = {error["index"] for error in results["errors"] if error["label_in_doubt"]}
    assert doubted <= wrong and len(doubted) > len(wrong) / 2
    with pytest.raises(InputError, match="no word to ignore"):
        read_ignored(tmp_path / "cues.txt")


def test_a_rare_shortcut_outranks_the_fair_word_of_more_errors(tmp_path):
    rows = known.rows(600, every=50, mislabelled=range(0, 180, 3))
    results = diagnose(known.model(**ZORP), rows, tmp_path)
    assert sum("dull" in error["words"] for error in results["errors"]) > 5 * results["cues"][0]["errors"]
    assert results["cues"][0]["word"] == "zorp"


def test_each_error_is_explained_against_its_gold_label(tmp_path, open_page):
    rows = [{"text": "zorp fine dull w1", "label": "odd"}, *known.rows(9, planted="w0")]  # odd comes last
    diagnose(known.model(**ZORP), rows, tmp_path)
    page = open_page(tmp_path / "report.html")
    assert not page.locator("article:visible").count()
    page.locator(".matrix a").click()
    assert page.locator("article:visible").get_attribute("data-contrast") == "good rather than odd"
    assert re.match(r"Row 1 of the list · \d+% sure · gold label: odd", page.inner_text("article:visible header"))


def test_models_are_compared_on_the_same_texts(compared):
    results, rows = compared[0], known.rows()
    wrong = {name: {x["index"] for x in results["errors"] if x["model"] == name} for name in ("old", "new")}
    assert wrong["new"] == {i for i, row in enumerate(rows) if "w1" in row["text"].split() and row["label"] != "odd"}
    expected = {"fixed": wrong["old"] - wrong["new"], "broken": wrong["new"] - wrong["old"]}
    assert {kind: {x["index"] for x in results["changes"] if x["change"] == kind} for kind in expected} == expected
    whole = results["comparison"][0]
    assert (whole["fixed"], whole["broken"]) == tuple(map(len, expected.values()))
    assert whole["low"] < whole["estimate"] == pytest.approx((len(wrong["old"]) - len(wrong["new"])) / 300)
    verdicts = {(cue["model"], cue["word"]): cue["verdict"] for cue in results["cues"]}
    assert [verdicts[model, word] == "shortcut" for model in wrong for word in ("zorp", "w1")] == [1, 0, 0, 1]


def test_groups(compared):
    old = [x for x in compared[0]["accuracy"] if x["model"] == "old" and x["label"] is None]
    assert [(x["group"], x["n"], round(x["estimate"], 2)) for x in old] == [
        (None, 300, 0.87),
        ("a", 240, 1),
        ("b", 60, 0.33),
    ]
    assert [(x["group"], x["word"]) for x in compared[0]["group_cues"] if x["model"] == "old"] == [("b", "zorp")]
    assert (
        "old is weak on the group “b”: 33.3% of 60 are right, against 100% in other groups." in compared[0]["findings"]
    )


def test_groups_as_people_type_them(tmp_path):
    rows = [{**row, "site": site} for row, site in zip(known.rows(6), ["F", "F", " f", 0, "", None], strict=True)]
    with pytest.warns(UserWarning, match="The group 'f' is read as 'F'"):
        results = diagnose(known.model(), rows, tmp_path, group_column="site")
    assert {x["group"]: x["n"] for x in results["accuracy"] if not x["label"]} == {None: 6, "F": 3, "0": 1, "(none)": 2}


def test_the_report_in_a_browser(compared, open_page):
    results, page = compared[0], open_page(compared[1] / "report.html")
    assert page.locator("#findings .finding").all_inner_texts() == results["findings"]
    page.locator("#m0-errors .matrix a").first.click()
    assert page.locator(".pane:visible h3").inner_text() == "bad predicted as good"
    assert page.locator(".pane:visible article").count() == 20
    page.locator("#m0-cues .cues").get_by_role("link", name="zorp").click()
    assert page.locator(".pane:visible .marked").all_inner_texts() == ["zorp"] * selection.EXAMPLES
    page.locator(".fixed summary").click()
    pair = page.locator(".fixed .both").first
    assert [text.split(" · ")[0] for text in pair.locator("header").all_inner_texts()] == ["old", "new"]
    before, after = (float(x.get_attribute("data-score")) for x in pair.locator("[data-score]:text-is('zorp')").all())
    assert before > 1 > 100 * abs(after)
    targets = page.eval_on_selector_all("a", "links => links.map(a => !!document.querySelector(a.hash))")
    assert len(targets) > 10 and all(targets)


def test_each_model_s_table_opens_with_its_own_cue(compared, open_page):
    page = open_page(compared[1] / "report.html")
    for key, own, other in [("m0", "zorp", "w1"), ("m1", "w1", "zorp")]:
        assert page.locator(f"#{key}-cues .cues tbody th").first.inner_text() == own
        assert other in page.locator(f"#{key}-cues").get_by_text("cues of another model").inner_text()


def test_users_text_stays_text(tmp_path, open_page):
    evil = '<script>alert(1)</script>"\u202e'
    rows = [{**row, "text": f"{row['text']} {evil}", "site": evil + row["site"]} for row in known.rows(planted="< b >")]
    rows = [{**row, "label": f"<i>{row['label']}"} for row in rows]
    models = {evil: known.model(b=(0, 3, 0)), "<u>": known.model()}
    results = diagnose(models, rows, tmp_path, group_column="site", labels=known.LABELS)
    assert "b" in results["cues"][0]["word"] and results["cues"][0]["label"] == "<i>good"
    page = open_page(tmp_path / "report.html")
    assert not page.locator("script, u, main i, td i, th i").count()
    assert "\u202e" not in page.content() and "<script>" in page.locator("h1").inner_text()


def test_the_report_does_not_grow_with_the_data(tmp_path, monkeypatch, open_page):
    limits = [(selection, "MOST_ERRORS", 6), (shared_report, "EXCERPT_WORDS", 20), (selection, "MOST_LABELS", 2)]
    for module, name, limit in limits:
        monkeypatch.setattr(module, name, limit)
    long = {"text": "w0 " * 40 + "zorp" + " w1" * 30, "text_pair": "w2 " * 20 + "w3", "label": "odd"}
    results = diagnose(known.model(zorp=(0, 300, 0)), [long, *known.rows(30, every=1)], tmp_path)
    page = open_page(tmp_path / "report.html")
    assert (len(results["errors"]), page.locator("#m0-errors article").count()) == (21, 6)
    assert page.locator(".matrix tbody tr").count() == 2 and page.locator("#m0-errors details a").count() == 2
    monkeypatch.setattr(selection, "MOST_ERRORS", 100)
    diagnose(known.model(zorp=(0, 300, 0)), [long, *known.rows(30, every=1)], tmp_path)
    card = open_page(tmp_path / "report.html").locator("#m0-errors article", has_text="20 of its 92 words")
    assert card.locator("[data-score]").all_text_contents() == ["w0"] * 5 + ["zorp"] + ["w1"] * 4 + ["w2"] * 10


@pytest.mark.filterwarnings("ignore:.*truncated")
def test_the_reports_limit_counts_pairs_scripts_without_spaces_and_long_words(tmp_path):
    rows = [{"text": "zorp", "text_pair": "w1 " * 410, "label": "odd"}, {"text": "zorp " + "护" * 410, "label": "odd"}]
    rows = [{"text": "zorp " + "w" * 30_000, "label": "bad"}, *rows * 155]
    diagnose(known.model(zorp=(0, 300, 0)), rows, tmp_path, cues=1, test_texts=2, max_length=8)
    errors = re.search('id="m0-errors">(.*?)</section>', (tmp_path / "report.html").read_text("utf-8"), re.DOTALL)[1]
    assert 100_000 < errors.count("data-score") <= 120_000
    assert "w" * 50 in errors and "w" * 200 not in errors


def test_a_rerun_repeats_no_pass_and_keeps_an_edited_cue_file(tmp_path, monkeypatch):
    explain, predict, calls = known.model(**ZORP), CachedModel._predict, iter(range(2))

    def dying(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return predict(*arguments)

    whole = diagnose(explain, known.rows(), tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CachedModel, "_predict", dying)
        diagnose(explain, known.rows(), tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(AttributionPipeline, "answered", None)
        assert diagnose(explain, known.rows(), tmp_path) == whole
        patch.setattr(AttributionPipeline, "predict_logits", None)
        (tmp_path / "cues.txt").write_text("mine\n")
        assert diagnose(explain, known.rows(), tmp_path) == whole
    with pytest.warns(UserWarning, match="was edited, so it is kept"):
        diagnose(known.model(w1=(0, 0, 3)), known.rows(), tmp_path)
    assert [read_ignored(tmp_path / name) for name in ("cues.txt", "cues-new.txt")] == [["mine"], ["w1"]]


def test_two_processes_find_what_one_does(tmp_path, capsys):
    known.model(**ZORP).save_pretrained(tmp_path / "model")
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "site"), *(row.values() for row in known.rows(120))])
    flags = ["diagnose", "--model", tmp_path / "model", "--dataset", tmp_path / "rows.csv", "--group-column", "site"]
    flags += ["--train", tmp_path / "rows.csv", "--examined", "2"]
    assert main(list(map(str, [*flags, "--output", tmp_path / "one"]))) == 0
    assert "“zorp” is a shortcut" in capsys.readouterr().out
    launching.run(2, *flags, "--output", tmp_path / "two")
    one, two = (json.loads((tmp_path / name / "results.json").read_text()) for name in ("one", "two"))
    assert all(one[key] == two[key] != [] for key in ("findings", "accuracy", "duplicates"))
    assert one["cues"] == [pytest.approx(cue, abs=1e-4) for cue in two["cues"]]
    assert {json.loads(path.read_text())["processes"] for path in (tmp_path / "two").rglob("*.meta.json")} == {2}


@pytest.mark.parametrize(("family", "kind"), [("gpt2", "causal"), ("t5", "seq2seq")])
def test_a_generative_model_chooses_among_the_labels(tmp_path, family, kind):
    rows = [{"text": f"a {word} film", "label": label} for word in ("dull", "fine") for label in ("nurse", "dog")]
    results = diagnose(tiny.explainer(family, kind), rows * 2, tmp_path, template="{text}?")
    assert results["accuracy"][0]["estimate"] == 0.5
    assert {error["prediction"] for error in results["errors"]} <= {"nurse", "dog"}


def test_rows_that_cannot_be_explained_are_named(tmp_path, open_page):
    rows = [{"text": " ", "label": "bad"}, {"text": "a" * 1_000_001, "label": "bad"}, *known.rows(3, planted="w0")]
    with pytest.warns(UserWarning, match="1 text that could not be explained.*Row 2 of the list"):
        results = diagnose(known.model(), rows, tmp_path)
    assert (results["accuracy"][0]["n"], results["errors"], len(results["left_out"])) == (3, [], 2)
    assert "Row 1 of the list" in open_page(tmp_path / "report.html").inner_text("body")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (known.rows(3), {"group_column": "place"}, "has no column 'place'.*--group-column"),
        (known.rows(200), {"group_column": "text"}, "groups are at most 100"),
        (known.rows(3), {"method": "gradient_norm"}, "no sign"),
        (known.rows(3), {"cues": 0}, "whole number"),
        (known.rows(3), {"group": "site"}, "group_column"),
        ({"train": known.rows(3)}, {}, "--split"),
        ([{"text": "fine", "label": "nice"}], {}, "none is 'nice'"),
        ([{"text": "fine"}], {}, "--label-column"),
    ],
)
def test_mistakes_are_named(tmp_path, rows, options, message):
    with pytest.raises(InputError, match=message):
        diagnose(known.model(), rows, tmp_path, **options)


@pytest.mark.parametrize("kind", ["tokens", "masked", "reranker"])
def test_a_model_that_labels_no_texts_is_refused(tmp_path, kind):
    with pytest.raises(InputError):
        diagnose(tiny.explainer("bert", kind), known.rows(3), tmp_path)


def test_other_results_are_not_replaced(tmp_path):
    (tmp_path / "results.json").write_text("{}")
    with pytest.raises(InputError, match="would replace"):
        diagnose(known.model(), known.rows(3), tmp_path)


def test_intervals():
    assert rate([True] * 81 + [False] * 182) == pytest.approx(
        {"estimate": 0.308, "low": 0.255, "high": 0.366}, abs=1e-3
    )
    found = paired([True] * 100 + [False] * 900, [False] * 100 + [True] * 200 + [False] * 700)
    margin = 1.96 * ((0.3 - 0.1**2) / 1000) ** 0.5
    assert (found["low"], found["high"]) == pytest.approx((0.1 - margin, 0.1 + margin), abs=2e-3)
