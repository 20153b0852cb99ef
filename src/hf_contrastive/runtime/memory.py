"""Whether a recorded pass is likely to fit. On a CPU it is too late to find out by trying, as the process is killed."""

import psutil
import torch
from transformers import PreTrainedModel

VALUES_KEPT = 16  # per token, block and hidden feature; `lrp` keeps about 6, and plain gradients about 14
SMALL = 2**28  # bytes, below which we do not ask


def has_room(model: PreTrainedModel, tokens: int) -> bool:
    return is_small(model, tokens) or tokens < 0.8 * tokens_that_fit(model)


def is_small(model: PreTrainedModel, tokens: int) -> bool:
    return tokens * _bytes_per_token(model) < SMALL


def tokens_that_fit(model: PreTrainedModel) -> int:
    return free_bytes(model.device) // _bytes_per_token(model)


def _bytes_per_token(model: PreTrainedModel) -> int:
    config = model.config.get_text_config()
    size = getattr(config, "num_hidden_layers", 12) * getattr(config, "hidden_size", 768)
    return max(size, 1) * VALUES_KEPT * model.dtype.itemsize


def free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
