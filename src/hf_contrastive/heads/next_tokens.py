"""Preparing a generative model's next token, whatever runs it: the first in which target and foil differ."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from hf_contrastive.heads.prompting import PromptPreparer
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, sides_among
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.labels import Label


@dataclass(frozen=True)
class NextToken(PreparedInput):
    # One position's logits cannot rank labels of several tokens. Here they are, by all but their last token.
    long_labels: Sequence[tuple[Label, Sequence[Label]]] = ()
    continuation: str | None = None  # as the user typed it, if the target is its first token


class NextTokenPreparer(PromptPreparer[NextToken]):
    def question(self, example: Example, given: Input, options: Options) -> NextToken:
        labels = self.vocabulary.labels(options.labels, example.target, example.foil)
        if any(isinstance(side, str) and len(side.split()) > 1 for side in (example.target, example.foil)):
            warnings.warn(
                'Of an answer of several words, only one token is explained. Pass answer="whole" (--answer whole) to '
                "explain all of it.",
                stacklevel=2,
            )
        row = self.prompt_row(example, options, reserved=max(map(len, labels.names), default=1) - 1)
        starts: dict[Label, list[Label]] = {}
        for label in labels.candidates or (labels.target, labels.foil):
            if label and len(label) > 1:
                starts.setdefault(label[:-1], []).append(label)
        return NextToken(example, (row,), labels, long_labels=list(starts.items()), center=options.center)

    def contrast(self, question: NextToken, ranking: Sequence[Label]) -> Contrast:
        """From the candidates, or else from the model's likeliest tokens, with the best first."""
        labels = question.labels
        taken = [] if labels.candidates else [label[:1] for label in (labels.target, labels.foil) if label]
        sides = sides_among(question, [label for label in ranking if label not in taken])
        prediction, *names = (labels.names.get(x) or self.vocabulary.name(x[0]) for x in (ranking[0], *sides))
        return Contrast(prediction, sides, tuple(names))

    def rows(self, question: NextToken) -> Sequence[Row]:
        return [self.after(question.rows[0], common_start(question.sides))] if question.long_labels else question.rows

    def details(self, question: NextToken) -> dict[str, JsonValue]:
        return {"answer": "first_token", "center": question.center or None}

    def side_details(self, question: NextToken) -> dict[str, Sequence[JsonValue]]:
        return {"compared_tokens": [self.vocabulary.name(token) for token in compared_tokens(question)]}


def common_start(sides: Sequence[Label]) -> Label:
    """What target and foil begin with, before they first differ."""
    pairs = zip(*sides[:2], strict=False)
    return sides[0][: next((index for index, tokens in enumerate(pairs) if len(set(tokens)) > 1), 0)]


def compared_tokens(question: PreparedInput) -> list[int]:
    return [label[len(common_start(question.sides))] for label in question.sides]
