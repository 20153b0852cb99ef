"""Exchanging words for their counterparts, both ways at once, in the case in which they are written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hf_contrastive.text.phrases import Phrase, Phrases, compared
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import split_at_apostrophes, split_words

BOTH_WAYS = "both ways"
_SENTENCE_START = re.compile(r"""(^|[.!?\n])[\s"'(\u201c]*$""")
_NEGATION = re.compile(r"['\u2019]t\b", re.IGNORECASE)  # "Don" is not in "Don't"


class Counterpart(NamedTuple):
    old: str  # as the list has it
    new: str
    column: int  # of `old`


class Replacement(NamedTuple):
    span: Span
    new: str
    counterpart: Counterpart


class Swap:
    """A word that is in several pairs goes to its first partner. `columns` name the two sides of the pairs."""

    def __init__(self, name: str, pairs: Iterable[Sequence[str]], columns: Sequence[str]) -> None:
        self.name, self.columns = name, columns
        self._counterparts: dict[Phrase, Counterpart] = {}
        for pair in pairs:
            for column in (0, 1):
                self._counterparts.setdefault(key_of(pair[column]), Counterpart(pair[column], pair[1 - column], column))
        self._phrases = Phrases(self._counterparts)

    @property
    def words(self) -> list[str]:
        return [counterpart.old for counterpart in self._counterparts.values()]

    def replacements(self, texts: Sequence[str]) -> list[Replacement]:
        return [replacement for segment, text in enumerate(texts) for replacement in self._in_text(text, segment)]

    def direction(self, replacements: Sequence[Replacement]) -> str:
        column, *others = {replacement.counterpart.column for replacement in replacements}
        return BOTH_WAYS if others else f"{self.columns[column]} to {self.columns[1 - column]}"

    def new_word(self, counterpart: Counterpart, text: str, span: Span) -> str | None:
        """`None` leaves the word alone. One that is listed with a capital needs one, so that "Will" is not "will"."""
        lacks_capital = counterpart.old[0].isupper() and text[span.start].islower() and not text.islower()
        return None if lacks_capital else counterpart.new

    def _in_text(self, text: str, segment: int) -> Iterator[Replacement]:
        words = _words(text)
        occurrences = self._phrases.among([compared(text[x.start : x.end]) for x in words], [0] * len(words))
        free = 0
        for phrase, place in sorted(occurrences, key=lambda pair: (pair[1].start, -pair[1].stop)):
            span, counterpart = Span(segment, words[place[0]].start, words[place[-1]].end), self._counterparts[phrase]
            is_free = span.start >= free and not _NEGATION.match(text, span.end)
            if is_free and (new := self.new_word(counterpart, text, span)):
                yield Replacement(span, _in_case(new, counterpart.old, text, span), counterpart)
                free = span.end


def key_of(phrase: str) -> Phrase:
    return tuple(compared(phrase[start:end]) for _, start, end in _words(phrase))


def replaced(texts: Sequence[str], replacements: Sequence[Replacement]) -> list[str]:
    pieces: list[list[str]] = [[] for _ in texts]
    ends = [0] * len(texts)
    for (segment, start, end), new, _ in replacements:
        pieces[segment] += [texts[segment][ends[segment] : start], new]
        ends[segment] = end
    return ["".join([*done, text[end:]]) for done, text, end in zip(pieces, texts, ends, strict=True)]


def _words(text: str) -> list[Span]:
    return split_at_apostrophes(text, split_words([text]))


def _in_case(new: str, listed: str, text: str, span: Span) -> str:
    old = text[span.start : span.end]
    if old.isupper() and (text.isupper() or (len(old) > 1 and not listed.isupper())):
        return new.upper()
    starts_sentence = _SENTENCE_START.search(text, max(span.start - 10, 0), span.start)
    if old[0].isupper() and (starts_sentence or not listed[0].isupper()):
        return new[0].upper() + new[1:]
    return new.lower() if text.islower() else new
