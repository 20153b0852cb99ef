"""Finding words in a text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import regex

from hf_contrastive.errors import InputError
from hf_contrastive.text.spans import IntArray, Span, Spans, table_of

# Scripts that put no space between words. SA holds Thai, Lao, Khmer, Myanmar and their neighbours; CJ, the small kana
# and the mark that lengthens a vowel.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Tangut}\p{Nushu}\p{Javanese}\p{Balinese}\p{Buginese}"
    r"\p{Batak}\p{Line_Break=SA}\p{Line_Break=CJ}]"
)
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+"
# Joiners (U+200C, U+200D) sit inside Persian and Indic words as apostrophes do. \X keeps an emoji whole, but in a run
# of flags it would count back to the run's start each time.
_WORD = regex.compile(
    rf"{_LETTERS}(?:['\u2019\u200c\u200d]{_LETTERS})*|\p{{Regional_Indicator}}{{2}}(?=\p{{Regional_Indicator}})"
    r"|(?![\s\p{Z}\p{Cc}\p{Cf}])\X",
    regex.VERSION1,
)
# The same, several times as fast, for a text of Latin letters and common punctuation.
_LATIN = r"\t-~\xa0-\xac\xae-\u02af\u2010-\u2027\u20ac"
_BEYOND_LATIN = re.compile(rf"[^{_LATIN}]")
_LATIN_WORD = re.compile(r"([^\W_]+(?:['\u2019][^\W_]+)*|[^\x00-\x20\xa0])")

_APOSTROPHE_OR_REST = re.compile(r"['\u2019]|[^'\u2019]+")


def folded(name: str) -> str:
    """A label or word as it is compared: whatever its case, its outer spaces, and the way its accents are stored."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def split_words(texts: Sequence[str]) -> Spans:
    """Runs of letters, digits and marks with inner apostrophes, and each other visible character.

    In a script without spaces each character is a word, with its marks, so no word is coarser than a model's tokens.
    """
    tables = []
    for segment, text in enumerate(texts):
        bounds = _word_bounds(text)
        table = np.empty((len(bounds), 3), np.int64)
        table[:, 0], table[:, 1:] = segment, bounds
        tables.append(table)
    return Spans(tables[0] if len(tables) == 1 else np.concatenate(tables))


def _word_bounds(text: str) -> IntArray:
    if _BEYOND_LATIN.search(text):
        return table_of([match.span() for match in _WORD.finditer(text)], 2)
    # Gaps and words in turn. Adding up their lengths is quicker than making a match object for each word.
    pieces = _LATIN_WORD.split(text)
    return np.fromiter(map(len, pieces), np.int64, len(pieces) - 1).cumsum().reshape(-1, 2)


def run_together(before: str, after: str) -> bool:
    """Whether the last word of one text and the first of the next would be read as one, with no space between."""
    word = _WORD.match(before[-1:] + after[:2]) if before else None
    return word is not None and word.end() > 1


def split_at_apostrophes(text: str, words: Iterable[Span]) -> list[Span]:
    """The words, with `Nokia's` as three: a name or an answer may end or begin at an apostrophe."""
    return [
        Span(word.segment, *part.span())
        for word in words
        for part in _APOSTROPHE_OR_REST.finditer(text, word.start, word.end)
    ]


def locate_words(texts: Sequence[str], words: Sequence[str]) -> list[Span]:
    """Place the caller's words in the texts, in order. They may leave parts out."""
    located = []
    segment = cursor = 0
    for index, word in enumerate(words):
        while (start := _find(texts[segment], word, cursor)) < 0:
            segment, cursor = segment + 1, 0
            if segment == len(texts):
                raise InputError(
                    f"Word {index}, {word!r}, is not in the text after the words before it. "
                    "`words` must be slices of the text, in order."
                )
        cursor = start + len(word)
        located.append(Span(segment, start, cursor))
    return located


def _find(text: str, word: str, cursor: int) -> int:
    first = text.find(word, cursor)
    if first < 0 or not text[cursor:first].strip():
        return first
    # Something was left out. Do not mistake the inside of it for the word.
    whole = regex.compile(rf"(?<!\w){regex.escape(word)}(?!\w)").search(text, first) if word.isalnum() else None
    return whole.start() if whole else first
