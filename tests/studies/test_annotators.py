"""What a study says of people, with any number of annotators a text."""

import json
import sys
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
from sklearn.metrics import cohen_kappa_score

from hf_contrastive import scoring, study
from hf_contrastive.cli import main
from hf_contrastive.data.votes import with_rationales
from hf_contrastive.studies import humans, wording
from hf_contrastive.studies.answer import answer
from hf_contrastive.studies.data import StudyData

WORDS = ["dull", "film", "dog", "ward", "animal", "plot"]
QUICK = {"methods": ["lrp"], "faithfulness_texts": 0}


def marked(text, name, indices, prefix=""):
    row = {"text": f"{' '.join(WORDS)} {text}", "label": "nurse", "annotator": name, "row": "Row 1"}
    row[f"{prefix}rationales"] = [int(index in indices) for index in range(len(WORDS) + 1)]
    return row | ({"foil": "surgeon"} if prefix else {})


def data_of(rows):
    return StudyData(["nurse"], [], annotated={"marks": with_rationales(rows)}, training_support={})


def overall(records):
    return next(record for record in records if record["label"] is None)


def mean_kappa(masks):
    return np.nanmean([cohen_kappa_score(a, b, labels=[0, 1]) for a, b in combinations(masks, 2)])


def test_agreement_is_over_all_texts_that_two_people_share_and_all_their_annotators():
    rows = [
        marked(text, name, words) for text in range(10) for name, words in [("Ann", [0, 1]), ("Ben", [0, text % 6])]
    ]
    rows += [marked(0, "Cy", [4]), marked(0, "Di", [0, 1, 2]), marked(10, "Cy", [4])]
    texts = [[mask[:-1] for mask in row["votes"]["non-contrastive"]] for row in with_rationales(rows)[:10]]
    record = overall(humans.agreement(data_of(rows), None))
    assert (record["n"], record["estimate"]) == (10, pytest.approx(np.mean(list(map(mean_kappa, texts))), abs=1e-5))


def test_the_papers_datasets_keep_the_papers_rules():
    rows = [marked(text, name, [0, index]) for text in range(3) for index, name in enumerate("ABCD"[: text + 2])]
    rows += [marked(text, "E", [0, 1, 2], "contrastive_") for text in range(3)]
    votes = [[mask[:-1] for mask in row["votes"]["non-contrastive"]] for row in with_rationales(rows)]
    record = overall(humans.agreement(data_of(rows), None, as_in_paper=True))
    assert (record["n"], record["estimate"]) == (2, pytest.approx(scoring.agreement_within(votes)["kappa"], abs=1e-5))
    lengths = [x["estimate"] for x in humans.sizes(data_of(rows), as_in_paper=True) if x["measure"] == "length"]
    assert lengths == [1, 3]


def test_the_number_of_voters_makes_no_difference_between_the_settings():
    rows = []
    for text in range(10):
        size = 2 + text % 2
        rows += [marked(text, "Ann", range(size)), marked(text, "Ben", range(size), "contrastive_")]
        rows += [marked(text, "Cy", range(size - 1, 2 * size - 1), "contrastive_")]
    records = list(humans.sizes(data_of(rows)))
    assert [record["estimate"] for record in records if record["measure"] == "length"] == [2.5, 2.5]
    assert [record["p"] for record in records if record["measure"] == "entropy"] == [pytest.approx(1)] * 2


def test_as_many_voters_are_compared_by_their_majorities():
    choices = {"": [[0, 1, 2], [0, 1, 2, 3]], "contrastive_": [[0, 1], [1, 5]]}
    rows = [
        marked(text, name, [*words, *[4] * (text % 2)], prefix)
        for text in range(4)
        for prefix, marks in choices.items()
        for name, words in zip("AB", marks, strict=True)
    ]
    masks = [[row["masks"][setting] for row in with_rationales(rows)] for setting in ("non-contrastive", "contrastive")]
    length, entropy, *_ = humans.sizes(data_of(rows))
    assert length["estimate"] == 3.5
    assert entropy["estimate"] == pytest.approx(scoring.explanation_entropy(masks[0])["entropy"], abs=1e-5)
    assert entropy["p"] == pytest.approx(scoring.entropy_test(*masks)["p"])


@pytest.mark.filterwarnings("ignore")
def test_the_mean_over_pairs_is_scikit_learns_also_with_empty_and_full_masks():
    masks = [*np.random.default_rng(0).integers(2, size=(7, 6)).tolist(), *[[0] * 6] * 2, *[[1] * 6] * 2]
    assert scoring.agreement_within([masks], annotators=None)["kappa"] == pytest.approx(mean_kappa(masks))


def test_300_annotators_are_not_compared_pair_by_pair(monkeypatch):
    random, sums, np_sum = np.random.default_rng(0), iter(range(3000)), np.sum
    rows = [marked(0, f"A{number}", random.choice(6, 3)) for number in range(300)]
    data, masks = data_of(rows), [row["rationales"] for row in rows]
    expected = cohen_kappa_score(masks[0] * 299, np.ravel(masks[1:]))

    def counted(*arguments, **options):
        assert next(sums, None) is not None, "more than ten sums for each annotator"
        return np_sum(*arguments, **options)

    monkeypatch.setattr(np, "sum", counted)
    assert 0 < scoring.agreement_within([masks], annotators=None)["kappa"] < 0.2
    assert overall(humans.agreement(data, None))["n"] == 1
    records = list(humans.annotators(data))
    assert (len(records), records[0]["estimate"]) == (300, pytest.approx(expected, abs=1e-5))


def test_with_two_classes_the_answer_is_one_sentence_and_long_examples_are_cut(tmp_path, open_page):
    explain = tiny.explainer(built=tiny.model(id2label={0: "nurse", 1: "surgeon"}))
    explain.model.classifier.weight.data[1] = -explain.model.classifier.weight.data[0]
    texts = ["A dull film.", "A dog runs.", "fine " * 5000]
    rows = [{"text": x, "label": ("nurse", "surgeon")[i % 2], "spans": [[2, 4]]} for i, x in enumerate(texts)]
    with pytest.warns(UserWarning, match="truncated"):
        results = study(explain, rows, tmp_path, **QUICK)
    assert results["answer"].startswith("With two classes the settings coincide") and ". " not in results["answer"]
    assert results["differences"] and not (tmp_path / "figures/differences.svg").exists()
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("#answer") == results["answer"]
    assert "400 of its 5,000 words" in page.inner_text("#examples")


def test_two_classes_whose_settings_clearly_differ_are_counted():
    clear = [{"estimate": 0.2, "low": 0.1, "high": 0.3}]
    assert answer(clear, [SimpleNamespace(classes=2)]).startswith("Yes.")
    assert "closer to people in 0" not in answer([{"estimate": 0.0, "low": 0.0, "high": 0.0}])


@pytest.mark.parametrize("text", ["Очень хороший фильм сегодня 5 !", "很 好 电 影 5 。", "à é ø ß 5 ."])
def test_words_of_any_script_count_in_agreement(text):
    masks = {"Ann": [1, 1, 0, 0, 1, 0], "Ben": [1, 0, 0, 0, 0, 1]}
    row = {"text": text, "label": "nurse", "row": "Row 1"}
    rows = [row | {"annotator": name, "rationales": mask} for name, mask in masks.items()]
    expected = cohen_kappa_score(masks["Ann"][:4], masks["Ben"][:4])
    assert overall(humans.agreement(data_of(rows), None))["estimate"] == pytest.approx(expected)


def test_a_gendered_word_is_found_within_the_punctuation_of_any_script():
    scores = dict.fromkeys(("target", "contrastive"), (2.0, 1.0))
    explained = SimpleNamespace(keys={}, test=[{"words": ["«Она»…", "врач"], "scores": scores}])
    data = StudyData(["nurse"], [{"label": "nurse"}], annotated={}, training_support={})
    assert overall(wording.gendered(data, explained, {"она": "female"}))["estimate"] == 0.5


def test_a_study_in_which_nobody_marked_a_word_says_so_and_draws_no_kappa(saved_model, tmp_path, capsys):
    rows = [marked(text, name, []) for text in range(3) for name in ("Ann", "Ben")]
    (tmp_path / "marks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = ["--dataset", tmp_path / "marks.jsonl", "--model", saved_model, "--output", tmp_path / "out"]
    assert main(["study", *map(str, flags), "--method", "lrp", "--faithfulness-texts", "0"]) == 0
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    for shown in (capsys.readouterr().out, report):
        assert "nobody marked any word" in shown and "nothing to show for" in shown
    assert sorted(path.stem for path in (tmp_path / "out/figures").iterdir()) == ["classification", "gender"]
    assert 'id="human_agreement"' not in report and 'id="agreement"' not in report


def test_marks_without_a_majority_and_one_empty_setting_are_told_apart():
    rows = [marked(0, "Ann", [0]), marked(0, "Ben", [1]), marked(0, "Cy", [], "contrastive_")]
    first, second = humans.empty_rationales(data_of(rows))
    assert "non-contrastive" in first and "more than half" in first
    assert "the contrastive" in second and "nobody marked" in second
    assert not list(humans.empty_rationales(data_of([marked(0, "Ann", [0]), marked(1, "Ann", [])])))


@pytest.mark.parametrize("missing", ["rationales", "spaCy", "model"])
def test_parts_of_speech_name_only_what_is_missing(missing, tmp_path, monkeypatch):
    monkeypatch.setattr(wording, "SPACY_MODEL", "absent_model")
    if missing == "model":
        pytest.importorskip("spacy")
    else:
        monkeypatch.setitem(sys.modules, "spacy", None)
    rows = [{"text": "A dog", "label": "nurse"} | ({} if missing == "rationales" else {"rationales": [0, 1]})]
    (note,) = (x for x in study(tiny.explainer(), rows, tmp_path, **QUICK)["left_out"] if "“Parts of speech”" in x)
    assert [cause in note for cause in ("rationales", "pip install", "spacy download")] == [
        missing == "rationales",
        missing == "spaCy",
        missing != "rationales",
    ]
