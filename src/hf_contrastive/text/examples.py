"""One input in any accepted form, checked and made uniform."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.options import Options, checked_label
from hf_contrastive.text.words import Word, locate_words, split_words

MAX_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Example:
    texts: tuple[str, ...]  # the text, and its pair if it has one
    words: list[Word]
    target: str | int | None
    foil: str | int | None
    messages: list[dict[str, Any]] | None = None  # of a chat, whose one text is the whole prompt
    chat_template_kwargs: dict[str, Any] | None = None
    contents: tuple[tuple[int, int], ...] = ()  # where in that prompt each message is


def read_example(given: Any, options: Options) -> Example:
    row = given if isinstance(given, Mapping) else {"text": given}
    if "text" not in row:
        raise InputError(f'An input given as a dict needs the key "text" or "messages", and this one has {list(row)}.')
    texts = tuple(checked_text(key, row[key]) for key in ("text", "text_pair") if key == "text" or _has(row, key))
    return example_of(texts, row, options)


def example_of(texts: tuple[str, ...], row: Mapping[str, Any], options: Options) -> Example:
    words = locate_words(texts, _checked_words(row["words"])) if _has(row, "words") else split_words(texts)
    if not words:
        raise InputError("The text has no visible character, so there is nothing to explain. Pass at least one word.")
    target, foil = (checked_label(k, row[k]) if _has(row, k) else getattr(options, k) for k in ("target", "foil"))
    return Example(texts, words, target, foil)


def _has(row: Mapping[str, Any], key: str) -> bool:
    return row.get(key) is not None


def checked_text(key: str, text: Any) -> str:
    if not isinstance(text, str):
        found = "None" if text is None else f"of type {type(text).__name__}"
        raise InputError(f'The {key} is {found}. Pass a string, or a dict such as {{"text": ..., "text_pair": ...}}.')
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The {key} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it.")
    if not text.strip():
        raise InputError(f"The {key} is empty or only white space. Pass at least one word.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The {key} holds a broken character at position {error.start}. Read it again in its right encoding."
        ) from None
    return str(text)


def _checked_words(given: Any) -> list[str]:
    words = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not words or not all(isinstance(word, str) and word for word in words):
        raise InputError(f"`words` must be a list of non-empty strings, not {given!r:.80}.")
    return words
