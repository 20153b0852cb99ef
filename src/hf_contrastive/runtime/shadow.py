"""The *shadow* of the user's model: a copy of its modules and config that shares its weights.

Every pass runs on a shadow, so we may add hooks and change settings while the user's model stays as it came.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import MethodType
from typing import Any, Generic, TypeVar

from torch import nn
from transformers import PreTrainedConfig

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.private_api.accelerate import FULL_PRECISION_FORWARD, HOOKED_FORWARD
from hf_contrastive.private_api.bitsandbytes import MAY_REPACK, drop_saved_input, is_eight_bit
from hf_contrastive.private_api.kernels import FUNCTION_LAYERS, is_replaceable
from hf_contrastive.private_api.torch import (
    BACKWARD_HOOKS,
    CHANGED_BY_A_PASS,
    COMPILED_CALL,
    PARAMETERS,
    SUBMODULES,
    UNCOMPILED_MODULE,
    uncompiled,
)
from hf_contrastive.private_api.transformers import use_plain_kernels
from hf_contrastive.runtime.quantised import keep_differentiable

Model = TypeVar("Model", bound=nn.Module)
Copies = dict[int, "_ReusableShadow"]  # by the id of the model
_COPIES: ContextVar[Copies | None] = ContextVar("copies", default=None)


@contextmanager
def reuse_model_copy(copies: Copies | None = None) -> Iterator[None]:
    """Within this, passes over a model share one shadow, one after another. By default, any outer block's."""
    if copies is None:
        copies = _COPIES.get()
    token = _COPIES.set({} if copies is None else copies)
    try:
        yield
    finally:
        _COPIES.reset(token)


def shadow_of(model: Model) -> Model:
    """A shadow as if no pass had yet touched it.

    It is in evaluation mode and its parameters take no gradients. It lasts no longer than a call of the pipeline, so
    it never lags behind a model that was since trained, cast or edited.
    """
    copies = _COPIES.get()
    if copies is None:
        return _copied(model)
    if id(model) not in copies:
        copies[id(model)] = _ReusableShadow(model)
        return copies[id(model)].shadow
    return copies[id(model)].restored()


def trainable_shadow(model: Model) -> Model:
    """A new shadow whose parameters are the model's own, so that gradients reach them."""
    return _copied(model, frozen=False)


class _ReusableShadow(Generic[Model]):
    """A shadow with its first state. A pass leaves our hooks on it, and some models change themselves as they run."""

    def __init__(self, model: Model) -> None:
        self.model = model  # while we refer to it, no other can have its id
        self.shadow = _copied(model)
        states = [vars(module) for module in self.shadow.modules()]
        states += [state[name] for state in states for name in CHANGED_BY_A_PASS]
        if isinstance(config := getattr(self.shadow, "config", None), PreTrainedConfig):
            states.append(vars(config.get_text_config()))
        self.saved = [(state, dict(state)) for state in states]

    def restored(self) -> Model:
        for state, saved in self.saved:
            if state or saved:
                state.clear()
                state.update(saved)
        return self.shadow


def _copied(model: Model, frozen: bool = True) -> Model:
    modules = list(model.modules())
    copies = {id(module): object.__new__(type(module)) for module in modules}
    compiled = set()
    for module in modules:
        if (inner := vars(module)[SUBMODULES].get(UNCOMPILED_MODULE)) is not None:
            copies[id(module)] = copies[id(inner)]
            compiled.add(id(module))
    configs: dict[int, Any] = {}  # the memo of `deepcopy`, so modules that share a config share its copy

    def redirect(value: Any) -> Any:
        """Point an attribute at the copy. Accelerate, for one, binds each `forward` to the original module."""
        if isinstance(value, PreTrainedConfig):
            return copy.deepcopy(value, configs)
        if isinstance(value, MethodType) and id(value.__self__) in copies:
            return MethodType(value.__func__, copies[id(value.__self__)])
        if type(value) is partial:
            return partial(redirect(value.func), *map(redirect, value.args), **value.keywords)
        return copies.get(id(value), value)

    for module in modules:
        if id(module) in compiled:
            continue
        state = vars(copies[id(module)])
        for name, value in vars(module).items():
            if isinstance(value, (dict, set, list)):
                state[name] = value.copy()
            else:
                state[name] = value if value is None or isinstance(value, (int, float, str)) else redirect(value)
        state["training"] = False
        state[SUBMODULES] = {name: copies.get(id(child)) for name, child in state[SUBMODULES].items()}
        if frozen:
            state[PARAMETERS] = {name: _frozen(weight) for name, weight in state[PARAMETERS].items()}
        for name in BACKWARD_HOOKS:
            state[name].clear()
        state.pop(COMPILED_CALL, None)
        for name in ("forward", HOOKED_FORWARD):
            if name in state:
                state[name] = redirect(plain_forward(module, name))
        if MAY_REPACK in state:
            keep_differentiable(module, copies[id(module)])
        if is_eight_bit(module):
            copies[id(module)].register_forward_hook(drop_saved_input)
        if FUNCTION_LAYERS in state:
            state[FUNCTION_LAYERS] = {name: type(layer)() for name, layer in state[FUNCTION_LAYERS].items()}

    for config in configs.values():
        if isinstance(config, PreTrainedConfig):
            use_plain_kernels(config)  # fused ones hide their operations from the rules
    return redirect(model)


def plain_forward(module: nn.Module, name: str = "forward") -> Callable[..., Any]:
    """A `forward` that was set on the module itself, without mixed precision, compilation or a Hub kernel."""
    forward = vars(module)[name]
    if name == "forward":
        forward = vars(module).get(FULL_PRECISION_FORWARD, forward)
    forward = uncompiled(forward)
    is_borrowed = isinstance(forward, MethodType) and forward.__qualname__.endswith(".forward")
    if is_borrowed and is_replaceable(module):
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
