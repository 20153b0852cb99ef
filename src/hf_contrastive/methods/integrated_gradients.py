"""Integrated gradients (Sundararajan et al. 2017), from the blank token's embedding to each token's."""

import numpy as np
import torch

from hf_contrastive.methods.gradients import times_input
from hf_contrastive.probes.probe import Probe, Scores


def integrated_gradients(probe: Probe) -> Scores:
    """By Gauss-Legendre quadrature."""
    nodes, widths = np.polynomial.legendre.leggauss(probe.options.steps)
    values, scores = probe.path(times_input, [0.0, *((nodes + 1) / 2).tolist()])
    tokens = torch.einsum("s,stv->tv", torch.tensor(widths / 2), scores[1:].double())
    change = probe.in_views([probe.answer.logits])[0] - values[0]
    return Scores(tokens=tokens, completeness_error=(tokens.sum(0) - change).abs())
