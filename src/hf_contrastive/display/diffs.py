"""Counterfactuals as changes to the original, whatever they are drawn on."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from hf_contrastive.display import layout, sources
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.verdicts import quoted_sides
from hf_contrastive.result_types import SIDES, Change, Counterfactual, ExplanationFields

CONTEXT = 120  # characters on each side of a change


class DiffPiece(NamedTuple):
    text: str
    kind: str = "same"  # or "old", "new" or "heading"


class Diff(NamedTuple):
    caption: str
    pieces: list[DiffPiece]


class Diffs(NamedTuple):
    title: str
    edits: list[Diff]


def diffs(explanation: ExplanationFields) -> Diffs | None:
    """`None` if no edits were asked for."""
    if (search := explanation.edit_search) is None:
        return None
    (target, foil), budget = quoted_sides(explanation), search["max_changes"]
    goal = f"the model puts {foil} first" if search["must_lead"] else f"the model prefers {foil} to {target}"
    if edits := explanation.counterfactuals:
        return Diffs(f"Edits with which {goal}", [_diff(explanation, edit) for edit in edits])
    if search["outcome"] == "already foil":
        return Diffs(f"There is nothing to edit, as {goal} already.", [])
    if search["outcome"] == "nothing to change":
        cause = "`keep` covers every word, or the text has none" if budget else "max_changes is 0"
        return Diffs(f"No edit was tried, as {cause}.", [])
    changes = counted(budget, "change")
    none = f"No edit was found with which {goal}, in {counted(search['tried'], 'attempt')} with up to {changes}."
    if search["nearest"] is None:
        return Diffs(f"{none} None came nearer than the text as it is.", [])
    return Diffs(f"{none} This came nearest:", [_diff(explanation, search["nearest"])])


def _diff(explanation: ExplanationFields, edit: Counterfactual) -> Diff:
    outcome = ExplanationFields(explanation, probabilities=edit["probabilities"], logits=edit["logits"])
    parts = [counted(len(edit["changes"]), "change"), *(layout.side_title(outcome, side) for side in SIDES[::-1])]
    # A choice goes by its text, which the edit may have changed.
    if edit["prediction"] not in (explanation.target, explanation.foil, None) and not explanation.choices:
        parts.append(f"prediction: {layout.label(edit['prediction'])}")
    texts = sources.texts(explanation)
    if explanation.choices:
        texts += [(f"choice {index}", choice) for index, choice in enumerate(explanation.choices)]
    pieces: list[DiffPiece] = []
    for segment, changes in groupby(edit["changes"], itemgetter("segment")):
        name, text = texts[segment]
        if len(texts) > 1:
            pieces.append(DiffPiece("\n" * bool(pieces) + f"{name}: ", "heading"))
        pieces += (
            piece._replace(text=layout.plain(piece.text)) for piece in _pieces(text, list(changes)) if piece.text
        )
    return Diff(" · ".join(parts), pieces)


def _pieces(text: str, changes: Sequence[Change]) -> Iterator[DiffPiece]:
    cursor = 0
    for change in changes:
        start, end = change["offsets"]
        yield DiffPiece(_abridged(text[cursor:start], CONTEXT * bool(cursor), CONTEXT))
        yield from (DiffPiece(change["old"], "old"), DiffPiece(change["new"], "new"))
        cursor = end
    yield DiffPiece(_abridged(text[cursor:], CONTEXT, 0))


def _abridged(text: str, head: int, tail: int) -> str:
    """With about that many characters of each end, and no part of a word."""
    if len(text) <= head + tail + CONTEXT:
        return text
    start, end = text[:head], text[len(text) - tail :]
    return " ".join(filter(None, [start.rpartition(" ")[0] or start, "…", end.partition(" ")[2] or end]))
