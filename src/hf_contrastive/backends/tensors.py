"""Telling quickly whether a tensor has changed."""

import torch
from torch import Tensor

from hf_contrastive.private_api.torch import version_of

SAMPLED = 1024  # values


def tensor_checksum(tensor: Tensor) -> int:
    """It holds in one process. Some values are read, as fused optimisers and `.data` do not raise the version."""
    if tensor.layout is not torch.strided or tensor.is_meta or tensor.is_quantized:
        return version_of(tensor)
    values = tensor.detach().reshape(-1)
    # An odd step, so that not every value comes from one column.
    sample = values[:: len(values) // SAMPLED | 1].cpu().contiguous().view(torch.uint8).numpy()
    return hash((version_of(tensor), tensor.data_ptr(), sample.tobytes()))
