"""bitsandbytes' private and undocumented names: how it repacks 4-bit weights, and what its 8-bit layers save.

On some CPUs, inference repacks 4-bit weights in place, into a form that passes no gradient.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bitsandbytes.nn import Params4bit
    from torch import Tensor, nn

# A key of `vars(layer)` in 4-bit layers only. While it is true, a pass without gradients repacks the weights.
MAY_REPACK = "support_avx512bf16_for_cpu"
_EIGHT_BIT_NODES = ("MatMul8bitLtBackward", "MatMul8bitFpBackward")


def repacked_weight(layer: nn.Module) -> Params4bit | None:
    """The weight of a 4-bit layer, if a pass has repacked it."""
    from bitsandbytes.nn import Params4bit

    weight = layer.weight
    if isinstance(weight, Params4bit) and getattr(weight.quant_state, "packing_format_for_cpu", False):
        return weight
    return None


def unpacked(weight: Params4bit) -> Params4bit:
    """A copy of a repacked weight in the usual layout, which passes gradients."""
    from bitsandbytes import functional
    from bitsandbytes.nn import Params4bit

    assert weight.quant_state is not None
    # The library's inverse leaves the scales in their repacked order, or rounds them once more.
    state = functional.QuantState.__new__(functional.QuantState)
    vars(state).update(vars(weight.quant_state), original_nested=False)
    data, state = functional._convert_weight_packed_for_cpu_inverse(weight.data, state)
    state.absmax = weight.quant_state.absmax.T.reshape(-1).float()
    return Params4bit(data, quant_state=state, quant_type=state.quant_type, bnb_quantized=True)


def is_eight_bit(layer: nn.Module) -> bool:
    return hasattr(vars(layer).get("state"), "has_fp16_weights")


def drop_saved_input(layer: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> None:
    """A forward hook for 8-bit layers. Their autograd node holds the input, out of reach of gradient checkpointing.

    Only a gradient of the weights would read it, and 8-bit weights take none.
    """
    node: Any = output.grad_fn  # also the `ctx` on which the layer set attributes of its own
    if node is None or node.name() not in _EIGHT_BIT_NODES or node.needs_input_grad[1]:
        return
    if not getattr(node, "is_empty", False):
        node.tensors = (None, None, None)
        node.A = None


def scales_of(layer: nn.Module) -> Iterator[Tensor]:
    """The scales of a layer's quantised weight, if it has one. `state_dict()` has them, but undoes any repacking."""
    weight = dict(layer.named_parameters(recurse=False, remove_duplicate=False)).get("weight")
    for holder in (getattr(weight, "quant_state", None), weight, getattr(layer, "state", None)):
        for name in ("absmax", "SCB"):
            if (scale := getattr(holder, name, None)) is not None:
                yield scale
