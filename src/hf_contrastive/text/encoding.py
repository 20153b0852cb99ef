"""Tokenising an example inside its template, and knowing which words each token stands for."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hf_contrastive.errors import InputError
from hf_contrastive.text.examples import Example
from hf_contrastive.text.words import Word


@dataclass(frozen=True)
class Encoding:
    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None
    token_words: list[range]  # per token, its words: none for a special or template token
    unseen: set[int]  # words that were cut off
    truncated: bool

    def word_tokens(self, words: int) -> tuple[tuple[int, ...], ...]:
        """Per word, the positions of its tokens."""
        positions: list[list[int]] = [[] for _ in range(words)]
        for position, owners in enumerate(self.token_words):
            for word in owners:
                positions[word].append(position)
        return tuple(map(tuple, positions))


class _Place(NamedTuple):
    """Where a text, or one message of it, sits in the strings that are tokenised."""

    sequence: int
    start: int
    end: int
    segment: int
    origin: int  # where the whole text starts


def encode(
    tokenizer: Any,
    example: Example,
    template: str | None,
    limit: int | None,
    truncation: bool,
    cut_left: bool,
    hypothesis: str | None = None,
    continues: bool = False,
) -> Encoding:
    """Over `limit` tokens, the texts are cut. The template, the hypothesis and the special tokens never are.

    To a model that `continues` texts or reads chats, a prompt that begins with the start token is already rendered.
    """
    if example.messages:
        strings, places = [*example.texts], [_Place(0, start, end, 0, 0) for start, end in example.contents]
    else:
        strings, places = _fill(template or "{text}", example.texts)
    takes_prompts = (continues or tokenizer.chat_template) and len(strings) == 1 and not hypothesis
    is_rendered = bool(takes_prompts and tokenizer.bos_token and strings[0].startswith(tokenizer.bos_token))
    encoded = tokenizer(
        *strings,
        *([hypothesis] if hypothesis else []),
        add_special_tokens=not (example.messages or is_rendered),  # a chat template writes its own
        return_offsets_mapping=True,
        return_attention_mask=False,
        verbose=False,
    )
    ids = encoded["input_ids"]
    token_words = [range(0)] * len(ids)
    removable: list[list[int]] = []
    spans = list(zip(encoded.sequence_ids(), encoded["offset_mapping"], strict=True))
    for place in places:
        bounds = place.start - place.origin, place.end - place.origin
        finder = WordFinder(example.words, place.segment, example.texts[place.segment], *bounds)
        removable.append([])
        for index, (sequence, (start, end)) in enumerate(spans):
            inside = start < place.end and end > place.start if end > start else place.start <= start <= place.end
            if sequence == place.sequence and inside:
                token_words[index] = token_words[index] or finder.find(start - place.origin, end - place.origin)
                is_start_token = is_rendered and index == 0
                if end <= place.end and not strings[sequence][start : place.start].strip() and not is_start_token:
                    removable[-1].append(index)
    if not any(token_words):
        raise InputError("The tokenizer makes no token of this text. Pass a text in a script that the model reads.")

    dropped: set[int] = set()
    if limit is not None and len(ids) > limit:
        if not truncation:
            raise InputError(
                f"The input has {len(ids)} tokens, and the limit is {limit}. Shorten it, or pass truncation=True."
            )
        dropped = _cut(removable, len(ids), limit, cut_left)
    kept = [index for index in range(len(ids)) if index not in dropped]
    types = encoded.get("token_type_ids")
    return Encoding(
        ids=tuple(ids[i] for i in kept),
        type_ids=None if types is None else tuple(types[i] for i in kept),
        token_words=[token_words[i] for i in kept],
        unseen={w for i in dropped for w in token_words[i]} - {w for i in kept for w in token_words[i]},
        truncated=bool(dropped),
    )


def _fill(template: str, texts: Sequence[str]) -> tuple[list[str], list[_Place]]:
    """Not `str.format`: other braces, in the template or the texts, are plain text."""
    if "{text_pair}" in template and len(texts) == 1:
        raise InputError("The template holds {text_pair}, and this input has none. Add one, or change the template.")
    prompt, places = "", {}
    for part in re.split(r"(\{text\}|\{text_pair\})", template):
        if part in ("{text}", "{text_pair}"):
            segment = int(part != "{text}")
            part = texts[segment]
            places[segment] = _Place(0, len(prompt), len(prompt) + len(part), segment, len(prompt))
        prompt += part
    if len(places) < len(texts):
        return [prompt, texts[1]], [places[0], _Place(1, 0, len(texts[1]), 1, 0)]
    return [prompt], [places[segment] for segment in range(len(texts))]


def _cut(removable: Sequence[list[int]], length: int, limit: int, left: bool) -> set[int]:
    """The tokens to drop. Of a pair, the longer text gives way first, as in transformers."""
    room = limit - (length - sum(map(len, removable)))
    if room < len(removable):
        raise InputError(
            f"The template and special tokens take {limit - room} of the {limit} tokens allowed, which leaves no room "
            "for the text. Shorten the template or the labels, or raise max_length."
        )
    dropped: set[int] = set()
    for position, tokens in enumerate(sorted(removable, key=len)):
        keep = min(len(tokens), room // (len(removable) - position))
        room -= keep
        dropped.update(tokens[: len(tokens) - keep] if left else tokens[keep:])
    return dropped


class WordFinder:
    """Looks among the words of one text, from `start` to `end`."""

    def __init__(self, words: Sequence[Word], segment: int, text: str, start: int, end: int) -> None:
        self.text, self.start, self.end = text, start, end
        self.first = sum((word.segment, word.start) < (segment, start) for word in words)
        self.words = [word for word in words if word.segment == segment and start <= word.start < end]
        self.ends = [word.end for word in self.words]

    def find(self, start: int, end: int) -> range:
        """The words that a span touches. Blank space goes to the next word, or the last, so no relevance is lost."""
        start, end = max(start, self.start), min(end, self.end)
        low = high = bisect_right(self.ends, start)
        while high < len(self.words) and self.words[high].start < end:
            high += 1
        if low == high and self.words and not any(c.isprintable() and c != " " for c in self.text[start:end]):
            low = min(low, len(self.words) - 1)
            high = low + 1
        return range(self.first + low, self.first + high)
