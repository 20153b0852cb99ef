"""What a log's citations come to, all together."""

import heapq
from collections import Counter
from dataclasses import dataclass
from typing import TypedDict

from hf_contrastive.display import layout
from hf_contrastive.display.citations import NOT_ONLY_FACTS
from hf_contrastive.display.phrasing import counted, percent
from hf_contrastive.result_types import (
    FAILED_RETRIEVAL,
    IGNORED,
    PARTLY,
    SOURCED,
    UNCLEAR,
    UNSOURCED,
    USED,
    CitationsFields,
)
from hf_contrastive.storage import digest

LISTED = 200  # of the worst answers, and of the documents that were never used
OPENING = 160  # characters of such a document


class UnusedDocument(TypedDict):
    title: str | None
    opening: str
    retrieved: int  # for so many questions
    first_row: int
    holds_reference: bool  # of some row, so the fault may lie with the answers


class LogSummary(TypedDict):
    """The key `citations` of `.meta.json`."""

    answers: int
    claims: int
    verdicts: dict[str, int]
    unsourced_share: float | None
    flawed_answers: int  # with a claim that is not sourced
    references: dict[str, int] | None  # by outcome
    documents: int  # different ones
    never_used: int
    never_used_documents: list[UnusedDocument]  # those that were retrieved most often


@dataclass(order=True, frozen=True)
class _Rank:
    """The greater, the worse."""

    flaws: float  # claims that are not sourced; a partly sourced one counts half, and a missed reference one
    share: float
    earliness: int


class Tally:
    """It holds the worst answers and a line for each unused document, but no other row."""

    def __init__(self) -> None:
        self._answers = self._flawed = self.truncated = 0
        self._verdicts = Counter(dict.fromkeys((SOURCED, PARTLY, UNSOURCED), 0))
        self._outcomes = Counter(dict.fromkeys((FAILED_RETRIEVAL, IGNORED, USED, UNCLEAR), 0))
        self._documents: dict[str, UnusedDocument | None] = {}  # by digest; `None` once it has been used
        self._worst: list[tuple[_Rank, CitationsFields]] = []

    def add(self, result: CitationsFields) -> None:
        verdicts = Counter(claim["verdict"] for claim in result.claims)
        self._verdicts.update(verdicts)
        self._outcomes.update([result.reference["outcome"]] if result.reference else [])
        self._answers += 1
        self.truncated += bool(result.answer_truncated)
        self._flawed += bool(flaws := verdicts[UNSOURCED] + verdicts[PARTLY] / 2)
        is_missed = bool(result.reference and result.reference["missing_words"])
        heapq.heappush(self._worst, (_Rank(flaws + is_missed, flaws / verdicts.total(), -result["row"]), result))
        if len(self._worst) > LISTED:
            heapq.heappop(self._worst)
        self._add_documents(result)

    def worst(self) -> list[CitationsFields]:
        return [result for _, result in sorted(self._worst, reverse=True)]

    def summary(self) -> LogSummary:
        unused, claims = [x for x in self._documents.values() if x], self._verdicts.total()
        return LogSummary(
            answers=self._answers,
            claims=claims,
            verdicts=dict(self._verdicts),
            unsourced_share=self._verdicts[UNSOURCED] / claims if claims else None,
            flawed_answers=self._flawed,
            references=dict(self._outcomes) if self._outcomes.total() else None,
            documents=len(self._documents),
            never_used=len(unused),
            never_used_documents=heapq.nlargest(LISTED, unused, key=lambda document: document["retrieved"]),
        )

    def _add_documents(self, result: CitationsFields) -> None:
        seen, unused = set(), set(result.unused_documents)
        right = {source["segment"] - 1 for source in (result.reference["sources"] if result.reference else ())}
        for index, document in enumerate(result.documents):
            text, title = (document, None) if isinstance(document, str) else (document["text"], document.get("title"))
            key, opening = digest([text]), layout.shortened(" ".join(str(text).split()), OPENING)
            new = UnusedDocument(
                title=str(title) if title else None,
                opening=opening,
                retrieved=0,
                first_row=result["row"],
                holds_reference=False,
            )
            if index not in unused:
                self._documents[key] = None
            elif (entry := self._documents.setdefault(key, new)) and key not in seen:
                entry["retrieved"] += 1
                entry["holds_reference"] |= index in right
            seen.add(key)


def findings(summary: LogSummary) -> list[str]:
    """In plain sentences, for the terminal and the report."""
    if not (claims := summary["claims"]):
        return []
    unsourced, partly = (summary["verdicts"][verdict] for verdict in (UNSOURCED, PARTLY))
    sentences = [
        f"Unsourced: {unsourced:,} of {counted(claims, 'claim')} ({percent(unsourced / claims)}). Partly sourced: "
        f"{partly:,} ({percent(partly / claims)}). {NOT_ONLY_FACTS}",
        f"Answers with such a claim: {summary['flawed_answers']:,} of {summary['answers']:,}.",
        f"Documents that were retrieved and never used: {summary['never_used']:,} of {summary['documents']:,}.",
    ]
    if outcomes := summary["references"]:
        sentences.append(
            f"Questions with a reference answer: {sum(outcomes.values()):,}. Retrieval failed for "
            f"{outcomes[FAILED_RETRIEVAL]:,}. The answer ignored the right passage for {outcomes[IGNORED]:,}, "
            f"and used it for {outcomes[USED]:,}. Unclear: {outcomes[UNCLEAR]:,}."
        )
    return sentences
