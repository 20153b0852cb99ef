"""Keeping bitsandbytes' quantised layers differentiable, without changing the user's weights."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from torch import Tensor, nn

from hf_contrastive.private_api.bitsandbytes import MAY_REPACK, repacked_weight, scales_of, unpacked

if TYPE_CHECKING:
    from bitsandbytes.functional import QuantState
    from bitsandbytes.nn import Params4bit

LAYERS = ("bitsandbytes.nn.modules.Linear4bit", "bitsandbytes.nn.modules.Linear8bitLt")

_UNPACKED: weakref.WeakKeyDictionary[nn.Module, tuple[QuantState | None, Params4bit]] = weakref.WeakKeyDictionary()


def keep_differentiable(layer: nn.Module, copy: nn.Module) -> None:
    """The copy of a 4-bit layer must not repack the user's weights, and gets its own if the user's passes have."""
    vars(copy)[MAY_REPACK] = False
    if (weight := repacked_weight(layer)) is not None:
        state = weight.quant_state
        if layer not in _UNPACKED or _UNPACKED[layer][0] is not state:
            _UNPACKED[layer] = state, unpacked(weight)
        copy.weight = _UNPACKED[layer][1]


def scales(model: nn.Module) -> list[Tensor]:
    """What a quantised model computes with beside its parameters."""
    return [*model.buffers(), *(scale for layer in model.modules() for scale in scales_of(layer))]
