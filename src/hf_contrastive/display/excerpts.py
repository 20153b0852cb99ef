"""The part of a long text that a report shows, so that the report's size does not grow with its texts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from hf_contrastive.display import layout

LONGEST_PIECE = 100  # characters of one word, or of what lies between two
LONGEST_WHOLE = 10_000  # characters of a text that is shown as it is, if no word is left out


def around_strongest(explanation: Mapping[str, Any], size: int) -> list[int]:
    """The numbers of at most `size` words: in each text of a pair, a run around its strongest word."""
    strengths = [abs(score or 0) for score in explanation["scores"][layout.main_view(explanation)]]
    lengths, kept = Counter(explanation["segments"]), list[int]()
    for place, (segment, length) in enumerate(sorted(lengths.items(), key=lambda item: item[1])):
        share = min(length, (size - len(kept)) // (len(lengths) - place))  # what a short text leaves goes to the other
        first = explanation["segments"].index(segment)
        strongest = max(range(length), key=lambda word: strengths[first + word])
        start = first + max(min(strongest - share // 2, length - share), 0)
        kept += range(start, start + share)
    return sorted(kept)


def excerpt(explanation: Mapping[str, Any], kept: Sequence[int]) -> dict[str, Any]:
    """What a card needs to draw only these words of a text or a pair, with a note if any are left out."""
    count = len(explanation["words"])
    if len(kept) == count and len(explanation["text"]) + len(explanation["text_pair"] or "") <= LONGEST_WHOLE:
        return dict(explanation)
    texts, ends, offsets = ["", ""], dict[int, int](), []
    for word in kept:
        segment, (start, end) = explanation["segments"][word], explanation["offsets"][word]
        source = explanation[("text", "text_pair")[segment]]
        texts[segment] += layout.shortened(source[ends.get(segment, start) : start], LONGEST_PIECE)
        shown = layout.shortened(source[start:end], LONGEST_PIECE)
        offsets.append([len(texts[segment]), len(texts[segment]) + len(shown)])
        texts[segment] += shown
        ends[segment] = end
    return {
        **explanation,
        "text": texts[0],
        "text_pair": explanation["text_pair"] and texts[1],
        "offsets": offsets,
        **{key: [explanation[key][word] for word in kept] for key in ("segments", "words")},
        "scores": {view: scores and [scores[word] for word in kept] for view, scores in explanation["scores"].items()},
        "notes": [*explanation.get("notes", ()), *[f"{len(kept):,} of its {count:,} words"] * (len(kept) < count)],
    }
