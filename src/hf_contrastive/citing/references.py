"""With a reference answer: whether the documents hold it, and whether the given answer used that passage."""

from collections.abc import Callable, Sequence

from hf_contrastive.result_types import FAILED_RETRIEVAL, IGNORED, SOURCED, USED, Claim, ReferenceCheck, Source
from hf_contrastive.text.phrases import Phrases, phrase_of

_BEST_FIRST = (USED, IGNORED, FAILED_RETRIEVAL)


def reference_check(
    references: Sequence[str],
    answer: str,
    claims: Sequence[Claim],
    passages: Sequence[Source],
    trace: Callable[[str], Sequence[Claim]],
) -> ReferenceCheck:
    """Any of the `references` is right. `trace` gives the claims of one, with their sources."""
    used = {_place(source) for claim in claims for source in claim["sources"]}
    checks = []
    for reference in dict.fromkeys(references):
        # The model misses some sources, so a passage that holds the very words counts too.
        sources = _sources(trace(reference)) or [passage for passage in passages if _holds(passage["text"], reference)]
        is_used = _holds(answer, reference) or not used.isdisjoint(map(_place, sources))
        outcome = FAILED_RETRIEVAL if not sources else USED if is_used else IGNORED
        checks.append(ReferenceCheck(text=reference, outcome=outcome, sources=sources))
        if outcome == USED:
            break
    return min(checks, key=lambda check: _BEST_FIRST.index(check["outcome"]))


def _sources(claims: Sequence[Claim]) -> list[Source]:
    """None, unless at least half the claims are sourced in full."""
    sourced = [claim for claim in claims if claim["verdict"] == SOURCED]
    sources = {_place(source): source for claim in sourced for source in claim["sources"]}
    return list(sources.values()) if 2 * len(sourced) >= len(claims) else []


def _holds(text: str, reference: str) -> bool:
    phrase = phrase_of(reference.strip().rstrip("."))
    return bool(phrase and Phrases([phrase]).inside([text]))


def _place(source: Source) -> tuple[int, ...]:
    return source["segment"], *source["offsets"]
