"""The keys of an explanation, in order, and what each holds. Any value may be `None`.

A dict stands for a record, and a list for any number of its one item.
"""

from typing import Any

from hf_contrastive.options import VIEWS

JSON = object  # plain values of no fixed shape


def _per_side(kind: Any) -> dict[str, Any]:
    return dict.fromkeys(("target", "foil"), kind)


def _per_view(kind: Any, views: tuple[str, ...] = VIEWS) -> dict[str, Any]:
    return dict.fromkeys(views, kind)


FOIL_FIELDS: dict[str, Any] = {
    "foil": str,
    "logit": float,
    "probability": float,
    "scores": _per_view([float], VIEWS[1:]),
    "token_scores": _per_view([float], VIEWS[1:]),
    "completeness_error": _per_view(float, VIEWS[1:]),
    "tags": [str],
    "spans": [int],
}

FIELDS: dict[str, Any] = {
    **dict.fromkeys(("text", "method", "prediction", "target", "foil"), str),
    "logits": _per_side(float),
    "probabilities": _per_side(float),
    "words": [str],
    "offsets": [[int]],
    "scores": _per_view([float]),
    "tokens": [str],
    "token_scores": _per_view([float]),
    "token_words": [int],
    "compared_tokens": _per_side(str),
    "text_pair": str,
    "segments": [int],
    "truncated": bool,
    # Parquet has no type for tool calls and the like, so there all of a message but its role and text is in `rest`.
    "messages": [{"role": str, "content": str, "rest": JSON}],
    "completeness_error": _per_view(float),
    "foils": [FOIL_FIELDS],
    "chat_template_kwargs": JSON,
    "unit": str,
    "at": [int],
    "tags": _per_side([str]),
    "choices": [str],
    "spans": _per_side([int]),
    "answer": str,
    "focus": [int],
    "log_probabilities": _per_side(float),
    "documents": JSON,
    "cut_documents": [int],
    "parts": [{"focus": [int], "logit": float, "log_probability": float, "scores": [float]}],
    "extra": JSON,  # the details of a user's head that have no key here
    "answer_truncated": bool,
    "dropped": str,
}
