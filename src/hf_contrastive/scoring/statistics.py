"""How alike two explanations are, and how concentrated one is."""

from typing import Any

import numpy as np
from scipy import stats

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.estimates import Statistic, mean_of, report
from hf_contrastive.scoring.values import Values, check_masks, read_columns


def explanation_spearman(predictions: Any, references: Any, per_example: bool = False) -> dict[str, Any]:
    """`spearman`: the mean over texts of the rank correlation. It is undefined where either side is constant."""
    return report(spearman_figures(predictions, references), per_example)


def explanation_entropy(predictions: Any, per_example: bool = False) -> dict[str, Any]:
    """`entropy`: the mean over texts, in nats, of `|score| / sum(|score|)`. It is undefined where all scores are 0."""
    return report(entropy_figures(predictions), per_example)


def rationale_length(masks: Any, per_example: bool = False) -> dict[str, Any]:
    """`length`: the mean number of marked words, with the count of `empty` rationales, which the mean includes."""
    figures = length_figures(masks)
    return {**report(figures, per_example), "empty": int(np.sum(figures["length"].per_text == 0))}


def entropy_test(first: Any, second: Any) -> dict[str, float]:
    """Student's two-sided t-test between the per-text entropies of two sets of explanations: `t` and `p`."""
    return t_test(*(entropy_figures(side)["entropy"].per_text for side in (first, second)))


def t_test(first: Values, second: Values) -> dict[str, float]:
    """Between two sets of texts' values. Those that are undefined are left out."""
    # Rounded, as the test would find a difference between two constants that differ in their last bit.
    samples = [sample[~np.isnan(sample)].round(12) for sample in (first, second)]
    if min(map(len, samples)) < 2:
        raise InputError("The test needs two texts on each side whose scores are not all 0. Pass more texts.")
    if np.ptp(np.concatenate(samples)) == 0:
        return {"t": np.nan, "p": np.nan}
    result = stats.ttest_ind(*samples)
    return {"t": float(result.statistic), "p": float(result.pvalue)}


def spearman_figures(predictions: Any, references: Any) -> dict[str, Statistic]:
    return {"spearman": mean_of(map(_spearman, *read_columns(predictions=predictions, references=references)))}


def entropy_figures(predictions: Any) -> dict[str, Statistic]:
    sizes = [np.abs(np.nan_to_num(scores)) for scores in read_columns(predictions=predictions)[0]]
    return {"entropy": mean_of(stats.entropy(size) if size.any() else np.nan for size in sizes)}


def length_figures(masks: Any) -> dict[str, Statistic]:
    (column,) = read_columns(masks=masks)
    check_masks(column, "masks")
    return {"length": mean_of(map(np.nansum, column))}


def _spearman(first: Values, second: Values) -> float:
    known = ~np.isnan(first) & ~np.isnan(second)
    if len(np.unique(first[known])) < 2 or len(np.unique(second[known])) < 2:
        return np.nan
    return stats.spearmanr(first[known], second[known]).statistic
