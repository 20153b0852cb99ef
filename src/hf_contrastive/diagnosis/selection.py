"""Which labels and errors a report shows, so that its size does not grow with the number of texts."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import zip_longest

from hf_contrastive.data.labelled import Rows
from hf_contrastive.diagnosis.cards import words_shown
from hf_contrastive.diagnosis.outcomes import Mistake
from hf_contrastive.diagnosis.records import ConfusionRecord

MOST_LABELS = 30  # in a table
MOST_ERRORS, MOST_WORDS = 1500, 120_000  # behind the confusion matrices, of all models together
MOST_PAIRS = 300  # of labels; each shows at least one error, and that many cards fit in `MOST_WORDS`
CHANGES_SHOWN = 20  # of the fixed texts, and of the broken ones
ROWS_SHOWN = 20  # of each list of rows, such as the doubtful ones of a split
EXAMPLES = 5  # of a cue

MistakesByPair = Mapping[tuple[str, str], Sequence[Mistake]]  # by gold label and prediction


def shown_labels(labels: Sequence[str], confusions: Sequence[ConfusionRecord], only: Collection[str] = ()) -> list[str]:
    """Those with the most errors, in the dataset's order. With `only`, no others."""
    errors: Counter[str] = Counter()
    for record in confusions:
        pair = record["label"], record["prediction"]
        errors.update({x: record["n"] if pair[0] != pair[1] else 0 for x in pair if x in only or not only})
    chosen = {label for label, _ in errors.most_common(MOST_LABELS)}
    return [label for label in dict.fromkeys([*labels, *errors]) if label in chosen]


def in_turns(pairs: MistakesByPair) -> Iterator[Mistake]:
    """Each pair's most confident error, then each one's second, and so on."""
    return (mistake for turn in zip_longest(*pairs.values()) for mistake in turn if mistake)


def shown_errors(pairs: MistakesByPair, rows: Rows, models: int) -> set[Mistake]:
    """One of each pair, and more while one model's share has room."""
    words_left = MOST_WORDS // models
    chosen: set[Mistake] = set()
    for mistake in in_turns(pairs):
        words_left -= words_shown(rows[mistake.text])
        if len(chosen) >= len(pairs) and (words_left < 0 or len(chosen) >= MOST_ERRORS // models):
            break
        chosen.add(mistake)
    return chosen
