"""LIME (Ribeiro et al. 2016): a linear model of the output, fitted on random deletions."""

import torch
from torch import Tensor

from hf_contrastive.probes.probe import Asking, Probe

SAMPLES = 256
KERNEL_WIDTH = 0.25  # on the cosine distance from the whole input, as LIME has it for text


def lime(probe: Probe) -> Asking:
    """The first sample is the whole input. Each other keeps each unit with a chance of one half."""
    from sklearn.linear_model import LinearRegression, Ridge  # slow to import, and only needed here

    samples = probe.options.samples or SAMPLES
    masks = torch.rand(samples, probe.units, generator=probe.generator()) < 0.5
    masks[0] = True
    values = yield masks
    # With samples to spare, a penalty would only shrink the scores.
    fit = LinearRegression() if samples >= 2 * probe.units else Ridge(alpha=1.0)
    # Against the whole input, a model that ignores its text gets zeros, and no rounding errors to colour.
    fit.fit(masks.double().numpy(), (values - values[0]).double().numpy(), closeness(masks).numpy())
    return torch.from_numpy(fit.coef_).reshape(-1, probe.units).T


def closeness(masks: Tensor) -> Tensor:
    distances = 1 - masks.double().mean(-1).sqrt()
    return (-((distances / KERNEL_WIDTH) ** 2) / 2).exp()
