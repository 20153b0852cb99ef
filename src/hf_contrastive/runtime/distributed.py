"""The processes that `accelerate launch` or torchrun started, or just this one."""

import json
import os
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

from hf_contrastive.errors import InputError

T = TypeVar("T")
MESSAGE_BYTES = 4096


def get_accelerator(cpu: bool = False) -> Accelerator:
    """Join the group of processes, if there is one. `cpu` keeps them off any GPU."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or torch.distributed.is_initialized():
        return Accelerator()
    # Without `cpu`, each process of a machine that has no GPU would think itself alone.
    cpu = cpu or not torch.accelerator.is_available()
    # The others wait while the main process writes the output, which for a large corpus outlasts the usual limit.
    long_timeout = InitProcessGroupKwargs(backend="gloo" if cpu else None, timeout=timedelta(days=1))
    return Accelerator(cpu=cpu, kwargs_handlers=[long_timeout])


def on_main(accelerator: Accelerator, work: Callable[[], T]) -> T:
    """Run `work` in the main process while the others wait. All get its small, plain result, or its error."""
    if accelerator.num_processes == 1:
        return work()
    # As JSON in a tensor, since torch sends objects as pickles.
    message = torch.zeros(MESSAGE_BYTES, dtype=torch.uint8, device=accelerator.device)
    failure = None
    if accelerator.is_main_process:
        try:
            content = json.dumps({"result": work()}).encode()
        except (InputError, OSError) as error:
            failure = error
            content = json.dumps({"error": str(error)[: MESSAGE_BYTES // 16]}).encode()
        message[: len(content)] = torch.tensor(list(content))
    torch.distributed.broadcast(message, 0)
    outcome = json.loads(bytes(message.tolist()).rstrip(b"\0"))
    if "error" in outcome:
        raise failure or InputError(f"The main process stopped: {outcome['error']}")
    return outcome["result"]
