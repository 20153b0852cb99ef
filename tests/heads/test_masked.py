"""The mask, and the words that may fill it."""

import pytest
import tiny
import transformers
from kinds import explainer

from hf_contrastive import InputError


def test_the_default_words_are_those_of_fill_mask():
    explain, text = explainer("masked"), "A <mask> film."
    expected = transformers.pipeline("fill-mask", explain.model, tokenizer=explain.tokenizer)(text)[:2]
    found = explain(text)
    assert list(found["probabilities"].values()) == pytest.approx([guess["score"] for guess in expected], abs=1e-6)
    assert found["words"] == ["A", "film", "."]
    assert found["token_words"][found["tokens"].index("<mask>")] is None


@pytest.mark.parametrize(("text", "token"), [("She <mask> dog", "ĠA"), ("<mask> dog", "A")])
def test_a_word_is_read_with_the_space_before_the_mask(text, token):
    explain = explainer("masked")
    expected = explain(text, target=explain.tokenizer.convert_tokens_to_ids(token))["logits"]
    assert explain(text, target="A")["logits"] == explain(text, target=" A")["logits"] == expected


def test_labels_and_a_mask_in_the_template():
    explain = explainer("masked", template="{text} A <mask> film.", labels=["dull", "fine", "awful"])
    found = explain("Wow!", all_foils=True)
    assert found["probabilities"]["target"] + sum(foil["probability"] for foil in found["foils"]) == pytest.approx(1)
    assert found["words"] == ["Wow", "!"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("A film.", {}, "mask token <mask> 0 times"),
        ("A [MASK] film.", {}, "Put one <mask>"),
        ("A <mask> <mask>.", {}, "2 times"),
        ("<mask>", {}, "only <mask>"),
        ("A <mask>.", {"target": "zebra"}, "one token, and 'zebra' is"),
        ("A <mask>.", {"target": [0, 1]}, "label's name"),
        ("A <mask>.", {"all_foils": True}, "needs `labels`"),
    ],
)
def test_mistakes_are_named(text, options, message):
    with pytest.raises(InputError, match=message):
        explainer("masked")(text, **options)


def test_the_mask_survives_a_cut():
    with pytest.warns(UserWarning, match="truncated"):
        found = tiny.explainer("bert", "masked")("fine " * 600 + "<mask> film")
    assert "<mask>" in found["tokens"]
    assert found["scores"]["target"][0] is None
