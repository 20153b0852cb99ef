"""What a function, a method or a class refers to, and so what its results may depend on."""

import dis
import gc
import inspect
import io
import logging
import site
import sys
import sysconfig
import threading
from contextlib import suppress
from functools import cache, lru_cache, partial
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# They hold nothing of a model, and lead to most of the process.
_PLUMBING = (logging.Logger, io.IOBase, threading.Thread, threading.Condition, FrameType)
_CACHED = type(cache(len))
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# Python's own notes on a class, and scikit-learn's: the `id` of a list, and the times that a search took.
IGNORED_ATTRIBUTES = frozenset(
    ("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__", "__annotations__")
).union(("__dataclass_fields__", "__dataclass_params__", "_abc_impl", "_stop_words_id", "cv_results_", "refit_time_"))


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
    if isinstance(value, (staticmethod, classmethod)):
        return {"function": value.__func__}
    if isinstance(value, _CACHED):
        return {"function": value.__wrapped__} | {f"result {i}": x for i, x in enumerate(_cached_objects(value))}
    return None


def _cached_objects(function: Any) -> list[Any]:
    """What `functools.cache` holds that may be a model, as after `@cache def load()`. Answers for texts are not."""
    held = [x for x in gc.get_referents(function) if x is not vars(function) and x is not function.__wrapped__]
    if function.cache_info().maxsize is None:  # else the collector sees the results themselves
        held = [result for cache in held if type(cache) is dict for result in cache.values()]
    return [x for x in held if hasattr(x, "__dict__") and not isinstance(x, type)]


def _of_function(function: FunctionType) -> dict[str, Any]:
    references = {"defaults": function.__defaults__, "keyword defaults": function.__kwdefaults__}
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not assigned yet
            variables[name] = cell.cell_contents
    if function.__code__.co_filename.startswith((*_LIBRARIES, "<frozen")):
        return {"module": function.__module__, "name": function.__qualname__} | variables
    instructions = _named_instructions(function.__code__)
    names = sorted({name for _, name in instructions})
    for operation, name in instructions:
        if operation in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
            variables[name] = function.__globals__[name]
        elif operation == "IMPORT_NAME" and name in sys.modules:
            variables[f"import {name}"] = sys.modules[name]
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


@lru_cache(maxsize=1024)
def _named_instructions(code: CodeType) -> list[tuple[str, str]]:
    """Each instruction that takes a name, with that name, also in nested functions."""
    named = {(x.opname, x.argval) for x in dis.get_instructions(code) if x.opcode in dis.hasname}
    return sorted(named.union(*(_named_instructions(x) for x in code.co_consts if isinstance(x, CodeType))))


def is_library_class(kind: type) -> bool:
    """Whether it is an installed library's, and not the user's or one of Python's containers."""
    return not _is_users(inspect.getmodule(kind)) and kind.__module__.partition(".")[0] not in sys.stdlib_module_names


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    path = vars(module).get("__file__")
    return bool(path) and not str(path).startswith(_LIBRARIES)
