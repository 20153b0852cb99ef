"""Making a rationale, a 0 or 1 per word, from votes, scores or character spans."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TypeAlias

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.values import Column, Values, WordValues, as_list, is_mask, read_values
from hf_contrastive.text.words import locate_words, split_words

CharacterSpan: TypeAlias = Iterable[int] | Mapping[str, int]


def majority_vote(annotations: Column) -> list[int]:
    """Make one rationale from the marks of a text's annotators.

    Args:
        annotations: a mask for each annotator, with a 0 or 1 for every word.

    Returns:
        A mask of the words that more than half of them marked. A tie is no majority.

    Example:
        >>> hf_contrastive.scoring.majority_vote([[1, 1, 0], [1, 0, 0], [0, 1, 1]])
        [1, 1, 0]
    """
    return (read_annotations(annotations, "`annotations`").mean(0) > 0.5).astype(int).tolist()


def top_k(scores: WordValues, k: int) -> list[int]:
    """Make a rationale from the highest scores of one text.

    Args:
        scores: a number for each word. `None` ranks last.
        k: how many words to mark.

    Returns:
        A mask of the `k` highest scores. Ties go to the earlier word.

    Example:
        >>> hf_contrastive.scoring.top_k([0.2, None, 0.9, 0.2], k=2)
        [1, 0, 1, 0]
    """
    values = read_values(scores, "`scores`")
    if not isinstance(k, Integral) or int(k) < 0:
        raise InputError(f"k must be a whole number of 0 or more, not {k!r}.")
    return highest(values, k).astype(int).tolist()


def spans_to_mask(text: str, spans: Iterable[CharacterSpan], words: Iterable[str] | None = None) -> list[int]:
    """Make a rationale from marked ranges of characters.

    Args:
        text: the text that was marked.
        spans: each is `(start, end)` or `{"start": ..., "end": ...}`, in characters, as in a slice.
        words: slices of the text, in order. By default it is split as the pipeline splits it.

    Returns:
        A mask of the words that any span touches.

    Example:
        >>> hf_contrastive.scoring.spans_to_mask("A dull film.", [(2, 6)])
        [0, 1, 0, 0]
    """
    located = split_words([text]) if words is None else locate_words([text], as_list(words, "`words`", "strings"))
    bounds = [_bounds(span, len(text)) for span in as_list(spans, "`spans`", "(start, end) pairs")]
    marked = np.zeros(len(text), bool)
    for start, end in bounds:
        marked[start:end] = True
    return [int(marked[word.start : word.end].any()) for word in located]


def highest(values: Values, k: int) -> Values:
    mask = np.zeros(len(values))
    mask[np.argsort(-values, kind="stable")[:k]] = 1  # NaN sorts last
    return mask


def read_annotations(annotations: Column, what: str) -> Values:
    """One text's masks as an array of [annotators, words]. `what` names them in an error."""
    listed = as_list(annotations, what, "one mask per annotator")
    masks = [read_values(mask, f"{what}, annotator {index},") for index, mask in enumerate(listed)]
    if len({len(mask) for mask in masks}) != 1 or not is_mask(np.array(masks)) or np.isnan(masks).any():
        raise InputError(f"{what} must hold at least one mask, each with a 0 or 1 for every word of the text.")
    return np.array(masks)


def _bounds(span: CharacterSpan, length: int) -> tuple[int, int]:
    ends = [span.get("start"), span.get("end")] if isinstance(span, Mapping) else as_list(span, "A span", "two ends")
    bounds = [int(end) for end in ends if isinstance(end, Integral)]
    if not len(ends) == len(bounds) == 2 or not 0 <= bounds[0] <= bounds[1] <= length:
        raise InputError(f"The span {span!r:.60} must be a start and an end, in order, from 0 to {length}.")
    return bounds[0], bounds[1]
