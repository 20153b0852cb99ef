"""Splitting an answer into claims, and a claim into words."""

from collections.abc import Iterator, Sequence

import regex

from hf_contrastive.text.units import split_units
from hf_contrastive.text.words import split_words

Bounds = tuple[int, int]

LONGEST = 40  # words of a claim, if it has a place at which it can be split
SHORTEST_CLAUSE = 8
LONGEST_LEAD_IN = 10
# These two were chosen on the first twelve articles of XQuAD.
SHORT_ANSWER = 4  # words
PREFILL = 'The answer is "'
_END_OF_REASONING = regex.compile(r"(?s).*(?:</think>|\[/THINK\])")
_OPENING = regex.compile(r"(?:[-*+\u2022]|\d{1,3}[.)])[ \t]+")  # of a list's item
_LEAD_IN = regex.compile(r"(?s)\D*[:?\uff1a\uff1f][*_]*|#{1,6}[ \t].*")  # or a question, or a heading
_UNDER_A_HEADER = regex.compile(r"\s*\n(?=.*\|)(?=.*-)[-:| \t]+\r?(?:\n|$)")  # of a table
_BREAKS = tuple(map(regex.compile, (r"(?<=[;\uff1b])\s*", r"(?<=[,:\u2013\u2014])\s+|(?<=[\uff0c\u2014])")))
_CITATION_MARK = regex.compile(r"\[\^?\d{1,3}(?:, ?\d{1,3})*\]")
_DIGIT_GROUPS = regex.compile(r"(?<=\d)[.,:](?=\d)")


def claims_in(answer: str, language: str | None) -> list[Bounds]:
    """Reasoning is no claim. Beside other sentences, nor are headings, questions and lead-ins like "Here is why:"."""
    offset = reasoning.end() if (reasoning := _END_OF_REASONING.match(answer)) else 0
    sentences = []
    for _, start, end in split_units([answer[offset:]], "sentence", language):
        start, end = start + offset, end + offset
        start = opening.end() if (opening := _OPENING.match(answer, start, end)) else start
        if words_in(answer, (start, end)) and not _UNDER_A_HEADER.match(answer, end):
            sentences.append((start, end))
    stating = [x for x in sentences if not _LEAD_IN.fullmatch(answer, *x) or _length(answer, x) > LONGEST_LEAD_IN]
    return [clause for sentence in stating or sentences for clause in _clauses(answer, sentence)]


def prefill_for(answer: str, claims: Sequence[Bounds]) -> str:
    """What a chat model reads before a short answer.

    It answers in sentences, so it finds a bare "Quito" unlikely as the start of its turn, whatever the documents say.
    """
    (start, end), *others = claims
    unquoted = PREFILL.removesuffix('"')
    is_short = not (others or answer[:start].strip()) and _length(answer, (start, end)) <= SHORT_ANSWER
    if not is_short or answer.startswith(unquoted, start):
        return ""
    return unquoted if answer[start] in '"\u201c' else PREFILL


def words_in(text: str, bounds: Bounds) -> list[Bounds]:
    """Without punctuation and marks such as [1]. A number such as 1,250.5 is one word."""
    part = _CITATION_MARK.sub(lambda mark: " " * len(mark[0]), text[slice(*bounds)])
    part = _DIGIT_GROUPS.sub("0", part)
    return [(bounds[0] + start, bounds[0] + end) for _, start, end in split_words([part]) if part[start].isalnum()]


def _length(text: str, bounds: Bounds) -> int:
    return len(words_in(text, bounds))


def _clauses(text: str, bounds: Bounds) -> Iterator[Bounds]:
    """A long sentence is halved at the semicolon that is nearest its middle, or else at such a comma."""
    words, (start, end) = words_in(text, bounds), bounds
    if len(words) > LONGEST:
        for pattern in _BREAKS:
            if breaks := list(pattern.finditer(text, words[SHORTEST_CLAUSE - 1][1], words[-SHORTEST_CLAUSE][0])):
                middle = min(breaks, key=lambda match: abs(match.start() - (start + end) / 2))
                yield from _clauses(text, (start, middle.start()))
                yield from _clauses(text, (middle.end(), end))
                return
    yield bounds
