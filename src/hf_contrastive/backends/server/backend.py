"""A server that scores any tokens, and the model's tokenizer, as a backend."""

from collections.abc import Sequence
from typing import Self

import torch
from transformers import PreTrainedTokenizerBase

from hf_contrastive.backends.server.dialects import Dialect
from hf_contrastive.backends.server.heads import ServerAnswers, ServerHead, ServerNextToken
from hf_contrastive.backends.server.replies import ModelCard
from hf_contrastive.backends.torch_model.identity import tokenizer_identity
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.interfaces.backend import Backend, ForwardResult, Scoring
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.options import Options
from hf_contrastive.storage import digest


class ServerBackend(Backend):
    """What both kinds of server share. Weights cannot be seen, so a model is known by what the server says of it."""

    is_remote = True
    unsupported_options: tuple[str, ...] = ("batch_size", "recompute", "center")

    def __init__(self, card: ModelCard, version: str | None) -> None:
        self.card, self.revision = card, None if version is None else str(version)

    @property
    def name(self) -> str:
        return self.card.id

    @property
    def dtype(self) -> torch.dtype:
        """Servers mostly compute in half precision, and their numbers vary with what else is in a batch."""
        return torch.float16

    def identity(self) -> dict[str, str]:
        about = {key: value for key, value in (self.card.meta or {}).items() if key != "n_ctx"}
        return {"model": digest([type(self).__name__, self.card.id, self.card.root, about, self.revision])}


class ScoringBackend(ServerBackend):
    def __init__(
        self, dialect: Dialect, card: ModelCard, tokenizer: PreTrainedTokenizerBase, version: str | None
    ) -> None:
        super().__init__(card, version)
        self.dialect, self.tokenizer = dialect, tokenizer
        self.heads = [head(dialect, tokenizer, card.window) for head in (ServerAnswers, ServerNextToken)]

    def __reduce__(self) -> tuple[type[Self], tuple[Dialect, ModelCard, PreTrainedTokenizerBase, str | None]]:
        """For `pickle` and `copy`. A copy gets heads of its own."""
        return type(self), (self.dialect, self.card, self.tokenizer, self.revision)

    def predict(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        assert isinstance(head, ServerHead)
        return head.predict(inputs)

    def measure(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        assert isinstance(head, ServerHead)
        return head.measure(inputs)

    def count_tokens(self, head: BaseHead, texts: Sequence[str], options: Options) -> list[int]:
        return list(map(len, self.tokenizer(list(texts), verbose=False)["input_ids"]))

    def requests(self, head: BaseHead, input_: PreparedInput) -> int:
        assert isinstance(head, ServerHead)
        return head.requests(input_)

    def identity(self) -> dict[str, str]:
        return super().identity() | {"tokenizer": tokenizer_identity(self.tokenizer)}
