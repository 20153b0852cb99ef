"""What a diagnosis's `results.json` holds. A `group` or `label` of `None` stands for all of them.

In multi-label data, a `label` or `prediction` is one decision, "X" or "not X", unless it is that of a whole row. Those
of a row are joined by "; ".
"""

from typing import TypedDict, cast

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


class RegressionRecord(ComparisonRecord):
    p_value: float  # before allowing for the number of tests


class GapRecord(AccuracyRecord):
    """Texts on which a model does clearly worse than on others. For a group's label, those are the others with it."""

    n_elsewhere: int
    elsewhere: float
    p_value: float


class TrainingRowRecord(TypedDict):
    """A training row that may have taught an error."""

    model: str
    index: int  # these two are the error's
    row: str
    train_index: int
    train_row: str
    rank: int  # from 1
    label: str  # which the model wrongly predicts, and the training row has
    score: float
    words: str  # of the error, which favour that label. The row has them, or words that begin alike


class RowKeys(TypedDict):
    split: str  # "train" or "test"
    index: int
    row: str
    label: str


class LabelIssueRecord(RowKeys):
    suggested: str
    score: float  # one less the out-of-fold probability of the label


class DuplicateRecord(RowKeys):
    kind: str  # "leak": a test text is a training text too; "conflict": the other row has another label
    other_split: str
    other_row: str
    other_label: str


class SwapRecord(TypedDict):
    """Among the `n` texts that a swap alters. The share is `None` if there are none."""

    model: str
    swap: str
    direction: str | None
    label: str | None
    n: int
    changed: int
    estimate: float | None
    low: float | None
    high: float | None


class SwapExampleRecord(TextKeys):
    """A text whose prediction a swap changes."""

    model: str
    swap: str
    direction: str
    prediction: str
    swapped_prediction: str
    swapped_text: str
    swapped_text_pair: str | None


class PromptPartRecord(TypedDict):
    """A line of a prompt. `change` is the accuracy without it, less that with it."""

    model: str
    line: int  # from 1, through all messages
    role: str | None
    text: str
    n: int
    change: float
    low: float
    high: float
    fixed: int
    broken: int
    p_value: float


class LabelBiasRecord(Share):
    """`estimate` is the share of texts that get this prediction, less the share that have it as their gold label."""

    model: str
    label: str
    n: int
    predicted: float
    labelled: float
    p_value: float


class PositionBiasRecord(Share):
    """The share of answers that name the label at one place of the prompt's list, when each label stands there once."""

    model: str
    position: int  # from 1
    positions: int
    n: int
    p_value: float


class FindingRecord(TypedDict):
    kind: str
    model: str | None
    text: str
    count: int  # the texts or rows that it concerns
    n: int  # of so many
    evidence: str  # an anchor in the report
    advice: str
    command: str  # in which `{output}` stands for the diagnosis's folder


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
    regressions: list[RegressionRecord]
    group_gaps: list[GapRecord]
    training_rows: list[TrainingRowRecord]
    label_issues: list[LabelIssueRecord]
    duplicates: list[DuplicateRecord]
    swaps: list[SwapRecord]
    swap_examples: list[SwapExampleRecord]
    prompt_parts: list[PromptPartRecord]
    label_bias: list[LabelBiasRecord]
    position_bias: list[PositionBiasRecord]
    summary: list[str]
    finding_details: list[FindingRecord]
    findings: list[str]


def empty_results(header: ResultsHeader) -> DiagnosisResults:
    return cast(DiagnosisResults, {key: header.get(key, []) for key in DiagnosisResults.__annotations__})
