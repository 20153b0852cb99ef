"""The three kinds of model, and how to get from each a batch of logits at the position to explain."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from hf_contrastive.errors import UnsupportedModelError


class Kind(Enum):
    CLASSIFIER = "classifier"
    SEQ2SEQ = "seq2seq"
    CAUSAL = "causal"


@dataclass(frozen=True)
class Blend:
    """The embeddings at `positions` lie at `share` of the way from that of `token` to their own."""

    positions: tuple[int, ...]
    token: int
    share: float


@dataclass(frozen=True)
class Row:
    """One model input. `start` is the part of a generated label that the model is given."""

    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None = None
    start: tuple[int, ...] = ()
    blend: Blend | None = None


def kind_of(model: Any) -> Kind:
    name = type(model).__name__
    if getattr(model, "is_quantized", False) or any(".quantized" in type(m).__module__ for m in model.modules()):
        raise UnsupportedModelError(
            f"This {name} is quantised, and gradients through quantised weights are not supported. "
            'Load it unquantised, with dtype="bfloat16" or device_map="auto" if memory is short.'
        )
    if hasattr(model, "merge_and_unload"):
        raise UnsupportedModelError(f"{name} wraps a model in PEFT adapters. Pass `model.merge_and_unload()` instead.")
    if any(base.__name__.endswith("ForSequenceClassification") for base in type(model).__mro__):
        return Kind.CLASSIFIER
    if hasattr(model, "can_generate") and model.can_generate() and model.main_input_name == "input_ids":
        return Kind.SEQ2SEQ if model.config.is_encoder_decoder else Kind.CAUSAL
    raise UnsupportedModelError(
        f"{name} has no head that classifies or continues a text, so there is no decision to explain. Use a "
        "checkpoint of a ...ForSequenceClassification, ...ForCausalLM or ...ForConditionalGeneration model. "
        "A masked-language or bare checkpoint must be fine-tuned first. If this is a classifier of your own, give its "
        "class a name that ends in ForSequenceClassification."
    )


def position_limit(model: Any) -> int | None:
    """The most tokens that the model can place, if its config sets a limit."""
    config = model.config.get_text_config()
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if not isinstance(limit, int) or limit <= 0:
        return None
    for name, module in model.named_modules():
        # RoBERTa and its kin count positions from the padding index on.
        if "position" in name and isinstance(module, nn.Embedding) and module.padding_idx is not None:
            return min(limit, module.num_embeddings - module.padding_idx - 1)
    return limit


def vocabulary_size(model: Any) -> int | None:
    """How many tokens have an embedding."""
    try:
        return getattr(model.get_input_embeddings(), "num_embeddings", None)
    except NotImplementedError:
        return None


def decoder_start(model: Any) -> tuple[int, ...]:
    """What `generate` puts before the first token that the model chooses."""
    generation = model.generation_config
    own = getattr(model.config, "decoder_start_token_id", None)
    for start in (generation.decoder_start_token_id, own, generation.bos_token_id):
        if start is not None:
            forced = generation.forced_bos_token_id
            return (start,) if forced is None else (start, forced)
    raise UnsupportedModelError("The decoder has no start token. Set `model.config.decoder_start_token_id`.")


class Batch:
    """Rows padded on the right, where padding shifts no position, for one shadow model."""

    def __init__(self, shadow: Any, kind: Kind, rows: Sequence[Row]) -> None:
        self.shadow, self.kind, self.rows = shadow, kind, rows
        sequences = [row.ids + row.start if kind is Kind.CAUSAL else row.ids for row in rows]
        self.lengths = [len(ids) for ids in sequences]
        pad = self._pad_id(sequences)
        self.inputs: dict[str, Any] = {
            "input_ids": self._padded(sequences, pad),
            "attention_mask": self._padded([[1] * length for length in self.lengths], 0),
        }
        accepted = inspect.signature(type(shadow).forward).parameters
        if rows[0].type_ids is not None and "token_type_ids" in accepted and kind is Kind.CLASSIFIER:
            self.inputs["token_type_ids"] = self._padded([row.type_ids or () for row in rows], 0)
        if "use_cache" in accepted:
            self.inputs["use_cache"] = False
        if "return_dict" in accepted or any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
            self.inputs["return_dict"] = True
        self.ends = self.lengths
        if kind is Kind.SEQ2SEQ:
            starts = [decoder_start(shadow) + row.start for row in rows]
            self.inputs["decoder_input_ids"] = self._padded(starts, pad)
            self.ends = [len(start) for start in starts]

    def logits(self) -> Tensor:
        """[rows, classes or vocabulary]: what the model says of each whole row."""
        return self._call() if self.kind is Kind.CLASSIFIER else self.last_logits(1)[:, 0]

    def last_logits(self, steps: int) -> Tensor:
        """[rows, steps, vocabulary] at each row's last positions. The others are never projected."""
        positions = (torch.tensor(self.ends)[:, None] + torch.arange(-steps, 0)).clamp_min(0)
        width = max(self.ends)
        narrowed = []

        def pick(states: Tensor) -> Tensor:
            return states[torch.arange(len(states), device=states.device)[:, None], positions.to(states.device)]

        def narrow(module: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
            if not args or args[0].ndim != 3 or args[0].shape[:2] != (len(positions), width):
                return None
            narrowed.append(True)
            return (pick(args[0]), *args[1:])

        head = self.shadow.get_output_embeddings()
        with (head if isinstance(head, nn.Module) else nn.Identity()).register_forward_pre_hook(narrow):
            logits = self._call()
        return logits if narrowed else pick(logits)

    def _call(self) -> Tensor:
        output = self.shadow(**self.inputs)
        if isinstance(output, Mapping):
            return output["logits"]
        return output if isinstance(output, Tensor) else output[0]

    def _padded(self, sequences: Sequence[Sequence[int]], pad: int) -> Tensor:
        width = max(map(len, sequences))
        device = self.shadow.device  # "meta" when offloaded, and Accelerate's hooks then place the inputs
        padded = [[*ids, *[pad] * (width - len(ids))] for ids in sequences]
        return torch.tensor(padded, device="cpu" if device.type == "meta" else device)

    def _pad_id(self, sequences: Sequence[Sequence[int]]) -> int:
        config = self.shadow.config.get_text_config()
        pad = getattr(config, "pad_token_id", None)
        if not isinstance(pad, int) or not 0 <= pad < getattr(config, "vocab_size", pad + 1):
            # A decoder classifier reads the last token that is not padding, so any id that ends no row will do.
            last = {ids[-1] for ids in sequences}
            pad = config.pad_token_id = next(i for i in count() if i not in last)
        return pad
