"""What must be known of the user's tokenizer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_SHORT = 64  # a longer collection is a vocabulary, and known by its identity and size


def settings_of(tokenizer: "PreTrainedTokenizerBase") -> list[JsonValue]:
    """A value that changes whenever the tokenizer would come to read a text in another way."""
    backend = tokenizer.backend_tokenizer
    steps = (backend.normalizer, backend.pre_tokenizer, backend.post_processor, backend.decoder)
    return [
        id(tokenizer),
        len(backend.get_added_tokens_decoder()),
        [None if step is None else step.__getstate__() for step in steps],
        getattr(backend.model, "dropout", None),
        {name: _summary(value) for name, value in vars(tokenizer).items()},
    ]


def _summary(value: Any) -> JsonValue:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple, set, dict)):
        return repr(value) if len(value) <= _SHORT else (id(value), len(value))
    return id(value)


def check_embedded(tokenizer: "PreTrainedTokenizerBase", ids: Sequence[int], size: int | None) -> None:
    """`size` is the number of tokens that the model has."""
    if size is not None and (last := max(ids)) >= size:
        raise InputError(
            f"The tokenizer has the token {tokenizer.convert_ids_to_tokens(last)!r} (id {last}), and the model has "
            f"only {size} tokens. Use the model's own tokenizer, or call "
            "model.resize_token_embeddings(len(tokenizer)) and train the new tokens."
        )
