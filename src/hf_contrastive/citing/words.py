"""The words that a claim shares with a text, and those for which its sources do not account."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, takewhile

import numpy as np
import regex

from hf_contrastive.citing.claims import Bounds, words_in
from hf_contrastive.citing.search import LIFT, SURPRISING, Finding, WordFlags
from hf_contrastive.text.phrases import compared

IsCommon = Callable[[str], bool]  # whether a word in lower case is an everyday one, and no name

STEM = 5  # letters in which two forms of a word agree
LONG = 4  # letters
CONTRADICTED = 3.0  # nats, by which a source lowers a word in whose place it has another
ADDITION = 3  # surprising words in a stretch that no source holds
_ENDING = regex.compile(r"'\p{L}{1,2}$")  # as in Ada's and they'll
_NUMBER = regex.compile(r"\d[\d.,:]*")
_SPELLED = "two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_SPELLED.split(), 2)}
_THOUSANDS = regex.compile(r",(?=\d{3}\b)")
_SPELLED_OTHERWISE = regex.compile(r"\d{1,2}|\p{Lu}{2,4}")  # as 10 is for ten, and US for United States
_OPENING = regex.compile(r"(?r)(?:\A|[.!?:\n\"“|])[^\p{L}\p{N}]*\Z")


def stem(word: str) -> str:
    word = _ENDING.sub("", compared(word))
    if number := _NUMBER.match(word):
        return _THOUSANDS.sub("", number[0])  # 1,250 is 1250, and 30m is 30
    return _DIGITS.get(word) or (word.removesuffix("s")[:STEM] if word.isalpha() else word)


def stems_of(texts: Iterable[str]) -> set[str]:
    return {stem(text[start:end]) for text in texts for start, end in words_in(text, (0, len(text)))}


def are_long(words: Iterable[str]) -> WordFlags:
    return np.array([len(word) >= LONG or (len(word) > 1 and not word.isalpha()) for word in words])


def repeats(claim: str, earlier: str) -> bool:
    """Whether half its words have been said before. Short ones count only if it has no others."""
    stems = stems_of([claim])
    stems = {word for word in stems if len(word) >= LONG} or stems
    return 2 * len(stems & stems_of([earlier])) >= len(stems)


def is_specific(text: str, word: Bounds, is_common: IsCommon) -> bool:
    """Whether it is a number or a name."""
    spelled = _ENDING.sub("", text[slice(*word)].replace("\u2019", "'"))
    if any(map(str.isdigit, spelled)):
        return True
    is_capital = spelled[0].isupper() and len(spelled) > 1
    return is_capital and not (_OPENING.search(text[: word[0]]) and is_common(spelled.lower()))


def shares_only_the_subject(answer: str, words: Sequence[Bounds], finding: Finding, is_common: IsCommon) -> bool:
    """Whether the sources hold no more of a claim than the name with which it opens."""
    name = list(takewhile(lambda word: is_specific(answer, word, is_common), words))
    return not finding.shared[len(name) :].any()


def unsourced_words(
    answer: str, words: Sequence[Bounds], finding: Finding, asked: set[str], cited: set[str], is_common: IsCommon
) -> list[Bounds]:
    """Mostly those whose stems are neither `asked` in the question nor in the `cited` documents.

    A paraphrase has such words too. So only these count: numbers, names, words that the sources speak against, and
    several surprising words in a row.
    """
    texts, values = [answer[start:end] for start, end in words], finding.with_all
    lifts, is_long = values - finding.without_sources, are_long(texts)
    is_new = np.array([stem(text) not in asked and stem(text) not in cited for text in texts])
    is_expected = (lifts >= LIFT) & (values > SURPRISING)
    flagged = set(np.flatnonzero(is_new & is_long & (lifts <= -CONTRADICTED)).tolist())
    for index, text in enumerate(texts):
        # A model may know a name by heart, so that any passage on the subject makes it expected.
        is_absent = is_new[index] and not (is_expected[index] and _SPELLED_OTHERWISE.fullmatch(text))
        is_mixed_up = (
            finding.disputed[index] >= CONTRADICTED and values[index] <= SURPRISING and stem(text) not in asked
        )
        if (is_absent or is_mixed_up) and is_specific(answer, words[index], is_common):
            flagged.add(index)
    # A short word stands in any document, so it ends no stretch.
    for is_open, run in groupby(range(len(words)), ((is_new & ~is_expected) | ~is_long).__getitem__):
        surprising = [index for index in run if is_new[index] and values[index] <= SURPRISING and lifts[index] < LIFT]
        if is_open and len(surprising) >= ADDITION:
            flagged.update(range(surprising[0], surprising[-1] + 1))
    return [words[index] for index in sorted(flagged)]
