"""`lrp` scores that a loss can be built on.

They equal those of the pipeline. Their gradient with respect to the weights is the whole one: it also flows through
the attention weights, scales and slopes that LRP holds constant. So the rules whose backward pass is written by hand
are stated once more here, as formulas that autograd can differentiate twice.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp import rules
from hf_contrastive.lrp.at_zero import AtZero
from hf_contrastive.lrp.graph import Params, held, is_live, learning, widened, with_backward
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.rulebook import FUNCTION_RULES, Relevance
from hf_contrastive.lrp.rules import Operation, Rule
from hf_contrastive.lrp.trace import Forward, Trace
from hf_contrastive.runtime.shadow import trainable_shadow


def relevance(model: nn.Module, forward: Forward, rows: Sequence[Row], read: Callable[[Tensor], Tensor]) -> Tensor:
    """Compute `lrp` scores on which a training loss can be built. The pass has no dropout.

    Args:
        model: a transformers model. Gradients of the scores reach its parameters.
        forward: runs the model on a `Batch`, as `lambda batch: batch.logits()` does.
        rows: the inputs as tokens, as the pipeline's `preprocess` makes them.
        read: picks what is explained from the output of `forward`, as one number for each row.

    Returns:
        The score of each token, as a tensor of [rows, tokens].

    Raises:
        MissingRuleError: the model has an operation without an LRP rule.

    Example:
        >>> from hf_contrastive.lrp.differentiable import relevance
        >>> explain = pipeline("contrastive-attribution")
        >>> rows = explain.preprocess("A dull plot.").question.rows
        >>> scores = relevance(explain.model, lambda batch: batch.logits(), rows, lambda x: x[:, 1] - x[:, 0])
        >>> scores.shape == (1, len(rows[0].ids))
        True
        >>> scores[:, 1].abs().sum().backward()  # a loss on the relevance of one token
        >>> explain.model.get_input_embeddings().weight.grad is not None
        True
    """
    with learning(), sdpa_kernel(SDPBackend.MATH):  # the fused kernels have no second derivative
        trace = _TrainableTrace(model, forward, rows, "lrp")
        gradients = trace.gradients(torch.ones_like(trace.select_output(read)), keep=True)
        return trace.per_token([(x * y).sum(-1) for x, y in zip(trace.embeddings(), gradients, strict=True)])


class _TrainableTrace(Trace):
    def _prepared(self, model: nn.Module, rules: str | None) -> tuple[nn.Module, Recording]:
        shadow = trainable_shadow(model)
        return shadow, Relevance(shadow, "lrp", _DIFFERENTIABLE_RULES)


def _layer_norm(
    method: str,
    operation: Operation,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    if is_live(weight) or is_live(bias):
        return operation(input, normalized_shape, weight, bias, eps)
    centred = input - input.mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    scaled = _rms_norm(method, torch.rms_norm, centred, normalized_shape, weight, eps)
    return scaled if bias is None else scaled + bias


def _rms_norm(
    method: str,
    operation: Operation,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    if is_live(weight):
        return operation(input, normalized_shape, weight, eps)
    square = widened(held(input)).square().mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    scaled = (input * torch.rsqrt(square + (torch.finfo(square.dtype).eps if eps is None else eps))).to(input.dtype)
    return _behind_one_node(scaled if weight is None else scaled * weight)


def _activation(
    method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs
) -> Tensor:
    return rules.apply_activation(_times_slope, operation, *args, **kwargs)


def _times_slope(function: Operation, x: Tensor, at_zero: AtZero) -> Tensor:
    """Close to zero, the slope is taken a little further out, as its derivative would be lost to rounding."""
    inputs, nearest = held(x), torch.finfo(x.dtype).eps ** 0.5
    inputs = torch.where(inputs.abs() < nearest, torch.where(inputs > 0, nearest, -nearest).to(x), inputs)
    value = function(inputs.clone() if at_zero.is_in_place else inputs)
    signal = x.clone() if at_zero.is_in_place else x
    if not at_zero.has_offset:
        return _behind_one_node(signal * (value / inputs))
    offset = function(torch.zeros_like(at_zero.value))  # again, as it may depend on a weight
    return _behind_one_node(signal * ((value - offset) / inputs) + offset)


def _clamp(method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs) -> Tensor:
    return rules.without_role(_activation(method, operation, *args, **kwargs))


def _behind_one_node(value: Tensor) -> Tensor:
    """The same value behind one node, as the usual rule leaves it, so that products find the same roles."""
    return with_backward(value, value.detach(), lambda gradient: gradient)


_DIFFERENTIABLE_RULES: dict[Rule, Rule] = {
    rules.layer_norm: _layer_norm,
    rules.rms_norm: _rms_norm,
    rules.activation: _activation,
    rules.clamp: _clamp,
}
_DIFFERENTIABLE_RULES |= {
    rule: rules.InPlace(_DIFFERENTIABLE_RULES[rule.rule], rule.operation)
    for rule in FUNCTION_RULES.values()
    if isinstance(rule, rules.InPlace) and rule.rule in _DIFFERENTIABLE_RULES
}
