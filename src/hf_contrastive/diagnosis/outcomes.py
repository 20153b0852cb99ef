"""What one model answered for each text, and why."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.diagnosis.subject import Subject


class Outcomes:
    """Each text is explained as the prediction rather than the gold label, or if that is right, its strongest rival.

    Texts are known by their place in `rows`. The explanations stay on disk.
    """

    def __init__(self, name: str, subject: Subject, rows: Rows) -> None:
        self.name, self.rows = name, rows
        self._all = subject.explained([(texts_of(row), None, None) for row in rows])
        self.failures = self._all.failures
        self.predictions: dict[int, str] = {}
        self.probabilities: dict[int, float | None] = {}
        self._again: list[int] = []  # the errors in which the gold label did not come second
        for text, found in self._all.read(["prediction", "foil", "probabilities"]):
            self.predictions[text], self.probabilities[text] = found["prediction"], found["probabilities"]["target"]
            if rows[text]["label"] not in (found["prediction"], found["foil"]):
                self._again.append(text)
        asked = [(texts_of(rows[text]), self.predictions[text], rows[text]["label"]) for text in self._again]
        self._against_gold = subject.explained(asked) if asked else None
        if self._against_gold:
            self.failures |= {self._again[number]: why for number, why in self._against_gold.failures.items()}

    @property
    def truncated(self) -> int:
        return self._all.meta["truncated"]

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
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        wanted = set(texts)
        yield from self._all.read(keys, wanted.difference(self._again))
        if self._against_gold:
            numbers = {number for number, text in enumerate(self._again) if text in wanted}
            yield from ((self._again[number], found) for number, found in self._against_gold.read(keys, numbers))
