"""Which factor of a product is the signal, and which only weighs it? Its origin in the graph tells."""

from enum import IntEnum

from torch import Tensor

from hf_contrastive.lrp.audit import REARRANGING, is_linear
from hf_contrastive.lrp.graph import Edge, Node, edges, notes, operation_name, parents
from hf_contrastive.private_api.torch import saved_exponent


class Role(IntEnum):
    """Of two factors, the one with the higher role weighs the other."""

    SIGNAL = 0
    CAP = 1  # an activation that leaves small values as they are, such as tanh
    ACTIVATION = 2  # any other with f(0) = 0, as in SwiGLU
    WEIGHT = 3  # a softmax, or a gate with f(0) != 0 such as a sigmoid
    SCALE = 4  # of a hand-written norm


_BY_NAME = {
    **dict.fromkeys(("Softmax", "Exp"), Role.WEIGHT),
    **dict.fromkeys(("Rsqrt", "Sqrt", "Std", "LinalgVectorNorm", "Norm"), Role.SCALE),
}


def role_of(factor: Tensor) -> Role:
    """The lowest role among the operations that the factor was only reshaped, summed or rescaled from."""
    lowest = Role.SCALE
    if factor.grad_fn is None:
        return Role.SIGNAL
    pending = [factor.grad_fn]
    seen = set()
    while pending and lowest > Role.SIGNAL:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            role = _role_set_by(node)
            if role is None:
                pending.extend(parents(node))
            else:
                lowest = min(lowest, role)
    return lowest


def _role_set_by(node: Node) -> Role | None:
    """`None` for a node that hands on the role of its inputs."""
    if not parents(node):
        return Role.SIGNAL
    if "role" in (noted := notes(node)):
        return noted["role"]
    name = operation_name(node)
    if name == "Pow" and node.name() == "PowBackward0" and abs(saved_exponent(node)) == 0.5:
        return Role.SCALE
    if name in REARRANGING or name == "Reciprocal" or (name in ("Mul", "Div") and is_linear(node)):
        return None
    return _BY_NAME.get(name, Role.SIGNAL)


def gates_itself(gate: Tensor, signal: Tensor) -> bool:
    """Whether both are functions of one value, as in an activation written out like `x * sigmoid(1.7 * x)`."""
    sources: list[Edge] = [(signal.grad_fn, signal.output_nr)]
    while (node := sources[-1][0]) and _is_elementwise(node) and len(inputs := _edges_from_text(node)) == 1:
        sources.append(inputs[0])
    pending: list[Edge] = [(gate.grad_fn, gate.output_nr)]
    while pending:
        edge = pending.pop()
        if edge not in sources:
            if edge[0] is None or not _is_elementwise(edge[0]):
                return False
            pending.extend(_edges_from_text(edge[0]))
    return True


def _edges_from_text(node: Node) -> list[Edge]:
    return [edge for edge in edges(node) if edge[0] is not None]


def _is_elementwise(node: Node) -> bool:
    return "role" in notes(node) or operation_name(node) in ("Mul", "Div", "Add", "Neg", "Pow", "Exp", "ToCopy")
