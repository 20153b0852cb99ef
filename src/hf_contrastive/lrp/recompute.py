"""Keeping only each block's input, and running the block again when a backward pass reaches it.

The graph is recorded as ever, so the rules and the audit see all of it. Only the tensors that it saves are dropped.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial

from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from hf_contrastive.lrp.graph import Params, Result, tensors_in


def recompute_blocks(shadow: nn.Module, mode: TorchFunctionMode) -> None:
    """Turn gradient checkpointing on. `mode` is the context of the forward pass, in which each block runs again."""
    for block in dict.fromkeys(_blocks(shadow)):
        block.forward = partial(_recomputed, block.forward, mode)


def _blocks(module: nn.Module) -> Iterator[nn.Module]:
    """The members of the outermost lists of modules."""
    for child in module.children():
        yield from child.children() if isinstance(child, nn.ModuleList) else _blocks(child)


def _recomputed(
    forward: Callable[Params, Result], mode: TorchFunctionMode, /, *args: Params.args, **kwargs: Params.kwargs
) -> Result:
    if next(tensors_in((args, kwargs)), None) is None:
        return forward(*args, **kwargs)
    run = partial(forward, *args, **kwargs)
    return checkpoint(run, use_reentrant=False, preserve_rng_state=False, context_fn=lambda: (nullcontext(), mode))
