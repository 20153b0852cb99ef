"""PEFT's undocumented names: the state of an adapter's layers. We read them by name, as PEFT is optional."""

from typing import TYPE_CHECKING

from hf_contrastive.json_types import JsonValue

if TYPE_CHECKING:
    from torch import nn

_LAYER_SETTINGS = ("active_adapter", "scaling", "disable_adapters", "merged_adapters")


def is_adapter_layer(module: "nn.Module") -> bool:
    return "base_layer" in dict(module.named_children())


def layer_settings(layer: "nn.Module") -> list[JsonValue]:
    """What decides an adapter layer's effect beside its weights. `get_layer_status` leaves the scaling out."""
    return [getattr(layer, name, None) for name in _LAYER_SETTINGS]


def replaced_module(module: "nn.Module") -> "nn.Module | None":
    """The base model's module, if this is the wrapper that `modules_to_save` put in its place."""
    return getattr(module, "original_module", None)
