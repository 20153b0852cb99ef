"""How alike two explanations are, and how concentrated one is."""

import numpy as np
from scipy import stats

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.estimates import Statistic, Summary, mean_of, summarize
from hf_contrastive.scoring.values import Column, Values, check_masks, read_columns


def explanation_spearman(predictions: Column, references: Column, per_example: bool = False) -> Summary:
    """Measure how alike two explanations of the same texts rank their words.

    Args:
        predictions: for each text, a score for each word. A word with `None` on either side is left out.
        references: the same for the other explanation.
        per_example: also give each text's own value, under `<key>_per_example`. An undefined one is `None`.

    Returns:
        `spearman`, the mean over texts of the rank correlation, and `spearman_undefined`, the number of texts that are
        left out because either side is constant.

    Example:
        >>> hf_contrastive.scoring.explanation_spearman([[0.1, 0.5, 0.9]], [[0.2, 0.9, 0.4]])
        {'spearman': 0.5, 'spearman_undefined': 0}
    """
    return summarize(spearman_statistics(predictions, references), per_example)


def explanation_entropy(predictions: Column, per_example: bool = False) -> Summary:
    """Measure how thinly explanations are spread over their words.

    Args:
        predictions: for each text, a score for each word. `None` counts as 0.
        per_example: also give each text's own value, under `<key>_per_example`. An undefined one is `None`.

    Returns:
        `entropy`, the mean over texts of the entropy of `|score| / sum(|score|)` in nats, and `entropy_undefined`, the
        number of texts that are left out because all their scores are 0.

    Example:
        >>> result = hf_contrastive.scoring.explanation_entropy([[0.5, -0.5, 0.0]])
        >>> round(result["entropy"], 3)  # that of two equal shares, ln 2
        0.693
    """
    return summarize(entropy_statistics(predictions), per_example)


def rationale_length(masks: Column, per_example: bool = False) -> Summary:
    """Count how many words rationales mark.

    Args:
        masks: for each text, a 0 or 1 for each word.
        per_example: also give each text's count, under `length_per_example`.

    Returns:
        `length`, the mean number of marked words, and `empty`, the number of rationales that mark none. The mean
        includes those, so `length_undefined` is 0.

    Example:
        >>> hf_contrastive.scoring.rationale_length([[1, 1, 1, 0], [0, 0]])
        {'length': 1.5, 'length_undefined': 0, 'empty': 1}
    """
    statistics = length_statistics(masks)
    return {**summarize(statistics, per_example), "empty": int(np.sum(statistics["length"].per_text == 0))}


def entropy_test(first: Column, second: Column) -> dict[str, float]:
    """Test whether two sets of explanations differ in entropy, by Student's two-sided t-test over their texts.

    Args:
        first: for each text, a score or a 0 or 1 for each word. Two or more must hold a value other than 0.
        second: the same for the other set, whose texts may be different ones.

    Returns:
        `t`, which is positive if `first` is more thinly spread, and `p`. Both are NaN if all entropies are equal.

    Example:
        >>> broad = [[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 1, 1]]
        >>> narrow = [[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
        >>> result = hf_contrastive.scoring.entropy_test(broad, narrow)
        >>> result["t"] > 0, result["p"] < 0.05
        (True, True)
    """
    return t_test(*(entropy_statistics(side)["entropy"].per_text for side in (first, second)))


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


def spearman_statistics(predictions: Column, references: Column) -> dict[str, Statistic]:
    return {"spearman": mean_of(map(_spearman, *read_columns(predictions=predictions, references=references)))}


def entropy_statistics(predictions: Column) -> dict[str, Statistic]:
    sizes = [np.abs(np.nan_to_num(scores)) for scores in read_columns(predictions=predictions)[0]]
    return {"entropy": mean_of(stats.entropy(size) if size.any() else np.nan for size in sizes)}


def length_statistics(masks: Column) -> dict[str, Statistic]:
    (column,) = read_columns(masks=masks)
    check_masks(column, "masks")
    return {"length": mean_of(map(np.nansum, column))}


def _spearman(first: Values, second: Values) -> float:
    known = ~np.isnan(first) & ~np.isnan(second)
    if len(np.unique(first[known])) < 2 or len(np.unique(second[known])) < 2:
        return np.nan
    return stats.spearmanr(first[known], second[known]).statistic
