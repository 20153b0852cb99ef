"""The Sentence Transformers modules that follow the transformer: Pooling, and what is applied to its result."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.heads.checkpoint_files import Files
from hf_contrastive.json_types import JsonValue
from hf_contrastive.lrp.graph import widened

Step = Callable[[Tensor], Tensor]

EMBEDDING = "sentence_embedding"  # the library's name for what these modules hand on
# By the older files' switch, in the order in which the results are joined.
_MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS: dict[str, Step | None] = {
    "Identity": None,
    "Tanh": torch.tanh,
    "Sigmoid": torch.sigmoid,
    "ReLU": functional.relu,
    "LeakyReLU": functional.leaky_relu,
    "ELU": functional.elu,
    "GELU": functional.gelu,
    "SiLU": functional.silu,
}
_NAMES = ("module_input_name", "module_output_name")
_KNOWN_SETTINGS = {
    "Pooling": ("embedding_dimension", "word_embedding_dimension", "pooling_mode", "include_prompt", *_MODES),
    "Dense": ("in_features", "out_features", "bias", "activation_function", "use_residual", *_NAMES),
    "LayerNorm": ("dimension",),
    "Normalize": _NAMES,
    "LogitScore": ("true_token_id", "false_token_id", "module_input_name"),
}


@dataclass(frozen=True)
class Pooling:
    modes: Sequence[str] = ("mean",)
    includes_prompt: bool = True

    def __call__(self, states: Tensor, starts: Sequence[int], ends: Sequence[int]) -> Tensor:
        """[rows, features] from [rows, positions, features], over each row's positions from its start to its end."""
        states = widened(states)
        positions = torch.arange(states.shape[1], device=states.device)
        first, end = torch.tensor([starts, ends], device=states.device)[..., None]
        first = first.minimum(end - 1)  # if the whole text was deleted
        inside = (positions >= first) & (positions < end)
        ramp = inside * (positions + 1)
        weights = {
            "cls": positions == first,
            "lasttoken": positions == end - 1,
            "mean": inside / (end - first),
            "mean_sqrt_len_tokens": inside / (end - first).sqrt(),
            "weightedmean": ramp / ramp.sum(1, keepdim=True),
        }
        pooled = [
            states.masked_fill(~inside[..., None], -torch.inf).amax(1)
            if mode == "max"
            else (states * weights[mode][..., None]).sum(1)
            for mode in self.modes
        ]
        return torch.cat(pooled, 1)


def read_pooling(files: Files, folder: PurePosixPath) -> Pooling:
    config = module_config(files, "Pooling", folder)
    modes = config.get("pooling_mode") or [mode for switch, mode in _MODES.items() if config.get(switch)] or ["mean"]
    modes = [modes] if isinstance(modes, str) else modes
    if not set(modes) <= set(_MODES.values()):
        raise refusal(files, f"the pooling {modes}")
    return Pooling(modes, config.get("include_prompt", True))


def read_step(files: Files, kind: str, folder: PurePosixPath, output_name: str) -> Step:
    """A module from [rows, features] to [rows, features]. It must store its result under `output_name`."""
    if kind == "Dropout":
        return lambda embeddings: embeddings
    if kind not in ("Normalize", "Dense", "LayerNorm"):
        raise refusal(files, f"a {kind} module")
    config = module_config(files, kind, folder)
    source, destination = (config.get(name) or EMBEDDING for name in _NAMES)
    if (source, destination) != (EMBEDDING, output_name):
        raise refusal(files, f"a {kind} module from {source} to {destination}")
    if kind == "Normalize":
        return functional.normalize
    content = files.read(str(folder / "model.safetensors"))
    if content is None:
        raise refusal(files, f"a {kind} module without model.safetensors")
    with torch.inference_mode(False):
        weights = safetensors.torch.load(content)
    if kind == "LayerNorm":
        return partial(_layer_norm, weights)
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise refusal(files, f"a Dense module with {activation}")
    return partial(_dense, weights, _ACTIVATIONS[activation], bool(config.get("use_residual")))


def _dense(weights: Mapping[str, Tensor], activation: Step | None, has_residual: bool, x: Tensor) -> Tensor:
    bias = weights["linear.bias"].to(x) if "linear.bias" in weights else None
    output = functional.linear(x, weights["linear.weight"].to(x), bias)
    if activation:
        output = activation(output)
    if not has_residual:
        return output
    return output + (functional.linear(x, weights["residual.weight"].to(x)) if "residual.weight" in weights else x)


def _layer_norm(weights: Mapping[str, Tensor], x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], weights["norm.weight"].to(x), weights["norm.bias"].to(x))


def module_config(files: Files, kind: str, folder: PurePosixPath) -> dict[str, Any]:
    path = str(folder / "config.json")
    if files.read(path) is None and kind != "Normalize":  # which older versions saved without one
        raise UnsupportedModelError(f"{files.name} lacks {path}, which its modules.json names. Restore it.")
    config = files.json(path)
    warn_of_unknown_settings(files, path, config, _KNOWN_SETTINGS[kind])
    return config


def warn_of_unknown_settings(files: Files, where: str, settings: Mapping[str, JsonValue], known: Iterable[str]) -> None:
    if unknown := sorted(name for name in settings.keys() - known if settings[name] not in (None, {}, [])):
        warn_of_difference(files, f"the setting {', '.join(map(repr, unknown))} in {where}")


def warn_of_difference(files: Files, what: str) -> None:
    warnings.warn(
        f"{files.name} has {what}, which is not applied here, so Sentence Transformers may score texts otherwise. "
        "Compare a result's `logits` with that library's scores, or use a checkpoint without it.",
        stacklevel=2,
    )


def refusal(files: Files, what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"{files.name} scores texts with {what}. Supported are a Transformer, then Pooling, then any Dense, LayerNorm, "
        "Dropout and Normalize modules in safetensors; and in a CrossEncoder, LogitScore. Use another checkpoint."
    )
