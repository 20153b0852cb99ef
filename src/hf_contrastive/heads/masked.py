"""Masked language models. A side is a word's logit at the mask."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.heads.base import Head, is_named
from hf_contrastive.heads.cautions import offset_cautions, unlikely_cautions
from hf_contrastive.heads.logits import BatchItem, best_logits, centered, likeliest, linked, sum_at
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, best_first, sides_among
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options
from hf_contrastive.result_types import Caution
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.encoding import NO_UNIT
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.labels import Label, Labels, Vocabulary, chosen, named
from hf_contrastive.text.spans import Span, Spans


class MaskedLanguageModel(Head[PreparedInput]):
    reads = "a text with one mask"
    options = ("center",)
    has_vocabulary = True

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        self.vocabulary = Vocabulary(tokenizer, model.config, continues=False)

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_named(model, "ForMaskedLM")

    def resolve_options(self, options: Options) -> Options:
        if options.all_foils and not options.labels:
            raise InputError("With a masked language model, all_foils needs `labels`: the words to choose from.")
        return super().resolve_options(options)

    def example(self, given: Input, options: Options) -> Example:
        """The mask is the question, so it is no word and is never deleted."""
        example, mask = super().example(given, options), self._mask()
        masks = [
            Span(i, text.find(mask), text.find(mask) + len(mask))
            for i, text in enumerate(example.texts)
            if mask in text
        ]
        units = [unit for unit in example.units if not any(_is_within(unit, span) for span in masks)]
        if not units:
            raise InputError(f"The text is only {mask}, so there is nothing to score. Pass words around it.")
        return replace(example, units=Spans.of(units))

    def question(self, example: Example, given: Input, options: Options) -> PreparedInput:
        prompt, mask, mask_id = example.prompt(options.template), self._mask(), self.tokenizer.mask_token_id
        encoding = self.encode(example, prompt)
        if (count := encoding.ids.count(mask_id)) != 1:
            raise InputError(
                f"This is a masked language model, and the text holds its mask token {mask} {count} times. Put one "
                f"{mask} where the word to explain goes. To classify texts, fine-tune the model first."
            )
        encoding = fitted(encoding, self.limit(options), [encoding.ids.index(mask_id)])
        position, row = encoding.ids.index(mask_id), self.row(encoding)
        row = replace(row, units=(*row.units[:position], NO_UNIT, *row.units[position + 1 :]), anchors=(position,))
        before = next(string for string in prompt.strings if mask in string).partition(mask)[0]
        labels = self._labels(example, options, before)
        return PreparedInput(example, (row,), labels, options.all_foils, center=options.center)

    def choose(self, question: PreparedInput, outputs: Sequence[Tensor]) -> Contrast:
        candidates, logits = question.labels.candidates, outputs[0]
        ranking = best_first({x: logits[x].item() for x in candidates}) if candidates else best_logits(logits, False)
        sides = sides_among(question, ranking)
        prediction, *names = (question.labels.names.get(label) or self._name(label) for label in (ranking[0], *sides))
        return Contrast(prediction, sides, tuple(names))

    def output(self, batch: Batch) -> Tensor:
        return batch.logits_at(torch.tensor([[row.position(row.anchors[0])] for row in batch.rows]))[:, 0]

    def sides(self, asked: Sequence[BatchItem[PreparedInput]], output: Tensor) -> Tensor:
        places = [[[(first, *label)] for label in question.sides] for question, _, first in asked]
        return centered(sum_at(output, places), asked, output)

    def probabilities(
        self, question: PreparedInput, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        if candidates := question.labels.candidates:
            among = outputs[0][[token for (token,) in candidates]]
            return linked("softmax", among, [candidates.index(label) for label in question.sides])
        return linked("softmax", outputs[0], [token for (token,) in question.sides])

    def cautions(self, question: PreparedInput, outputs: Sequence[Tensor], trials: Sequence[Tensor]) -> list[Caution]:
        tokens = [token for (token,) in question.sides]
        return unlikely_cautions(question, outputs[0]) + offset_cautions(question, outputs[0], tokens)

    def likeliest_tokens(self, output: Tensor, count: int) -> list[tuple[int, str, float]]:
        return [(token, self._name((token,)), share) for token, share in likeliest(output, count)]

    def details(self, question: PreparedInput) -> dict[str, JsonValue]:
        return {"center": question.center or None}

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        input_, options = super().sample(options, is_pair)
        return input_ if self._mask() in (options.template or "") else {**input_, "text": f"a {self._mask()}"}, options

    def _mask(self) -> str:
        if self.tokenizer.mask_token is None:
            raise UnsupportedModelError("The tokenizer has no mask token. Use the masked language model's own.")
        return self.tokenizer.mask_token

    def _name(self, label: Label) -> str:
        return self.vocabulary.name(label[0]).strip() or self._raw(label)[0]

    def _raw(self, label: Label) -> list[str]:
        return list(self.tokenizer.convert_ids_to_tokens(list(label)))

    def _labels(self, example: Example, options: Options, before: str) -> Labels:
        words = options.labels or [named(side) for side in (example.target, example.foil) if side is not None]
        tokens = [self._token(word, before) for word in words]
        if len(set(tokens)) < len(tokens):
            raise InputError(f"The tokenizer reads two of {list(words)} as the same token. Pass different words.")
        names = {token: word for token, word in zip(tokens, words, strict=True) if isinstance(word, str)}
        if options.labels:
            return Labels(*chosen(options.labels, tokens, example.target, example.foil), tuple(tokens), names)
        target, foil = None if example.target is None else tokens[0], None if example.foil is None else tokens[-1]
        return Labels(target, foil, None, names)

    def _token(self, word: str | int, before: str) -> Label:
        """The word as it would be read in the mask's place, where a space before it may be part of its token."""
        vocabulary = self.vocabulary
        if isinstance(word, int):
            return vocabulary.encode(word)
        label = vocabulary.encode(word.strip())
        if before[-1:] == " ":
            label = vocabulary.encode(f"a {word.strip()}")[len(vocabulary.encode("a")) :]
        if len(label) != 1 and not word.isalnum() and (token := self.tokenizer.backend_tokenizer.token_to_id(word)):
            return vocabulary.encode(token)  # the token's own name, such as ##ing
        if len(label) != 1:
            raise InputError(
                f"The mask stands for one token, and {word!r} is {self._raw(label)}. Pass a word of one token."
            )
        return label


def _is_within(unit: Span, span: Span) -> bool:
    return unit.segment == span.segment and span.start <= unit.start and unit.end <= span.end
