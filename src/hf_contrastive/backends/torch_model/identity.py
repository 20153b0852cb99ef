"""Telling one transformers model from another."""

import hashlib
import json
from pathlib import Path

import torch
import transformers
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import find_adapter_config_file, is_peft_available

from hf_contrastive.json_types import JsonValue
from hf_contrastive.runtime import quantised
from hf_contrastive.runtime.wrappers import adapter_settings
from hf_contrastive.storage import digest


def checkpoint_identity(name: str, revision: str | None) -> str:
    """A Hub model's commit, or a digest of a folder's files."""
    if not Path(name).is_dir():
        config = find_adapter_config_file(name, revision=revision) if is_peft_available() else None
        return Path(str(config or transformers.utils.cached_file(name, "config.json", revision=revision))).parent.name
    sums = []
    for path in sorted(path for path in Path(name).iterdir() if path.is_file()):
        with path.open("rb") as file:
            sums.append([path.name, hashlib.file_digest(file, "sha256").hexdigest()])
    return digest(sums)


def model_identity(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, revision: str | None, head_identity: JsonValue
) -> dict[str, str]:
    """Digests of all that decides a model's outputs. They hold wherever the model lies and whatever its name."""
    weights = hashlib.sha256()
    for tensor in [*model.parameters(), *_buffers(model)]:
        if not tensor.is_meta:
            weights.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    is_offloaded = any(tensor.is_meta for tensor in model.parameters())
    on_disk = checkpoint_identity(str(model.name_or_path), revision) if is_offloaded else None
    config = json.loads(model.config.to_json_string(use_diff=True)) | {"transformers_version": None}
    particulars = [part for part in (head_identity, adapter_settings(model)) if part]
    return {
        "model": digest([weights.hexdigest(), on_disk, config, *particulars]),
        "tokenizer": tokenizer_identity(tokenizer),
    }


def tokenizer_identity(tokenizer: PreTrainedTokenizerBase) -> str:
    rules = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
    return digest([rules, tokenizer.model_max_length, tokenizer.truncation_side, tokenizer.chat_template])


def _buffers(model: PreTrainedModel) -> list[torch.Tensor]:
    if getattr(model, "is_quantized", False):
        return quantised.scales(model)
    saved = model.state_dict(keep_vars=True).values()
    return [x for x in saved if isinstance(x, torch.Tensor) and not isinstance(x, torch.nn.Parameter)]
