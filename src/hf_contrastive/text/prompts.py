"""The strings that the tokenizer gets, and where an input's texts lie in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hf_contrastive.errors import InputError
from hf_contrastive.text.examples import Example


class Place(NamedTuple):
    """Where a text, or one message of it, sits in the strings."""

    sequence: int
    start: int
    end: int
    segment: int
    origin: int  # where the whole text starts


@dataclass(frozen=True)
class Prompt:
    strings: tuple[str, ...]  # one, or the two of a pair
    places: tuple[Place, ...]
    is_chat: bool = False  # a chat template has written the special tokens


def prompt_of(example: Example, template: str | None, segments: Sequence[int] | None = None) -> Prompt:
    """The one or two texts of `segments`, by default all, inside the template.

    Not `str.format`: other braces, in the template or the texts, are plain text.
    """
    if example.messages:
        return Prompt(example.texts[:1], tuple(Place(0, start, end, 0, 0) for start, end in example.contents), True)
    template, segments = template or "{text}", segments or range(len(example.texts))
    if "{text_pair}" in template and len(segments) == 1:
        raise InputError("The template holds {text_pair}, and this input has none. Add one, or change the template.")
    filled, places = "", []
    for part in re.split(r"(\{text\}|\{text_pair\})", template):
        if part in ("{text}", "{text_pair}"):
            segment = segments[part != "{text}"]
            part = example.texts[segment]
            places.append(Place(0, len(filled), len(filled) + len(part), segment, len(filled)))
        filled += part
    if len(places) < len(segments):
        second = example.texts[segments[1]]
        return Prompt((filled, second), (*places, Place(1, 0, len(second), segments[1], 0)))
    return Prompt((filled,), tuple(sorted(places, key=lambda place: place.segment)))
