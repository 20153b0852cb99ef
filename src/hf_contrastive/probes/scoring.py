"""From a recorded pass to a score for each token and view."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_contrastive.heads.questions import Asked
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.options import VIEWS
from hf_contrastive.probes.views import View, views_of
from hf_contrastive.runtime.rows import shared_start

Score = Callable[[Tensor, Tensor], Tensor]


class Scoring(NamedTuple):
    score: Score  # from embeddings and their gradients, both [rows, tokens, features], to [rows, tokens]
    rules: str | None
    views: Sequence[str]
    recompute: bool | None


def token_scores(trace: Trace, asked: Sequence[Asked], scoring: Scoring) -> list[Tensor]:
    """Per question, [tokens, views] on the CPU, with the tokens as its result lists them."""
    wanted = [views_of(scoring.views, question) for question, _, _ in asked]
    starts = [(range(first, first + len(rows)), shared_start(rows)) for _, rows, first in asked]
    embeddings, scores = trace.embeddings(), {}
    for view, gradients in _gradients(trace, asked, wanted):
        joined = trace.joined(gradients, [start for start in starts if len(start[0]) > 1])
        scores[view] = trace.per_token([scoring.score(*pair) for pair in zip(embeddings, joined, strict=True)])
    table = torch.stack([*scores.values(), torch.zeros(trace.batch.inputs["input_ids"].shape)], -1)  # also if none
    columns, found = {view: column for column, view in enumerate(scores)}, []
    for views, (rows, shared) in zip(wanted, starts, strict=True):
        rests = [table[row, shared : trace.batch.lengths[row]] for row in rows]
        tokens = torch.cat([table[rows.start : rows.stop, :shared].sum(0), *rests])
        found.append(tokens[:, [columns[view] for view in views]])
    return found


def _gradients(
    trace: Trace, asked: Sequence[Asked], wanted: Sequence[Sequence[View]]
) -> Iterator[tuple[View, Sequence[Tensor]]]:
    """A foil needs no backward pass of its own, as a gradient is linear in the quantity explained.

    The contrast gets the pass: it can be far smaller than either side, and would drown in their rounding.
    """
    views = list(dict.fromkeys(view for listed in wanted for view in listed))  # the target comes first
    derives_foils = {view.name for view in views}.issuperset(VIEWS)
    direct = [view for view in views if not (derives_foils and view.name == "foil")]
    size, known = trace.aimed.shape[1], list(map(set, wanted))
    target: Sequence[Tensor] = ()
    for view in direct:
        weights = [
            view.weights(x.question, size) if view in has else [0.0] * size for x, has in zip(asked, known, strict=True)
        ]
        found = trace.gradients(trace.aimed.new_tensor(weights), keep=view != direct[-1])
        yield view, found
        if view.name == "target":
            target = found
        elif derives_foils and view.name == "contrastive":
            yield View("foil", view.number), [whole - part for whole, part in zip(target, found, strict=True)]
