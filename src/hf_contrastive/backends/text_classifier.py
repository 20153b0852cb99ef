"""The base of a backend for any classifier that reads strings and gives probabilities."""

import hashlib
import math
import warnings
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from hf_contrastive import monitoring
from hf_contrastive.backends.probabilities import Probabilities, probability_table
from hf_contrastive.backends.text_head import TextHead, TextInput
from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.inputs.prepared import PreparedInput, contrast_among, decided
from hf_contrastive.interfaces.backend import Backend, ForwardResult, Scoring
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.text.labels import Label, Labels

BATCH_SIZE = 64  # texts, without the option
CACHE_BYTES = 2**28
BYTES_PER_TEXT = 220  # in the cache, beside its probabilities
ZERO = float(np.finfo(np.float64).eps)  # stands for a probability of 0, which has no logarithm


class TextClassifierBackend(Backend):
    """A subclass writes `probabilities` and `identity`. A side is a label's log-probability.

    This class makes the edited texts, batches them, checks the answers, and keeps them, so no text is sent twice.
    """

    unsupported_options = ("max_length", "recompute", "tools", "chat_template_kwargs", "chat_date")

    def __init__(self, labels: Iterable[str | int], multi_label: bool = False) -> None:
        """`labels` name the columns. With `multi_label`, a text's probabilities need not add up to 1."""
        self.labels = _checked_labels(labels)
        self.multi_label = multi_label or len(self.labels) == 1
        self.heads = [TextHead(self.labels, multi_label)]
        self._cache: OrderedDict[bytes, bytes] = OrderedDict()  # by a text's digest; the least recently used first
        self._cached_identity: dict[str, str] | None = None
        self._open_scopes = 0

    @abstractmethod
    def probabilities(self, texts: list[str]) -> Probabilities:
        """[texts, labels] for one batch. A text may be empty."""

    def forget(self) -> None:
        """Drop the answers that were kept, because the model has changed."""
        self._cache.clear()

    @contextmanager
    def call_scope(self) -> Iterator[None]:
        """Each call of the user's begins by asking whether the model is still the one whose answers were kept."""
        if not self._open_scopes and (identity := self.identity()) != self._cached_identity:
            self.forget()
            self._cached_identity = identity
        self._open_scopes += 1
        try:
            yield
        finally:
            self._open_scopes -= 1

    def predict(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        texts = [input_.text for input_ in inputs if isinstance(input_, TextInput)]
        results = []
        for input_, text, row in zip(inputs, texts, self.cached_probabilities(texts, batch_size), strict=True):
            if np.isnan(row).any():
                raise InputError(
                    f"The classifier returned NaN for the text {text[:60]!r}. It must give probabilities for any text, "
                    "also for one with some or all of its words deleted."
                )
            if input_.labels.is_decision:
                row = np.concatenate([row, (1 - row).clip(min=0)])
            if input_.contrast is None:
                input_ = head.pinned(input_, contrast_among(input_, _ranking(input_.labels, row)))
            probabilities = [row.item(column) for (column,) in input_.sides]
            if 0 in probabilities:
                warnings.warn(
                    f"The classifier gave a probability of exactly 0, which has no logarithm, so {ZERO:.0e} stands for "
                    "it. A word whose deletion leads there gets an outsized score. Smooth the probabilities, such as "
                    "with (p + 0.001) / (1 + 0.001 * p.shape[1]).",
                    stacklevel=1,
                )
            sides = [math.log(probability or ZERO) for probability in probabilities]
            results.append(ForwardResult(input_, sides, sides, probabilities))
        return results

    def cached_probabilities(self, texts: Sequence[str], batch_size: int | None) -> list[NDArray[np.float64]]:
        """A row for each of any number of texts. Only those that are new go to the model."""
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        new = [(key, text) for key, text in dict(zip(keys, texts, strict=True)).items() if key not in self._cache]
        size = batch_size or BATCH_SIZE
        for start in range(0, len(new), size):
            monitoring.raise_if_cancelled()
            batch_keys, batch = zip(*new[start : start + size], strict=True)
            passed = list(batch)
            table = probability_table(self.probabilities(passed), batch, self.labels, self.multi_label)
            if tuple(passed) != batch and sorted(passed) == sorted(batch):
                raise UnsupportedModelError(
                    "The classifier has reordered its list of texts. Sort a copy, and return the rows in the order in "
                    "which the texts came."
                )
            self._cache.update(zip(batch_keys, (row.tobytes() for row in table), strict=True))
            monitoring.report(evaluations=len(batch))
        rows = [np.frombuffer(self._cache[key]) for key in keys]
        for key in keys:
            self._cache.move_to_end(key)
        while len(self._cache) * (BYTES_PER_TEXT + 8 * len(self.labels)) > CACHE_BYTES:
            self._cache.popitem(last=False)
        return rows


def _ranking(labels: Labels, probabilities: NDArray[np.float64]) -> list[Label]:
    if labels.is_decision:
        return decided({side: probabilities.item(side) for side in labels.names})
    return [(column,) for column in np.argsort(-probabilities, kind="stable").tolist()]


def _checked_labels(labels: Iterable[str | int]) -> list[str]:
    is_ordered = isinstance(labels, Iterable) and not isinstance(labels, (str, bytes, Mapping, Set))
    names = [str(label) for label in labels] if is_ordered else []
    if not names or not all(map(str.strip, names)) or len(set(names)) < len(names):
        raise InputError(
            f"labels must be a list with a different name for each column of the probabilities, in their order, not "
            f"{labels!r:.80}."
        )
    return names
