"""Which words and tags a token classifier is asked about."""

import json

import pytest
import tiny
import torch
import transformers
from kinds import explainer
from tokenizers import Tokenizer, models, pre_tokenizers

from hf_contrastive import InputError
from hf_contrastive.cli import main

TEXT = "She works as a zebra nurse on a ward"


class LookupForTokenClassification(transformers.PreTrainedModel):
    """Word `i` of the vocabulary has the tag `i`, with a logit that grows with `i`."""

    def __init__(self, tags):
        super().__init__(transformers.BertConfig(vocab_size=len(tags), id2label=dict(enumerate(tags))))
        self.table = torch.nn.Embedding.from_pretrained(torch.diag(torch.arange(len(tags)) + 2.0))

    def get_input_embeddings(self):
        return self.table

    def forward(self, input_ids, attention_mask, return_dict=True):
        return {"logits": self.table(input_ids)}


def lookup(tags):
    backend = Tokenizer(models.WordLevel({tag.replace("-", ""): i for i, tag in enumerate(tags)}, tags[0]))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
    return transformers.pipeline("contrastive-attribution", LookupForTokenClassification(tags), tokenizer=tokenizer)


@pytest.mark.parametrize(
    ("tags", "text", "expected"),
    [
        (tiny.TAGS, "BPER IPER BPER O ILOC ILOC IPER", ["BPER IPER", "BPER", "ILOC ILOC", "IPER"]),
        (["O", "B-X", "I-X", "E-X", "S-X"], "BX IX EX IX SX SX", ["BX IX EX", "IX", "SX", "SX"]),
        (["O", "PER", "LOC"], "PER PER LOC O LOC", ["PER PER", "LOC", "LOC"]),
        (["NOUN", "VERB"], "NOUN NOUN VERB", ["NOUN", "NOUN", "VERB"]),
        (tiny.TAGS, "O O", []),
    ],
)
def test_entities_in_each_tagging_scheme(tags, text, expected):
    assert [text[slice(*e["at"])] for e in lookup(tags).entities(text)] == expected


def test_the_surest_entity_is_the_default():
    found = lookup(tiny.TAGS)("BPER O BLOC ILOC O IPER", foil="per")
    assert (found["at"], found["target"], found["foil"]) == ([7, 16], "LOC", "PER")
    assert found["tags"]["target"] == ["B-LOC", "I-LOC"]
    assert found["logits"] == {"target": 5.5, "foil": 0}
    assert found["scores"]["target"] == [0, 0, 2.5, 3, 0, 0]


def test_a_span_is_the_mean_over_its_words_first_tokens():
    explain = explainer("tokens")
    inputs = explain.tokenizer(TEXT, return_tensors="pt")
    # This tokenizer has no token " z", and the space before a word is not the word.
    logits = explain.model(**inputs).logits[0, [inputs.char_to_token(TEXT.index(x)) for x in ("zebra", "nurse")]]
    found = explain(TEXT, at="zebra nurse", target="LOC", foil="I-PER")
    expected = [logits[:, 3:].amax(1).mean().item(), logits[:, 2].mean().item()]
    assert list(found["logits"].values()) == pytest.approx(expected, abs=1e-5)
    assert found["probabilities"]["target"] == pytest.approx(logits.softmax(1)[:, 3:].sum(1).mean().item(), abs=1e-5)
    for at in ([15, 26], (14, 27), "[15, 26]"):
        assert explain({"text": TEXT, "at": at}, target="LOC", foil="I-PER") == found


def test_every_foil_at_once():
    explain = explainer("tokens", at="nurse", target="O")
    found, alone = explain(TEXT, all_foils=True).against("LOC"), explain(TEXT, foil="LOC")
    assert (found["tags"], found["logits"]) == (alone["tags"], alone["logits"])
    assert found["scores"]["contrastive"] == pytest.approx(alone["scores"]["contrastive"], abs=1e-5)


def test_a_deleted_entity_leaves_a_token_to_read():
    explain = explainer("tokens", target="B-PER")
    fall = explain("A dog runs", at="dog", method="erasure")["scores"]["target"][1]
    whole, hidden = (
        explain.model(**explain.tokenizer(x, return_tensors="pt")).logits for x in ("A dog runs", "A<unk> runs")
    )
    assert fall == pytest.approx((whole - hidden)[0, 2, 1].item(), abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "nurce"}, "`at` 'nurce' is not in the text. Did you mean 'nurse'"),
        ({"at": "she"}, "Did you mean 'She'"),
        ({"at": "war"}, "whole words"),
        ({"at": "a"}, r"2 times. Pass one of \[13, 14\], \[30, 31\]"),
        ({"at": [30, 99]}, r"`at` \[30, 99\] covers no word"),
        ({"at": [3, 4]}, "covers no word"),
        ({"at": 1.5}, "must be a word"),
        ({"target": "PRE"}, "Did you mean 'PER'"),
        ({"target": "PER", "foil": "B-PER"}, "share a tag"),
        ({"labels": ["a", "b"]}, "no use for `labels`"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        explainer("tokens")(TEXT, **options)


def test_only_a_token_classifier_has_entities():
    with pytest.raises(InputError, match="token classifier"):
        tiny.explainer().entities(TEXT)


def test_each_entity_has_a_button(tmp_path, open_page):
    explain = lookup(tiny.TAGS)
    (tmp_path / "page.html").write_text(explain.entities("BPER IPER O BLOC").to_html(), encoding="utf-8")
    page = open_page(tmp_path / "page.html")
    assert page.locator("label").all_text_contents() == ["BPER IPER: PER", "BLOC: LOC"]
    page.get_by_text("BLOC: LOC").click()
    assert page.locator('[data-view="contrastive"] u:visible').all_text_contents() == ["BLOC"]
    assert "no entity" in explain.entities("O").to_html()
    assert "no entity" in explain.entities("O")._repr_html_()


def test_entities_on_the_command_line(tmp_path):
    explain = explainer("tokens")
    explain.save_pretrained(tmp_path)
    assert main(["explain", TEXT, "--model", str(tmp_path), "--entities", "--output", str(tmp_path / "all.json")]) == 0
    stored = [e["at"] for e in json.loads((tmp_path / "all.json").read_text())]
    assert stored == [e["at"] for e in explain.entities(TEXT)] != []
