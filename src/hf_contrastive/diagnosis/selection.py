"""Which labels and errors a report shows, so that its size does not grow with the number of texts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from hf_contrastive.data.labelled import Rows
from hf_contrastive.diagnosis.cards import words_shown
from hf_contrastive.diagnosis.records import ConfusionRecord, ErrorRecord

MOST_LABELS = 30  # in a table
MOST_ERRORS, MOST_WORDS = 1500, 120_000  # behind the confusion matrices, of all models together
MOST_PAIRS = 300  # of labels; each shows at least one error, and that many cards fit in `MOST_WORDS`

ErrorsByPair = dict[tuple[str, str], list[int]]  # by gold label and prediction, the texts


def shown_labels(labels: Sequence[str], confusions: Sequence[ConfusionRecord]) -> list[str]:
    """Those with the most errors, in the dataset's order."""
    errors: Counter[str] = Counter()
    for record in confusions:
        pair = record["label"], record["prediction"]
        errors.update(dict.fromkeys(pair, record["n"] if pair[0] != pair[1] else 0))
    chosen = {label for label, _ in errors.most_common(MOST_LABELS)}
    return [label for label in dict.fromkeys([*labels, *errors]) if label in chosen]


def commonest_pairs(errors: Sequence[ErrorRecord], models: int) -> ErrorsByPair:
    """One model's share of the pairs, the commonest first."""
    pairs = defaultdict(list)
    for error in errors:
        pairs[error["label"], error["prediction"]].append(error["index"])
    return dict(sorted(pairs.items(), key=lambda item: -len(item[1]))[: MOST_PAIRS // models])


def shown_errors(pairs: ErrorsByPair, rows: Rows, models: int) -> set[int]:
    """Each pair's most confident error, then each one's second, and so on while one model's share has room."""
    words_left = MOST_WORDS // models
    chosen: set[int] = set()
    for turn, texts in enumerate(zip_longest(*pairs.values())):
        for text in (text for text in texts if text is not None):
            words_left -= words_shown(rows[text])
            if turn and (words_left < 0 or len(chosen) >= MOST_ERRORS // models):
                return chosen
            chosen.add(text)
    return chosen
