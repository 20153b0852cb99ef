"""`hf_contrastive.from_function`: a Python function from texts to probabilities, as a backend."""

import inspect
import uuid
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from hf_contrastive.backends.fingerprint import UnreadableState, stable_digest, state_of
from hf_contrastive.backends.probabilities import Probabilities
from hf_contrastive.backends.snapshot import Snapshot
from hf_contrastive.backends.text_classifier import TextClassifierBackend
from hf_contrastive.errors import InputError
from hf_contrastive.explainer import Explainer
from hf_contrastive.storage import digest

Predict = Callable[[list[str]], Probabilities]

# The function's answers to these are part of its identity, so changing them would orphan stored work.
_TRIAL_BATCHES = (
    ["She said that it was not good, but he loved the 3 new ones.", "Why is the patient in court today?"],
    ["They work with children, and study money, sport and science!", "Ein schlechter Film, une très bonne idée."],
)


def from_function(
    predict: Predict,
    labels: Iterable[str | int],
    *,
    multi_label: bool = False,
    version: str | None = None,
    **options: Any,
) -> Explainer:
    """Explain any text classifier, such as one from scikit-learn, spaCy, SetFit or ONNX Runtime.

    Args:
        predict: A function from a list of texts to their probabilities, of the shape [texts, labels]: an array, a
            tensor, a DataFrame, or a list of lists or of dicts by label. It is called in batches, and never twice with
            one text unless the model has changed. It also gets texts with some or all words deleted.
        labels: The name of each column, in order.
        multi_label: A text can have several labels, so its probabilities need not add up to 1.
        version: Your name for this state of the model. Stored work is then found by it, in place of a digest of the
            function's code and of all that it refers to. Change it whenever the model changes.
        **options: Defaults for the explainer's calls: any field of `options.Options`.

    Returns:
        An explainer that takes the pipeline's call, and goes wherever a pipeline goes. Its methods are `erasure`, which
            is the default, `lime` and `shapley`. Its results' `logits` are log-probabilities.

    Raises:
        InputError: `predict` cannot be called, or `labels` do not name its columns.

    Example:
        >>> def predict(texts):
        ...     return [[0.9, 0.1] if "dull" in text else [0.4, 0.6] for text in texts]
        >>> explain = hf_contrastive.from_function(predict, labels=["bad", "good"])
        >>> explanation = explain("A dull film.")
        >>> explanation["prediction"], [round(score, 1) for score in explanation["scores"]["contrastive"]]
        ('bad', [0.0, 2.6, 0.0, 0.0])
    """
    explain = Explainer(FunctionBackend(predict, labels, multi_label, version), **options)
    explain.options()  # a mistake shows now, and not at the first call
    return explain


class FunctionBackend(TextClassifierBackend):
    """Between calls it keeps a snapshot of the function's state, so it notices a model that was trained further."""

    def __init__(self, predict: Predict, labels: Iterable[str | int], multi_label: bool, version: str | None) -> None:
        super().__init__(labels, multi_label)
        if hasattr(predict, "predict_proba") or not callable(predict):
            raise InputError(
                f"from_function takes a function from a list of texts to probabilities, such as model.predict_proba, "
                f"and not a {type(predict).__name__}."
            )
        self.function = predict
        self.revision = None if version is None else str(version)
        self._classes = self._own_classes()
        self._check_classes()
        self._identity: dict[str, str] | None = None
        self._snapshot: Snapshot | None = None  # from the end of the last call, until the next has compared it

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle` and `copy`. A snapshot holds in one process only, and the cache may be stale without it."""
        return vars(self) | {"_snapshot": None, "_cache": OrderedDict(), "_identity": None, "_open_scopes": 0}

    def probabilities(self, texts: list[str]) -> Probabilities:
        return self.function(texts)

    def cached_probabilities(self, texts: Sequence[str], batch_size: int | None) -> list[NDArray[np.float64]]:
        self._notice_changes()
        return super().cached_probabilities(texts, batch_size)

    @property
    def name(self) -> str:
        owner = getattr(self.function, "__self__", self.function)
        if inspect.isfunction(owner):
            return "the function" if owner.__name__ == "<lambda>" else owner.__name__
        return type(owner[-1] if isinstance(owner, Pipeline) else owner).__name__

    @contextmanager
    def call_scope(self) -> Iterator[None]:
        self._open_scopes += 1
        try:
            yield
        finally:
            self._open_scopes -= 1
            if not self._open_scopes and self._snapshot is None:
                self._snapshot = Snapshot(self.function)

    def identity(self) -> dict[str, str]:
        with self.call_scope():
            self._notice_changes()
            self._identity = self._identity or {"model": self._digest()}
            return dict(self._identity)

    def _digest(self) -> str:
        """The state is read after each of two batches, so that a log or a counter of calls can be left out."""
        answers, states = [], []
        try:
            for batch in _TRIAL_BATCHES:
                answers += [f"{value:.3g}" for row in self.cached_probabilities(batch, None) for value in row]
                states.append(state_of(self.function if self.revision is None else self.revision))
        except UnreadableState as error:
            warnings.warn(
                f"The function refers to {error}, so it cannot be told from another, and its stored work will not be "
                'reused. To resume runs or share them among processes, pass version="..." to from_function.',
                stacklevel=1,
            )
            return digest([uuid.uuid4().hex])
        return digest([stable_digest(*states), answers, self.labels, self.multi_label])

    def _notice_changes(self) -> None:
        if self._snapshot is not None and not self._snapshot.matches(Snapshot(self.function)):
            self._check_classes()
            self.forget()
            self._identity = None
        self._snapshot = None

    def _own_classes(self) -> list[str]:
        """Those of a model from scikit-learn, or of SetFit's head."""
        model = getattr(self.function, "__self__", None)
        return [str(name) for name in getattr(getattr(model, "model_head", model), "classes_", ())]

    def _check_classes(self) -> None:
        """scikit-learn sorts the classes, and labels in another order would put each score under the wrong name."""
        classes = self._own_classes()
        if classes != self._classes and classes != self.labels:
            raise InputError(
                f"The model's classes are now {classes!r:.200}. Call from_function again, with those labels."
            )
        if classes != self.labels and sorted(classes) == sorted(self.labels):
            raise InputError(f"The model's columns are in the order {classes}. Pass the labels in that order.")
