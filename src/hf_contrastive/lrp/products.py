"""Products of hidden states with a constant matrix. They take nearly all the time, so on a CPU we run them ourselves.

Each short cut gives the same sums as torch's own kernels, up to rounding, and depends on no model's layout.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_contrastive.lrp.graph import is_learning, is_live, with_backward
from hf_contrastive.private_api.torch import has_onednn_linear, onednn_linear

SPARSE = 0.8  # below this share, gathering rows or columns costs less than multiplying the zeros


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not _can_short_cut(input, weight, bias):
        return functional.linear(input, weight, bias)
    return _project(input, weight.T, bias)


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, **kwargs: Any) -> Tensor:
    if kwargs or not _can_short_cut(mat1, mat2, input) or input.shape != mat2.shape[1:]:
        return torch.addmm(input, mat1, mat2, **kwargs)
    return _project(mat1, mat2, input)


SHORT_CUTS: dict[Callable[..., Tensor], Callable[..., Tensor]] = {functional.linear: linear, torch.addmm: addmm}


def _can_short_cut(x: Tensor, matrix: Tensor, bias: Tensor | None) -> bool:
    """On a GPU, looking for zeros would make each step wait for the one before."""
    return (
        x.is_cpu
        and x.ndim > 1
        and not (is_learning() or is_live(matrix) or is_live(bias))
        and type(matrix) in (Tensor, nn.Parameter)
        and matrix.ndim == 2
        and matrix.layout == torch.strided
        and x.numel() > 0
        and not torch.is_autocast_enabled("cpu")
    )


def _project(x: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
    value = _multiply(x.detach().reshape(-1, x.shape[-1]), matrix, bias).view(*x.shape[:-1], -1)
    # `data` is no view, so the model may still change it in place.
    return with_backward(x, value.data, partial(_pull_back, matrix.T)) if is_live(x) else value.data


def _pull_back(matrix: Tensor, gradient: Tensor) -> Tensor:
    """`gradient @ matrix` without its zeros: padding, positions that the head never reads, most of a vocabulary."""
    flat = gradient.reshape(-1, gradient.shape[-1])
    if len(matrix) > 8 * matrix.shape[1]:
        columns = flat.any(0).nonzero()[:, 0]
        if len(columns) < SPARSE * len(matrix):
            return (flat[:, columns] @ matrix[columns]).view(*gradient.shape[:-1], -1)
    # One column tells cheaply whether there can be many rows of zeros.
    if flat[:, 0].count_nonzero() < SPARSE * len(flat):
        rows = flat.abs().sum(1).nonzero()[:, 0]
        if len(rows) < SPARSE * len(flat):
            pulled = flat.new_zeros(len(flat), matrix.shape[1]).index_copy_(0, rows, _multiply(flat[rows], matrix))
            return pulled.view(*gradient.shape[:-1], pulled.shape[1])
    return _multiply(flat, matrix).view(*gradient.shape[:-1], -1)


def _multiply(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ matrix + bias`. oneDNN has a fast kernel for either layout of the matrix."""
    if x.dtype == matrix.dtype and _is_emulated(x.dtype):
        return _multiply(x.float(), matrix.float(), None if bias is None else bias.float()).to(x.dtype)
    is_dense = len(x) and (matrix.is_contiguous() or matrix.T.is_contiguous())
    if is_dense and x.dtype == matrix.dtype == torch.float32 and torch.backends.mkldnn.enabled and _onednn_is_faster():
        return onednn_linear(x.contiguous(), matrix.T, bias)
    return x @ matrix if bias is None else torch.addmm(bias, x, matrix)


@cache
def _is_emulated(dtype: torch.dtype) -> bool:
    """Without instructions for half precision, torch also sums in float32, but many times more slowly."""
    suffix = {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(dtype)
    return suffix is not None and not any(has for name, has in torch.cpu.get_capabilities().items() if suffix in name)


@cache
def _onednn_is_faster() -> bool:
    """MKL, torch's usual choice, leaves AVX-512 unused on AMD's processors. On those without it, MKL is the faster.

    No trial decides this, as scores would then differ in their last digits from one run to the next.
    """
    processor = torch.cpu.get_capabilities()
    has_unused_width = "AMD" in str(processor.get("cpu_name")) and bool(processor.get("avx512_f"))
    return has_unused_width and torch.backends.mkl.is_available() and has_onednn_linear()
