"""Sentence embeddings. A side is the similarity of the text's embedding and a choice's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.heads.checkpoint_files import files_of
from hf_contrastive.heads.choices import Choices, in_play, side_rows
from hf_contrastive.heads.logits import BatchItem, best_logits, sum_at
from hf_contrastive.heads.recipe_inputs import InputFormat, read_in_lower_case
from hf_contrastive.heads.recipes import Recipe, cross_encoder_task, embedder_recipe
from hf_contrastive.heads.similarities import SIMILARITIES
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, contrast_among
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.examples import Example
from hf_contrastive.text.prompts import Prompt


class Embeddings(Choices):
    """The first row is the text's, and each choice has one after it."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        self.recipe = embedder_recipe(model)
        self.similarity = SIMILARITIES[self.recipe.similarity]
        if self.recipe.lower_case:
            read_in_lower_case(tokenizer)

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_bare(model) and cross_encoder_task(files_of(model, may_download=True)) != "feature-extraction"

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        """A template goes round the text alone."""
        return [
            self._format(segment).written(self.tokenizer, {segment: text}, None if segment else options.template)
            for segment, text in enumerate(example.texts)
        ]

    def all_rows(self, example: Example, options: Options) -> Iterator[Row]:
        for segment, prompt in enumerate(self.prompts(example, options)):
            limit = self.limit(replace(options, max_length=options.max_length or self._format(segment).max_length))
            row = self.row(fitted(self.encode(example, prompt), limit))
            yield replace(row, unpooled=unpooled_tokens(self.recipe, self.tokenizer, prompt))

    def choose(self, question: PreparedInput, outputs: Sequence[Tensor]) -> Contrast:
        similarities = self.similarity(outputs[0][None], torch.stack(list(outputs[1:])))
        return contrast_among(question, best_logits(similarities, question.all_foils))

    def rows(self, question: PreparedInput) -> Sequence[Row]:
        return [question.rows[0], *(question.rows[index + 1] for index in in_play(question))]

    def output(self, batch: Batch) -> Tensor:
        return self.recipe.embed(batch)

    def sides(self, asked: Sequence[BatchItem[PreparedInput]], output: Tensor) -> Tensor:
        texts = [first for _, rows, first in asked for _ in rows]
        places = [[[(first + 1 + row,)] for row in side_rows(question)] for question, _, first in asked]
        return sum_at(self.similarity(output[texts], output), places)

    def identity(self) -> JsonValue:
        return self.recipe.identity

    def save(self, folder: Path) -> None:
        self.recipe.save(folder)

    def _format(self, segment: int) -> InputFormat:
        return self.recipe.document if segment else self.recipe.query


def is_bare(model: PreTrainedModel) -> bool:
    """Whether it is a text encoder or decoder without a head."""
    is_base = model.base_model is model and type(model).__name__.endswith("Model") and not model.can_generate()
    return is_base and not model.config.is_encoder_decoder and model.main_input_name == "input_ids"


def unpooled_tokens(recipe: Recipe, tokenizer: PreTrainedTokenizerBase, prompt: Prompt) -> int:
    """How many tokens the pooling skips. Sentence Transformers counts those that the prompt has by itself."""
    before = prompt.strings[0][: prompt.places[0].start]
    if not before or prompt.is_chat or recipe.pooling is None or recipe.pooling.includes_prompt:
        return 0
    ids = tokenizer.encode(before)
    return len(ids) - (bool(ids) and ids[-1] in tokenizer.all_special_ids)
