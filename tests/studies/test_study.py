"""`train` and `study` end to end on tiny models, and each figure against the public scoring functions."""

import json
import sys

import numpy as np
import pytest
import tiny
import upstream
from datasets import load_dataset
from scipy import stats

from hf_contrastive import AttributionPipeline, InputError, faithfulness, scoring, study
from hf_contrastive.cli import main
from hf_contrastive.data.votes import with_rationales
from hf_contrastive.display.templating import macro
from hf_contrastive.scoring.estimates import kappa_by_chance, kappa_of
from hf_contrastive.studies.answer import answer
from hf_contrastive.studies.sections import SECTIONS
from hf_contrastive.studies.tables import table_of

LABELS = ["psychologist", "surgeon", "nurse", "dentist", "physician"]
PLAIN = [{"text": text, "label": label} for label, text in upstream.BIOS.items()]


@pytest.fixture(scope="module")
def explain():
    return tiny.explainer(built=tiny.model(id2label=dict(enumerate(name.title() for name in reversed(LABELS)))))


@pytest.fixture
def explained(monkeypatch):
    """Every input that any pipeline explains."""
    jobs, answered = [], AttributionPipeline.answered
    monkeypatch.setattr(
        AttributionPipeline, "answered", lambda self, given: jobs.extend(given) or answered(self, given)
    )
    return jobs


def one(records, **keys):
    (found,) = (record for record in records if keys.items() <= record.items())
    return found


def near(value):
    return pytest.approx(value, abs=1e-4)


def test_both_commands_on_all_three_kinds(invented_data, tmp_path, open_page):
    models = []
    for family, kind in [("roberta", "classifier"), ("gpt2", "causal"), ("t5", "seq2seq")]:
        tiny.explainer(family, kind).save_pretrained(tmp_path / "base" / family)
        flags = ["--output", str(tmp_path / family), "--epochs", "1", "--learning-rate", "1e-4"]
        assert main(["train", "--model", str(tmp_path / "base" / family), "--dataset", "medical_bios", *flags]) == 0
        models += ["--model", str(tmp_path / family)]
    assert (
        main(
            [
                "study",
                *models,
                "--dataset",
                "medical_bios",
                "--output",
                str(tmp_path / "study"),
                "--faithfulness-texts",
                "2",
            ]
        )
        == 0
    )
    results = json.loads((tmp_path / "study" / "results.json").read_text())
    for family in ("roberta", "gpt2", "t5"):
        trained = json.loads((tmp_path / family / "training.json").read_text())
        assert one(results["classification"], model=family, measure="macro-F1")["estimate"] == near(trained["macro_f1"])
    assert len(results["agreement"]) == 3 * 3 * 2 * 4 * 6  # models, methods, modes, pairings, and classes with "all"
    assert all(
        {"low", "high", "random"} <= record.keys()
        for key in ("agreement", "sources", "human_agreement")
        for record in results[key]
    )
    assert "bedside care" not in json.dumps(results)

    page = open_page(tmp_path / "study" / "report.html")
    assert page.locator("h1 + #answer").inner_text() == results["answer"]
    plotted = [key for key, section in SECTIONS.items() if section.axis and key != "annotators"]  # none is named
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == len(plotted)
    assert sorted(path.stem for path in (tmp_path / "study" / "figures").iterdir()) == sorted(plotted)
    card = page.locator("#examples article").first
    assert [card.locator(f"[data-view={view}] .marked").count() for view in ("target", "foil", "contrastive")] == [
        3,
        0,
        1,
    ]
    page.locator("#confusions summary").first.click()
    assert page.locator("#confusions article").first.is_visible()


def test_figures_equal_those_of_the_public_functions(invented_data, explain, tmp_path):
    results = study(explain, "medical_bios", tmp_path, methods=["lrp"], stop_words=["care"])
    bios = load_dataset("medical_bios", "rationales", split="test")
    for mode, rows in [("gold", bios), ("predicted", bios.remove_columns(["target", "foil"]))]:
        found = list(explain(rows, pooling="max"))
        for human, masks in [("non-contrastive", bios["rationales"]), ("contrastive", bios["contrastive_rationales"])]:
            sides = {view: ([e["scores"][view] for e in found], masks) for view in ("contrastive", "target")}
            for name, view in [("contrastive", "contrastive"), ("non-contrastive", "target")]:
                record = one(results["agreement"], mode=mode, human=human, explanation=name, label=None)
                expected = scoring.confidence_interval("kappa", *sides[view])
                assert {key: record[key] for key in expected} == near(expected)
                nurse = one(results["agreement"], mode=mode, human=human, explanation=name, label="nurse")
                assert nurse["estimate"] == near(scoring.rationale_agreement(*(x[:1] for x in sides[view]))["kappa"])
            expected = scoring.paired_difference("kappa", *sides.values())
            assert {key: one(results["differences"], mode=mode, human=human)[key] for key in expected} == near(expected)
    within = scoring.agreement_within(bios["annotations"], bios["words"], ["care"])["kappa"]
    assert one(results["human_agreement"], between="non-contrastive annotators", label=None)["estimate"] == near(within)
    assert one(results["human_rationales"], human="contrastive", measure="length")["estimate"] == 1

    found = explain(PLAIN * 2, pooling="max")
    area = one(results["methods"], method="lrp", measure="deletion area")["estimate"]
    assert area == near(faithfulness(explain, found)["deletion_area"])
    alike = [stats.spearmanr(*(e["token_scores"][view][1:-1] for view in ("target", "contrastive")))[0] for e in found]
    assert one(results["contrast"], measure="spearman")["estimate"] == near(np.mean(alike))
    gaps = [e["probabilities"]["target"] - e["probabilities"]["foil"] for e in found]
    linked = stats.spearmanr(np.round(gaps, 4), alike).statistic
    assert one(results["contrast"], measure="confidence and spearman")["estimate"] == near(linked)
    shes = sum(e["words"][0] == "She" and scoring.top_k(e["scores"]["target"], 5)[0] for e in found)
    assert one(results["gender"], gender="female", explanation="non-contrastive", label=None)["estimate"] == near(
        shes / 50
    )
    wrong = [(row["label"], e["prediction"].lower()) for row, e in zip(PLAIN * 2, found, strict=True)]
    assert {(r["label"], r["prediction"]) for r in results["confusions"]} == {(a, b) for a, b in wrong if a != b}
    first = results["confusions"][0]
    tipped = explain(upstream.BIOS[first["label"]], target=first["prediction"], foil=first["label"], pooling="max")
    assert first["words"][tipped["words"][np.argmax(tipped["scores"]["contrastive"][:-1])].lower()] == 2


def test_a_rerun_costs_only_what_is_new(explain, tmp_path, explained, monkeypatch):
    options = {"methods": ["lrp"], "labels": None}
    first = study(explain, PLAIN, tmp_path, limit=3, **options)
    assert one(first["contrast"], measure="spearman")["n"] == 3
    explained.clear()
    with monkeypatch.context() as patch:
        patch.setattr("hf_contrastive.backends.torch_model.runner.Runner._run", None)
        assert study(explain, PLAIN, tmp_path, limit=3, **options) == first
    study(explain, PLAIN, tmp_path, **options)
    assert sum(job.example.target is None for job in explained) == 2
    explained.clear()
    study({"old": explain, "new": tiny.explainer("gpt2", "causal")}, PLAIN, tmp_path, **options)
    assert {job.options.labels for job in explained} == {tuple(f" {label}" for label in sorted(LABELS))}


def test_gaze_and_both_sentiment_sets(invented_data, tmp_path):
    explain = tiny.explainer(built=tiny.model(id2label={0: "good", 1: "bad"}))
    with pytest.raises(InputError, match=r"none is 'negative'.*--labels"):
        study(explain, "sentiment_rationales", tmp_path)
    results = study(explain, "sentiment_rationales", tmp_path, labels=["bad", "good"], methods=["lrp"], limit=1)
    assert [sum(record["set"] == name for record in results["sources"]) for name in ("SST-2", "DynaSent")] == [6, 3]
    gaze = one(results["sources"], between="annotation and gaze")
    assert (gaze["estimate"], gaze["n"]) == (1, 2)


def test_parts_of_speech(invented_data, explain, tmp_path):
    pytest.importorskip("en_core_web_sm")
    results = study(explain, "medical_bios", tmp_path, methods=["lrp"])
    assert one(results["parts_of_speech"], source="all words", tag="PUNCT")["estimate"] == near(5 / 37)
    assert one(results["parts_of_speech"], source="people", setting="contrastive", tag="PUNCT")["estimate"] == 0


def test_a_users_file_with_markup_and_what_it_lacks(tmp_path, open_page, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    names = ["<b>$x^$", "_<img src=x>"]
    lines = [f'A <i>dull</i> film {i};{names[i % 2]};"[[5, 9]]"' for i in range(4)]
    (tmp_path / "mine.csv").write_text("\n".join(["Review;Class;Spans", *lines]))
    (tmp_path / "words.csv").write_text("word,gender\nfilm,m\ndull,n\n")
    explain = tiny.explainer(built=tiny.model(id2label=dict(enumerate(names))))
    results = study({"<u>": explain}, tmp_path / "mine.csv", tmp_path / "out", gender_lexicon=tmp_path / "words.csv")
    assert {record["gender"] for record in results["gender"]} == {"male"}
    page = open_page(tmp_path / "out" / "report.html")
    assert page.locator("#examples .marked").all_inner_texts() == ["dull"] * 3
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert not page.locator("u, dd i").count()
    for need in ("two or more annotators", "spacy download", "contrastive_rationales", "gaze"):
        assert need in page.locator("#left_out").inner_text()


def test_nothing_of_the_users_is_replaced(explain, tmp_path):
    options = {"methods": ["lrp"], "faithfulness_texts": 0}
    (tmp_path / "mine/explanations").mkdir(parents=True)
    (tmp_path / "mine/report.html").write_text("mine")
    with pytest.raises(InputError, match="would replace"):
        study(explain, PLAIN, tmp_path / "mine", **options)

    folder, edited = tmp_path / "study", ["tables/classification.tex", "figures/agreement.svg"]
    study(explain, [row | {"spans": [[0, 3]]} for row in PLAIN], folder, **options)
    for name in edited:
        (folder / name).write_text("for my paper")
    with pytest.warns(UserWarning, match="was edited"):
        study(explain, PLAIN, folder, **options)
    kept = [path for path in (folder / ".earlier").rglob("*") if path.is_file()]
    assert [path.read_text() for path in kept] == ["for my paper"] * 2
    assert "tabular" in (folder / edited[0]).read_text() and not list(folder.glob("[ft]*/agreement.*"))


def test_the_encoding_is_also_that_of_a_word_list(explain, tmp_path):
    (tmp_path / "texts.csv").write_text("text,label\nOna żyje,nurse\nOn,surgeon\n", encoding="cp1250")
    (tmp_path / "words.csv").write_text("word,gender\nżyje,female\n", encoding="cp1250")
    options = {"methods": ["lrp"], "faithfulness_texts": 0, "gender_lexicon": tmp_path / "words.csv"}
    results = study(explain, tmp_path / "texts.csv", tmp_path / "out", encoding="cp1250", **options)
    assert one(results["gender"], explanation="contrastive", label="nurse")["estimate"] == 0.5


def test_without_rationales(explain, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="would replace"):
        study(explain, PLAIN, tmp_path)
    results = study(explain, PLAIN, tmp_path / "new", methods=["lrp"])
    assert results["answer"].startswith("This run cannot say")
    assert (results["agreement"], len(results["classification"])) == ([], 7)


@pytest.mark.parametrize(
    ("given", "words", "votes"),
    [
        ([{"rationales": [0, 1, 0]}], 3, [[0, 1, 0]]),
        ([{"rationale": [0, 1, 0, 0]}], 4, [[0, 1, 0, 0]]),
        ([{"annotations": [[0, 1], [1, 1]], "words": ["dull", "film"]}], 2, [[0, 1], [1, 1]]),
        ([{"spans": [[2, 6], [11, 12]]}], 4, [[0, 1, 0, 1]]),
        ([{"spans": [[{"start": 2, "end": 6}], []]}], 4, [[0, 1, 0, 0], [0, 0, 0, 0]]),
        ([{"spans": [], "annotator": "a"}, {"spans": [[0, 1]], "annotator": "b"}], 4, [[0, 0, 0, 0], [1, 0, 0, 0]]),
    ],
)
def test_forms_of_rationales(given, words, votes):
    (row,) = with_rationales([{"text": "A dull film.", "label": "bad", "row": "Row 1", **own} for own in given])
    assert (len(row["words"]), row["votes"]) == (words, {"non-contrastive": votes})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rationales": [1]}, "1 values for 4 words"),
        ({"rationales": [0, 2, 0]}, "0 or 1"),
        ({"spans": [[5, 50]]}, "0 to 12"),
    ],
)
def test_rationales_that_do_not_fit(given, message):
    with pytest.raises(InputError, match=f"Row 7: .*{message}"):
        with_rationales([{"text": "A dull film.", "label": "bad", "row": "Row 7", **given}])


def test_the_random_baseline_is_the_mean_of_random_rankings():
    random, masks = np.random.default_rng(0), [np.array([1, 1, 1, 0]), np.array([1, 0, 0, 0, 0, 0, 0])]
    drawn = [kappa_of((random.permutation(mask), mask) for mask in masks).value for _ in range(3000)]
    assert kappa_by_chance(kappa_of(zip(masks, masks, strict=True))) == pytest.approx(np.mean(drawn), abs=0.02)
    assert np.mean(drawn) > 0.3


@pytest.mark.parametrize(
    ("lows", "verdict"), [([1, 1, -1], "Yes."), ([1, 1, -9], "Not in general."), ([-1, -9], "No.")]
)
def test_the_answer(lows, verdict):
    assert answer([{"low": low, "estimate": low + 1, "high": low + 2} for low in lows]).startswith(verdict)


def test_a_table_gives_each_figure_its_own_number_of_texts():
    sizes = [("lrp", "deletion area", 50), ("lrp", "kappa", 736), ("random", "deletion area", 40)]
    records = [{"model": "m", "method": method, "measure": name, "n": n, "estimate": 1} for method, name, n in sizes]
    table = macro("studies/templates/sections.html", "records_table")(table_of(SECTIONS["methods"], records))
    assert "<td>1.000<small>50 texts</small></td><td>1.000<small>736 texts</small></td>" in table
    assert "<th>random<small>40 texts</small></th><td>1.000</td>" in table


def test_what_the_data_cannot_tell_and_two_classes(tmp_path):
    assert answer([{"estimate": 0.1, "low": -0.1, "high": 0.3}] * 3).startswith("These data cannot tell.")
    two = tiny.explainer(built=tiny.model(id2label={0: "nurse", 1: "surgeon"}))
    with pytest.warns(UserWarning, match="without a text"):
        results = study(
            two, [*PLAIN, {"text": "\u200b", "label": "nurse"}], tmp_path, method="lrp", faithfulness_texts=0
        )
    assert "two classes the contrast adds little" in results["remarks"][0]
    assert (results["labels"], results["settings"]["methods"]) == (["nurse", "surgeon"], ["lrp"])
    assert f"Row {len(PLAIN) + 1} of the list" in results["left_out"][0]
    assert results["left_out"][1].startswith(
        f"{len(PLAIN) - 2} test texts are left out, as model has no label 'dentist'"
    )
    assert (tmp_path / "tables/classification.csv").read_text(encoding="utf-8-sig").startswith("model,label,n")


def test_one_label_for_data_that_has_none(tmp_path):
    rows = [{"text": text, "spans": [0, 1, 2]} for text in upstream.BIOS.values()]
    talker, options = tiny.explainer("t5", "seq2seq"), {"method": "lrp", "faithfulness_texts": 2}
    with pytest.raises(InputError, match="--label gives one label"):
        study(talker, rows, tmp_path, **options)
    with pytest.raises(InputError, match="--labels with 'dull' and its rivals"):
        study(talker, rows, tmp_path, label="dull", **options)
    results = study(talker, rows, tmp_path, label="dull", labels=["fine", "dull"], **options)
    assert {record["label"] for record in results["agreement"]} == {None, "dull"}


def test_our_own_scores_from_outside_give_our_own_figures(explain, tmp_path):
    rows = [row | {"spans": [[0, 12]]} for row in PLAIN]
    found = explain([row["text"] for row in rows], pooling="max")
    listed = [
        {"text": e["text"], "scores": e["scores"]["target"], "contrastive_scores": e["scores"]["contrastive"]}
        for e in found
    ]
    spans = [
        {
            "text": e["text"],
            "spans": [[*at, -x] for at, x in zip(e["offsets"], e["scores"]["contrastive"], strict=True)],
        }
        for e in found
    ]
    results = study(explain, rows, tmp_path, method="lrp", scores={"whole": found, "lists": listed, "turned": spans})

    def figures(method):
        records = [x for x in results["methods"] + results["agreement"] if x["method"] == method]
        return [x["estimate"] for x in records if x.get("measure") != "seconds a text" and x.get("mode") != "gold"]

    assert figures("whole") == figures("lists") == near(figures("lrp"))
    assert figures("turned")[0] == near(-figures("lrp")[0])
    assert {record["method"] for record in results["differences"]} == {"lrp"}
    for scores, message in [
        (listed[1:], "lack 1 of the 5"),
        ([row | {"target": "vet"} for row in listed], "has the target 'vet'"),
        ([{"text": "A dog", "scores": [1, 2, 3]}], "Row 1 of .*3 scores for 2 words"),
        ([{"text": "A dog", "spans": [[0, 9, 1]]}], "Row 1 of .*characters of its text"),
    ]:
        with pytest.raises(InputError, match=message):
            study(explain, rows, tmp_path, method="lrp", scores={"mine": scores})
