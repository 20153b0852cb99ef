"""Scores for training equal the pipeline's, and their gradient is that of finite differences."""

import invariants
import pytest
import tiny
import torch
from torch import nn

from hf_contrastive import MissingRuleError
from hf_contrastive.lrp.differentiable import relevance
from hf_contrastive.runtime.batch import Batch

FAMILIES = ["bert", "roberta", "distilbert", "albert", "electra", "deberta", "deberta-v2", "modernbert", "mpnet"]
FAMILIES += ["gpt2", "opt", "bloom", "falcon", "llama", "gemma2", "mixtral", "qwen3_next", "jamba", "bart", "t5"]


def scores_of(explain, texts=invariants.TEXTS):
    rows = [explain.preprocess(text).question.rows[0] for text in texts]
    return relevance(explain.model, Batch.logits, rows, lambda logits: logits[:, 0] - logits[:, 2])


def check_scores(explain):
    for found, text in zip(scores_of(explain).tolist(), invariants.TEXTS, strict=True):
        expected = explain(text, target=0, foil=2)["token_scores"]["contrastive"]
        invariants.assert_close(found[: len(expected)], expected, 1e-3)


def check_gradient(explain):
    """Along one random direction through all the weights. A few models round to float32 inside."""
    torch.manual_seed(0)
    weights = list(explain.model.parameters())
    direction = [torch.randn_like(weight) * weight.detach().std().nan_to_num().clamp_min(0.01) for weight in weights]
    factors = torch.randn_like(scores := scores_of(explain, invariants.TEXTS[1:]))
    gradients = torch.autograd.grad((scores * factors).sum(), weights, allow_unused=True)
    found = sum((x * step).sum() for x, step in zip(gradients, direction, strict=True) if x is not None)
    losses = []
    for size in (1e-4, -2e-4):
        with torch.no_grad():
            for weight, step in zip(weights, direction, strict=True):
                weight += size * step
        losses.append((scores_of(explain, invariants.TEXTS[1:]) * factors).sum().item())
    assert found.item() == pytest.approx((losses[0] - losses[1]) / 2e-4, rel=0.01)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_scores_are_the_pipelines(family):
    explain = tiny.explainer(family, built=tiny.model(family).train())
    before = invariants.snapshot(explain.model)
    check_scores(explain)
    assert invariants.snapshot(explain.model) == before


@pytest.mark.parametrize("family", ["bert", "deberta-v2", "gpt2", "bloom", "llama", "gemma2", "qwen3_next", "bart"])
def test_the_gradient_is_whole(family):
    check_gradient(tiny.explainer(family, built=tiny.model(family).double()))


class Applying(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    "activation",
    [nn.Sigmoid(), nn.SiLU(inplace=True), nn.PReLU(), nn.RMSNorm(48)]
    + [Applying(f) for f in (torch.tanh_, lambda x: x * torch.sigmoid(1.7 * x), lambda x: x.clamp(-0.3, 9))],
)
def test_each_kind_of_activation(activation):
    built = tiny.model("bert")
    built.bert.encoder.layer[0].intermediate.intermediate_act_fn = activation
    explain = tiny.explainer("bert", built=built.double())
    check_scores(explain)
    check_gradient(explain)


def test_frozen_weights_are_no_hindrance():
    explain = tiny.explainer("bert", built=tiny.model("bert"))
    explain.model.bert.embeddings.requires_grad_(False)
    explain.model.bert.encoder.layer[0].requires_grad_(False)
    check_scores(explain)
    scores_of(explain).square().sum().backward()
    assert explain.model.classifier.weight.grad.any()


def test_an_operation_without_a_rule_is_refused():
    built = tiny.model("bert")
    built.bert.encoder.layer[0].intermediate.intermediate_act_fn = Applying(torch.sin)
    with pytest.raises(MissingRuleError, match=r"Sin in Applying.*other rules\.$"):
        scores_of(tiny.explainer("bert", built=built))
