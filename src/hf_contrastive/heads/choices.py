"""Multiple choice and rerankers. A side is the logit of the text with one choice."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from hf_contrastive.errors import InputError
from hf_contrastive.heads.base import Head, is_named
from hf_contrastive.heads.classifier import ClassLogits
from hf_contrastive.heads.logits import BatchItem, best_logits, linked, sum_at
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, contrast_among
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.lrp.graph import widened
from hf_contrastive.options import VIEWS, DefaultViews, Options, checked_choices
from hf_contrastive.runtime.batch import Batch, logits_in
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.examples import Example, Input, checked_text, example_of, has, value_of
from hf_contrastive.text.labels import Labels, index_of, named
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.words import folded

_DENIAL = re.compile(r"not|non|no$|no[ _-]|neg|false|0$|irrel|unrel|incorrect|wrong")
_RELEVANCE = re.compile(r"label_\d|[01]|yes|no|true|false|.*(relevan|relat|match|correct).*")  # a reranker's label


class Choices(Head[PreparedInput]):
    """Choice `i` is the label `(i,)` and the segment `i + 1`. A subclass says how the model scores it."""

    reads = "a text and its `choices`"
    keys = ("question", "choices")

    def resolve_options(self, options: Options) -> Options:
        self.refuse(options, "labels", "tools", "chat_template_kwargs")
        is_default = options.views is None or isinstance(options.views, DefaultViews)
        return replace(options, views=DefaultViews(VIEWS)) if is_default else options

    def example(self, given: Input, options: Options) -> Example:
        text, choices = (
            given["text"] if has(given, "text") else given.get("question"),
            value_of("choices", given, options),
        )
        if choices is None or has(given, "text_pair") or has(given, "messages"):
            raise InputError(
                f'This {type(self.model).__name__} compares a text with choices. Pass {{"text": ..., "choices": '
                "[...]} with no text_pair or messages, or on the command line --choices. To classify texts, fine-tune "
                "it first."
            )
        texts = [checked_text(f"choice {i}", choice) for i, choice in enumerate(checked_choices("choices", choices))]
        return example_of((checked_text("text", text), *texts), given, options)

    def question(self, example: Example, given: Input, options: Options) -> PreparedInput:
        choices = example.texts[1:]
        target, foil = (None if x is None else (_index(choices, named(x)),) for x in (example.target, example.foil))
        if target and target == foil:
            raise InputError(f"The target and the foil are both choice {target[0]}. Pass two, or leave one out.")
        labels = Labels(target, foil, None, {(index,): choice for index, choice in enumerate(choices)})
        return PreparedInput(
            example, tuple(self.all_rows(example, options)), labels, options.all_foils, row_per_label=True
        )

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        """One for each choice."""
        return [example.prompt(options.template, (0, segment)) for segment in range(1, len(example.texts))]

    def all_rows(self, example: Example, options: Options) -> Iterator[Row]:
        for prompt in self.prompts(example, options):
            yield self.row(fitted(self.encode(example, prompt), self.limit(options)))

    def trials(self, question: PreparedInput) -> Sequence[Row]:
        return () if question.contrast or _needs_all(question) else question.rows

    def choose(self, question: PreparedInput, outputs: Sequence[Tensor]) -> Contrast:
        return contrast_among(question, best_logits(torch.stack(list(outputs)), question.all_foils))

    def rows(self, question: PreparedInput) -> Sequence[Row]:
        return [question.rows[index] for index in in_play(question)]

    def sides(self, asked: Sequence[BatchItem[PreparedInput]], output: Tensor) -> Tensor:
        return sum_at(output, [[[(first + row,)] for row in side_rows(question)] for question, _, first in asked])

    def listed_units(self, question: PreparedInput) -> Sequence[int]:
        segments = {0, *(index + 1 for index in in_play(question))}
        return np.flatnonzero(np.isin(question.example.units.table[:, 0], list(segments))).tolist()

    def details(self, question: PreparedInput) -> dict[str, JsonValue]:
        return {"text_pair": None, "choices": list(question.example.texts[1:])}

    def side_details(self, question: PreparedInput) -> dict[str, Sequence[JsonValue]]:
        return {"spans": [[index + 1, 0, len(question.example.texts[index + 1])] for (index,) in question.sides]}

    def side_names(self, question: PreparedInput) -> Sequence[int]:
        return [index for (index,) in question.sides[:2]]

    def asked_again(self, explanation: Input) -> Iterator[Input]:
        indices = {side: span[0] - 1 for side, span in (explanation.get("spans") or {}).items()}
        yield {"text": explanation["text"], "choices": explanation.get("choices"), **indices}

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        if options.choices:
            return {"text": "a"}, options
        return {"text": "a", "choices": ["b", "c"]}, replace(options, target=None, foil=None)


class MultipleChoice(Choices):
    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_named(model, "ForMultipleChoice")

    def trials(self, question: PreparedInput) -> Sequence[Row]:
        return () if _needs_all(question) else question.rows  # also once settled, for the softmax

    def output(self, batch: Batch) -> Tensor:
        """Each row is a question with one choice, as the model scores each choice by itself."""
        inputs = {name: x[:, None] if isinstance(x, Tensor) else x for name, x in batch.inputs.items()}
        return logits_in(batch.shadow(**inputs))[:, 0]

    def probabilities(
        self, question: PreparedInput, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        return linked("softmax", torch.stack(list(trials or outputs)), [index for (index,) in question.sides])


class Reranker(Choices, ClassLogits):
    """With two classes, a side is the relevant one's logit minus the other's, which ranks as their softmax does."""

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_named(model, "ForSequenceClassification") and model.config.num_labels in (1, 2)

    def takes(self, given: Input, options: Options) -> bool:
        choices, names = value_of("choices", given, options), self.class_names()
        if choices is None or len(names) == 1:
            return choices is not None
        if len(names) > 2 or self.link() != "softmax":
            return False
        # Any binary classifier may be given rows that have choices. These are signs that the row is to be classified.
        sides = {folded(side) for key in ("target", "foil") if isinstance(side := value_of(key, given, options), str)}
        offered = {folded(x) for x in choices if isinstance(x, str)} if isinstance(choices, Collection) else set()
        classes = set(map(folded, names))
        names_a_class = not (sides - offered).isdisjoint(classes) or offered == classes
        if names_a_class or options.labels or has(given, "text_pair") or has(given, "messages"):
            return False
        return options.choices is not None or self.is_made_to_rank()

    def is_made_to_rank(self) -> bool:
        """Whether two classes stand for relevant and irrelevant, unlike those of sentiment or spam."""
        return any(_RELEVANCE.fullmatch(folded(name)) for name in self.class_names())

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        return [self.pair_prompt(example, (0, segment), options) for segment in range(1, len(example.texts))]

    def all_rows(self, example: Example, options: Options) -> Iterator[Row]:
        return (self.pair_row(example, prompt, options) for prompt in self.prompts(example, options))

    def output(self, batch: Batch) -> Tensor:
        logits = self.class_logits(batch)
        if logits.shape[1] == 1:
            return logits[:, 0]
        relevant = _relevant_class(self.class_names())
        return widened(logits[:, relevant]) - logits[:, 1 - relevant]

    def probabilities(
        self, question: PreparedInput, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        return linked("sigmoid" if self.link() else None, torch.tensor(logits), range(len(logits)))


def _relevant_class(names: Sequence[str]) -> int:
    """The second, unless only its name is a denial."""
    first_denies, second_denies = (bool(_DENIAL.match(folded(name))) for name in names)
    return 0 if second_denies and not first_denies else 1


def in_play(question: PreparedInput) -> Sequence[int]:
    """The choices that are explained, in their order."""
    return range(len(question.labels.names)) if _needs_all(question) else sorted(index for (index,) in question.sides)


def side_rows(question: PreparedInput) -> list[int]:
    """Each side's place among those."""
    places = {index: place for place, index in enumerate(in_play(question))}
    return [places[index] for (index,) in question.sides]


def _needs_all(question: PreparedInput) -> bool:
    return question.all_foils or len(question.labels.names) == 2


def _index(choices: Sequence[str], choice_name: str | int) -> int:
    if isinstance(choice_name, str) and choices.count(choice_name) > 1:
        raise InputError(f"{choice_name!r:.80} is {choices.count(choice_name)} of the choices. Pass the index of one.")
    return index_of(choices, choice_name, "choice")
