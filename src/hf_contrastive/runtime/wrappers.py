"""The transformers model inside what the user passed, and which adapters and quantisers can be explained."""

from enum import Enum
from functools import partial
from types import MethodType
from typing import Any

from accelerate.utils import extract_model_from_parallel
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.private_api.peft import is_adapter_layer, layer_settings, replaced_module
from hf_contrastive.runtime.shadow import plain_forward


def unwrapped(model: Any) -> PreTrainedModel:
    """The model inside `torch.compile` or a data-parallel wrapper. A PEFT wrapper stays, so that it can be saved."""
    if isinstance(model, nn.Module):
        model = extract_model_from_parallel(model, keep_torch_compile=False)
    name = type(model).__name__
    if type(model).__module__.startswith("sentence_transformers."):
        raise UnsupportedModelError(
            f"This {name}'s prompts, pooling and similarity are read from its files. Pass its name on the Hub, or the "
            "folder that its save_pretrained wrote."
        )
    if not isinstance(getattr(model, "config", None), PreTrainedConfig) or not hasattr(model, "get_input_embeddings"):
        raise UnsupportedModelError(
            f"{name} is not a transformers model, so its labels and token embeddings cannot be found. Pass the "
            "transformers model inside it, or derive it from transformers.PreTrainedModel."
        )
    if "forward" in vars(model) and not isinstance(plain_forward(model), (MethodType, partial)):
        raise UnsupportedModelError(
            f"The forward of this {name} was replaced by a function, which cannot be run on a private copy of the "
            "model. Take it off with `del model.forward`."
        )
    _check_quantiser(model)
    return model


def adapted(model: Any) -> PreTrainedModel:
    """The model that a PEFT wrapper has put its layers into, which computes the same by itself."""
    for config in (getattr(model, "peft_config", None) or {}).values():
        kind = _name(config.peft_type)
        needs_wrapper = config.is_prompt_learning or kind in ("XLORA", "POLY", "ADAPTION_PROMPT")
        if needs_wrapper or getattr(config, "alora_invocation_tokens", None):
            raise UnsupportedModelError(
                f"This {kind} adapter does more than change the model's layers, so it cannot be explained. Use one "
                "that can be merged, such as LoRA, DoRA or IA3."
            )
    if not isinstance(model, PreTrainedModel) and hasattr(model, "peft_config"):
        return model.get_base_model() if hasattr(model, "get_base_model") else model.base_model.model
    return model


def adapter_settings(model: nn.Module) -> list[JsonValue]:
    """What decides an adapter's effect beside its weights."""
    settings: list[JsonValue] = [layer_settings(module) for module in model.modules() if is_adapter_layer(module)]
    # Earlier versions gave such a model wrong integrated gradients, so their stored work is not taken for its own.
    if any(isinstance(replaced_module(module), nn.Embedding) for module in model.modules()):
        settings.append("embeddings in modules_to_save")
    return settings


def _check_quantiser(model: nn.Module) -> None:
    """Another's kernels may pass no gradient, and the scores would then miss all paths through them."""
    quantiser = _name(getattr(model, "quantization_method", "unknown")) if getattr(model, "is_quantized", False) else ""
    if any(".quantized" in type(module).__module__ for module in model.modules()):
        quantiser = "torch.ao"
    if quantiser not in ("", "bitsandbytes"):
        raise UnsupportedModelError(
            f"This {type(model).__name__} is quantised with {quantiser}, through which gradients are not supported. "
            'Load it with bitsandbytes in 4 or 8 bits, or unquantised with dtype="bfloat16" or device_map="auto".'
        )


def _name(member: Enum | str) -> str:
    return str(member.value if isinstance(member, Enum) else member)
