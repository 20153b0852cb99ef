"""A private view of the user's model, which we may hook and reconfigure at will."""

import copy
from functools import partial
from types import MethodType
from typing import Any

from torch import nn
from transformers import PreTrainedConfig

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.runtime.quantised import keep_differentiable


def shadow_of(model: nn.Module) -> Any:
    """Copy the module tree and the config, but not the weights.

    The copy is in evaluation mode and its parameters take no gradients. It costs milliseconds, so it is made anew for
    each pass and never lags behind a model that was since trained, cast or edited.
    """
    twins: dict[int, Any] = {id(module): object.__new__(type(module)) for module in model.modules()}
    for module in model.modules():
        if "_orig_mod" in module._modules:  # a compiled part
            twins[id(module)] = twins[id(module._orig_mod)]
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
        if "_orig_mod" in module._modules:
            continue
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
        for name in state.keys() & {"forward", "_old_forward"}:  # the second is what an Accelerate hook calls
            state[name] = redirect(plain_forward(module, name))
        if "support_avx512bf16_for_cpu" in state:
            keep_differentiable(module, twins[id(module)])
        if "_kernel_funcs" in state:
            state["_kernel_funcs"] = {name: type(function)() for name, function in state["_kernel_funcs"].items()}

    for config in configs.values():
        if isinstance(config, PreTrainedConfig):
            _use_plain_kernels(config)
    return twins[id(model)]


def plain_forward(module: nn.Module, name: str = "forward") -> Any:
    """A `forward` that was set on the module itself, without mixed precision, compilation or a Hub kernel."""
    forward = vars(module)[name]
    if name == "forward":
        forward = vars(module).get("_original_forward", forward)
    while not isinstance(forward, MethodType) and hasattr(forward, "_torchdynamo_orig_callable"):
        forward = forward._torchdynamo_orig_callable
    is_borrowed = isinstance(forward, MethodType) and forward.__qualname__.endswith(".forward")
    if is_borrowed and hasattr(type(module), "kernel_layer_name"):
        return MethodType(type(module).forward, module)
    return forward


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
