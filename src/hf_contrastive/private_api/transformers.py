"""transformers' private names: a config's choice of kernels, parts of the `Trainer`, and the pipeline registry."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transformers import Pipeline, PreTrainedConfig, Trainer, TrainingArguments


def use_plain_kernels(config: PreTrainedConfig) -> None:
    """Choose attention and experts in plain torch operations, which compute the same as any fused kernel.

    A model's `set_attn_implementation` and `set_experts_implementation` leave some families as they are.
    """
    if config._attn_implementation not in (None, "eager", "sdpa"):
        config._attn_implementation = "eager"
    if config._experts_implementation not in (None, "eager"):
        config._experts_implementation = "eager"


def use_one_gpu(arguments: TrainingArguments) -> None:
    """A process that sees several GPUs would give each a whole batch. No argument turns that off."""
    arguments._n_gpu = min(arguments.n_gpu, 1)


def rng_state_loader(trainer: Trainer) -> Callable[[str], None]:
    """What sets every random generator to its state in a checkpoint folder, whose format is the `Trainer`'s own."""
    return trainer._load_rng_state


def save_without_code(pipeline_class: type[Pipeline]) -> None:
    """Take off the mark that registering a pipeline leaves on its class.

    With it, `save_pretrained` would copy our code into the folder, and loading that would need `trust_remote_code`.
    """
    delattr(pipeline_class, "_registered_impl")
