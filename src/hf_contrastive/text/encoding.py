"""Tokenising prompts, and knowing which characters and units each token stands for."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.text.examples import Example
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.spans import IntArray, Span, table_of

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

NO_UNIT = range(0)


class Tokens(NamedTuple):
    """A prompt as the tokenizer reads it."""

    ids: list[int]
    type_ids: list[int] | None
    offsets: IntArray  # [tokens, 2]
    sequences: list[int | None]  # which of the prompt's strings each is from
    is_rendered: bool  # the prompt brought its own start token


@dataclass(frozen=True, eq=False)
class Encoding:
    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None
    units: tuple[range, ...]  # per token; none for a special or template token
    places: IntArray  # per token: its segment, start and end, and the number of its text if it may be cut off; else -1
    unseen: frozenset[int] = frozenset()  # the units of the tokens that were cut off
    truncated: bool = False

    @cached_property
    def spans(self) -> list[Span | None]:
        return [Span(*place) if place[0] >= 0 else None for place in self.places[:, :3].tolist()]

    @cached_property
    def parts(self) -> list[int | None]:
        return [part if part >= 0 else None for part in self.places[:, 3].tolist()]

    def kept(self, positions: Sequence[int]) -> "Encoding":
        return replace(
            self,
            ids=tuple(self.ids[i] for i in positions),
            type_ids=self.type_ids and tuple(self.type_ids[i] for i in positions),
            units=tuple(self.units[i] for i in positions),
            places=self.places[list(positions)],
        )

    def tokens_of(self, span: Span) -> list[int]:
        """The positions of the tokens that spell the span. A space that is a token of its own opens what follows."""
        tokens = self._placed
        low = bisect_left(tokens, (span.segment, span.start), key=lambda token: (token[0].segment, token[0].end))
        high = bisect_left(tokens, ((span.segment, span.end),))
        return [position for token, position in tokens[low:high] if token.end > span.start or token.start == span.start]

    @cached_property
    def _placed(self) -> list[tuple[Span, int]]:
        tokens = [(span, position) for position, span in enumerate(self.spans) if span]
        return sorted(tokens, key=lambda token: token[0].segment)


def tokenize(tokenizer: "PreTrainedTokenizerBase", prompts: Sequence[Prompt], continues: bool = False) -> list[Tokens]:
    """To a model that `continues` texts or reads chats, a prompt that begins with the start token is rendered."""
    start = tokenizer.bos_token if continues or tokenizer.chat_template else None
    alike: dict[tuple[int, bool, bool], list[int]] = {}
    for index, prompt in enumerate(prompts):
        is_rendered = bool(start and len(prompt.strings) == 1 and prompt.strings[0].startswith(start))
        alike.setdefault((len(prompt.strings), is_rendered, prompt.is_chat), []).append(index)
    by_index = {}
    for (_, is_rendered, is_chat), indices in alike.items():
        encoded = tokenizer(
            *map(list, zip(*(prompts[index].strings for index in indices), strict=True)),
            add_special_tokens=not (is_chat or is_rendered),
            return_attention_mask=False,
            verbose=False,
        )
        types = encoded.get("token_type_ids") or [None] * len(indices)
        for index, ids, type_ids, read in zip(indices, encoded["input_ids"], types, encoded.encodings, strict=True):
            by_index[index] = Tokens(ids, type_ids, table_of(read.offsets, 2), read.sequence_ids, is_rendered)
    return [by_index[index] for index in range(len(prompts))]


def encode(tokenizer: "PreTrainedTokenizerBase", example: Example, prompt: Prompt) -> Encoding:
    return aligned(example, prompt, *tokenize(tokenizer, [prompt]))


def aligned(example: Example, prompt: Prompt, tokens: Tokens) -> Encoding:
    bounds, places = np.zeros((len(tokens.ids), 2), np.int64), np.full((len(tokens.ids), 4), -1)
    strings = [_stretch(tokens.sequences, sequence) for sequence in range(len(prompt.strings))]
    for part, place in enumerate(prompt.places):
        # Offsets rise, so a text's tokens are those from the first that ends in it to the last that starts in it.
        (first, last), string = strings[place.sequence], prompt.strings[place.sequence]
        starts, ends = tokens.offsets[first:last].T
        low = min(ends.searchsorted(place.start, "right"), starts.searchsorted(place.start))
        high = max(starts.searchsorted(place.end), ends.searchsorted(place.end, "right"))
        if low >= high:
            continue
        inside, offsets = slice(first + low, first + high), place.in_text(tokens.offsets[first + low : first + high])
        whole = Span(place.segment, place.start - place.origin, place.end - place.origin - len(place.escapes))
        text_bounds = units_at(example, whole, offsets)
        if part:  # a token that reaches into two texts stays with the first
            text_bounds = np.where(bounds[inside, 1:] > 0, bounds[inside], text_bounds)
        bounds[inside], places[inside, 0], places[inside, 1:3] = text_bounds, place.segment, offsets
        # A token that holds some of the template is never cut off.
        while low < high and (string[starts[low] : place.start].strip() or (tokens.is_rendered and not first + low)):
            low += 1
        places[first + low : first + min(high, ends.searchsorted(place.end, "right")), 3] = part
    segments = example.units.table[:, 0]
    if not bounds.any() and any(place.segment in segments for place in prompt.places):
        raise InputError("The tokenizer makes no token of this text. Pass a text in a script that the model reads.")
    return Encoding(tuple(tokens.ids), tuple(tokens.type_ids) if tokens.type_ids else None, ranges(bounds), places)


def units_at(example: Example, within: Span, offsets: IntArray) -> IntArray:
    """Per token, the first unit that it touches and the one after the last, among those `within`; else two zeros.

    Blank space goes to the next unit, or the last, so no relevance is lost.
    """
    among, text = example.units.starting_in(within), example.texts[within.segment]
    units, bounds = example.units.table[among.start : among.stop], np.empty_like(offsets)
    bounds[:, 0], bounds[:, 1] = (
        units[:, 2].searchsorted(offsets[:, 0], "right"),
        units[:, 1].searchsorted(offsets[:, 1]),
    )
    bounds += among.start
    for token in (bounds[:, 0] >= bounds[:, 1]).nonzero()[0].tolist():
        is_blank = among and not any(c.isprintable() and c != " " for c in text[slice(*offsets[token])])
        unit = min(bounds[token, 0], among.stop - 1)
        bounds[token] = (unit, unit + 1) if is_blank else 0
    return bounds


def ranges(bounds: IntArray) -> tuple[range, ...]:
    return tuple(map(range, *bounds.T.tolist()))


def _stretch(sequences: list[int | None], sequence: int) -> tuple[int, int]:
    if sequence not in sequences:
        return 0, 0
    return sequences.index(sequence), len(sequences) - sequences[::-1].index(sequence)
