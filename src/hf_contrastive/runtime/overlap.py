"""Doing the host's chores while the device works through what it was sent.

A second thread would not do: each torch call gives up the interpreter lock, and would wait milliseconds to get it back.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from hf_contrastive.runtime.shadow import Copies, reuse_model_copy

_CHORES: ContextVar[tuple[Iterator[None], Copies] | None] = ContextVar("chores", default=None)


def is_async_device(device: torch.device) -> bool:
    """Whether the host is free while the device computes."""
    return device.type == "cuda"


def is_busy(device: torch.device) -> bool:
    return is_async_device(device) and not torch.cuda.current_stream(device).query()


@contextmanager
def overlap_host_work(chores: Iterator[None]) -> Iterator[None]:
    """Each step of `chores` is taken when the block would wait for its device, and the rest after the block."""
    token = _CHORES.set((chores, {}))
    try:
        yield
    finally:
        _CHORES.reset(token)
    for _ in chores:
        pass


def before_waiting(device: torch.device) -> None:
    if (pending := _CHORES.get()) is not None:
        chores, copies = pending
        with reuse_model_copy(copies):  # a chore may generate, and the pass that is under way needs its shadow as it is
            while is_busy(device) and next(chores, True) is None:
                pass
