"""Taking gradients at the output of a block, in place of where tokens enter the model."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from transformers import PreTrainedModel

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.lrp.entries import Entry
from hf_contrastive.lrp.graph import held, tensors_in

P = ParamSpec("P")
R = TypeVar("R")


def block_names(model: PreTrainedModel) -> list[str]:
    """The members of the outermost lists of modules. The decoder of an encoder-decoder does not read the input."""
    names = [f"{path}.{index}" for path, stack in stacks(model) for index, _ in stack.named_children()]
    return [name for name in names if not (model.config.is_encoder_decoder and "decoder" in name.split("."))]


def stacks(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.ModuleList]]:
    for name, child in module.named_children():
        if isinstance(child, nn.ModuleList):
            yield prefix + name, child
        else:
            yield from stacks(child, f"{prefix}{name}.")


class BlockWatcher:
    """Notes the output of one block of a shadow model during a pass."""

    def __init__(self, shadow: nn.Module, name: str) -> None:
        self.name = name
        self._first_input: Tensor | None = None
        self._outputs: list[Entry | None] = []
        for _, stack in stacks(shadow):
            for block in list(stack.children())[:1]:
                block.forward = partial(self._note_input, block.forward)
        block = shadow.get_submodule(name)
        block.forward = partial(self._note_output, block.forward)

    def release(self, entrances: list[Entry]) -> Entry:
        """The block's output, once the pass is over. `entrances` are where the tokens entered the first block."""
        first_input, outputs = self._first_input, self._outputs
        self._first_input, self._outputs = None, []
        if len(outputs) != 1:
            raise UnsupportedModelError(
                f"{self.name} runs {len(outputs)} times in a pass, so it has no one output. Choose another place."
            )
        is_in_order = first_input is not None and bool(entrances) and torch.equal(first_input, entrances[0].value)
        if (
            outputs[0] is None
            or not is_in_order
            or entrances[0].time_major
            or outputs[0].value.shape[:2] != entrances[0].value.shape[:2]
        ):
            raise UnsupportedModelError(
                f'The output of {self.name} is not one vector for each token, in order. Take gradients at "embeddings".'
            )
        return outputs[0]

    def _note_input(self, forward: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._first_input is None and (states := next(tensors_in((args, kwargs)), None)) is not None:
            self._first_input = held(states).clone()
        return forward(*args, **kwargs)

    def _note_output(self, forward: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        output = forward(*args, **kwargs)
        states = next(tensors_in(output), None)
        if states is None or states.ndim < 3:
            self._outputs.append(None)
        else:
            self._outputs.append(Entry(held(states).clone(), get_gradient_edge(states), 0, False))
        return output
