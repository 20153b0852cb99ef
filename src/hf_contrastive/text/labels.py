"""Label names to class or token ids, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hf_contrastive.errors import InputError
from hf_contrastive.options import Given, check_choice
from hf_contrastive.text.tokenizers import check_embedded
from hf_contrastive.text.words import folded

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedTokenizerBase

Label = tuple[int, ...]


@dataclass(frozen=True)
class Labels:
    """The labels in play for one input. `names` covers the target, the foil and any candidates."""

    target: Label | None
    foil: Label | None
    candidates: tuple[Label, ...] | None
    names: dict[Label, str]
    is_decision: bool = False  # the sides are a multi-label classifier's "X" and "not X"


def class_names(config: "PreTrainedConfig") -> list[str]:
    """By id. A config that was filled from JSON has its ids as text."""
    return [str(name) for _, name in sorted((config.id2label or {}).items(), key=lambda item: int(item[0]))]


def class_labels(names: Sequence[str], target: Given, foil: Given) -> Labels:
    if len(names) == 1 and foil is not None:
        raise InputError("This model has one logit, so it has no foil. Leave the foil out for the target view alone.")
    labels = [(i,) for i in range(len(names))]
    return Labels(*chosen(names, labels, target, foil), None, dict(zip(labels, names, strict=True)))


def negated(name: str) -> str:
    return f"not {name}"


def decision_labels(names: Sequence[str], target: Given, foil: Given) -> Labels | None:
    """For a multi-label classifier, if a side is "not X". Such sides have columns of their own, after the labels'."""
    classes = set(map(folded, names))
    columns = {folded(negated(name)): column for column, name in enumerate(names)}
    is_negated = [isinstance(x, str) and folded(x) in columns and folded(x) not in classes for x in (target, foil)]
    if not any(is_negated):
        return None
    absent, other = (target, foil) if is_negated[0] else (foil, target)
    column = columns[folded(str(absent))]
    if all(is_negated) or (other is not None and index_of(names, named(other)) != column):
        raise InputError(
            f"{absent!r} can be contrasted only with {names[column]!r}. Pass that, or leave {other!r} out."
        )
    yes, no = (column,), (len(names) + column,)
    target_side, foil_side = (no, yes) if is_negated[0] else (yes, no)
    return Labels(target_side, foil_side, None, {yes: names[column], no: negated(names[column])}, is_decision=True)


def numbered(names: Sequence[str]) -> dict[str, str]:
    """Each name by its id as text, unless names are numbers themselves."""
    return {} if any(map(str.isdecimal, names)) else {str(index): name for index, name in enumerate(names)}


def entailment_id(names: Sequence[str]) -> int | None:
    """The class that marks a model of natural language inference, found as transformers finds it."""
    return next((index for index, name in enumerate(names) if name.lower().startswith("entail")), None)


class Vocabulary:
    """Labels that a model generates: as a text of their own, or as the continuation of the prompt."""

    def __init__(
        self, tokenizer: "PreTrainedTokenizerBase", config: "PreTrainedConfig | None", continues: bool
    ) -> None:
        """Without a config, the model has the tokenizer's tokens."""
        self.tokenizer, self.config = tokenizer, config and config.get_text_config(decoder=True)
        # Many tokenizers put a space before whatever starts a text, so a continuation is read after something else.
        self.anchor = "\n" if continues else ""
        self.anchor_ids = self._ids(self.anchor)

    def labels(self, candidates: Sequence[str] | None, target: Given, foil: Given) -> Labels:
        if candidates:
            labels = self._distinct_labels(candidates)
            names = dict(zip(labels, candidates, strict=True))
            return Labels(*chosen(candidates, labels, target, foil), tuple(labels), names)
        values = [named(value) for value in (target, foil) if value is not None]
        check_different(target, foil, target)
        labels = self._distinct_labels(values)
        names = {label: value for label, value in zip(labels, values, strict=True) if isinstance(value, str)}
        return Labels(None if target is None else labels[0], None if foil is None else labels[-1], None, names)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._text([*self.anchor_ids, *tokens]).removeprefix(self._text(self.anchor_ids))

    def offsets(self, text: str, tokens: Label) -> list[tuple[int, int]] | None:
        """Where in the text each of the tokens lies, if those are what it is read as."""
        encoded = self.tokenizer(self.anchor + text, add_special_tokens=False, return_offsets_mapping=True)
        skipped, shift = len(self.anchor_ids), len(self.anchor)
        if tuple(encoded["input_ids"][skipped:]) != tokens:
            return None
        return [(start - shift, end - shift) for start, end in encoded["offset_mapping"][skipped:]]

    def name(self, token: int) -> str:
        text = self.decode([token])
        readable = text and "\ufffd" not in text
        return text if readable else str(self.tokenizer.convert_ids_to_tokens(token) or f"<{token}>")

    def _distinct_labels(self, values: Sequence[str | int]) -> list[Label]:
        labels = [self.encode(value) for value in values]
        firsts: dict[Label, int] = {}
        for index, label in enumerate(labels):
            if firsts.setdefault(label, index) != index:
                raise InputError(
                    f"The tokenizer reads {values[labels.index(label)]!r} and {values[index]!r} as the same tokens, so "
                    "the model cannot tell them apart. Use other labels."
                )
        starts = {label[:n] for label in labels for n in range(1, len(label))}
        end = self.tokenizer.eos_token_id
        if starts.isdisjoint(labels):
            return labels
        if end is None or not starts.union(labels).isdisjoint((*label, end) for label in labels):
            raise InputError(
                f"One of {list(values)} is the start of another, and no end-of-sequence token can close it. "
                "End it with a full stop or a line break."
            )
        return [(*label, end) if label in starts else label for label in labels]

    def encode(self, value: str | int) -> Label:
        size = self.config.vocab_size if self.config else len(self.tokenizer)
        if isinstance(value, int):
            if not 0 <= value < size:
                raise InputError(f"There is no token id {value}. Pass a string, or an id from 0 to {size - 1}.")
            return (value,)
        ids = self._ids(self.anchor + value)
        anchored = ids[: len(self.anchor_ids)] == self.anchor_ids
        label = tuple(ids[len(self.anchor_ids) :] if anchored else self._ids(value))
        if not label:
            raise InputError(f"The label {value!r} has no tokens. Pass the text that the model would generate.")
        if self.tokenizer.unk_token_id in label and self.tokenizer.unk_token not in value:
            raise InputError(f"The model's vocabulary cannot spell the label {value!r}. Use other words for it.")
        check_embedded(self.tokenizer, label, size)
        return label

    def first_token(self, text: str) -> int | None:
        """`None` for a text that the vocabulary cannot spell."""
        try:
            return self.encode(text)[0]
        except InputError:
            return None

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def _text(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, clean_up_tokenization_spaces=False))


def chosen(
    names: Sequence[str], labels: Sequence[Label], target: Given, foil: Given
) -> tuple[Label | None, Label | None]:
    first, second = (None if value is None else index_of(names, named(value)) for value in (target, foil))
    check_different(first, second, target)
    return None if first is None else labels[first], None if second is None else labels[second]


def check_different(target: Given, foil: Given, shown: Given) -> None:
    if target is not None and target == foil:
        raise InputError(f"The target and the foil are both {shown!r}. Pass two different labels, or leave one out.")


def named(value: str | int | tuple[int, int]) -> str | int:
    if isinstance(value, tuple):
        raise InputError(f"This model's target or foil must be a label's name or a class id, not {list(value)}.")
    return value


def index_of(names: Sequence[str], value: str | int, what: str = "label") -> int:
    if isinstance(value, str):
        if value in names:
            return names.index(value)
        alike = [i for i, name in enumerate(names) if folded(name) == folded(value)]
        if len(alike) == 1:
            return alike[0]
        # Files and command lines can only give an id as text. Among names such as "1" to "5" it would be a guess.
        if not value.isdecimal() or any(name.isdecimal() for name in names):
            check_choice(what, value, names)
        value = int(value)
    if not 0 <= value < len(names):
        number, listed = "class id" if what == "label" else what, [name[:60] for name in names[:50]]
        raise InputError(f"There is no {number} {value}. The ids 0 to {len(names) - 1} stand for {listed}.")
    return value
