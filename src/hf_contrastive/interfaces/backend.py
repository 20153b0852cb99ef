"""A backend runs a model: it gives values for edited inputs, an identity for stored work, and perhaps gradients."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.interfaces.inspector import Inspector
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options, known_methods
from hf_contrastive.result_types import Caution

EMBEDDINGS = "embeddings"  # the place where tokens enter a model
NO_COMPONENTS = (
    "components needs the model's activations and gradients, and this model gives only its outputs. Load it locally, "
    'with pipeline("contrastive-attribution", model=...).'
)

Score = Callable[[Tensor, Tensor], Tensor]


class Scoring(NamedTuple):
    """A request for gradients."""

    score: Score  # from activations and their gradients, both [rows, tokens, features], to [rows, tokens]
    rules: str | None  # "lrp" or "attnlrp", or `None` for plain gradients
    views: Sequence[str]
    recompute: bool | None
    place: str = EMBEDDINGS  # one of the backend's `gradient_places`


@dataclass(frozen=True)
class ForwardResult:
    """What the model gives for one input."""

    question: PreparedInput  # with its contrast fixed
    logits: list[float]  # one per side, and then per part
    values: list[float]  # what methods that delete text measure; mostly the logits
    probabilities: Sequence[float | None]
    scores: Tensor | None = None  # [tokens, views], if gradients were asked for
    cautions: Sequence[Caution] = ()
    token_values: Sequence[float] = ()  # of a whole answer: the log-probability of each token of the target's side

    @property
    def contrast(self) -> SimpleNamespace:
        """Where programs that were written against release 1 find these."""
        return SimpleNamespace(sides=self.question.sides, probabilities=tuple(self.probabilities))


class Backend(ABC):
    """A subclass sets `heads`, and writes `predict` and `identity`. An explainer calls it from one thread at a time.

    For a model that classifies strings, start from `backends.text_classifier.TextClassifierBackend`.
    """

    heads: Sequence[BaseHead]  # the first that takes an input reads it
    revision: str | None = None
    unsupported_options: tuple[str, ...] = ()  # refused, unless they are left at their defaults
    has_gradients = False
    is_remote = False  # it sends requests to a server

    @abstractmethod
    def predict(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        """One result per input, in order. Where an input leaves its target or foil open, the model's ranking fixes it.

        `scoring` is passed only to a backend that `has_gradients`. Call `monitoring.report` around each batch.
        """

    def measure(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        """`predict` for edits of inputs whose contrast is fixed. Their probabilities may be left out."""
        return self.predict(head, inputs, batch_size, scoring)

    @abstractmethod
    def identity(self) -> dict[str, str]:
        """Digests of all that decides the model's outputs, one of them under "model". Stored work is found by them."""

    @property
    def name(self) -> str | None:
        """What pages and reports call the model."""
        return None

    @property
    def dtype(self) -> torch.dtype:
        """The precision of its values."""
        return torch.float64

    @property
    def device(self) -> torch.device:
        """Where a model that helps it, such as the editor of counterfactuals, is put."""
        return torch.device("cpu")

    def default_options(self) -> Mapping[str, JsonValue]:
        """The options that come with the model. The explainer's and the call's go before them."""
        return {} if self.has_gradients else {"method": "erasure"}

    def gradient_places(self) -> Sequence[str]:
        """The names of the activations at which it gives gradients."""
        return (EMBEDDINGS,) if self.has_gradients else ()

    def likeliest_tokens(self, head: BaseHead, question: PreparedInput, count: int) -> list[tuple[int, str, float]]:
        """Their ids, names and probabilities, for a head that chooses among all tokens. Empty if it cannot tell."""
        return []

    def inspector(self, head: BaseHead, question: PreparedInput) -> Inspector:
        """What scores and changes the model's heads, MLPs and neurons, for inputs like this one."""
        raise UnsupportedModelError(NO_COMPONENTS)

    def count_tokens(self, head: BaseHead, texts: Sequence[str], options: Options) -> list[int]:
        """About how long the model finds each text, for dealing texts among processes."""
        return [len(text.split()) for text in texts]

    def requests(self, head: BaseHead, input_: PreparedInput) -> int:
        """How many requests a remote backend sends to measure the input once."""
        return 0

    def tokens_per_batch(self) -> int:
        """About how many tokens it takes at once. A corpus is saved after every few such batches."""
        return 1024

    def call_scope(self) -> AbstractContextManager[None]:
        """The context of a user's call, during which the model does not change. Scopes may be nested."""
        return nullcontext()

    def prompt_scope(self) -> AbstractContextManager[None]:
        """Within a call, the context of inputs that are all shortened versions of the first, and so begin like it."""
        return nullcontext()

    def caches_prompt(self, head: BaseHead, input_: PreparedInput) -> bool:
        """Whether edits of the input gain more from a `prompt_scope` of their own than from batches with others."""
        return False

    def with_memory(self) -> Self:
        """A backend that runs the model only once on an input, whatever target and foil it is asked for."""
        return self

    @property
    def is_async(self) -> bool:
        """Whether the host is free while the model computes."""
        return False

    def while_busy(self, chores: Iterator[None]) -> AbstractContextManager[None]:
        """Steps of `chores` may be taken whenever the block waits for the model. The rest are taken after it."""
        return _followed_by(chores)


@contextmanager
def _followed_by(chores: Iterator[None]) -> Iterator[None]:
    yield
    deque(chores, 0)


def no_gradients_message(method: str) -> str:
    working = ", ".join(repr(name) for name, x in known_methods.items() if not x.needs_gradients and name != method)
    return f"The method {method!r} needs gradients, and this model gives only its outputs. Choose from {working}."
