"""Stretches of an input's texts, one at a time or as an array."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]


class Span(NamedTuple):
    """Characters of one of an input's texts."""

    segment: int  # 0 for the text, then its pair, or each of its choices or documents
    start: int
    end: int


class Spans(Sequence[Span]):
    """In order. An object for each word would take longer to make than a small model takes to read it."""

    def __init__(self, table: IntArray) -> None:
        self.table = table  # [spans, 3]

    @classmethod
    def of(cls, spans: Iterable[Sequence[int]]) -> "Spans":
        return spans if isinstance(spans, Spans) else cls(table_of(spans, 3))

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, index: int) -> Span: ...

    @overload
    def __getitem__(self, index: slice) -> "Spans": ...

    def __getitem__(self, index: int | slice) -> "Span | Spans":
        return Spans(self.table[index]) if isinstance(index, slice) else Span(*self.table[index].tolist())

    def __iter__(self) -> Iterator[Span]:
        return starmap(Span, self.table.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def starting_in(self, span: Span) -> range:
        first, last = self.table[:, 0].searchsorted((span.segment, span.segment + 1)).tolist()
        low, high = self.table[first:last, 1].searchsorted((span.start, span.end)).tolist()
        return range(first + low, first + high)


def disjoint(spans: Iterable[Span]) -> list[Span]:
    """In order, without empty ones. Those that overlap, such as the bytes of one character, become one."""
    joined: list[Span] = []
    for span in sorted(span for span in spans if span.start < span.end):
        if joined and joined[-1].segment == span.segment and span.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def table_of(rows: Iterable[Iterable[int]], width: int) -> IntArray:
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, width)
