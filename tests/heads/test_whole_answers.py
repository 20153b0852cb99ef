"""Whole answers against plain forward passes, and what they cost."""

import warnings

import invariants
import numpy as np
import pytest
import tiny
import torch

from hf_contrastive import InputError, faithfulness
from hf_contrastive.options import METHOD_NAMES

KINDS = pytest.mark.parametrize(("family", "kind"), [("llama", "causal"), ("gpt2", "causal"), ("t5", "seq2seq")])
ANSWERS = {"target": " a nurse on a ward", "foil": " not a dog"}


def per_token(explain, text, answer):
    """Each token's centred logit and its log-probability, from a plain pass for each."""
    ids = explain.tokenizer.encode(answer, add_special_tokens=False)
    steps = torch.stack([tiny.plain_logits(explain, text, start=ids[:i]) for i in range(len(ids))])
    return (steps - steps.mean(1, keepdim=True))[range(len(ids)), ids], steps.log_softmax(1)[range(len(ids)), ids]


@KINDS
@pytest.mark.parametrize("method", METHOD_NAMES)
def test_sides_are_those_of_plain_passes_in_any_batch(family, kind, method):
    explain = tiny.explainer(family, kind, answer="whole", method=method, steps=2, samples=2)
    rows = [{"text": text, **ANSWERS} for text in invariants.TEXTS] + [{"text": "Wow", "target": " dog"}]
    together = explain(rows)
    invariants.assert_same_scores(together[:3], [explain(row) for row in rows[:3]], 1e-3)
    invariants.assert_close(together[3]["scores"]["target"], explain(rows[3])["scores"]["target"], 1e-3)
    assert (together[3]["foil"], together[3]["scores"]["contrastive"]) == (None, None)
    for side, answer in ANSWERS.items():
        centred, chances = per_token(explain, rows[0]["text"], answer)
        assert together[0]["logits"][side] == pytest.approx(centred.sum().item(), abs=1e-3)
        assert together[0]["log_probabilities"][side] == pytest.approx(chances.sum().item(), abs=1e-3)
        assert together[0]["probabilities"][side] == pytest.approx(chances.sum().exp().item(), rel=1e-3)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "mistral", "qwen3_next", "mamba2"])
def test_lrp_sums_to_the_sides(family):
    explain = tiny.explainer(family, "causal", built=tiny.without_biases(tiny.model(family, "causal")))
    found = explain(invariants.TEXTS[1], answer="whole", **ANSWERS)
    sides = found["logits"] | {"contrastive": found["logits"]["target"] - found["logits"]["foil"]}
    for view, scores in found["token_scores"].items():
        assert sum(scores) == pytest.approx(sides[view], abs=1e-4 * np.abs(scores).sum())


@KINDS
def test_deleting_methods_measure_the_log_probability(family, kind):
    explain = tiny.explainer(family, kind, answer="whole", **ANSWERS)
    whole, less = (per_token(explain, text, ANSWERS["foil"])[1].sum().item() for text in ("A dog runs", "A dog"))
    found = explain("A dog runs", method="erasure")
    assert found["scores"]["foil"][2] == pytest.approx(whole - less, abs=1e-3)
    assert faithfulness(explain, found)["deletion_area"] > 0


@KINDS
def test_the_focus_is_a_part_of_the_sum(family, kind):
    explain = tiny.explainer(family, kind, answer="whole", target=ANSWERS["target"])
    whole, first, rest = (explain("A dog", focus=focus) for focus in (None, [0, 8], "on a ward"))
    assert (first["focus"], rest["focus"]) == ([1, 8], [9, 18])
    assert rest["logits"]["target"] == pytest.approx(
        per_token(explain, "A dog", ANSWERS["target"])[0][2:].sum().item(), abs=1e-3
    )
    invariants.assert_close(np.add(first["scores"]["target"], rest["scores"]["target"]), whole["scores"]["target"])
    assert faithfulness(explain, rest)["comprehensiveness"] != 0


def test_one_forward_pass_with_logits_at_the_answers_alone_and_a_backward_pass_a_view(monkeypatch):
    explain, shapes, backward = tiny.explainer("llama", "causal", answer="whole", **ANSWERS), [], []
    explain(invariants.TEXTS[1])  # padding is tried once
    explain.model.lm_head.register_forward_hook(lambda module, args, output: shapes.append(tuple(output.shape)))
    grad = torch.autograd.grad
    monkeypatch.setattr(
        torch.autograd, "grad", lambda x, *a, **k: (backward.append(getattr(x, "ndim", 0)), grad(x, *a, **k))[1]
    )
    explain(invariants.TEXTS[1])
    assert shapes == [(2, 5, tiny.VOCABULARY)]
    assert backward.count(2) == 2


@KINDS
def test_with_no_target_the_models_own_answer_is_explained(family, kind):
    explain = tiny.explainer(family, kind)
    found = explain("She works", answer="whole", max_new_tokens=6)
    steps = explain.continuation("She works", max_new_tokens=6)
    assert found["target"] == found["prediction"] == steps["continuation"]
    expected = np.log([step["probabilities"]["target"] for step in steps["steps"]]).sum()
    assert found["log_probabilities"]["target"] == pytest.approx(expected, abs=1e-3)
    assert faithfulness(explain, found, max_new_tokens=6)["comprehensiveness"] is not None


@pytest.mark.parametrize("method", ["lrp", "erasure"])
def test_each_sentence_of_its_own_answer_has_scores(method, monkeypatch):
    explain, answer = tiny.explainer("llama", "causal", answer="whole", method=method), " A dog runs. An animal sleeps."
    tokens = (*explain.tokenizer.encode(answer), explain.model.generation_config.eos_token_id)
    monkeypatch.setattr("hf_contrastive.heads.language_model.LanguageModel.generate", lambda *_: tokens)
    found, _ = explain([{"text": "She works", "foil": " Wow"}, {"text": "Wow", "target": " dog"}])
    assert [answer[slice(*part["focus"])] for part in found["parts"]] == ["A dog runs.", "An animal sleeps."]
    for part in found["parts"]:
        alone = explain("She works", target=answer, focus=part["focus"])
        invariants.assert_close(part["scores"], alone["scores"]["target"], 1e-3)
        assert part["log_probability"] == pytest.approx(alone["log_probabilities"]["target"], abs=1e-3)
    expected = explain("She works", target=answer, foil=" Wow")
    invariants.assert_same_scores([found], [expected], 1e-3)


@KINDS
def test_labels_are_ranked_as_for_the_first_token(family, kind):
    explain = tiny.explainer(family, kind, labels=[" a nurse", " a dog runs", " Wow"])
    whole, first = explain("She works", answer="whole"), explain("She works")
    assert [whole[key] for key in ("prediction", "target", "foil")] == [
        first[key] for key in ("prediction", "target", "foil")
    ]
    assert whole["probabilities"] == pytest.approx(first["probabilities"], abs=1e-4)


def test_the_first_token_of_a_longer_answer_is_warned_of(recwarn):
    explain = tiny.explainer("gpt2", "causal")
    explain("She works", target=" paramedic")
    explain("She works", target=" as a nurse", answer="whole")
    assert not recwarn
    with pytest.warns(UserWarning, match='answer="whole"'):
        explain("She works", target=" as a nurse")


def test_room_is_left_for_the_answer():
    with pytest.warns(UserWarning, match="truncated"):
        found = tiny.explainer("gpt2", "causal")("fine " * 300, answer="whole", target=" a nurse" * 20)
    assert len(found["tokens"]) == 128


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"answer": "all"}, "Choose from 'first_token', 'whole'"),
        ({"foil": " a nurse"}, "both"),
        ({"focus": "doctor"}, "`focus` 'doctor' is not in the target"),
        ({"views": ["contrastive"]}, "no foil unless you name one"),
        ({"answer": "first_token", "focus": "nurse"}, '`focus` is for generative models with answer="whole"'),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        tiny.explainer("gpt2", "causal", answer="whole", target=" a nurse")("Wow", **options)
    with pytest.raises(InputError, match="`answer` is for generative models"):
        tiny.explainer()("Wow", answer="whole")


@KINDS
@pytest.mark.parametrize("method", ["lrp", "erasure"])
def test_the_mean_divides_each_side_by_its_tokens(family, kind, method):
    explain = tiny.explainer(family, kind, method=method, target=" a nurse on a ward", foil=" a dog")
    with pytest.warns(UserWarning, match='answer="mean"'):
        whole = explain("A dog runs", answer="whole")
    with warnings.catch_warnings(action="error"):
        mean = explain("A dog runs", answer="mean")
        explain("A dog runs", answer="whole", foil=" a nurse on a dog")
    for side in ("target", "foil"):
        count = len(explain.tokenizer.encode(whole[side], add_special_tokens=False))
        assert mean["logits"][side] * count == pytest.approx(whole["logits"][side], abs=1e-3)
        assert mean["log_probabilities"][side] == pytest.approx(whole["log_probabilities"][side], abs=1e-3)
        invariants.assert_close(np.multiply(mean["scores"][side], count), whole["scores"][side], 1e-3)
    invariants.assert_close(mean["scores"]["contrastive"], np.subtract(*(mean["scores"][x] for x in ANSWERS)), 1e-3)
    assert (mean["answer"], "per token" in mean._repr_html_()) == ("mean", True)
    areas = faithfulness(explain, [whole, mean], per_example=True)["deletion_area_per_example"]
    assert areas == pytest.approx([faithfulness(explain, e)["deletion_area"] for e in (whole, mean)], abs=1e-3)
