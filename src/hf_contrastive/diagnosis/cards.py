"""The heat map of one text in a diagnosis."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_contrastive.display import html
from hf_contrastive.text.spans import Span

CONTEXT = 400  # words that are shown of a longer text


def error_card(
    explanation: Mapping[str, Any], row: Mapping[str, Any], model: str = "", marked: Sequence[Span] = ()
) -> str:
    """The words inside `marked` are underlined."""
    kept, count = _around_strongest(explanation), len(explanation["words"])
    starts = [(explanation["segments"][word], explanation["offsets"][word][0]) for word in kept]
    mask = [any(x.segment == segment and x.start <= start < x.end for x in marked) for segment, start in starts]
    notes = [model, row["row"], row["group"] and f"group: {row['group']}"]
    if explanation["prediction"] == explanation["target"] and (chance := explanation["probabilities"]["target"]):
        notes.append(f"{chance:.0%} sure")
    if len(kept) < count:
        explanation = _excerpt(explanation, kept)
        notes.append(f"{len(kept):,} of its {count:,} words")
    return html.card({**explanation, "gold": row["label"], "notes": list(filter(None, notes))}, {"contrastive": mask})


def _around_strongest(explanation: Mapping[str, Any]) -> list[int]:
    """The numbers of the words to show, of each text of a pair."""
    sizes, kept = [abs(score or 0) for score in explanation["scores"]["contrastive"]], []
    for segment in dict.fromkeys(explanation["segments"]):
        words = [word for word, found in enumerate(explanation["segments"]) if found == segment]
        best = max(words, key=sizes.__getitem__) - words[0]
        kept += words[max(min(best - CONTEXT // 2, len(words) - CONTEXT), 0) :][:CONTEXT]
    return kept


def _excerpt(explanation: Mapping[str, Any], kept: Sequence[int]) -> dict[str, Any]:
    cut: dict[str, Any] = {key: [explanation[key][word] for word in kept] for key in ("segments", "words", "offsets")}
    scores = explanation["scores"] | {"contrastive": [explanation["scores"]["contrastive"][word] for word in kept]}
    offsets = []
    for segment in dict.fromkeys(cut["segments"]):
        own = [ends for ends, found in zip(cut["offsets"], cut["segments"], strict=True) if found == segment]
        key = ("text", "text_pair")[segment]
        cut[key] = explanation[key][own[0][0] : own[-1][1]]
        offsets += [[start - own[0][0], end - own[0][0]] for start, end in own]
    return {**explanation, **cut, "offsets": offsets, "scores": scores}
