"""What a function, a method or a class refers to, and so what its results may depend on."""

import inspect
import io
import logging
import site
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# They hold nothing of a model, and lead to most of the process.
_PLUMBING = (logging.Logger, io.IOBase, threading.Thread, threading.Condition, FrameType)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# Python's own notes on a class, and the `id` of a list that scikit-learn's vectorizers keep.
IGNORED_ATTRIBUTES = frozenset(
    ("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__", "__annotations__")
).union(("__dataclass_fields__", "__dataclass_params__", "_abc_impl", "_stop_words_id"))


def code_references(value: Any) -> dict[str, Any] | None:
    """By name, what a piece of code refers to. `None` for a value that is data.

    An installed library's code goes by its name alone. The user's own goes by its instructions and the globals it uses.
    """
    if isinstance(value, (*_PLUMBING, *_LOCKS)):
        return {}
    if isinstance(value, (MethodType, BuiltinMethodType)):
        return {"function": getattr(value, "__func__", value.__qualname__), "self": value.__self__}
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, "keywords": value.keywords}
    if isinstance(value, property):
        return {"function": value.fget}
    if isinstance(value, ModuleType):
        return {"module": value.__name__}
    if isinstance(value, FunctionType):
        return _of_function(value)
    if isinstance(value, type):
        if not _is_users(inspect.getmodule(value)):
            return {"module": value.__module__, "name": value.__qualname__}
        members = {name: member for name, member in vars(value).items() if name not in IGNORED_ATTRIBUTES}
        return members | {f"base {number}": base for number, base in enumerate(value.__bases__)}
    if (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:  # such as by `functools.cache`
        return {"function": value.__wrapped__ if inspect.isdatadescriptor(wrapped) else wrapped}
    return None


def _of_function(function: FunctionType) -> dict[str, Any]:
    references = {"defaults": function.__defaults__, "keyword defaults": function.__kwdefaults__}
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not assigned yet
            variables[name] = cell.cell_contents
    if function.__code__.co_filename.startswith((*_LIBRARIES, "<frozen")):
        return {"module": function.__module__, "name": function.__qualname__} | variables
    names = sorted(set(_names_in(function.__code__)))
    variables = {name: function.__globals__[name] for name in names if name in function.__globals__} | variables
    modules = [(name, value) for name, value in variables.items() if isinstance(value, ModuleType)]
    for path, module in modules:  # the list grows with submodules
        for name in [name for name in names if name in vars(module)] if _is_users(module) else ():
            variables[f"{path}.{name}"] = member = vars(module)[name]
            if isinstance(member, ModuleType) and all(member is not known for _, known in modules):
                modules.append((f"{path}.{name}", member))
    attributes = {f"attribute {name}": value for name, value in vars(function).items()}
    return {"own code": function.__code__, **references, **attributes} | {
        f"variable {x}": variables[x] for x in variables
    }


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    path = vars(module).get("__file__")
    return bool(path) and not str(path).startswith(_LIBRARIES)
