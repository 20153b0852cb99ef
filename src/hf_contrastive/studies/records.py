"""Each analysis gives flat records: what was measured on what, then `n` texts, an `estimate`, and its 95% interval."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hf_contrastive.data.labelled import Rows
from hf_contrastive.scoring.bootstrap import interval_of
from hf_contrastive.scoring.estimates import Statistic, kappa_by_chance

Record = dict[str, Any]
ALL = None  # the `label` of a record that covers every class
VIEWS = {"non-contrastive": "target", "contrastive": "contrastive"}  # the view that answers each setting's question


def measured(figure: Statistic, minus: Statistic | None = None) -> Record:
    found = {"estimate": figure.value - (minus.value if minus else 0), "low": math.nan, "high": math.nan}
    if len(figure.counts) > 1:
        found = interval_of(figure, minus)
    return {"n": len(figure.counts), **{key: number(value) for key, value in found.items()}}


def measured_kappa(figure: Statistic) -> Record:
    return {**measured(figure), "random": number(kappa_by_chance(figure))}


def number(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None


def has_estimate(records: Sequence[Record]) -> bool:
    """Whether there is anything to plot or to tabulate."""
    return any(record["estimate"] is not None for record in records)


def by_label(figure: Statistic, rows: Rows, labels: Sequence[str]) -> Iterator[tuple[str | None, Statistic]]:
    """The figure over all its texts, then over those of each class."""
    yield ALL, figure
    for label in labels:
        if (own := np.array([row["label"] == label for row in rows])).any():
            yield label, Statistic(figure.counts[own], figure.formula)


def having(rows: Rows, *settings: str) -> list[int]:
    """The texts that people annotated in all these settings."""
    return [index for index, row in enumerate(rows) if all(setting in row["masks"] for setting in settings)]
