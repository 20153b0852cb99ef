"""Attention with constant weights on a CPU, where the fused backward pass also works out unwanted gradients.

Only the values get one, and that takes two of the fused pass's five products, or one if the weights are kept.
"""

from functools import partial
from math import inf

import torch
from torch import Tensor
from torch.nn import functional

from hf_contrastive.lrp.graph import is_learning, widened, with_backward

KEPT_LENGTH = 6  # times the width of a head; the weights of longer texts would outgrow all else that is saved
QUERIES_AT_ONCE = 128


def constant_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`scaled_dot_product_attention`, in which only `value` takes a gradient."""
    can_short_cut = value.is_cpu and value.requires_grad and not (dropout_p or is_learning())
    can_short_cut = can_short_cut and _are_aligned(query, key, value, enable_gqa)
    if can_short_cut and value.shape[2] <= KEPT_LENGTH * value.shape[3]:
        weights = _by_value_head(attention_weights(query, key, attn_mask, is_causal, scale), value)
        return (weights @ widened(value)).view(*query.shape[:3], -1).to(value.dtype)
    fused = partial(functional.scaled_dot_product_attention, scale=scale, enable_gqa=enable_gqa)
    if can_short_cut and is_causal and attn_mask is None:  # with a mask, the fused pass is as fast
        output = fused(query, key, value.detach(), is_causal=True)
        return with_backward(value, output, partial(_causal_backward, scale), query, key)
    return fused(query, key, value, attn_mask, dropout_p, is_causal)


def _causal_backward(scale: float | None, gradient: Tensor, query: Tensor, key: Tensor) -> Tensor:
    """The weights are made again a few queries at a time, so memory grows only with the length."""
    total = widened(gradient.new_zeros(*key.shape[:3], gradient.shape[3]))
    for first in range(0, query.shape[2], QUERIES_AT_ONCE):
        end = first + QUERIES_AT_ONCE
        weights = attention_weights(query[:, :, first:end], key[:, :, :end], None, True, scale, first)
        total[:, :, :end] += _by_value_head(weights, key).mT @ _by_value_head(widened(gradient[:, :, first:end]), key)
    return total.to(gradient.dtype)


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None, first: int = 0
) -> Tensor:
    """[rows, heads, queries, keys], in at least float32. `first` is the position of the first query."""
    scaled = widened(query) * (query.shape[3] ** -0.5 if scale is None else scale)
    scores = (_by_value_head(scaled, key) @ widened(key).mT).view(*query.shape[:3], -1)
    if is_causal:
        scores += scores.new_full(scores.shape[2:], -inf).triu_(first + 1)
    if mask is None:
        return scores.softmax(-1)
    bias = torch.where(mask, 0.0, -inf) if mask.dtype == torch.bool else mask
    is_blind = bias.amax(-1, keepdim=True).isneginf()  # such a query attends to nothing, as in torch
    if is_blind.any():
        return scores.add_(bias.masked_fill(is_blind, 0)).softmax(-1) * ~is_blind
    return scores.add_(bias).softmax(-1)


def _by_value_head(tensor: Tensor, value: Tensor) -> Tensor:
    """The query heads that share keys and values, one after another as if they were more queries."""
    return tensor.reshape(*value.shape[:2], -1, tensor.shape[3])


def _are_aligned(query: Tensor, key: Tensor, value: Tensor, may_share_heads: bool) -> bool:
    """Whether they are [rows, heads, positions, features], with nothing to broadcast."""
    if not query.ndim == key.ndim == value.ndim == 4 or key.shape[:3] != value.shape[:3] or not query.numel():
        return False
    return len(query) == len(key) and (may_share_heads or query.shape[1] == key.shape[1])
