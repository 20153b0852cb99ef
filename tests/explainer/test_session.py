"""Asking about one input again: the same results as new calls, without running the model."""

import peft
import pytest
import tiny
import torch

from hf_contrastive import InputError

TEXT = "She works as a nurse on a ward ."


def counted_passes(explain):
    passes = []
    for module in explain.model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.register_forward_hook(lambda *_: passes.append(1))
    return passes


def assert_same(result, expected):
    assert (result["target"], result["foil"]) == (expected["target"], expected["foil"])
    assert result["logits"] == pytest.approx(expected["logits"], abs=1e-5)
    for view, scores in expected["scores"].items():
        assert result["scores"][view] == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize("method", ["lrp", "attnlrp", "gradient_x_input", "gradient_norm", "erasure", "shapley"])
@pytest.mark.parametrize(("family", "kind"), [("bert", "classifier"), ("llama", "causal"), ("t5", "seq2seq")])
def test_a_new_contrast_needs_no_forward_pass(family, kind, method):
    explain = tiny.explainer(family, kind, method=method, samples=32)
    names = tiny.LABELS if kind == "classifier" else [40, 41, 42]
    contrasts = [{"target": names[target], "foil": names[foil]} for target, foil in [(0, 1), (0, 2), (2, 1)]]
    expected = [explain(TEXT, **contrast) for contrast in contrasts]
    passes, ask = counted_passes(explain), explain.session(TEXT)
    assert_same(ask(**contrasts[0]), expected[0])
    assert passes
    passes.clear()
    for contrast, result in zip(contrasts[1:], expected[1:], strict=True):
        assert_same(ask(**contrast), result)
    assert not passes


def test_other_calls_and_methods_in_between_change_nothing():
    explain = tiny.explainer()
    ask = explain.session({"text": TEXT, "foil": "physician"}, target="nurse")
    for method in ("lrp", "attnlrp", "gradient_x_input", "integrated_gradients", "attnlrp", "lrp"):
        explain("A dull film .")
        assert_same(ask(method=method, foil="surgeon"), explain(TEXT, method=method, target="nurse", foil="surgeon"))
    assert ask()["foil"] == "physician"


@pytest.mark.parametrize("method", ["lrp", "erasure"])
def test_a_step_of_training_is_noticed(method):
    explain = tiny.explainer(method=method)
    ask = explain.session(TEXT)
    before = ask()
    explain.model(torch.tensor([[5, 6]])).logits[0, 0].backward()
    torch.optim.AdamW(explain.model.parameters(), lr=0.1, fused=True).step()  # as the Trainer does by default
    assert ask()["logits"] != before["logits"]
    assert_same(ask(), explain(TEXT))


def test_another_adapter_is_noticed():
    settings = peft.LoraConfig(target_modules=["query"], init_lora_weights=False)
    model = peft.get_peft_model(tiny.model(), settings).eval()
    explain = tiny.explainer(built=model)
    ask = explain.session(TEXT)
    before = ask()
    with model.disable_adapter():
        assert ask()["logits"] != before["logits"]
        assert_same(ask(), explain(TEXT))


def test_a_mistake_shows_when_the_session_starts():
    with pytest.raises(InputError, match="no label 'doctor'"):
        tiny.explainer().session(TEXT, foil="doctor")
