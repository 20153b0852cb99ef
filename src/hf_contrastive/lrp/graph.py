"""Reading and rewiring the autograd graph."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Node = Any  # torch.autograd.graph.Node, whose `metadata` is typed as a method but is a dict
Edge = tuple[Node, int]


@dataclass
class _Learning:
    is_over: bool = False


_LEARNING: ContextVar[_Learning | None] = ContextVar("learning", default=None)


@contextmanager
def learning() -> Iterator[None]:
    """For a pass whose relevance is itself differentiated, after this block, with respect to the weights."""
    state = _Learning()
    token = _LEARNING.set(state)
    try:
        yield
    finally:
        state.is_over = True
        _LEARNING.reset(token)


def is_learning() -> bool:
    return _LEARNING.get() is not None


def is_live(value: object) -> bool:
    """Whether the value depends on the text. Unless they are learning, the weights take no gradients."""
    return isinstance(value, Tensor) and value.requires_grad and (not is_learning() or _is_from_text(value.grad_fn))


def entering(embeddings: Tensor) -> Tensor:
    """A copy, which the model may change in place, from which on all depends on the text."""
    if not is_learning():
        return embeddings.detach().requires_grad_().clone()
    copy = (embeddings if embeddings.requires_grad else embeddings.detach().requires_grad_()).clone()
    node: Node = copy.grad_fn
    node.metadata["from text"] = True
    return copy


def held(value: Tensor) -> Tensor:
    """A constant to LRP. A loss on the relevance still reaches the weights through it."""
    state = _LEARNING.get()
    if state is None or not value.requires_grad:
        return value.detach()
    constant = _Held.apply(value, state)
    constant.grad_fn.metadata["from text"] = False
    return constant


class _Held(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, state: _Learning) -> Tensor:
        ctx.state = state
        ctx.set_materialize_grads(False)
        return value.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, None]:
        return gradient if ctx.state.is_over else None, None


def _is_from_text(node: Node) -> bool:
    pending = [] if node is None else [node]
    while pending:
        last = pending.pop()
        if "from text" not in last.metadata:
            inputs = [parent for parent, _ in last.next_functions if parent is not None]
            if unknown := [parent for parent in inputs if "from text" not in parent.metadata]:
                pending += [last, *unknown]
            else:
                last.metadata["from text"] = any(parent.metadata["from text"] for parent in inputs)
    return node is not None and node.metadata["from text"]


def edges(node: Node) -> Sequence[Edge]:
    """One for each argument, with no node for those that do not depend on the text."""
    if _LEARNING.get() is None:
        return node.next_functions
    return [(parent if _is_from_text(parent) else None, number) for parent, number in node.next_functions]


def tensors_in(value: object) -> Iterator[Tensor]:
    """The live tensors in nested arguments or results."""
    if isinstance(value, Tensor):
        if value.requires_grad and (_LEARNING.get() is None or _is_from_text(value.grad_fn)):
            yield value
    elif isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def nodes_of(value: object) -> set[Node]:
    return {tensor.grad_fn for tensor in tensors_in(value)} - {None}


def parents(node: Node) -> list[Node]:
    return [parent for parent, _ in edges(node) if parent is not None]


def walk(start: Iterable[Node], stop: Collection[Node] = ()) -> Iterator[Node]:
    """Each node behind `start` once, up to and without those of `stop`."""
    seen = {None, *stop}
    pending = list(start)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            pending += [parent for parent, _ in edges(node)]


def operation_name(node: Node) -> str:
    """`MulBackward0` gives `Mul`."""
    return node.name().rpartition("::")[2].rstrip("0123456789").removesuffix("Backward")


def mark_audited(result: Any, inputs: Collection[Node]) -> Any:
    """Tell the audit that a rule has dealt with everything between `inputs` and `result`."""
    for node in walk(nodes_of(result), inputs):
        node.metadata["ruled"] = True
    return result


class Rewired(torch.autograd.Function):
    """See `with_backward`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, parts: tuple[Tensor, Callable[..., Tensor], tuple[Tensor, ...]]) -> Tensor:
        # The value comes inside a tuple, as autograd forbids later in-place changes to an argument that is returned.
        value, ctx.rule, saved = parts
        ctx.save_for_backward(*saved)
        return value

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.rule(gradient, *ctx.saved_tensors), None


def with_backward(x: Tensor, value: Tensor, backward: Callable[..., Tensor], *saved: Tensor) -> Tensor:
    """`value` as a function of `x` with the backward pass `backward(gradient, *saved)`.

    What `backward` closes over always stays in memory, while `saved` can be dropped and recomputed.
    """
    return Rewired.apply(x, (value, backward, saved))


def scale_gradient(x: Tensor, factor: float) -> Tensor:
    if is_learning():
        return factor * x + (1 - factor) * held(x) if is_live(x) else x
    return with_backward(x, x.detach(), lambda gradient: gradient * factor) if is_live(x) else x


def widened(tensor: Tensor) -> Tensor:
    """In float32 at least."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
