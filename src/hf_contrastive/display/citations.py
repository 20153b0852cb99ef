"""An answer with its citations: what a display says, and that as Markdown and as HTML."""

import re
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hf_contrastive.display import layout
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.sources import named_documents
from hf_contrastive.display.templating import render
from hf_contrastive.result_types import (
    FAILED_RETRIEVAL,
    IGNORED,
    PARTLY,
    SOURCED,
    UNCLEAR,
    UNSOURCED,
    USED,
    CitationsFields,
    Claim,
    Source,
    place_of,
)

NO_SOURCE = "no source"
MEANING = "A source is what the model drew on. That does not make the claim true."
NOT_ONLY_FACTS = "A refusal, a greeting or a bare yes or no mostly counts as unsourced too."
OF_ANOTHER = (
    "For a logged answer, the sources are what this model would draw on to write it. If another model wrote it, that "
    "one may have used others."
)
OUTCOMES = {
    FAILED_RETRIEVAL: "Failed retrieval: no source of the reference answer was found in the documents.",
    IGNORED: "Ignored: the documents hold the reference answer, and the answer does not draw on that passage.",
    USED: "The documents hold the reference answer, and the answer repeats it or draws on that passage.",
    UNCLEAR: "A reference such as “yes” cannot be looked for in the documents.",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]")


class Stretch(NamedTuple):
    """A piece of the answer: part of a claim, or what lies between claims."""

    text: str
    is_unsourced: bool = False


class ShownClaim(NamedTuple):
    before: str  # since the claim before
    stretches: list[Stretch]
    claim: Claim
    marks: list[int]  # the numbers of its passages

    @property
    def lack(self) -> str | None:
        """What its last mark says, if anything has no source."""
        if self.claim["verdict"] == PARTLY:
            lacking = (f"“{layout.label(text)}”" for text, is_unsourced in self.stretches if is_unsourced)
            return f"{NO_SOURCE} for {', '.join(lacking)}"
        return NO_SOURCE if self.claim["verdict"] == UNSOURCED else None


class Passage(NamedTuple):
    number: int  # from 1, in the order in which the answer cites them; 0 for one that only the reference does
    source: Source
    claims: list[int]  # that cite it, from 0
    is_reference: bool


class ShownDocument(NamedTuple):
    name: str
    pieces: list[tuple[str, Passage | None]]

    @property
    def is_cited(self) -> bool:
        return any(passage for _, passage in self.pieces)


@dataclass(frozen=True)
class CitedAnswer:
    result: CitationsFields
    claims: list[ShownClaim]
    ending: str  # of the answer, after its last claim
    passages: list[Passage]
    documents: list[ShownDocument]

    @property
    def summary(self) -> str:
        counts = Counter(claim["verdict"] for claim in self.result.claims)
        names = {SOURCED: "sourced", PARTLY: "partly sourced", UNSOURCED: "unsourced"}
        listed = ", ".join(f"{counts[verdict]:,} {name}" for verdict, name in names.items() if counts[verdict])
        return f"{counted(len(self.claims), 'claim')}: {listed}."

    @property
    def outcome(self) -> str | None:
        if not (reference := self.result.reference):
            return None
        missing = ", ".join(f"“{word}”" for word in reference["missing_words"])
        if missing and reference["outcome"] == USED:
            return f"The answer draws on the passage that holds the reference answer, but lacks {missing}."
        return OUTCOMES[reference["outcome"]] + (f" The answer lacks {missing}." if missing else "")

    @property
    def notes(self) -> list[str]:
        cut = ["The model's own answer had not ended, and is cut off."] * bool(self.result.answer_truncated)
        return [*cut, MEANING, *[OF_ANOTHER] * (not self.result.own_answer)]

    def where(self, passage: Passage) -> str:
        return self.documents[passage.source["segment"] - 1].name


def cited_answer(result: CitationsFields) -> CitedAnswer:
    right = {place_of(source): source for source in (result.reference["sources"] if result.reference else ())}
    passages: dict[tuple[int, ...], Passage] = {}
    claims, end = [], 0
    for index, claim in enumerate(result.claims):
        for source in claim["sources"]:
            new = Passage(len(passages) + 1, source, [], place_of(source) in right)
            passages.setdefault(place_of(source), new).claims.append(index)
        marks = [passages[place_of(source)].number for source in claim["sources"]]
        pieces = _cut(result.answer, _joined(result.answer, claim["unsourced_offsets"]), *claim["offsets"])
        stretches = [Stretch(text, number is not None) for text, number in pieces]
        claims.append(ShownClaim(result.answer[end : claim["offsets"][0]], stretches, claim, marks))
        end = claim["offsets"][1]
    marked = {place: Passage(0, source, [], True) for place, source in right.items()} | passages
    documents = []
    for segment, (name, text) in enumerate(named_documents(result.documents), 1):
        inside = [passage for place, passage in sorted(marked.items()) if place[0] == segment]
        pieces = _cut(text, [passage.source["offsets"] for passage in inside], 0, len(text))
        documents.append(ShownDocument(name, [(x, None if number is None else inside[number]) for x, number in pieces]))
    return CitedAnswer(result, claims, result.answer[end:], list(passages.values()), documents)


def markdown(result: CitationsFields) -> str:
    shown, answer = cited_answer(result), ""
    for claim in shown.claims:
        marks = "".join(f"[{number}]" for number in claim.marks)
        lack = f"[{_escaped(claim.lack)}]" if claim.lack else ""
        answer += " ".join(filter(None, [_escaped(claim.before + claim.claim["text"]), marks, lack]))
    paragraphs = [re.sub(r"(?<!\\)\]([(:])", r"]\\\1", answer + _escaped(shown.ending)).strip()]  # a mark is no link
    for passage in shown.passages:
        quoted = " ".join(passage.source["text"].split())
        paragraphs.append(f"[{passage.number}] " + _escaped(f"{' '.join(shown.where(passage).split())}: “{quoted}”"))
    paragraphs += [_escaped(shown.outcome)] if shown.outcome else []
    return "\n\n".join([*paragraphs, f"*{' '.join(shown.notes)}*"]) + "\n"


def page(result: CitationsFields) -> str:
    model = layout.shown_name(result.model)
    return render("display/templates/citations.html", cited=cited_answer(result), model=model, title="Sources")


def fragment(result: CitationsFields) -> str:
    """Its anchors are its own, as a notebook may show it more than once."""
    return render(
        "display/templates/citations_fragment.html", cited=cited_answer(result), id=f"c{uuid.uuid4().hex[:8]}"
    )


def _joined(text: str, words: Sequence[Sequence[int]]) -> list[list[int]]:
    """Words with only a space or a hyphen between them are one phrase."""
    phrases: list[list[int]] = []
    for start, end in words:
        if phrases and text[phrases[-1][1] : start] in ("", " ", "-"):
            start = phrases.pop()[0]
        phrases.append([start, end])
    return phrases


def _cut(text: str, spans: Sequence[Sequence[int]], start: int, end: int) -> Iterator[tuple[str, int | None]]:
    """The text from `start` to `end` in pieces, each with the number of its span if it is one."""
    for number, (low, high) in enumerate(spans):
        yield from [(text[start:low], None), (text[low:high], number)]
        start = high
    yield text[start:end], None


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", layout.plain(text))
