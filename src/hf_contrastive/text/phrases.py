"""Finding, deleting and adding words and phrases, whatever their case."""

from collections.abc import Iterable, Sequence

from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import folded, run_together, split_words

Phrase = tuple[str, ...]  # its words, each as `compared` gives it


def compared(word: str) -> str:
    return folded(word).replace("\u2019", "'")


def phrase_of(text: str) -> Phrase:
    return tuple(compared(text[start:end]) for _, start, end in split_words([text]))


class Phrases:
    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._by_first: dict[str, list[Phrase]] = {}
        for phrase in dict.fromkeys(phrases):
            self._by_first.setdefault(phrase[0], []).append(phrase)

    def among(self, words: Sequence[str], segments: Sequence[int]) -> list[tuple[Phrase, range]]:
        """Each occurrence, with the numbers of its words. The words are as `compared` gives them."""
        occurrences = []
        for first, word in enumerate(words):
            for phrase in self._by_first.get(word, ()):
                end = first + len(phrase)
                if tuple(words[first:end]) == phrase and segments[first] == segments[end - 1]:
                    occurrences.append((phrase, range(first, end)))
        return occurrences

    def inside(self, texts: Sequence[str]) -> list[tuple[Phrase, Span]]:
        spans = list(split_words(texts))
        words = [compared(texts[segment][start:end]) for segment, start, end in spans]
        occurrences = self.among(words, [span.segment for span in spans])
        return [(phrase, spans[where[0]]._replace(end=spans[where[-1]].end)) for phrase, where in occurrences]


def without(texts: Sequence[str], spans: Iterable[Span]) -> list[str]:
    """The texts without these spans, which may overlap. No gap is left where one stood, and no words run together."""
    kept: list[list[str]] = [[] for _ in texts]
    ends = [0] * len(texts)
    for segment, start, end in sorted(spans):
        kept[segment].append(texts[segment][ends[segment] : start])
        ends[segment] = max(ends[segment], end)
    return [_closed([*pieces, text[end:]]) for pieces, text, end in zip(kept, texts, ends, strict=True)]


def _closed(pieces: Sequence[str]) -> str:
    text = pieces[0]
    for piece in filter(None, pieces[1:]):
        if not text or (text[-1].isspace() and piece[0].isspace()):
            text += piece.lstrip()
        else:
            text = text if piece[0].isalnum() else text.rstrip()
            text += " " * run_together(text, piece) + piece
    return text if pieces[-1] else text.rstrip()


def with_word(text: str, position: int, word: str) -> str:
    """`position` is where another word starts."""
    before = text[:position]
    return f"{before}{' ' * (bool(before) and not before[-1].isspace())}{word} {text[position:]}"
