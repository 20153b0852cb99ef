"""Token classifiers. A side is a label's logit at a word's first token, and the mean of those over a span's words."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from typing import Any

from torch import Tensor
from transformers import PreTrainedModel

from hf_contrastive.errors import InputError
from hf_contrastive.heads.base import Head, is_named
from hf_contrastive.heads.logits import BatchItem, checked_logits, sum_at
from hf_contrastive.inputs.prepared import IN_STRIDES, Contrast, PreparedInput, best_first, sides_among
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Given, Options, check_choice, checked_label
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.cutting import Limit, Strides, fitted
from hf_contrastive.text.encoding import Encoding
from hf_contrastive.text.examples import Example, Input, has, value_of
from hf_contrastive.text.labels import Label, Labels, class_names, index_of, named
from hf_contrastive.text.places import one_place
from hf_contrastive.text.spans import Span
from hf_contrastive.text.tags import TagSet
from hf_contrastive.text.words import folded, split_at_apostrophes, split_words


@dataclass(frozen=True)
class Tagging(PreparedInput):
    """Its labels are sets of class ids, such as B-PER and I-PER. A chosen side has one class id for each word."""

    words: Sequence[Span] = ()  # those of `at`; or all that the model sees, until an entity is chosen
    positions: Sequence[int] = ()  # of each one's first token
    has_at: bool = False
    joins_parts: bool = False  # `words` were split at apostrophes, which the chosen entity's are not
    windows: Sequence[int] = ()  # each word's row, where a long text is read in several


class TokenClassifier(Head[Tagging]):
    reads = "a text and the word `at`"
    keys = ("at",)
    can_be_edited = False

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_named(model, "ForTokenClassification")

    def resolve_options(self, options: Options) -> Options:
        self.refuse(options, "labels")
        return super().resolve_options(options)

    def question(self, example: Example, given: Input, options: Options) -> Tagging:
        labels, at = self._labels(example.target, example.foil), checked_label("at", value_of("at", given, options))
        encoding, limit = self.encode(example, example.prompt(options.template)), self.limit(options)
        strides = Strides.of(encoding, limit) if given.get(IN_STRIDES) else None
        is_split_by_user = has(given, "words") and options.unit == "word"
        words = [x for x in (example.units if options.unit == "word" else split_words(example.texts)) if not x.segment]
        if at is not None:
            span = Span(0, *one_place(at, example.texts[0], "`at`", "text"))
            words = [word for word in words if word.start < span.end and word.end > span.start]
            words = words if is_split_by_user else _narrowed(example.texts[0], words, span)
            encoding = _around(encoding, list(_first_tokens(encoding, words).values()), limit, strides)
        elif strides:
            return self._in_strides(example, labels, _tagged_words(example, encoding, words, is_split_by_user), strides)
        else:
            encoding = fitted(encoding, limit)
        firsts = (
            _first_tokens(encoding, words)
            if at is not None
            else _tagged_words(example, encoding, words, is_split_by_user)
        )
        if not firsts:
            raise InputError(f"`at` {at!r} has no word that the model reads. Point it at one of the text's words.")
        fields: dict[str, Any] = {"words": list(firsts), "positions": list(firsts.values()), "has_at": at is not None}
        return Tagging(
            example, (self.row(encoding),), labels, options.all_foils, **fields, joins_parts=not is_split_by_user
        )

    def _in_strides(self, example: Example, labels: Labels, firsts: Mapping[Span, int], strides: Strides) -> Tagging:
        """A question with a row for each window, which only serves to find the entities."""
        held = [strides.positions(window) for window in range(len(strides))]
        rows = tuple(self.row(strides.encoding.kept(positions)) for positions in held)
        windows = [strides.window_of(position) for position in firsts.values()]
        positions = [bisect_left(held[x], position) for x, position in zip(windows, firsts.values(), strict=True)]
        return Tagging(example, rows, labels, words=list(firsts), positions=positions, windows=windows)

    def trials(self, question: Tagging) -> Sequence[Row]:
        return question.rows if question.windows else ()

    def output(self, batch: Batch) -> Tensor:
        return checked_logits(batch.logits(), self.model.config)

    def choose(self, question: Tagging, outputs: Sequence[Tensor]) -> "_Choice":
        words, positions, labels = question.words, question.positions, question.labels
        if not question.has_at:
            words, positions = self._surest(question, outputs[0][list(positions)].double())
        logits = outputs[0][list(positions)].double()
        ranking = best_first({ids: logits[:, ids].amax(1).mean().item() for ids in labels.candidates or ()})
        taken = {*(labels.target or ()), *(labels.foil or ())}
        others = [ids for ids in ranking if taken.isdisjoint(ids)]
        if not others and not labels.target:
            raise InputError("The foil leaves the model no label for the target. Pass a target too.")
        sides = sides_among(question, others)
        tags = tuple(tuple(ids[best] for best in logits[:, ids].argmax(1).tolist()) for ids in sides)
        names = tuple(labels.names[ids] for ids in sides)
        return _Choice(labels.names[ranking[0]], tags, names, words, tuple(positions), sides)

    def pinned(self, question: Tagging, contrast: Contrast) -> Tagging:
        assert isinstance(contrast, _Choice)
        rows = (replace(question.rows[0], anchors=contrast.positions),)
        return replace(question, rows=rows, contrast=contrast, words=contrast.words, positions=contrast.positions)

    def sides(self, asked: Sequence[BatchItem[Tagging]], output: Tensor) -> Tensor:
        places = []
        for question, (row,), first in asked:
            positions = [row.position(anchor) for anchor in question.positions]
            places.append([[(first, *pair) for pair in zip(positions, tags, strict=True)] for tags in question.sides])
        return sum_at(output, places, mean=True)

    def probabilities(
        self, question: Tagging, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        """Of all the label's tags together, as a mean over the words."""
        assert isinstance(question.contrast, _Choice)
        table = outputs[0][[question.rows[0].position(anchor) for anchor in question.positions]].double().softmax(-1)
        return [table[:, ids].sum(1).mean().item() for ids in question.contrast.labels]

    def details(self, question: Tagging) -> dict[str, JsonValue]:
        return {"at": [question.words[0].start, question.words[-1].end]}

    def side_details(self, question: Tagging) -> dict[str, Sequence[JsonValue]]:
        names = class_names(self.model.config)
        return {"tags": [[names[tag] for tag in tags] for tags in question.sides]}

    def asked_again(self, explanation: Input) -> Iterator[Input]:
        input_ = next(super().asked_again(explanation))
        yield input_
        if explanation.get("truncated"):  # it may be one of `entities`, which was explained where it was found
            yield {**input_, IN_STRIDES: True}

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        return super().sample(replace(options, at=None), is_pair)

    def label_names(self, options: Options) -> list[str]:
        return list(self._tag_set().types())

    def identity(self) -> JsonValue:
        """Earlier versions took each tag of another spelling for a type, so their stored work must not be reused."""
        return None if (tag_set := self._tag_set()).is_usual else [tag_set.tags, tag_set.outside]

    def entities(self, question: Tagging, outputs: Sequence[Tensor]) -> list[Span]:
        tags, windows = [output.argmax(1).tolist() for output in outputs], question.windows or repeat(0)
        runs = self._tag_set().entities([tags[x][at] for x, at in zip(windows, question.positions, strict=False)])
        return [Span(0, question.words[run[0]].start, question.words[run[-1]].end) for run in runs]

    def _tag_set(self) -> TagSet:
        return _tag_set(tuple(class_names(self.model.config)))

    def _labels(self, target: Given, foil: Given) -> Labels:
        tags, types = class_names(self.model.config), self._tag_set().types()
        known = {**{tag: (index,) for index, tag in enumerate(tags)}, **types}
        names, sides = {ids: name for name, ids in types.items()}, []
        for label_name in (target, foil):
            name = None if label_name is None else _name_among(named(label_name), list(known), tags)
            sides.append(None if name is None else (tags.index(name),) if isinstance(label_name, int) else known[name])
            if name is not None:
                names[sides[-1] or ()] = name
        if not set(sides[0] or ()).isdisjoint(sides[1] or ()):
            raise InputError(f"The target {target!r} and the foil {foil!r} share a tag. Pass two different labels.")
        return Labels(sides[0], sides[1], tuple(types.values()), names)

    def _surest(self, question: Tagging, logits: Tensor) -> tuple[list[Span], list[int]]:
        """The words and first tokens of the entity with the highest mean probability, as `at` would give them.

        With no entity, those of the word that is least surely outside.
        """
        sureness, best = logits.softmax(-1).max(1)
        least_sure = int(sureness.argmin())
        runs = self._tag_set().entities(best.tolist()) or [range(least_sure, least_sure + 1)]
        run = max(runs, key=lambda run: sureness[run.start : run.stop].mean().item())
        words = list(question.words[run.start : run.stop])
        if question.joins_parts:
            text, span = question.example.texts[0], Span(0, words[0].start, words[-1].end)
            words = _narrowed(text, [x for x in split_words([text]) if x.start < span.end and x.end > span.start], span)
        firsts = _first_tokens(question.rows[0].encoding, words)
        return list(firsts), list(firsts.values())


@dataclass(frozen=True)
class _Choice(Contrast):
    words: Sequence[Span]
    positions: tuple[int, ...]
    labels: tuple[Label, ...]


_tag_set = lru_cache(maxsize=16)(TagSet)


def _name_among(label_name: str | int, names: Sequence[str], tags: Sequence[str]) -> str:
    if isinstance(label_name, int) or label_name.isdecimal():
        return tags[index_of(tags, label_name)]
    alike = [label_name] if label_name in names else [name for name in names if folded(name) == folded(label_name)]
    if len(alike) != 1:
        check_choice("label", label_name, names)
    return alike[0]


def _around(encoding: Encoding, focus: Sequence[int], limit: Limit, strides: Strides | None) -> Encoding:
    """The input, cut so that it keeps these tokens: to the window in which they were tagged, if that holds them."""
    if strides and focus and set(strides.positions(window := strides.window_of(focus[0]))).issuperset(focus):
        return strides.cut_to(window)
    return fitted(encoding, limit, focus)


def _narrowed(text: str, words: Sequence[Span], span: Span) -> list[Span]:
    """The words that the span touches, less what lies beyond an apostrophe outside it: `Unicef` of `l'Unicef`."""
    narrowed = []
    for word in words:
        parts = [x for x in split_at_apostrophes(text, [word]) if x.start < span.end and x.end > span.start]
        narrowed.append(Span(0, parts[0].start, parts[-1].end))
    return narrowed


def _tagged_words(example: Example, encoding: Encoding, words: Sequence[Span], as_given: bool) -> dict[Span, int]:
    """The stretches that each get a tag, with their first tokens.

    A word is split at its apostrophes, and words that begin in the same token, as Chinese characters may, are one.
    """
    if as_given:
        return _first_tokens(encoding, words)
    stretches: dict[int, Span] = {}
    for part, position in _first_tokens(encoding, split_at_apostrophes(example.texts[0], words)).items():
        stretches[position] = stretches.get(position, part)._replace(end=part.end)
    return {stretch: position for position, stretch in stretches.items()}


def _first_tokens(encoding: Encoding, words: Sequence[Span]) -> dict[Span, int]:
    """For each word that the model reads, the position of its first token."""
    firsts = {word: encoding.tokens_of(word) for word in words}
    return {word: positions[0] for word, positions in firsts.items() if positions}
