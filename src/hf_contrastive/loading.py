"""Loading a model by name, safely and with errors that a user can act on, and telling one model from another."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers.utils import find_adapter_config_file, is_peft_available

from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.heads.checkpoints import conversion_command
from hf_contrastive.names import DEFAULT_MODEL, DEFAULT_REVISION, TASK
from hf_contrastive.options import Options
from hf_contrastive.pipeline import AttributionPipeline
from hf_contrastive.runtime import quantised
from hf_contrastive.runtime.distributed import get_accelerator
from hf_contrastive.runtime.wrappers import adapter_settings
from hf_contrastive.storage import digest

# What transformers says of a folder, of a repository, and of a repository that the Hub could not convert.
_NO_SAFETENSORS = ("no file named model.safetensors", "a file named model.safetensors", "safetensors conversion")


@dataclass(frozen=True)
class Loading:
    revision: str | None = None
    dtype: Any = "auto"
    device: Any = None
    device_map: Any = None
    trust_remote_code: bool = False


def as_pipeline(model: Any, loading: Loading) -> AttributionPipeline:
    """A pipeline as it is, or a model by name on this process's own device, unless another is asked for."""
    if isinstance(model, AttributionPipeline) and loading == Loading():
        return model
    if model is not None and not isinstance(model, (str, os.PathLike)):
        raise InputError(
            "`model` takes a Hub name, a folder, or a contrastive-attribution pipeline. With a pipeline, leave out "
            "the options that load a model."
        )
    name, accelerator = str(model or DEFAULT_MODEL), get_accelerator(cpu=loading.device == "cpu")
    revision = loading.revision or (None if model else DEFAULT_REVISION)
    if accelerator.num_processes > 1 and (loading.device_map or loading.device not in (None, "cpu")):
        raise InputError(
            "Each process takes a device of its own, so --device and --device-map cannot be followed. "
            "Leave them out, or start one process."
        )
    with loading_errors(name):
        explain = transformers.pipeline(  # type: ignore[call-overload]
            TASK,
            model=name,
            revision=revision,
            dtype=loading.dtype,
            device_map=loading.device_map,
            device=None if loading.device_map else "cpu",  # it must not pass through the first GPU
            trust_remote_code=loading.trust_remote_code,
            model_kwargs={"use_safetensors": True},  # the other format is a pickle
        )
        if not loading.device_map:
            # Not through `device=`, which transformers ignores once torch.distributed has started.
            explain.device = torch.device(loading.device or accelerator.device)
            if explain.model.device != explain.device:  # 8-bit weights refuse even a move to where they are
                explain.model.to(explain.device)
        explain.revision = None if Path(name).is_dir() else checkpoint_identity(name, revision)
    return explain


@contextmanager
def loading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, UnsupportedModelError):
        raise
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError, SafetensorError) as error:
        has_no_pickle = Path(name).is_dir() and not any(Path(name).glob("pytorch_model*.bin"))
        if any(sign in str(error) for sign in _NO_SAFETENSORS) and not has_no_pickle:
            raise InputError(
                f"{name} has no safetensors weights, and the other format is a pickle, which is never loaded. If you "
                f"trust it, run this once and then pass --model converted:\n{conversion_command(name)}"
            ) from error
        if Path(name, "adapter_config.json").is_file() and not is_peft_available():
            raise InputError(f"{name} is a PEFT adapter. Install hf-contrastive[adapters] to load it.") from error
        if Path(name, "unfinished", "run.json").is_file():
            raise InputError(
                f"Training in {name} has not finished. Run the same `train` command to resume it."
            ) from error
        cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise InputError(
            f"Could not load the model {name!r}: {cause}\n"
            "--model takes a Hub name or a folder with a config, a tokenizer and safetensors weights."
        ) from error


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


def pipeline_identity(explain: AttributionPipeline) -> dict[str, Any]:
    """Digests of all that decides a pipeline's results. They hold wherever the model lies and whatever its name."""
    model, tokenizer, weights = explain.model, explain.tokenizer, hashlib.sha256()
    for tensor in [*model.parameters(), *_buffers(model)]:
        if not tensor.is_meta:
            weights.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    is_offloaded = any(tensor.is_meta for tensor in model.parameters())
    on_disk = checkpoint_identity(model.name_or_path, explain.revision) if is_offloaded else None
    config = json.loads(model.config.to_json_string(use_diff=True)) | {"transformers_version": None}
    backend = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
    particular = [found for found in (explain.head({}, Options()).identity(), adapter_settings(model)) if found]
    return {
        "model": digest([weights.hexdigest(), on_disk, config, *particular]),
        "tokenizer": digest([backend, tokenizer.model_max_length, tokenizer.truncation_side, tokenizer.chat_template]),
    }


def _buffers(model: Any) -> list[torch.Tensor]:
    if getattr(model, "is_quantized", False):
        return quantised.scales(model)
    saved = model.state_dict(keep_vars=True).values()
    return [x for x in saved if isinstance(x, torch.Tensor) and not isinstance(x, torch.nn.Parameter)]
