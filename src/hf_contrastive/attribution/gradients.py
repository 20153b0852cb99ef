"""The methods that need one recorded pass. LRP is Gradient x Input under other rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from hf_contrastive.lrp.trace import Trace

Views = dict[str, Tensor]


@dataclass(frozen=True)
class Gradients:
    """`score(trace, views)` turns each view's weights on the logits, [rows, logits], into scores, [rows, tokens].

    `rules` names the LRP rules under which the trace is recorded.
    """

    score: Callable[[Trace, Views], Views]
    rules: str | None = None


def gradient_x_input(trace: Trace, views: Views) -> Views:
    embeddings = trace.embeddings()
    return {
        view: trace.per_token([(e * g).sum(-1) for e, g in zip(embeddings, gradients, strict=True)])
        for view, gradients in _gradients(trace, views)
    }


def gradient_norm(trace: Trace, views: Views) -> Views:
    """The L1 norm."""
    return {view: trace.per_token([g.abs().sum(-1) for g in own]) for view, own in _gradients(trace, views)}


def _gradients(trace: Trace, views: Views) -> Iterator[tuple[str, Sequence[Tensor]]]:
    """A foil needs no backward pass of its own, as a gradient is linear in the quantity explained.

    The contrast gets the pass: it can be far smaller than either side, and would drown in their rounding.
    """
    derives_foils = {"target", "foil", "contrastive"}.issubset(views)
    direct = [view for view in views if not (derives_foils and view.startswith("foil"))]
    target: Sequence[Tensor] = ()
    for view in direct:  # the target comes first
        found = trace.gradients(views[view], keep=view != direct[-1])
        yield view, found
        if view == "target":
            target = found
        elif derives_foils:
            yield view.replace("contrastive", "foil"), [t - c for t, c in zip(target, found, strict=True)]
