"""A pass that notes what each step read and gave, as places in the autograd graph."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, Node, get_gradient_edge
from torch.nn import functional

from hf_contrastive.anatomy.sites import CALL, FUSED_ATTENTION, SUM, Arguments, Step, Watch, run, run_sum
from hf_contrastive.lrp.audit import is_linear
from hf_contrastive.lrp.graph import is_live, nodes_of, operation_name, parents, tensors_in
from hf_contrastive.lrp.rules import Operation

_PROJECTIONS = (functional.linear, torch.addmm, torch.mm, torch.einsum, torch.conv1d, torch.conv2d)


class Value(NamedTuple):
    """A tensor as it was at one step, whatever the model then did to it in place."""

    edge: GradientEdge
    like: Tensor  # for its shape, precision and device

    @classmethod
    def of(cls, tensor: Tensor) -> "Value":
        return cls(get_gradient_edge(tensor), tensor.detach())

    @property
    def node(self) -> Node:
        return self.edge.node


class Call(NamedTuple):
    step: Step
    argument: int | str  # the first that depends on the text
    input: Value
    inputs: set[Node]  # all of them
    output: Value  # the first


class Sum(NamedTuple):
    step: Step
    terms: tuple[Value, Value]


class Attention(NamedTuple):
    """Values, averaged by the weights from a softmax."""

    step: Step
    values: Value
    output: Value


class Record(Watch):
    def __init__(self, shadow: nn.Module) -> None:
        super().__init__()
        self.calls: list[Call] = []  # in the order in which they ended
        self.sums: dict[Node, Sum] = {}
        self.in_place_sums: dict[Node, Node] = {}  # from the changed tensor to its sum
        self.attentions: dict[Node, Attention] = {}
        self.projections: set[Node] = set()  # products with a matrix of weights
        # These may multiply in kernels of their own, as quantised layers do.
        self._linear_layers = {name for name, module in shadow.named_modules() if isinstance(module, nn.Linear)}

    def take(self, step: Step, function: Operation, arguments: Arguments) -> Any:
        if not torch.is_grad_enabled():  # inside a function with a backward pass of its own
            return run(function, arguments)
        live = {key: Value.of(value) for key, value in arguments.items() if is_live(value)}
        if step.operation == CALL:
            return self._called(step, function, arguments, live)
        if step.operation == SUM and len(live) == 2:
            total, result = run_sum(function, arguments[0], arguments)
            self.sums[Value.of(total).node] = Sum(step, (live[0], live[1]))
            self.in_place_sums[Value.of(result).node] = Value.of(total).node
            return result
        result = run(function, arguments)
        if step.operation != SUM and live:
            if function is FUSED_ATTENTION and (values := live.get(2) or live.get("value")):
                self.attentions[Value.of(result).node] = Attention(step, values, Value.of(result))
            elif 0 in live and _is_softmax(live[0].node) and (1 in live or result.ndim == 4):
                # The values may not depend on the text, as those of LiLT's layout do not.
                self.attentions[Value.of(result).node] = Attention(step, live.get(1, live[0]), Value.of(result))
            elif len(live) == 1:
                self.projections |= nodes_of(result)
        return result

    def other(self, function: Operation, arguments: Arguments) -> Any:
        result = run(function, arguments)
        if function in _PROJECTIONS and len(list(tensors_in(arguments))) == 1:
            self.projections |= nodes_of(result)
        return result

    def _called(self, step: Step, forward: Operation, arguments: Arguments, live: dict[int | str, Value]) -> Any:
        inputs = nodes_of(arguments)
        result = run(forward, arguments)
        if live and (output := next(tensors_in(result), None)) is not None:
            argument = next(iter(live))
            self.calls.append(Call(step, argument, live[argument], inputs, Value.of(output)))
            if step.module in self._linear_layers:
                self.projections |= nodes_of(output)
        return result


def _is_softmax(node: Node) -> bool:
    """Whether it is a softmax's output, at most reshaped, cut or masked."""
    while operation_name(node) != "Softmax" and is_linear(node) and len(parents(node)) == 1:
        (node,) = parents(node)
    return operation_name(node) == "Softmax"
