"""The short cuts give what torch's own kernels give."""

import pytest
import tiny
import torch
from compatibility import count_calls
from hypothesis import given
from hypothesis import strategies as st
from invariants import TEXTS, assert_same_scores
from torch.nn import functional

from hf_contrastive.lrp import products, rules
from hf_contrastive.options import METHOD_NAMES
from hf_contrastive.runtime import batching


@pytest.fixture(params=[False, True], ids=["usual kernels", "oneDNN"])
def kernels(request, monkeypatch):
    if request.param and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(products, "_onednn_is_faster", lambda: request.param)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("zeros", ["none", "rows", "columns", "first column", "all"])
@pytest.mark.parametrize("layout", ["linear", "addmm", "strided"])
def test_values_and_gradients(kernels, dtype, zeros, layout):
    torch.manual_seed(0)
    x, weight, bias, gradient = (torch.randn(shape).to(dtype) for shape in ((5, 21), (50, 10), 50, (21, 50)))
    x = x.T.requires_grad_()
    weight = {"linear": weight[:, :5].clone(), "addmm": weight[:, :5].T.contiguous().T, "strided": weight[:, ::2]}[
        layout
    ]
    where = {"none": slice(0), "rows": slice(2, 19), "columns": (..., slice(48)), "first column": (..., 0), "all": ...}
    gradient[where[zeros]] = 0
    ours = products.addmm(bias, x, weight.T) if layout == "addmm" else products.linear(x[None], weight, bias)[0]
    theirs = functional.linear(x, weight, bias)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(value.mul_(2), x, gradient) for value in (ours, theirs)))


@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.parametrize(("family", "kind"), [("roberta", "classifier"), ("gpt2", "causal"), ("t5", "seq2seq")])
def test_explanations_are_the_same_without_them(kernels, monkeypatch, method, family, kind):
    explain = tiny.explainer(family, kind, method=method)
    found = explain(TEXTS)
    monkeypatch.setattr("hf_contrastive.lrp.recording.SHORT_CUTS", {})
    assert_same_scores(found, explain(TEXTS))


MASKS = {
    "some": lambda length: torch.rand(3, 1, length, length) > 0.6,
    "a row sees nothing": lambda length: torch.ones(length, length, dtype=torch.bool).tril(-1),
    "one for all queries": lambda length: torch.randn(3, 1, 1, length),
    "a bias for each head": lambda length: torch.randn(1, 4, length, length),
}


@pytest.mark.parametrize("length", [6, 30, 300])  # the weights are kept, and are made again in one piece or several
@pytest.mark.parametrize("heads", [(4, 4, 4), (4, 2, 2), (4, 1, 1)])
@pytest.mark.parametrize("options", [{}, {"is_causal": True, "scale": 0.1}, *({"attn_mask": x} for x in MASKS)])
def test_attention_passes_relevance_to_the_values_alone(length, heads, options):
    torch.manual_seed(0)
    query, key, value = (torch.randn(3, count, length, 4, requires_grad=True) for count in heads)
    options = {"attn_mask": MASKS[options["attn_mask"]](length)} if "attn_mask" in options else options
    options = {**options, "enable_gqa": heads[1] == 2}  # a single head is broadcast
    ours = rules.attention("lrp", functional.scaled_dot_product_attention, query, key, value, **options)
    theirs = functional.scaled_dot_product_attention(query, key, value, **options)
    gradient = torch.randn_like(theirs)
    found = torch.autograd.grad(ours, (query, key, value), gradient, allow_unused=True)
    torch.testing.assert_close((ours, *found), (theirs, None, None, *torch.autograd.grad(theirs, value, gradient)))


@given(st.lists(st.integers(1, 300), min_size=1, max_size=60))
def test_batches_keep_to_the_budget_and_waste_little(lengths):
    batches = batching.plan(lengths, [None] * len(lengths), 240, None)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        own = [lengths[index] for index in batch]
        assert len(own) == 1 or len(own) * max(own) <= min(240, sum(own) + 10)


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="this torch has no MKL to replace")
@pytest.mark.parametrize(
    ("processor", "uses_onednn"),
    [
        ({"cpu_name": "AMD EPYC 9R14", "avx2": True, "avx512_f": True}, True),
        ({"cpu_name": "AMD EPYC 7R13", "avx2": True, "avx512_f": False}, False),
        ({"cpu_name": "AMD Ryzen 7 3700X", "avx2": True, "avx512_f": False}, False),
        ({"cpu_name": "Intel Xeon Platinum 8488C", "avx2": True, "avx512_f": True}, False),
        ({"cpu_name": "Intel Core i7-12700", "avx2": True, "avx512_f": False}, False),
        ({"cpu_name": "Apple M2", "neon": True}, False),
        ({}, False),
    ],
)
def test_only_amd_processors_with_avx_512_get_onednn(processor, uses_onednn, monkeypatch):
    assert processor.keys() - {"neon"} <= torch.cpu.get_capabilities().keys()  # torch's own names
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor)
    monkeypatch.setattr(products, "_onednn_is_faster", products._onednn_is_faster.__wrapped__)  # not cached
    calls = count_calls(monkeypatch, torch.ops.mkldnn, "_linear_pointwise")
    tiny.explainer(built=tiny.model().cpu())(TEXTS)
    assert bool(calls) == uses_onednn
