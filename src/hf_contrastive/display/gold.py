"""Which of a corpus's predictions are errors, by the labels in its file."""

import re
from collections.abc import Iterable, Sequence

from hf_contrastive.display import layout
from hf_contrastive.result_types import Drawable, ExplanationFields
from hf_contrastive.text.labels import numbered
from hf_contrastive.text.words import folded

ERROR, CORRECT = "error", "correct"
HIDDEN = "-1"  # as benchmarks label their test texts
LISTED = 10  # labels in a message
_NUMBER = re.compile(r"(?:label_)?(-?\d+)(?:\.0+)?")


class GoldLabels:
    """Takes a page's explanations one by one, and judges them once it knows all the labels that the model names."""

    def __init__(self, model_labels: Sequence[str] | None = None) -> None:
        """With `model_labels`, in the model's order, a file may also give a class by its number."""
        self._model_labels = model_labels
        self._named = {_compared(label): label for label in model_labels or ()}
        self._numbered = {number: _compared(label) for number, label in numbered(model_labels or ()).items()}
        self._texts: list[tuple[str | None, str]] = []  # the gold label and the prediction

    def add(self, explanation: Drawable) -> None:
        if not isinstance(explanation, ExplanationFields):
            self._texts.append((None, ""))
            return
        gold = explanation.get("gold")
        gold = gold[0] if isinstance(gold, list) and len(gold) == 1 else gold
        # A score, a span or a whole answer is not right or wrong as a class is.
        is_answer = explanation.spans or layout.is_whole(explanation)
        is_class = explanation.foil is not None and not is_answer
        if is_class:
            names = [explanation[key] for key in ("prediction", "target", "foil")]
            self._named |= {_compared(name): name for name in names}
        is_judged = is_class and isinstance(gold, str | int | float)
        self._texts.append((str(gold), explanation.prediction) if is_judged else (None, ""))

    def outcomes(self) -> list[str | None]:
        """For each text, `ERROR`, `CORRECT`, or `None` if there is no telling."""
        if not self._labels_match():
            return [None] * len(self._texts)
        classes = [None if gold is None else self._class_of(gold) for gold, _ in self._texts]
        return [
            None if gold is None else CORRECT if gold == _compared(prediction) else ERROR
            for gold, (_, prediction) in zip(classes, self._texts, strict=True)
        ]

    def summary(self) -> str:
        """The count of errors, and what a reader must know to trust it. It is empty for a file without labels."""
        outcomes, golds = self.outcomes(), self._file_labels()
        errors, judged = outcomes.count(ERROR), len(outcomes) - outcomes.count(None)
        strange = [gold for gold in golds if self._class_of(gold) not in self._named]
        if all(self._class_of(gold) is None for gold in golds):
            return ""
        if not judged:
            ids = f", or its class ids, which are 0 to {len(self._numbered) - 1} in that order" * bool(self._numbered)
            return (
                f"Errors are not marked, as the file's labels ({_listed([*strange, *golds])}) do not match the model's "
                f"({_listed(self._model_labels or self._named.values())}). Give the file the model's names{ids}."
            )
        sentences = [f"Errors: {errors:,} of {judged:,} labelled texts ({errors / judged:.1%})."]
        if hidden := sum(gold is not None and self._class_of(gold) is None for gold, _ in self._texts):
            sentences.append(f"Not counted: {hidden:,} with {HIDDEN}, which stands for no label.")
        if unnamed := [gold for gold in strange if self._class_of(gold) is not None]:
            sentences.append(f"The model never names {_listed(unnamed)}, so those texts count as errors.")
            sentences.append("If only the names differ, give the file the model's names.")
        return " ".join(sentences)

    def _file_labels(self) -> list[str]:
        return list(dict.fromkeys(gold for gold, _ in self._texts if gold is not None))

    def _labels_match(self) -> bool:
        """A file with numbers must fit as a whole: among 1 and 2, or -1 and 1, the label 1 need not be class id 1."""
        golds = self._file_labels()
        has_numbers = any(_NUMBER.fullmatch(name) and name != HIDDEN for name in map(_compared, golds))
        fits = [self._class_of(gold) in self._named for gold in golds]
        return all(fits) if has_numbers and self._model_labels else any(fits)

    def _class_of(self, gold: str) -> str | None:
        name = _compared(gold)
        if name in self._named:
            return name
        return None if name == HIDDEN else self._numbered.get(name, name)


def _listed(labels: Iterable[str]) -> str:
    names = list(dict.fromkeys(labels))
    return ", ".join(f"“{layout.label(name)}”" for name in names[:LISTED]) + ", …" * (len(names) > LISTED)


def _compared(label: str) -> str:
    """The same for `Good` and `good`, and for `1`, `1.0` and `LABEL_1`."""
    number = _NUMBER.fullmatch(folded(label))
    return number[1] if number else folded(label)
