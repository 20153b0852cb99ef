"""One input, prepared for a backend, and the choice of its target and foil."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hf_contrastive.inputs.rows import Row
from hf_contrastive.text.examples import Example
from hf_contrastive.text.labels import Label, Labels

IN_STRIDES = "_in_strides"  # a key that `entities` adds to an input: read all of a long text, a window at a time


@dataclass(frozen=True)
class Contrast:
    prediction: str | None
    sides: tuple[Label, ...]  # the target, then the foil if there is one, then any further foils
    names: tuple[str, ...]


@dataclass(frozen=True)
class PreparedInput:
    """Why the target rather than the foil? Either may be left to the model, until `contrast` is fixed."""

    example: Example
    rows: tuple[Row, ...]
    labels: Labels
    all_foils: bool = False
    contrast: Contrast | None = None
    parts: tuple[tuple[int, int], ...] = ()  # spans of the target that are explained too, as sides after the foils
    head: Any = None  # the one that made it, which the explainer notes. Its class is in a later layer
    # Keywords only, as subclasses have fields of their own that are passed by position.
    row_per_label: bool = field(default=False, kw_only=True)  # each label's side is read off a row of its own
    shared_tokens: int | None = field(default=None, kw_only=True)  # how many first tokens its rows list as one
    center: bool = field(default=False, kw_only=True)  # a side is a token's logit less the vocabulary's mean

    @property
    def sides(self) -> tuple[Label, ...]:
        assert self.contrast is not None
        return self.contrast.sides


def best_first(scores: Mapping[Label, float]) -> list[Label]:
    return sorted(scores, key=scores.__getitem__, reverse=True)


def decided(scores: Mapping[Label, float]) -> list[Label]:
    """The ranking of "X" and "not X". A tie goes to "not X", whose column is the later."""
    return sorted(scores, key=lambda side: (scores[side], side), reverse=True)


def sides_among(question: PreparedInput, ranking: Sequence[Label]) -> tuple[Label, ...]:
    """What the user named, filled up with the best of the rest."""
    target, foil = question.labels.target, question.labels.foil
    rest = (label for label in ranking if label not in (target, foil))
    target = target or next(rest)
    foil = foil or next(rest, None)
    return (target,) if foil is None else (target, foil, *(rest if question.all_foils else ()))


def contrast_among(question: PreparedInput, ranking: Sequence[Label]) -> Contrast:
    """For labels that all have their name in the question."""
    names, sides = question.labels.names, sides_among(question, ranking)
    return Contrast(names[ranking[0]], sides, tuple(names[label] for label in sides))
