"""From a recorded pass to a score for each token and view."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from hf_contrastive.heads.logits import BatchItem
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import MergedTokens, Row, shared_start
from hf_contrastive.inputs.views import View, views_of
from hf_contrastive.interfaces.backend import Scoring
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.options import VIEWS
from hf_contrastive.runtime import overlap


def token_scores(trace: Trace, asked: Sequence[BatchItem], scoring: Scoring) -> list[Tensor]:
    """Per question, [tokens, views] on the CPU, with the tokens as its result lists them."""
    wanted = [views_of(scoring.views, question) for question, _, _ in asked]
    starts = [(range(first, first + len(rows)), _shared(question, rows)) for question, rows, first in asked]
    by_row = [(rows.start, shared) for rows, shared in starts for _ in rows]
    embeddings, scores = trace.embeddings(), {}
    for view, gradients in _gradients(trace, asked, wanted):
        joined = gradients if len(by_row) == len(asked) else trace.joined(gradients, torch.tensor(by_row))
        scores[view] = trace.per_token([scoring.score(*pair) for pair in zip(embeddings, joined, strict=True)])
    if not scores:
        return [torch.zeros(len(MergedTokens(rows).ids), 0) for _, rows, _ in asked]
    stacked = torch.stack(list(scores.values()), -1)
    overlap.before_waiting(stacked.device)
    table = stacked.cpu().double().numpy()
    columns, tables = {view: column for column, view in enumerate(scores)}, []
    for views, (rows, shared) in zip(wanted, starts, strict=True):
        tokens = table[rows.start, :shared]
        if len(rows) > 1:
            rests = [table[row, shared : trace.batch.lengths[row]] for row in rows]
            tokens = np.concatenate([table[rows.start : rows.stop, :shared].sum(0), *rests])
        tables.append(torch.from_numpy(tokens.take([columns[view] for view in views], 1)))
    return tables


def _shared(question: PreparedInput, rows: Sequence[Row]) -> int:
    return shared_start(rows) if question.shared_tokens is None else question.shared_tokens


def _gradients(
    trace: Trace, asked: Sequence[BatchItem], wanted: Sequence[Sequence[View]]
) -> Iterator[tuple[View, Sequence[Tensor]]]:
    """A foil needs no backward pass of its own, as a gradient is linear in the quantity explained.

    The contrast gets the pass: it can be far smaller than either side, and would drown in their rounding.
    """
    views = list(dict.fromkeys(view for listed in wanted for view in listed))  # the target comes first
    derives_foils = {view.name for view in views}.issuperset(VIEWS)
    direct = [view for view in views if not (derives_foils and view.name == "foil")]
    weights = np.zeros((len(direct), *trace.selected.shape), np.float32)
    passes = {view: index for index, view in enumerate(direct)}
    for row, ((question, _, _), listed) in enumerate(zip(asked, wanted, strict=True)):
        for view in filter(passes.__contains__, listed):
            for side, weight in view.weights(question):
                weights[passes[view], row, side] = weight
    target: Sequence[Tensor] = ()
    for view, placed in zip(direct, torch.from_numpy(weights).to(trace.selected), strict=True):
        gradients = trace.gradients(placed, keep=view != direct[-1])
        yield view, gradients
        if view.name == "target":
            target = gradients
        elif derives_foils and view.name == "contrastive":
            yield View("foil", view.number), [whole - part for whole, part in zip(target, gradients, strict=True)]
