"""Labels in doubt: those against which the odds are long, or where no odds are long, those that cleanlab flags.

As the probabilities are calibrated, long odds are rare where labels are right. Confident learning alone would take
every confident error of a weak classifier for a wrong label.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from cleanlab.filter import find_label_issues
from scipy import sparse
from scipy.special import logit

from hf_contrastive.data.label_sets import Answer, as_cell, in_order
from hf_contrastive.data.table import DataRow
from hf_contrastive.diagnosis import out_of_fold
from hf_contrastive.diagnosis.data import TEST, Splits
from hf_contrastive.diagnosis.duplicates import row_keys, text_key
from hf_contrastive.diagnosis.out_of_fold import FloatArray, IntArray
from hf_contrastive.diagnosis.outcomes import MultiLabelOutcomes, Outcomes
from hf_contrastive.diagnosis.records import LabelIssueRecord
from hf_contrastive.text.labels import negated

ODDS, CAPPED_ODDS = 10, 3  # of the suggested label against the row's own
ALIKE = 2.3  # the upper quartile of log-odds over the lower one; with clean labels it is about 3
FEWEST_TEXTS = 10  # of a label
MOST_LABELS = 100  # the commonest are examined
SUREST = 1e-4  # a model's probability is kept so far from 0 and 1

Suggestions = dict[tuple[str, int], tuple[Answer, float]]  # by split and index, a row's likelier label and its score


class Assessment(NamedTuple):
    """Of a row's label, or in multi-label data of one of its sides."""

    split: str
    number: int
    side: str
    suggested: str  # the likeliest
    score: float  # one less the probability of the row's own
    is_doubted: bool


class _Row(NamedTuple):
    split: str
    number: int
    cells: DataRow
    key: str


class _Task(NamedTuple):
    """What one linear model learns: all labels, or in multi-label data the two sides of one."""

    label: str | None  # that one
    names: list[str]  # of the classes that have enough texts
    rows: list[_Row]  # of those classes
    features: sparse.csr_matrix
    classes: IntArray


def can_assess(splits: Splits) -> bool:
    answers = [row["label"] for rows in splits.rows.values() for row in rows]
    if isinstance(answers[0], str):
        return sum(count >= FEWEST_TEXTS for count in Counter(answers).values()) > 1
    return any(FEWEST_TEXTS <= count <= len(answers) - FEWEST_TEXTS for count in Counter(chain(*answers)).values())


def assessments(splits: Splits, everyone: Sequence[Outcomes] = ()) -> Iterator[Assessment]:
    """For the rows whose label has enough texts. The models have a say on test rows, which they never saw."""
    for task in _tasks(splits):
        if task.label is None:
            opinions = [_choices(task.rows, outcomes) for outcomes in everyone]
        else:
            opinions = [_log_odds(task.rows, x, task.label) for x in everyone if isinstance(x, MultiLabelOutcomes)]
        yield from _assessed(task, opinions)


def surprises(splits: Splits) -> Iterator[tuple[str, int, float]]:
    """Only the side, number and score of each assessment, by words alone."""
    for task in _tasks(splits):
        (table,) = out_of_fold.probabilities(task.features, task.classes, [row.key for row in task.rows])
        for row, own, probabilities in zip(task.rows, task.classes, table, strict=True):
            yield task.names[own], row.number, 1 - probabilities[own]


def suggestions(doubts: Sequence[Assessment], splits: Splits) -> Suggestions:
    """The most doubtful row first."""
    by_row: Suggestions = {}
    for doubt in sorted(doubts, key=lambda doubt: -doubt.score):
        place = doubt.split, doubt.number
        label, score = by_row.get(place, (splits.rows[doubt.split][doubt.number]["label"], doubt.score))
        if isinstance(label, str):
            label = doubt.suggested
        else:
            label = in_order(
                {*label, doubt.suggested}.difference([doubt.side]).intersection(splits.labels), splits.labels
            )
        by_row[place] = label, score
    return by_row


def issue_records(by_row: Suggestions, splits: Splits) -> list[LabelIssueRecord]:
    return [
        {**row_keys(split, number, splits.rows[split][number]), "suggested": as_cell(label), "score": score}
        for (split, number), (label, score) in by_row.items()
    ]


def _tasks(splits: Splits) -> Iterator[_Task]:
    if not can_assess(splits):
        return
    rows = [_Row(split, i, x, text_key(x)) for split, listed in splits.rows.items() for i, x in enumerate(listed)]
    features, answers = out_of_fold.features_of([row.cells for row in rows]), [row.cells["label"] for row in rows]
    commonest = [(None, 0)] if isinstance(answers[0], str) else Counter(chain(*answers)).most_common(MOST_LABELS)
    for label, _ in commonest:
        sides = answers if label is None else [label if label in answer else negated(label) for answer in answers]
        # A text counts once, so that each of a label's texts can be in another fold.
        texts = Counter({row.key: side for row, side in zip(rows, sides, strict=True)}.values())
        names = sorted(side for side, count in texts.most_common(MOST_LABELS) if count >= FEWEST_TEXTS)
        if len(names) > 1:
            numbers = {name: number for number, name in enumerate(names)}
            kept = [place for place, side in enumerate(sides) if side in numbers]
            classes = np.array([numbers[sides[place]] for place in kept])
            yield _Task(label, names, [rows[place] for place in kept], features[kept], classes)


def _assessed(task: _Task, opinions: Sequence[FloatArray]) -> Iterator[Assessment]:
    _, names, rows, features, classes = task
    is_test = np.array([row.split == TEST for row in rows], dtype=float)  # its labels may be spread otherwise
    by_words, table = out_of_fold.probabilities(
        features, classes, [row.key for row in rows], np.column_stack([is_test, *opinions])
    )
    own = table[np.arange(len(rows)), classes]
    sizes, likeliest = np.bincount(classes), table.argmax(1)
    is_flagged = find_label_issues(classes, table, n_jobs=1) & _is_capped(by_words / sizes)[likeliest]
    # That a label is rare is no evidence against it, so the odds must also be long if both were as common.
    lead = table.max(1) * np.minimum(sizes[classes] / sizes[likeliest], 1)
    is_doubted = lead >= np.where(is_flagged, CAPPED_ODDS, ODDS) * own
    usable = {(row.split, side) for row, side in zip(rows, classes, strict=True)}  # a correction can name only these
    is_doubted &= [(row.split, best) in usable for row, best in zip(rows, likeliest, strict=True)]
    for row, side, best, probability, flag in zip(
        rows, classes, likeliest, own.tolist(), is_doubted.tolist(), strict=True
    ):
        yield Assessment(row.split, row.number, names[side], names[best], 1 - probability, flag)


def _is_capped(table: FloatArray) -> np.ndarray:
    """For each class. Many wrong labels cap its odds, which shows as odds that are fair for most rows, and much alike.

    It is judged by words alone, as the opinion of a model that is always sure would look the same.
    """
    *_, second, first = np.sort(table).T
    is_capped, likeliest = np.zeros(table.shape[1], bool), table.argmax(1)
    for number in np.unique(likeliest):
        low, high = np.quantile((first / second)[likeliest == number], [0.25, 0.75])
        is_capped[number] = low >= 2 and high <= low**ALIKE
    return is_capped


def _choices(rows: Sequence[_Row], outcomes: Outcomes) -> FloatArray:
    """[rows, 2 * labels]: which label the model chose, and how sure it was."""
    chosen = Counter(outcomes.predictions.values()).most_common(MOST_LABELS)
    columns = {label: 2 * number for number, (label, _) in enumerate(chosen)}
    table = np.zeros((len(rows), 2 * len(columns)))
    for place, row in enumerate(rows):
        if row.split == TEST and (column := columns.get(outcomes.predictions.get(row.number, ""))) is not None:
            table[place, column : column + 2] = 1, _bounded_logit(outcomes.probabilities[row.number] or 0.5)
    return table


def _log_odds(rows: Sequence[_Row], outcomes: MultiLabelOutcomes, label: str) -> FloatArray:
    tables = (outcomes.label_probabilities[row.number] if row.split == TEST else None for row in rows)
    return np.array([_bounded_logit((table or {}).get(label, 0.5)) for table in tables])


def _bounded_logit(probability: float) -> float:
    return float(logit(min(max(probability, SUREST), 1 - SUREST)))
