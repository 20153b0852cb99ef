"""`all_foils` where each choice or label has a row of its own.

A backward pass for each foil over all the rows would take time by the square of their number. So each foil is scored
with the target alone, and the scores are then put where the tokens stand in the whole result.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import torch
from torch import Tensor

from hf_contrastive.heads.base import Head
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import shared_start
from hf_contrastive.inputs.views import View, views_of

FEW_LABELS = 4  # up to which one pass over all the rows is less work


def has_many_foil_rows(question: PreparedInput) -> bool:
    return question.row_per_label and question.all_foils and len(question.labels.names) > FEW_LABELS


def foil_pairs(head: Head, question: PreparedInput) -> list[PreparedInput]:
    """For each foil of a settled question, that with this foil alone."""
    contrast, shared = question.contrast, shared_start(head.rows(question))
    assert contrast is not None
    pairs = [
        replace(contrast, sides=(contrast.sides[0], foil), names=(contrast.names[0], name))
        for foil, name in zip(contrast.sides[1:], contrast.names[1:], strict=True)
    ]
    return [replace(question, all_foils=False, contrast=pair, shared_tokens=shared) for pair in pairs]


def joined_scores(
    head: Head,
    question: PreparedInput,
    pairs: Sequence[PreparedInput],
    scores: Sequence[Tensor | None],
    views: Sequence[str],
) -> Tensor:
    """[tokens, views] of the whole question, from those of its `foil_pairs`."""
    rows = head.rows(question)
    shared = shared_start(rows)
    starts = list(accumulate((len(row.ids) - shared for row in rows), initial=shared))
    places = {id(row): range(start, end) for row, start, end in zip(rows, starts, starts[1:], strict=False)}
    columns = {view: column for column, view in enumerate(views_of(views, question))}
    joined = torch.zeros(starts[-1], len(columns), dtype=torch.float64)
    for foil, (pair, table) in enumerate(zip(pairs, scores, strict=True), 1):
        assert table is not None
        tokens = torch.tensor([*range(shared), *(token for row in head.rows(pair) for token in places[id(row)])])
        for view, column in zip(views_of(views, pair), table.T, strict=True):
            joined[tokens, columns[view if view.name == "target" else View(view.name, foil)]] = column
    return joined
