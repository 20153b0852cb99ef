"""An adapter's folder gives the model that PEFT's own loader gives."""

import copy
import json

import invariants
import peft
import pytest
import tiny
import torch
import transformers
from invariants import TEXTS

from hf_contrastive import UnsupportedModelError

TASK = "contrastive-attribution"
NEW_TOKENS = [f"<new{index}>" for index in range(tiny.VOCABULARY)]


def base_model(folder, family, kind, **settings):
    tiny.model(family, kind, **settings).save_pretrained(folder / "base")
    tiny.tokenizer().save_pretrained(folder / "base")
    return folder / "base"


def lora(model, **config):
    return peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, **config)).eval()


@torch.no_grad()
def assert_logits_of(model, explain, tokenizer, text):
    expected = model.eval()(**tokenizer(text, return_tensors="pt")).logits
    expected = expected[0] if expected.ndim == 2 else expected[0, -1]
    result = explain(text, target=1, foil=0)
    assert result["tokens"] == tokenizer(text).tokens()
    assert list(result["logits"].values()) == pytest.approx([expected[1].item(), expected[0].item()], abs=1e-4)


@pytest.mark.parametrize("labels", [2, 3])
def test_a_classifiers_adapter_without_a_task_type(tmp_path, labels):
    base = base_model(tmp_path, "llama", "causal")
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=labels)
    lora(classifier, modules_to_save=["score"]).save_pretrained(tmp_path / "adapter")
    explain = transformers.pipeline(TASK, str(tmp_path / "adapter"))
    assert explain(TEXTS[0])["prediction"].startswith("LABEL_")
    expected = peft.AutoPeftModel.from_pretrained(tmp_path / "adapter") if labels == 2 else classifier
    assert_logits_of(expected, explain, tiny.tokenizer(), TEXTS[0])


def test_a_class_of_the_users_own_is_told_and_never_imported(tmp_path):
    lora(tiny.AUTO["causal"].from_pretrained(base_model(tmp_path, "llama", "causal"))).save_pretrained(tmp_path / "a")
    path, mapping = tmp_path / "a/adapter_config.json", {"base_model_class": "Mine", "parent_library": "not_installed"}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"auto_mapping": mapping}))
    with pytest.warns(UserWarning, match="trained on the class Mine"):
        transformers.pipeline(TASK, str(tmp_path / "a"))


def with_added_tokens(folder, save_embedding_layers="auto", **config):
    model, tokenizer = tiny.AUTO["causal"].from_pretrained(base_model(folder, "llama", "causal")), tiny.tokenizer()
    tokenizer.add_tokens(NEW_TOKENS)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    adapted = lora(model, task_type="CAUSAL_LM", **config)
    adapted.save_pretrained(folder / "adapter", save_embedding_layers=save_embedding_layers)
    tokenizer.save_pretrained(folder / "adapter")
    return str(folder / "adapter"), tokenizer


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`", "ignore:Found unexpected adapter keys")
@pytest.mark.parametrize(
    "config",
    [
        {},
        {"modules_to_save": ["embed_tokens", "lm_head"]},
        {"target_modules": ["embed_tokens", "lm_head", "q_proj"]},
        {"trainable_token_indices": [tiny.VOCABULARY, tiny.VOCABULARY + 1]},
    ],
    ids=["plain", "modules_to_save", "target_modules", "trainable_tokens"],
)
def test_an_adapter_with_added_tokens(tmp_path, config):
    folder, tokenizer = with_added_tokens(tmp_path, **config)
    expected = peft.AutoPeftModelForCausalLM.from_pretrained(folder)
    assert_logits_of(expected, transformers.pipeline(TASK, folder), tokenizer, f"A dog{NEW_TOKENS[-1]} runs")


def test_added_tokens_without_saved_embeddings_are_refused(tmp_path):
    folder, _ = with_added_tokens(tmp_path, False, trainable_token_indices=[tiny.VOCABULARY + 5])
    with pytest.raises(UnsupportedModelError, match="save_embedding_layers=True"):
        transformers.pipeline(TASK, folder)


def test_the_adapters_tokenizer_and_settings_are_used_unless_the_user_brings_one(tmp_path):
    base, folder = base_model(tmp_path, "bert", "classifier"), tmp_path / "adapter"
    adapted = lora(tiny.AUTO["classifier"].from_pretrained(base), task_type="SEQ_CLS")
    adapted.save_pretrained(folder)
    tiny.tokenizer(model_max_length=77).save_pretrained(folder)
    assert transformers.pipeline(TASK, str(folder)).tokenizer.model_max_length == 77
    chosen = transformers.AutoTokenizer.from_pretrained(str(base), model_max_length=55)
    assert transformers.pipeline(TASK, str(folder), tokenizer=chosen).tokenizer is chosen
    adapted.config.problem_type = "multi_label_classification"
    explain = tiny.explainer(built=adapted, template="Wow {text}")
    explain.save_pretrained(folder)
    again, expected = transformers.pipeline(TASK, str(folder))(TEXTS[0]), explain(TEXTS[0])
    assert again["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-5)


@pytest.mark.parametrize(
    ("family", "kind", "config"),
    [
        ("llama", "causal", {"modules_to_save": ["embed_tokens"]}),
        ("bert", "classifier", {"modules_to_save": ["word_embeddings"]}),
        ("llama", "causal", {"trainable_token_indices": [36, 70]}),
    ],
    ids=["embed_tokens", "word_embeddings", "trainable_tokens"],
)
@pytest.mark.parametrize("method", ["integrated_gradients", "lrp"])
def test_embeddings_that_an_adapter_wraps_score_as_the_merged_model(family, kind, config, method):
    adapted = lora(tiny.model(family, kind), **config)
    merged = copy.deepcopy(adapted).merge_and_unload()
    results = (tiny.explainer(family, kind, built=x)(TEXTS, method=method, steps=3) for x in (adapted, merged))
    invariants.assert_same_scores(*results, 1e-3)
