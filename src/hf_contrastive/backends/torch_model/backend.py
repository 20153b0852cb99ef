"""A transformers model and its tokenizer as a backend."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Self

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.backends.torch_model import prefixes
from hf_contrastive.backends.torch_model.identity import model_identity
from hf_contrastive.backends.torch_model.inspector import TorchInspector
from hf_contrastive.backends.torch_model.remembering import RememberingRunner
from hf_contrastive.backends.torch_model.runner import Runner
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.checkpoint_files import SAVED_OPTIONS
from hf_contrastive.heads.registry import heads_for
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.interfaces.backend import EMBEDDINGS, Backend, ForwardResult, Scoring
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.interfaces.inspector import Inspector
from hf_contrastive.json_types import JsonValue
from hf_contrastive.lrp.places import block_names
from hf_contrastive.lrp.rules import WEIGHTS_ARE_CONSTANT
from hf_contrastive.options import Options, check_choice
from hf_contrastive.runtime import batching, overlap
from hf_contrastive.runtime.shadow import reuse_model_copy
from hf_contrastive.runtime.wrappers import adapted
from hf_contrastive.text.tokenizers import settings_of


class TorchBackend(Backend):
    """Runs a private copy of the module tree, which shares the weights, so the user's model is left as it came."""

    heads: Sequence[Head]
    has_gradients = True

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None) -> None:
        """`model` may be inside a PEFT wrapper."""
        self.heads = heads_for(adapted(model), tokenizer)
        assert tokenizer is not None  # or there would be no heads
        self.model, self.tokenizer = model, tokenizer
        self.runners: dict[BaseHead, Runner] = {head: Runner(head) for head in self.heads}
        self._tokenizer_settings = settings_of(tokenizer)

    def is_for(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> bool:
        """Whether its heads, which hold a copy of the tokenizer, are still up to date."""
        return model is self.model and settings_of(tokenizer) == self._tokenizer_settings

    def runner(self, head: BaseHead) -> Runner:
        assert isinstance(head, Head)
        return self.runners.get(head) or Runner(head)  # the second for a job from before the model was swapped

    def predict(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        _check_rules(scoring)
        return self.runner(head).predict(inputs, batch_size, scoring)

    def measure(
        self, head: BaseHead, inputs: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        _check_rules(scoring)
        return self.runner(head).measure(inputs, batch_size, scoring)

    def identity(self) -> dict[str, str]:
        plain_head = next(head for head in self.heads if head.takes({}, Options()))
        return model_identity(self.model, self.tokenizer, self.revision, plain_head.identity())

    @property
    def name(self) -> str | None:
        return self.model.name_or_path or None

    @property
    def dtype(self) -> torch.dtype:
        return self.model.dtype

    @property
    def device(self) -> torch.device:
        return torch.device("cpu") if self.model.device.type == "meta" else self.model.device

    def default_options(self) -> Mapping[str, JsonValue]:
        return getattr(self.model.config, SAVED_OPTIONS, None) or {}

    def gradient_places(self) -> Sequence[str]:
        return [EMBEDDINGS, *block_names(adapted(self.model))]

    def likeliest_tokens(self, head: BaseHead, question: PreparedInput, count: int) -> list[tuple[int, str, float]]:
        runner = self.runner(head)
        return runner.head.likeliest_tokens(runner.outputs(question.rows)[0].cpu(), count)

    def inspector(self, head: BaseHead, question: PreparedInput) -> Inspector:
        return TorchInspector(self.runner(head), question)

    def count_tokens(self, head: BaseHead, texts: Sequence[str], options: Options) -> list[int]:
        assert isinstance(head, Head)
        limit = head.limit(options).tokens
        encoded = head.tokenizer(
            list(texts), truncation=limit is not None, max_length=limit, return_attention_mask=False, verbose=False
        )
        return list(map(len, encoded["input_ids"]))

    def tokens_per_batch(self) -> int:
        return batching.token_budget(self.model)

    def call_scope(self) -> AbstractContextManager[None]:
        return reuse_model_copy()

    def prompt_scope(self) -> AbstractContextManager[None]:
        return prefixes.keeping_first()

    def caches_prompt(self, head: BaseHead, input_: PreparedInput) -> bool:
        return self.runner(head).caches(input_.rows[0])

    def with_memory(self) -> Self:
        remembering = copy.copy(self)
        remembering.runners = {head: RememberingRunner(runner) for head, runner in self.runners.items()}
        return remembering

    @property
    def is_async(self) -> bool:
        return overlap.is_async_device(self.model.device)

    def while_busy(self, chores: Iterator[None]) -> AbstractContextManager[None]:
        return overlap.overlap_host_work(chores)


def _check_rules(scoring: Scoring | None) -> None:
    if scoring and scoring.rules is not None:
        check_choice("set of rules", scoring.rules, WEIGHTS_ARE_CONSTANT)
