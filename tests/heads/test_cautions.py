"""`center`, `unit="token"`, and the cautions against misreading an explanation."""

import warnings

import kinds
import pytest
import tiny
import torch
from invariants import assert_close

from hf_contrastive import InputError, MisleadingWarning, explain_corpus, faithfulness

TEXT = "She works as a"
SIDES = {"target": " nurse", "foil": " dog"}


def biased(shift=0.0, kind="causal", **tokens):
    """A model with `shift` added to every logit, and more to those of some tokens, where _ stands for a space."""
    explain = tiny.explainer("gptj" if kind == "causal" else "bert", kind)
    with torch.no_grad():
        explain.model.get_output_embeddings().bias += shift
        for word, bias in tokens.items():
            token = explain.tokenizer.encode(word.replace("_", " "), add_special_tokens=False)[0]
            explain.model.get_output_embeddings().bias[token] += bias
    return explain


def kinds_of(result):
    return [caution["kind"] for caution in result["cautions"] or ()]


@pytest.mark.parametrize(("family", "kind"), [("llama", "causal"), ("t5", "seq2seq")])
def test_center_takes_the_mean_logit_off_the_sides_and_leaves_the_contrast(family, kind):
    explain = tiny.explainer(family, kind, target=70, foil=80)
    plain, centered, logits = explain(TEXT), explain(TEXT, center=True), tiny.plain_logits(explain, TEXT)
    assert list(centered["logits"].values()) == pytest.approx((logits - logits.mean())[[70, 80]].tolist(), abs=1e-4)
    assert centered["probabilities"] == pytest.approx(plain["probabilities"])
    assert_close(centered["scores"]["contrastive"], plain["scores"]["contrastive"])
    assert (plain["center"], centered["center"]) == (None, True)
    areas = [faithfulness(explain, [result])["deletion_area"] for result in (centered, plain)]
    assert areas[0] == pytest.approx(areas[1], abs=1e-4)


@pytest.mark.parametrize("method", ["lrp", "gradient_x_input", "erasure"])
@pytest.mark.parametrize(("kind", "text"), [("causal", TEXT), ("masked", "A <mask> runs")])
def test_centered_scores_ignore_what_all_tokens_share(kind, text, method):
    explain = tiny.explainer("llama" if kind == "causal" else "bert", kind, target=70, foil=80, method=method)
    projection = explain.model.get_output_embeddings()
    projection.weight = torch.nn.Parameter(projection.weight.clone())  # no longer the input's embeddings
    plain, centered = explain(text), explain(text, center=True)
    with torch.no_grad():
        projection.weight += torch.linspace(-3, 3, projection.weight.shape[1])
    assert_close(explain(text, center=True)["scores"]["target"], centered["scores"]["target"], 1e-3)
    assert explain(text)["scores"]["target"] != pytest.approx(plain["scores"]["target"], rel=0.1)


def test_center_is_refused_for_a_classifier():
    with pytest.raises(InputError, match="`center` is for language models"):
        tiny.explainer()(TEXT, center=True)


@pytest.mark.parametrize(("kind", "text"), [("causal", TEXT), ("masked", "A <mask> runs")])
def test_an_offset_of_all_logits_points_to_center(kind, text):
    explain = biased(-100, kind, _nurse=20, _dog=20)
    with pytest.warns(MisleadingWarning, match="center=True"):
        result = explain(text, **SIDES)
    assert kinds_of(result) == ["offset"] and "--center" in result.to_html()
    with warnings.catch_warnings(action="error", category=MisleadingWarning):
        explain(text, center=True, **SIDES)
        explain(text, views=["contrastive"], **SIDES)
        biased(0, kind, _nurse=20, _dog=20)(text, **SIDES)


@pytest.mark.parametrize("options", [{}, {"answer": "mean"}, {"labels": ["nurse", " dog"]}], ids=str)
def test_a_missing_space_is_told_only_if_the_model_expects_it(options):
    explain = biased(_nurse=30, _dog=27)
    with pytest.warns(MisleadingWarning, match="expects a space before the target 'nurse'.*Pass ' nurse'"):
        assert kinds_of(explain(TEXT, target="nurse", foil=" dog", center=True, **options)) == ["space"]
    assert kinds_of(biased(nurse=30, _dog=27)(TEXT, target="nurse", foil=" dog", center=True, **options)) == []


def test_so_is_one_before_a_continuation_or_a_whole_answer_that_is_not_the_models_own():
    explain = biased(_film=31, _nurse=30, _dog=30)
    assert kinds_of(explain.continuation(TEXT, "nurse on a ward", center=True)["steps"][0]) == ["space"]
    assert kinds_of(explain(TEXT, target="nurse", foil=" dog", answer="mean")) == ["space"]


def test_a_needless_space_is_told_too():
    with pytest.warns(MisleadingWarning, match="expects no space before the foil ' A'.*Pass 'A'"):
        biased(_nurse=30, A=30)(TEXT, target=" nurse", foil=" A")
    with pytest.warns(MisleadingWarning, match="ends in a space already"):
        biased(_nurse=30, A=30)(f"{TEXT} ", target=" nurse", foil=" A")


def test_two_sides_that_the_model_would_never_give():
    explain = biased(_film=40, _nurse=20, _dog=20)
    with pytest.warns(MisleadingWarning, match="own answer is ' film'"):
        assert kinds_of(explain(TEXT, **SIDES)) == ["unlikely"]
    assert kinds_of(explain(TEXT, foil=" dog")) == kinds_of(explain(TEXT, labels=list(SIDES.values()))) == []


def test_an_integral_that_has_not_converged():
    explain = tiny.explainer(method="integrated_gradients")
    with pytest.warns(MisleadingWarning, match="not converged in 2 steps.*steps=8"):
        assert kinds_of(explain(TEXT, steps=2)) == ["steps"]
    assert kinds_of(explain(TEXT, steps=200)) == []


def test_many_inputs_get_one_warning_of_a_kind(tmp_path):
    explain, texts = biased(_nurse=30, _dog=27), [f"{number} {TEXT}" for number in range(5)]
    with pytest.warns(MisleadingWarning, match="hold 4 more of this kind") as in_list:
        explain(texts, target="nurse", center=True)
    with pytest.warns(MisleadingWarning, match="holds for 5 of the rows") as in_corpus:
        meta = explain_corpus(texts, tmp_path / "out.parquet", explain, target="nurse", center=True, progress=False)
    assert (len(in_list), len(in_corpus), meta["cautions"][0]["kind"]) == (1, 1, "space")


@pytest.mark.parametrize("style", ["bytes", "uncased", "bare"])
def test_tokens_as_units(style):
    explain, text = tiny.explainer("llama", "causal", style=style), "She nurses a dogged physician"
    result = explain(text, unit="token", template="Wow {text}")
    encoded = explain.tokenizer(f"Wow {text}", add_special_tokens=False, return_offsets_mapping=True)
    assert result["offsets"] == [[max(start - 4, 0), end - 4] for start, end in encoded["offset_mapping"] if end > 4]
    assert len(result["words"]) > len(text.split())
    pairs = zip(result["token_scores"]["contrastive"], result["token_words"], strict=True)
    assert result["scores"]["contrastive"] == pytest.approx([score for score, unit in pairs if unit is not None])


def test_the_bytes_of_one_character_are_one_unit():
    assert tiny.explainer()("A 東 dog", unit="token")["words"] == ["A", " ", "東", " dog"]


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_every_head_takes_tokens(kind):
    explain, input_ = kinds.explainer(kind), kinds.given(kind, "A dog nurses")
    by_token, by_word = explain(input_, unit="token"), explain(input_)
    assert len(by_token["words"]) > len(by_word["words"])
    assert (by_token["tokens"], by_token["token_scores"]) == (by_word["tokens"], by_word["token_scores"])
    assert sum(by_token["scores"]["target"]) == pytest.approx(sum(by_word["scores"]["target"]))


def test_a_continuation_and_a_chat_take_tokens():
    explain = tiny.explainer("llama", "causal", unit="token")
    steps = explain.continuation("A dog", " nurses a")["steps"]
    assert [len(step["words"]) for step in steps] == [len(step["tokens"]) for step in steps]
    explain.tokenizer.chat_template = "{% for x in messages %}<{{ x.role }}>\n{{ x.content }}\n{% endfor %}"
    assert explain([{"role": "user", "content": "A nurses"}])["words"] == ["A", " nurse", "s"]
