"""Agreement between scores or masks and human rationales."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, average_precision_score, precision_recall_curve

from hf_contrastive.options import check_choice
from hf_contrastive.scoring.estimates import Statistic, Summary, kappa_of, mean_of, summarize
from hf_contrastive.scoring.masks import highest
from hf_contrastive.scoring.values import Column, Values, check_masks, is_mask, read_columns

CHOICES = {"average": ("pooled", "macro"), "binarize": ("auto", "top_k", "none")}


def rationale_agreement(
    predictions: Column, references: Column, average: str = "pooled", binarize: str = "auto", per_example: bool = False
) -> Summary:
    """Measure how well word scores agree with human rationales.

    Args:
        predictions: for each text, a score or a 0 or 1 for each word. A word without a score has `None`.
        references: for each text, a mask: 1 for each word of the rationale, and 0 for the others.
        average: "pooled" counts the words or spans of all texts together; "macro" averages the texts' own values.
            `auprc` and `average_precision` are always such averages.
        binarize: "top_k" keeps each text's highest scores, as many as its reference marks; "none" takes masks as they
            are; "auto" is "none" if every prediction is 0 or 1.
        per_example: also give each text's own value, under `<key>_per_example`. An undefined one is `None`.

    Returns:
        Cohen's `kappa`, the `f1` of words, the `iou_f1` of spans, `auprc` and `average_precision`, each with
        `<key>_undefined`, the number of texts for which it is undefined. `auprc` is ERASER's trapezoid, which tied
        scores lift far above chance. `average_precision` has no such bias.

    Example:
        >>> result = hf_contrastive.scoring.rationale_agreement([[0.1, 0.9, 0.7, -0.2]], [[0, 1, 0, 1]])
        >>> result["kappa"], result["f1"]
        (0.0, 0.5)
    """
    return summarize(agreement_statistics(predictions, references, average, binarize), per_example)


def agreement_statistics(
    predictions: Column, references: Column, average: str = "pooled", binarize: str = "auto", only: str | None = None
) -> dict[str, Statistic]:
    check_choice("average", average, CHOICES["average"])
    check_choice("binarize", binarize, CHOICES["binarize"])
    scores, truths = read_columns(predictions=predictions, references=references)
    check_masks(truths, "references")
    if binarize == "none":
        check_masks(scores, "predictions")
    as_they_are = binarize != "top_k" and all(map(is_mask, scores))
    pairs = [(s if as_they_are else _top(s, truth), truth) for s, truth in zip(scores, truths, strict=True)]

    def marked() -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        return (((mask == 1) & ~np.isnan(truth), (truth == 1) & ~np.isnan(mask)) for mask, truth in pairs)

    def averaged(statistic: Statistic) -> Statistic:
        return mean_of(statistic.per_text) if average == "macro" else statistic

    statistics: dict[str, Callable[[], Statistic]] = {
        "kappa": lambda: averaged(kappa_of(pairs)),
        "f1": lambda: averaged(_f1_of((int(np.sum(a & b)), int(a.sum() + b.sum())) for a, b in marked())),
        "iou_f1": lambda: averaged(_f1_of(_span_counts(a, b) for a, b in marked())),
        "auprc": lambda: mean_of(map(_area, scores, truths)),
        "average_precision": lambda: mean_of(map(_average_precision, scores, truths)),
    }
    return {key: statistic() for key, statistic in statistics.items() if only in (None, key)}


def _top(scores: Values, truth: Values) -> Values:
    mask, judged = np.zeros(len(scores)), ~np.isnan(truth)
    mask[judged] = highest(scores[judged], int(np.nansum(truth)))
    return mask


def _f1_of(counts: Iterable[tuple[int, int]]) -> Statistic:
    """From the matches, and the items on both sides together."""
    return Statistic(np.array(list(counts), dtype=float), lambda matches, items: 2 * matches / items)


def _span_counts(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> tuple[int, int]:
    """A span is a longest run of marked words. Two match if their overlap is at least half their union."""
    a, b, shared = (
        np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
        for mask in (first, second, first & second)
    )
    # Each run that both mark is the overlap of one span of each.
    sizes = [np.diff(spans[spans[:, 1].searchsorted(shared[:, 1])])[:, 0] for spans in (a, b)]
    overlap = np.diff(shared)[:, 0]
    return int(np.sum(2 * overlap >= sizes[0] + sizes[1] - overlap)), len(a) + len(b)


def _area(scores: Values, truth: Values) -> float:
    known = ~np.isnan(scores + truth)
    if not truth[known].any():
        return np.nan
    precision, recall, _ = precision_recall_curve(truth[known], scores[known])
    return auc(recall, precision)


def _average_precision(scores: Values, truth: Values) -> float:
    known = ~np.isnan(scores + truth)
    return average_precision_score(truth[known], scores[known]) if truth[known].any() else np.nan
