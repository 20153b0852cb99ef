"""Agreement between scores or masks and human rationales."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.metrics import auc, average_precision_score, precision_recall_curve

from hf_contrastive.options import check_choice
from hf_contrastive.scoring.estimates import Statistic, kappa_of, mean_of, report
from hf_contrastive.scoring.masks import highest
from hf_contrastive.scoring.values import Values, check_masks, is_mask, read_columns

CHOICES = {"average": ("pooled", "macro"), "binarize": ("auto", "top_k", "none")}


def rationale_agreement(
    predictions: Any, references: Any, average: str = "pooled", binarize: str = "auto", per_example: bool = False
) -> dict[str, Any]:
    """Cohen's `kappa`, word `f1`, span `iou_f1`, `auprc` and `average_precision` of `predictions` against masks.

    `auprc` is ERASER's trapezoid, which tied scores lift far above chance. `average_precision` has no such bias.

    Args:
        average: "pooled" counts the words or spans of all texts together; "macro" averages the texts' own values.
            The last two are always such averages.
        binarize: "top_k" keeps each text's highest scores, as many as its reference marks; "none" takes masks as they
            are; "auto" is "none" if every prediction is 0 or 1.
        per_example: add each text's own value under `<key>_per_example`.
    """
    return report(agreement_figures(predictions, references, average, binarize), per_example)


def agreement_figures(
    predictions: Any, references: Any, average: str = "pooled", binarize: str = "auto", only: str | None = None
) -> dict[str, Statistic]:
    check_choice("average", average, CHOICES["average"])
    check_choice("binarize", binarize, CHOICES["binarize"])
    scores, truths = read_columns(predictions=predictions, references=references)
    check_masks(truths, "references")
    if binarize == "none":
        check_masks(scores, "predictions")
    as_they_are = binarize != "top_k" and all(map(is_mask, scores))
    pairs = [(s if as_they_are else _top(s, truth), truth) for s, truth in zip(scores, truths, strict=True)]

    def marked() -> Iterator[tuple[Any, Any]]:
        return (((mask == 1) & ~np.isnan(truth), (truth == 1) & ~np.isnan(mask)) for mask, truth in pairs)

    def averaged(figure: Statistic) -> Statistic:
        return mean_of(figure.per_text) if average == "macro" else figure

    figures: dict[str, Callable[[], Statistic]] = {
        "kappa": lambda: averaged(kappa_of(pairs)),
        "f1": lambda: averaged(_f1_of((np.sum(a & b), a.sum() + b.sum()) for a, b in marked())),
        "iou_f1": lambda: averaged(_f1_of(_span_counts(a, b) for a, b in marked())),
        "auprc": lambda: mean_of(map(_area, scores, truths)),
        "average_precision": lambda: mean_of(map(_average_precision, scores, truths)),
    }
    return {key: figure() for key, figure in figures.items() if only in (None, key)}


def _top(scores: Values, truth: Values) -> Values:
    mask, judged = np.zeros(len(scores)), ~np.isnan(truth)
    mask[judged] = highest(scores[judged], int(np.nansum(truth)))
    return mask


def _f1_of(counts: Iterable[tuple[Any, Any]]) -> Statistic:
    """From the matches, and the items on both sides together."""
    return Statistic(np.array(list(counts), dtype=float), lambda matches, items: 2 * matches / items)


def _span_counts(first: Any, second: Any) -> tuple[int, int]:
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
