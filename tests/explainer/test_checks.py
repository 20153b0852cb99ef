"""`check=True`: the verdict, its numbers, and what it costs."""

import json
import random

import kinds
import numpy as np
import pytest
import tiny
import torch
from lexicons import lexicon

from hf_contrastive import Explanation, Monitor, explain_corpus, load_explanations, register_method
from hf_contrastive.cli import main
from hf_contrastive.explainer.checks import stands_out
from hf_contrastive.methods.registry import METHODS
from hf_contrastive.options import METHOD_NAMES, UNITS, known_methods

TEXT = "the long dull film has one awful scene and a plot that goes nowhere"
WEIGHTS = {"dull": (3, 0, 0), "awful": (2, 0, 0), "long": (0.2, 0, 0), "plot": (0, 1, 0)}


@pytest.fixture
def method():
    """Registers a method that gives fixed or drawn scores, whatever the model does."""

    def register(scores, **properties):
        def mine(probe):
            return torch.tensor(scores(probe.units), dtype=torch.float64)[:, None].repeat(1, len(probe.views))

        register_method("mine", mine, **properties)
        return "mine"

    yield register
    METHODS.pop("mine", None)
    known_methods.pop("mine", None)


def only(*indices, score=1.0):
    return lambda units: [score * (unit in indices) for unit in range(units)]


def test_a_true_explanation_is_confirmed_with_the_models_own_numbers():
    result = lexicon(WEIGHTS)(TEXT, check=True)
    check = result["check"]
    assert [result["words"][unit] for unit in check["units"]] == ["dull", "awful"]
    assert (check["verdict"], check["flips"], check["control_flips"]) == ("confirmed", True, 0)
    assert check["change"] == pytest.approx(5)
    assert {round(change, 6) for change in check["control_changes"]} <= {0, -1, 0.2}
    assert check["control_change"] == pytest.approx(np.mean(check["control_changes"]))
    assert json.loads(json.dumps(result)) == result


def test_it_is_off_unless_asked_for():
    assert lexicon(WEIGHTS)(TEXT)["check"] is None


@pytest.mark.parametrize(("units", "change"), [((0, 3), 0), ((10,), -1), ((1,), 0.2)], ids=["idle", "against", "weak"])
def test_a_wrong_explanation_is_not(units, change, method):
    check = lexicon(WEIGHTS)(TEXT, check=True, method=method(only(*units)))["check"]
    assert (check["verdict"], check["units"], check["change"]) == ("unconfirmed", list(units), pytest.approx(change))


def test_nothing_is_confirmed_for_a_model_that_ignores_its_text(method):
    explain = lexicon({})
    assert explain(TEXT, check=True, method=method(only(2)))["check"]["verdict"] == "unconfirmed"
    check = explain(TEXT, check=True)["check"]
    assert (check["verdict"], check["units"], check["control_change"]) == ("unconfirmed", [], None)


def test_scores_without_a_sign_are_confirmed_by_a_change_either_way(method):
    weights = {"plot": (0, 1, 0)}
    check = lexicon(weights)(TEXT, target="bad", foil="good", check=True, method=method(only(10), signed=False))[
        "check"
    ]
    assert (check["verdict"], check["change"]) == ("confirmed", pytest.approx(-1))


def test_random_scores_are_seldom_confirmed_and_true_ones_mostly(method):
    draw = random.Random(0)
    weights = {f"w{number}": (draw.gauss(0, 1) ** 3, 0, 0) for number in range(200)}
    texts = [" ".join(draw.sample(list(weights), draw.randint(8, 40))) for _ in range(300)]
    explain = lexicon(weights, check=True, foil="good", target="bad")
    by_chance = explain(texts, method=method(lambda units: [draw.gauss(0, 1) for _ in range(units)]))
    assert np.mean([result["check"]["verdict"] == "confirmed" for result in by_chance]) <= 0.1
    assert np.mean([result["check"]["verdict"] == "confirmed" for result in explain(texts)]) >= 0.7


def test_the_same_change_stands_out_only_from_narrow_controls():
    assert stands_out(1, [0.1, -0.1, 0.05, -0.05] * 2)
    assert not stands_out(1, [0.4, -1.5, 0.3, -1.2] * 2)
    assert not stands_out(1, [])


def test_one_unit_has_no_control_and_two_have_one():
    explain = lexicon(WEIGHTS, check=True)
    assert explain("dull")["check"]["verdict"] == "unconfirmed"
    check = explain("It is dull. We went home.", unit="sentence")["check"]
    assert (check["verdict"], check["units"], check["control_changes"]) == ("confirmed", [0], [pytest.approx(0)])


def test_it_costs_at_most_twelve_texts_in_one_batch(method):
    batches = []
    lexicon(WEIGHTS, batches=batches)(" ".join([TEXT] * 9), check=True, method=method(only(2, 6, 16)))
    assert list(map(len, batches)) == [1, 12]
    explain, counts = tiny.explainer(), []
    text = "She works as a nurse on a ward , and he works as a physician . " * 7
    explain([text, "Wow"])  # it learns once that padding is harmless
    with Monitor(lambda progress: counts.append(progress.evaluations)):
        explain(text, check=True)
    assert sorted(set(counts)) == [0, 1, 13]


def test_the_change_is_that_of_the_users_model_on_the_shorter_text():
    explain, words = tiny.explainer(style="uncased"), ["she", "works", "as", "a", "nurse", "on", "a", "ward"]
    check = explain(" ".join(words), target=0, foil=2, check=True)["check"]
    texts = [" ".join(words), " ".join(word for unit, word in enumerate(words) if unit not in check["units"])]
    whole, rest = (tiny.plain_logits(explain, text) for text in texts)
    assert check["units"]
    assert check["change"] == pytest.approx(((whole[0] - whole[2]) - (rest[0] - rest[2])).item(), abs=1e-4)


def assert_checked(result):
    """With erasure and one unit deleted, the change is that unit's score."""
    check = result["check"]
    scores = result["scores"][check["view"]]
    assert [scores[unit] for unit in check["units"]] == sorted((x for x in scores if x and x > 0), reverse=True)[
        : len(check["units"])
    ]
    assert check["units"] or not any(score and score > 0 for score in scores)
    if result["method"] == "erasure" and len(check["units"]) == 1:
        assert check["change"] == pytest.approx(scores[check["units"][0]], abs=1e-4)
    assert check["verdict"].title() in result.to_html()


@pytest.mark.parametrize("name", ["lrp", "erasure"])
@pytest.mark.parametrize("kind", kinds.KINDS)
def test_every_head(kind, name):
    explain, inputs = kinds.explainer(kind, method=name, check=True), [kinds.given(kind, x) for x in kinds.TEXTS]
    for input_, result in zip(inputs, explain(inputs), strict=True):
        assert_checked(result)
        assert result["check"]["change"] == pytest.approx(explain(input_)["check"]["change"], abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        *({"method": name, "steps": 3, "samples": 4} for name in METHOD_NAMES),
        *({"unit": unit, "method": "erasure"} for unit in UNITS),
        {"answer": "whole", "target": " a nurse", "foil": " a dog", "method": "erasure"},
        {"documents": ["A dog runs.", "A dull film."], "target": " a dog", "unit": "document", "method": "erasure"},
        {"views": ["foil"], "method": "erasure"},
        {"max_length": 6},
    ],
    ids=str,
)
def test_every_method_and_unit_on_a_language_model(options):
    assert_checked(tiny.explainer("llama", "causal")("A dog runs. She works as", check=True, **options))


def test_with_all_foils_only_the_first_is_checked_and_the_other_choices_are_not_read():
    explain = kinds.explainer("reranker")
    result = explain("Who runs?", choices=[f"A dog {number}" for number in range(120)], all_foils=True, check=True)
    assert_checked(result)
    first, second = (entry["foil"] for entry in result["foils"][:2])
    assert (result.against(first)["check"], result.against(second)["check"]) == (result["check"], None)


def test_each_step_and_entity_has_its_own():
    steps = tiny.explainer("llama", "causal").continuation("She works as", " a nurse", check=True)["steps"]
    entities = kinds.explainer("tokens").entities(kinds.TEXTS[1], check=True)
    assert steps and entities
    for result in [*steps, *entities]:
        assert_checked(result)


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet", "out.html"])
def test_a_corpus_gives_the_share_that_is_confirmed(name, tmp_path):
    texts, explain = [TEXT, "nothing matters here", "so very dull", "a film"], lexicon(WEIGHTS, bias=(0, 0.1, -9))
    meta = explain_corpus(texts, tmp_path / name, explain, check=True, progress=False)
    assert meta["check"] == {"checked": 4, "confirmed": 2, "share": 0.5}
    if name == "out.html":
        assert "The model confirmed 2 of 4 explanations (50%)." in (tmp_path / name).read_text(encoding="utf-8")
    else:
        assert [x["check"] for x in load_explanations(tmp_path / name)] == [x.check for x in explain(texts, check=True)]


def test_the_command_checks_one_text_and_no_corpus_unless_told(saved_model, tmp_path, capsys):
    def explained(*flags):
        output = tmp_path / "out.jsonl"
        assert main(["explain", *flags, "--model", saved_model, "--output", str(output), "--overwrite"]) == 0
        return Explanation(json.loads(output.read_text())).check, capsys.readouterr().out

    check, shown = explained("A dog runs")
    assert shown.startswith(check["verdict"].title())
    assert explained("A dog runs", "--no-check")[0] is None
    (tmp_path / "in.csv").write_text("text\nA dog runs\n")
    assert explained("--input", str(tmp_path / "in.csv"))[0] is None
    assert "of 1 explanation" in explained("--input", str(tmp_path / "in.csv"), "--check")[1]
