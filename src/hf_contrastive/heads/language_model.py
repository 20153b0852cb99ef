"""What the heads of generative models share: the prompt, what follows it, and the logits at its end."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.errors import InputError, TruncationWarning
from hf_contrastive.heads.base import Head, Q, is_named
from hf_contrastive.inputs.rows import Row
from hf_contrastive.options import Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.limits import decoder_start
from hf_contrastive.runtime.shadow import shadow_of
from hf_contrastive.text.chat import is_chat, read_chat
from hf_contrastive.text.chat_template import end_of_turn
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.documents import read_with_documents
from hf_contrastive.text.examples import Example, Input, has, value_of
from hf_contrastive.text.labels import Label, Vocabulary


class LanguageModel(Head[Q]):
    reads = "a prompt"
    keys: tuple[str, ...] = ("documents", "tools")
    options: tuple[str, ...] = ("answer", "center")
    generates = True
    has_vocabulary = True

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        self.continues = not model.config.is_encoder_decoder
        self.vocabulary = Vocabulary(tokenizer, model.config, continues=self.continues)

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        generates = hasattr(model, "can_generate") and model.can_generate() and model.main_input_name == "input_ids"
        return generates and not is_named(model, "ForSequenceClassification", "ForMaskedLM")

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
        decoder = () if self.continues else decoder_start(self.model)
        return replace(self.row(fitted(encoding, limit)), type_ids=None, decoder=decoder)

    def after(self, row: Row, tokens: Label) -> Row:
        """The row once the model has generated these tokens."""
        return row.followed_by(tokens) if self.continues else replace(row, decoder=row.decoder + tokens)

    def output(self, batch: Batch) -> Tensor:
        """[rows, steps, vocabulary], where the last step is each row's end."""
        ends = torch.tensor([len(row.decoder or row.ids) for row in batch.rows])
        steps = max(row.steps for row in batch.rows)
        return batch.logits_at((ends[:, None] + torch.arange(-steps, 0)).clamp_min(0))

    @torch.no_grad()
    def generate(self, row: Row, count: int) -> Label:
        """The greedy continuation, up to and with the token that ends it."""
        batch = Batch(shadow_of(self.model), [row])
        inputs = {name: batch.inputs[name] for name in ("input_ids", "attention_mask")}
        # Nothing else of the checkpoint's settings: a penalty or a stop string would change what is chosen.
        kept = ("bos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id")
        tokens = {name: getattr(self.model.generation_config, name) for name in kept}
        tokens["eos_token_id"] = self.end_tokens() or None
        batch.shadow.generation_config = GenerationConfig(**tokens, use_cache=True)
        forced = max(len(row.decoder) - 1, 0)
        generated = batch.shadow.generate(**inputs, max_new_tokens=count + forced)  # type: ignore[operator]
        return tuple(generated[0, len(row.decoder or row.ids) :].tolist())

    def end_tokens(self) -> list[int]:
        """The tokens that end an answer. Many a chat model's generation config lists only its base model's."""
        listed = self.model.generation_config.eos_token_id
        tokens = [*(listed if isinstance(listed, list) else [listed]), self.tokenizer.eos_token_id, self._end_of_turn]
        return list(dict.fromkeys(token for token in tokens if token is not None))

    @cached_property
    def _end_of_turn(self) -> int | None:
        return end_of_turn(self.tokenizer) if self.tokenizer.chat_template else None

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
