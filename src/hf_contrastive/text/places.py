"""Finding the part of a text that the user points to, by its wording or as `[start, end]`."""

import difflib

import regex

from hf_contrastive.errors import InputError
from hf_contrastive.text.words import split_words

Pointer = str | int | tuple[int, int]

_TYPED_SPAN = regex.compile(r"\s*\[\s*(\d{1,9})\s*[, ]\s*(\d{1,9})\s*\]\s*")  # in a cell or on a command line


def places_of(pointer: Pointer, text: str, name: str, where: str, in_words: bool = False) -> list[tuple[int, int]]:
    """Each place that is meant: whole words, or failing that and if allowed, `in_words`. The names are for errors."""
    if not isinstance(pointer, tuple):
        wording = str(pointer).strip()  # a workbook gives a year as a number
        if matches := _occurrences(wording, text, in_words):
            return matches
        typed = _TYPED_SPAN.fullmatch(wording)
        if not typed:
            raise InputError(
                f"{name} {pointer!r:.80} is not in the {where}{_hint(wording, text)} Type it as it stands there, or "
                "give its characters as [start, end]."
            )
        pointer = int(typed[1]), int(typed[2])
    start, end = pointer
    if not 0 <= start < end <= len(text) or not text[start:end].strip():
        raise InputError(
            f"{name} [{start}, {end}] covers no word of the {where}, which has {len(text)} characters. Give the first "
            "character and the one after the last, counted from 0."
        )
    part = text[start:end]
    return [(end - len(part.lstrip()), start + len(part.rstrip()))]


def one_place(pointer: Pointer, text: str, name: str, where: str, in_words: bool = False) -> tuple[int, int]:
    first, *others = places_of(pointer, text, name, where, in_words)
    if others:
        listed = ", ".join(str(list(place)) for place in [first, *others[:9]])
        raise InputError(f"{name} {pointer!r:.80} is in the {where} {len(others) + 1} times. Pass one of {listed}.")
    return first


def _occurrences(wording: str, text: str, in_words: bool) -> list[tuple[int, int]]:
    """An apostrophe or hyphen may end it, as in "Jordan's", but it does not begin or end between two letters."""
    if not wording:
        return []
    matches = [match.span() for match in regex.finditer(regex.escape(wording), text, overlapped=True)]
    whole = [(start, end) for start, end in matches if _is_edge(text, start) and _is_edge(text, end)]
    return whole or (matches if in_words else [])


def _is_edge(text: str, index: int) -> bool:
    pair = text[max(index - 1, 0) : index + 1]
    return len(pair) < 2 or split_words([pair]) != [(0, 0, 2)]


def _hint(wording: str, text: str) -> str:
    if wording and wording in text:
        return " as whole words."
    if other_case := wording and regex.search(regex.escape(wording), text, regex.IGNORECASE):
        return f". Did you mean {other_case[0]!r:.80}?"
    words = {text[word.start : word.end] for word in split_words([text])}
    nearest = difflib.get_close_matches(wording, sorted(words), n=1)
    return f". Did you mean {nearest[0]!r}?" if nearest else "."
