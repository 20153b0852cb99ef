"""Whether a recorded pass is likely to fit. On a CPU it is too late to find out by trying, as the process is killed."""

import psutil
import torch
from transformers import PreTrainedModel

VALUES_KEPT = 16  # per token, block and hidden feature; `lrp` keeps about 6, and plain gradients about 14
SMALL = 2**28  # bytes, below which we do not ask


def has_room(model: PreTrainedModel, tokens: int) -> bool:
    config = model.config.get_text_config()
    size = getattr(config, "num_hidden_layers", 0) * getattr(config, "hidden_size", 0)
    needed = tokens * size * VALUES_KEPT * model.dtype.itemsize
    return needed < SMALL or needed < 0.8 * free_bytes(model.device)


def free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
