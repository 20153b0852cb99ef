"""The context in which every explained forward pass runs, with or without LRP rules."""

from collections.abc import Collection

from torch.fx.node import Argument
from torch.overrides import TorchFunctionMode

from hf_contrastive.lrp.products import SHORT_CUTS
from hf_contrastive.lrp.rules import Operation
from hf_contrastive.private_api.torch import SET_GRAD_ENABLED


class Recording(TorchFunctionMode):
    """Sees each torch operation of this thread, and of no other."""

    def __torch_function__(
        self,
        func: Operation,
        types: Collection[type],
        args: tuple[Argument, ...] = (),
        kwargs: dict[str, Argument] | None = None,
    ) -> Argument:
        if func is SET_GRAD_ENABLED:
            # A model that runs part of itself under `no_grad`, to train more cheaply, would lose that part's share.
            return None
        return self.run(func, args, kwargs or {})

    def run(self, operation: Operation, args: tuple[Argument, ...], kwargs: dict[str, Argument]) -> Argument:
        return SHORT_CUTS.get(operation, operation)(*args, **kwargs)
