"""Checking what a classifier returned for a batch of texts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hf_contrastive.errors import UnsupportedModelError

Probabilities: TypeAlias = ArrayLike | Tensor | Iterable[Mapping[str, float]]  # [texts, labels], or by label per text

TOLERANCE = 0.01  # of a row's sum; half precision is off by several thousandths
ROUNDING = 1e-6  # by which a single probability may pass 1


def probability_table(
    output: Probabilities, texts: Sequence[str], labels: Sequence[str], multi_label: bool
) -> NDArray[np.float64]:
    """[texts, labels]. A row with NaN is let through, as that may be the fault of its text alone."""
    table = _as_array(output, labels)
    if table.shape == (len(texts),) and len(labels) == 1:
        table = table[:, None]
    if table.shape != (len(texts), len(labels)):
        cure = "Return one row for each text, with one probability for each label."
        if table.shape in ((len(texts),), (len(texts), 1)):
            cure += " Use predict_proba and not predict. For one probability p, return np.column_stack([1 - p, p])."
        if table.ndim == 3:
            cure += " For a table for each label, return np.column_stack([table[:, 1] for table in tables])."
        raise UnsupportedModelError(
            f"For {len(texts)} text(s) and {len(labels)} label(s) the classifier returned the shape "
            f"{list(table.shape)}, and not [{len(texts)}, {len(labels)}]. {cure}"
        )
    for row in np.flatnonzero(((table < 0) | (table > 1 + ROUNDING)).any(1))[:1]:
        raise UnsupportedModelError(
            f"{_returned(table[row], texts[row])}, which are not probabilities, as those lie between 0 and 1. If they "
            "are logits, apply a softmax; if they are log-probabilities, apply exp."
        )
    tolerance = min(max(TOLERANCE, len(labels) / 200), 0.1) + ROUNDING  # each may be rounded to two places
    for row in () if multi_label else np.flatnonzero(abs(table.sum(1) - 1) > tolerance)[:1]:
        cure = "List every label. If a text can have several labels at once, pass multi_label=True."
        if not texts[row].strip():
            cure = 'Deleting every word gives such a text, so the classifier must answer it. Try `text or " "`.'
        raise UnsupportedModelError(
            f"{_returned(table[row], texts[row])}, which add up to {table[row].sum():.3g} and not to 1. {cure}"
        )
    return table


def _as_array(output: Probabilities, labels: Sequence[str]) -> NDArray[np.float64]:
    if isinstance(output, Iterator):
        output = list(output)
    if isinstance(output, list) and output and all(isinstance(row, Mapping) for row in output):
        output = pd.DataFrame(output).rename(columns=str)
    if isinstance(output, pd.DataFrame):
        output = _in_label_order(output, labels)
    if isinstance(output, Tensor):
        output = output.detach().cpu().double().numpy()
    try:
        return np.array(output, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError):
        raise UnsupportedModelError(
            f"The classifier returned {output!r:.100}, which is not a table of numbers. Return one row for each text, "
            "with one probability for each label, as predict_proba does."
        ) from None


def _in_label_order(table: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    if isinstance(table.columns, pd.RangeIndex):  # they have no names
        return table
    table = table.rename(columns=str)
    if sorted(table.columns) != sorted(labels) and sorted(table.columns) == sorted(map(str, range(len(labels)))):
        return table[list(map(str, range(len(labels))))]
    if sorted(table.columns) != sorted(labels):
        raise UnsupportedModelError(
            f"The classifier returned values named {list(table.columns)!r:.200}, and its labels are "
            f"{list(labels)!r:.200}. For each text, return every label with its probability, as {{label: probability}}."
        )
    return table[list(labels)]


def _returned(row: NDArray[np.float64], text: str) -> str:
    return f"For the text {text[:60]!r} the classifier returned {row[:10].round(4).tolist()}"
