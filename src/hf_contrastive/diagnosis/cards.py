"""The heat map of one text in a diagnosis."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_contrastive.data.labelled import texts_of
from hf_contrastive.display import html
from hf_contrastive.display.excerpts import around_strongest, excerpt
from hf_contrastive.result_types import ExplanationFields
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import split_words

CONTEXT = 400  # words that are shown of a longer text, or of the two texts of a pair together


def error_card(
    explanation: Mapping[str, Any], row: Mapping[str, Any], model: str = "", marked: Sequence[Span] = ()
) -> str:
    """The words inside `marked` are underlined."""
    explanation = ExplanationFields(explanation)
    kept = around_strongest(explanation, CONTEXT)
    starts = [(explanation["segments"][word], explanation["offsets"][word][0]) for word in kept]
    mask = [any(x.segment == segment and x.start <= start < x.end for x in marked) for segment, start in starts]
    notes = [model, row["row"], row["group"] and f"group: {row['group']}"]
    if explanation["prediction"] == explanation["target"] and (chance := explanation["probabilities"]["target"]):
        notes.append(f"{chance:.0%} sure")
    annotated = ExplanationFields(explanation, gold=row["label"], notes=list(filter(None, notes)))
    return html.card(excerpt(annotated, kept), {"contrastive": mask})


def words_shown(row: Mapping[str, Any]) -> int:
    return min(len(split_words(texts_of(row))), CONTEXT)
