"""What a head of a torch model is: all that depends on the kind of model, from an input to a result."""

from abc import abstractmethod
from collections.abc import Hashable
from pathlib import Path

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.heads.output import OutputReader
from hf_contrastive.heads.tokenizing import TokenizingPreparer
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.head import Q
from hf_contrastive.json_types import JsonValue
from hf_contrastive.runtime.limits import position_limit, vocabulary_size


class Head(TokenizingPreparer[Q], OutputReader[Q]):
    """A subclass writes `accepts`, `question`, `choose` and `sides`. The rest have defaults.

    It has three parts: a `TokenizingPreparer` prepares an input, an `OutputReader` reads the model's output, and a
    `ResultBuilder` adds what is particular to the result.
    """

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        """The tokenizer is a private copy. The model is the user's own, and must not be changed."""
        self.model = model
        TokenizingPreparer.__init__(self, tokenizer, position_limit(model))
        self._has_decoder = model.config.is_encoder_decoder

    @classmethod
    @abstractmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        """Whether it can read this model."""

    def vocabulary_size(self) -> int | None:
        return vocabulary_size(self.model)

    def batch_key(self, row: Row) -> Hashable:
        # The heads of encoder-decoder models insist on the same number of end tokens in each row.
        return row.ids.count(self.model.config.eos_token_id) if self._has_decoder and not row.decoder else None

    def identity(self) -> JsonValue:
        """Plain values that decide the results beside the model and the tokenizer."""
        return None

    def save(self, folder: Path) -> None:
        """Write what the head needs beside the model and the tokenizer."""


def is_named(model: PreTrainedModel, *endings: str) -> bool:
    """Whether the model's class, or one that it derives from, has a name with one of these endings."""
    return any(base.__name__.endswith(endings) for base in type(model).__mro__)
