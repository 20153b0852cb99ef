"""Relevance patching (Rezaei Jafari et al. 2025): `attnlrp` for norms, activations and gates, and plain attention."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from hf_contrastive.lrp import rules
from hf_contrastive.lrp.graph import Params
from hf_contrastive.lrp.rulebook import Relevance

RELP = "relp"
_ELEMENTWISE = ("mul", "multiply", "__mul__", "__rmul__", "addcmul")


def relp(shadow: nn.Module) -> Relevance:
    substitutes: dict[rules.Rule, rules.Rule] = {
        rules.attention: rules.linear,
        rules.product: partial(_if_elementwise, rules.product),
        rules.added_product: partial(_if_elementwise, rules.added_product),
    }
    return Relevance(shadow, "attnlrp", substitutes)


def _if_elementwise(
    rule: rules.Rule, method: str, operation: Callable[Params, Tensor], *args: Params.args, **kwargs: Params.kwargs
) -> Tensor:
    """A product of two matrices that both depend on the text is attention that is written out."""
    chosen = rule if operation.__name__ in _ELEMENTWISE else rules.linear
    return chosen(method, operation, *args, **kwargs)
