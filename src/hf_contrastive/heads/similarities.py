"""How alike two embeddings are, by the names that Sentence Transformers saves. Each function pairs up two batches."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import wrap_torch_function

from hf_contrastive.lrp import rules
from hf_contrastive.lrp.graph import scale_gradient
from hf_contrastive.lrp.rulebook import FUNCTION_RULES

# The decorator makes a function one operation to torch, so that it can have an LRP rule.
_one_operation = wrap_torch_function(lambda first, second: (first, second))


@_one_operation
def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(-1)


@_one_operation
def _euclidean(first: Tensor, second: Tensor) -> Tensor:
    return -torch.linalg.vector_norm(first - second, dim=-1)


@_one_operation
def _manhattan(first: Tensor, second: Tensor) -> Tensor:
    return -(first - second).abs().sum(-1)


def _half_each(method: str, operation: rules.Operation, first: Tensor, second: Tensor) -> Tensor:
    """As with the cosine, neither vector only weighs the other."""
    return rules.linear(method, operation, scale_gradient(first, 1 / 2), scale_gradient(second, 1 / 2))


# A distance doubles when both vectors do, so its own gradient conserves relevance.
FUNCTION_RULES.update({_dot: _half_each, _euclidean: rules.linear, _manhattan: rules.linear})

SIMILARITIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cosine": functional.cosine_similarity,
    "dot": _dot,
    "euclidean": _euclidean,
    "manhattan": _manhattan,
}
