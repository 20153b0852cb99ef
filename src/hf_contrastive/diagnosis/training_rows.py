"""From an error to the training rows that may have taught it.

The model says which of the error's words favour the wrong label. The rows are those with that label in which these
words weigh most. A word counts for more the fewer of those rows have it, as it then points at a few. It counts for
less the more rows with other labels have it, as it then cannot have taught this one. A row counts by how little the
other training rows predict its label, as one that they do predict teaches next to nothing (Pruthi et al. 2020). No
model is run, so this serves any classifier.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from hf_contrastive.diagnosis import terms
from hf_contrastive.diagnosis.cues import KEYS, word_shares
from hf_contrastive.diagnosis.data import TRAIN, Splits
from hf_contrastive.diagnosis.duplicates import text_key
from hf_contrastive.diagnosis.label_issues import surprises
from hf_contrastive.diagnosis.outcomes import Mistake, Outcomes
from hf_contrastive.diagnosis.records import TrainingRowRecord
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.labels import negated

ROWS_OF_AN_ERROR = 5
WORDS_OF_A_ROW = 3
WEAKEST = 0.2  # of the strongest word's relevance
# BM25's usual constants: how soon repeats of a word stop counting, and how much a row's length counts against it.
SATURATION, LENGTH_WEIGHT = 1.2, 0.75


class TrainingIndex:
    def __init__(self, splits: Splits) -> None:
        """Of copies with one label only the first counts, or they would fill all of an error's places."""
        rows = splits.rows[TRAIN]
        firsts = {(text_key(row), row["label"]): number for number, row in reversed(list(enumerate(rows)))}
        self._numbers = sorted(firsts.values())
        self.rows = [rows[number] for number in self._numbers]
        # The model never saw the test rows, so they have no say. The rows of a label too rare to assess count alike.
        self._surprises: defaultdict[str, np.ndarray] = defaultdict(lambda: np.ones(len(firsts)))
        for side, number, surprise in surprises(replace(splits, rows={TRAIN: self.rows})):
            self._surprises[side][number] = surprise
        weights = terms.counts(self.rows, terms.stems_and_words)
        lengths = np.asarray(weights.sum(1)).ravel()
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / lengths.mean())
        weights.data /= weights.data + np.repeat(damping, np.diff(weights.indptr))
        self._weights: sparse.csc_matrix = weights.tocsc()
        by_label = defaultdict(list)
        for number, row in enumerate(self.rows):
            for label in [row["label"]] if isinstance(row["label"], str) else row["label"]:
                by_label[label].append(number)
        self._by_label = {label: np.array(numbers) for label, numbers in by_label.items()}

    def records(self, outcomes: Outcomes) -> list[TrainingRowRecord]:
        """In the order of the model's mistakes."""
        by_mistake = {
            mistake: list(self._ranked(outcomes, mistake, explanation))
            for mistake, explanation in outcomes.explained(outcomes.mistakes, KEYS)
        }
        return [record for mistake in outcomes.mistakes for record in by_mistake.get(mistake, ())]

    def _taught_as(self, mistake: Mistake) -> np.ndarray:
        """The numbers of the rows that have its wrong side. For "not X", those are the rows without X."""
        none = np.zeros(0, int)
        if isinstance(self.rows[0]["label"], tuple) and mistake.prediction == negated(mistake.label):
            return np.delete(np.arange(len(self.rows)), self._by_label.get(mistake.label, none))
        return self._by_label.get(mistake.prediction, none)

    def _ranked(self, outcomes: Outcomes, mistake: Mistake, explanation: Explanation) -> Iterator[TrainingRowRecord]:
        members = self._taught_as(mistake)
        if not (len(members) and (query := _query(explanation))):
            return
        words, shares = zip(*query, strict=True)
        columns = terms.hashed([term] for term in terms.stems_and_words(words)).indices
        in_all_rows = self._weights[:, columns]
        weights = in_all_rows.tocsr()[members]
        holders = weights.getnnz(axis=0)
        rarity = np.log((len(members) + 1) / (holders + 0.5))
        purity = holders / (in_all_rows.getnnz(axis=0) + 1)
        word_weights = np.tile(shares, 2) * rarity**2 * purity
        scores = (weights @ word_weights) * self._surprises[mistake.prediction][members] ** 2
        best = np.argpartition(-scores, min(ROWS_OF_AN_ERROR, len(scores)) - 1)[:ROWS_OF_AN_ERROR]
        for rank, place in enumerate(sorted(best[scores[best] > 0], key=lambda i: (-scores[i], i)), 1):
            parts = (weights[place].toarray()[0] * word_weights).reshape(2, -1).sum(0)
            yield {
                "model": outcomes.name,
                "index": mistake.text,
                "row": outcomes.rows[mistake.text]["row"],
                "train_index": self._numbers[members[place]],
                "train_row": self.rows[members[place]]["row"],
                "rank": rank,
                "label": mistake.prediction,
                "score": float(scores[place]),
                "words": " ".join(words[i] for i in np.argsort(-parts)[:WORDS_OF_A_ROW] if parts[i] > 0),
            }


def _query(explanation: Explanation) -> Sequence[tuple[str, float]]:
    """The words that most favour the wrong label, each with its share of the relevance.

    Rarity counts for so much that a word that hardly matters to the model would choose the rows.
    """
    words, _, shares = word_shares(explanation)
    totals: defaultdict[str, float] = defaultdict(float)
    for word, share in zip(words, shares, strict=True):
        totals[word] += share
    least = max(WEAKEST * max(totals.values(), default=0), 0)
    return [(word, share) for word, share in totals.items() if share > least and _is_word(word)]


def _is_word(word: str) -> bool:
    """No punctuation or initial. One Chinese character is a word."""
    return len(word.encode()) > 1 and any(map(str.isalnum, word))
