"""Recomputing blocks changes the memory that a pass holds, and no score."""

import gc

import invariants
import pytest
import tiny
import torch
import transformers

from hf_contrastive import MissingRuleError
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.runtime import memory

FAMILIES = [("bert", "classifier"), ("albert", "classifier"), ("bart", "classifier"), ("t5", "seq2seq")]
FAMILIES += [(family, "causal") for family in ("llama", "gpt2", "gemma3_text", "mixtral", "qwen3_next", "mamba2")]


@pytest.mark.parametrize("method", ["lrp", "attnlrp", "gradient_norm", "integrated_gradients"])
@pytest.mark.parametrize(("family", "kind"), FAMILIES)
def test_the_scores_are_equal(family, kind, method):
    explain = tiny.explainer(family, kind, method=method, steps=2)
    before = invariants.snapshot(explain.model)
    invariants.assert_same_scores(explain(invariants.TEXTS, recompute=True), explain(invariants.TEXTS), 1e-6)
    assert invariants.snapshot(explain.model) == before


def test_the_audit_still_sees_inside_the_blocks():
    explain = tiny.explainer("llama", "causal")
    explain.model.model.layers[1].mlp = type("Sine", (torch.nn.Module,), {"forward": lambda _, x: x.sin()})()
    with pytest.raises(MissingRuleError, match="Sin in Sine"):
        explain("Wow", recompute=True)


@pytest.mark.filterwarnings("ignore:MatMul8bitLt")
@pytest.mark.parametrize("bits", [32, 8, 4])
def test_a_pass_holds_far_less(bits, tmp_path):
    built = tiny.model("llama", "causal", num_hidden_layers=6, intermediate_size=112)  # in Llama 3's proportion
    if bits < 32:
        tiny.model("llama", "causal", num_hidden_layers=6, hidden_size=64, intermediate_size=256).save_pretrained(
            tmp_path
        )
        config = transformers.BitsAndBytesConfig(**{f"load_in_{bits}bit": True})
        built = tiny.AUTO["causal"].from_pretrained(tmp_path, quantization_config=config, device_map="cpu")
    explain = tiny.explainer("llama", "causal", built=built)
    job = explain.preprocess("fine " * 100)

    def held(recompute):
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            trace = Trace(explain.model, job.head.output, job.question.rows, "lrp", recompute)
            gc.collect()
        assert trace.output.requires_grad
        return sum(event.nbytes() for event in profile.kineto_results.events() if event.name() == "[memory]")

    assert held(True) < 0.3 * held(False)


@pytest.mark.parametrize("sign", ["estimate", "error"])
def test_it_is_switched_on_when_a_text_would_not_fit(sign, monkeypatch):
    explain, used, start = tiny.explainer("llama", "causal"), [], Trace.__init__
    expected = explain("A dog runs")

    def watched(trace, model, forward, rows, rules, recompute, block):
        used.append(recompute)
        if not recompute:
            raise torch.OutOfMemoryError
        start(trace, model, forward, rows, rules, recompute, block)

    monkeypatch.setattr(Trace, "__init__", watched)
    if sign == "estimate":
        monkeypatch.setattr(memory, "SMALL", 0)
        monkeypatch.setattr(memory, "free_bytes", lambda device: 1000)
    assert explain("A dog runs") == expected
    assert used == ([True] if sign == "estimate" else [False, True])
    with pytest.raises(ValueError, match="does not fit"):
        explain("A dog runs", recompute=False)
