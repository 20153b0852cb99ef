"""Some models let padding leak into the result, and can only batch rows of one length. A trial tells."""

from dataclasses import replace

import torch

from hf_contrastive.heads.base import Head
from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.shadow import shadow_of


def short_rows(head: Head, row: Row) -> tuple[Row, Row]:
    """A few tokens of the row that the head can still read, and the same with three more."""
    special, size = set(head.tokenizer.all_special_ids), len(row.ids)
    filler = next((position for position, token in enumerate(row.ids) if token not in special), 0)
    marks = [position for position, token in enumerate(row.ids) if token in special][:8]  # some heads count them
    kept = {*range(size)[:4], *range(size)[-2:], *marks, filler, *map(row.position, row.anchors)}
    row = replace(row, steps=1, blend=None)
    return row.kept(sorted(kept)), row.kept(sorted([*kept, filler, filler, filler]))


def ignores_padding(head: Head, row: Row) -> bool:
    """Whether a few tokens of the row give the same beside a longer row, with no gradient from padding or from it."""
    short, longer = short_rows(head, row)
    with torch.no_grad(), Recording():
        alone = head.output(Batch(shadow_of(head.model), [short]))[0].cpu().float().flatten()
    trace = Trace(head.model, head.output, [short, longer], None)
    beside = trace.output[0].detach().cpu().float().flatten()[: len(alone)]  # any positions of padding come last
    first = trace.select_output(lambda output: output[0].flatten()[:1])
    reach = trace.per_token([gradient.abs().sum(-1) for gradient in trace.gradients(torch.ones_like(first), False)])
    precision = max(torch.finfo(dtype).eps for dtype in (head.model.dtype, trace.output.dtype))
    # 8-bit layers choose by the whole batch which features to round. A real leak still shows in the gradient.
    precision = 0.02 if getattr(head.model, "is_loaded_in_8bit", False) else precision
    tolerance = max(1e-4, 8 * precision) * alone.abs().max().clamp_min(1 if len(alone) == 1 else 0)
    return (
        bool((beside - alone).abs().max() <= tolerance) and not reach[0, len(short.ids) :].any() and not reach[1].any()
    )
