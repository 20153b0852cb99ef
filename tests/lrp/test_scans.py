"""The rules for state-space and linear-attention layers. `heads/test_families.py` shows that they conserve."""

import invariants
import numpy as np
import pytest
import tiny
import torch
from transformers.models.mamba import modeling_mamba

SCANNING = ["mamba", "mamba2", "qwen3_next", "kimi_linear"]


def test_mamba_equals_its_published_rule_written_out():
    built = tiny.model("mamba", "causal", num_hidden_layers=1)
    explain, block = tiny.explainer("mamba", "causal", built=built), built.backbone.layers[0]
    found, mixer = explain("A dull film.", method="attnlrp", target=70, views=["target"]), block.mixer
    x = built.backbone.embeddings(torch.tensor(explain.tokenizer.encode("A dull film."))).detach().requires_grad_()

    def norm(x, layer):
        return layer.weight * x * (x.square().mean(-1, keepdim=True) + layer.variance_epsilon).rsqrt().detach()

    def silu(x):
        return x * x.sigmoid().detach()

    values, gate = mixer.in_proj(norm(x, block.norm)).chunk(2, -1)
    values = silu(mixer.conv1d(values.T)[:, : len(x)].T)
    step, b, c = mixer.x_proj(values).detach().split([mixer.time_step_rank, *[mixer.ssm_state_size] * 2], -1)
    step, state = torch.nn.functional.softplus(mixer.dt_proj(step)).detach(), 0
    for t in range(len(x)):
        state = (-mixer.A_log.exp() * step[t, :, None]).exp() * state + (step[t] * values[t])[:, None] * b[t]
    gated = (state @ c[-1] + mixer.D * values[-1]) * silu(gate[-1])
    logit = built.lm_head(norm(x[-1] + mixer.out_proj(gated / 2 + gated.detach() / 2), built.backbone.norm_f))[70]
    invariants.assert_close(found["token_scores"]["target"], (torch.autograd.grad(logit, x)[0] * x).sum(-1).detach())


@pytest.mark.parametrize("family", SCANNING)
def test_lrp_conserves_across_the_chunks_of_a_long_text(family):
    explain = tiny.explainer(family, "causal", built=tiny.without_biases(tiny.model(family, "causal")))
    found = explain(invariants.TEXTS[1] * 5)
    scores = found["token_scores"]["target"]
    assert len(scores) > 64
    assert sum(scores) == pytest.approx(found["logits"]["target"], abs=1e-4 * np.abs(scores).sum())


def test_the_library_and_plain_gradients_are_untouched():
    explain, before = tiny.explainer("mamba", "causal"), dict(vars(modeling_mamba))
    plain = explain("A dull film.", method="gradient_x_input")
    assert explain("A dull film.")["scores"] != plain["scores"]
    assert explain("A dull film.", method="gradient_x_input") == plain
    assert vars(modeling_mamba) == before
