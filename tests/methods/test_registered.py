"""Shapley values and LIME against Captum's, and a head and a method that are added from outside."""

import json

import invariants
import numpy as np
import pytest
import tiny
import torch
import transformers
import upstream
from captum._utils.models.linear_model import SkLearnLinearRegression
from captum.attr import LimeBase, ShapleyValues

from hf_contrastive import (
    InputError,
    explain_corpus,
    faithfulness,
    load_explanations,
    register_head,
    register_method,
    study,
)
from hf_contrastive.cli import main
from hf_contrastive.heads.base import Head
from hf_contrastive.inputs.prepared import Contrast, PreparedInput
from hf_contrastive.methods import registry, shapley
from hf_contrastive.text.labels import Labels

WORDS = ["Wow", " zebra", " runs", "!", " film"]
CONTRAST = {"target": 0, "foil": 2}

pytestmark = pytest.mark.usefixtures("nothing_stays_registered")


def gap_of(explain):
    """What Captum explains: the plain model on the text without some words."""

    def gap(masks):
        texts = ["".join(word for word, kept in zip(WORDS, mask, strict=True) if kept) for mask in masks]
        logits = torch.stack([tiny.plain_logits(explain, text) for text in texts])
        return logits[:, 0] - logits[:, 2]

    return gap


def test_exact_shapley_values_equal_captums():
    explain = tiny.explainer()
    expected = ShapleyValues(gap_of(explain)).attribute(torch.ones(1, len(WORDS)))[0]
    invariants.assert_close(explain("".join(WORDS), method="shapley", **CONTRAST)["scores"]["contrastive"], expected)


def test_sampled_shapley_values_near_the_exact_ones_and_have_their_sum(monkeypatch):
    explain = tiny.explainer(method="shapley", views=["contrastive"])
    text = "She works as a nurse on a ward, not awful"
    exact = np.array(explain(text)["scores"]["contrastive"])
    monkeypatch.setattr(shapley, "EXACT_UNITS", 0)
    few, again, other, many = (
        np.array(explain(text, samples=samples, seed=seed)["scores"]["contrastive"])
        for samples, seed in [(2, 0), (2, 0), (2, 1), (100, 0)]
    )
    assert few.tolist() == again.tolist() != other.tolist()
    assert few.sum() == pytest.approx(exact.sum(), abs=1e-4)
    assert np.abs(many - exact).mean() < 0.3 * np.abs(few - exact).mean()


def test_lime_equals_captums_on_the_same_samples():
    explain, masks = tiny.explainer(), torch.rand(40, len(WORDS), generator=torch.Generator().manual_seed(3)) < 0.5
    masks[0] = True
    samples = iter(masks.float())

    def closeness(whole, perturbed, _):
        return torch.exp(-((1 - torch.cosine_similarity(whole, perturbed)) ** 2) / (2 * 0.25**2))

    lime = LimeBase(
        gap_of(explain), SkLearnLinearRegression(), closeness, lambda _: next(samples)[None], True, lambda x, _: x, None
    )
    expected = lime.attribute(torch.ones(1, len(WORDS)), n_samples=40)[0]
    found = explain("".join(WORDS), method="lime", samples=40, seed=3, **CONTRAST)
    invariants.assert_close(found["scores"]["contrastive"], expected, 1e-3)


def drop_one(probe):
    return probe.values(torch.ones(1, probe.units)) - probe.values(1 - torch.eye(probe.units))


def test_a_registered_method_in_a_call_a_corpus_run_and_a_study(tmp_path):
    register_method("drop_one", drop_one)
    explain = tiny.explainer(built=tiny.model(id2label=dict(enumerate(upstream.BIOS))))
    found = explain(invariants.TEXTS, method="drop_one", all_foils=True)
    invariants.assert_same_scores(found, explain(invariants.TEXTS, method="erasure"))
    assert explain_corpus(invariants.TEXTS, tmp_path / "out.parquet", explain, method="drop_one")["rows"] == 3

    def areas():
        rows = [{"text": text, "label": label} for label, text in upstream.BIOS.items()]
        records = study(explain, rows, tmp_path / "study", methods=["erasure", "drop_one"])["methods"]
        return {x["method"]: x["estimate"] for x in records if x["measure"] == "deletion area"}

    first = areas()
    assert first["drop_one"] == pytest.approx(first["erasure"], abs=1e-4)
    register_method("drop_one", lambda probe: -drop_one(probe))  # what was stored is not this function's
    assert areas()["drop_one"] < 0 < first["drop_one"]


def test_a_method_of_gradients_with_a_function_for_each_input():
    def scaled(probe):
        factor = probe.units
        return registry.Scores(tokens=probe.gradients(lambda e, g: factor * (e * g).sum(-1), rules="lrp"))

    register_method("scaled", scaled)
    explain = tiny.explainer()
    for found, plain in zip(explain(invariants.TEXTS, method="scaled"), explain(invariants.TEXTS), strict=True):
        invariants.assert_close(found["scores"]["foil"], np.array(plain["scores"]["foil"]) * len(plain["words"]))


def test_a_plugin_on_the_command_line(saved_model, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import hf_contrastive, torch\n"
        "hf_contrastive.register_method('ones', lambda probe: torch.ones(probe.units, len(probe.views)))\n"
    )
    command = ["explain", "Wow dog", "--model", saved_model, "--method", "ones", "--output", str(tmp_path / "e.json")]
    assert main(command) == 2
    assert main([*command, "--plugin", str(tmp_path / "mine.py")]) == 0
    assert json.loads((tmp_path / "e.json").read_text())["scores"]["target"] == [1, 1]


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("lrp", drop_one, "built-in"),
        ("../up", drop_one, "letters"),
        ("mine", None, "function of a probe"),
        ("mine", lambda probe: None, r"must return a tensor of \[units, views\], here \[2, 3\]"),
        ("mine", lambda probe: drop_one(probe).T, r"not \[3, 2\]"),
        ("mine", lambda probe: drop_one(probe) / 0, "NaN or infinite"),
        ("mine", lambda probe: probe.values(torch.ones(3)), r"shape \[n, 2\]"),
        ("mine", lambda probe: probe.values(torch.full((1, 2), 0.5)), "only 0 and 1"),
    ],
)
def test_mistakes_are_named(name, method, message):
    with pytest.raises(InputError, match=message):
        register_method(name, method)
        tiny.explainer()("Wow dog", method=name)


class Halves(Head):
    """Why is the first half of a bare encoder's features larger than the second, summed over all tokens?"""

    @classmethod
    def accepts(cls, model):
        return isinstance(model, transformers.BertModel)

    def question(self, example, given, options):
        row = self.row(self.encode(example, example.prompt(options.template)))
        return PreparedInput(example, (row,), Labels(None, None, None, {}))

    def choose(self, question, outputs):
        return Contrast("first", ((0,), (1,)), ("first", "second"))

    def details(self, question):
        return {"halves": [16, 16]}

    def output(self, batch):
        return (batch.call().last_hidden_state * batch.inputs["attention_mask"][..., None]).sum(1)

    def sides(self, asked, output):
        return output[[first for _, _, first in asked]].unflatten(1, (2, -1)).sum(-1)


def test_a_toy_head_with_a_toy_method(tmp_path):
    register_head(Halves)
    register_method("drop_one", drop_one)
    explain = tiny.explainer(built=tiny.without_biases(tiny.model("bert", "embeddings")))
    found = explain(invariants.TEXTS)
    states = explain.model(**explain.tokenizer(invariants.TEXTS[0], return_tensors="pt")).last_hidden_state
    assert sum(found[0]["token_scores"]["target"]) == pytest.approx(states[..., :16].sum().item(), abs=1e-3)
    assert faithfulness(explain, explain(invariants.TEXTS, method="drop_one"))["deletion_area"] > 0
    assert "first rather than second" in found[0].to_html()
    explain_corpus(invariants.TEXTS, tmp_path / "out.parquet", explain)
    assert next(load_explanations(tmp_path / "out.parquet"))["extra"] == {"halves": [16, 16]}


def test_a_heads_own_arithmetic_is_audited():
    register_head(type("Squares", (Halves,), {"sides": lambda *parts: Halves.sides(*parts) ** 2}))
    with pytest.raises(ValueError, match="no rule for the operation Pow on the output"):
        tiny.explainer("bert", "embeddings")("Wow")
