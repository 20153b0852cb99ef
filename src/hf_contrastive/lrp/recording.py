"""The context in which every explained forward pass runs, with or without LRP rules."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from hf_contrastive.lrp.products import SHORT_CUTS


class Recording(TorchFunctionMode):
    """Sees each torch operation of this thread, and of no other."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch._C._set_grad_enabled:
            # A model that runs part of itself under `no_grad`, to train more cheaply, would lose that part's share.
            return None
        return self.run(func, args, kwargs or {})

    def run(self, operation: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        return SHORT_CUTS.get(operation, operation)(*args, **kwargs)
