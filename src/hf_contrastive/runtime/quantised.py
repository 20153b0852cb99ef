"""bitsandbytes' layers. On some CPUs, inference repacks 4-bit weights in place, into a form that passes no gradient."""

import weakref
from typing import Any

from torch import Tensor, nn

LAYERS = ("bitsandbytes.nn.modules.Linear4bit", "bitsandbytes.nn.modules.Linear8bitLt")

_UNPACKED: weakref.WeakKeyDictionary[nn.Module, tuple[Any, Any]] = weakref.WeakKeyDictionary()


def keep_differentiable(layer: Any, twin: Any) -> None:
    """A layer's twin must not repack the user's weights, and gets its own if the user's passes have done so."""
    twin.support_avx512bf16_for_cpu = False
    state = layer.weight.quant_state
    if getattr(state, "packing_format_for_cpu", False):
        if layer not in _UNPACKED or _UNPACKED[layer][0] is not state:
            _UNPACKED[layer] = state, _unpacked(layer.weight)
        twin._parameters["weight"] = _UNPACKED[layer][1]


def drop_saved_input(layer: nn.Module, args: Any, output: Tensor) -> None:
    """A forward hook for 8-bit layers. Their autograd node holds the input, out of reach of `recompute`.

    Only a gradient of the weights would read it, and 8-bit weights take none.
    """
    node: Any = output.grad_fn
    if node is None or node.name() not in ("MatMul8bitLtBackward", "MatMul8bitFpBackward") or node.needs_input_grad[1]:
        return
    if not getattr(node, "is_empty", False):
        node.tensors, node.A = (None, None, None), None


def scales(model: nn.Module) -> list[Tensor]:
    """What a quantised model computes with beside its parameters. Its `state_dict()` would change repacked weights."""
    found = list(model.buffers())
    for layer in model.modules():
        weight = layer._parameters.get("weight")
        holders = (getattr(weight, "quant_state", None), weight, getattr(layer, "state", None))
        found += [
            x for holder in holders for name in ("absmax", "SCB") if (x := getattr(holder, name, None)) is not None
        ]
    return found


def _unpacked(weight: Any) -> Any:
    from bitsandbytes import functional
    from bitsandbytes.nn import Params4bit

    # The library's inverse leaves the scales in their repacked order, or rounds them once more.
    state = functional.QuantState.__new__(functional.QuantState)
    vars(state).update(vars(weight.quant_state), original_nested=False)
    data, state = functional._convert_weight_packed_for_cpu_inverse(weight.data, state)
    state.absmax = weight.quant_state.absmax.T.reshape(-1).float()
    return Params4bit(data, quant_state=state, quant_type=state.quant_type, bnb_quantized=True)
