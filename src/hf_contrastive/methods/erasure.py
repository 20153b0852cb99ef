"""Erasure: the explained quantity minus its value with one unit deleted."""

from collections import Counter

import torch

from hf_contrastive.probes.probe import EDITS_AT_ONCE, Asking, Probe, Scores


def erasure(probe: Probe) -> Asking:
    units, whole, rest = torch.arange(probe.units), probe.values(torch.ones(1, probe.units)), []
    for deleted in units.split(EDITS_AT_ONCE):
        rest.append((yield units != deleted[:, None]))
    falls = whole - torch.cat(rest)
    # Words that are one token between them each have its whole fall, which that token gets once.
    tokens = list(map(tuple, probe.positions.values()))
    twins = Counter(tokens)
    return Scores(probe.spread(falls / torch.tensor([twins[unit_tokens] for unit_tokens in tokens])[:, None]), falls)
