"""Zero-shot classification, and every foil at once."""

import numpy as np
import pytest
import tiny
import torch
import transformers
from invariants import TEXTS, assert_close, assert_same_scores

from hf_contrastive import InputError, TruncationWarning, explain_corpus, faithfulness, load_explanations
from hf_contrastive.options import METHOD_NAMES

NLI = {0: "contradiction", 1: "neutral", 2: "entailment"}
LABELS = ["a nurse", "zebra", "dull"]


def zero_shot(family="bert", edit=lambda built: built, **options):
    built = edit(tiny.model(family, id2label=NLI, label2id={name: i for i, name in NLI.items()}))
    return tiny.explainer(built=built, style="uncased" if family == "bert" else None, labels=LABELS, **options)


@pytest.mark.parametrize("family", ["bert", "bart"])
def test_probabilities_are_those_of_transformers_own_pipeline(family):
    explain = zero_shot(family)
    expected = transformers.pipeline("zero-shot-classification", explain.model, tokenizer=explain.tokenizer)(
        TEXTS, LABELS
    )
    for found, own in zip(explain(TEXTS), expected, strict=True):
        assert [found["prediction"], found["foil"]] == own["labels"][:2]
        assert list(found["probabilities"].values()) == pytest.approx(own["scores"][:2], abs=1e-4)


@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.parametrize("family", ["bert", "bart"])
def test_each_side_is_the_explanation_of_its_entailment(family, method):
    explain = zero_shot(family, method=method, hypothesis_template="She is {}!", steps=3, samples=4)
    for text, found in zip(TEXTS, explain(TEXTS, target="zebra", foil="a nurse"), strict=True):
        sides = {}
        for side in ("target", "foil"):
            given = {"text": text, "text_pair": f"She is {found[side]}!", "words": found["words"]}
            pair = explain(given, labels=list(NLI.values()), target=2)
            sides[side] = np.array(pair["scores"]["target"])
            assert_close(found["scores"][side], sides[side], 1e-3)
            assert found["logits"][side] == pytest.approx(pair["logits"]["target"], abs=1e-4)
        if method != "gradient_norm":
            assert_close(found["scores"]["contrastive"], sides["target"] - sides["foil"], 1e-3)


def test_the_norm_is_taken_of_the_difference():
    explain = zero_shot(method="gradient_norm")
    found, gradients = explain("A dog", target="zebra", foil="dull"), []
    for label in ("zebra", "dull"):
        seen = []
        with explain.model.bert.embeddings.register_forward_hook(lambda _, __, output, seen=seen: seen.append(output)):
            logits = explain.model(
                **explain.tokenizer("A dog", f"This example is {label}.", return_tensors="pt")
            ).logits
        gradients.append(torch.autograd.grad(logits[0, 2], seen[0])[0][0, :3])
    assert_close(found["token_scores"]["contrastive"][:3], (gradients[0] - gradients[1]).abs().sum(-1))


def test_relevance_is_conserved_and_integrals_are_complete():
    explain = zero_shot(edit=tiny.without_biases)
    found = explain(TEXTS[1])
    assert len(found["tokens"]) == len(found["token_words"]) == len(found["token_scores"]["contrastive"])
    gap = found["logits"]["target"] - found["logits"]["foil"]
    assert sum(found["token_scores"]["contrastive"]) == pytest.approx(gap, abs=1e-4)
    assert faithfulness(explain, [found])["deletion_area"] != 0
    found = explain(TEXTS[0], method="integrated_gradients")
    assert found["completeness_error"]["contrastive"] < 1e-3 * np.abs(found["scores"]["contrastive"]).sum()


def test_every_hypothesis_reads_as_much_of_a_long_text():
    explain = zero_shot()
    with pytest.warns(TruncationWarning):
        found = [explain("fine " * 200, target=label, foil="dull") for label in LABELS[:2]]
    assert found[0]["logits"]["foil"] == pytest.approx(found[1]["logits"]["foil"], abs=1e-5)
    assert_close(*([score for score in own["scores"]["foil"] if score is not None] for own in found))


def test_zero_shot_mistakes():
    with pytest.raises(InputError, match="text_pair"):
        zero_shot()({"text": "Wow", "text_pair": "Dull"})
    with pytest.raises(InputError, match="same tokens"):
        zero_shot()("Wow", labels=["Dog", "dog"])


@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.parametrize("make", [lambda: tiny.explainer(built=tiny.model(num_labels=4)), zero_shot])
def test_every_foil_equals_that_foil_alone(make, method):
    explain = make()
    for found in explain(TEXTS[::2], method=method, steps=3, all_foils=True, target=1):
        names = [own["foil"] for own in found["foils"]]
        assert (names[0], len({found["target"], *names})) == (
            found["foil"],
            len(explain.label_names(explain.options())),
        )
        for name in names:
            one, alone = found.against(name), explain(found["text"], method=method, steps=3, target=1, foil=name)
            for key in ("logits", "probabilities"):
                assert one[key] == pytest.approx(alone[key], abs=1e-4)
            for view, scores in alone["scores"].items():
                assert_close(one["scores"][view], scores, 1e-3)


def test_every_foil_takes_one_forward_pass():
    explain, calls = tiny.explainer(built=tiny.model(num_labels=5)), []
    explain.model.register_forward_hook(lambda *_: calls.append(1))
    assert (len(explain("Wow", all_foils=True)["foils"]), len(calls)) == (4, 1)
    with pytest.raises(InputError, match="for classifiers"):
        tiny.explainer("gpt2", "causal")("Wow", all_foils=True)


def test_a_reader_switches_between_the_foils_of_each_text(tmp_path, open_page):
    explain, options = (
        tiny.explainer(),
        {"all_foils": True, "target": "nurse", "method": "integrated_gradients", "steps": 2},
    )
    for name in ("out.parquet", "out.html"):
        explain_corpus(TEXTS, tmp_path / name, explain, **options)
    stored = list(load_explanations(tmp_path / "out.parquet"))
    other = stored[1].against(stored[1]["foils"][1]["foil"])
    assert_same_scores([other], [explain(TEXTS[1], **options).against(other["foil"])], 1e-3)
    page = open_page(tmp_path / "out.html")
    page.locator("article").nth(1).locator("label").nth(1).click()
    titles = [text.splitlines()[-1] for text in page.locator("dt:visible:has-text('rather')").all_inner_texts()]
    assert titles == [f"nurse rather than {own['foil']}" for own in (stored[0], other, stored[2])]
    shown = page.locator("article").nth(1).locator("[data-view=contrastive]:visible [data-score]").first
    assert shown.get_attribute("data-score") == f"{other['scores']['contrastive'][0]:+.3g}"
