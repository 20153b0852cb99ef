"""The strings that the tokenizer gets, and where an input's texts lie in them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.text.spans import IntArray


class Place(NamedTuple):
    """Where a text, or one message of it, sits in the strings."""

    sequence: int
    start: int
    end: int
    segment: int
    origin: int  # where the whole text starts
    escapes: tuple[int, ...] = ()  # where the string has characters that the text has not, as JSON adds them

    def in_text(self, offsets: IntArray) -> IntArray:
        inside = np.minimum(np.maximum(offsets, self.start), self.end)
        return inside - self.origin - (np.searchsorted(self.escapes, inside, "right") if self.escapes else 0)


@dataclass(frozen=True)
class Prompt:
    strings: tuple[str, ...]  # one, or the two of a pair
    places: tuple[Place, ...]
    is_chat: bool = False  # a chat template has written the special tokens

    def after(self, prefix: str) -> "Prompt":
        """With this before its first string."""
        shift = len(prefix)
        places = tuple(
            x if x.sequence else x._replace(start=x.start + shift, end=x.end + shift, origin=x.origin + shift)
            for x in self.places
        )
        return Prompt((prefix + self.strings[0], *self.strings[1:]), places, self.is_chat)


def filled(template: str | None, texts: Mapping[int, str]) -> Prompt:
    """One or two texts, by segment, inside the template.

    Not `str.format`: other braces, in the template or the texts, are plain text.
    """
    template, segments = template or "{text}", list(texts)
    if template == "{text}" and len(segments) == 1:  # the usual case, quickly
        return Prompt((texts[segments[0]],), (Place(0, 0, len(texts[segments[0]]), segments[0], 0),))
    if "{text_pair}" in template and len(segments) == 1:
        raise InputError("The template holds {text_pair}, and this input has none. Add one, or change the template.")
    string, places = "", []
    for part in re.split(r"(\{text\}|\{text_pair\})", template):
        if part in ("{text}", "{text_pair}"):
            segment = segments[part != "{text}"]
            part = texts[segment]
            places.append(Place(0, len(string), len(string) + len(part), segment, len(string)))
        string += part
    if len(places) < len(segments):
        second = texts[segments[1]]
        return Prompt((string, second), (*places, Place(1, 0, len(second), segments[1], 0)))
    return Prompt((string,), tuple(sorted(places, key=lambda place: place.segment)))
