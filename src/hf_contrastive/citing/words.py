"""The words of a claim for which its sources do not account."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

import regex

from hf_contrastive.citing.claims import Bounds, words_in
from hf_contrastive.citing.search import Finding
from hf_contrastive.text.phrases import compared

STEM = 5  # letters in which two forms of a word agree
# In nats:
LIFT = 2.0  # by which sources raise a word that they hold in another form, such as 10 for ten
SURPRISING = -3.5
CONTRADICTED = -3.0  # by which sources lower a word in whose place they have another
ADDITION = 3  # surprising words in a stretch that no source holds


def stems_of(texts: Iterable[str]) -> set[str]:
    return {_stem(text[start:end]) for text in texts for start, end in words_in(text, (0, len(text)))}


def repeats(claim: str, earlier: str) -> bool:
    """Whether half its words have been said before. Short ones count only if it has no others."""
    stems = stems_of([claim])
    stems = {stem for stem in stems if len(stem) >= STEM - 1} or stems
    return 2 * len(stems & stems_of([earlier])) >= len(stems)


def unsourced_words(
    answer: str, words: Sequence[Bounds], finding: Finding, known: set[str], is_common: Callable[[str], bool]
) -> list[Bounds]:
    """Those that stand nowhere in the `known` stems, and that the sources do not make likely, if they are specific.

    A paraphrase has such words too. So only these count: numbers, names, words that the sources speak against, and
    several surprising words in a row. `is_common` tells whether a sentence's first word has a capital only for that.
    """
    texts, values = [answer[start:end] for start, end in words], finding.with_all
    lifts = values - finding.without_sources
    is_known = [_stem(text) in known for text in texts]
    is_lifted = (lifts >= LIFT) & (values > SURPRISING)
    is_new = [not (is_known[index] or is_lifted[index]) for index in range(len(words))]
    flagged = {
        index
        for index, text in enumerate(texts)
        if is_new[index]
        and (_is_specific(text, _opens(answer, words[index]), is_common) or lifts[index] <= CONTRADICTED)
    }
    # A short word, such as "of", stands in any document, so it ends no stretch.
    for is_open, run in groupby(range(len(words)), lambda index: is_new[index] or len(texts[index]) < STEM - 1):
        surprising = [index for index in run if is_new[index] and values[index] <= SURPRISING and lifts[index] < LIFT]
        if is_open and len(surprising) >= ADDITION:
            flagged.update(range(surprising[0], surprising[-1] + 1))
    return [words[index] for index in sorted(flagged)]


def _stem(word: str) -> str:
    word = compared(word).partition("'")[0]
    if number := regex.match(r"\d[\d.,:]*", word):
        return regex.sub(r"[.,](?=\d{3}\b)", "", number[0])  # 1,250 is 1250, and 30m is 30
    return word.removesuffix("s")[:STEM]


def _opens(answer: str, word: Bounds) -> bool:
    """Whether it would have a capital whatever it is."""
    return regex.search(r"(?r)(?:\A|[.!?:\n\"“|])[^\p{L}\p{N}]*\Z", answer[: word[0]]) is not None


def _is_specific(word: str, opens: bool, is_common: Callable[[str], bool]) -> bool:
    if any(map(str.isdigit, word)):
        return True
    return word[0].isupper() and len(word.partition("'")[0]) > 1 and not (opens and is_common(word.lower()))
