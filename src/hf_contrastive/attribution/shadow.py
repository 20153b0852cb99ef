"""A private view of the user's model, which we may hook and reconfigure at will."""

import copy
from functools import partial
from types import MethodType
from typing import Any

from torch import nn
from transformers import PreTrainedConfig

from hf_contrastive.errors import UnsupportedModelError


def shadow_of(model: nn.Module) -> Any:
    """Copy the module tree and the config, but not the weights.

    The copy is in evaluation mode and its parameters take no gradients. It costs milliseconds, so it is made anew for
    each pass and never lags behind a model that was since trained, cast or edited.
    """
    twins: dict[int, Any] = {id(module): object.__new__(type(module)) for module in model.modules()}
    configs: dict[int, Any] = {}

    def redirect(value: Any) -> Any:
        """Point an attribute at the copy. Accelerate, for one, binds each `forward` to the original module."""
        if isinstance(value, PreTrainedConfig):
            return copy.deepcopy(value, configs)
        if isinstance(value, MethodType) and id(value.__self__) in twins:
            return MethodType(value.__func__, twins[id(value.__self__)])
        if type(value) is partial:
            return partial(redirect(value.func), *map(redirect, value.args), **value.keywords)
        return twins.get(id(value), value)

    for module in model.modules():
        state = twins[id(module)].__dict__
        for name, value in vars(module).items():
            if isinstance(value, (dict, set, list)):
                state[name] = value.copy()
            else:
                state[name] = value if value is None or isinstance(value, (int, float, str)) else redirect(value)
        state["training"] = False
        state["_modules"] = {name: twins.get(id(child)) for name, child in module._modules.items()}
        state["_parameters"] = {name: _frozen(weight) for name, weight in module._parameters.items()}
        state["_backward_hooks"].clear()
        state["_backward_pre_hooks"].clear()
        state.pop("_compiled_call_impl", None)

    for config in configs.values():
        if isinstance(config, PreTrainedConfig):
            _use_plain_kernels(config)
    return twins[id(model)]


def _frozen(weight: nn.Parameter | None) -> nn.Parameter | None:
    if weight is None:
        return None
    if weight.is_inference():
        raise UnsupportedModelError(
            "The model was loaded under torch.inference_mode(), so no gradient can pass its weights. "
            "Load it outside that block."
        )
    return nn.Parameter(weight.detach(), requires_grad=False) if weight.requires_grad else weight


def _use_plain_kernels(config: PreTrainedConfig) -> None:
    """Fused third-party kernels hide their operations from the rules; these compute the same function."""
    if config._attn_implementation not in (None, "eager", "sdpa"):
        config._attn_implementation = "eager"
    if getattr(config, "_experts_implementation", None) not in (None, "eager"):
        config._experts_implementation = "eager"
