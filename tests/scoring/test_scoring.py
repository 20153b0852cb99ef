"""The scoring functions against SciPy and scikit-learn, and against cases worked out by hand."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from hf_contrastive import InputError, scoring
from hf_contrastive.scoring.classification import classification_scores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn", "ignore::RuntimeWarning")

BIT, SCORE = st.integers(0, 1), st.integers(-4, 4).map(lambda x: x / 4 + 0.125)  # few values, so many ties


def texts(*values):
    """One column per strategy, with a list per text."""
    text = st.lists(st.tuples(*values), min_size=1, max_size=9).map(lambda words: list(zip(*words, strict=True)))
    return st.lists(text, min_size=1, max_size=5).map(lambda rows: list(zip(*rows, strict=True)))


def near(value):
    return pytest.approx(value, nan_ok=True, abs=1e-9)


def slow_top(scores, k):
    best = sorted(range(len(scores)), key=lambda i: (-scores[i], i))[:k]
    return [int(i in best) for i in range(len(scores))]


@given(texts(SCORE, BIT))
def test_agreement_equals_scikit_learns(columns):
    scores, truths = columns
    masks = [slow_top(own, sum(truth)) for own, truth in zip(scores, truths, strict=True)]
    pooled = scoring.rationale_agreement(scores, truths)
    flat = np.concatenate(truths), np.concatenate(masks)
    assert pooled["kappa"] == near(metrics.cohen_kappa_score(*flat))
    assert pooled["f1"] == near(metrics.f1_score(*flat, zero_division=np.nan))
    own = [metrics.cohen_kappa_score(*pair) for pair in zip(truths, masks, strict=True)]
    macro = scoring.rationale_agreement(scores, truths, average="macro")
    assert (macro["kappa"], macro["kappa_undefined"]) == (near(np.nanmean(own)), np.isnan(own).sum())


@given(texts(BIT, BIT))
def test_masks_are_taken_as_they_are(columns):
    expected = metrics.cohen_kappa_score(*map(np.concatenate, columns))
    assert scoring.rationale_agreement(*columns)["kappa"] == near(expected)


@given(texts(SCORE, SCORE))
def test_spearman_and_entropy_equal_scipys(columns):
    correlations = [stats.spearmanr(a, b).statistic for a, b in zip(*columns, strict=True)]
    assert scoring.explanation_spearman(*columns)["spearman"] == near(np.nanmean(correlations))
    entropies = [stats.entropy(np.abs(own)) for own in columns[0]]
    assert scoring.explanation_entropy(columns[0])["entropy"] == near(np.mean(entropies))


@given(texts(BIT, BIT, BIT))
def test_agreement_among_annotators_equals_scikit_learns(columns):
    annotations = list(zip(*columns, strict=True))
    own = [np.nanmean([metrics.cohen_kappa_score(*pair) for pair in combinations(masks, 2)]) for masks in annotations]
    assert scoring.agreement_within(annotations)["kappa"] == near(np.nanmean(own))
    majority = np.concatenate([np.sum(masks, 0) >= 2 for masks in annotations])
    across = scoring.agreement_across(annotations, [[mask] for mask in columns[0]])
    assert across["kappa"] == near(metrics.cohen_kappa_score(majority, np.concatenate(columns[0])))


def test_spans_and_areas_by_hand():
    # Words 0-1 match 0-3 at an overlap of one half. Word 5 does not match 5-7, and word 9 has no partner.
    found = scoring.rationale_agreement([[1, 1, 0, 0, 0, 1, 0, 0, 0, 1]], [[1, 1, 1, 1, 0, 1, 1, 1, 0, 0]])
    assert found["iou_f1"] == near(2 * 1 / (3 + 2))
    # The curve passes (0, 1), (1/2, 1), (1/2, 1/2) and (1, 2/3).
    assert scoring.rationale_agreement([[0.9, 0.8, 0.7]], [[1, 0, 1]])["auprc"] == near(1 / 2 + (1 / 2 + 2 / 3) / 4)


def test_auto_looks_at_the_whole_call():
    mask, truth = [1, 1, 1, 0], [1, 0, 0, 0]
    assert scoring.rationale_agreement([mask], [truth])["f1"] == 0.5
    assert scoring.rationale_agreement([mask, [0.5, 0]], [truth, [1, 0]])["f1"] == 1
    assert scoring.rationale_agreement([mask], [truth], binarize="top_k")["f1"] == 1


def test_none_ranks_last_and_is_dropped_elsewhere():
    assert scoring.top_k([None, -5, 2, 2], 1) == [0, 0, 1, 0]
    assert scoring.top_k([None, -5, 2, 2], 3) == [0, 1, 1, 1]
    assert scoring.rationale_agreement([[0.5, -9, None]], [[1, 0, 1]])["f1"] == 0.5
    assert scoring.explanation_spearman([[1, 2, None, 3]], [[1, 2, 9, 3]])["spearman"] == near(1)
    assert scoring.explanation_entropy([[1, -1, None], [0, 0]], per_example=True) == {
        "entropy": near(math.log(2)),
        "entropy_undefined": 1,
        "entropy_per_example": [near(math.log(2)), None],
    }


def test_votes_spans_and_content_words():
    assert scoring.majority_vote([[1, 1, 0], [1, 0, 0]]) == [1, 0, 0]
    assert scoring.spans_to_mask("A dull film.", [(3, 4), {"start": 11, "end": 12}, (1, 2)]) == [0, 1, 0, 1]
    assert scoring.spans_to_mask("A dull film.", [(11, 12)], words=["A", "dull", "film."]) == [0, 0, 1]
    assert scoring.content_words(["The", "Nurse", "1999", "."]) == [False, True, False, False]
    assert scoring.content_words(["The", "Nurse"], stop_words=["nurse"]) == [True, False]


def test_an_interval_equals_scipys_bootstrap():
    values = np.random.default_rng(0).exponential(size=60)
    expected = stats.bootstrap((values,), np.mean, method="percentile", rng=1).confidence_interval
    found = scoring.confidence_interval("mean", values, resamples=9999)
    assert found == pytest.approx({"estimate": values.mean(), "low": expected.low, "high": expected.high}, abs=0.02)


def test_texts_are_resampled_and_a_difference_is_paired():
    random = np.random.default_rng(0)
    truths = random.integers(2, size=(30, 8))
    scores = truths + random.normal(size=truths.shape)
    interval = scoring.confidence_interval("kappa", scores, truths)
    assert interval["low"] < interval["estimate"] == scoring.rationale_agreement(scores, truths)["kappa"]
    assert scoring.paired_difference("kappa", (scores, truths), (scores, truths)) == dict.fromkeys(interval, 0)
    worse = scoring.paired_difference("kappa", (scores, truths), (truths, truths))
    assert worse == pytest.approx({key: value - 1 for key, value in interval.items()})
    copies = scoring.confidence_interval("kappa", [scores[0]] * 5, [truths[0]] * 5)
    assert copies["low"] == near(copies["high"])


def test_classification_scores():
    found = classification_scores(list("aabb"), list("abbb"), list("abc"))
    assert (found["micro_f1"], found["macro_f1"]) == (0.75, near((2 / 3 + 0.8) / 2))
    assert (found["f1"]["c"], found["support"]) == (None, {"a": 1, "b": 3, "c": 0})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scoring.majority_vote([[1, 0], [1]]), "every word"),
        (lambda: scoring.top_k([1], -1), "whole number"),
        (lambda: scoring.spans_to_mask("Wow", [(1, 9)]), "from 0 to 3"),
        (lambda: scoring.rationale_agreement([[0.5]], [[1]], binarize="none"), "Example 0 of `predictions`"),
        (lambda: scoring.confidence_interval("kapa", [[1]], [[1]]), "Did you mean 'kappa'"),
        (lambda: scoring.confidence_interval("mean", [1]), "at least 2 texts"),
        (lambda: scoring.paired_difference("mean", ([1, 2],), ([1, 2, 3],)), "number of examples"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_constant_scores_lift_auprc_and_not_average_precision():
    found = scoring.rationale_agreement([[0.5] * 10], [[1] + [0] * 9])
    assert (found["auprc"], found["average_precision"]) == pytest.approx((0.55, 0.1))
