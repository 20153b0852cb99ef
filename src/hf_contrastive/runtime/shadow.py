"""A private view of the user's model, which we may hook and reconfigure at will."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import MethodType
from typing import Any

from torch import nn
from transformers import PreTrainedConfig

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.runtime.quantised import drop_saved_input, keep_differentiable

Copies = dict[int, "_Kept"]  # by the id of the model
_COPIES: ContextVar[Copies | None] = ContextVar("copies", default=None)
_CHANGEABLE = ("_buffers", "_modules", "_forward_hooks", "_forward_hooks_with_kwargs")


@contextmanager
def reuse_model_copy(copies: Copies | None = None) -> Iterator[None]:
    """Within this, passes over a model share one shadow, one after another. By default, any outer block's."""
    token = _COPIES.set(copies if copies is not None else outer if (outer := _COPIES.get()) is not None else {})
    try:
        yield
    finally:
        _COPIES.reset(token)


def shadow_of(model: nn.Module) -> Any:
    """A copy of the module tree and the config, but not of the weights, as if no pass had yet touched it.

    It is in evaluation mode and its parameters take no gradients. It lasts no longer than a call of the pipeline, so
    it never lags behind a model that was since trained, cast or edited.
    """
    copies = _COPIES.get()
    if copies is None:
        return _copied(model)
    if id(model) not in copies:
        copies[id(model)] = _Kept(model, _copied(model))
        return copies[id(model)].shadow
    return copies[id(model)].restored()


def trainable_shadow(model: nn.Module) -> Any:
    """A new shadow whose parameters are the model's own, so that gradients reach them."""
    return _copied(model, frozen=False)


class _Kept:
    """A pass leaves our hooks on a shadow, and some models change themselves, such as by a text's length."""

    def __init__(self, model: nn.Module, shadow: Any) -> None:
        self.model, self.shadow = model, shadow  # while the model is held, no other can have its id
        states = [vars(module) for module in shadow.modules()]
        states += [state[name] for state in states for name in _CHANGEABLE] + [vars(shadow.config.get_text_config())]
        self.saved = [(state, dict(state)) for state in states]

    def restored(self) -> Any:
        for state, saved in self.saved:
            if state or saved:
                state.clear()
                state.update(saved)
        return self.shadow


def _copied(model: nn.Module, frozen: bool = True) -> Any:
    modules = list(model.modules())
    twins: dict[int, Any] = {id(module): object.__new__(type(module)) for module in modules}
    for module in modules:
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

    for module in modules:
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
        if frozen:
            state["_parameters"] = {name: _frozen(weight) for name, weight in module._parameters.items()}
        state["_backward_hooks"].clear()
        state["_backward_pre_hooks"].clear()
        state.pop("_compiled_call_impl", None)
        for name in state.keys() & {"forward", "_old_forward"}:  # the second is what an Accelerate hook calls
            state[name] = redirect(plain_forward(module, name))
        if "support_avx512bf16_for_cpu" in state:
            keep_differentiable(module, twins[id(module)])
        if hasattr(state.get("state"), "has_fp16_weights"):
            twins[id(module)].register_forward_hook(drop_saved_input)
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
