"""Tokenising a prompt, and knowing which characters and units each token stands for."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

from hf_contrastive.errors import InputError
from hf_contrastive.text.examples import Example
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.words import Span

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

NO_UNIT = range(0)
_END = attrgetter("end")


@dataclass(frozen=True)
class Encoding:
    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None
    units: tuple[range, ...]  # per token; none for a special or template token
    spans: tuple[Span | None, ...]  # per token, its characters
    parts: tuple[int | None, ...]  # per token that may be cut off, the number of its text or message
    unseen: frozenset[int] = frozenset()  # the units of the tokens that were cut off
    truncated: bool = False

    def kept(self, positions: Sequence[int]) -> "Encoding":
        ids, units, spans, parts, type_ids = (
            values and tuple(values[position] for position in positions)
            for values in (self.ids, self.units, self.spans, self.parts, self.type_ids)
        )
        return replace(self, ids=ids, type_ids=type_ids, units=units, spans=spans, parts=parts)  # type: ignore[arg-type]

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


def encode(tokenizer: "PreTrainedTokenizerBase", example: Example, prompt: Prompt, continues: bool = False) -> Encoding:
    """To a model that `continues` texts or reads chats, a prompt that begins with the start token is rendered."""
    strings = prompt.strings
    takes_prompts = (continues or tokenizer.chat_template) and len(strings) == 1
    is_rendered = bool(takes_prompts and tokenizer.bos_token and strings[0].startswith(tokenizer.bos_token))
    encoded = tokenizer(
        *strings,
        add_special_tokens=not (prompt.is_chat or is_rendered),
        return_offsets_mapping=True,
        return_attention_mask=False,
        verbose=False,
    )
    ids, offsets, sequences = encoded["input_ids"], encoded["offset_mapping"], encoded.sequence_ids()
    units: list[range] = [NO_UNIT] * len(ids)
    spans: list[Span | None] = [None] * len(ids)
    parts: list[int | None] = [None] * len(ids)
    positions = [[i for i, found in enumerate(sequences) if found == sequence] for sequence in range(len(strings))]
    has_units = False
    for part, place in enumerate(prompt.places):
        string, among = strings[place.sequence], positions[place.sequence]
        finder = UnitFinder(example, Span(place.segment, place.in_text(place.start), place.in_text(place.end)))
        has_units |= bool(finder.units)
        low = bisect_left(among, place.start, key=lambda position: offsets[position][1])
        high = bisect_right(among, place.end, key=lambda position: offsets[position][0])
        for position in among[low:high]:
            start, end = offsets[position]
            if start < end and not (start < place.end and end > place.start):
                continue
            span = Span(place.segment, place.in_text(max(start, place.start)), place.in_text(min(end, place.end)))
            units[position], spans[position] = units[position] or finder.find(span.start, span.end), span
            if end <= place.end and not string[start : place.start].strip() and not (is_rendered and position == 0):
                parts[position] = part
    if has_units and not any(units):
        raise InputError("The tokenizer makes no token of this text. Pass a text in a script that the model reads.")
    types = encoded.get("token_type_ids")
    return Encoding(tuple(ids), types and tuple(types), tuple(units), tuple(spans), tuple(parts))


class UnitFinder:
    """Looks among the units that lie in one span of an example."""

    def __init__(self, example: Example, span: Span) -> None:
        self.text, self.span = example.texts[span.segment], span
        self.first = bisect_left(example.units, (span.segment, span.start))
        self.units = example.units[self.first : bisect_left(example.units, (span.segment, span.end))]

    def find(self, start: int, end: int) -> range:
        """The units that a token touches. Blank space goes to the next unit, or the last, so no relevance is lost."""
        start, end = max(start, self.span.start), min(end, self.span.end)
        low = high = bisect_right(self.units, start, key=_END)
        while high < len(self.units) and self.units[high].start < end:
            high += 1
        if low == high and self.units and not any(c.isprintable() and c != " " for c in self.text[start:end]):
            low = min(low, len(self.units) - 1)
            high = low + 1
        return range(self.first + low, self.first + high)
