"""Questions from XQuAD with sentences of their article as documents, among which the true source is known."""

import random
import re
from dataclasses import dataclass

from benchmarks import sources
from hf_contrastive.text.units import split_units

DOCUMENTS = 8
TUNING_ARTICLES = 12  # the first of the 48. Thresholds were chosen on these, and figures come from the others
_NUMBER = re.compile(r"\d{2,4}")
_NAME = re.compile(r"[A-Z][a-z]{2,}( [A-Z][a-z]{2,}){0,2}")


@dataclass(frozen=True)
class Case:
    question: str
    answer: str
    sentence: str  # the one that holds the answer
    place: int  # of that among the documents
    others: list[str]  # first from its paragraph, and then from its article. None holds the answer
    article: int

    def documents(self, has_source: bool) -> list[str]:
        """Without the true sentence, another stands in its place."""
        *kept, spare = self.others
        return [*kept[: self.place], self.sentence if has_source else spare, *kept[self.place :]]


def cases(is_tuning: bool, documents: int = DOCUMENTS) -> list[Case]:
    """All that can be made, in a fixed random order."""
    rows = [row for row in sources.xquad() if (row["article"] < TUNING_ARTICLES) == is_tuning]
    paragraphs = {row["context"]: row["article"] for row in rows}
    spans = {text: [unit[1:] for unit in split_units([text], "sentence")] for text in paragraphs}
    draw, made = random.Random(0), []
    for row in draw.sample(rows, len(rows)):
        text, (first, last) = row["context"], row["span"]
        related = [other for other, article in paragraphs.items() if article == row["article"] and other != text]
        sentences = [x[start:end] for x in (text, *draw.sample(related, len(related))) for start, end in spans[x]]
        others = [sentence for sentence in sentences if row["answer"].lower() not in sentence.lower()][:documents]
        holding = [text[start:end] for start, end in spans[text] if start <= first and last <= end]
        if holding and len(others) == documents:
            place = draw.randrange(documents)
            made.append(Case(row["question"], row["answer"], holding[0], place, others, row["article"]))
    return made


def wrong_answer(case: Case, among: list[Case]) -> str | None:
    """For a number, one that is near it. For a name, one from another article. Else `None`."""
    draw, said = random.Random(case.question), " ".join([case.question, *case.documents(True)])
    if _NUMBER.fullmatch(case.answer):
        options = [str(abs(int(case.answer) + step)) for step in range(-9, 10)]
    elif _NAME.fullmatch(case.answer):
        names = [x.answer for x in among if x.article != case.article and _NAME.fullmatch(x.answer)]
        options = [name for name in names if name.count(" ") == case.answer.count(" ")]
    else:
        return None
    options = [option for option in options if not any(word in said for word in option.split())]
    return draw.choice(options) if options else None
