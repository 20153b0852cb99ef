"""Preparing an input for a model that has a tokenizer."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from transformers import PreTrainedTokenizerBase

from hf_contrastive.errors import InputError
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.head import BaseHead, Q
from hf_contrastive.options import DefaultDate, Options
from hf_contrastive.text.chat import is_chat, read_chat
from hf_contrastive.text.chat_template import prints_date, template_time
from hf_contrastive.text.cutting import Limit
from hf_contrastive.text.encoding import Encoding, Tokens, aligned, tokenize
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.spans import Span, disjoint
from hf_contrastive.text.tokenizers import check_embedded

Foils = str | int | Sequence[str | int | None] | None  # for a continuation: one for all its tokens, or one for each


class TokenizingPreparer(BaseHead[Q]):
    """Texts and chats become rows of token ids, and an edit deletes tokens."""

    continues = False  # what the model generates follows the prompt

    def __init__(self, tokenizer: PreTrainedTokenizerBase, position_limit: int | None) -> None:
        """The tokenizer is a private copy. `position_limit` is the most tokens that the model can place."""
        self.tokenizer, self._position_limit = tokenizer, position_limit
        self.token_name = cache(lambda token: tokenizer.convert_ids_to_tokens([token])[0])
        self._read: dict[Prompt, Tokens] = {}
        # What stands for nothing, and for a deleted token at a position whose output is read.
        self.blank = self._embedded(tokenizer.pad_token_id, tokenizer.unk_token_id, tokenizer.eos_token_id)
        self.stand_in = self._embedded(tokenizer.mask_token_id, tokenizer.unk_token_id, self.blank)

    @abstractmethod
    def vocabulary_size(self) -> int | None:
        """How many tokens the model has, if that is known."""

    def token_names(self, question: Q, ids: Sequence[int]) -> list[str]:
        return list(map(self.token_name, ids))

    def resolve_options(self, options: Options) -> Options:
        if options.chat_date is None and prints_date(self.tokenizer):
            options = replace(options, chat_date=DefaultDate(template_time(self.tokenizer)))
        return super().resolve_options(options)

    def example(self, given: Input, options: Options) -> Example:
        if is_chat(given):
            return read_chat(given, options, self.tokenizer, self.generates)
        if options.tools or options.chat_template_kwargs:
            raise InputError("tools and chat_template_kwargs go to the chat template. Pass `messages`, and not a text.")
        return super().example(given, options)

    def token_units(self, example: Example, options: Options) -> Sequence[Span]:
        encodings = [self.encode(example, prompt) for prompt in self.prompts(example, options)]
        spans = [span for x in encodings for span, units in zip(x.spans, x.units, strict=True) if span and units]
        read = {span.segment for span in spans}
        return disjoint([*spans, *(unit for unit in example.units if unit.segment not in read)])

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        return [example.prompt(options.template)]

    @contextmanager
    def reading_ahead(self, prompts: Sequence[Prompt]) -> Iterator[None]:
        self._read = dict(zip(prompts, tokenize(self.tokenizer, prompts, self.continues), strict=True))
        try:
            yield
        finally:
            self._read = {}

    def encode(self, example: Example, prompt: Prompt) -> Encoding:
        """The prompt's tokens, each with the units that it stands for."""
        return aligned(example, prompt, self._read.get(prompt) or tokenize(self.tokenizer, [prompt], self.continues)[0])

    def row(self, encoding: Encoding) -> Row:
        check_embedded(self.tokenizer, encoding.ids, self.vocabulary_size())
        return Row.of(encoding)

    def limit(self, options: Options) -> Limit:
        """`max_length` may pass the tokenizer's habit, but not what the model can place."""
        habit = self.tokenizer.model_max_length
        limits = [options.max_length or (habit if habit < 10**9 else None), self._position_limit]
        return Limit(
            min(filter(None, limits), default=None), options.truncation, self.tokenizer.truncation_side == "left"
        )

    def without(self, question: Q, deleted: Collection[range]) -> Q:
        return replace(question, rows=tuple(row.without(deleted, self.stand_in, self.blank) for row in question.rows))

    def continuation(
        self, given: Input, options: Options, text: str | None, foil: Foils, max_new_tokens: int
    ) -> tuple[str, list[Q]]:
        """A generated text, and a prepared input for each of its tokens."""
        raise InputError("Like a classifier, this model generates no continuation. Call the pipeline instead.")

    def _embedded(self, *tokens: int | None) -> int:
        size = self.vocabulary_size()
        return next((token for token in tokens if token is not None and (size is None or token < size)), 0)
