"""The keys of `training.json`, which `train` also returns."""

from typing import NotRequired, TypedDict

from hf_contrastive.json_types import JsonValue


class GuidanceRecord(TypedDict, total=False):
    ignore_words: list[str]
    rationales: str  # a digest


class RunRecord(GuidanceRecord):
    """All that decides a run's result. A folder is resumed or reused only by a run with the same record."""

    model: str
    checkpoint: JsonValue  # the identity of the model's files
    data: str  # a digest
    settings: dict[str, JsonValue]


class RationalesSummary(TypedDict):
    name: str
    texts: int
    held_out: list[str]


class DataSummary(TypedDict):
    dataset: str
    rows: dict[str, int]  # by split, and `left_out`, `with_ignored_words`, `corrected` and `dropped`
    rationales: NotRequired[RationalesSummary]


class RunSummary(DataSummary):
    """What is known of a run before it starts."""

    format_version: int
    run: RunRecord


class GridEntry(TypedDict):
    learning_rate: float
    validation_micro_f1_by_epoch: list[float]
    failure: NotRequired[str]  # why the training diverged


class KeptEpoch(TypedDict, total=False):
    kept_epoch: int  # the last, with guidance. Without this key, the best on validation was kept


class TrialResult(GridEntry, KeptEpoch, total=False):
    """The outcome of training at one learning rate. After a failure it has none of these keys."""

    processes: int
    split: str  # on which the scores were taken
    micro_f1: float
    macro_f1: float
    f1: dict[str, float | None]
    support: dict[str, int]
    truncated: dict[str, int]  # by split, how many texts were cut


class TrainingReport(RunSummary, TrialResult):
    """A finished run, with the result of its best learning rate."""

    grid: list[GridEntry]
