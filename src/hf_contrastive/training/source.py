"""The checkpoint that a training run starts from."""

import warnings
from typing import TYPE_CHECKING, Any

import torch
import transformers
from transformers import PreTrainedModel

from hf_contrastive.backends.torch_model.identity import checkpoint_identity
from hf_contrastive.errors import InputError
from hf_contrastive.loading import loading_errors
from hf_contrastive.weights import LoadingInfo, quietly, random_weights

if TYPE_CHECKING:
    from hf_contrastive.private_api.transformers import AutoClass


class Pretrained:
    """Its config and identity are read at once, and its weights for each learning rate anew."""

    def __init__(self, name: str, revision: str | None, trust_remote_code: bool) -> None:
        self.name = name
        self.loading: dict[str, Any] = {"revision": revision, "trust_remote_code": trust_remote_code}
        with loading_errors(name):
            self.config = transformers.AutoConfig.from_pretrained(name, **self.loading)
            self.identity = checkpoint_identity(name, revision)

    def load(self, auto_class: "AutoClass", **arguments: Any) -> tuple[PreTrainedModel, LoadingInfo]:
        """The model, and transformers' report on its weights."""
        model, report = read_model(auto_class, self.name, **self.loading, **arguments)
        if broken := first_non_finite(model):
            raise InputError(f"{self.name} has NaN or infinite weights in {broken}. Start from another checkpoint.")
        body = f"{model.base_model_prefix}."
        if random := [key for key in random_weights(model, report) if key.startswith(body) and "pooler" not in key]:
            warnings.warn(
                f"{self.name} lacks {len(random)} weights, such as {random[0]}. They start at random.", stacklevel=2
            )
        return model, report


def read_model(model_class: Any, name: str, **arguments: Any) -> tuple[PreTrainedModel, LoadingInfo]:
    with quietly():
        return model_class.from_pretrained(
            name, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **arguments
        )


def first_non_finite(model: torch.nn.Module) -> str | None:
    return next((name for name, weight in model.named_parameters() if not weight.isfinite().all()), None)
