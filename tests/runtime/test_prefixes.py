"""Edits of a long prompt go on from its cache, and give what they give without it."""

from itertools import permutations
from unittest import mock

import pytest
import tiny
import torch

from hf_contrastive.backends.torch_model import prefixes
from hf_contrastive.explainer import tracing
from hf_contrastive.runtime.batch import Batch

DOCUMENTS = [
    f"She works as a nurse on a ward , and he works as a {job} . {i}" for i, job in enumerate(["dog", "film"] * 5)
]
ASKED = {"text": "Wow ?", "documents": DOCUMENTS}
CALLS = {
    "whole": {"target": " a dull film"},
    "two answers": {"target": " a dull film", "foil": " not a fine dog", "answer": "mean"},
    "next token": {"target": " dog", "foil": " film", "answer": "first_token", "check": True},
}


def explainer(family, **settings):
    name = {"gpt2": "n_positions", "rwkv": "context_length"}.get(family, "max_position_embeddings")
    size = {} if family in ("bloom", "mamba") else {name: 512}
    built = tiny.model(family, "causal", **size | settings)
    return tiny.explainer(built=built, style="bare", method="erasure", unit="document")


def erased(explain, options):
    return explain(ASKED, **options).scores["target"]


def cited(explain, options):
    """With tiny weights nothing is a source, so these are what the verdicts would come from."""
    values, by_word = [], tracing._by_word
    with mock.patch.object(tracing, "_by_word", lambda *x: values.extend(by_word(*x)) or by_word(*x)):
        explain.cite(ASKED, target="A dull film. A fine dog runs.", **options)
    return values


def scores_and_tokens(run, explain, options, monkeypatch):
    """The scores, and how many tokens the model read for them."""
    read, call = [], Batch.call
    with monkeypatch.context() as patch:
        patch.setattr(Batch, "call", lambda batch: read.append(batch.inputs["input_ids"].numel()) or call(batch))
        return run(explain, options), sum(read)


def compared(explain, options, monkeypatch, run=erased):
    scores, tokens = scores_and_tokens(run, explain, options, monkeypatch)
    monkeypatch.setattr(prefixes, "SHORTEST", 10**6)
    expected, all_tokens = scores_and_tokens(run, explain, options, monkeypatch)
    assert scores == pytest.approx(expected, abs=2e-4)
    return tokens / all_tokens


@pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")
@pytest.mark.parametrize("call", CALLS)
def test_the_scores_are_the_same_and_fewer_tokens_are_read(call, monkeypatch):
    assert compared(explainer("llama"), CALLS[call], monkeypatch) < 0.8


@pytest.mark.parametrize("family", ["gpt2", "mistral", "gemma2", "opt", "bloom", "qwen2_moe"])
def test_other_positions_windows_and_experts(family, monkeypatch):
    window = {"sliding_window": 7} if family == "gemma2" else {}
    assert compared(explainer(family, **window), CALLS["whole"], monkeypatch) < 0.8


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {"method": "lrp"}) for family in ("llama", "gpt2", "mistral", "bloom")),
        ("llama", {"method": "erasure"}),
        ("llama", {"method": "lrp", "batch_size": 1}),
    ],
)
def test_cite_goes_on_from_the_pass_with_all_passages(family, options, monkeypatch):
    assert compared(explainer(family), options, monkeypatch, cited) < 0.9


@pytest.mark.parametrize(
    ("family", "options"),
    [("mamba", {}), ("llama", {"recompute": True}), ("llama", {"method": "integrated_gradients", "steps": 2})],
)
def test_cite_gives_the_same_where_that_pass_is_not_kept(family, options, monkeypatch):
    compared(explainer(family), {"method": "gradient_x_input"} | options, monkeypatch, cited)


def test_cite_keeps_no_cache_of_weights_that_have_since_changed():
    explain, fresh = explainer("llama"), explainer("llama")
    before = cited(explain, {})
    for model in (explain.model, fresh.model):
        model.get_input_embeddings().weight.data.mul_(-2)
    assert cited(explain, {}) == cited(fresh, {}) != before


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("mamba", {}),
        ("jamba", {}),
        ("doge", {"keep_window_size": 24}),
        ("lfm2_moe", {}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
    ],
)
def test_a_model_that_cannot_go_on_from_a_cache_reads_everything(family, settings, monkeypatch):
    assert compared(explainer(family, **settings), CALLS["whole"], monkeypatch) >= 1


@pytest.mark.parametrize("method", ["erasure", "lime"])
def test_each_prompt_among_others_is_read_whole_only_once(method):
    explain, options = explainer("llama"), CALLS["whole"] | {"method": method}
    inputs = [ASKED, {"text": "Wow ?", "documents": DOCUMENTS[:2]}, ASKED | {"documents": DOCUMENTS[::-1]}]
    with mock.patch.object(prefixes, "LONGEST", 0):
        expected = explain(inputs, **options)
    explain(ASKED, **options)  # the first call also tries out the cache
    with (
        mock.patch.object(prefixes, "keep", side_effect=prefixes.keep) as keep,
        mock.patch.object(prefixes.Prefix, "of") as second_pass,
    ):
        found = explain(inputs, **options)
    assert (keep.call_count, second_pass.call_count) == (2, 0)
    for result, plain in zip(found, expected, strict=True):
        assert result.scores["target"] == pytest.approx(plain.scores["target"], abs=2e-4)


@pytest.mark.parametrize("step", ["__init__", "outputs"])
def test_out_of_memory_it_goes_without_the_cache(step, monkeypatch):
    def too_large(*_):
        raise MemoryError

    used = explainer("llama")
    expected = erased(used, CALLS["whole"])
    monkeypatch.setattr(prefixes.Prefix, step, too_large)
    for explain in (used, explainer("llama")):  # the second has yet to try out the cache
        assert erased(explain, CALLS["whole"]) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("family", ["rwkv", "bert"])
def test_a_model_that_ignores_the_cache_is_found_out_in_half_precision(family, monkeypatch):
    explain = explainer(family)
    explain.model.to(torch.bfloat16)
    assert compared(explain, CALLS["whole"], monkeypatch) >= 1


@pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")
def test_a_check_may_delete_nearly_all_of_a_long_prompt():
    text = "Wow. A dog. " + "She works as a nurse on a ward , " * 20
    options = {"method": "lrp", "unit": "sentence", "check": True}
    found = [explainer("llama")(text, target=a, foil=b, **options) for a, b in permutations([" dog", " film"])]
    assert any(len(result.check["control_changes"]) == 2 for result in found)


@pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")
def test_the_check_of_a_long_prompt_keeps_to_the_size_of_a_batch(monkeypatch):
    explain, sizes, call = explainer("llama"), [], Batch.call
    monkeypatch.setattr(Batch, "call", lambda batch: sizes.append(batch.inputs["input_ids"].numel()) or call(batch))
    assert len(explain(ASKED, **CALLS["next token"]).check["control_changes"]) == 10
    assert max(sizes) <= explain.backend.tokens_per_batch()
