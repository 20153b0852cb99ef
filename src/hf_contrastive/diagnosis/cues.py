"""Cues: words and short phrases that push toward wrong labels more than their role in correct texts explains.

A cue's weight in a text is its share of all the relevance for the prediction. Its `blame`, for one label, is its weight
in the errors that end in that label, less its weight in the correct texts times that label's odds of being an error.
So evidence that is followed by errors as often as any other comes to 0, however common it is.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.records import CueRanking
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.phrases import Phrase, Phrases, compared

LONGEST = 4  # words
STRONGEST = 5  # words of an error, one of which each of its candidates holds
CANDIDATES = 5000
FEWEST_ERRORS = 2
KEYS = ("words", "segments", "offsets", "scores")


class WordShares(NamedTuple):
    words: list[str]
    segments: list[int]
    shares: list[float]  # of each word, negative if it is against the prediction


@dataclass
class Cue:
    phrase: Phrase
    label: str
    word: str = ""  # as a text has it
    segment: int = 0  # 1 if that is in the second text of a pair
    errors: dict[int, float] = field(default_factory=dict)  # by text, its weight where it pushes to the label
    correct: Counter[str | None] = field(default_factory=Counter)  # how many such texts, by group and in all
    correct_weight: defaultdict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    ends: list[float] = field(default_factory=lambda: [0.0, 0.0])  # the weight of its first and last word in errors


class Cues:
    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes = outcomes
        self._cues = self._candidates()
        self._texts_with: Counter[Phrase] = Counter()
        self._weigh()
        whole = [cue for cue in self._cues.values() if len(cue.errors) >= FEWEST_ERRORS and self._is_whole(cue)]
        # Words that hardly occur without the rest of a phrase are spoken for by that phrase.
        parts = {(part, cue.label) for cue in whole for part in self._inseparable_parts(cue.phrase)}
        self._eligible = [cue for cue in whole if (cue.phrase, cue.label) not in parts]

    def ranked(self, count: int, group: str | None = None) -> list[tuple[Cue, CueRanking]]:
        """The most suspect, among all texts or those of a group, each with its `blame` and its numbers of texts."""
        outcomes = self.outcomes
        texts = {text for text in outcomes.predictions if group in (None, outcomes.rows[text]["group"])}
        odds = _odds_of_error(outcomes, texts)
        suspects = []
        for cue in self._eligible:
            wrong = [weight for text, weight in cue.errors.items() if text in texts]
            blame = sum(wrong) - cue.correct_weight[group] * odds.get(cue.label, 0)
            if len(wrong) >= FEWEST_ERRORS and blame > 0:
                suspects.append((blame, len(wrong), cue))
        chosen: list[tuple[Cue, CueRanking]] = []
        for blame, errors, cue in sorted(suspects, key=lambda suspect: -suspect[0]):
            if len(chosen) < count and not any(_repeats(cue, earlier) for earlier, _ in chosen):
                chosen.append((cue, {"blame": blame, "errors": errors, "correct": cue.correct[group]}))
        return chosen

    def _candidates(self) -> dict[tuple[Phrase, str], Cue]:
        weights: defaultdict[tuple[Phrase, str], float] = defaultdict(float)
        counts: Counter[tuple[Phrase, str]] = Counter()
        for text, explanation in self.outcomes.explanations(self.outcomes.errors, KEYS):
            words, segments, shares = word_shares(explanation)
            best = strongest(shares)
            text_weights = {
                (tuple(words[first:end]), self.outcomes.predictions[text]): sum(shares[first:end])
                for first, end in sorted({stretch for i in best for stretch in _around(i, segments)})
            }
            counts.update(text_weights.keys())
            for key, weight in text_weights.items():
                weights[key] += weight
        repeated = [key for key in weights if counts[key] >= FEWEST_ERRORS]
        return {key: Cue(*key) for key in sorted(repeated, key=lambda key: -weights[key])[:CANDIDATES]}

    def _weigh(self) -> None:
        wanted = [phrase for phrase, _ in self._cues]
        phrases = Phrases([*wanted, *(part for phrase in wanted for part in _parts(phrase))])
        for text, explanation in self.outcomes.explanations(self.outcomes.predictions, KEYS):
            words, segments, shares = word_shares(explanation)
            places: defaultdict[Phrase, list[range]] = defaultdict(list)
            for phrase, place in phrases.among(words, segments):
                places[phrase].append(place)
            self._texts_with.update(places.keys())
            for phrase, occurrences in places.items():
                cue = self._cues.get((phrase, self.outcomes.predictions[text]))
                if cue and (weight := sum(shares[i] for i in set().union(*occurrences))) > 0:
                    self._note(cue, text, weight)
                    if text in cue.errors:
                        cue.ends = [cue.ends[end] + sum(shares[place[end]] for place in occurrences) for end in (0, -1)]
                    if not cue.word:
                        cue.word, cue.segment = _as_written(explanation, occurrences[0]), segments[occurrences[0].start]

    def _note(self, cue: Cue, text: int, weight: float) -> None:
        if not self.outcomes.is_right(text):
            cue.errors[text] = weight
            return
        for group in {None, self.outcomes.rows[text]["group"]}:
            cue.correct[group] += 1
            cue.correct_weight[group] += weight

    def _is_whole(self, cue: Cue) -> bool:
        """Each end of a phrase must carry a fair part of it, or be a word that mostly comes in this phrase."""
        weight, texts = sum(cue.errors.values()), self._texts_with
        return len(cue.phrase) == 1 or all(
            cue.ends[end] >= weight / (2 * len(cue.phrase)) or 2 * texts[cue.phrase] > texts[cue.phrase[end],]
            for end in (0, -1)
        )

    def _inseparable_parts(self, phrase: Phrase) -> Iterator[Phrase]:
        return (part for part in _parts(phrase) if self._texts_with[phrase] >= 0.9 * self._texts_with[part])


def _odds_of_error(outcomes: Outcomes, texts: Collection[int]) -> dict[str, float]:
    """For each prediction. They stay well below a guess's, or a model that reads only a shortcut would excuse it."""
    predicted = Counter(outcomes.predictions[text] for text in texts)
    wrong = Counter(outcomes.predictions[text] for text in texts if not outcomes.is_right(text))
    gold = Counter(side for text in texts for side in outcomes.gold_sides(text))
    rates = {x: min(wrong[x] / count, 2 / 3 * (1 - gold[x] / len(texts))) for x, count in predicted.items()}
    return {label: rate / (1 - rate) for label, rate in rates.items()}


def strongest(shares: Sequence[float]) -> list[int]:
    """The numbers of the words that most favour the prediction."""
    return sorted((i for i, share in enumerate(shares) if share > 0), key=lambda i: -shares[i])[:STRONGEST]


def word_shares(explanation: Explanation) -> WordShares:
    scores = [score or 0.0 for score in explanation["scores"]["contrastive"]]
    total = sum(score for score in scores if score > 0) or 1.0
    return WordShares(list(map(compared, explanation["words"])), explanation["segments"], [x / total for x in scores])


def _around(word: int, segments: Sequence[int]) -> Iterator[tuple[int, int]]:
    for first in range(max(word - LONGEST + 1, 0), word + 1):
        for end in range(word + 1, min(first + LONGEST, len(segments)) + 1):
            if segments[first] == segments[end - 1]:
                yield first, end


def _parts(phrase: Phrase) -> Iterator[Phrase]:
    for length in range(1, len(phrase)):
        yield from (phrase[first : first + length] for first in range(len(phrase) - length + 1))


def _as_written(explanation: Explanation, place: range) -> str:
    words, offsets = explanation["words"], explanation["offsets"]
    return "".join(" " * (i > place.start and offsets[i][0] > offsets[i - 1][1]) + words[i] for i in place)


def _repeats(cue: Cue, earlier: Cue) -> bool:
    """Whether it shares a word with the earlier cue, and most of its errors."""
    is_akin = cue.label == earlier.label and not set(cue.phrase).isdisjoint(earlier.phrase)
    return is_akin and 2 * len(cue.errors.keys() & earlier.errors.keys()) > len(cue.errors)
