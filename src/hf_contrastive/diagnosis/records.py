"""What a diagnosis's `results.json` holds. A `group` or `label` of `None` stands for all of them."""

from typing import TypedDict

from hf_contrastive.evaluation.run import ResultsHeader


class Share(TypedDict):
    """A share of texts with its 95% interval."""

    estimate: float
    low: float
    high: float


class PairedDifference(Share):
    """How the share of `n` texts changed. Here `estimate` is `after` minus `before`."""

    n: int
    before: float
    after: float
    fixed: int
    broken: int


class Subset(TypedDict):
    """The texts of one group with one gold label."""

    group: str | None
    label: str | None


class AccuracyRecord(Subset, Share):
    model: str
    n: int


class ComparisonRecord(Subset, PairedDifference):
    model: str
    baseline: str


class ConfusionRecord(TypedDict):
    model: str
    label: str
    prediction: str
    n: int


class TextKeys(TypedDict):
    """Which text a record is about."""

    index: int  # among the evaluated texts, from 0
    row: str  # where it stands in its file
    group: str | None
    label: str


class ErrorRecord(TextKeys):
    model: str
    text: str
    text_pair: str | None
    prediction: str
    probability: float | None
    words: str  # those that most favour the prediction
    label_in_doubt: bool


class ChangeRecord(TextKeys):
    """A text that one of two models gets right."""

    model: str
    baseline: str
    change: str  # "fixed" or "broken"
    error: str  # what the other one predicts


class CueRanking(TypedDict):
    """How suspect a cue is, and the numbers of texts behind that. They are `None` for another model's cue."""

    blame: float | None
    errors: int | None
    correct: int | None


class GroupCueRecord(CueRanking):
    model: str
    group: str
    word: str
    label: str


class CueMeasures(TypedDict):
    """What happened when a cue was tested. A share is `None` if there was no text to measure it on."""

    in_texts: int
    predicted: float | None  # the share of the texts with the cue that are predicted as its label
    predicted_low: float | None
    predicted_high: float | None
    predicted_elsewhere: float | None  # the same, of the texts without it
    labelled: float | None  # the share of the texts with the cue whose gold label is its label
    labelled_low: float | None
    labelled_high: float | None
    labelled_elsewhere: float | None
    in_errors: int
    fixed: float | None  # the share of those errors that deleting it corrects
    fixed_low: float | None
    fixed_high: float | None
    fixed_by_random: float | None
    fixed_by_random_low: float | None
    fixed_by_random_high: float | None
    added_to: int
    changed: float | None  # the share of those texts whose prediction changes when it is added
    changed_low: float | None
    changed_high: float | None
    changed_by_random: float | None
    changed_by_random_low: float | None
    changed_by_random_high: float | None


class CueRecord(CueRanking, CueMeasures):
    model: str
    cue: int  # the same for every model
    word: str
    label: str  # that it pushes toward
    verdict: str


class DiagnosisResults(ResultsHeader):
    """What `diagnose` returns."""

    left_out: list[str]
    cues: list[CueRecord]
    changes: list[ChangeRecord]
    accuracy: list[AccuracyRecord]
    confusions: list[ConfusionRecord]
    errors: list[ErrorRecord]
    group_cues: list[GroupCueRecord]
    comparison: list[ComparisonRecord]
    findings: list[str]
