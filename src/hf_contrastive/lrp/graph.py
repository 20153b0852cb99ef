"""Reading and rewiring the autograd graph.

LRP is run as a backward pass in which some values are *held* constant: the forward pass uses them as they are, and no
relevance flows into them. A pass is *learning* if its relevance goes into a loss that trains the weights.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, ParamSpec, Protocol, TypedDict, TypeVar

import torch
from torch import Tensor
from torch.autograd.graph import Node

if TYPE_CHECKING:
    from hf_contrastive.lrp.roles import Role

Edge = tuple[Node | None, int]  # the node that made a tensor, and which of its outputs that is
Params = ParamSpec("Params")  # of an operation whose arguments are passed on
Result = TypeVar("Result")


class Notes(TypedDict, total=False):
    """What we note on a node of the graph."""

    from_text: bool  # whether its value depends on the text; only in a learning pass
    audited: bool  # a rule has dealt with it
    role: "Role | None"  # of its value in a product; `None` hands on the role of its input
    in_place_operation: str  # what a `CopySlices` node stands for


notes: Callable[[Node], Notes] = attrgetter("metadata")  # a dict, which torch's annotations take for a method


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
    """A copy of the embeddings, from which on all depends on the text. The model may change it in place."""
    if not is_learning():
        return embeddings.detach().requires_grad_().clone()
    copy = (embeddings if embeddings.requires_grad else embeddings.detach().requires_grad_()).clone()
    notes(node_of(copy))["from_text"] = True
    return copy


def held(value: Tensor) -> Tensor:
    """Hold a tensor constant in an LRP rule, so that no relevance flows into it.

    Use it where you would use `detach`. It differs only in `differentiable.relevance`, where a loss on the relevance
    still reaches the weights through it.

    Args:
        value: a tensor that the rule treats as a constant, such as a gate or the scale of a norm.

    Returns:
        A tensor with the same values.

    Example:
        >>> import torch
        >>> from hf_contrastive.lrp.graph import held
        >>> x = torch.tensor(3.0, requires_grad=True)
        >>> (x * held(x)).backward()
        >>> x.grad.item()  # without `held`, 6
        3.0
    """
    state = _LEARNING.get()
    if state is None or not value.requires_grad:
        return value.detach()
    constant = _Held.apply(value, state)
    notes(constant.grad_fn)["from_text"] = False
    return constant


class _HeldContext(Protocol):
    state: _Learning

    def set_materialize_grads(self, value: bool) -> None: ...


class _Held(torch.autograd.Function):
    @staticmethod
    def forward(ctx: _HeldContext, value: Tensor, state: _Learning) -> Tensor:
        ctx.state = state
        ctx.set_materialize_grads(False)
        return value.detach()

    @staticmethod
    def backward(ctx: _HeldContext, gradient: Tensor | None) -> tuple[Tensor | None, None]:
        return gradient if ctx.state.is_over else None, None


def _is_from_text(node: Node | None) -> bool:
    pending = [] if node is None else [node]
    while pending:
        last = pending.pop()
        if "from_text" not in notes(last):
            inputs = [parent for parent, _ in last.next_functions if parent is not None]
            if unknown := [parent for parent in inputs if "from_text" not in notes(parent)]:
                pending += [last, *unknown]
            else:
                notes(last)["from_text"] = any(notes(parent)["from_text"] for parent in inputs)
    return node is not None and notes(node)["from_text"]


def edges(node: Node) -> Sequence[Edge]:
    """One for each argument, with no node for those that do not depend on the text."""
    if _LEARNING.get() is None:
        return node.next_functions
    return [(parent if _is_from_text(parent) else None, number) for parent, number in node.next_functions]


def tensors_in(value: object) -> Iterator[Tensor]:
    """The tensors that depend on the text, in nested arguments or results."""
    if isinstance(value, Tensor):
        if value.requires_grad and (_LEARNING.get() is None or _is_from_text(value.grad_fn)):
            yield value
    elif isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def node_of(tensor: Tensor) -> Node:
    """The node that made a tensor, which must be no leaf."""
    assert tensor.grad_fn is not None
    return tensor.grad_fn


def nodes_of(value: object) -> set[Node]:
    """The nodes that made those tensors, in nested arguments or results, that depend on the text."""
    return {node for tensor in tensors_in(value) if (node := tensor.grad_fn) is not None}


def parents(node: Node) -> list[Node]:
    return [parent for parent, _ in edges(node) if parent is not None]


def walk(start: Iterable[Node | None], stop: Collection[Node] = ()) -> Iterator[Node]:
    """Each node behind `start` once, up to and without those of `stop`."""
    seen = set(stop)
    pending = list(start)
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            yield node
            pending += [parent for parent, _ in edges(node)]


def operation_name(node: Node) -> str:
    """`MulBackward0` gives `Mul`."""
    return node.name().rpartition("::")[2].rstrip("0123456789").removesuffix("Backward")


def mark_audited(result: Result, inputs: Collection[Node]) -> Result:
    """Tell the audit that a rule has dealt with everything between `inputs` and `result`."""
    for node in walk(nodes_of(result), inputs):
        notes(node)["audited"] = True
    return result


class _RewiredContext(Protocol):
    rule: Callable[..., Tensor]
    saved_tensors: tuple[Tensor, ...]

    def save_for_backward(self, *tensors: Tensor) -> None: ...


class Rewired(torch.autograd.Function):
    """See `with_backward`."""

    @staticmethod
    def forward(
        ctx: _RewiredContext, x: Tensor, parts: tuple[Tensor, Callable[..., Tensor], tuple[Tensor, ...]]
    ) -> Tensor:
        # The value comes inside a tuple, as autograd forbids later in-place changes to an argument that is returned.
        value, ctx.rule, saved = parts
        ctx.save_for_backward(*saved)
        return value

    @staticmethod
    def backward(ctx: _RewiredContext, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.rule(gradient, *ctx.saved_tensors), None


def with_backward(x: Tensor, value: Tensor, backward: Callable[..., Tensor], *saved: Tensor) -> Tensor:
    """`value` as a function of `x` with the backward pass `backward(gradient, *saved)`.

    What `backward` closes over always stays in memory, while `saved` can be dropped and recomputed.
    """
    return Rewired.apply(x, (value, backward, saved))


def scale_gradient(x: Tensor, factor: float) -> Tensor:
    """The same value, through which only `factor` times the relevance flows."""
    if is_learning():
        return factor * x + (1 - factor) * held(x) if is_live(x) else x
    return with_backward(x, x.detach(), lambda gradient: gradient * factor) if is_live(x) else x


def widened(tensor: Tensor) -> Tensor:
    """The tensor in float32, or as it is if it is more precise."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
