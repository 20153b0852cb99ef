"""What an element-wise function does at zero, which decides its LRP slope and its role in a product."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class AtZero(NamedTuple):
    value: Tensor  # on the device of the function's input
    slope: float | Tensor  # a tensor if the function has a parameter for each feature
    has_offset: bool
    has_unit_slope: bool
    is_in_place: bool


def evaluate_at_zero(function: Callable[[Tensor], Tensor], like: Tensor) -> AtZero:
    """Find the value and the slope at zero of an element-wise function, of which `like` is an input.

    It is tried on the CPU, as reading a number from a device waits for all work that was sent there.
    """
    zero = torch.zeros([1] * like.ndim, dtype=like.dtype, device="cpu")
    try:
        value, slope, is_in_place = _value_and_slope(function, zero)
    except (RuntimeError, ValueError):  # its weights, or its only kernel, are on the device
        value, slope, is_in_place = _value_and_slope(function, like.new_zeros(zero.shape))
    values, slopes = torch.stack([value, slope.to(value)]).flatten(1).tolist()
    if value.device != like.device:
        # The device may round f(0) otherwise, and `f(x) - f(0)` must be exactly 0 at zero.
        value = like.new_zeros(zero.shape)
        value = function(value).detach() if any(values) else value
    has_unit_slope = all(each == 1 for each in slopes)
    return AtZero(
        value, slopes[0] if len(slopes) == 1 else slope.to(like.device), any(values), has_unit_slope, is_in_place
    )


def _value_and_slope(function: Callable[[Tensor], Tensor], zero: Tensor) -> tuple[Tensor, Tensor, bool]:
    # With hooks of its own, so that this small backward pass sets off no recomputation of the block around it.
    with torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved):
        zero = zero.detach().requires_grad_()
        argument = zero.clone()
        value = function(argument)
        is_in_place = value is argument
        if value.numel() > 1:  # it has a parameter per feature
            zero = torch.zeros_like(value, requires_grad=True)
            value = function(zero.clone())
        (slope,) = torch.autograd.grad(value.sum(), zero)
    return value.detach(), slope, is_in_place
