"""Edits of one prompt begin alike, and a causal model need not read that beginning again for each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from transformers import DynamicCache

from hf_contrastive.heads.base import Head
from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.runtime import batching
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.shadow import shadow_of
from hf_contrastive.text.tools import shared_length

LONGEST = 8192  # tokens. After a cache, attention needs a mask, whose memory grows with the square of the length
SHORTEST = 128  # tokens. Shorter rows gain more from sharing batches with those of other inputs
_LENGTH_DEPENDENT = ("dynamic", "longrope")  # kinds of position encoding that change with the length of the whole
_SPARSE = ("keep_window_size", "index_topk")  # settings of attention that picks keys only in a long row


class Prefix:
    """The keys and values of one row, from which the model goes on for rows that begin like it."""

    def __init__(self, head: Head, row: Row) -> None:
        self._head, self.row, self._cache = head, row, DynamicCache()  # with no config, no layer drops its past
        self.output = self._run([row], self._cache, 0)

    def shared(self, row: Row) -> int:
        """How many of the row's first tokens need not be read. Those whose logits are wanted must be."""
        return min(shared_length(self.row.ids, row.ids), len(row.ids) - row.steps)

    def outputs(self, rows: Sequence[Row]) -> Tensor:
        if rows == [self.row]:
            return self.output
        start, cache = min(map(self.shared, rows)), DynamicCache()
        for index, (keys, values, *_) in enumerate(self._cache if start else ()):
            keys, values = (x[:, :, :start].expand(len(rows), -1, -1, -1) for x in (keys, values))
            cache.update(keys, values, index)
        return self._run(rows, cache, start)

    def _run(self, rows: Sequence[Row], cache: DynamicCache, start: int) -> Tensor:
        with torch.no_grad(), Recording():
            batch = Batch(shadow_of(self._head.model), rows)
            batch.continue_from(cache, start)
            return self._head.output(batch)


def families(owned: Sequence[Sequence[Row]]) -> Iterator[list[int]]:
    """The numbers of inputs that are edits of one long prompt, from the rows of each input."""
    by_prompt: dict[int, list[int]] = {}
    for index, (row, *_) in enumerate(owned):
        if len(row.encoding.ids) >= SHORTEST and len(row.ids) <= LONGEST and row.blend is None:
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
    row = replace(row, steps=1)
    first, *others = (row.kept(range(size)) for size in (12, 11, 9))
    others = [replace(x, ids=x.ids[:6] + x.ids[:5:-1]) for x in others]
    with torch.no_grad(), Recording():
        plain = torch.cat([head.output(Batch(shadow_of(head.model), [x])) for x in others]).float()
    try:
        cached = Prefix(head, first).outputs(others).float()
    except Exception as error:  # models fail in many ways on a cache that is not their own kind
        if batching.is_out_of_memory(error):
            raise
        return False
    tolerance = max(1e-4, 8 * torch.finfo(head.model.dtype).eps) * plain.abs().max()
    return cached.shape == plain.shape and bool((cached - plain).abs().max() <= tolerance)
