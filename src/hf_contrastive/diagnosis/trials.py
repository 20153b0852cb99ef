"""Testing a cue on the model, by deleting it from the texts that contain it, and adding it to others."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from hf_contrastive.data.labelled import texts_of
from hf_contrastive.diagnosis.cues import KEYS, Cue
from hf_contrastive.diagnosis.outcomes import Mistake, Outcomes
from hf_contrastive.diagnosis.rates import measured_share
from hf_contrastive.diagnosis.records import CueMeasures
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.text.phrases import Phrase, Phrases, with_word, without
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import split_words

SHORTCUT, SWAYS, UNCLEAR = "shortcut", "sways", "no clear effect"
FEWEST_FIXED = 5  # among thousands of candidates, some word will be in a few errors by chance

Places = dict[int, list[Span]]  # by text


def places_of(cues: Iterable[Cue], outcomes: Outcomes) -> dict[Phrase, Places]:
    phrases = Phrases(cue.phrase for cue in cues)
    places: defaultdict[Phrase, Places] = defaultdict(dict)
    for text in outcomes.predictions:
        for phrase, span in phrases.inside(texts_of(outcomes.rows[text])):
            places[phrase].setdefault(text, []).append(span)
    return places


def mistakes_with(cue: Cue, places: Places, outcomes: Outcomes) -> list[Mistake]:
    """Those in texts that contain the cue, and that end in its label. The most confident come first."""
    return [mistake for mistake in outcomes.mistakes if mistake.text in places and mistake.prediction == cue.label]


def drawn_texts(texts: Iterable[int], size: int) -> list[int]:
    listed = sorted(texts)
    return sorted(random.Random(0).sample(listed, min(size, len(listed))))


class Trials:
    """Every model and cue gets the same draws, so their measures can be compared."""

    def __init__(self, model: CachedModel, outcomes: Outcomes, size: int) -> None:
        self.model = model
        self.outcomes = outcomes
        self.size = size
        self._hosts: dict[int, list[Span]] = {}  # the texts that cues are added to, with the words that the model read
        vocabulary = set()
        for text, explanation in outcomes.explanations(drawn_texts(outcomes.predictions, size), KEYS):
            words = zip(explanation.segments, explanation.offsets, explanation["scores"]["contrastive"], strict=True)
            self._hosts[text] = [Span(segment, *ends) for segment, ends, score in words if score is not None]
            vocabulary.update(explanation.words)
        self._vocabulary = sorted(vocabulary)

    def of(self, cue: Cue, places: Places) -> tuple[CueMeasures, int]:
        """The measures of a cue that stands at these places, and the number of errors that deleting it corrected."""
        outcomes = self.outcomes
        wrong = {mistake.text: mistake for mistake in mistakes_with(cue, places, outcomes)}
        drawn = [wrong[text] for text in drawn_texts(wrong, self.size)]
        fixed = self._right_without({mistake: places[mistake.text] for mistake in drawn})
        fixed_by_random = self._right_without({x: self._other_words(x.text, places[x.text]) for x in drawn})
        changed = self._changed_by(dict.fromkeys(self._hosts, cue.word), cue.segment, places)
        random_words = {text: self._random_words(text, len(cue.phrase)) for text in self._hosts}
        changed_by_random = self._changed_by(random_words, cue.segment, places)
        is_predicted = {text: cue.label in outcomes.sides(answer) for text, answer in outcomes.answers.items()}
        is_labelled = {text: cue.label in outcomes.gold_sides(text) for text in outcomes.predictions}
        shares = {
            "predicted": measured_share([is_predicted[text] for text in places]),
            "labelled": measured_share([is_labelled[text] for text in places]),
            "fixed": measured_share(fixed),
            "fixed_by_random": measured_share(fixed_by_random),
            "changed": measured_share(changed),
            "changed_by_random": measured_share(changed_by_random),
        }
        measures: CueMeasures = {
            "in_texts": len(places),
            "predicted": shares["predicted"].estimate,
            "predicted_low": shares["predicted"].low,
            "predicted_high": shares["predicted"].high,
            "predicted_elsewhere": _share_elsewhere(is_predicted, places),
            "labelled": shares["labelled"].estimate,
            "labelled_low": shares["labelled"].low,
            "labelled_high": shares["labelled"].high,
            "labelled_elsewhere": _share_elsewhere(is_labelled, places),
            "in_errors": len(wrong),
            "fixed": shares["fixed"].estimate,
            "fixed_low": shares["fixed"].low,
            "fixed_high": shares["fixed"].high,
            "fixed_by_random": shares["fixed_by_random"].estimate,
            "fixed_by_random_low": shares["fixed_by_random"].low,
            "fixed_by_random_high": shares["fixed_by_random"].high,
            "added_to": len(changed),
            "changed": shares["changed"].estimate,
            "changed_low": shares["changed"].low,
            "changed_high": shares["changed"].high,
            "changed_by_random": shares["changed_by_random"].estimate,
            "changed_by_random_low": shares["changed_by_random"].low,
            "changed_by_random_high": shares["changed_by_random"].high,
        }
        return measures, sum(fixed)

    def _random_words(self, text: int, count: int) -> str:
        return " ".join(random.Random(f"words {text}").choices(self._vocabulary, k=count))

    def _right_without(self, places: Mapping[Mistake, Sequence[Span]]) -> list[bool]:
        outcomes = self.outcomes
        inputs = [without(texts_of(outcomes.rows[mistake.text]), spans) for mistake, spans in places.items()]
        answers = zip(places, outcomes.ask(self.model, inputs), strict=True)
        return [mistake.label in outcomes.sides(answer) for mistake, answer in answers if answer is not None]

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
        answers = zip(sorted(words), self.outcomes.ask(self.model, inputs), strict=True)
        return [x != self.outcomes.answers[text] for text, x in answers if x is not None and text not in skipped]


def verdict(measures: CueMeasures, fixed_texts: int) -> str:
    if not _is_clearly_above(measures["changed_low"], measures["changed_by_random_high"]):
        return UNCLEAR
    # Not whether deleting it gains accuracy: a model that reads nothing else would lose as many texts as it wins.
    believed = (measures["predicted"] or 0) - (measures["predicted_elsewhere"] or 0)
    justified = (measures["labelled"] or 0) - (measures["labelled_elsewhere"] or 0)
    is_overrated = _is_clearly_above(measures["predicted_low"], measures["labelled_high"]) and believed > 2 * justified
    is_harmful = _is_clearly_above(measures["fixed_low"], measures["fixed_by_random_high"])
    return SHORTCUT if is_overrated and is_harmful and fixed_texts >= FEWEST_FIXED else SWAYS


def _is_clearly_above(low: float | None, other_high: float | None) -> bool:
    return low is not None and other_high is not None and low > other_high


def _share_elsewhere(outcomes: Mapping[int, bool], places: Places) -> float | None:
    others = [outcome for text, outcome in outcomes.items() if text not in places]
    return fmean(others) if others else None
