"""Relevance patching (Rezaei Jafari et al. 2025): `attnlrp` for norms, activations and gates, and plain attention."""

from collections.abc import Callable

from torch import Tensor, nn

from hf_contrastive.lrp import rules
from hf_contrastive.lrp.graph import Params
from hf_contrastive.lrp.rulebook import Relevance

RELP = "relp"
_ELEMENTWISE = ("mul", "multiply", "__mul__", "__rmul__", "addcmul")


def relp(shadow: nn.Module) -> Relevance:
    substitutes = {rules.attention: rules.linear, rules.product: _product, rules.added_product: _added_product}
    return Relevance(shadow, "attnlrp", substitutes)


def _product(method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs) -> Tensor:
    """A product of two matrices that both depend on the text is attention that is written out."""
    rule = rules.product if operation.__name__ in _ELEMENTWISE else rules.linear
    return rule(method, operation, *args, **kwargs)


def _added_product(method: str, operation: rules.Operation, *args: Tensor, **kwargs: Tensor | float) -> Tensor:
    if operation.__name__ in _ELEMENTWISE:
        return rules.added_product(method, operation, *args, **kwargs)
    return rules.linear(method, operation, *args, **kwargs)
