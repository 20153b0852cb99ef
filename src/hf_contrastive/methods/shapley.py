"""Shapley values: what each unit adds to the others, as a mean over the orders in which units can be put back."""

from math import comb

import torch

from hf_contrastive.probes.probe import Asking, Probe

EXACT_UNITS = 10
ORDERS = 32


def shapley(probe: Probe) -> Asking:
    """Exact for a few units, or where that is cheaper than `samples` orders."""
    orders = probe.options.samples or ORDERS
    is_few = probe.units <= EXACT_UNITS or (probe.units < 64 and 2**probe.units <= orders * probe.units)
    return (yield from _exact(probe) if is_few else _sampled(probe, orders))


def _exact(probe: Probe) -> Asking:
    count = probe.units
    masks = (torch.arange(2**count)[:, None] >> torch.arange(count)) & 1
    # A subset counts for each unit in it, and against each other, by the share of orders in which it comes first.
    shares = torch.tensor([*(1 / (count * comb(count - 1, size)) for size in range(count)), 0], dtype=torch.float64)
    sizes = masks.sum(1, keepdim=True)
    values = (yield masks).double()
    # Against the empty input, a model that ignores its text gets zeros, and no rounding errors to colour.
    return torch.where(masks == 1, shares[sizes - 1], -shares[sizes]).T @ (values - values[0])


def _sampled(probe: Probe, orders: int) -> Asking:
    """Every second order is the one before it reversed, which cancels the noise from pairs of units."""
    count, generator = probe.units, probe.generator()
    nothing = yield torch.zeros(1, count)
    total = torch.zeros(count, len(probe.views), dtype=torch.float64)
    ranks = torch.arange(count)
    for order in range(orders):
        ranks = count - 1 - ranks if order % 2 else torch.randperm(count, generator=generator)
        values = yield ranks <= torch.arange(count)[:, None]
        total += values.double().diff(dim=0, prepend=nothing.double())[ranks]
    return total / orders
