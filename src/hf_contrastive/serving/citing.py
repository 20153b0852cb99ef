"""The view "Cite": an answer's sources, and what changes when a document is switched off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hf_contrastive.display import layout
from hf_contrastive.display.citations import CitedAnswer, cited_answer
from hf_contrastive.errors import InputError
from hf_contrastive.results.citations import Citations
from hf_contrastive.serving import limits
from hf_contrastive.serving.forms import Field, Values
from hf_contrastive.serving.limits import FieldError, checked_size
from hf_contrastive.serving.models import Model

FIELDS = {
    "question": Field("Question"),
    "documents": Field("Documents", "with an empty line between them", 6),
    "answer": Field("Answer", "if left empty, the model answers by itself", 2),
}
EXAMPLE = {
    "question": "Where will the summit be held?",
    "documents": "The summit will be held in Quito in May 2031.\n\nThe trade fair takes place in Perth.",
    "answer": "It will be held in Quito. Water boils at 100 degrees.",
}
_VERDICTS = {"sourced": "sourced", "partly": "partly sourced", "unsourced": "unsourced"}


@dataclass(frozen=True)
class Cited:
    question: str
    documents: list[str]
    answer: str | None
    off: frozenset[int]
    with_all: Citations
    result: Citations
    python: str

    @property
    def shown(self) -> CitedAnswer:
        """A document keeps its number while others are off."""
        shown, numbers = cited_answer(self.result), [x for x in range(len(self.documents)) if x not in self.off]
        named = [x._replace(name=f"document {n + 1}") for n, x in zip(numbers, shown.documents, strict=True)]
        return replace(shown, documents=named)

    def changes(self) -> Iterator[str]:
        if self.result.answer != self.with_all.answer:
            yield f"With all documents, the model's answer was: {layout.plain(self.with_all.answer)}"
            return
        for before, now in zip(self.with_all.claims, self.result.claims, strict=True):
            claim, sources = (
                f"“{layout.label(now['text'])}”",
                [[x["text"] for x in c["sources"]] for c in (before, now)],
            )
            if before["verdict"] != now["verdict"]:
                yield f"{claim} was {_VERDICTS[before['verdict']]}, and is now {_VERDICTS[now['verdict']]}."
            elif sources[0] != sources[1]:
                yield f"{claim} is still {_VERDICTS[now['verdict']]}, and its sources have changed."


def asked(model: Model, values: Values) -> Cited:
    question, answer = (checked_size(name, values[name]).strip() for name in ("question", "answer"))
    pasted = checked_size("documents", values["documents"], limits.DOCUMENT_CHARACTERS)
    documents = [document.strip() for document in re.split(r"\n\s*\n", pasted) if document.strip()]
    for name, value in (("question", question), ("documents", documents)):
        if not value:
            raise FieldError(name, "Fill this in first, or pick the example.")
    try:
        result, python = _cited(model, question, documents, answer or None)
    except InputError as error:
        raise FieldError("documents", error) from None
    return Cited(question, documents, answer or None, frozenset(), result, result, python)


def switched(model: Model, cited: Cited, off: frozenset[int]) -> Cited:
    if not (documents := [document for number, document in enumerate(cited.documents) if number not in off]):
        raise InputError("With every document off, there is nothing to cite. Leave one on.")
    result, python = _cited(model, cited.question, documents, cited.answer)
    return replace(cited, off=off, result=result, python=python)


def _cited(model: Model, question: str, documents: list[str], answer: str | None) -> tuple[Citations, str]:
    input_ = {"text": question, "documents": documents}
    return model.explain.cite(input_, target=answer), model.python("explain.cite", input_, target=answer)
