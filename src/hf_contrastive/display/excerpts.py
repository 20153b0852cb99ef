"""The part of a long text that a report shows, so that the report's size does not grow with its texts."""

from collections import Counter
from collections.abc import Sequence

from hf_contrastive.display import layout
from hf_contrastive.result_types import ExplanationFields

LONGEST_PIECE = 100  # characters of one word, or of what lies between two
LONGEST_WHOLE = 10_000  # characters of a text that is shown as it is, if no word is left out


def around_strongest(explanation: ExplanationFields, size: int) -> list[int]:
    """The numbers of at most `size` words: in each text of a pair, a run around its strongest word."""
    strengths = [abs(score or 0) for score in explanation.scores[layout.main_view(explanation)] or ()]
    lengths = Counter(explanation.segments)
    kept: list[int] = []
    for place, (segment, length) in enumerate(sorted(lengths.items(), key=lambda item: item[1])):
        share = min(length, (size - len(kept)) // (len(lengths) - place))  # what a short text leaves goes to the other
        first = explanation.segments.index(segment)
        strongest = max(range(length), key=lambda word: strengths[first + word])
        start = first + max(min(strongest - share // 2, length - share), 0)
        kept += range(start, start + share)
    return sorted(kept)


def excerpt(explanation: ExplanationFields, kept: Sequence[int]) -> ExplanationFields:
    """What a card needs to draw only these words of a text or a pair, with a note if any are left out."""
    count = len(explanation.words)
    if len(kept) == count and len(explanation.text) + len(explanation.text_pair or "") <= LONGEST_WHOLE:
        return explanation
    texts = ["", ""]
    ends: dict[int, int] = {}  # of the last word that was kept, by segment
    offsets = []
    for word in kept:
        segment = explanation.segments[word]
        start, end = explanation.offsets[word]
        source = explanation[("text", "text_pair")[segment]]
        texts[segment] += layout.shortened(source[ends.get(segment, start) : start], LONGEST_PIECE)
        shown = layout.shortened(source[start:end], LONGEST_PIECE)
        offsets.append([len(texts[segment]), len(texts[segment]) + len(shown)])
        texts[segment] += shown
        ends[segment] = end
    notes = list(explanation.get("notes", ()))
    if len(kept) < count:
        notes.append(f"{len(kept):,} of its {count:,} words")
    return ExplanationFields(
        explanation,
        text=texts[0],
        text_pair=explanation.text_pair and texts[1],
        offsets=offsets,
        segments=[explanation.segments[word] for word in kept],
        words=[explanation.words[word] for word in kept],
        scores={view: scores and [scores[word] for word in kept] for view, scores in explanation["scores"].items()},
        notes=notes,
    )
