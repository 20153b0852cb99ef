"""What `templates/sources.html` shows: the answers, the units ranked for and against, and the texts, folded."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_contrastive.display import layout, sources
from hf_contrastive.result_types import SIDES, ExplanationFields, SideName, UnitScores, ViewName

LONGEST_OPEN = 2000  # characters of a text that is shown unfolded


class ShownAnswer(NamedTuple):
    side: SideName
    likelihood: str
    before: str
    focus: str  # the part that is explained, if not all of it is
    after: str


class Ranking(NamedTuple):
    title: str
    tables: dict[str, list[sources.RankedPassage]]  # by caption
    scale: float


class Colouring(NamedTuple):
    """A text under one set of scores. All texts share the two scales, so that documents can be compared."""

    pieces: list[layout.Piece]
    scale: float
    total: float
    largest_total: float


class FoldedText(NamedTuple):
    name: str
    opening: str
    is_open: bool
    is_cut: bool
    colourings: Sequence[Colouring]  # for the whole answer, and then for each of its sentences


class AnswerSources(NamedTuple):
    view: ViewName
    answers: list[ShownAnswer]
    rankings: list[Ranking]  # for the whole answer, and then for each of its sentences
    other_views: list[Ranking]
    texts: list[FoldedText]


def answer_sources(explanation: ExplanationFields) -> AnswerSources:
    view = layout.main_view(explanation)
    scores = explanation.scores
    parts = explanation.parts or []
    rankings = [_ranking("the whole answer", explanation, scores[view], view)]
    for part in parts:
        rankings.append(_ranking(explanation.target[slice(*part["focus"])], explanation, part["scores"], "target"))
    other_views = [
        _ranking(f"The {side} alone", explanation, scores[side], side)
        for side in SIDES
        if side != view and scores[side] is not None
    ]
    texts = _texts(explanation, [scores[view], *(part["scores"] for part in parts)])
    return AnswerSources(view, list(_answers(explanation)), rankings, other_views, list(texts))


def _answers(explanation: ExplanationFields) -> Iterator[ShownAnswer]:
    for side, text, likelihood in sources.answers(explanation):
        start, end = explanation.focus if explanation.focus and side == "target" else (0, 0)
        yield ShownAnswer(side, likelihood, *map(layout.plain, (text[:start], text[start:end], text[end:])))


def _ranking(title: str, explanation: ExplanationFields, scores: UnitScores | None, view: ViewName) -> Ranking:
    strongest = sources.strongest(explanation, scores)
    scale = max((abs(passage.score) for passages in strongest.values() for passage in passages), default=1.0)
    captions = {"for": "For the target", "against": "For the foil"} if view == "contrastive" else {}
    tables = {captions.get(heading, heading.title()): passages for heading, passages in strongest.items()}
    return Ranking(title, tables, scale)


def _texts(explanation: ExplanationFields, scorings: Sequence[UnitScores | None]) -> Iterator[FoldedText]:
    by_scoring = [list(_colourings(explanation, scores)) for scores in scorings]
    for segment, (name, text) in enumerate(sources.texts(explanation)):
        yield FoldedText(
            name,
            opening=layout.label(text[:200].replace("\n", " ")),
            is_open=len(text) <= LONGEST_OPEN and not (segment and explanation.documents),
            is_cut=segment - 1 in (explanation.cut_documents or ()),
            colourings=[colourings[segment] for colourings in by_scoring],
        )


def _colourings(explanation: ExplanationFields, scores: UnitScores | None) -> Iterator[Colouring]:
    """One for each text."""
    units = layout.units_by_segment(explanation, scores)
    scale = layout.scale_of(scores or [])
    totals = {segment: sum(score or 0 for _, score in scored) for segment, scored in units.items()}
    largest_total = max(map(abs, totals.values()), default=0.0) or 1.0
    for segment, (_, text) in enumerate(sources.texts(explanation)):
        yield Colouring(list(layout.pieces_of(text, units[segment])), scale, totals.get(segment, 0.0), largest_total)
