"""The private names of `kernels`, with which transformers swaps layers and functions for fused ones from the Hub.

No LRP rule can see inside such a kernel, and the library has no way back to the plain code.
"""

import inspect
from types import FunctionType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn

# A key of `vars(module)`: by name, a small layer around each replaceable function that the module calls.
FUNCTION_LAYERS = "_kernel_funcs"


def is_replaceable(layer: "nn.Module") -> bool:
    """Whether `kernelize` may have set a kernel as this layer's `forward`."""
    return hasattr(type(layer), "kernel_layer_name")


def function_inside(layer: "nn.Module") -> FunctionType | None:
    """The plain function that a replaceable layer was made from, if it was made from one."""
    return inspect.getclosurevars(type(layer).forward).nonlocals.get("func") if is_replaceable(layer) else None
