"""The CrossEncoder checkpoints of Sentence Transformers. A side is a pair's score, before the activation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.heads.base import is_named
from hf_contrastive.heads.checkpoint_files import files_of
from hf_contrastive.heads.choices import Reranker
from hf_contrastive.heads.classifier import Classifier, ClassLogits
from hf_contrastive.heads.embeddings import is_bare, unpooled_tokens
from hf_contrastive.heads.logits import Link
from hf_contrastive.heads.recipe_inputs import read_in_lower_case
from hf_contrastive.heads.recipes import cross_encoder_recipe, cross_encoder_task
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.lrp.graph import widened
from hf_contrastive.options import Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.cutting import Limit
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.prompts import Prompt


class _CrossEncoder(ClassLogits):
    """Writes a pair and scores it as the checkpoint's files say."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        self.recipe = cross_encoder_recipe(model)
        if self.recipe.lower_case:
            read_in_lower_case(tokenizer)

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        """The model must be of the class that the files are for. A user may have loaded another from the folder."""
        task = cross_encoder_task(files_of(model, may_download=is_bare(model)))
        if task == "sequence-classification":
            return is_named(model, "ForSequenceClassification")
        if task == "feature-extraction":
            return is_bare(model)
        return task is not None and model.can_generate()

    def class_names(self) -> list[str]:
        if self.recipe.dimensions is None:
            return super().class_names()
        return [f"LABEL_{index}" for index in range(self.recipe.dimensions)]

    def class_logits(self, batch: Batch) -> Tensor:
        if self.recipe.pooling:
            return self.recipe.embed(batch)
        if not self.recipe.answer_tokens:
            return super().class_logits(batch)
        logits = widened(batch.logits_at(torch.tensor(batch.lengths)[:, None] - 1))
        yes, *no = (logits[:, :, token] for token in self.recipe.answer_tokens)
        return yes - no[0] if no else yes

    def link(self) -> Link:
        if self.recipe.dimensions is None:
            return super().link()
        return "sigmoid" if self.recipe.dimensions == 1 else "softmax"

    def pair_prompt(self, example: Example, segments: Sequence[int], options: Options) -> Prompt:
        texts = {segment: example.texts[segment] for segment in segments}
        return example.rendered or self.recipe.query.written(self.tokenizer, texts, options.template)

    def pair_row(self, example: Example, prompt: Prompt, options: Options) -> Row:
        row = super().pair_row(example, prompt, options)
        return replace(row, unpooled=unpooled_tokens(self.recipe, self.tokenizer, prompt))

    def limit(self, options: Options) -> Limit:
        return super().limit(replace(options, max_length=options.max_length or self.recipe.query.max_length))

    def identity(self) -> JsonValue:
        return self.recipe.identity

    def save(self, folder: Path) -> None:
        self.recipe.save(folder)


class CrossEncoderReranker(_CrossEncoder, Reranker):
    def takes(self, given: Input, options: Options) -> bool:
        # Without choices, a language model is read as one, but that has no use for `all_foils`.
        return super().takes(given, options) or (bool(self.recipe.answer_tokens) and options.all_foils)

    def is_made_to_rank(self) -> bool:
        return True


class CrossEncoderClassifier(_CrossEncoder, Classifier):
    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return super().accepts(model) and (Classifier.accepts(model) or is_bare(model))
