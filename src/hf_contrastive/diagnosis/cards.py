"""The heat map of one text in a diagnosis."""

from collections.abc import Sequence

from hf_contrastive.data.labelled import texts_of
from hf_contrastive.data.table import DataRow
from hf_contrastive.display.cards import Card
from hf_contrastive.evaluation.report import EXCERPT_WORDS, excerpt_card
from hf_contrastive.result_types import ExplanationFields
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import split_words


def error_card(explanation: ExplanationFields, row: DataRow, model: str = "", marked: Sequence[Span] = ()) -> Card:
    """The words inside `marked` are underlined."""
    mask = [
        any(span.segment == segment and span.start <= start < span.end for span in marked)
        for segment, (start, _) in zip(explanation.segments, explanation.offsets, strict=True)
    ]
    notes = [model, row["row"], row["group"] and f"group: {row['group']}"]
    if explanation.prediction == explanation.target and (probability := explanation.probabilities["target"]):
        notes.append(f"{probability:.0%} sure")
    annotated = ExplanationFields(explanation, gold=row["label"], notes=list(filter(None, notes)))
    return excerpt_card(annotated, {"contrastive": mask})


def words_shown(row: DataRow) -> int:
    return min(len(split_words(texts_of(row))), EXCERPT_WORDS)
