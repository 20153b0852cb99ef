"""How a checkpoint makes one embedding of a text's hidden states, as the files of Sentence Transformers say it."""

import hashlib
import json
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
from huggingface_hub import errors
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.lrp.graph import widened

# By the older files' switch, in the order in which the results are joined.
_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "Identity": lambda x: x,
    "Tanh": torch.tanh,
    "ReLU": functional.relu,
    "GELU": functional.gelu,
}

SOURCES: weakref.WeakKeyDictionary[PreTrainedModel, "Files"] = weakref.WeakKeyDictionary()  # of models loaded by name


class Files:
    """The small files of a checkpoint, in a folder or on the Hub. Those that were read stay in `contents`."""

    def __init__(self, name: str, **hub: Any) -> None:
        self.name, self.hub = name, hub
        self.contents: dict[str, bytes] = {}
        self.unreachable = False

    def read(self, path: str) -> bytes | None:
        if ".." in PurePosixPath(path).parts or PurePosixPath(path).is_absolute():
            raise UnsupportedModelError(f"modules.json of {self.name} points outside the checkpoint, to {path}.")
        if path not in self.contents and (found := self._find(path)):
            self.contents[path] = found.read_bytes()
        return self.contents.get(path)

    def json(self, path: str) -> Any:
        try:
            return json.loads(self.read(path) or "{}")
        except json.JSONDecodeError as error:
            raise UnsupportedModelError(f"{path} of {self.name} is damaged ({error}). Restore it.") from None

    def modules(self) -> list[tuple[str, PurePosixPath]]:
        """The kind and the folder of each step from a text to its embedding."""
        return [(step["type"].rpartition(".")[2], PurePosixPath(step["path"])) for step in self.json("modules.json")]

    def _find(self, path: str) -> Path | None:
        if not self.name or Path(self.name).is_dir():
            found = Path(self.name, self.hub.get("subfolder") or "", path)
            return found if self.name and found.is_file() else None
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, path, **self.hub))
        except errors.RemoteEntryNotFoundError:
            return None
        except (OSError, errors.HFValidationError):
            self.unreachable = True
            return None


@dataclass(frozen=True)
class Recipe:
    files: Mapping[str, bytes] = field(default_factory=dict)
    modes: Sequence[str] = ("mean",)
    steps: Sequence[Callable[[Tensor], Tensor]] = ()  # after the pooling
    prompt: str = ""
    pools_prompt: bool = True
    max_length: int | None = None
    lower_case: bool = False

    def embed(self, states: Tensor, starts: Sequence[int], ends: Sequence[int]) -> Tensor:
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
        embeddings = torch.cat(pooled, 1)
        for step in self.steps:
            embeddings = step(embeddings)
        return embeddings

    def identity(self) -> dict[str, str]:
        return {path: hashlib.sha256(content).hexdigest() for path, content in self.files.items()}

    def save(self, folder: Path) -> None:
        for path, content in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)


def recipe_of(model: PreTrainedModel) -> Recipe:
    files = SOURCES.get(model) or Files(model.name_or_path or "")
    modules = files.modules()
    if not modules:
        if files.unreachable:
            message = f"The files of {files.name} could not be searched for its pooling, so the mean is taken."
            warnings.warn(message, stacklevel=2)
        return Recipe()
    if [kind for kind, _ in modules[:2]] != ["Transformer", "Pooling"]:
        raise _refusal(files, f"the modules {[kind for kind, _ in modules]}")
    pooling = _required(files, modules[1][1] / "config.json")
    switched = [mode for switch, mode in _MODES.items() if pooling.get(f"pooling_mode_{switch}")]
    modes = pooling.get("pooling_mode") or switched or ["mean"]
    modes = [modes] if isinstance(modes, str) else modes
    if not set(modes) <= set(_MODES.values()):
        raise _refusal(files, f"the pooling {modes}")
    reading, prompts = files.json("sentence_bert_config.json"), files.json("config_sentence_transformers.json")
    return Recipe(
        files.contents,
        modes,
        [_step(files, kind, folder) for kind, folder in modules[2:]],
        prompt=(prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")) or "",
        pools_prompt=pooling.get("include_prompt", True),
        max_length=reading.get("max_seq_length"),
        lower_case=bool(reading.get("do_lower_case")),
    )


def _step(files: Files, kind: str, folder: PurePosixPath) -> Callable[[Tensor], Tensor]:
    if kind == "Normalize":
        return functional.normalize
    if kind != "Dense":
        raise _refusal(files, f"a {kind} module")
    config = _required(files, folder / "config.json")
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    weights = files.read(str(folder / "model.safetensors"))
    if weights is None:
        raise _refusal(files, "a Dense module without model.safetensors")
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise _refusal(files, f"a Dense module with {'a residual' if config.get('use_residual') else activation}")
    with torch.inference_mode(False):
        return partial(_dense, safetensors.torch.load(weights), _ACTIVATIONS[activation])


def _dense(weights: Mapping[str, Tensor], activation: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    bias = weights["linear.bias"].to(x) if "linear.bias" in weights else None
    return activation(functional.linear(x, weights["linear.weight"].to(x), bias))


def _required(files: Files, path: PurePosixPath) -> Any:
    if files.read(str(path)) is None:
        raise UnsupportedModelError(f"{files.name} lacks {path}, which its modules.json names. Restore it.")
    return files.json(str(path))


def _refusal(files: Files, what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"{files.name} makes its embeddings with {what}. Only Transformer, Pooling, Normalize and plain Dense modules "
        "in safetensors are supported. Use another checkpoint."
    )
