"""Rows as the padded tensors of one forward pass."""

import inspect
from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from hf_contrastive.inputs.rows import Row


class Batch:
    """Rows padded on the right, where padding shifts no position, for one shadow model."""

    def __init__(self, shadow: PreTrainedModel, rows: Sequence[Row]) -> None:
        self.shadow, self.rows = shadow, rows
        self.lengths = [len(row.ids) for row in rows]
        self._start = 0
        pad = self._pad_id()
        self.inputs: dict[str, Any] = {
            "input_ids": self.padded([row.ids for row in rows], pad),
            "attention_mask": self._placed(np.arange(max(self.lengths)) < np.array(self.lengths)[:, None]),
        }
        self._accepted = accepted = inspect.signature(type(shadow).forward).parameters
        if rows[0].type_ids is not None and "token_type_ids" in accepted:
            self.inputs["token_type_ids"] = self.padded([row.type_ids or () for row in rows], 0)
        if "use_cache" in accepted:
            self.inputs["use_cache"] = False
        else:  # a multimodal model leaves it to its text model
            shadow.config.get_text_config().use_cache = False
        if "return_dict" in accepted or any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
            self.inputs["return_dict"] = True
        if rows[0].decoder:
            self.inputs["decoder_input_ids"] = self.padded([row.decoder for row in rows], pad)

    def continue_from(self, cache: Cache, start: int) -> None:
        """Have a causal model take each row's first `start` tokens from the cache, and add the others to it."""
        self._start = start
        name = "cache" if "cache" in self._accepted else "past_key_values"  # as older transformers calls it
        self.inputs.update({"input_ids": self.inputs["input_ids"][:, start:], name: cache, "use_cache": True})

    def call(self) -> Any:
        """The model's whole output."""
        return self.shadow(**self.inputs)

    def logits(self) -> Tensor:
        return logits_in(self.call())

    def logits_at(self, positions: Tensor) -> Tensor:
        """[rows, steps, vocabulary] at the [rows, steps] positions. The others are never projected."""
        shape = self.inputs.get("decoder_input_ids", self.inputs["input_ids"]).shape
        narrowed = []
        positions = (positions - self._start).clamp_min(0)

        def pick(states: Tensor) -> Tensor:
            return states[torch.arange(len(states), device=states.device)[:, None], positions.to(states.device)]

        def narrow(module: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor, ...] | None:
            if not args or args[0].ndim != 3 or args[0].shape[:2] != shape:
                return None
            narrowed.append(True)
            return (pick(args[0]), *args[1:])

        projection = self.shadow.get_output_embeddings()
        with (projection if isinstance(projection, nn.Module) else nn.Identity()).register_forward_pre_hook(narrow):
            logits = self.logits()
        return logits if narrowed else pick(logits)

    def padded(self, sequences: Sequence[Sequence[int]], pad: int) -> Tensor:
        lengths = np.array(list(map(len, sequences)))
        padded = np.full((len(lengths), lengths.max()), pad)
        padded[np.arange(lengths.max()) < lengths[:, None]] = np.fromiter(chain.from_iterable(sequences), np.int64)
        return self._placed(padded)

    def _placed(self, values: NDArray[np.int64] | NDArray[np.bool_]) -> Tensor:
        device = self.shadow.device  # "meta" when offloaded, and Accelerate's hooks then place the inputs
        return torch.from_numpy(values).to("cpu" if device.type == "meta" else device, torch.long)

    def _pad_id(self) -> int:
        config = self.shadow.config.get_text_config()
        pad = getattr(config, "pad_token_id", None)
        if not isinstance(pad, int) or not 0 <= pad < getattr(config, "vocab_size", pad + 1):
            # A decoder classifier reads the last token that is not padding, so any id that ends no row will do.
            last = {row.ids[-1] for row in self.rows}
            pad = config.pad_token_id = next(i for i in count() if i not in last)
        return pad


def logits_in(output: Mapping[str, Tensor] | Sequence[Tensor] | Tensor) -> Tensor:
    if isinstance(output, Mapping):
        return output["logits"]
    return output if isinstance(output, Tensor) else output[0]
