"""torch's private names: what an autograd node saved, two kernels, and where a module keeps its state."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from types import MethodType
from typing import TypeVar

import torch
from torch import Tensor
from torch.autograd.graph import Node

Function = TypeVar("Function")

# What a `TorchFunctionMode` sees of `torch.no_grad()`. It has no public name to compare with.
SET_GRAD_ENABLED = torch._C._set_grad_enabled

# The graph shows which operation ran. Only these show its arguments.
saved_exponent: Callable[[Node], float] = attrgetter("_saved_exponent")  # of `PowBackward0`
saved_padding: Callable[[Node], Sequence[int]] = attrgetter("_saved_pad")  # of `ConstantPadNdBackward0`

# Keys of `vars(module)`. To copy a model without its weights we fill these in, as `copy.deepcopy` is far slower.
SUBMODULES = "_modules"
PARAMETERS = "_parameters"
BACKWARD_HOOKS = ("_backward_hooks", "_backward_pre_hooks")
CHANGED_BY_A_PASS = ("_buffers", SUBMODULES, "_forward_hooks", "_forward_hooks_with_kwargs")
COMPILED_CALL = "_compiled_call_impl"  # which `module.compile()` sets, and which runs the original module

# The one submodule of what `torch.compile(module)` returns.
UNCOMPILED_MODULE = "_orig_mod"


def is_rounded_division(node: Node) -> bool:
    """Whether a `Div` node had a `rounding_mode`. One that was called without that argument saves none."""
    return getattr(node, "_saved_rounding_mode", None) is not None


def view_base(tensor: Tensor) -> Tensor | None:
    """The tensor that this one is a view of, on which autograd records any in-place change to the view."""
    return tensor._base


def uncompiled(function: Function) -> Function:
    """The function that `torch.compile` was called on, or this very one if it is not compiled."""
    while not isinstance(function, MethodType) and (inner := getattr(function, "_torchdynamo_orig_callable", None)):
        # The `forward` of one of torch's own layers is put inside one more function before it is compiled.
        is_wrapper = getattr(inner, "__globals__", {}).get("__name__") == "torch._dynamo.external_utils"
        function = inner.__wrapped__ if is_wrapper else inner
    return function


def has_onednn_linear() -> bool:
    return hasattr(torch.ops.mkldnn, "_linear_pointwise")


def onednn_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`functional.linear` by oneDNN, without a gradient. The public way would first copy the weights."""
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


def version_of(tensor: Tensor) -> int:
    """A number that rises with each in-place change. A tensor that was made in inference mode keeps none."""
    return 0 if tensor.is_inference() else tensor._version
