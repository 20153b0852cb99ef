"""Putting a cue to the model: deleting it from the texts that have it, and adding it to others."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from hf_contrastive.data.labelled import texts_of
from hf_contrastive.diagnosis.cues import KEYS, Cue
from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.rates import Record, rate
from hf_contrastive.diagnosis.subject import Subject
from hf_contrastive.text.phrases import Phrase, Phrases, with_word, without
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import split_words

SHORTCUT, SWAYS, UNCLEAR = "shortcut", "sways", "no clear effect"
FEWEST_FIXED = 5  # among thousands of candidates, some word will be in a few errors by chance

Places = dict[int, list[Span]]  # by text


def places_of(cues: Iterable[Cue], outcomes: Outcomes) -> dict[Phrase, Places]:
    phrases, found = Phrases(cue.phrase for cue in cues), defaultdict[Phrase, Places](dict)
    for text in outcomes.predictions:
        for phrase, span in phrases.inside(texts_of(outcomes.rows[text])):
            found[phrase].setdefault(text, []).append(span)
    return found


class Trials:
    """Every model and cue gets the same draws, so their figures can be compared."""

    def __init__(self, subject: Subject, outcomes: Outcomes, size: int) -> None:
        self.subject, self.outcomes, self.size = subject, outcomes, size
        self._hosts: dict[int, list[Span]] = {}  # the texts that cues are added to, with the words that the model read
        vocabulary = set()
        for text, found in outcomes.explanations(self._drawn(outcomes.predictions), KEYS):
            words = zip(found["segments"], found["offsets"], found["scores"]["contrastive"], strict=True)
            self._hosts[text] = [Span(segment, *ends) for segment, ends, score in words if score is not None]
            vocabulary.update(found["words"])
        self._vocabulary = sorted(vocabulary)

    def of(self, cue: Cue, places: Places) -> Record:
        outcomes = self.outcomes
        wrong = [text for text in places if not outcomes.is_right(text) and outcomes.predictions[text] == cue.label]
        drawn = self._drawn(wrong)
        fixed = self._right_without({text: places[text] for text in drawn})
        by_chance = self._right_without({text: self._other_words(text, places[text]) for text in drawn})
        changed = self._changed_by(dict.fromkeys(self._hosts, cue.word), cue.segment, places)
        words = {text: self._random_words(text, len(cue.phrase)) for text in self._hosts}
        record = {
            "in_texts": len(places),
            **self._with_and_without("predicted", lambda text: outcomes.predictions[text] == cue.label, places),
            **self._with_and_without("labelled", lambda text: outcomes.rows[text]["label"] == cue.label, places),
            "in_errors": len(wrong),
            **rate(fixed, "fixed"),
            **rate(by_chance, "fixed_by_random"),
            "added_to": len(changed),
            **rate(changed, "changed"),
            **rate(self._changed_by(words, cue.segment, places), "changed_by_random"),
        }
        return {"verdict": _verdict(record, sum(fixed)), **record}

    def _with_and_without(self, name: str, holds: Callable[[int], bool], places: Places) -> Record:
        others = [holds(text) for text in self.outcomes.predictions if text not in places]
        return {**rate(list(map(holds, places)), name), f"{name}_elsewhere": fmean(others) if others else None}

    def _drawn(self, texts: Iterable[int]) -> list[int]:
        listed = sorted(texts)
        return sorted(random.Random(0).sample(listed, min(self.size, len(listed))))

    def _random_words(self, text: int, count: int) -> str:
        return " ".join(random.Random(f"words {text}").choices(self._vocabulary, k=count))

    def _right_without(self, places: Places) -> list[bool]:
        rows = self.outcomes.rows
        found = self.subject.predictions([without(texts_of(rows[text]), spans) for text, spans in places.items()])
        return [label == rows[text]["label"] for text, label in zip(places, found, strict=True) if label]

    def _other_words(self, text: int, places: Sequence[Span]) -> list[Span]:
        """As many as the cue has in this text, or all that there are."""
        words = split_words(texts_of(self.outcomes.rows[text]))
        taken = {number for span in places for number in words.starting_in(span)}
        others = [word for number, word in enumerate(words) if number not in taken]
        return random.Random(text).sample(others, min(len(taken), len(others)))

    def _changed_by(self, words: dict[int, str], segment: int, skipped: Places) -> list[bool]:
        """The `skipped` texts are run too, so that cues of one length share the run with random words."""
        inputs = []
        for text, word in sorted(words.items()):
            texts, seen = texts_of(self.outcomes.rows[text]), self._hosts[text]
            place = random.Random(text).choice([span for span in seen if span.segment == segment] or [Span(0, 0, 0)])
            texts[place.segment] = with_word(texts[place.segment], place.start, word)
            inputs.append(texts)
        found = zip(sorted(words), self.subject.predictions(inputs), strict=True)
        return [label != self.outcomes.predictions[text] for text, label in found if label and text not in skipped]


def _verdict(record: Record, fixed: int) -> str:
    def exceeds(first: str, second: str) -> bool:
        return (record[f"{first}_low"] or 0) > (record[f"{second}_high"] or 1)

    if not exceeds("changed", "changed_by_random"):
        return UNCLEAR
    # Not whether deleting it gains accuracy: a model that reads nothing else would lose as many texts as it wins.
    believed, true = (record[name] - record[f"{name}_elsewhere"] for name in ("predicted", "labelled"))
    is_overrated = exceeds("predicted", "labelled") and believed > 2 * true
    return SHORTCUT if is_overrated and fixed >= FEWEST_FIXED and exceeds("fixed", "fixed_by_random") else SWAYS
