"""Edits of one prompt begin alike, and a causal model need not read that beginning again for each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor
from transformers import DynamicCache, PreTrainedModel

from hf_contrastive.heads.base import Head
from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.trace import Forward
from hf_contrastive.runtime import batching
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.shadow import shadow_of
from hf_contrastive.text.tools import shared_length

LONGEST = 8192  # tokens. After a cache, attention needs a mask, whose memory grows with the square of the length
SHORTEST = 128  # tokens. Shorter rows gain more from sharing batches with those of other inputs
LEAST_SHARED = 0.1  # of a row. Skipping fewer of its tokens does not pay for that mask
_LENGTH_DEPENDENT = ("dynamic", "longrope")  # kinds of position encoding that change with the length of the whole
_SPARSE = ("keep_window_size", "index_topk")  # settings of attention that picks keys only in a long row


class Prefix:
    """The keys and values of one row, from which the model goes on for rows that begin like it."""

    def __init__(self, model: PreTrainedModel, forward: Forward, batch: Batch) -> None:
        """Runs the batch, which has that one row. The pass may be a recorded one."""
        batch.continue_from(cache := DynamicCache(), 0)  # with no config, no layer drops its past
        self._model, self._forward, (self.row,), self._output = model, forward, batch.rows, forward(batch)
        self._layers = [(keys.detach(), values.detach()) for keys, values, *_ in cache]

    @classmethod
    def of(cls, model: PreTrainedModel, forward: Forward, row: Row) -> Self:
        with torch.no_grad(), Recording():
            return cls(model, forward, Batch(shadow_of(model), [row]))

    def take_output(self) -> Tensor:
        """The row's output with the graph of its pass, which the prefix then no longer keeps alive."""
        output, self._output = self._output, self._output.detach()
        return output

    def is_whole(self) -> bool:
        """Whether the model left keys for each of the row's tokens."""
        return {keys.shape[2] for keys, _ in self._layers} == {len(self.row.ids)}

    def shared(self, row: Row) -> int:
        """How many of the row's first tokens need not be read. Those whose logits are wanted must be."""
        return min(shared_length(self.row.ids, row.ids), len(row.ids) - row.steps)

    def speeds_up(self, row: Row) -> bool:
        return len(row.ids) <= LONGEST and self.shared(row) >= LEAST_SHARED * len(row.ids)

    def outputs(self, rows: Sequence[Row]) -> Tensor:
        if rows == [self.row]:
            return self._output
        start, cache = min(map(self.shared, rows)), DynamicCache()
        for index, (keys, values) in enumerate(self._layers if start else ()):
            keys, values = (x[:, :, :start].expand(len(rows), -1, -1, -1) for x in (keys, values))
            cache.update(keys, values, index)
        with torch.no_grad(), Recording():
            batch = Batch(shadow_of(self._model), rows)
            batch.continue_from(cache, start)
            return self._forward(batch)


Kept = dict[Head, Prefix | None]  # `None` where there was no memory for it
KEPT: ContextVar[Kept | None] = ContextVar("kept", default=None)


@contextmanager
def keeping_first() -> Iterator[None]:
    """Within this, the first long row that is read alone is the prefix of all later ones. An outer block's stays."""
    outer = KEPT.get()
    token = KEPT.set({} if outer is None else outer)
    try:
        yield
    finally:
        KEPT.reset(token)


def keep(kept: Kept, head: Head, batch: Batch) -> Tensor:
    """As `head.output`. If it fails, no later row is kept."""
    kept[head] = None
    kept[head] = prefix = Prefix(head.model, head.output, batch)
    return prefix.take_output()


def is_worth_caching(row: Row) -> bool:
    return len(row.encoding.ids) >= SHORTEST and len(row.ids) <= LONGEST and row.blend is None


def families(owned: Sequence[Sequence[Row]]) -> Iterator[list[int]]:
    """The numbers of inputs that are edits of one long prompt, from the rows of each input."""
    by_prompt: dict[int, list[int]] = {}
    for index, (row, *_) in enumerate(owned):
        if is_worth_caching(row):
            by_prompt.setdefault(id(row.encoding), []).append(index)
    return (indices for indices in by_prompt.values() if len(indices) > 2)


def least_edited(rows: Sequence[Row]) -> Row:
    """The one whose first edit comes last, so that it shares the most with each other."""
    return max(rows, key=lambda row: shared_length(row.encoding.ids, row.ids))


def continues_from_cache(head: Head, row: Row) -> bool:
    """Whether a few tokens of the row give the same after a cache as without. A recurrent model's do not."""
    config = head.model.config.get_text_config()
    encoding = str(getattr(config, "rope_parameters", ""))
    if any(kind in encoding for kind in _LENGTH_DEPENDENT) or any(hasattr(config, name) for name in _SPARSE):
        return False
    row = Row.of(row.encoding)  # an edit may have left too few tokens
    # A head's output may be a single value, which in half precision can come close by chance.
    return all(_is_same_after_cache(head.model, forward, row) for forward in (head.output, _last_logits))


def _last_logits(batch: Batch) -> Tensor:
    return batch.logits_at(torch.tensor(batch.lengths)[:, None] - 1)


def _is_same_after_cache(model: PreTrainedModel, forward: Forward, row: Row) -> bool:
    first, *others = (row.kept(range(size)) for size in (12, 11, 9))
    others = [replace(x, ids=x.ids[:6] + x.ids[:5:-1]) for x in others]
    with torch.no_grad(), Recording():
        plain = torch.cat([forward(Batch(shadow_of(model), [x])) for x in others]).float()
    try:
        prefix = Prefix.of(model, forward, first)
        cached = prefix.outputs(others).float()
    except Exception as error:  # models fail in many ways on a cache that is not their own kind
        if batching.is_out_of_memory(error):
            raise
        return False
    tolerance = max(1e-4, 8 * torch.finfo(model.dtype).eps) * plain.abs().max()
    return prefix.is_whole() and cached.shape == plain.shape and bool((cached - plain).abs().max() <= tolerance)
