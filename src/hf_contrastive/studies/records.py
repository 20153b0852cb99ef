"""What a study's `results.json` holds, and the parts that its records are made of."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias, TypedDict

import numpy as np

from hf_contrastive.data.labelled import Rows
from hf_contrastive.evaluation.run import ResultsHeader
from hf_contrastive.result_types import ViewName
from hf_contrastive.scoring.bootstrap import interval_of
from hf_contrastive.scoring.estimates import Statistic, kappa_by_chance

ALL = None  # the `label` of a record that covers every class
# The view that answers each setting's question.
VIEWS: dict[str, ViewName] = {"non-contrastive": "target", "contrastive": "contrastive"}


class StudyRecord(TypedDict, total=False):
    """One measurement. Each analysis uses those of the keys that say what it measured, and then `n` and `estimate`."""

    model: str
    method: str
    set: str  # of annotated texts
    mode: str  # whether the prediction or the gold label is explained
    human: str  # the setting in which people marked: contrastive or non-contrastive
    explanation: str  # the setting of the model's explanation
    label: str | None
    measure: str
    between: str
    annotator: str
    marks: str  # the majority's, or each annotator's
    gender: str
    source: str
    setting: str | None
    tag: str

    n: int  # texts
    estimate: float | None
    low: float | None  # of the 95% interval
    high: float | None
    random: float | None  # the estimate for a random ranking
    t: float
    p: float
    training: int | None  # texts of the label in the training split


# The keys of a record by which tables and plots are laid out.
Dimension: TypeAlias = Literal[
    "model",
    "method",
    "set",
    "mode",
    "human",
    "explanation",
    "label",
    "measure",
    "between",
    "annotator",
    "marks",
    "gender",
    "source",
    "setting",
    "tag",
]


class MistakeRecord(TypedDict):
    """The test texts of one gold label that a model predicts as another."""

    model: str
    label: str
    prediction: str
    n: int
    words: dict[str, int]  # how often each was among those that most favour the prediction
    texts: list[int]


class Analyses(TypedDict):
    """The records of each section that has a table."""

    differences: list[StudyRecord]
    classification: list[StudyRecord]
    human_agreement: list[StudyRecord]
    annotators: list[StudyRecord]
    human_rationales: list[StudyRecord]
    agreement: list[StudyRecord]
    sources: list[StudyRecord]
    contrast: list[StudyRecord]
    gender: list[StudyRecord]
    parts_of_speech: list[StudyRecord]
    methods: list[StudyRecord]


AnalysisName: TypeAlias = Literal[
    "differences",
    "classification",
    "human_agreement",
    "annotators",
    "human_rationales",
    "agreement",
    "sources",
    "contrast",
    "gender",
    "parts_of_speech",
    "methods",
]


class StudyResults(ResultsHeader, Analyses):
    """What `study` returns."""

    answer: str  # to the paper's question
    remarks: list[str]
    left_out: list[str]
    confusions: list[MistakeRecord]


def measured(statistic: Statistic, minus: Statistic | None = None) -> StudyRecord:
    interval = {"estimate": statistic.value - (minus.value if minus else 0), "low": math.nan, "high": math.nan}
    if len(statistic.counts) > 1:
        interval = interval_of(statistic, minus)
    estimate, low, high = (number(interval[key]) for key in ("estimate", "low", "high"))
    return {"n": len(statistic.counts), "estimate": estimate, "low": low, "high": high}


def measured_kappa(statistic: Statistic) -> StudyRecord:
    return {**measured(statistic), "random": number(kappa_by_chance(statistic))}


def number(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None


def has_estimate(records: Sequence[StudyRecord]) -> bool:
    """Whether there is anything to plot or to tabulate."""
    return any(record["estimate"] is not None for record in records)


def by_label(statistic: Statistic, rows: Rows, labels: Sequence[str]) -> Iterator[tuple[str | None, Statistic]]:
    """The statistic over all its texts, then over those of each class."""
    yield ALL, statistic
    for label in labels:
        if (has_label := np.array([row["label"] == label for row in rows])).any():
            yield label, Statistic(statistic.counts[has_label], statistic.formula)


def annotated_in(rows: Rows, *settings: str) -> list[int]:
    """The texts that people annotated in all these settings."""
    return [index for index, row in enumerate(rows) if all(setting in row["masks"] for setting in settings)]
