"""What a backend offers for looking inside its model: scores for components, and real changes to them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.result_types import Caution, HeadAttention, Layer

Values = NDArray[np.float32]


class Component(NamedTuple):
    kind: str  # one of `result_types.COMPONENT_KINDS`
    layer: int
    number: int = 0  # of a head or a neuron in its layer


class Case(NamedTuple):
    """A prompt, which the model reads as one row, and any baseline of as many tokens."""

    question: PreparedInput
    baseline: Row | None


class Scored(NamedTuple):
    case: Case  # with its contrast fixed
    gap: float  # the target's logit less the foil's
    baseline_gap: float | None
    resolution: float  # the step in which the model's precision gives logits of that size
    scores: dict[str, Values]  # by kind, one layer's after another
    residual: list[Values]  # [layers][tokens]
    tokens: list[str]
    decoder_tokens: list[str]  # of an encoder-decoder model
    cautions: Sequence[Caution]

    @property
    def difference(self) -> float:
        """What there is to explain."""
        return self.gap - (self.baseline_gap or 0.0)


class Flow(NamedTuple):
    """What passes through one component."""

    tokens: Values  # a score for each token of the input
    attention: HeadAttention | None


class Inspector(ABC):
    layers: Sequence[Layer]

    @abstractmethod
    def tokens(self, ids: Sequence[int]) -> list[str]:
        """Each token as a reader would know it."""

    @abstractmethod
    def scores(self, cases: Sequence[Case], method: str, batch_size: int | None) -> list[Scored]:
        """Estimates of how far the gap falls if a component gives the baseline's output, or without a baseline zero."""

    @abstractmethod
    def gaps(self, case: Case, changes: Sequence[Collection[Component]], batch_size: int | None) -> list[float]:
        """For each set of components, the gap when they really do give that output."""

    @abstractmethod
    def flows(self, question: PreparedInput, components: Sequence[Component], method: str) -> list[Flow]:
        """For a question whose contrast is fixed."""
