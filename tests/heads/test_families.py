"""The invariants, over the families that users meet most and then over every other that transformers has."""

import contextlib
from unittest import mock

import invariants
import nudging
import pytest
import tiny
import torch
import transformers
from torch.overrides import TorchFunctionMode
from transformers.models.auto import modeling_auto

from hf_contrastive import UnsupportedModelError
from hf_contrastive.options import METHOD_NAMES

ENCODERS = "bert roberta xlm-roberta camembert distilbert albert electra deberta-v2 modernbert mpnet"
DECODERS = (
    "gpt2 gpt_neox gptj opt falcon llama mistral qwen2 qwen3 gemma gemma2 gemma3_text phi phi3 olmo2 mixtral "
    "qwen3_moe bloom"
)
NAMED = [
    *((family, "classifier") for family in f"{ENCODERS} gpt2 llama bloom opt t5 bart".split()),
    *((family, "causal") for family in DECODERS.split()),
    *((family, "seq2seq") for family in ("t5", "mt5", "bart")),
]
# They need images, sound or another model's hidden states beside the text.
NOT_TEXT = (
    "dots3_note gemma3n gemma4_assistant gemma4_unified_assistant layoutlmv2 layoutlmv3 musicflamingo musicgen "
    "musicgen_melody nemo_speechlm vibevoice_asr voxtral_realtime"
)
# Every other family must conserve. A family that leaves one of these lists fails its test until it is struck out.
REFUSED = (
    "canine cpmant gemma3n_text ibert inkling2_loop_text inkling2_text lfm2_moe lfm3 minimax recurrent_gemma reformer "
    "rwkv xlstm yoso"
)
NOT_BUILT = "blt dots3_note_text perceiver qwen4_exp qwen4_exp_text zamba zamba2"  # `tiny` cannot shrink their configs
# Of those that conserve, `components` gives all others head scores.
NO_HEADS = "falcon_mamba fnet mamba mamba2 nemotron_h"
NO_COMPONENTS = (
    "convbert diffllama dory flaubert fsmt funnel granite_swa granitemoe_swa hy_v4 led lilt longformer longt5 mra "
    "nystromformer pegasus_x prophetnet seamless_m4t seamless_m4t_v2 squeezebert xlm xlnet"
)
if transformers.__version__.startswith("5.17."):  # the floor, where these two need other configs
    NOT_BUILT += " cohere_compass_text encoder-decoder"


@pytest.mark.parametrize(("family", "kind"), NAMED)
def test_lrp_sums_to_the_logit(family, kind):
    built = tiny.without_biases(tiny.model(family, kind))
    invariants.check_conservation(tiny.explainer(family, kind, built=built), kind)


@pytest.mark.parametrize(("family", "kind"), NAMED)
def test_logits_are_plain_batches_equal_single_texts_and_the_model_is_unchanged(family, kind):
    explain = tiny.explainer(family, kind)
    before = invariants.snapshot(explain.model)
    for method in METHOD_NAMES:
        invariants.check_logits_and_batching(explain, kind, method)
    assert invariants.snapshot(explain.model) == before
    assert invariants.pads_its_batches(explain), "the batch above should have held padding"


@pytest.mark.parametrize(("family", "kind"), NAMED)
def test_head_scores_are_the_slope_of_a_real_change(family, kind):
    assert nudging.outcome(tiny.explainer(family, kind), kind) == "heads"


def test_the_conservation_check_fails_on_plain_gradients():
    explain = tiny.explainer(built=tiny.without_biases(tiny.model()), method="gradient_x_input")
    with pytest.raises(AssertionError):
        invariants.check_conservation(explain, "classifier")


@pytest.mark.parametrize("method", ["lrp", "attnlrp"])
@pytest.mark.parametrize(("family", "kind"), [("bert", "classifier"), ("llama", "causal"), ("t5", "seq2seq")])
def test_written_out_attention_equals_fused_attention(family, kind, method):
    found = []
    for implementation in ("eager", "sdpa"):
        built = tiny.model(family, kind)
        if implementation == "sdpa" and not built._supports_sdpa:
            pytest.skip("no fused attention in this version of transformers")
        built.set_attn_implementation(implementation)
        found.append(tiny.explainer(family, kind, built=built)(invariants.TEXTS, method=method))
    invariants.assert_same_scores(*found)


class WithoutPlusOne(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        adds_one = func is torch.Tensor.add and isinstance(args[1], (int, float)) and args[1] == 1
        return args[0] if adds_one and args[0].shape[-1:] == (48,) else func(*args, **(kwargs or {}))


def without_biases_in_code(family):
    """Three families add a constant that is no parameter: `up + 1` in a gated unit, or a rounding remainder."""
    if family in ("gpt_oss", "minimax_m3_vl_text"):
        return WithoutPlusOne()
    if family == "kolibri1_1":
        return mock.patch("transformers.models.kolibri1_1.modeling_kolibri1_1.nvfp4_fake_quantize", lambda x: x)
    return contextlib.nullcontext()


def other_families():
    found = {
        **dict.fromkeys(modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, "causal"),
        **dict.fromkeys(modeling_auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES, "classifier"),
        **dict.fromkeys(modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, "seq2seq"),
    }
    left_out = {family for family, _ in NAMED}.union(NOT_TEXT.split())
    return {family: kind for family, kind in sorted(found.items()) if family not in left_out}


def outcome(family, kind):
    try:
        built = tiny.without_biases(tiny.model(family, kind))
        plain = mock.Mock(model=built, tokenizer=tiny.tokenizer("bare" if kind == "causal" else "bytes"))
        tiny.plain_logits(plain, invariants.TEXTS[1])
    except Exception:
        return "not built"  # no code of the package has run yet
    try:
        explain = tiny.explainer(family, kind, built=built)
        with without_biases_in_code(family):
            invariants.check_conservation(explain, kind)
        invariants.check_logits_and_batching(explain, kind, "lrp")
    except UnsupportedModelError:
        return "refused"
    except AssertionError:
        return "wrong"
    with without_biases_in_code(family):
        return f"conserves, components: {nudging.outcome(explain, kind)}"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("family", "kind"), other_families().items())
def test_each_other_family_has_its_listed_outcome(family, kind):
    listed = dict.fromkeys(REFUSED.split(), "refused") | dict.fromkeys(NOT_BUILT.split(), "not built")
    listed |= dict.fromkeys(NO_HEADS.split(), "conserves, components: no heads")
    listed |= dict.fromkeys(NO_COMPONENTS.split(), "conserves, components: refused")
    assert outcome(family, kind) == listed.get(family, "conserves, components: heads")
