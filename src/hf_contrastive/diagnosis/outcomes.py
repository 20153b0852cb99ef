"""What one model predicted for each text, and why."""

from collections.abc import Collection, Iterator, Sequence

from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.evaluation.cache import CachedExplanations
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.evaluation.requests import request_for
from hf_contrastive.results.explanation import Explanation


class Outcomes:
    """Each text is explained as the prediction rather than the gold label, or if that is right, its strongest rival.

    Texts are known by their place in `rows`, and labels by the dataset's names. The explanations stay on disk.
    """

    def __init__(self, model: CachedModel, method: str, rows: Rows) -> None:
        self.name = model.name
        self.rows = rows
        requests = [request_for(texts_of(row)) for row in rows]
        self._all = model.explanations(method, requests).with_label_names(model.dataset_labels)
        self.predictions: dict[int, str] = {}
        self.probabilities: dict[int, float | None] = {}
        self._again: list[int] = []  # the errors in which the gold label did not come second
        truncated = 0
        for text, explanation in self._all.read(["prediction", "foil", "probabilities", "truncated"]):
            self.predictions[text] = explanation.prediction
            self.probabilities[text] = explanation.probabilities["target"]
            truncated += explanation.truncated
            if rows[text]["label"] not in (explanation.prediction, explanation.foil):
                self._again.append(text)
        self.predictions = dict(sorted(self.predictions.items()))  # a repeated text is read with its first copy
        self._again.sort()
        self.model_record = model.record(truncated)
        self._against_gold = against_gold(model, method, rows, [(text, self.predictions[text]) for text in self._again])
        self.failures = dict(self._all.failures)
        self.failures |= {self._again[index]: reason for index, reason in self._against_gold.failures.items()}

    def leave_out(self, texts: Collection[int]) -> None:
        self.predictions = {text: label for text, label in self.predictions.items() if text not in texts}

    def is_right(self, text: int) -> bool:
        return self.predictions[text] == self.rows[text]["label"]

    @property
    def errors(self) -> list[int]:
        """The most confident first."""
        wrong = [text for text in self.predictions if not self.is_right(text)]
        return sorted(wrong, key=lambda text: -(self.probabilities[text] or 0))

    def explanations(
        self, texts: Collection[int], keys: Sequence[str] | None = None
    ) -> Iterator[tuple[int, Explanation]]:
        wanted = set(texts)
        yield from self._all.read(keys, wanted.difference(self._again))
        indices = {index for index, text in enumerate(self._again) if text in wanted}
        for index, explanation in self._against_gold.read(keys, indices):
            yield self._again[index], explanation


def against_gold(model: CachedModel, method: str, rows: Rows, errors: Sequence[tuple[int, str]]) -> CachedExplanations:
    """For each text and wrong label: why that label rather than the gold one?"""
    names = {label: name for name, label in model.dataset_labels.items()} | dict(model.model_labels)
    requests = [request_for(texts_of(rows[text]), names[wrong], names[rows[text]["label"]]) for text, wrong in errors]
    return model.explanations(method, requests).with_label_names(model.dataset_labels)
