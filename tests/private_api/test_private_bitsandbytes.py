"""The private names of bitsandbytes still mean what we take them to mean."""

import contextlib
import weakref

import pytest
import torch
from bitsandbytes import functional
from bitsandbytes.nn import Linear4bit, Linear8bitLt

from hf_contrastive.private_api import bitsandbytes as private

pytestmark = pytest.mark.filterwarnings("ignore:MatMul8bitLt")


@pytest.fixture(autouse=True)
def on_the_cpu():
    with torch.device("cpu"):
        yield


def four_bit(**settings):
    torch.manual_seed(0)
    return Linear4bit(128, 64, quant_type="nf4", **settings).to("cpu").eval()


def eight_bit():
    torch.manual_seed(0)
    return Linear8bitLt(128, 64, has_fp16_weights=False).to("cpu").eval()


def after_inference(layer, may_repack):
    assert private.MAY_REPACK in vars(layer)
    vars(layer)[private.MAY_REPACK] = may_repack
    # The layer repacks first. Only some processors can then multiply with the result.
    with torch.no_grad(), contextlib.suppress(RuntimeError, AssertionError):
        layer(torch.ones(2, 128))
    return layer


@pytest.mark.parametrize("may_repack", [True, False])
def test_one_key_decides_whether_inference_repacks_the_weights(may_repack):
    layer = four_bit()
    shape = layer.weight.shape
    after_inference(layer, may_repack)
    assert (layer.weight.shape != shape) == may_repack
    assert private.repacked_weight(layer) is (layer.weight if may_repack else None)


@pytest.mark.parametrize("nested_scales", [True, False])
def test_repacked_weights_unpack_to_what_they_were_and_stay_repacked(nested_scales):
    layer = four_bit(compress_statistics=nested_scales)
    expected = functional.dequantize_4bit(layer.weight.data, layer.weight.quant_state)
    weight = private.unpacked(after_inference(layer, may_repack=True).weight)
    restored = functional.dequantize_4bit(weight.data, weight.quant_state)
    torch.testing.assert_close(restored, expected, atol=0, rtol=2**-8)  # repacking rounds the scales to bfloat16
    assert private.repacked_weight(layer) is layer.weight


def test_eight_bit_layers_are_told_from_others():
    assert list(map(private.is_eight_bit, [eight_bit(), four_bit(), torch.nn.Linear(2, 2)])) == [True, False, False]


@pytest.mark.parametrize("is_training", [True, False])  # on a CPU, each has an autograd node of its own
def test_an_eight_bit_layer_lets_go_of_its_input_and_gives_the_same_gradient(is_training):
    def backward(layer):
        leaf = torch.ones(2, 128, dtype=torch.float16, requires_grad=True)
        hidden = 2 * leaf
        output, reference = layer.train(is_training)(hidden), weakref.ref(hidden)
        del hidden
        is_kept = reference() is not None
        return is_kept, torch.autograd.grad(output.sum(), leaf)[0]

    hooked = eight_bit()
    hooked.register_forward_hook(private.drop_saved_input)
    (was_kept, expected), (is_kept, gradient) = backward(eight_bit()), backward(hooked)
    assert (was_kept, is_kept) == (True, False)
    assert torch.equal(gradient, expected)


@pytest.mark.parametrize("make", [four_bit, eight_bit])
def test_the_scales_are_found_before_and_after_a_pass(make):
    layer, x = make(), torch.ones(2, 128, requires_grad=True)
    assert list(private.scales_of(layer))
    before = layer(x)
    for scale in {id(scale): scale for scale in private.scales_of(layer)}.values():
        scale.zero_()
    assert not torch.equal(layer(x), before)
    assert not list(private.scales_of(torch.nn.Linear(2, 2)))
