"""From a recorded pass to a score for each token and view."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_contrastive.heads.questions import Asked
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.probes.views import View, views_of, weights_of
from hf_contrastive.runtime.rows import shared_start

Score = Callable[[Tensor, Tensor], Tensor]


class Scoring(NamedTuple):
    score: Score  # from embeddings and their gradients, both [rows, tokens, features], to [rows, tokens]
    rules: str | None
    views: Sequence[str]


def token_scores(trace: Trace, asked: Sequence[Asked], scoring: Scoring) -> list[Tensor]:
    """Per question, [tokens, views] on the CPU, with the tokens as its result lists them."""
    views = views_of(scoring.views, trace.aimed.shape[1])
    starts = [(range(first, first + len(rows)), shared_start(rows)) for _, rows, first in asked]
    embeddings, scores = trace.embeddings(), {}
    for view, gradients in _gradients(trace, views):
        joined = trace.joined(gradients, [start for start in starts if len(start[0]) > 1])
        scores[view] = trace.per_token([scoring.score(*pair) for pair in zip(embeddings, joined, strict=True)])
    table = (
        torch.stack([scores[view] for view in views], -1)
        if views
        else torch.zeros(*trace.batch.inputs["input_ids"].shape, 0)
    )
    found = []
    for (question, _, _), (rows, shared) in zip(asked, starts, strict=True):
        columns = len(views_of(scoring.views, len(question.sides)))
        rests = [table[row, shared : trace.batch.lengths[row]] for row in rows]
        found.append(torch.cat([table[rows.start : rows.stop, :shared].sum(0), *rests])[:, :columns])
    return found


def _gradients(trace: Trace, views: Sequence[View]) -> Iterator[tuple[View, Sequence[Tensor]]]:
    """A foil needs no backward pass of its own, as a gradient is linear in the quantity explained.

    The contrast gets the pass: it can be far smaller than either side, and would drown in their rounding.
    """
    derives_foils = len({view.name for view in views}) == 3
    direct = [view for view in views if not (derives_foils and view.name == "foil")]
    weights = weights_of(direct, trace.aimed.shape[1]).to(trace.aimed)
    target: Sequence[Tensor] = ()
    for view, column in zip(direct, weights.T, strict=True):  # the target comes first
        found = trace.gradients(column.expand_as(trace.aimed), keep=view != direct[-1])
        yield view, found
        if view.name == "target":
            target = found
        elif derives_foils:
            yield View("foil", view.foil), [whole - part for whole, part in zip(target, found, strict=True)]
