"""What must hold for every model. Shared by the named families and the sweep over all others."""

import numpy as np
import pytest
import tiny
import torch

from hf_contrastive.lrp.trace import Trace

TEXTS = ["A dull film.", "She works as a nurse on a ward, and he works as a physician.", "Wow, a dog runs!"]
CONTRAST = {"classifier": {"target": 0, "foil": 2}, "causal": {"target": 70, "foil": 80}}
CONTRAST["seq2seq"] = CONTRAST["causal"]


def assert_close(found, expected, tolerance=1e-4):
    found, expected = (x.tolist() if isinstance(x, torch.Tensor) else x for x in (found, expected))
    expected = np.asarray(expected, dtype=float)
    assert np.abs(expected).max() > 0
    assert np.asarray(found, dtype=float) == pytest.approx(expected, abs=tolerance * np.abs(expected).max())


def assert_same_scores(found, expected, tolerance=1e-4):
    for one, other in zip(found, expected, strict=True):
        assert (one["tokens"], one["target"], one["foil"]) == (other["tokens"], other["target"], other["foil"])
        for view, scores in other["token_scores"].items():
            assert_close(one["token_scores"][view], scores, tolerance)


def check_logits_and_batching(explain, kind, method):
    contrast = CONTRAST[kind]
    together = explain(TEXTS, method=method, steps=3, samples=2, **contrast)
    assert_same_scores(
        together, [explain(text, method=method, steps=3, samples=2, batch_size=1, **contrast) for text in TEXTS], 1e-3
    )
    for text, found in zip(TEXTS, together, strict=True):
        plain = tiny.plain_logits(explain, text)
        expected = [plain[column].item() for column in contrast.values()]
        assert list(found["logits"].values()) == pytest.approx(expected, abs=1e-4 * plain.abs().max().item())


def check_conservation(explain, kind):
    """The model has no biases. A decoder's start token is an input too, so its relevance is counted."""
    contrast = CONTRAST[kind]
    for text, found in zip(TEXTS, explain(TEXTS, **contrast), strict=True):
        target, foil = (_decoder_start_relevance(explain, text, column) for column in contrast.values())
        logits = found["logits"]
        expected = {"target": logits["target"] - target, "foil": logits["foil"] - foil}
        expected["contrastive"] = expected["target"] - expected["foil"]
        for view, scores in found["token_scores"].items():
            scale = np.abs(scores).sum() + abs(target) + abs(foil)
            assert np.abs(scores).sum() > 0
            assert sum(scores) == pytest.approx(expected[view], abs=1e-4 * scale)


def _decoder_start_relevance(explain, text, column):
    if not explain.model.config.is_encoder_decoder:
        return 0.0
    job = explain.preprocess(text)
    trace = Trace(explain.model, job.head.output, job.question.rows, "lrp")
    weights = torch.ones_like(trace.select_output(lambda output: output.flatten()[column]))
    parts = zip(trace.entries, trace.embeddings(), trace.gradients(weights, keep=False), strict=True)
    return sum((e * g)[0, : entry.shift].sum().item() for entry, e, g in parts)


def snapshot(model):
    """All that a user could notice about a model."""
    modules = [
        (name, type(module), module.training, sorted(vars(module)), id(vars(module).get("forward")))
        for name, module in model.named_modules()
    ]
    hooks = [len(value) for module in model.modules() for name, value in vars(module).items() if "hooks" in name]
    tensors = [
        (name, x.data_ptr(), x._version, x.requires_grad, x.dtype, x.grad if x.grad is None else x.grad.tolist())
        for name, x in [*model.named_parameters(), *model.named_buffers()]
    ]
    return modules, hooks, tensors, model.config.to_dict(), model.config._attn_implementation


def pads_its_batches(explain):
    (verdict,) = {runner.ignores_padding for runner in explain.backend.runners.values()} - {None}
    return verdict
