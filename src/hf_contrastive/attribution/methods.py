"""The attribution methods. To add one, write its `score` function and list it in `METHODS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from hf_contrastive.attribution.trace import Trace

Views = dict[str, Tensor]


@dataclass(frozen=True)
class Method:
    """`score(trace, views)` turns each view's weights on the logits, [rows, logits], into scores, [rows, tokens].

    It may run the model again as often as it needs. `rules` names the LRP rules under which the trace is recorded.
    """

    score: Callable[[Trace, Views], Views]
    rules: str | None = None


def gradient_x_input(trace: Trace, views: Views) -> Views:
    embeddings = trace.embeddings()
    return {
        view: trace.per_token([(e * g).sum(-1) for e, g in zip(embeddings, gradients, strict=True)])
        for view, gradients in _gradients(trace, views).items()
    }


def gradient_norm(trace: Trace, views: Views) -> Views:
    """The L1 norm."""
    return {
        view: trace.per_token([g.abs().sum(-1) for g in gradients])
        for view, gradients in _gradients(trace, views).items()
    }


def _gradients(trace: Trace, views: Views) -> dict[str, Sequence[Tensor]]:
    """Two backward passes give all three views, as a gradient is linear in the quantity explained.

    The contrast gets a pass of its own: it can be far smaller than either side, and would drown in their rounding.
    """
    direct = [view for view in views if view != "foil" or len(views) < 3]
    found: dict[str, Sequence[Tensor]] = {
        view: trace.gradients(views[view], keep=view != direct[-1]) for view in direct
    }
    if len(views) == 3:
        found["foil"] = [t - c for t, c in zip(found["target"], found["contrastive"], strict=True)]
    return found


METHODS = {
    "lrp": Method(gradient_x_input, rules="lrp"),
    "attnlrp": Method(gradient_x_input, rules="attnlrp"),
    "gradient_x_input": Method(gradient_x_input),
    "gradient_norm": Method(gradient_norm),
}
