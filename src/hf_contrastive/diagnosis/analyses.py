"""The records that need no further pass of a model: accuracy, errors, groups, and differences between models."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean

from hf_contrastive.diagnosis.cues import Cues
from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.rates import chance_accuracy, paired, rate
from hf_contrastive.diagnosis.records import (
    AccuracyRecord,
    ChangeRecord,
    ComparisonRecord,
    ConfusionRecord,
    ErrorRecord,
    GroupCueRecord,
    Subset,
    TextKeys,
)

CUES_OF_A_GROUP = 5
LEAST_SURE = 0.75  # of a model that is never sure, no error casts doubt on a label


def accuracy(outcomes: Outcomes) -> Iterator[AccuracyRecord]:
    for keys, texts in _subsets(outcomes):
        yield {"model": outcomes.name, **keys, "n": len(texts), **rate(list(map(outcomes.is_right, texts)))}


def confusions(outcomes: Outcomes) -> Iterator[ConfusionRecord]:
    counts = Counter((outcomes.rows[text]["label"], label) for text, label in outcomes.predictions.items())
    for (label, prediction), count in counts.most_common():
        yield {"model": outcomes.name, "label": label, "prediction": prediction, "n": count}


def errors(cues: Cues, everyone: Sequence[Outcomes], misled: Collection[int]) -> Iterator[ErrorRecord]:
    """A label is in doubt if the model is as sure as it is on average when right, and no other model disagrees.

    That is the threshold of confident learning (Northcutt et al. 2021), taken over the correct texts. The `misled`
    errors hold a shortcut, which is explanation enough.
    """
    outcomes, confidences = cues.outcomes, defaultdict(list)
    for text, label in outcomes.predictions.items():
        if outcomes.is_right(text):
            confidences[label].append(outcomes.probabilities[text] or 0)
    thresholds = {label: fmean(values) for label, values in confidences.items()}
    is_guessing = chance_accuracy(confusions(outcomes)) is not None
    for text in outcomes.errors:
        row, label, probability = outcomes.rows[text], outcomes.predictions[text], outcomes.probabilities[text]
        is_sure = probability is not None and probability >= max(thresholds.get(label, 1), LEAST_SURE)
        agreed = all(other.predictions[text] == label for other in everyone)
        yield {
            "model": outcomes.name,
            **_about(text, outcomes),
            "text": row["text"],
            "text_pair": row.get("text_pair"),
            "prediction": label,
            "probability": probability,
            "words": " ".join(cues.strongest[text]),
            "label_in_doubt": is_sure and agreed and text not in misled and not is_guessing,
        }


def group_cues(cues: Cues) -> Iterator[GroupCueRecord]:
    for group in sorted({row["group"] for row in cues.outcomes.rows} - {None}):
        for cue, ranking in cues.ranked(CUES_OF_A_GROUP, group):
            yield {"model": cues.outcomes.name, "group": group, "word": cue.word, "label": cue.label, **ranking}


def comparison(first: Outcomes, other: Outcomes) -> Iterator[ComparisonRecord]:
    for keys, texts in _subsets(first):
        before, after = (list(map(outcomes.is_right, texts)) for outcomes in (first, other))
        yield {"model": other.name, "baseline": first.name, **keys, **paired(before, after)}


def changes(first: Outcomes, other: Outcomes) -> Iterator[ChangeRecord]:
    """The texts that the other model fixed or broke, with the most confident error first."""
    for change, wrong, right in (("fixed", first, other), ("broken", other, first)):
        for text in filter(right.is_right, wrong.errors):
            yield {
                "model": other.name,
                "baseline": first.name,
                "change": change,
                **_about(text, first),
                "error": wrong.predictions[text],
            }


def _about(text: int, outcomes: Outcomes) -> TextKeys:
    row = outcomes.rows[text]
    return {"index": text, "row": row["row"], "group": row["group"], "label": row["label"]}


def _subsets(outcomes: Outcomes) -> list[tuple[Subset, list[int]]]:
    """The texts of each group and gold label, where `None` stands for all."""
    texts = defaultdict(list)
    for text in outcomes.predictions:
        row = outcomes.rows[text]
        for key in {(group, label) for group in (None, row["group"]) for label in (None, row["label"])}:
            texts[key].append(text)
    order = sorted(texts, key=lambda key: [(name is not None, name) for name in key])
    return [({"group": group, "label": label}, texts[group, label]) for group, label in order]
