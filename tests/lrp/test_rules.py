"""Each rule against its published formula, the audit, and rules that users register."""

import invariants
import pytest
import tiny
import torch
from torch import nn
from torch.nn import functional
from transformers.activations import ACT2FN

from hf_contrastive import InputError, MissingRuleError, register_rule
from hf_contrastive.lrp import rulebook
from hf_contrastive.lrp.audit import unruled_operation
from hf_contrastive.lrp.graph import walk

BOTH = pytest.mark.parametrize("method", ["lrp", "attnlrp"])


@pytest.fixture(autouse=True)
def own_rulebook(monkeypatch):
    monkeypatch.setattr(rulebook, "FUNCTION_RULES", dict(rulebook.FUNCTION_RULES))
    monkeypatch.setattr(rulebook, "MODULE_RULES", dict(rulebook.MODULE_RULES))


def random(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def under_rules(function, method, *inputs):
    """The gradients of a random projection of the output. Asserts that the value is plain and the audit content."""
    plain = function(*(x.clone() for x in inputs))
    leaves = [x.clone().requires_grad_() for x in inputs]
    with rulebook.Relevance(function if isinstance(function, nn.Module) else nn.Module(), method):
        value = function(*(leaf.clone() for leaf in leaves))
    torch.testing.assert_close(value, plain)
    assert unruled_operation(walk([value.grad_fn])) is None
    weights = random(*value.shape, seed=9)
    return weights, torch.autograd.grad(value, leaves, weights, materialize_grads=True)


@BOTH
@pytest.mark.parametrize("name", sorted(set(ACT2FN) - {"xielu", "prelu"}))
def test_activation_modules_have_the_slope_of_their_secant(name, method):
    x = random(3, 7)
    slope = (ACT2FN[name](x) - ACT2FN[name](torch.zeros_like(x))) / x
    weights, (gradient,) = under_rules(ACT2FN[name], method, x)
    torch.testing.assert_close(gradient, weights * slope)


@BOTH
@pytest.mark.parametrize(
    "function",
    [
        torch.tanh,
        lambda x: functional.gelu(x, approximate="tanh"),
        lambda x: functional.silu(x, inplace=True),
        lambda x: x.tanh_(),
        lambda x: x.clamp(-0.5, 0.5),
        lambda x: 30 * torch.tanh(x / 30),
        lambda x: x * torch.sigmoid(1.7 * x),
        lambda x: 0.5 * x * (1 + torch.tanh(0.8 * (x + 0.04 * x**3))),
        lambda x: x * 0.5 * (1 + torch.erf(x / 1.4)),
    ],
)
def test_activation_functions_however_they_are_written(function, method):
    x = random(3, 7)
    weights, (gradient,) = under_rules(function, method, x)
    torch.testing.assert_close(gradient, weights * function(x.clone()) / x)


@pytest.mark.parametrize(("function", "limit"), [(functional.gelu, 0.5), (torch.tanh, 1.0), (torch.sigmoid, 0.25)])
def test_the_slope_at_zero_is_the_limit(function, limit):
    weights, (gradient,) = under_rules(function, "lrp", torch.tensor([0.0, -1e-6, 1e-6], dtype=torch.float64))
    torch.testing.assert_close(gradient, weights * limit, atol=1e-5, rtol=0)


def written_layer_norm(x, weight):
    centred = x - x.mean(-1, keepdim=True)
    return centred / torch.sqrt((centred * centred).mean(-1, keepdim=True) + 1e-5) * weight


@BOTH
@pytest.mark.parametrize(
    ("norm", "centres"),
    [
        (lambda x, weight: functional.layer_norm(x, (7,), weight, weight, 1e-5), True),
        (written_layer_norm, True),
        (lambda x, weight: functional.rms_norm(x, (7,), weight, 1e-5), False),
        (lambda x, weight: weight * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5), False),
        (lambda x, weight: weight * x.mul_(torch.pow(x.pow(2).mean(-1, keepdim=True) + 1e-5, -0.5)), False),
    ],
)
def test_norms_hold_the_scale_constant_but_not_the_mean(norm, centres, method):
    x, weight = random(3, 7) + 1, random(7, seed=1)
    centring = torch.eye(7, dtype=torch.float64) - centres / 7
    scale = ((x @ centring).square().mean(-1, keepdim=True) + 1e-5).rsqrt()
    weights, (gradient,) = under_rules(lambda x: norm(x, weight), method, x)
    torch.testing.assert_close(gradient, (weights * weight * scale) @ centring)


@pytest.mark.parametrize(("method", "gate_share"), [("lrp", 0.0), ("attnlrp", 0.5)])
@pytest.mark.parametrize("product", [lambda a, b: functional.silu(a) * b, lambda a, b: b.mul_(functional.silu(a))])
def test_gated_product(product, method, gate_share):
    a, b = random(3, 7), random(3, 7, seed=1)
    weights, (to_a, to_b) = under_rules(product, method, a, b)
    relevance = weights * functional.silu(a) * b
    torch.testing.assert_close(a * to_a, gate_share * relevance)
    torch.testing.assert_close(b * to_b, (1 - gate_share) * relevance)


@pytest.mark.parametrize(("method", "shares"), [("lrp", (0, 0, 1)), ("attnlrp", (1 / 4, 1 / 4, 1 / 2))])
@pytest.mark.parametrize(
    "attend",
    [
        functional.scaled_dot_product_attention,
        lambda q, k, v: (q @ k.mT / 2).softmax(-1) @ v,
        lambda q, k, v: torch.einsum("bqk,bkd->bqd", torch.baddbmm(q.new_zeros(1), q, k.mT, alpha=0.5).softmax(-1), v),
    ],
)
def test_attention(attend, method, shares):
    inputs = [random(2, 5, 4, seed=seed) for seed in range(3)]
    weights, found = under_rules(attend, method, *inputs)
    leaves = [x.requires_grad_() for x in inputs]
    plain = torch.autograd.grad(functional.scaled_dot_product_attention(*leaves), leaves, weights)
    for gradient, share, expected in zip(found, shares, plain, strict=True):
        torch.testing.assert_close(gradient, share * expected)


class Wave(nn.Module):
    def forward(self, x):
        return x + torch.sin(x)


class Cube(nn.Module):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, gradient):
            return 3 * ctx.saved_tensors[0] ** 2 * gradient

    def forward(self, x):
        return self.Function.apply(x)


class HiddenInAView(nn.Module):
    def forward(self, x):
        x = x.clone()
        x[..., :5].sin_()
        return x


class Square(nn.Module):
    def forward(self, x):
        return x * x


class NotQuiteReLU(nn.ReLU):
    def forward(self, x):
        return torch.sin(x)


class UnderNoGrad(nn.Module):
    def forward(self, x):
        with torch.no_grad():
            half = x / 2
        return half + x


def with_activation(module):
    built = tiny.without_biases(tiny.model())
    built.bert.encoder.layer[0].intermediate.intermediate_act_fn = module
    return tiny.explainer(built=built)


@pytest.mark.parametrize(
    ("module", "operation"),
    [(Wave, "Sin"), (Cube, "Function"), (HiddenInAView, "sin_"), (Square, "Mul"), (NotQuiteReLU, "Sin")],
)
def test_an_unknown_operation_is_refused_until_it_has_a_rule(module, operation):
    explain, name = with_activation(module()), module.__name__
    with pytest.raises(MissingRuleError, match=rf'{operation} in {name} .*register_rule\({name}, "activation"\)'):
        explain("Wow")
    assert all(explain("Wow", method="gradient_x_input")["scores"]["target"])
    if module is not HiddenInAView:  # it is no one function of each element
        register_rule(module, "activation")
        invariants.check_conservation(explain, "classifier")


def test_a_rule_for_a_torch_function():
    register_rule(torch.sin)
    invariants.check_conservation(with_activation(Wave()), "classifier")


def test_a_rule_of_the_users_own():
    register_rule(Square, lambda method, operation, x: x * x.detach())
    invariants.check_conservation(with_activation(Square()), "classifier")


def test_a_models_own_no_grad_loses_no_relevance():
    invariants.check_conservation(with_activation(UnderNoGrad()), "classifier")


@pytest.mark.parametrize("arguments", [(Wave(),), (Cube.Function,), (lambda x: x,), (Wave, "identity")])
def test_a_rule_that_could_never_apply_is_refused(arguments):
    with pytest.raises(InputError):
        register_rule(*arguments)
