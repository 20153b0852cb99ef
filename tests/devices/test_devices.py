"""Every head and method on a second device. Each test runs in the one process that has the stand-in."""

import copy
import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import invariants
import kinds
import pytest
import stand_in
import tiny
import torch
import torchgen
import transformers
import yaml

from hf_contrastive import explain_corpus, faithfulness, load_explanations, register_rule
from hf_contrastive.lrp.differentiable import relevance
from hf_contrastive.options import METHOD_NAMES

FAMILIES = [(family, "classifier") for family in ("bert", "deberta-v2", "modernbert", "bart")]
FAMILIES += [(family, "causal") for family in ("gpt2", "llama", "gemma3_text", "mixtral", "mamba2", "qwen3_next")]
FAMILIES += [("t5", "seq2seq"), ("funnel", "classifier"), ("apertus", "causal")]


@pytest.fixture(scope="module")
def with_device():
    """Calls a function of this file with the device as its first argument."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda function, *arguments: process.submit(_called, function, *arguments).result()


@functools.cache
def _device():
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    return stand_in.install()


def _called(function, *arguments):
    device = _device()
    with stand_in.Factories():
        return function(device, *arguments)


def on_both(device, family, kind, **settings):
    built = tiny.model(family, kind, **settings)
    return [tiny.explainer(family, kind, "bytes", built=x) for x in (copy.deepcopy(built).to(device), built)]


def mixes_devices(device):
    return torch.ones(2, device=device) + torch.ones(2)


def makes_float64(device):
    return torch.ones(2, device=device).double()


def nodes_and_syncs(device):
    x = torch.tensor([[1.0, -2.0]], device=device, requires_grad=True)
    nodes = [torch.nn.functional.linear(x, x.detach()).grad_fn, torch.max_pool2d(x[None], 1).grad_fn]
    stand_in.syncs.clear()
    (x.sum().item(), x.tolist(), x.cpu(), x.nonzero(), x[x > 0], bool(x.any()), x.relu(), x[[0]])
    return [node.name() for node in nodes], stand_in.syncs.total()


def test_the_stand_in_is_as_strict_as_it_says(with_device):
    with pytest.raises(RuntimeError, match="two devices"):
        with_device(mixes_devices)
    with pytest.raises(TypeError, match="no float64"):
        with_device(makes_float64)
    assert with_device(nodes_and_syncs) == (["LinearBackward0", "MaxPool2DBackward0"], 6)


def test_it_has_a_kernel_for_each_operation_that_cuda_or_mps_records_under_another_name():
    """Those are the operations that a CPU builds from others, and that also have a derivative of their own."""
    folder = Path(torchgen.__file__).with_name("packaged")
    operations, derivatives = (
        yaml.load((folder / name).read_text(encoding="utf-8"), yaml.CSafeLoader)
        for name in ("ATen/native/native_functions.yaml", "autograd/derivatives.yaml")
    )
    differentiable, renamed = {entry["name"].partition("(")[0] for entry in derivatives}, set()
    for operation in operations:
        backends = {name for names in operation.get("dispatch", ()) for name in names.split(", ")}
        if "CompositeImplicitAutograd" in backends and backends & {"CUDA", "MPS", "XPU"}:
            renamed.add(operation["func"].partition("(")[0])
    assert {"linear"} <= renamed & differentiable <= set(stand_in.OWN_KERNELS)


def family_agrees(device, family, kind):
    pair = on_both(device, family, kind, **({"pooling_type": "max"} if family == "funnel" else {}))
    for method in ("lrp", "attnlrp"):
        invariants.assert_same_scores(*(x(invariants.TEXTS[::2], method=method) for x in pair), 1e-3)


@pytest.mark.parametrize(("family", "kind"), FAMILIES)
def test_lrp_gives_the_cpus_scores(with_device, family, kind):
    with_device(family_agrees, family, kind)


def head_agrees(device, kind):
    family = {"causal": "llama", "whole": "llama", "seq2seq": "t5"}.get(kind, "bert")
    settings = {"num_hidden_layers": 1} if family != "t5" else {}
    pair = on_both(device, family, "causal" if kind == "whole" else kind, **settings)
    for explain in pair if kind == "masked" else ():
        explain.tokenizer = tiny.tokenizer(mask_token="<mask>")
    inputs = [kinds.given(kind, text) if kind in kinds.KINDS else {"text": text} for text in kinds.TEXTS[::2]]
    options = {"steps": 2, "samples": 2, "unit": "sentence"}
    options |= {"documents": ["A dog runs. Wow!"], "max_new_tokens": 2} if kind == "whole" else {}
    options |= {"labels": ["a dog", "a fine film"]} if kind == "seq2seq" else {}
    for method in METHOD_NAMES:
        results = [explain(inputs, method=method, **options) for explain in pair]
        for pair_of_results in zip(*results, strict=True):
            scores, expected = (result["token_scores"]["target"] for result in pair_of_results)
            assert scores == pytest.approx(expected, rel=1e-3, abs=1e-3)
    measured, expected = (faithfulness(x, results[1], **options)["comprehensiveness"] for x in pair)
    assert measured == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore:The model's own answer")
@pytest.mark.parametrize("kind", ["classifier", "causal", "whole", "seq2seq", *kinds.KINDS])
def test_every_head_and_method_keeps_its_tensors_on_the_right_device(with_device, kind):
    with_device(head_agrees, kind)


def corpus_and_training_agree(device, folder):
    pair, gradients = on_both(device, "bert", "classifier"), []
    explain_corpus(invariants.TEXTS, folder / "out.parquet", pair[0], progress=False)
    invariants.assert_same_scores(list(load_explanations(folder / "out.parquet")), pair[1](invariants.TEXTS), 1e-3)
    for explain in pair:
        rows = explain.preprocess(invariants.TEXTS[0]).question.rows
        relevance(
            explain.model, lambda batch: batch.logits(), rows, lambda logits: logits[:, 0]
        ).square().sum().backward()
        gradients.append(explain.model.bert.encoder.layer[0].intermediate.dense.weight.grad.flatten())
    invariants.assert_close(*gradients, 1e-3)


def test_a_corpus_run_and_a_loss_on_the_scores(with_device, tmp_path):
    with_device(corpus_and_training_agree, tmp_path)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.linspace(0.5, 2, 48))

    def forward(self, x):
        return torch.nn.functional.softplus(x * self.scale)


def activation_with_weights_agrees(device):
    register_rule(Scaled)
    pair = on_both(device, "bert", "classifier")
    for explain in pair:
        explain.model.bert.encoder.layer[0].intermediate.intermediate_act_fn = Scaled().to(explain.model.device)
    invariants.assert_same_scores(*(explain(invariants.TEXTS) for explain in pair), 1e-3)


def test_an_activation_whose_weights_are_on_the_device(with_device):
    with_device(activation_with_weights_agrees)


def count_syncs(device, family, kind, options):
    counts = []
    for layers, texts in ((2, 1), (6, 1), (2, 8)):
        explain = tiny.explainer(family, kind, built=tiny.model(family, kind, num_hidden_layers=layers).to(device))
        explain("Wow")
        stand_in.syncs.clear()
        explain(["A dull film."] * texts, **options)
        counts.append(stand_in.syncs.total())
    return counts


@pytest.mark.parametrize("options", [{}, {"recompute": True}, {"method": "attnlrp"}], ids=str)
@pytest.mark.parametrize(("family", "kind"), [("llama", "causal"), ("gpt2", "causal"), ("roberta", "classifier")])
def test_the_host_waits_no_more_often_for_a_deeper_model_or_a_larger_batch(with_device, family, kind, options):
    shallow, deep, many = with_device(count_syncs, family, kind, options)
    assert 0 < shallow == deep == many <= 8
