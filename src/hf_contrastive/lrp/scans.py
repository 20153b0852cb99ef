"""State-space and linear-attention layers: all that steers the recurrence is constant, as attention weights are.

transformers writes these scans as plain functions, which no torch mode sees. So each layer of the shadow model gets
a `forward` that looks names up in a private copy of its Python module, where the scan is wrapped in its rule.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import CellType, FunctionType, MethodType
from typing import Any

from torch import Tensor, nn

from hf_contrastive.lrp.graph import Params, Result, held, nodes_of, notes
from hf_contrastive.lrp.roles import Role
from hf_contrastive.lrp.rules import Operation
from hf_contrastive.private_api.accelerate import HOOKED_FORWARD
from hf_contrastive.private_api.kernels import function_inside

_DELTA_RULE = ("query", "key", "g", "beta")
_STATE_SPACE = ("dt", "B", "C")

# By the function's name, its constant arguments. The output is linear in the values, which are what is left.
SCANS = {
    "torch_chunk_gated_delta_rule": _DELTA_RULE,
    "chunk_kimi_delta_attention": _DELTA_RULE,
    "mamba_selective_scan": _STATE_SPACE,
    "mamba2_chunk_scan": _STATE_SPACE,
}


def apply_scan_rules(shadow: nn.Module) -> None:
    """Give each layer that calls one of the `SCANS` a `forward` in which its steering arguments are held."""
    for module in shadow.modules():
        if (forward := _forward_with_rules(type(module))) is not None:  # type: ignore[arg-type]
            name = HOOKED_FORWARD if HOOKED_FORWARD in vars(module) else "forward"
            setattr(module, name, MethodType(forward, module))


@cache
def _forward_with_rules(module_class: type[nn.Module]) -> FunctionType | None:
    plain = inspect.unwrap(module_class.forward)
    namespace = _namespace(plain.__module__) if isinstance(plain, FunctionType) else None
    return _rebound(module_class.forward, namespace) if namespace and _reaches_scan(plain, set()) else None


def _reaches_scan(function: FunctionType, seen: set[str]) -> bool:
    for name in set(function.__code__.co_names) - seen:
        seen.add(name)
        called = _plain_function(function.__globals__.get(name), function.__module__)
        if name in SCANS or (called and _reaches_scan(called, seen)):
            return True
    return False


@cache
def _namespace(module_name: str) -> dict[str, Any] | None:
    """Its functions are the written-out ones, without the fused kernels that their decorators would choose."""
    namespace = dict(vars(sys.modules[module_name])) if module_name in sys.modules else {}
    if namespace.keys().isdisjoint(SCANS):
        return None
    for name, value in list(namespace.items()):
        if function := _plain_function(value, module_name):
            function = _rebound(function, namespace)
            namespace[name] = partial(_with_constants, function, SCANS[name]) if name in SCANS else function
    return namespace


def _plain_function(value: Any, module_name: str) -> FunctionType | None:
    if isinstance(value, nn.Module):  # a function that a Hub kernel may replace is kept as a layer
        value = function_inside(value)
    function = inspect.unwrap(value) if isinstance(value, FunctionType) else None
    return function if isinstance(function, FunctionType) and function.__module__ == module_name else None


def _rebound(function: Operation, namespace: dict[str, Any]) -> FunctionType:
    """A copy that looks its globals up in `namespace`. Decorators are kept, around such a copy."""
    scope, closure = namespace, function.__closure__
    if inner := getattr(function, "__wrapped__", None):
        scope = function.__globals__
        closure = tuple(CellType(_rebound(inner, namespace)) if x.cell_contents is inner else x for x in closure or ())
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _with_constants(
    function: Callable[Params, Result], names: Sequence[str], /, *args: Params.args, **kwargs: Params.kwargs
) -> Result:
    call = inspect.signature(function).bind(*args, **kwargs)
    for name in names:
        if isinstance(value := call.arguments.get(name), Tensor):
            call.arguments[name] = held(value)
    result = function(*call.args, **call.kwargs)
    for node in nodes_of(result):
        notes(node)["role"] = Role.SIGNAL  # also if it is only a weighted sum of activations; a gate follows
    return result
