"""The graph audit: between the embeddings and the logit, every node must be linear or the work of a rule."""

from collections.abc import Iterable

from hf_contrastive.lrp.graph import Node, edges, notes, operation_name
from hf_contrastive.private_api.torch import is_rounded_division

# Apple's MPS has kernels of its own for `linear` and `max_pool2d`, and records them as Linear and MaxPool2D.

# Nodes that move, pick, copy or add up values.
REARRANGING = frozenset(
    """
    Add Sub Rsub Neg Sum Mean Cumsum View UnsafeView Reshape ReshapeAlias Alias AsStrided Expand Repeat Permute
    Transpose T Squeeze Unsqueeze Select Slice Split SplitWithSizes UnsafeSplit Unbind Cat Stack Clone ToCopy
    CopyBackwards CopySlices Copy Index IndexSelect IndexPut IndexPutImpl IndexAdd IndexCopy IndexFill Gather Scatter
    ScatterAdd MaskedFill MaskedScatter MaskedSelect Where Fill Zero ConstantPadNd Roll Flip Tril Triu Diagonal Unfold
    Im2Col AvgPool2D AdaptiveAvgPool2D ViewAsReal ViewAsComplex FftC2C FftR2C FftC2R
    Topk Sort Max Min Maximum Minimum Amax Amin MaxPool2D MaxPool2DWithIndices AccumulateGrad
    """.split()  # noqa: SIM905
)
# Nodes that are linear while at most one of their factors, at these argument positions, depends on the text.
PRODUCTS = {
    **dict.fromkeys(("Mul", "Mm", "Bmm", "Mv", "Dot", "Convolution", "Linear"), slice(0, 2)),
    **dict.fromkeys(("Addmm", "Baddbmm", "Addcmul"), slice(1, 3)),
}


def is_linear(node: Node) -> bool:
    """Whether it is linear in what depends on the text, so that its own gradient is right for LRP."""
    name = operation_name(node)
    if name in PRODUCTS:
        return sum(parent is not None for parent, _ in edges(node)[PRODUCTS[name]]) < 2
    if name == "LinalgSolveTriangular":  # in its right-hand side
        return edges(node)[0][0] is None
    if name == "Div":
        return not is_rounded_division(node) and all(parent is None for parent, _ in edges(node)[1:])
    return name in REARRANGING


def unruled_operation(nodes: Iterable[Node]) -> str | None:
    """The name of the first node that would break LRP, if there is one."""
    for node in nodes:
        name = operation_name(node)
        if name == "CopySlices" and "in_place_operation" in notes(node) and "audited" not in notes(node):
            return notes(node)["in_place_operation"]
        if name != "Rewired" and not is_linear(node) and "audited" not in notes(node):
            return name
    return None
