"""An input with some of its words replaced or deleted, as a user would pass it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hf_contrastive.editing.editor import Place
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import checked_chat_argument
from hf_contrastive.text import phrases
from hf_contrastive.text.chat import is_chat
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.spans import Span

Edit = Mapping[Span, str]  # for words of the original, what stands there now; "" for nothing
KeyPath = tuple[str | int, ...]

_LINE = re.compile(r"[^\n\r\v\f\x85\u2028\u2029]+")
_TEXT_KEYS = ("messages", "text", "question", "text_pair", "context", "choices", "documents")


class _Field(NamedTuple):
    """One string of the input, and where it stands among the example's texts."""

    path: KeyPath
    text: str
    span: Span
    shift: int  # from a character of the example's text to the same in `text`


class EditableInput:
    """Templates, tools and roles stay as they are. Only what the texts, messages, choices and documents say changes."""

    def __init__(self, input_: Input, example: Example, has_choices: bool) -> None:
        """Documents and choices may have come as options, so they are taken from the example."""
        self._input = {key: value for key, value in input_.items() if key != "words"}
        if example.documents:
            self._input["documents"] = example.documents
        if has_choices:
            self._input["choices"] = list(example.texts[1:])
        if example.messages and is_chat(input_):
            self._input["messages"] = checked_chat_argument("messages", input_["messages"])
        unplaced = [pair for key in _TEXT_KEYS for pair in _strings(self._input.get(key), (key,))]
        self._fields = []
        for span in _stretches(example):
            stretch = example.slice(span)
            if match := next((pair for pair in unplaced if pair[1].strip() == stretch.strip()), None):
                unplaced.remove(match)
                self._fields.append(_Field(*match, span, _indent(match[1]) - _indent(stretch) - span.start))

    def can_change(self, word: Span) -> bool:
        return self._field(word) is not None

    def edited(self, edit: Edit) -> Input:
        input_ = dict(self._input)
        for field in {field for word in edit if (field := self._field(word))}:
            key, *path = field.path
            input_[str(key)] = _with_text(input_[str(key)], path, self._text(field, edit))
        return input_

    def place(self, word: Span, edit: Edit) -> Place:
        """Where the word, or what has become of it, stands in its own string after the edit."""
        field = self._field(word)
        assert field is not None
        new = edit.get(word, field.text[word.start + field.shift : word.end + field.shift])
        text = self._text(field, edit)
        # Only the changes before it move it. A stand-in keeps the blank before it from being closed up.
        before = field._replace(text=field.text[: word.start + field.shift] + "x")
        start = len(self._text(before, {other: x for other, x in edit.items() if other < word})) - 1
        return Place(text, min(start, len(text)), min(start + len(new), len(text)))

    def _field(self, word: Span) -> _Field | None:
        holding = (x for x in self._fields if x.span.segment == word.segment and x.span.start <= word.start)
        return next((field for field in holding if word.end <= field.span.end), None)

    def _text(self, field: _Field, edit: Edit) -> str:
        text, shift, deleted = field.text, field.shift, []
        for word in sorted(word for word in edit if (own := self._field(word)) and own.path == field.path):
            start, end = word.start + shift, word.end + shift
            if edit[word]:
                text = text[:start] + edit[word] + text[end:]
                shift += len(edit[word]) - (end - start)
            else:
                deleted.append(Span(0, start, end))
        return _without(text, deleted) if deleted else text


def _without(text: str, words: Sequence[Span]) -> str:
    """The gaps are closed within each line. A lost line break would be a change that the result does not list."""

    def closed(line: re.Match[str]) -> str:
        inside = [x for x in words if line.start() <= x.start < line.end()]
        spans = [Span(0, x.start - line.start(), x.end - line.start()) for x in inside]
        return phrases.without([line[0]], spans)[0] if spans else line[0]

    return _LINE.sub(closed, text)


def _stretches(example: Example) -> list[Span]:
    """The parts of the example's texts that a user wrote. A chat's first text also holds its template."""
    whole = [Span(segment, 0, len(text)) for segment, text in enumerate(example.texts)]
    if example.messages is None or example.rendered is None:
        return whole
    return [Span(0, place.start, place.end) for place in example.rendered.places if place.segment == 0] + whole[1:]


def _strings(value: JsonValue, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, Mapping):
        for key in value.keys() & {"content", "text"}:
            yield from _strings(value[key], (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, (*path, index))


def _with_text(value: JsonValue, path: Sequence[str | int], text: str) -> JsonValue:
    """A copy of the value in which the string at this path is another."""
    if isinstance(value, Mapping):
        return {key: _with_text(x, path[1:], text) if key == path[0] else x for key, x in value.items()}
    if isinstance(value, list):
        return [_with_text(x, path[1:], text) if index == path[0] else x for index, x in enumerate(value)]
    return text


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
