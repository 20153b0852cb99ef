"""Really patching or ablating every head and MLP, with plain hooks and none of the package's code."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn


@torch.no_grad()
def real_effects(
    model: Any, patterns: Sequence[str], gaps: Callable[[bool], Tensor], has_baseline: bool
) -> tuple[list[float], list[float]]:
    """The summed fall of `gaps(False)`, for each head and each MLP in order. `gaps(True)` runs the baselines.

    `patterns` match the names of the blocks, the projections that read the heads, and the MLPs.
    """
    named = dict(model.named_modules())
    blocks, readers, mlps = ({name: x for name, x in named.items() if re.search(p, name)} for p in patterns)
    outputs: dict[nn.Module, Any] = {}
    others: dict[nn.Module, Tensor] = {}
    with ExitStack() as hooks:
        for module in readers.values():
            hooks.enter_context(module.register_forward_pre_hook(lambda x, args: others.update({x: args[0].clone()})))
        for module in mlps.values():
            hooks.enter_context(module.register_forward_hook(lambda x, _, output: others.update({x: output.clone()})))
        gaps(has_baseline)
    others = {module: value * has_baseline for module, value in others.items()}
    with ExitStack() as hooks:
        for block in blocks.values():
            hooks.enter_context(block.register_forward_hook(lambda x, _, output: outputs.update({x: output})))
        unchanged = gaps(False)

    def fall(name: str, hook: Any) -> float:
        """The blocks before the change are not run again."""
        with hook, ExitStack() as skipped:
            for block_name, block in blocks.items():
                if name.startswith(f"{block_name}."):
                    break
                skipped.enter_context(mock.patch.object(block, "forward", return_value=outputs[block]))
            return float((unchanged - gaps(False)).sum())

    def with_head(head: int, module: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
        patched, width = args[0].clone(), args[0].shape[-1] // model.config.num_attention_heads
        patched[..., head * width : (head + 1) * width] = others[module][..., head * width : (head + 1) * width]
        return patched

    of_heads = [
        fall(name, module.register_forward_pre_hook(partial(with_head, head)))
        for name, module in readers.items()
        for head in range(model.config.num_attention_heads)
    ]
    return of_heads, [fall(name, x.register_forward_hook(lambda x, *_: others[x])) for name, x in mlps.items()]


@torch.no_grad()
def stream_effects(model: Any, pattern: str, gaps: Callable[[bool], Tensor], has_baseline: bool) -> list[float]:
    """The same for what enters each block at each token, but for a decoder's."""
    blocks = [x for name, x in model.named_modules() if re.search(pattern, name) and "decoder" not in name]
    others: dict[nn.Module, Tensor] = {}
    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(lambda x, args: others.update({x: args[0].clone()})))
        gaps(has_baseline)
    unchanged = gaps(False)

    def with_token(token: int, block: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        patched = args[0].clone()
        patched[:, token] = others[block][:, token] * has_baseline
        return patched, *args[1:]

    def fall(block: nn.Module, token: int) -> float:
        with block.register_forward_pre_hook(partial(with_token, token)):
            return float((unchanged - gaps(False)).sum())

    return [fall(block, token) for block in blocks for token in range(others[block].shape[1])]
