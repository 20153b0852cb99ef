"""Making a rationale, a 0 or 1 per word, from votes, scores or character spans."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.values import Values, as_list, is_mask, read_values
from hf_contrastive.text.words import locate_words, split_words


def majority_vote(annotations: Any) -> list[int]:
    """The words that more than half of one text's annotators marked. A tie is not a majority."""
    return (read_annotations(annotations, "`annotations`").mean(0) > 0.5).astype(int).tolist()


def top_k(scores: Any, k: int) -> list[int]:
    """The `k` highest scores of one text. Ties go to the earlier word, and `None` ranks last."""
    values = read_values(scores, "`scores`")
    if not isinstance(k, Integral) or int(k) < 0:
        raise InputError(f"k must be a whole number of 0 or more, not {k!r}.")
    return highest(values, k).astype(int).tolist()


def spans_to_mask(text: str, spans: Any, words: Any = None) -> list[int]:
    """The words that any span touches. A span is `(start, end)` or `{"start": ..., "end": ...}`, as in a slice.

    Without `words`, the text is split as the pipeline splits it.
    """
    found = split_words([text]) if words is None else locate_words([text], as_list(words, "`words`", "strings"))
    bounds = [_bounds(span, len(text)) for span in as_list(spans, "`spans`", "(start, end) pairs")]
    marked = np.zeros(len(text), bool)
    for start, end in bounds:
        marked[start:end] = True
    return [int(marked[word.start : word.end].any()) for word in found]


def highest(values: Values, k: int) -> Values:
    mask = np.zeros(len(values))
    mask[np.argsort(-values, kind="stable")[:k]] = 1  # NaN sorts last
    return mask


def read_annotations(given: Any, what: str) -> Values:
    """[annotators, words]."""
    listed = as_list(given, what, "one mask per annotator")
    masks = [read_values(mask, f"{what}, annotator {index},") for index, mask in enumerate(listed)]
    if len({len(mask) for mask in masks}) != 1 or not is_mask(np.array(masks)) or np.isnan(masks).any():
        raise InputError(f"{what} must hold at least one mask, each with a 0 or 1 for every word of the text.")
    return np.array(masks)


def _bounds(span: Any, length: int) -> tuple[int, int]:
    bounds: Any = (
        [span.get("start"), span.get("end")] if isinstance(span, Mapping) else as_list(span, "A span", "two ends")
    )
    if (
        len(bounds) != 2
        or not all(isinstance(x, Integral) for x in bounds)
        or not 0 <= bounds[0] <= bounds[1] <= length
    ):
        raise InputError(f"The span {span!r:.60} must be a start and an end, in order, from 0 to {length}.")
    return bounds[0], bounds[1]
