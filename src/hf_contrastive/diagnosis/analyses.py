"""The records that need no further pass of a model: accuracy, errors, groups, and differences between models."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from hf_contrastive.data.table import DataRow
from hf_contrastive.diagnosis.cues import KEYS, Cues, strongest, word_shares
from hf_contrastive.diagnosis.outcomes import Mistake, Outcomes
from hf_contrastive.diagnosis.rates import paired, rate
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


def accuracy(outcomes: Outcomes) -> Iterator[AccuracyRecord]:
    for keys, texts in _subsets(outcomes):
        is_right = [outcomes.is_right(text, keys["label"]) for text in texts]
        yield {"model": outcomes.name, **keys, "n": len(texts), **rate(is_right)}


def confusions(outcomes: Outcomes) -> Iterator[ConfusionRecord]:
    counts: Counter[tuple[str, str]] = Counter()
    for text, answer in outcomes.answers.items():
        counts.update(zip(outcomes.gold_sides(text), outcomes.sides(answer), strict=True))
    for (label, prediction), count in counts.most_common():
        yield {"model": outcomes.name, "label": label, "prediction": prediction, "n": count}


def errors(outcomes: Outcomes, doubted: Collection[tuple[int, str]]) -> Iterator[ErrorRecord]:
    """`doubted` has each text whose label is in doubt, with the side that is."""
    words = {
        mistake: dict.fromkeys(explanation["words"][i] for i in strongest(word_shares(explanation).shares))
        for mistake, explanation in outcomes.explained(outcomes.mistakes, KEYS)
    }
    for mistake in outcomes.mistakes:
        row = outcomes.rows[mistake.text]
        yield {
            "model": outcomes.name,
            **text_keys(mistake.text, row, mistake.label),
            "text": row["text"],
            "text_pair": row.get("text_pair"),
            "prediction": mistake.prediction,
            "probability": mistake.probability,
            "words": " ".join(words[mistake]),
            "label_in_doubt": (mistake.text, mistake.label) in doubted,
        }


def group_cues(cues: Cues) -> Iterator[GroupCueRecord]:
    for group in sorted({row["group"] for row in cues.outcomes.rows} - {None}):
        for cue, ranking in cues.ranked(CUES_OF_A_GROUP, group):
            yield {"model": cues.outcomes.name, "group": group, "word": cue.word, "label": cue.label, **ranking}


def comparison(first: Outcomes, other: Outcomes) -> Iterator[ComparisonRecord]:
    for keys, texts in _subsets(first):
        before, after = ([outcomes.is_right(text, keys["label"]) for text in texts] for outcomes in (first, other))
        yield {"model": other.name, "baseline": first.name, **keys, **paired(before, after)}


def changes(first: Outcomes, other: Outcomes) -> Iterator[ChangeRecord]:
    """The errors that the other model fixed or newly makes, with the most confident first."""
    for change, wrong, right in (("fixed", first, other), ("broken", other, first)):
        for mistake in wrong.mistakes:
            if right.is_right(mistake.text, mistake.label):
                yield {
                    "model": other.name,
                    "baseline": first.name,
                    "change": change,
                    **text_keys(mistake.text, first.rows[mistake.text], mistake.label),
                    "error": mistake.prediction,
                }


def mistake_of(change: ChangeRecord) -> Mistake:
    return Mistake(change["index"], change["label"], change["error"])


def text_keys(text: int, row: DataRow, label: str) -> TextKeys:
    return {"index": text, "row": row["row"], "group": row["group"], "label": label}


def _subsets(outcomes: Outcomes) -> list[tuple[Subset, list[int]]]:
    """The texts of each group and gold side, where `None` stands for all."""
    texts = defaultdict(list)
    for text in outcomes.answers:
        for group in {None, outcomes.rows[text]["group"]}:
            for label in (None, *outcomes.gold_sides(text)):
                texts[group, label].append(text)
    order = sorted(texts, key=lambda key: [(name is not None, name) for name in key])
    return [({"group": group, "label": label}, texts[group, label]) for group, label in order]
