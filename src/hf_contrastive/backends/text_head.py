"""The head of a classifier that reads strings: each unit is one token, and an edit cuts it out of the string."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.options import DefaultViews, Options
from hf_contrastive.text import phrases
from hf_contrastive.text.chat import is_chat
from hf_contrastive.text.encoding import Encoding
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.labels import class_labels, decision_labels, numbered
from hf_contrastive.text.prompts import filled
from hf_contrastive.text.spans import Span


@dataclass(frozen=True)
class TextInput(PreparedInput):
    """Its row lists all units also after an edit. The model reads `text`."""

    template: str | None = None
    spans: tuple[Span, ...] = ()  # of the units
    deleted: frozenset[int] = frozenset()  # their numbers

    @property
    def text(self) -> str:
        texts: Sequence[str] = self.example.texts
        if self.deleted:
            texts = phrases.without(texts, (self.spans[unit] for unit in self.deleted))
        return filled(self.template, dict(enumerate(texts))).strings[0]


T = TypeVar("T", bound=TextInput)


class StringHead(BaseHead[T]):
    def without(self, question: T, deleted: Collection[range]) -> T:
        return replace(question, deleted=question.deleted.union(*deleted))

    def token_names(self, question: T, ids: Sequence[int]) -> list[str]:
        return [question.example.slice(question.spans[token]) for token in ids]


def unit_row(example: Example, options: Options) -> Row:
    if len(example.prompt(options.template).strings) > 1:
        raise InputError(
            "This model reads one string, and the input is a pair. Say how to join them, such as with "
            'template="{text} {text_pair}".'
        )
    tokens = range(len(example.units))
    places = np.column_stack([example.units.table, example.units.table[:, 0]])
    return Row.of(Encoding(tuple(tokens), None, tuple(range(token, token + 1) for token in tokens), places))


class TextHead(StringHead[TextInput]):
    reads = "a plain string"

    def __init__(self, labels: Sequence[str], multi_label: bool = False) -> None:
        self.labels = list(labels)
        self._multi_label = multi_label

    def is_multi_label(self) -> bool:
        return self._multi_label and len(self.labels) > 1

    def takes(self, given: Input, options: Options) -> bool:
        return not is_chat(given)

    def resolve_options(self, options: Options) -> Options:
        if options.labels and sorted(options.labels) != sorted(self.labels):
            raise InputError(f"This classifier has labels of its own, {self.labels}. Leave `labels` out of the call.")
        if len(self.labels) > 1:
            return super().resolve_options(options)
        if options.views not in (None, ("target",)):
            raise InputError('This classifier has one label, so it has only views=["target"].')
        return replace(options, views=DefaultViews(["target"]))

    def question(self, example: Example, given: Input, options: Options) -> TextInput:
        row = unit_row(example, options)
        # Among classes such as 1 to 5, a number is a class's name and not its position.
        has_numbers = any(label.removeprefix("-").isdecimal() for label in self.labels)
        target, foil = (str(x) if has_numbers and isinstance(x, int) else x for x in (example.target, example.foil))
        decision = decision_labels(self.labels, target, foil) if self.is_multi_label() else None
        labels = decision or class_labels(self.labels, target, foil)
        return TextInput(
            example, (row,), labels, options.all_foils, template=options.template, spans=tuple(example.units)
        )

    def label_names(self, options: Options) -> list[str]:
        return list(self.labels)

    def aliases(self, names: Sequence[str]) -> dict[str, str]:
        return numbered(names)
