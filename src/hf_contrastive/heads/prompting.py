"""Preparing a prompt, and what follows it, for a generative model, whatever runs it."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from hf_contrastive.errors import InputError, TruncationWarning
from hf_contrastive.heads.tokenizing import TokenizingPreparer
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.head import Q
from hf_contrastive.options import Options
from hf_contrastive.text.chat import is_chat, read_chat
from hf_contrastive.text.chat_template import end_of_turn
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.documents import read_with_documents
from hf_contrastive.text.examples import Example, Input, has, value_of
from hf_contrastive.text.labels import Label, Vocabulary


class PromptPreparer(TokenizingPreparer[Q]):
    reads = "a prompt"
    keys: tuple[str, ...] = ("documents", "tools")
    options: tuple[str, ...] = ("answer", "center")
    generates = True
    has_vocabulary = True

    vocabulary: Vocabulary

    @abstractmethod
    def generate(self, row: Row, count: int) -> Label:
        """The greedy continuation, up to and with the token that ends it."""

    def decoder_start(self) -> Label:
        """What the decoder of a sequence-to-sequence model is given first."""
        return ()

    def end_tokens(self) -> list[int]:
        """The tokens that end an answer."""
        return [token for token in dict.fromkeys((self.tokenizer.eos_token_id, self._end_of_turn)) if token is not None]

    @cached_property
    def _end_of_turn(self) -> int | None:
        return end_of_turn(self.tokenizer) if self.tokenizer.chat_template else None

    def resolve_options(self, options: Options) -> Options:
        if options.all_foils:
            raise InputError("all_foils is for classifiers. With a generative model, ask for one foil at a time.")
        return super().resolve_options(options)

    def example(self, given: Input, options: Options) -> Example:
        # An empty list counts, so that the prompt is the same but for its documents or tools.
        has_documents, has_tools = (value_of(key, given, options) is not None for key in ("documents", "tools"))
        if value_of("tools", given, options) or (self.tokenizer.chat_template and (has_documents or has_tools)):
            return read_chat(given, options, self.tokenizer, generates=True)
        if has_documents and not is_chat(given):
            if has(given, "text_pair") or options.chat_template_kwargs:
                raise InputError("Documents stand before one text. Leave text_pair and chat_template_kwargs out.")
            return read_with_documents(given, options)
        return super().example(given, options)

    def prompt_row(self, example: Example, options: Options, reserved: int) -> Row:
        """`reserved` tokens are left free after a causal model's prompt."""
        limit = self.limit(options)
        if self.continues:
            # The end of a bare text is what is continued.
            is_bare = options.template in (None, "{text}") and example.documents is None
            limit = replace(limit.less(reserved), from_left=limit.from_left or is_bare)
        encoding = self.encode(example, example.prompt(options.template))
        return replace(self.row(fitted(encoding, limit)), type_ids=None, decoder=self.decoder_start())

    def after(self, row: Row, tokens: Label) -> Row:
        """The row once the model has generated these tokens."""
        return row.followed_by(tokens) if self.continues else replace(row, decoder=row.decoder + tokens)

    def warn_if_unfinished(self, answer: Label) -> None:
        if answer[-1] not in self.end_tokens():
            warnings.warn(
                f"The model's own answer had not ended after {len(answer)} tokens, so only that much of it is "
                "explained. For more, raise max_new_tokens (--max-new-tokens).",
                TruncationWarning,
                stacklevel=3,
            )

    def asked_again(self, explanation: Input) -> Iterator[Input]:
        for input_ in super().asked_again(explanation):
            yield input_
            if self.tokenizer.chat_template and (input_["messages"] or input_["documents"] is not None):
                # The sides may stand at the start of the reasoning: the model's own do, and all of release 2's.
                arguments = {"add_generation_prompt": True, **(input_["chat_template_kwargs"] or {})}
                yield {**input_, "chat_template_kwargs": arguments}

    def candidates(self, labels: Sequence[str], as_typed: bool, options: Options) -> list[str] | None:
        spaced = [f" {label}" for label in labels] if self.continues and not as_typed else labels
        return super().candidates(spaced, as_typed, options)
