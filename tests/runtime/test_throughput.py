"""What keeps a device fed, counted and never timed."""

import copy
import gc
import itertools

import invariants
import kinds
import pytest
import tiny
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from hf_contrastive import AttributionPipeline, InputError, explain_corpus, faithfulness, load_explanations
from hf_contrastive.backends.torch_model.runner import Runner
from hf_contrastive.explainer import streams
from hf_contrastive.runtime import batching, memory, overlap, shadow

TEXTS = [f"{text} {number}" for number in range(200) for text in invariants.TEXTS]


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: (calls.append(a), original(*a, **k))[1])
    return calls


class Operations(TorchDispatchMode):
    """Follows the tensors that would be on the model's device, and counts what is done with them."""

    def __init__(self, model):
        super().__init__()
        self.kept = [*model.parameters(), *model.buffers()]
        self.there = {tensor.untyped_storage().data_ptr() for tensor in self.kept}
        self.count = 0

    def holds(self, value):
        return isinstance(value, torch.Tensor) and value.untyped_storage().data_ptr() in self.there

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if any(map(self.holds, torch.utils._pytree.tree_leaves((args, kwargs)))):
            made = [x for x in torch.utils._pytree.tree_leaves(result) if isinstance(x, torch.Tensor) and x.numel()]
            self.kept += made
            self.there.update(tensor.untyped_storage().data_ptr() for tensor in made)
            self.count += 1
        return result


@pytest.mark.parametrize("kind", ["classifier", "causal", "seq2seq", *kinds.KINDS])
def test_device_and_host_meet_a_fixed_number_of_times_a_batch(kind, monkeypatch):
    """Any transfer is an operation on a tensor of the device. There are as many of those for 24 texts as for 3."""
    explain = tiny.explainer({"causal": "llama", "seq2seq": "t5"}.get(kind, "bert"), kind, "bytes", batch_size=64)
    rows = [kinds.given(kind, text) if kind in kinds.KINDS else {"text": text} for text in kinds.TEXTS]
    rows = [row | {"choices": row["choices"][:2], "target": 1} if "choices" in row else row for row in rows]
    explain(rows)
    monkeypatch.setattr("hf_contrastive.lrp.recording.SHORT_CUTS", {})  # which only a CPU takes
    counts, to_list = [], torch.Tensor.tolist
    for copies in (1, 8):
        with Operations(explain.model) as operations, monkeypatch.context() as patch:

            def listed(tensor):
                operations.count += operations.holds(tensor)
                return to_list(tensor)

            def fetched(tensor):
                return torch.tensor(listed(tensor), dtype=tensor.dtype, device="cpu")

            patch.setattr(torch.Tensor, "tolist", listed)
            patch.setattr(torch.Tensor, "cpu", fetched)
            explain(rows * copies)
        counts.append(operations.count)
    assert counts[0] == counts[1] > 50


def test_the_module_tree_is_copied_once_a_call(monkeypatch, tmp_path):
    explain, copies = tiny.explainer(), counted(monkeypatch, shadow, "_copied")
    found = explain(TEXTS, batch_size=16)
    explain(TEXTS[0], method="integrated_gradients", steps=4, batch_size=2)
    faithfulness(explain, found[:20])
    explain_corpus(TEXTS, tmp_path / "out.parquet", explain, batch_size=16, progress=False)
    assert len(copies) == 4


def test_a_model_that_changes_itself_starts_each_pass_anew():
    def wear(module, args, output):
        module.passes = getattr(module, "passes", 0) + 1
        return output * module.passes

    explain = tiny.explainer()
    expected = explain(invariants.TEXTS)
    explain.model.classifier.register_forward_hook(wear)
    invariants.assert_same_scores(explain(invariants.TEXTS, batch_size=1), expected)


def test_texts_are_tokenised_a_window_at_a_time(monkeypatch):
    explain = tiny.explainer()
    calls = counted(monkeypatch, type(explain.tokenizer), "__call__")
    explain(TEXTS)
    assert [len(texts) for _, texts in calls] == [256, 256, 88]


@pytest.mark.parametrize("method", ["erasure", "shapley", "lime"])
def test_deleting_methods_and_faithfulness_batch_across_texts(method, monkeypatch):
    explain = tiny.explainer(method=method, samples=8, batch_size=512)
    texts = [f"Wow {number}" for number in range(16)]
    explain(invariants.TEXTS)
    passes = counted(monkeypatch, Runner, "_pass")
    faithfulness(explain, explain(texts))
    assert len(passes) <= 5


def test_the_token_budget_follows_the_free_memory(monkeypatch):
    with torch.device("meta"):
        built = tiny.AUTO["causal"].from_config(tiny.config("llama", hidden_size=4096, num_hidden_layers=32))
    monkeypatch.setattr(type(built), "device", torch.device("cuda"))
    budgets = []
    for gigabytes in (0, 8, 80, 8000):
        monkeypatch.setattr(memory, "free_bytes", lambda device, size=gigabytes: size * 2**30)
        budgets.append(batching.token_budget(built))
    assert budgets == [1, 512, 5120, batching.ACCELERATOR_TOKEN_BUDGET]


def test_a_window_of_long_inputs_ends_early():
    rows = itertools.repeat({"text": "a" * 400_000, "documents": [{"text": "b" * 100_000}]})
    assert len(next(streams.windows(rows, 256, streams.characters_in))) == 4


@pytest.fixture
def slow_device(monkeypatch):
    """A device that is always at work, and a record of what the host did, and whether inside a pass."""
    monkeypatch.setattr(overlap, "is_async_device", lambda device: True)
    monkeypatch.setattr(overlap, "is_busy", lambda device: True)
    log, inside, run = [], [], Runner._pass

    def watched(*arguments):
        inside.append(True)
        try:
            return run(*arguments)
        finally:
            inside.pop()

    monkeypatch.setattr(Runner, "_pass", watched)
    for name in ("jobs", "postprocess"):
        step = getattr(AttributionPipeline, name)
        logged = lambda *a, name=name, step=step: (log.append((name, bool(inside))), step(*a))[1]  # noqa: E731
        monkeypatch.setattr(AttributionPipeline, name, logged)
    return log


@pytest.fixture(scope="module")
def expected():
    return tiny.explainer()(TEXTS)


def test_the_host_prepares_and_finishes_while_the_device_works(expected, slow_device):
    invariants.assert_same_scores(tiny.explainer()(TEXTS, recompute=True), expected)
    assert slow_device.count(("postprocess", True)) == 512  # all but the last window
    assert slow_device.count(("jobs", False)) == 256 // streams.CHORE  # only the first


def test_a_corpus_is_saved_while_the_device_works(expected, slow_device, tmp_path):
    explain_corpus(TEXTS, tmp_path / "out.parquet", tiny.explainer(), batch_size=16, progress=False)
    invariants.assert_same_scores(list(load_explanations(tmp_path / "out.parquet")), expected)
    assert slow_device.count(("postprocess", True)) > 500


def test_the_results_before_a_faulty_window_are_still_given(slow_device):
    found = tiny.explainer()(iter([*TEXTS, ""]))
    assert len(list(itertools.islice(found, 512))) == 512
    with pytest.raises(InputError, match="Input 600"):
        next(found)


def test_a_default_device_does_not_reach_our_own_tensors():
    explain = tiny.explainer(method="shapley")
    expected = explain("Wow dog")
    with torch.device("meta"):
        assert explain("Wow dog") == expected


@pytest.mark.parametrize(("family", "kind"), [("roberta", "classifier"), ("llama", "causal"), ("t5", "seq2seq")])
@pytest.mark.parametrize("method", ["lrp", "attnlrp", "gradient_norm", "erasure"])
def test_the_devices_scores_are_the_cpus(family, kind, method):
    """With `pytest --device`. On a CPU it still shows that half precision stays close."""
    built, options = tiny.model(family, kind), {"method": method, **invariants.CONTRAST[kind]}
    on_cpu = tiny.explainer(family, kind, built=copy.deepcopy(built).cpu())(invariants.TEXTS, **options)
    invariants.assert_same_scores(tiny.explainer(family, kind, built=built)(invariants.TEXTS, **options), on_cpu, 1e-3)
    for dtype in (torch.float16, torch.bfloat16):
        halved = tiny.explainer(family, kind, built=copy.deepcopy(built).to(dtype))(invariants.TEXTS, **options)
        for pair in zip(halved, on_cpu, strict=True):
            assert torch.cosine_similarity(*(torch.tensor(e["scores"]["contrastive"]) for e in pair), dim=0) > 0.97


@pytest.mark.parametrize("is_on", [True, False])
def test_the_garbage_collector_is_left_as_it_was(is_on):
    explain = tiny.explainer()
    (gc.enable if is_on else gc.disable)()
    try:
        explain(["Wow", "A dog"])
        with pytest.raises(InputError):
            explain(["Wow", ""])
        assert gc.isenabled() == is_on
    finally:
        gc.enable()
