"""The probability of each class for each row, from a linear model that has not seen the row or a copy of it."""

import warnings
from collections import Counter
from collections.abc import Sequence
from functools import partial
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import LinearSVC

from hf_contrastive.data.labelled import Rows
from hf_contrastive.diagnosis import terms

FOLDS = 5
MOST_TERMS = 200_000

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]


def features_of(rows: Rows) -> sparse.csr_matrix:
    """TF-IDF of the commonest terms that two rows have."""
    counts = terms.counts(rows, terms.stems_and_pairs)
    frequencies = counts.getnnz(axis=0)
    kept = np.argsort(-frequencies, kind="stable")[: max(min((frequencies > 1).sum(), MOST_TERMS), 1)]
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, np.sort(kept)])


def probabilities(
    features: sparse.csr_matrix, classes: IntArray, keys: Sequence[str], *opinions: FloatArray
) -> list[FloatArray]:
    """[rows, classes] from the words alone, and then with each of the `opinions`.

    Each class has `FOLDS` different texts or more, and copies of a text have the same key.

    A logistic regression calibrates the linear model's scores together with the `opinions`, [rows, any], of models that
    were trained elsewhere. So each of these counts only as far as it has proved right.
    """
    folds = PredefinedSplit(_folds(classes, keys))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        linear = LinearSVC(C=0.5, dual=True, tol=0.01, random_state=0)
        scores = cross_val_predict(linear, features, classes, cv=folds, method="decision_function")
        calibrated = partial(cross_val_predict, LogisticRegression(max_iter=200), cv=folds, method="predict_proba")
        beside = (np.column_stack([scores, opinion]) for opinion in opinions)
        return [calibrated(evidence, classes) for evidence in (np.column_stack([scores]), *beside)]


def _folds(classes: IntArray, keys: Sequence[str]) -> list[int]:
    """Each class's texts are cut into equal parts, in the order of their checksums.

    So sorting the file moves no text to another fold, and correcting a row moves few. `StratifiedGroupKFold` would
    take longer than all the fitting.
    """
    class_of = dict(zip(keys, classes.tolist(), strict=True))
    sizes, seen = Counter(class_of.values()), Counter[int]()
    folds = {}
    for key in sorted(class_of, key=lambda key: crc32(key.encode(errors="replace"))):
        folds[key] = FOLDS * seen[class_of[key]] // sizes[class_of[key]]
        seen[class_of[key]] += 1
    return [folds[key] for key in keys]
