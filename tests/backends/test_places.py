"""Gradients at named places of a torch model, against Captum."""

import pytest
import tiny
import torch
from captum.attr import LayerGradientXActivation

from hf_contrastive import InputError, UnsupportedModelError, register_method
from hf_contrastive.methods.registry import METHODS
from hf_contrastive.options import known_methods
from hf_contrastive.probes.probe import Scores

TEXT = "She works as a nurse on a ward ."


@pytest.fixture
def at():
    """Registers a method that takes gradient times activation at a place, and gives its name."""

    def register(place, rules=None):
        register_method("at_place", lambda probe: Scores(probe.gradients(times, rules, at=place)))
        return "at_place"

    yield register
    METHODS.pop("at_place", None)
    known_methods.pop("at_place", None)


def times(activations, gradients):
    return (activations * gradients).sum(-1)


@pytest.mark.parametrize(
    ("family", "place"),
    [("bert", "bert.encoder.layer.0"), ("llama", "model.layers.0"), ("gpt2", "transformer.h.0")],
)
def test_a_blocks_output_scores_as_in_captum(family, place, at):
    explain = tiny.explainer(family)
    results = explain([TEXT, "A dog runs ."], target="nurse", foil="surgeon", method=at(place))
    ids = explain.tokenizer(TEXT, return_tensors="pt")["input_ids"]

    def margin(ids):
        logits = explain.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
        return logits[:, 0] - logits[:, 2]

    expected = LayerGradientXActivation(margin, explain.model.get_submodule(place)).attribute(ids)[0].sum(-1)
    assert expected.abs().max() > 1e-3
    assert results[0]["token_scores"]["contrastive"] == pytest.approx(expected.tolist(), abs=1e-5)


def test_under_lrp_each_block_holds_all_the_relevance(at):
    explain = tiny.explainer("llama")  # it has no biases to take any
    result = explain(TEXT, method=at("model.layers.0", "lrp"))
    assert sum(result["token_scores"]["target"]) == pytest.approx(result["logits"]["target"], rel=1e-3)
    assert result["token_scores"] != explain(TEXT)["token_scores"]


def test_blocks_that_put_positions_first_are_refused(at):
    with pytest.raises(UnsupportedModelError, match="not one vector for each token"):
        tiny.explainer("xlnet")(TEXT, method=at("transformer.layer.0"))


def test_the_places_are_listed_and_another_is_refused(at):
    explain = tiny.explainer("bert")
    assert explain.backend.gradient_places() == ["embeddings", "bert.encoder.layer.0", "bert.encoder.layer.1"]
    with pytest.raises(InputError, match=r"no place 'bert\.encoder\.layer\.2'"):
        explain(TEXT, method=at("bert.encoder.layer.2"))
