"""What one model answered for each text, and why.

An answer is made of *sides*. A single label is its own one side. A set of labels has a side for each label there is:
"X" or "not X". An explanation contrasts two sides.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from hf_contrastive.data.label_sets import Answer
from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.diagnosis.rates import Share, chance_accuracy, rate
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.cache import CachedExplanations
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.evaluation.requests import ExplanationRequest, request_for
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.labels import negated


class Mistake(NamedTuple):
    text: int
    label: str  # the gold side
    prediction: str
    probability: float | None = None


class Outcomes:
    """Each text is explained as the prediction rather than the gold label, or if that is right, its strongest rival.

    Texts are known by their place in `rows`, and labels by the dataset's names. The explanations stay on disk.

    Attributes:
        answers: by text.
        predictions: by text, the side of its answer that is explained. If any is wrong, it is the most confident such.
        probabilities: by text, that side's.
        mistakes: the wrong sides of all answers, the most confident first.
    """

    def __init__(self, model: CachedModel, method: str, rows: Rows) -> None:
        self.name = model.name
        self.rows = rows
        self.answers: dict[int, Answer] = {}
        self.predictions: dict[int, str] = {}
        self.probabilities: dict[int, float | None] = {}
        self._all = model.explanations(method, self._requests(model)).with_label_names(model.dataset_labels)
        explained, truncated = set(), 0
        for text, explanation in self._all.read(["target", "foil", "probabilities", "truncated"]):
            self.predictions[text] = explanation.target
            self.probabilities[text] = explanation.probabilities["target"]
            self.answers.setdefault(text, explanation.target)
            explained.add((text, explanation.foil, explanation.target))
            truncated += explanation.truncated
        self.predictions = dict(sorted(self.predictions.items()))  # a repeated text is read with its first copy
        self.answers = {text: self.answers[text] for text in self.predictions}
        self.model_record = model.record(truncated)
        mistakes = [mistake for text in self.predictions for mistake in self._mistakes_in(text)]
        self._again = [mistake for mistake in mistakes if mistake[:3] not in explained]
        self._against_gold = against_gold(model, method, rows, self._again)
        self.mistakes = sorted(mistakes, key=lambda mistake: -(mistake.probability or 0))
        self.failures = dict(self._all.failures)
        self.failures |= {self._again[index].text: reason for index, reason in self._against_gold.failures.items()}

    def ask(self, model: CachedModel, inputs: Sequence[Sequence[str]]) -> Sequence[Answer | None]:
        """The model's answers to other texts. `None` stands for one that it cannot read."""
        return model.predictions(inputs)

    def sides(self, answer: Answer) -> Sequence[str]:
        return [str(answer)]

    def gold_sides(self, text: int) -> Sequence[str]:
        return self.sides(self.rows[text]["label"])

    def leave_out(self, texts: Collection[int]) -> None:
        self.predictions = {text: label for text, label in self.predictions.items() if text not in texts}
        self.answers = {text: self.answers[text] for text in self.predictions}
        self.mistakes = [mistake for mistake in self.mistakes if mistake.text not in texts]

    def is_right(self, text: int, side: str | None = None) -> bool:
        """In the whole answer, or in one of its gold sides."""
        answer = self.answers[text]
        return answer == self.rows[text]["label"] if side is None else side in self.sides(answer)

    @property
    def errors(self) -> list[int]:
        """The texts with a mistake, the most confident first."""
        return list(dict.fromkeys(mistake.text for mistake in self.mistakes))

    @cached_property
    def chance(self) -> float:
        return chance_accuracy([self.rows[text]["label"] for text in self.answers], list(self.answers.values()))

    def accuracy(self) -> Share:
        return rate(list(map(self.is_right, self.answers)))

    @cached_property
    def beats_guessing(self) -> bool:
        return self.accuracy()["low"] > self.chance

    def explanations(
        self, texts: Collection[int], keys: Sequence[str] | None = None
    ) -> Iterator[tuple[int, Explanation]]:
        """Of each text's side in `predictions`."""
        wanted = set(texts)
        again = {
            index: mistake.text
            for index, mistake in enumerate(self._again)
            if mistake.text in wanted and mistake.prediction == self.predictions[mistake.text]
        }
        yield from self._all.read(keys, wanted.difference(again.values()))
        for index, explanation in self._against_gold.read(keys, again):
            yield again[index], explanation

    def explained(
        self, mistakes: Collection[Mistake], keys: Sequence[str] | None = None
    ) -> Iterator[tuple[Mistake, Explanation]]:
        wanted = set(mistakes)
        first = {mistake.text: mistake for mistake in wanted.difference(self._again)}
        for text, explanation in self._all.read(keys, first):
            yield first[text], explanation
        indices = {index for index, mistake in enumerate(self._again) if mistake in wanted}
        for index, explanation in self._against_gold.read(keys, indices):
            yield self._again[index], explanation

    def _requests(self, model: CachedModel) -> list[ExplanationRequest]:
        return [request_for(texts_of(row)) for row in self.rows]

    def _mistakes_in(self, text: int) -> list[Mistake]:
        label, prediction = self.rows[text]["label"], self.predictions[text]
        return [] if label == prediction else [Mistake(text, label, prediction, self.probabilities[text])]


class MultiLabelOutcomes(Outcomes):
    """A label is predicted if its probability is over 0.5. A text with no mistake is explained for its likeliest."""

    def __init__(self, model: CachedModel, method: str, rows: Rows) -> None:
        if not model.head.is_multi_label():
            raise InputError(
                f"The data is multi-label, and {model.name} gives each text one label. Pass a model whose config has "
                'the problem_type "multi_label_classification", as `train` makes from such data, or a function with '
                "multi_label=True."
            )
        self._labels = list(model.model_labels)
        self._sides: dict[Answer, list[str]] = {}
        self.label_probabilities = model.probabilities([texts_of(row) for row in rows])  # by text and label
        super().__init__(model, method, rows)

    def ask(self, model: CachedModel, inputs: Sequence[Sequence[str]]) -> Sequence[Answer | None]:
        return [None if row is None else _answer(row) for row in model.probabilities(inputs)]

    def sides(self, answer: Answer) -> Sequence[str]:
        if answer not in self._sides:
            self._sides[answer] = [label if label in answer else negated(label) for label in self._labels]
        return self._sides[answer]

    def _requests(self, model: CachedModel) -> list[ExplanationRequest]:
        names, requests = _model_names(model), []
        for text, (row, probabilities) in enumerate(zip(self.rows, self.label_probabilities, strict=True)):
            if probabilities is None:  # explaining it fails too, and gives the reason
                requests.append(request_for(texts_of(row)))
                continue
            answer = self.answers[text] = _answer(probabilities)
            if mistakes := self._mistakes_in(text):
                _, foil, target, _ = max(mistakes, key=lambda mistake: mistake.probability or 0)
            else:
                label = max(probabilities, key=probabilities.__getitem__)
                target, foil = (label, negated(label)) if label in answer else (negated(label), label)
            requests.append(request_for(texts_of(row), names[target], names[foil]))
        return requests

    def _mistakes_in(self, text: int) -> list[Mistake]:
        probabilities = self.label_probabilities[text] or {}
        decisions = zip(self.gold_sides(text), self.sides(self.answers[text]), probabilities.values(), strict=True)
        return [Mistake(text, gold, side, max(x, 1 - x)) for gold, side, x in decisions if gold != side]


def against_gold(model: CachedModel, method: str, rows: Rows, mistakes: Sequence[Mistake]) -> CachedExplanations:
    """For each: why that wrong side rather than the gold one?"""
    names = _model_names(model)
    requests = [request_for(texts_of(rows[x.text]), names[x.prediction], names[x.label]) for x in mistakes]
    return model.explanations(method, requests).with_label_names(model.dataset_labels)


def by_pair(mistakes: Sequence[Mistake]) -> dict[tuple[str, str], list[Mistake]]:
    """By gold label and prediction, the commonest first."""
    pairs = defaultdict(list)
    for mistake in mistakes:
        pairs[mistake.label, mistake.prediction].append(mistake)
    return dict(sorted(pairs.items(), key=lambda item: -len(item[1])))


def _answer(probabilities: dict[str, float]) -> tuple[str, ...]:
    return tuple(label for label, probability in probabilities.items() if probability > 0.5)


def _model_names(model: CachedModel) -> dict[str, str]:
    return {label: name for name, label in model.dataset_labels.items()} | dict(model.model_labels)
