"""What a model is asked to explain, and the key by which the explanation is cached."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from hf_contrastive.json_types import JsonValue
from hf_contrastive.storage import digest

# Cached work is found by these, so the list never changes.
REQUEST_KEYS = ("text", "text_pair", "words", "target", "foil")


class ExplanationRequest(TypedDict):
    """One input. `target` and `foil` are in the model's names, and `None` leaves the choice to the model."""

    text: str
    text_pair: str | None
    words: list[str] | None  # the dataset's own, where people's marks refer to them
    target: str | None
    foil: str | None


def request_for(
    texts: Sequence[str], target: str | None = None, foil: str | None = None, words: list[str] | None = None
) -> ExplanationRequest:
    """`texts` are a text and its pair, if it has one."""
    pair = texts[1] if len(texts) > 1 else None
    return {"text": texts[0], "text_pair": pair, "words": words, "target": target, "foil": foil}


def text_input(texts: Sequence[str]) -> dict[str, str]:
    """A text and any pair, as an explainer takes them."""
    return dict(zip(("text", "text_pair"), texts, strict=False))


def request_key(request: ExplanationRequest | Mapping[str, JsonValue]) -> str:
    return digest([{name: request.get(name) for name in REQUEST_KEYS}])
