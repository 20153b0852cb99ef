"""Agreement among people: within one group of annotators, and across two."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.estimates import Statistic, kappa_of, mean_of, report
from hf_contrastive.scoring.masks import read_annotations
from hf_contrastive.scoring.values import Values, as_list, check_same_size


def content_words(words: Any, stop_words: Iterable[str] | None = None) -> list[bool]:
    """Which of one text's words hold a letter of any script and are not stop words (default: scikit-learn's)."""
    stop = _stop_list(stop_words)
    lowered = [str(word).lower() for word in as_list(words, "`words`", "one string per word")]
    return [word not in stop and any(map(str.isalpha, word)) for word in lowered]


def agreement_within(
    annotations: Any,
    words: Any = None,
    stop_words: Iterable[str] | None = None,
    annotators: int | None = 3,
    per_example: bool = False,
) -> dict[str, Any]:
    """`kappa`: per text, the mean over pairs of its first `annotators`; then the mean over texts that have as many.

    Args:
        annotations: per text, one mask per annotator.
        words: per text, its words. If given, only `content_words` count.
        annotators: `None` takes every annotator of each text that has two or more.
    """
    return report({"kappa": within_figures(annotations, words, stop_words, annotators)["within"]}, per_example)


def agreement_across(
    first: Any, second: Any, words: Any = None, stop_words: Iterable[str] | None = None, per_example: bool = False
) -> dict[str, Any]:
    """`kappa` between the majorities of two groups, pooled over all texts. For the rest, see `agreement_within`."""
    return report({"kappa": across_figures(first, second, words, stop_words)["across"]}, per_example)


def within_figures(
    annotations: Any, words: Any = None, stop_words: Iterable[str] | None = None, annotators: int | None = 3
) -> dict[str, Statistic]:
    if annotators is not None and annotators < 2:
        raise InputError(f"Agreement needs at least 2 annotators, not {annotators}.")

    def kappa(masks: Values) -> float:
        if len(masks) < (annotators or 2):
            return np.nan
        return _mean_pairwise_kappa(masks[:annotators])

    return {"within": mean_of(kappa(masks) for (masks,) in _texts(words, stop_words, annotations=annotations))}


def across_figures(
    first: Any, second: Any, words: Any = None, stop_words: Iterable[str] | None = None
) -> dict[str, Statistic]:
    texts = _texts(words, stop_words, first=first, second=second)
    return {"across": kappa_of((a.mean(0) > 0.5, b.mean(0) > 0.5) for a, b in texts)}


def _mean_pairwise_kappa(masks: Values) -> float:
    """Over the pairs of [annotators, words] for which kappa is defined, in time that is linear in the annotators.

    A pair's kappa is its overlap, shifted and scaled by what depends only on how many words each marked. So all
    annotators who marked equally many are summed first.
    """
    words = masks.shape[1]
    sizes, group, members = np.unique(masks.sum(1), return_inverse=True, return_counts=True)
    votes = np.zeros((len(sizes), words))
    np.add.at(votes, group, masks)
    pairs = np.outer(members, members) - np.diag(members)
    overlaps = votes @ votes.T - np.diag(members * sizes)
    chance = np.outer(sizes, words - sizes) + np.outer(words - sizes, sizes)
    defined = chance > 0
    kappas = 2 * (words * overlaps - pairs * np.outer(sizes, sizes))[defined] / chance[defined]
    return float(kappas.sum() / pairs[defined].sum()) if pairs[defined].any() else np.nan


def _texts(words: Any, stop_words: Iterable[str] | None, **groups: Any) -> list[list[Any]]:
    """Per text, each group's masks over the words that count."""
    if words is None and stop_words is not None:
        raise InputError("`stop_words` can only be applied to words. Pass `words` too.")
    stop = _stop_list(stop_words)
    columns = {**groups, "words": words} if words is not None else groups
    columns = {name: as_list(column, f"`{name}`", "one entry per text") for name, column in columns.items()}
    check_same_size(columns, "examples")
    texts = []
    for index in range(len(next(iter(columns.values())))):
        masks = {name: read_annotations(columns[name][index], f"Example {index} of `{name}`") for name in groups}
        sizes: dict[str, Any] = {name: own[0] for name, own in masks.items()}
        if words is not None:
            sizes["words"] = content_words(columns["words"][index], stop)
        check_same_size(sizes, f"words in example {index}")
        texts.append([own[:, sizes.get("words", slice(None))] for own in masks.values()])
    return texts


def _stop_list(stop_words: Iterable[str] | None) -> frozenset[str]:
    if stop_words is None:
        return ENGLISH_STOP_WORDS
    return frozenset(word.strip().lower() for word in as_list(stop_words, "`stop_words`", "one string per word"))
