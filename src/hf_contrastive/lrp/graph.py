"""Reading and rewiring the autograd graph."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

Node = Any  # torch.autograd.graph.Node, whose `metadata` is typed as a method but is a dict


def is_live(value: object) -> bool:
    """Whether the value depends on the text. The weights take no gradients, so nothing else does."""
    return isinstance(value, Tensor) and value.requires_grad


def tensors_in(value: object) -> Iterator[Tensor]:
    """The live tensors in nested arguments or results."""
    if isinstance(value, Tensor):
        if value.requires_grad:
            yield value
    elif isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def nodes_of(value: object) -> set[Node]:
    return {tensor.grad_fn for tensor in tensors_in(value)} - {None}


def parents(node: Node) -> list[Node]:
    return [parent for parent, _ in node.next_functions if parent is not None]


def walk(start: Iterable[Node], stop: Collection[Node] = ()) -> Iterator[Node]:
    """Each node behind `start` once, up to and without those of `stop`."""
    seen = {None, *stop}
    pending = list(start)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            pending.extend(parent for parent, _ in node.next_functions)


def operation_name(node: Node) -> str:
    """`MulBackward0` gives `Mul`."""
    return node.name().rpartition("::")[2].rstrip("0123456789").removesuffix("Backward")


def vouch(result: Any, inputs: Collection[Node]) -> Any:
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
    return with_backward(x, x.detach(), lambda gradient: gradient * factor) if is_live(x) else x


def widened(tensor: Tensor) -> Tensor:
    """In float32 at least."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
