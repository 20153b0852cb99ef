"""Head scores against a small real change to each head, made on the user's model with none of the package's code."""

import warnings

import invariants
import numpy as np
import tiny
import torch
from torch.overrides import TorchFunctionMode

from hf_contrastive import MisleadingWarning, UnsupportedModelError

TEXT = invariants.TEXTS[0]
NUDGES = {torch.float64: 1e-4, torch.float32: 2e-3}


def outcome(explain, kind):
    """One of heads, no heads, refused and wrong. It casts the model to float64, if it can."""
    contrast, model = invariants.CONTRAST[kind], explain.model.double()
    model.set_experts_implementation("eager")  # the others lack float64
    try:
        tiny.plain_logits(explain, TEXT)
    except RuntimeError:  # its own code mixes the two precisions
        model.float()
    nudge = NUDGES[model.dtype]
    try:
        with warnings.catch_warnings(action="ignore", category=MisleadingWarning):
            found = explain.components(TEXT, method="gradient_x_input", sample=0, follow=[], **contrast)
    except UnsupportedModelError:
        return "refused"
    with Scaling() as plain:
        tiny.plain_logits(explain, TEXT)
    counts = [attention["heads"] for layer in found.layers for attention in layer["attention"]]
    if counts != plain.heads:
        return "wrong"
    if not counts:
        return "no heads"

    def gap(attention, head, factor):
        with Scaling(attention, head, factor):
            logits = tiny.plain_logits(explain, TEXT)
        return (logits[contrast["target"]] - logits[contrast["foil"]]).item()

    heads = [(attention, head) for attention, count in enumerate(counts) for head in range(count)]
    slopes = np.array([gap(*head, 1 + nudge) - gap(*head, 1 - nudge) for head in heads]) / (2 * nudge)
    return "heads" if np.abs(np.concatenate(found.heads) - slopes).max() < 0.02 * np.abs(slopes).max() else "wrong"


class Scaling(TorchFunctionMode):
    """Counts the heads of each attention over one text, and scales the weights of one."""

    def __init__(self, attention=None, head=None, factor=1):
        super().__init__()
        self.heads, self.attention, self.head, self.factor = [], attention, head, factor
        self.has_softmax = False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result, name = func(*args, **(kwargs or {})), func.__name__
        is_written_out = self.has_softmax and name in ("matmul", "__matmul__", "bmm") and result.ndim > 2
        if is_written_out or name == "scaled_dot_product_attention":
            if len(self.heads) == self.attention:
                result[..., self.head, :, :] *= self.factor
            self.heads.append(result.shape[-3])
        if name in ("softmax", "sum", "matmul", "__matmul__", "bmm", "linear", "scaled_dot_product_attention"):
            self.has_softmax = name == "softmax" and result.ndim > 2
        return result
