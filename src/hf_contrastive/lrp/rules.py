"""The LRP rules. Each leaves the forward value alone and changes only the backward pass.

A rule is called as `rule(method, operation, *args, **kwargs)` in place of `operation(*args, **kwargs)`, whenever an
argument depends on the text. `method` is "lrp" (Ali et al. 2022) or "attnlrp" (Achtibat et al. 2024).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate

import torch
from torch import Tensor

from hf_contrastive.lrp.at_zero import AtZero, evaluate_at_zero
from hf_contrastive.lrp.attention import constant_attention
from hf_contrastive.lrp.graph import (
    Params,
    Result,
    held,
    is_live,
    mark_audited,
    node_of,
    nodes_of,
    notes,
    scale_gradient,
    tensors_in,
    widened,
    with_backward,
)
from hf_contrastive.lrp.roles import Role, gates_itself, role_of

Operation = Callable[..., Any]  # a torch function, or a module's `forward`
Rule = Callable[..., Any]  # from the method, the operation and its arguments, to the operation's result

# All that sets the methods apart: whether attention weights and gates are constants, or take a share of the relevance.
WEIGHTS_ARE_CONSTANT = {"lrp": True, "attnlrp": False}


def layer_norm(
    method: str,
    operation: Operation,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """The scale is constant; the mean is not."""
    if is_live(weight) or is_live(bias):
        return operation(input, normalized_shape, weight, bias, eps)
    value, _, scale = torch.native_layer_norm(input.detach(), normalized_shape, weight, bias, eps)
    dims = tuple(range(-len(normalized_shape), 0))

    def backward(gradient: Tensor) -> Tensor:
        gradient = gradient.clone() if weight is None else gradient * weight
        return gradient.sub_(gradient.mean(dims, keepdim=True)).mul_(scale)

    return with_backward(input, value, backward)


def rms_norm(
    method: str,
    operation: Operation,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """The scale is constant."""
    if is_live(weight):
        return operation(input, normalized_shape, weight, eps)
    x = widened(input.detach())
    square = x.square().mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    scale = torch.rsqrt(square + (torch.finfo(x.dtype).eps if eps is None else eps))
    value = operation(input.detach(), normalized_shape, weight, eps)
    return with_backward(input, value, lambda gradient: gradient * scale * (1 if weight is None else weight))


def normalize(
    method: str, operation: Operation, input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: None = None
) -> Tensor:
    """The length is constant."""
    return input / held(input).norm(p, dim, keepdim=True).clamp_min(eps)


def cosine(method: str, operation: Operation, x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The lengths are constant. Neither vector only weighs the other, so each takes half under every method."""
    first, second = (x / held(x).norm(2, dim, keepdim=True).clamp_min(eps) for x in (x1, x2))
    return _halved(torch.mul, first, second).sum(dim)


def activation(method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs) -> Tensor:
    """The slope is `(f(x) - f(0)) / x`, and `f'(0)` at zero. `f(0)` counts as a bias."""
    return apply_activation(_with_slope, operation, *args, **kwargs)


def apply_activation(
    apply: Callable[[Operation, Tensor, AtZero], Tensor],
    operation: Callable[Params, Tensor],
    /,
    *args: Params.args,
    **kwargs: Params.kwargs,
) -> Tensor:
    """An activation, whose value and backward pass `apply(function, x, at_zero)` makes."""
    inputs = list(tensors_in((args, kwargs)))
    if len(inputs) != 1:
        return operation(*args, **kwargs)
    x = inputs[0]

    def function(value: Tensor) -> Tensor:
        return _call_with({id(x): value}, operation, *args, **kwargs)

    at_zero = evaluate_at_zero(function, x)
    result = apply(function, x, at_zero)
    if at_zero.has_offset:
        _set_role(result, Role.WEIGHT)
    else:
        _set_role(result, Role.CAP if at_zero.has_unit_slope else Role.ACTIVATION)
    return x.copy_(result) if at_zero.is_in_place else result


def _with_slope(function: Operation, x: Tensor, at_zero: AtZero) -> Tensor:
    inputs, limit = x.detach(), at_zero.slope
    value = function(inputs.clone() if at_zero.is_in_place else inputs)
    slope = (value - at_zero.value if at_zero.has_offset else value) / inputs
    # A stabiliser such as x + 1e-6 would only move the pole. 0 / 0 is the one way to NaN here.
    slope = slope.nan_to_num_(limit) if isinstance(limit, float) else torch.where(inputs == 0, limit, slope)
    return with_backward(x, value, torch.mul, slope)


def clamp(method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs) -> Tensor:
    """An activation, but one that does not turn a signal into a gate."""
    return without_role(activation(method, operation, *args, **kwargs))


def without_role(result: Tensor) -> Tensor:
    """Let the result of an activation keep the role of its input."""
    if result.grad_fn is not None and result.grad_fn.name() == "RewiredBackward":
        _set_role(result, None)
    return result


def softmax(method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs) -> Tensor:
    """Attention and routing weights are constant in `lrp`, and keep their gradient in `attnlrp`."""
    if WEIGHTS_ARE_CONSTANT[method]:
        return constant(method, operation, *args, **kwargs)
    return linear(method, operation, *args, **kwargs)


def attention(
    method: str,
    operation: Operation,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *args: float | bool,
    **kwargs: float | bool | None,
) -> Tensor:
    """Fused attention gets what `softmax` and `product` make of attention that is written out."""
    if WEIGHTS_ARE_CONSTANT[method]:
        operation = constant_attention
        inputs = held(query), held(key), value, attn_mask if attn_mask is None else held(attn_mask)
    else:
        mask = attn_mask if attn_mask is None else scale_gradient(attn_mask, 1 / 2)
        inputs = scale_gradient(query, 1 / 4), scale_gradient(key, 1 / 4), scale_gradient(value, 1 / 2), mask
    return linear(method, operation, *inputs, *args, **kwargs)


def product(method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs) -> Tensor:
    """A norm's scale is constant. A gate is constant in `lrp`; in `attnlrp` each factor takes half."""
    factors = list(tensors_in((args, kwargs)))
    if len(factors) != 2:
        return operation(*args, **kwargs)
    (low, signal), (high, gate) = sorted(((role_of(x), x) for x in factors), key=lambda pair: pair[0])
    written_out = low < high < Role.SCALE and gates_itself(gate, signal)
    known_gate = gate is not signal and (high > low or high >= Role.WEIGHT)
    if written_out or (known_gate and (WEIGHTS_ARE_CONSTANT[method] or high == Role.SCALE)):
        result = _call_with({id(gate): held(gate)}, operation, *args, **kwargs)
        if written_out:
            _set_role(result, Role.ACTIVATION)
        return result
    if WEIGHTS_ARE_CONSTANT[method]:
        # Queries times keys never reach the logit. Any other such product does, and the audit refuses it.
        return operation(*args, **kwargs)
    return _halved(operation, *args, **kwargs)


def added_product(method: str, operation: Operation, input: Tensor, *args: Tensor, **kwargs: Tensor | float) -> Tensor:
    """`input + a @ b` and the like, of which only `a` and `b` are factors."""
    if is_live(input) and len(list(tensors_in((args, kwargs)))) == 2:
        rest = product(method, lambda *a, **k: operation(held(input), *a, **k), *args, **kwargs)
        return rest + (input - held(input)) * kwargs.get("beta", 1)
    return product(method, lambda *a, **k: operation(input, *a, **k), *args, **kwargs)


def quotient(
    method: str, operation: Operation, input: Tensor | float, other: Tensor | float, **kwargs: str | None
) -> Tensor:
    """Dividing by something that depends on the text normalises, so the divisor is constant."""
    if isinstance(other, Tensor) and is_live(other) and is_live(input):
        other = held(other)
    return operation(input, other, **kwargs)


def constant(method: str, operation: Callable[Params, Result], *args: Params.args, **kwargs: Params.kwargs) -> Result:
    """No relevance passes."""
    return _call_with({id(x): held(x) for x in tensors_in((args, kwargs))}, operation, *args, **kwargs)


def linear(method: str, operation: Callable[Params, Result], *args: Params.args, **kwargs: Params.kwargs) -> Result:
    """The operation's own gradient is right."""
    inputs = nodes_of((args, kwargs))
    return mark_audited(operation(*args, **kwargs), inputs)


@dataclass(frozen=True)
class InPlace:
    """The rule for `x.operation_(...)`, made from that for `operation(x, ...)`."""

    rule: Rule
    operation: Operation

    def __call__(
        self,
        method: str,
        original: Callable[Concatenate[Tensor, Params], Tensor],
        x: Tensor,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Tensor:
        return x.copy_(self.rule(method, self.operation, x.clone(), *args, **kwargs))


def _halved(operation: Callable[Params, Tensor], /, *args: Params.args, **kwargs: Params.kwargs) -> Tensor:
    """A product whose factors share its relevance equally."""
    factors = list(tensors_in((args, kwargs)))
    shares = {id(x): scale_gradient(x, 1 / len(factors)) for x in factors}
    return mark_audited(_call_with(shares, operation, *args, **kwargs), nodes_of(shares))


def _set_role(result: Tensor, role: Role | None) -> None:
    notes(node_of(result))["role"] = role


def _call_with(
    swaps: dict[int, Tensor], operation: Callable[Params, Result], /, *args: Params.args, **kwargs: Params.kwargs
) -> Result:
    """Call the operation with some of its tensors, known by `id`, swapped for others."""
    return operation(*_swapped(args, swaps), **{name: _swapped(value, swaps) for name, value in kwargs.items()})


def _swapped(value: Any, swaps: dict[int, Tensor]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_swapped(item, swaps) for item in value)
    return swaps.get(id(value), value)
