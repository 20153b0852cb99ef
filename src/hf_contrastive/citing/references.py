"""With a reference answer: whether the documents hold it, and whether the given answer used that passage."""

from collections.abc import Sequence
from typing import Protocol

from hf_contrastive.citing.claims import words_in
from hf_contrastive.citing.words import LONG, is_specific, stem, stems_of
from hf_contrastive.result_types import (
    FAILED_RETRIEVAL,
    IGNORED,
    SOURCED,
    UNCLEAR,
    USED,
    Claim,
    ReferenceCheck,
    Source,
    place_of,
)

_BEST_FIRST = (USED, IGNORED, UNCLEAR, FAILED_RETRIEVAL)
_IN_NO_DOCUMENT = stems_of(["yes no true false"])  # however well it answers the question


class Documents(Protocol):
    """A question and its documents, against which an answer can be traced."""

    passages: list[Source]
    asked: set[str]  # the stems of the question

    def claims(self, answer: str) -> list[Claim]: ...

    def is_common(self, word: str) -> bool: ...


def reference_check(
    references: Sequence[str], answer: str, claims: Sequence[Claim], documents: Documents
) -> ReferenceCheck:
    """Any of the `references` is right."""
    used = {place_of(source) for claim in claims for source in claim["sources"]}
    checks, said = [], stems_of([answer])
    for reference in dict.fromkeys(references):
        spelled = _key_words(reference, documents)
        if not (key := set(spelled)):
            checks.append(ReferenceCheck(text=reference, outcome=UNCLEAR, sources=[], missing_words=[]))
            continue
        holding = [passage for passage in documents.passages if key <= stems_of([passage["text"]])]
        sources = _sources(documents.claims(reference)) or holding  # the model misses some sources
        is_used = key <= said or not used.isdisjoint(map(place_of, sources))
        outcome = FAILED_RETRIEVAL if not sources else USED if is_used else IGNORED
        missing = list(spelled.values()) if key.isdisjoint(said) else []
        checks.append(ReferenceCheck(text=reference, outcome=outcome, sources=sources, missing_words=missing))
        if outcome == USED and not missing:
            break
    return min(checks, key=lambda check: (_BEST_FIRST.index(check["outcome"]), bool(check["missing_words"])))


def _sources(claims: Sequence[Claim]) -> list[Source]:
    """None, unless at least half the claims are sourced in full."""
    sourced = [claim for claim in claims if claim["verdict"] == SOURCED]
    sources = {place_of(source): source for claim in sourced for source in claim["sources"]}
    return list(sources.values()) if 2 * len(sourced) >= len(claims) else []


def _key_words(reference: str, documents: Documents) -> dict[str, str]:
    """By stem, the names and numbers that it adds to the question, or else the long words, or else all.

    A reference such as "No, he did not" has none.
    """
    stems = {word: stem(reference[slice(*word)]) for word in words_in(reference, (0, len(reference)))}
    new = [word for word, text in stems.items() if text not in documents.asked] or list(stems)
    telling = [word for word in new if stems[word] not in _IN_NO_DOCUMENT]
    specific = [word for word in telling if is_specific(reference, word, documents.is_common)]
    long = [(start, end) for start, end in telling if end - start >= LONG]
    chosen = specific or long or (new if telling == new else [])
    return {stems[word]: reference[slice(*word)] for word in chosen}
