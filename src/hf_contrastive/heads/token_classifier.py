"""Token classifiers. A side is a label's logit at a word's first token, and the mean of those over a span's words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from torch import Tensor
from transformers import PreTrainedModel

from hf_contrastive.errors import InputError
from hf_contrastive.heads.base import Head, is_named
from hf_contrastive.heads.questions import Asked, Contrast, Question, best_first, sides_among, sum_at
from hf_contrastive.options import Given, Options, check_choice, checked_label
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.encoding import Encoding
from hf_contrastive.text.examples import Example, Input, value_of
from hf_contrastive.text.labels import Label, Labels, class_names, index_of, named
from hf_contrastive.text.places import one_place
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import folded, split_words

OUTSIDE = "O"
_TAG = re.compile(r"(?:([BIESLU])-)?(.+)", re.DOTALL)  # where in an entity the word stands, and the entity's type


@dataclass(frozen=True)
class Tagging(Question):
    """Its labels are sets of class ids, such as B-PER and I-PER. A settled side has one class id for each word."""

    words: Sequence[Span] = ()  # those of `at`; or all that the model sees, until an entity is chosen
    positions: Sequence[int] = ()  # of each one's first token
    has_at: bool = False


class TokenClassifier(Head[Tagging]):
    reads = "a text and the word `at`"
    keys = ("at",)

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_named(model, "ForTokenClassification")

    def settled(self, options: Options) -> Options:
        self.refuse(options, "labels")
        return super().settled(options)

    def question(self, example: Example, given: Input, options: Options) -> Tagging:
        labels, at = self._labels(example.target, example.foil), checked_label("at", value_of("at", given, options))
        words = [word for word in _words(example, options) if word.segment == 0]
        encoding, focus = self.encode(example, example.prompt(options.template)), []
        if at is not None:
            start, end = one_place(at, example.texts[0], "`at`", "text")
            words = [word for word in words if word.start < end and word.end > start]
            focus = list(_first_tokens(encoding, words).values())
        encoding = fitted(encoding, self.limit(options), focus)
        firsts = _first_tokens(encoding, words)
        if not firsts:
            raise InputError(f"`at` {at!r} has no word that the model reads. Point it at one of the text's words.")
        fields = {"words": list(firsts), "positions": list(firsts.values()), "has_at": at is not None}
        return Tagging(example, (self.row(encoding),), labels, options.all_foils, **fields)  # type: ignore[arg-type]

    def choose(self, question: Tagging, outputs: Sequence[Tensor]) -> "_Choice":
        logits = outputs[0][list(question.positions)].double()
        words = range(len(logits))
        if not question.has_at:
            words = self._surest(logits)
        logits, labels = logits[words.start : words.stop], question.labels
        ranking = best_first({ids: logits[:, ids].amax(1).mean().item() for ids in labels.candidates or ()})
        taken = {*(labels.target or ()), *(labels.foil or ())}
        others = [ids for ids in ranking if taken.isdisjoint(ids)]
        if not others and not labels.target:
            raise InputError("The foil leaves the model no label for the target. Pass a target too.")
        sides = sides_among(question, others)
        tags = tuple(tuple(ids[best] for best in logits[:, ids].argmax(1).tolist()) for ids in sides)
        return _Choice(labels.names[ranking[0]], tags, tuple(labels.names[ids] for ids in sides), words, sides)

    def pinned(self, question: Tagging, contrast: Any) -> Tagging:
        part = slice(contrast.words.start, contrast.words.stop)
        positions = tuple(question.positions[part])
        rows = (replace(question.rows[0], anchors=positions),)
        return replace(question, rows=rows, contrast=contrast, words=question.words[part], positions=positions)

    def sides(self, asked: Sequence[Asked[Tagging]], output: Tensor) -> Tensor:
        places = []
        for question, (row,), first in asked:
            positions = [row.position(anchor) for anchor in question.positions]
            places.append([[(first, *pair) for pair in zip(positions, tags, strict=True)] for tags in question.sides])
        return sum_at(output, places, mean=True)

    def probabilities(
        self, question: Tagging, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Any]
    ) -> Sequence[float | None]:
        """Of all the label's tags together, as a mean over the words."""
        assert isinstance(question.contrast, _Choice)
        table = outputs[0][[question.rows[0].position(anchor) for anchor in question.positions]].double().softmax(-1)
        return [table[:, ids].sum(1).mean().item() for ids in question.contrast.labels]

    def details(self, question: Tagging) -> dict[str, Any]:
        return {"at": [question.words[0].start, question.words[-1].end]}

    def side_details(self, question: Tagging) -> dict[str, Sequence[Any]]:
        names = class_names(self.model.config)
        return {"tags": [[names[tag] for tag in tags] for tags in question.sides]}

    def asked_again(self, explanation: Mapping[str, Any]) -> Iterator[Input]:
        return islice(super().asked_again(explanation), 1)

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        return super().sample(replace(options, at=None), is_pair)

    def label_names(self, options: Options) -> list[str]:
        return list(self._types())

    def entities(self, question: Tagging, outputs: Sequence[Tensor]) -> list[Span]:
        found = self._entities(outputs[0][list(question.positions)].argmax(1).tolist())
        return [Span(0, question.words[words[0]].start, question.words[words[-1]].end) for words in found]

    def _types(self) -> dict[str, Label]:
        types: dict[str, Label] = {}
        for index, name in enumerate(class_names(self.model.config)):
            kind = _split(name)[1]
            types[kind] = (*types.get(kind, ()), index)
        return types

    def _labels(self, target: Given, foil: Given) -> Labels:
        tags, types = class_names(self.model.config), self._types()
        known = {**{tag: (index,) for index, tag in enumerate(tags)}, **types}
        names, sides = {ids: name for name, ids in types.items()}, []
        for given in (target, foil):
            name = None if given is None else _name_among(named(given), list(known), tags)
            sides.append(None if name is None else (tags.index(name),) if isinstance(given, int) else known[name])
            if name is not None:
                names[sides[-1] or ()] = name
        if not set(sides[0] or ()).isdisjoint(sides[1] or ()):
            raise InputError(f"The target {target!r} and the foil {foil!r} share a tag. Pass two different labels.")
        return Labels(sides[0], sides[1], tuple(types.values()), names)

    def _entities(self, best: Sequence[int]) -> list[range]:
        """Runs of words, from each one's best tag. Where no tag says "outside", as in parts of speech, single words."""
        tags = [_split(name) for name in class_names(self.model.config)]
        has_runs = any(place or kind == OUTSIDE for place, kind in tags)
        found: list[range] = []
        for word, (place, kind) in enumerate(tags[tag] for tag in best):
            if kind == OUTSIDE:
                continue
            place_before, kind_before = tags[best[word - 1]]
            is_open = has_runs and word > 0 and kind_before == kind and place_before not in ("E", "S", "L", "U")
            if is_open and place not in ("B", "S", "U"):
                found[-1] = range(found[-1].start, word + 1)
            else:
                found.append(range(word, word + 1))
        return found

    def _surest(self, logits: Tensor) -> range:
        """The entity with the highest mean probability. With none, the word that is least surely outside."""
        table = logits.softmax(-1)
        sureness, best = table.max(1)
        if found := self._entities(best.tolist()):
            return max(found, key=lambda words: sureness[words.start : words.stop].mean().item())
        word = int(sureness.argmin())
        return range(word, word + 1)


@dataclass(frozen=True)
class _Choice(Contrast):
    words: range  # of the question's
    labels: tuple[Label, ...]


def _split(tag: str) -> tuple[str | None, str]:
    match = _TAG.fullmatch(tag)
    return (match[1], match[2]) if match else (None, tag)


def _name_among(given: str | int, names: Sequence[str], tags: Sequence[str]) -> str:
    if isinstance(given, int) or given.isdecimal():
        return tags[index_of(tags, given)]
    alike = [given] if given in names else [name for name in names if folded(name) == folded(given)]
    if len(alike) != 1:
        check_choice("label", given, names)
    return alike[0]


def _words(example: Example, options: Options) -> Sequence[Span]:
    return example.units if options.unit == "word" else split_words(example.texts)


def _first_tokens(encoding: Encoding, words: Sequence[Span]) -> dict[Span, int]:
    """For each word that the model reads, the position of its first token."""
    firsts = {word: encoding.tokens_of(word) for word in words}
    return {word: positions[0] for word, positions in firsts.items() if positions}
