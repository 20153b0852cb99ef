"""Sentence embeddings. A side is the cosine between the text's embedding and a choice's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import normalizers
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.heads.choices import Choices, in_play, side_rows
from hf_contrastive.heads.questions import Asked, Contrast, Question, best_logits, contrast_among, sum_at
from hf_contrastive.heads.recipes import recipe_of
from hf_contrastive.options import Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.rows import Row
from hf_contrastive.text.cutting import Limit, fitted
from hf_contrastive.text.examples import Example
from hf_contrastive.text.prompts import Place, Prompt


class Embeddings(Choices):
    """The first row is the text's, and each choice has one after it."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        self.recipe = recipe_of(model)
        if self.recipe.lower_case:
            backend = tokenizer.backend_tokenizer
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [backend.normalizer])])

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        is_bare = model.base_model is model and type(model).__name__.endswith("Model") and not model.can_generate()
        return is_bare and not model.config.is_encoder_decoder and model.main_input_name == "input_ids"

    def limit(self, options: Options) -> Limit:
        return super().limit(replace(options, max_length=options.max_length or self.recipe.max_length))

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        """A template goes round the text alone. The checkpoint's own prompt goes before all else."""
        before = len(self.recipe.prompt)
        found = [
            Prompt((self.recipe.prompt + text,), (Place(0, before, before + len(text), segment, before),))
            for segment, text in enumerate(example.texts)
        ]
        return [example.prompt(options.template, [0]), *found[1:]] if options.template else found

    def all_rows(self, example: Example, options: Options) -> Iterator[Row]:
        for prompt in self.prompts(example, options):
            row = self.row(fitted(self.encode(example, prompt), self.limit(options)))
            if prompt.places[0].start and not self.recipe.pools_prompt:
                first = next((position for position, span in enumerate(row.encoding.spans) if span), 0)
                row = replace(row, anchors=(first - 1,) if first else ())
            yield row

    def choose(self, question: Question, outputs: Sequence[Tensor]) -> Contrast:
        cosines = functional.cosine_similarity(outputs[0][None], torch.stack(list(outputs[1:])))
        return contrast_among(question, best_logits(cosines, question.all_foils))

    def rows(self, question: Question) -> Sequence[Row]:
        return [question.rows[0], *(question.rows[index + 1] for index in in_play(question))]

    def output(self, batch: Batch) -> Tensor:
        output = batch.call()
        states = output.get("last_hidden_state") if hasattr(output, "get") else None
        if states is None:
            raise UnsupportedModelError(
                f"{type(self.model).__name__} gives no last_hidden_state to pool. If this is a classifier of your own, "
                "give its class a name that ends in ForSequenceClassification."
            )
        firsts = [row.position(row.anchors[0]) + 1 if row.anchors else 0 for row in batch.rows]
        return self.recipe.embed(states, firsts, batch.lengths)

    def sides(self, asked: Sequence[Asked[Question]], output: Tensor) -> Tensor:
        texts = [first for _, rows, first in asked for _ in rows]
        cosines = functional.cosine_similarity(output[texts], output)
        return sum_at(cosines, [[[(first + 1 + row,)] for row in side_rows(question)] for question, _, first in asked])

    def identity(self) -> Any:
        return self.recipe.identity()

    def save(self, folder: Path) -> None:
        self.recipe.save(folder)
