"""A second device for machines that have none. Its tensors hold CPU tensors, so the values are real.

It is as strict as CUDA and MPS together: tensors of two devices do not mix, there is no float64, and the operations
for which MPS has a kernel get autograd nodes of their own. Each wait of the host for the device is counted.

torch cannot forget a device, so `install` is for a process of its own.
"""

from collections import Counter
from functools import partial

import torch
from torch.utils import _pytree, backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

NAME = "standin"
aten = torch.ops.aten
OWN_KERNELS = ("linear", "max_pool2d", "_fused_rms_norm")
INDEXING = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default)
COPYING = (aten.copy_.default, aten._to_copy.default)

syncs = Counter()  # by operation
_libraries = []  # a registration lasts as long as its library


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        if host.dtype == torch.float64:
            raise TypeError(f"{NAME} has no float64")
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, host.shape, device=f"{NAME}:0", **layout)
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"DeviceTensor({self.host})"

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return execute(operation, *args, **(kwargs or {}))


class Factories(TorchDispatchMode):
    """Sees the operations that make a tensor on the device from none."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return execute(operation, *args, **(kwargs or {}))


def execute(operation, *args, **kwargs):
    tensors = [leaf for leaf in _pytree.tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    reads_device = any(isinstance(tensor, DeviceTensor) for tensor in tensors)
    stays = reads_device if kwargs.get("device") is None else torch.device(kwargs["device"]).type == NAME
    if not reads_device and not stays:
        return operation(*args, **kwargs)
    _check_devices(operation, args, tensors)
    if reads_device and _waits(operation, args, stays):
        syncs[str(operation)] += 1
    host_args, host_kwargs = _pytree.tree_map_only(DeviceTensor, lambda tensor: tensor.host, (args, kwargs))
    if "device" in kwargs:
        host_kwargs["device"] = torch.device("cpu")
    result = _ON_HOST.get(operation, operation)(*host_args, **host_kwargs)
    if operation is aten.copy_.default:
        return args[0]
    if not stays or result is None:
        return result
    result = _pytree.tree_map_only(torch.Tensor, DeviceTensor, result)
    return return_and_correct_aliasing(operation, args, kwargs, result)


def _check_devices(operation, args, tensors):
    """Only copies, indices and single numbers may come from the CPU."""
    if operation in COPYING:
        return
    if operation in INDEXING:
        tensors = [args[0], *args[2:3]] if isinstance(args[0], DeviceTensor) else tensors
    devices = {tensor.device.type for tensor in tensors if tensor.ndim or isinstance(tensor, DeviceTensor)}
    if len(devices) > 1:
        raise RuntimeError(f"{operation} got tensors on two devices: {sorted(devices)}")


def _waits(operation, args, stays):
    if operation in INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if operation is aten.copy_.default:
        return not isinstance(args[0], DeviceTensor)
    if operation is aten._to_copy.default:
        return not stays
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.intersection(operation.tags))


def _linear_backward(inputs, gradient, weight, wanted):
    rows, inputs = gradient.reshape(-1, gradient.shape[-1]), inputs.reshape(-1, inputs.shape[-1])
    gradients = gradient @ weight, rows.T @ inputs, rows.sum(0)
    return tuple(each if is_wanted else None for each, is_wanted in zip(gradients, wanted, strict=True))


def _max_pool2d_backward(gradient, inputs, size, stride=(), padding=(0, 0), dilation=(1, 1), ceil_mode=False):
    settings = size, stride, padding, dilation, ceil_mode
    _, indices = aten.max_pool2d_with_indices(inputs, *settings)
    return aten.max_pool2d_with_indices_backward(gradient, inputs, *settings, indices)


_ON_HOST = {aten.linear_backward.default: _linear_backward, aten.max_pool2d_backward.default: _max_pool2d_backward}


def _copy_from(source, target, non_blocking=False):
    return execute(aten.copy_.default, target, source)


class _Module(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


def install():
    """Returns the device. Work on it inside `with Factories():`."""
    backend_registration._setup_privateuseone_for_python_backend(NAME, backend_module=_Module())
    torch.autograd.set_multithreading_enabled(False)
    kernels = torch.library.Library("aten", "IMPL")
    _libraries.append(kernels)
    # `torch.tensor` and indexing with lists go round Python's dispatch, and arrive at the first four.
    kernels.impl("_copy_from", _copy_from, "PrivateUse1")
    operations = [aten.empty.memory_format, aten.empty_strided.default, aten.fill_.Scalar]
    for operation in [*operations, *(getattr(aten, name).default for name in OWN_KERNELS)]:
        kernels.impl(operation, partial(execute, operation), "PrivateUse1")
    return torch.device(NAME, 0)
