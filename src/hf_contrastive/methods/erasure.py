"""Erasure: the explained quantity minus its value with one unit deleted."""

from collections import Counter

import torch

from hf_contrastive.probes.probe import EDITS_AT_ONCE, Probe, Scores


def erasure(probe: Probe) -> Scores:
    units = torch.arange(probe.units)
    whole = probe.values(torch.ones(1, probe.units))
    falls = torch.cat([whole - probe.values(units != deleted[:, None]) for deleted in units.split(EDITS_AT_ONCE)])
    # Words that are one token between them each have its whole fall, which that token gets once.
    tokens = list(map(tuple, probe.positions.values()))
    twins = Counter(tokens)
    return Scores(probe.spread(falls / torch.tensor([twins[found] for found in tokens])[:, None]), falls)
