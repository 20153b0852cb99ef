"""The methods that need one recorded pass. LRP is Gradient x Input under other rules."""

from torch import Tensor

from hf_contrastive.probes.probe import Probe, Scores


def lrp(probe: Probe) -> Scores:
    return Scores(tokens=probe.gradients(times_input, rules="lrp"))


def attnlrp(probe: Probe) -> Scores:
    return Scores(tokens=probe.gradients(times_input, rules="attnlrp"))


def gradient_x_input(probe: Probe) -> Scores:
    return Scores(tokens=probe.gradients(times_input))


def gradient_norm(probe: Probe) -> Scores:
    return Scores(tokens=probe.gradients(_l1_norm))


def times_input(embeddings: Tensor, gradients: Tensor) -> Tensor:
    return (embeddings * gradients).sum(-1)


def _l1_norm(embeddings: Tensor, gradients: Tensor) -> Tensor:
    return gradients.abs().sum(-1)
