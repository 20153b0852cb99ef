"""The model that is explained is the one that the user means."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import tiny
import torch
import transformers
from invariants import TEXTS, assert_same_scores
from safetensors.torch import load_file, save_file
from tokenizers import processors

from hf_contrastive import AttributionPipeline, InputError, UnsupportedModelError, explain_corpus, train
from hf_contrastive.options import METHOD_NAMES
from hf_contrastive.runtime import distributed

TASK = "contrastive-attribution"
REMOTE_CODE = """
import transformers

class {name}(transformers.BertForSequenceClassification):
    def forward(self, input_ids, attention_mask=None, **kwargs):
        output = super().forward(input_ids, attention_mask, **kwargs)
        output.logits = output["logits"] = -output.logits
        return output
"""


def saved(folder, family="bert", kind="classifier", **config):
    explain = tiny.explainer(family, kind)
    explain.save_pretrained(folder)
    path = Path(folder) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return explain


def assert_explains_like(found, expected):
    for method in METHOD_NAMES:
        assert_same_scores(*(explain(TEXTS, method=method, steps=2) for explain in (found, expected)))


def test_a_model_by_name_goes_to_the_first_gpu_and_an_object_stays(saved_model, monkeypatch):
    moves, built = [], tiny.model()
    monkeypatch.setattr(transformers.pipelines.base, "is_torch_cuda_available", lambda: True)
    monkeypatch.setattr(transformers.PreTrainedModel, "to", lambda _, device: moves.append(str(device)))
    assert (str(tiny.explainer(built=built).device), moves) == ("cpu", [])
    transformers.pipeline("text-classification", saved_model)
    transformers.pipeline(TASK, saved_model)
    assert moves == ["cuda:0", "cuda:0"]


class FusedNorm(torch.nn.Module):
    """Like a Hub kernel, it gives the right values by operations that torch does not see."""

    def forward(self, hidden_states):
        return torch.from_numpy(type(self).forward(self, hidden_states).detach().numpy())


class FusedRotation(torch.nn.Module):
    def forward(self, q, k, cos, sin, unsqueeze_dim=1):
        return tuple(x.detach() for x in type(self).forward(self, q, k, cos, sin, unsqueeze_dim))


@pytest.mark.parametrize("layers", [{"RMSNorm": FusedNorm}, {"rotary_pos_emb": FusedRotation}], ids=str)
def test_a_model_with_hub_kernels_is_explained_through_plain_operations(layers):
    kernels = pytest.importorskip("kernels")
    built = tiny.model("llama", "causal")
    mapping = {
        name: {"cpu": mock.Mock(load=lambda layer=layer: layer, _repo_id=name)} for name, layer in layers.items()
    }
    with kernels.use_kernel_mapping(mapping, inherit_mapping=False):
        kernels.kernelize(built, mode=kernels.Mode.INFERENCE, device="cpu")
    parts = [part for module in built.modules() for part in [module, *vars(module).get("_kernel_funcs", {}).values()]]
    assert any("forward" in vars(part) for part in parts)
    assert_explains_like(tiny.explainer("llama", "causal", built=built), tiny.explainer("llama", "causal"))


def test_a_model_by_name_is_loaded_without_kernels(saved_model, monkeypatch):
    load, given = transformers.BertForSequenceClassification.from_pretrained, {}
    monkeypatch.setattr(
        transformers.BertForSequenceClassification, "from_pretrained", lambda *a, **k: given.update(k) or load(*a, **k)
    )
    transformers.pipeline(TASK, saved_model)
    assert given["use_kernels"] is False


@pytest.mark.parametrize("name", ["BertForSequenceClassification", "Inverted"])
def test_remote_code_is_run_when_it_is_trusted(tmp_path, monkeypatch, name):
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = tmp_path / f"remote_{name}"
    auto_map = {"AutoModelForSequenceClassification": f"inverted.{name}"}
    plain = saved(folder, architectures=[name], auto_map=auto_map)(TEXTS[0], target=0)["logits"]["target"]
    (folder / "inverted.py").write_text(REMOTE_CODE.format(name=name))
    explain = transformers.pipeline(TASK, str(folder), trust_remote_code=True)
    assert explain(TEXTS[0], target=0)["logits"]["target"] == pytest.approx(-plain)
    own = transformers.pipeline("text-classification", str(folder), trust_remote_code=True)
    assert type(explain.model).__module__ == type(own.model).__module__


def test_remote_code_is_not_run_unasked(tmp_path):
    saved(tmp_path, architectures=["Inverted"], auto_map={"AutoModelForSequenceClassification": "inverted.Inverted"})
    (tmp_path / "inverted.py").write_text("raise SystemExit")
    with pytest.raises(UnsupportedModelError, match="trust_remote_code=True"):
        transformers.pipeline(TASK, str(tmp_path))


@pytest.mark.parametrize(
    ("family", "kind"), [("bert", "classifier"), ("gpt2", "classifier"), ("gpt2", "causal"), ("t5", "seq2seq")]
)
def test_without_architectures_the_head_is_told_from_the_weights(tmp_path, family, kind):
    expected = saved(tmp_path, family, kind, architectures=None)
    found = transformers.pipeline(TASK, str(tmp_path))
    assert type(found.model) is type(expected.model)
    assert_same_scores(found(TEXTS), expected(TEXTS))


@pytest.mark.parametrize("lost", ["classifier", "pooler", "layer.1"])
def test_a_checkpoint_with_missing_weights_is_refused(tmp_path, lost):
    saved(tmp_path)
    path = tmp_path / "model.safetensors"
    save_file({name: weight for name, weight in load_file(path).items() if lost not in name}, path, {"format": "pt"})
    with pytest.raises(UnsupportedModelError, match=f"lacks weights .*{lost}"):
        transformers.pipeline(TASK, str(tmp_path))


def test_label_names_follow_ids_that_are_text():
    explain = tiny.explainer(built=tiny.model(num_labels=12))
    explain.model.config.id2label = {str(index): f"class {index}" for index in range(12)}
    assert explain(TEXTS[0], target="class 2")["logits"]["target"] == pytest.approx(
        tiny.plain_logits(explain, TEXTS[0])[2].item(), abs=1e-5
    )


def compiled_forward(built):
    built.forward = torch.compile(built.forward, backend="eager")
    return built


def compiled_part(built):
    built.bert.encoder = torch.compile(built.bert.encoder, backend="eager")
    return built


def compiled_in_place(built):
    built.compile(backend="eager")
    return built


def under_a_name_of_its_own(built):
    built.__class__ = type("Sentiment", (type(built),), {})
    return built


def returning_a_tensor(built):
    class BareForSequenceClassification(type(built)):
        def forward(self, input_ids, attention_mask):
            return super().forward(input_ids, attention_mask).logits

    built.__class__ = BareForSequenceClassification
    return built


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda built: torch.compile(built, backend="eager"),
        compiled_forward,
        compiled_part,
        compiled_in_place,
        under_a_name_of_its_own,
        returning_a_tensor,
    ],
)
def test_a_wrapped_model_is_explained_as_the_plain_one(wrapped):
    assert_explains_like(tiny.explainer(built=wrapped(tiny.model())), tiny.explainer())


def test_a_data_parallel_model_is_explained_as_the_plain_one():
    assert_explains_like(AttributionPipeline(torch.nn.DataParallel(tiny.model()), tiny.tokenizer()), tiny.explainer())


def test_a_saved_class_of_the_users_own_is_read_as_the_one_with_its_weights(tmp_path):
    expected = saved(tmp_path, architectures=["Sentiment"])
    with pytest.warns(UserWarning, match="read as BertForSequenceClassification"):
        assert_same_scores(transformers.pipeline(TASK, str(tmp_path))(TEXTS), expected(TEXTS))


def test_a_plain_module_is_refused_with_the_cure():
    wrapper = torch.nn.Sequential(tiny.model())
    wrapper.config = wrapper[0].config
    with pytest.raises(UnsupportedModelError, match="Pass the transformers model inside it"):
        tiny.explainer(built=wrapper)


def test_a_model_fresh_from_mixed_precision_training(tmp_path):
    built = tiny.model()
    arguments = transformers.TrainingArguments(tmp_path, bf16=True, use_cpu=True, max_steps=1, save_strategy="no")
    try:
        transformers.Trainer(built, arguments, train_dataset=[{"input_ids": [0, 5, 2], "labels": 1}]).train()
    finally:
        sys.modules["accelerate"].state.AcceleratorState._reset_state(True)
        os.environ.pop("ACCELERATE_MIXED_PRECISION", None)
    plain = tiny.model()
    plain.load_state_dict(built.state_dict())
    assert built.training
    assert "forward" in vars(built)
    assert_explains_like(tiny.explainer(built=built), tiny.explainer(built=plain))


def test_a_token_without_an_embedding_is_named():
    explain = tiny.explainer()
    explain.tokenizer.add_tokens([f"<new{index}>" for index in range(tiny.VOCABULARY)])
    assert explain("A dog")["words"] == ["A", "dog"]
    with pytest.raises(InputError, match=r"'<new399>'.*resize_token_embeddings"):
        explain("A <new399>")


def test_a_language_set_after_the_first_call_is_used():
    explain = tiny.explainer("mbart", "seq2seq")
    pieces = [("<s>", 0), ("<pad>", 0), ("</s>", 0), ("<unk>", 0), ("▁dog", -1)]
    explain.tokenizer = transformers.MBart50Tokenizer(vocab=pieces, src_lang="en_XX")
    assert explain("dog")["tokens"][0] == "en_XX"
    explain.tokenizer.src_lang = "fr_XX"
    assert explain("dog")["tokens"][0] == "fr_XX"


@pytest.mark.parametrize(
    "change",
    [
        lambda tokenizer: setattr(tokenizer, "split_special_tokens", True),
        lambda tokenizer: setattr(tokenizer.backend_tokenizer, "post_processor", processors.ByteLevel()),
        lambda tokenizer: setattr(tokenizer.backend_tokenizer.pre_tokenizer, "add_prefix_space", True),
    ],
)
def test_each_call_tokenizes_as_the_tokenizer_does_now(change):
    explain, text = tiny.explainer(), "A dog</s>"
    before = explain(text)["tokens"]
    change(explain.tokenizer)
    assert explain(text)["tokens"] == explain.tokenizer(text).tokens() != before


def test_one_logit_is_asked_about_as_a_score():
    found = tiny.explainer(built=tiny.model(num_labels=1))("A dog")
    assert f"Why is the score {found['logits']['target']:.3g}?" in found.to_html()
    assert "Why LABEL_0" not in found.to_html()


def test_accelerate_chooses_the_backend_for_an_accelerator(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    with mock.patch.object(distributed, "Accelerator") as made:
        distributed.get_accelerator()
    assert made.call_args.kwargs["kwargs_handlers"][0].backend is None


@pytest.fixture
def like_t5_v1_1(tmp_path):
    """Pickled weights, and a tokenizer that is only a SentencePiece model."""
    import sentencepiece

    folder, built = tmp_path / "old t5", tiny.model("t5", "seq2seq")
    built.config.architectures = [type(built).__name__]
    built.config.save_pretrained(folder)
    torch.save(built.state_dict(), folder / "pytorch_model.bin")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(tiny.CORPUS),
        model_writer=(folder / "spiece.model").open("wb", buffering=0),
        **{"vocab_size": 40, "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
    )
    return folder


def test_pickled_weights_are_refused_with_a_command_that_converts_them(like_t5_v1_1, tmp_path, monkeypatch):
    rows = [{"text": "A" + " film" * size, "label": label} for label in ("awful", "fine") for size in range(9)]
    with monkeypatch.context() as patch:
        patch.setattr(torch, "load", lambda *_, **__: pytest.fail("unpickled"))
        with pytest.raises(InputError, match="no safetensors weights"):
            explain_corpus(rows, tmp_path / "out.jsonl", like_t5_v1_1)
        with pytest.raises(InputError, match="--model converted") as refusal:
            train(like_t5_v1_1, rows, tmp_path / "out", epochs=1, learning_rate=1e-3)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(str(refusal.value).splitlines()[-1], shell=True, check=True, cwd=tmp_path, env=environment)
    assert train(tmp_path / "converted", rows, tmp_path / "out", epochs=1, learning_rate=1e-3)["split"] == "validation"


def test_a_folder_without_weights_is_not_called_a_pickle(tmp_path):
    saved(tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").unlink()
    with pytest.raises(InputError, match="Could not load"):
        explain_corpus(["A dog"], tmp_path / "out.jsonl", tmp_path / "model")
