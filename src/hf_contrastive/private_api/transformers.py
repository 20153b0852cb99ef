"""transformers' private names: a config's kernels, auto classes, parts of the `Trainer`, and of `Pipeline`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transformers import Pipeline, PreTrainedConfig, PreTrainedModel, Trainer, TrainingArguments
    from transformers.models.auto.auto_factory import _BaseAutoModelClass

    AutoClass = type[_BaseAutoModelClass]  # such as `AutoModelForCausalLM`; they have no public base

# The `Trainer`'s private methods that `training.trainer` overrides, with their parameters. No callback can do this.
TRAINER_OVERRIDES = {
    "_get_train_sampler": ("train_dataset",),
    "_save_checkpoint": ("model", "trial"),
    "_load_best_model": (),
    "_load_from_checkpoint": ("resume_from_checkpoint", "model"),
}
# The attributes of a `Pipeline` class that tell `pipeline()` what to load beside the model.
PIPELINE_PARTS = (
    "_load_tokenizer",
    "_load_processor",
    "_load_image_processor",
    "_load_video_processor",
    "_load_feature_extractor",
)


def use_plain_kernels(config: PreTrainedConfig) -> None:
    """Choose attention and experts in plain torch operations, which compute the same as any fused kernel.

    A model's `set_attn_implementation` and `set_experts_implementation` leave some families as they are.
    """
    if config._attn_implementation not in (None, "eager", "sdpa"):
        config._attn_implementation = "eager"
    if config._experts_implementation not in (None, "eager"):
        config._experts_implementation = "eager"


def model_class_for(auto_class: AutoClass, config: PreTrainedConfig) -> type[PreTrainedModel] | None:
    """The class that an auto class would build from this config, without building it. Of several, the first."""
    assert auto_class._model_mapping is not None
    classes = auto_class._model_mapping.get(type(config), None)
    return classes[0] if isinstance(classes, tuple) else classes


def use_one_gpu(arguments: TrainingArguments) -> None:
    """A process that sees several GPUs would give each a whole batch. No argument turns that off."""
    arguments._n_gpu = min(arguments.n_gpu, 1)


def rng_state_loader(trainer: Trainer) -> Callable[[str], None]:
    """What sets every random generator to its state in a checkpoint folder, whose format is the `Trainer`'s own."""
    return trainer._load_rng_state


def load_only_a_tokenizer(pipeline_class: type[Pipeline]) -> None:
    """Have `pipeline()` require a tokenizer for this class, and not look for a processor of images or sound."""
    for part in PIPELINE_PARTS:
        setattr(pipeline_class, part, part == "_load_tokenizer")


def default_options(pipeline: Pipeline) -> dict[str, Any]:
    """The dict in which a pipeline keeps the arguments for `preprocess` that it was made with."""
    return pipeline._preprocess_params


def save_without_code(pipeline_class: type[Pipeline]) -> None:
    """Take off the mark that registering a pipeline leaves on its class.

    With it, `save_pretrained` would copy our code into the folder, and loading that would need `trust_remote_code`.
    """
    delattr(pipeline_class, "_registered_impl")
