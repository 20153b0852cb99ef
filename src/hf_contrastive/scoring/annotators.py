"""Agreement among people: within one group of annotators, and across two."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.estimates import Statistic, Summary, kappa_of, mean_of, summarize
from hf_contrastive.scoring.masks import read_annotations
from hf_contrastive.scoring.values import Column, Values, as_list, check_same_size

Annotations: TypeAlias = Iterable[Column]  # [texts, annotators, words]
TextWords: TypeAlias = Iterable[Iterable[str]]  # [texts, words]


def content_words(words: Iterable[str], stop_words: Iterable[str] | None = None) -> list[bool]:
    """Tell which words count when people's marks are compared.

    Args:
        words: the words of one text.
        stop_words: the words that do not count, in any letter case. The default is scikit-learn's English list.

    Returns:
        For each word, whether it holds a letter of any script and is no stop word.

    Example:
        >>> hf_contrastive.scoring.content_words(["The", "plot", "drags", "!"])
        [False, True, True, False]
    """
    stop = _stop_list(stop_words)
    lowered = [str(word).lower() for word in as_list(words, "`words`", "one string per word")]
    return [word not in stop and any(map(str.isalpha, word)) for word in lowered]


def agreement_within(
    annotations: Annotations,
    words: TextWords | None = None,
    stop_words: Iterable[str] | None = None,
    annotators: int | None = 3,
    per_example: bool = False,
) -> Summary:
    """Measure how well the annotators of the same texts agree with each other.

    Args:
        annotations: for each text, a mask for each annotator.
        words: for each text, its words. With these, only `content_words` count.
        stop_words: see `content_words`. They need `words`.
        annotators: how many of a text's annotators are compared, from the first on. A text with fewer is left out.
            `None` takes every annotator of each text that has two or more.
        per_example: also give each text's own value, under `<key>_per_example`. An undefined one is `None`.

    Returns:
        `kappa`, which is Cohen's kappa averaged over the pairs of a text's annotators and then over the texts, and
        `kappa_undefined`, the number of texts that are left out.

    Example:
        >>> marks = [[1, 1, 0, 0], [1, 0, 0, 0]]
        >>> hf_contrastive.scoring.agreement_within([marks], annotators=2)
        {'kappa': 0.5, 'kappa_undefined': 0}
    """
    return summarize({"kappa": within_statistics(annotations, words, stop_words, annotators)["within"]}, per_example)


def agreement_across(
    first: Annotations,
    second: Annotations,
    words: TextWords | None = None,
    stop_words: Iterable[str] | None = None,
    per_example: bool = False,
) -> Summary:
    """Measure how well two groups of annotators agree, such as those who were asked with and without a foil.

    Args:
        first: for each text, a mask for each annotator of one group.
        second: the same for the other group.
        words: for each text, its words. With these, only `content_words` count.
        stop_words: see `content_words`. They need `words`.
        per_example: also give each text's own value, under `<key>_per_example`. An undefined one is `None`.

    Returns:
        `kappa`, which is Cohen's kappa between the groups' majorities, pooled over the words of all texts, and
        `kappa_undefined`, the number of texts that have no kappa of their own.

    Example:
        >>> plain = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0]]
        >>> contrastive = [[0, 1, 0, 0]]
        >>> hf_contrastive.scoring.agreement_across([plain], [contrastive])
        {'kappa': 0.5, 'kappa_undefined': 0}
    """
    return summarize({"kappa": across_statistics(first, second, words, stop_words)["across"]}, per_example)


def within_statistics(
    annotations: Annotations,
    words: TextWords | None = None,
    stop_words: Iterable[str] | None = None,
    annotators: int | None = 3,
) -> dict[str, Statistic]:
    if annotators is not None and annotators < 2:
        raise InputError(f"Agreement needs at least 2 annotators, not {annotators}.")

    def kappa(masks: Values) -> float:
        if len(masks) < (annotators or 2):
            return np.nan
        return _mean_pairwise_kappa(masks[:annotators])

    return {"within": mean_of(kappa(masks) for (masks,) in _texts(words, stop_words, annotations=annotations))}


def across_statistics(
    first: Annotations, second: Annotations, words: TextWords | None = None, stop_words: Iterable[str] | None = None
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


def _texts(words: TextWords | None, stop_words: Iterable[str] | None, **groups: Annotations) -> list[list[Values]]:
    """Per text, each group's masks over the words that count."""
    if words is None and stop_words is not None:
        raise InputError("`stop_words` can only be applied to words. Pass `words` too.")
    stop = _stop_list(stop_words)
    columns = {name: as_list(column, f"`{name}`", "one entry per text") for name, column in groups.items()}
    word_lists = None if words is None else as_list(words, "`words`", "one entry per text")
    check_same_size(columns if word_lists is None else {**columns, "words": word_lists}, "examples")
    texts = []
    for index in range(len(next(iter(columns.values())))):
        masks = {name: read_annotations(columns[name][index], f"Example {index} of `{name}`") for name in groups}
        first_masks = {name: group[0] for name, group in masks.items()}
        counted = None if word_lists is None else content_words(word_lists[index], stop)
        check_same_size(
            first_masks if counted is None else {**first_masks, "words": counted}, f"words in example {index}"
        )
        texts.append([group if counted is None else group[:, counted] for group in masks.values()])
    return texts


def _stop_list(stop_words: Iterable[str] | None) -> frozenset[str]:
    if stop_words is None:
        return ENGLISH_STOP_WORDS
    return frozenset(word.strip().lower() for word in as_list(stop_words, "`stop_words`", "one string per word"))
