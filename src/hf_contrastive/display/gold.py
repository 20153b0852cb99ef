"""Which of a corpus's predictions are errors, by the labels in its file."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hf_contrastive.display import layout
from hf_contrastive.text.labels import numbered
from hf_contrastive.text.words import folded

ERROR, CORRECT = "error", "correct"
HIDDEN = "-1"  # as benchmarks label their test texts
_NUMBER = re.compile(r"(?:label_)?(-?\d+)(?:\.0+)?")


class GoldLabels:
    """Takes a page's explanations one by one, and judges them once it knows all the labels that the model names."""

    def __init__(self, model_labels: Sequence[str] | None = None) -> None:
        """With `model_labels`, in the model's order, a file may also give a class by its number."""
        self._named = {_compared(label) for label in model_labels or ()}
        self._numbered = {number: _compared(label) for number, label in numbered(model_labels or ()).items()}
        self._texts: list[tuple[str | None, str]] = []  # the gold label and the prediction

    def add(self, explanation: Mapping[str, Any]) -> None:
        gold = explanation.get("gold")
        gold = gold[0] if isinstance(gold, list) and len(gold) == 1 else gold
        # A score, a span or a whole answer is not right or wrong as a class is.
        is_answer = explanation.get("spans") or layout.is_whole(explanation)
        is_class = explanation.get("foil") is not None and not is_answer
        if is_class:
            self._named.update(_compared(explanation[key]) for key in ("prediction", "target", "foil"))
        is_judged = is_class and isinstance(gold, str | int | float)
        self._texts.append((str(gold), explanation["prediction"]) if is_judged else (None, ""))

    def outcomes(self) -> list[str | None]:
        """For each text, `ERROR`, `CORRECT`, or `None` if there is no telling."""
        classes = [None if gold is None else self._class_of(gold) for gold, _ in self._texts]
        if self._named.isdisjoint(classes):
            return [None] * len(classes)
        return [
            None if gold is None else CORRECT if gold == _compared(prediction) else ERROR
            for gold, (_, prediction) in zip(classes, self._texts, strict=True)
        ]

    def summary(self) -> str:
        """The count of errors, and what a reader must know to trust it. It is empty for a file without labels."""
        outcomes = self.outcomes()
        errors, judged = outcomes.count(ERROR), len(outcomes) - outcomes.count(None)
        known = {None, *self._named}
        golds = dict.fromkeys(gold for gold, _ in self._texts if gold is not None)
        strange = [layout.label(gold) for gold in golds if self._class_of(gold) not in known]
        listed = ", ".join(f"“{name}”" for name in strange[:5]) + ", …" * (len(strange) > 5)
        cure = "If only the names differ, give the file the model's names."
        if not judged:
            unmarked = f"Errors are not marked, as the model names none of the file's labels ({listed}). {cure}"
            return unmarked if strange else ""
        count = f"Errors: {errors:,} of {judged:,} labelled texts ({errors / judged:.1%})."
        return f"{count} The model never names {listed}, so those texts count as errors. {cure}" if strange else count

    def _class_of(self, gold: str) -> str | None:
        name = _compared(gold)
        if name in self._named:
            return name
        return None if name == HIDDEN else self._numbered.get(name, name)


def _compared(label: str) -> str:
    """The same for `Good` and `good`, and for `1`, `1.0` and `LABEL_1`."""
    number = _NUMBER.fullmatch(folded(label))
    return number[1] if number else folded(label)
