"""Adapters, quantised weights and multimodal checkpoints."""

import copy

import invariants
import numpy as np
import peft
import pytest
import tiny
import torch
import transformers
from invariants import TEXTS

from hf_contrastive import UnsupportedModelError, explain_corpus, load_explanations
from hf_contrastive.loading import pipeline_identity

ADAPTERS = {
    "lora": lambda task: peft.LoraConfig(task_type=task, target_modules="all-linear", init_lora_weights=False),
    "dora": lambda task: peft.LoraConfig(task_type=task, use_dora=True, init_lora_weights=False),
    "ia3": lambda task: peft.IA3Config(task_type=task, init_ia3_weights=False),
}
TASKS = [("llama", "causal", "CAUSAL_LM"), ("roberta", "classifier", "SEQ_CLS"), ("t5", "seq2seq", "SEQ_2_SEQ_LM")]


def merged(adapted, family, kind, **options):
    return tiny.explainer(family, kind, built=copy.deepcopy(adapted).merge_and_unload())(TEXTS, **options)


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize(("family", "kind", "task"), TASKS)
def test_an_adapter_equals_the_merged_model(family, kind, task, adapter):
    adapted = peft.get_peft_model(tiny.model(family, kind), ADAPTERS[adapter](task))
    explain, before = tiny.explainer(family, kind, built=adapted), invariants.snapshot(adapted)
    for method in ("lrp", "attnlrp", "erasure"):
        invariants.assert_same_scores(explain(TEXTS, method=method), merged(adapted, family, kind, method=method), 1e-3)
    assert invariants.snapshot(adapted) == before
    assert explain(TEXTS[0])["logits"] != tiny.explainer(family, kind)(TEXTS[0])["logits"]


def test_an_adapter_on_the_embeddings_and_one_that_is_switched_off():
    config = peft.LoraConfig(target_modules=["embed_tokens", "q_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(tiny.model("llama", "causal"), config)
    explain = tiny.explainer("llama", "causal", built=adapted)
    for method in ("lrp", "integrated_gradients"):
        options = {"method": method, "steps": 2}
        invariants.assert_same_scores(explain(TEXTS, **options), merged(adapted, "llama", "causal", **options), 1e-3)
    identity = pipeline_identity(explain)
    with adapted.disable_adapter():
        invariants.assert_same_scores(explain(TEXTS), tiny.explainer("llama", "causal")(TEXTS))
        assert pipeline_identity(explain) != identity


def saved_adapter(folder, family, kind, task, **config):
    """A classifier's base is a masked language model, so its head is only in the adapter."""
    tiny.model(family, "masked" if kind == "classifier" else kind).save_pretrained(folder / "base")
    tiny.explainer(family, kind).tokenizer.save_pretrained(folder / "base")
    base = tiny.AUTO[kind].from_pretrained(folder / "base", **({"num_labels": 3} if kind == "classifier" else {}))
    adapted = peft.get_peft_model(base, peft.LoraConfig(task_type=task, init_lora_weights=False, **config))
    adapted.save_pretrained(folder / "adapter")
    return adapted.eval()


@pytest.mark.parametrize(("family", "kind", "task"), [*TASKS, ("llama", "causal", None)])
def test_an_adapters_folder(tmp_path, family, kind, task):
    expected = merged(saved_adapter(tmp_path, family, kind, task), family, kind)
    explain_corpus(TEXTS, tmp_path / "out.jsonl", tmp_path / "adapter")
    invariants.assert_same_scores(list(load_explanations(tmp_path / "out.jsonl")), expected, 1e-3)


def test_adapters_that_cannot_be_followed_are_refused(tmp_path):
    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    with pytest.raises(UnsupportedModelError, match="PROMPT_TUNING adapter"):
        tiny.explainer("llama", "causal", built=peft.get_peft_model(tiny.model("llama", "causal"), config))
    saved_adapter(tmp_path, *TASKS[0])
    (tmp_path / "adapter/adapter_model.safetensors").rename(tmp_path / "adapter/adapter_model.bin")
    with pytest.raises(UnsupportedModelError, match="pickle"):
        transformers.pipeline("contrastive-attribution", str(tmp_path / "adapter"))


@pytest.mark.filterwarnings("ignore:MatMul8bitLt")
@pytest.mark.parametrize(("bits", "tolerance"), [(4, 1e-4), (8, 0.05)])  # 8-bit layers round their inputs too
def test_bitsandbytes_weights_conserve(tmp_path, bits, tolerance):
    sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16}
    tiny.without_biases(tiny.model("llama", "causal", **sizes)).save_pretrained(tmp_path)
    config = transformers.BitsAndBytesConfig(**{f"load_in_{bits}bit": True}, bnb_4bit_quant_type="nf4")
    built = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=config, device_map="cpu")
    explain = tiny.explainer("llama", "causal", built=built)
    first = explain(TEXTS[0], target=70, foil=80)
    weights = [weight.clone() for weight in built.parameters()]
    for options in ({}, {"answer": "whole", "target": " a dog", "foil": " not a nurse", "recompute": True}):
        for found in explain(TEXTS, **options):
            scores = found["token_scores"]["target"]
            assert sum(scores) == pytest.approx(found["logits"]["target"], abs=tolerance * np.abs(scores).sum())
    assert all(explain(TEXTS[0], method="erasure")["scores"]["target"])
    assert all(map(torch.equal, weights, built.parameters()))
    # On some processors this pass repacks the weights, and rounds their scales.
    before, plain = explain(TEXTS[0]), tiny.plain_logits(explain, TEXTS[0])
    assert before["logits"]["target"] == pytest.approx(plain.max().item(), rel=0.05)
    pipeline_identity(explain)
    invariants.assert_same_scores([explain(TEXTS[0], target=70, foil=80)], [first], 0.05)
    assert torch.equal(tiny.plain_logits(explain, TEXTS[0]), plain)


def test_another_quantiser_is_refused_by_name():
    built = tiny.model("llama", "causal")
    built.is_quantized, built.quantization_method = True, transformers.utils.quantization_config.QuantizationMethod.GPTQ
    with pytest.raises(UnsupportedModelError, match="quantised with gptq"):
        tiny.explainer("llama", "causal", built=built)


@pytest.mark.parametrize("family", ["gemma3", "qwen3_5"])
def test_a_multimodal_checkpoint_reads_text(tmp_path, family):
    vision = {"vision_config": {"depth": 1, "out_hidden_size": 32}} if family == "qwen3_5" else {}
    torch.manual_seed(0)
    built = transformers.AutoModelForImageTextToText.from_config(tiny.config(family, **vision))
    tiny.without_biases(built).save_pretrained(tmp_path)
    tiny.tokenizer("bare").save_pretrained(tmp_path)
    explain = transformers.pipeline("contrastive-attribution", str(tmp_path))
    assert type(explain.model) is type(built)
    invariants.check_conservation(explain, "causal")
    invariants.check_logits_and_batching(explain, "causal", "lrp")
    found = explain(
        {"text": "Why?", "documents": ["A dog runs."]}, max_new_tokens=3, foil=" not a nurse", recompute=True
    )
    assert sum(found["token_scores"]["foil"]) == pytest.approx(found["logits"]["foil"], abs=1e-3)
