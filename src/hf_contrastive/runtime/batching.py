"""Grouping rows of similar length, and splitting groups that turn out not to fit."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from transformers import PreTrainedModel

from hf_contrastive.errors import InputError
from hf_contrastive.runtime import memory

T = TypeVar("T")
R = TypeVar("R")

# Padded tokens a batch, beyond which matrix products gain little.
CPU_TOKEN_BUDGET = 1024
ACCELERATOR_TOKEN_BUDGET = 65_536
PADDING_SHARE = 1 / 24  # of the budget: about what one more pass over the weights costs
MOST_PADDING = 1024


def token_budget(model: PreTrainedModel) -> int:
    """As many tokens as half the device's free memory holds a recorded pass of, up to what still gains speed."""
    most = CPU_TOKEN_BUDGET if model.device.type in ("cpu", "meta") else ACCELERATOR_TOKEN_BUDGET
    return most if memory.is_small(model, most) else max(min(most, memory.tokens_that_fit(model) // 2), 1)


def plan(lengths: Sequence[int], groups: Sequence[Hashable], budget: int, size: int | None) -> list[list[int]]:
    """Batches of indices, longest rows first: `size` rows each, or else as many as fit `budget` once padded.

    A batch also ends where its padding would cost more than a new one. Rows of different `groups` never share one.
    """
    batches: list[list[int]] = []
    latest: dict[Hashable, list[int]] = {}
    tokens: Counter[Hashable] = Counter()  # in each group's latest batch
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        group = groups[index]
        batch = latest.get(group)
        tokens[group] += lengths[index]
        padded = (len(batch) + 1) * lengths[batch[0]] if batch else 0
        is_full = padded > budget or padded - tokens[group] > min(PADDING_SHARE * budget, MOST_PADDING)
        if batch is None or (len(batch) >= size if size else is_full):
            batch, tokens[group] = [], lengths[index]
            latest[group] = batch
            batches.append(batch)
        batch.append(index)
    return batches


def run_in_halves(
    run: Callable[[Sequence[T]], list[R]],
    items: Sequence[T],
    last_resort: Callable[[Sequence[T]], list[R]] | None = None,
) -> list[R]:
    """`run(items)`, halved and retried for as long as memory runs out, and for one item then by `last_resort`."""
    try:
        return run(items)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    # Only out here has the traceback let go of the failed pass's tensors.
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if len(items) == 1 and last_resort:
        return run_in_halves(last_resort, items)
    if len(items) == 1:
        raise InputError(
            "One text alone does not fit in memory. Lower max_length, load the model with "
            'dtype="bfloat16", or spread it over devices with device_map="auto".'
        )
    middle = len(items) // 2
    return run_in_halves(run, items[:middle], last_resort) + run_in_halves(run, items[middle:], last_resort)


@contextmanager
def unless_out_of_memory() -> Iterator[None]:
    """For work that only saves time: the block ends where memory runs out."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise


def is_out_of_memory(error: Exception) -> bool:
    signs = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, (MemoryError, torch.OutOfMemoryError)) or any(s in str(error).lower() for s in signs)
