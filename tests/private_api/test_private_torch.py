"""torch's private names still mean what we take them to mean."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from hf_contrastive.private_api import torch as private


def test_a_function_mode_sees_no_grad_and_can_swallow_it():
    class KeepGradients(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return None if func is private.SET_GRAD_ENABLED else func(*args, **(kwargs or {}))

    x = torch.ones(2, requires_grad=True)
    with KeepGradients(), torch.no_grad():
        assert (2 * x).requires_grad


def test_nodes_save_their_arguments():
    x = torch.ones(2, 3, requires_grad=True)
    assert x.pow(-0.5).grad_fn.name() == "PowBackward0"
    assert private.saved_exponent(x.pow(-0.5).grad_fn) == -0.5
    assert tuple(private.saved_padding(functional.pad(x, (0, 1, 2, 3)).grad_fn)) == (0, 1, 2, 3)


@pytest.mark.parametrize("divisor", [2, torch.tensor(2.0)], ids=["number", "tensor"])
@pytest.mark.parametrize("mode", [None, "floor", "trunc"])
def test_a_division_tells_whether_it_rounds(divisor, mode):
    x = torch.ones(2, requires_grad=True)
    assert private.is_rounded_division(x.div(divisor, rounding_mode=mode).grad_fn) == (mode is not None)
    assert not private.is_rounded_division((x / divisor).grad_fn)


def test_a_change_to_a_view_is_recorded_on_its_base():
    whole = torch.ones(2, 3, requires_grad=True).clone()
    assert private.view_base(whole) is None
    assert private.view_base(whole[0].sin_()) is whole
    assert whole.grad_fn.name().endswith("CopySlices")


def test_a_module_keeps_its_children_and_parameters_under_these_keys():
    layer = nn.Linear(2, 2, bias=False)
    assert vars(nn.ModuleDict({"child": layer}))[private.SUBMODULES] == {"child": layer}
    assert vars(layer)[private.PARAMETERS] == {"weight": layer.weight, "bias": None}


def filled_containers(module):
    return {name for name, value in vars(module).items() if isinstance(value, (dict, set, list)) and value}


def test_backward_hooks_are_kept_only_under_these_keys():
    module = nn.Identity()
    module.register_full_backward_hook(print)
    module.register_full_backward_pre_hook(print)
    assert filled_containers(module) == set(private.BACKWARD_HOOKS)


def test_forward_hooks_buffers_and_children_are_kept_only_under_these_keys():
    module = nn.Sequential(nn.Identity())
    module.register_forward_hook(print, with_kwargs=True)
    module.register_buffer("table", torch.ones(1))
    assert filled_containers(module) == set(private.CHANGED_BY_A_PASS)


def test_compiling_a_module_in_place_sets_only_this_key():
    module = nn.Identity()
    before = set(vars(module))
    module.compile(backend="eager")
    assert set(vars(module)) - before == {private.COMPILED_CALL}


def test_a_compiled_module_holds_the_original():
    module = nn.Linear(2, 2)
    assert dict(torch.compile(module, backend="eager").named_children()) == {private.UNCOMPILED_MODULE: module}


class Doubling(nn.Module):
    def forward(self, x):
        return 2 * x


@pytest.mark.parametrize("module_class", [Doubling, nn.ReLU])
def test_a_compiled_function_holds_the_original(module_class):
    forward = module_class().forward
    compiled = torch.compile(forward, backend="eager")
    assert compiled is not forward
    assert private.uncompiled(compiled) is forward
    assert private.uncompiled(forward) is forward


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize("has_bias", [True, False])
def test_onednn_multiplies_with_weights_in_either_layout(has_bias):
    assert private.has_onednn_linear()
    x, weight, bias = (torch.randn(size, device="cpu") for size in [(5, 4), (3, 4), (3,)])
    bias = bias if has_bias else None
    for layout in (weight, weight.T.contiguous().T):
        torch.testing.assert_close(private.onednn_linear(x, layout, bias), functional.linear(x, weight, bias))


def test_a_tensor_counts_the_changes_that_are_made_in_place():
    weight = nn.Parameter(torch.ones(2))
    before = private.version_of(weight)
    weight.sum().backward()
    assert private.version_of(weight) == before
    torch.optim.SGD([weight], lr=0.1).step()
    assert private.version_of(weight) > before
