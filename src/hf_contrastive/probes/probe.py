"""One input on one head, as a method sees it."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import Blend, MergedTokens
from hf_contrastive.inputs.views import View, views_of
from hf_contrastive.interfaces.backend import EMBEDDINGS, Backend, ForwardResult, Score, Scoring, no_gradients_message
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.options import VIEWS, Options, check_choice

EDITS_AT_ONCE = 512  # so that the edited copies of a long text are not all in memory
MAX_LABELS_FOR_DELETING = 100  # with all_foils, where each has a row of its own


@dataclass(frozen=True)
class Scores:
    """What a method found. Where one of `tokens` and `units` is left out, it is worked out from the other."""

    tokens: Tensor | None = None  # [tokens, views]
    units: Tensor | None = None  # [units, views]
    completeness_error: Tensor | None = None  # [views]


# A method that yields masks and is sent their values, so that the masks of several inputs can share a batch.
Asking = Generator[Tensor, Tensor, Tensor | Scores]


class Group:
    """Inputs that are explained together. The first to ask for a pass has it run for all, in batches."""

    def __init__(self, backend: Backend, head: BaseHead, questions: Sequence[PreparedInput], options: Options) -> None:
        self.backend, self.head, self.options = backend, head, options
        self.questions = list(questions)
        self._answers: list[ForwardResult] = []
        self._scored: dict[tuple[str | None, str], tuple[Score, list[ForwardResult]]] = {}

    def answer(self, index: int) -> ForwardResult:
        self._answers = self._answers or self.backend.predict(self.head, self.questions, self.options.batch_size)
        return self._answers[index]

    def measure(self, questions: Iterable[PreparedInput], scoring: Scoring | None = None) -> list[ForwardResult]:
        return self.backend.measure(self.head, list(questions), self.options.batch_size, scoring)

    def scored(self, index: int, scoring: Scoring) -> ForwardResult:
        key = scoring.rules, scoring.place
        if key not in self._scored:
            if self._answers:
                results = self.measure((answer.question for answer in self._answers), scoring)
            else:
                results = self.backend.predict(self.head, self.questions, self.options.batch_size, scoring)
                self._answers = results
            self._scored[key] = scoring.score, results
        score, results = self._scored[key]
        if score == scoring.score:
            return results[index]
        # A function that is made anew for each input may know things of that input alone.
        return self.measure([self.answer(index).question], scoring)[0]


class Probe:
    """What a method may ask of the model about one input. All results are on the CPU."""

    def __init__(self, group: Group, index: int) -> None:
        self._group, self._index, self._head = group, index, group.head
        self.options = group.options
        # Not `cached_property`: Python 3.11's holds one lock for all instances, and these may run the model first.
        self._views: Sequence[View] | None = None
        self._listing: MergedTokens | None = None
        self._positions: dict[int, list[int]] | None = None

    @property
    def answer(self) -> ForwardResult:
        """For the input as it stands."""
        return self._group.answer(self._index)

    @property
    def views(self) -> Sequence[View]:
        """What the last dimension of each result stands for."""
        if self._views is None:
            self._views = views_of(self.options.views or VIEWS, self.answer.question)
        return self._views

    @property
    def listing(self) -> MergedTokens:
        if self._listing is None:
            self._listing = MergedTokens(self._head.rows(self.answer.question))
        return self._listing

    @property
    def positions(self) -> dict[int, list[int]]:
        """For each unit that the model reads, by its number in the input, its tokens in the listing."""
        if self._positions is None:
            positions: dict[int, list[int]] = {}
            for position, units in enumerate(self.listing.units):
                for unit in units:
                    positions.setdefault(unit, []).append(position)
            self._positions = dict(sorted(positions.items()))
        return self._positions

    @property
    def units(self) -> int:
        """How many units the model reads. Those that were cut off take no part."""
        return len(self.positions)

    def generator(self) -> torch.Generator:
        """A source of random numbers that starts from the `seed` option, whatever else is explained."""
        return torch.Generator().manual_seed(self.options.seed % 2**64)

    def values(self, masks: Tensor | ArrayLike) -> Tensor:
        """[n, views]: each view's value with only the units that are 1 in each of the [n, units] masks.

        A token that spans several units goes when any of them does.
        """
        return values_of([(self, masks)])[0]

    def edits(self, masks: Tensor | ArrayLike) -> Iterator[frozenset[range]]:
        """For each mask, the tokens to delete, by the units that they stand for."""
        question = self.answer.question
        if question.row_per_label and len(question.sides) > MAX_LABELS_FOR_DELETING:
            raise InputError(
                f"{self.options.method} reads every choice or label again for each deletion, so with all_foils it "
                f"takes up to {MAX_LABELS_FOR_DELETING}, and this input has {len(question.sides):,}. Pass fewer, "
                "leave all_foils out, or use a gradient method such as lrp."
            )
        masks = torch.as_tensor(masks).detach().cpu()
        if masks.ndim != 2 or masks.shape[1] != self.units or not ((masks == 0) | (masks == 1)).all():
            raise InputError(
                f"Masks must hold only 0 and 1 and have the shape [n, {self.units}]. These are {list(masks.shape)}."
            )
        touching = [{self.listing.units[position] for position in tokens} for tokens in self.positions.values()]
        return (frozenset().union(*compress(touching, deleted.tolist())) for deleted in (masks == 0).numpy())

    @property
    def gradient_places(self) -> Sequence[str]:
        """Where gradients can be taken: "embeddings", and then the output of each block by its module's name."""
        return self._group.backend.gradient_places()

    def gradients(self, score: Score, rules: str | None = None, at: str = EMBEDDINGS) -> Tensor:
        """[tokens, views]: `score(activations, gradients)`, from two [rows, tokens, features] to [rows, tokens].

        With `rules`, "lrp" or "attnlrp", the gradients follow those rules. `at` is one of `gradient_places`.
        """
        scores = self._group.scored(self._index, self._scoring(score, rules, at)).scores
        assert scores is not None
        return scores

    def path(self, score: Score, shares: Sequence[float]) -> tuple[Tensor, Tensor]:
        """The views, [n, views], and `gradients`, [n, tokens, views], on the line from blank tokens to the input.

        Each of the `shares` is a point on it, from 0 to 1. `score` gets the whole way in place of the embeddings.
        """
        question, blends = self.answer.question, [Blend(self._head.blank, share) for share in shares]
        points = (replace(question, rows=tuple(replace(row, blend=blend) for row in question.rows)) for blend in blends)
        answers = self._group.measure(points, self._scoring(score, None, EMBEDDINGS))
        scores = [answer.scores for answer in answers if answer.scores is not None]
        return self.in_views([answer.logits for answer in answers]), torch.stack(scores)

    def spread(self, scores: Tensor) -> Tensor:
        """[units, views] as [tokens, views]: a unit's tokens share its score equally."""
        pairs = [(unit, position) for unit, tokens in enumerate(self.positions.values()) for position in tokens]
        units, positions = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
        shares = scores[units] / units.bincount()[units, None]
        return shares.new_zeros(len(self.listing.ids), scores.shape[1]).index_add(0, positions, shares)

    def in_views(self, sides: Sequence[Sequence[float]]) -> Tensor:
        """[n, sides] as [n, views]."""
        table = torch.tensor(sides, dtype=torch.float64).view(-1, len(self.answer.logits))
        terms = [(column, *term) for column, x in enumerate(self.views) for term in x.weights(self.answer.question)]
        columns, numbers, weights = torch.tensor(terms, dtype=torch.long).view(-1, 3).T
        views = table.new_zeros(len(table), len(self.views)).index_add(1, columns, table[:, numbers] * weights)
        return views.to(torch.promote_types(self._group.backend.dtype, torch.float32))

    def _scoring(self, score: Score, rules: str | None, place: str) -> Scoring:
        if not self._group.backend.has_gradients:
            raise UnsupportedModelError(no_gradients_message(self.options.method))
        if place != EMBEDDINGS:
            check_choice("place", place, self.gradient_places)
        return Scoring(score, rules, self.options.views or VIEWS, self.options.recompute, place)


def values_of(requests: Sequence[tuple[Probe, Tensor | ArrayLike]]) -> list[Tensor]:
    """`probe.values(masks)` for probes of one group, whose edits share batches."""
    sides: list[list[Sequence[float]]] = [[] for _ in requests]
    edits = ((index, edit) for index, (probe, masks) in enumerate(requests) for edit in probe.edits(masks))
    while chunk := list(islice(edits, EDITS_AT_ONCE)):
        wanted = [(index, edit) for index, edit in dict.fromkeys(chunk) if edit]
        questions = (requests[i][0]._head.without(requests[i][0].answer.question, edit) for i, edit in wanted)
        known = dict(zip(wanted, requests[0][0]._group.measure(questions), strict=True))
        for index, edit in chunk:
            sides[index].append((known[index, edit] if edit else requests[index][0].answer).values)
    return [probe.in_views(values) for (probe, _), values in zip(requests, sides, strict=True)]
