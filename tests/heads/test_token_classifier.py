"""Which words and tags a token classifier is asked about."""

import json
import re
import warnings

import pytest
import tiny
import torch
import transformers
from kinds import explainer
from tokenizers import Tokenizer, models, pre_tokenizers

from hf_contrastive import InputError, faithfulness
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
    backend = Tokenizer(models.WordLevel({re.sub(r"[\W_]", "", tag): i for i, tag in enumerate(tags)}, tags[0]))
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
        (["O", "B_X", "I_X"], "BX IX BX", ["BX IX", "BX"]),
        (["O", "X-B", "X-I"], "XB XI XB", ["XB XI", "XB"]),
        (["o", "b-x", "i-x"], "bx ix o bx", ["bx ix", "bx"]),
        (["0", "B:X", "I:X"], "BX IX 0 BX", ["BX IX", "BX"]),
        (["O", "B", "I"], "B I B O", ["B I", "B"]),
        (["O", "B-X", "M-X", "E-X", "S-X"], "BX MX EX SX", ["BX MX EX", "SX"]),
        (["O", "B_X", "I_X", "L_X", "U_X"], "BX IX LX UX", ["BX IX LX", "UX"]),
        (["O", "L_NAME", "S_NAME"], "LNAME LNAME SNAME", ["LNAME LNAME", "SNAME"]),
        (tiny.TAGS, "O'BPER O BLOC'O", ["BPER", "BLOC"]),
    ],
)
def test_entities_in_each_tagging_scheme(tags, text, expected):
    assert [text[slice(*e["at"])] for e in lookup(tags).entities(text)] == expected


def test_tags_of_another_spelling_have_a_type():
    result = lookup(["O", "B_PER", "I_PER", "B_LOC", "I_LOC"])("BPER IPER O", foil="LOC")
    assert (result["target"], result["tags"]["target"]) == ("PER", ["B_PER", "I_PER"])


def test_a_name_after_an_apostrophe_is_read_at_its_own_token():
    explain = lookup(tiny.TAGS)
    for result in (explain("O O'BLOC"), explain("O O'BLOC", at="BLOC"), *explain.entities("O O'BLOC")):
        assert (result["at"], result["target"], result["logits"]["target"]) == ([4, 8], "LOC", 5)
        assert faithfulness(explain, result)["comprehensiveness"] > 0


def test_characters_that_share_a_token_are_one_entity():
    explain = lookup(["O", "B-北京", "I-北京"])
    explain.tokenizer = lookup(["O", "北京", "市"]).tokenizer
    assert [entity["at"] for entity in explain.entities("O 北京 O")] == [[2, 4]]


def stock_entities(explain, text, **options):
    stock = transformers.pipeline("token-classification", explain.model, tokenizer=explain.tokenizer, **options)
    return [([entity["start"], entity["end"]], entity["entity_group"]) for entity in stock(text)]


def wordpiece_tagger(built, length):
    words = "[PAD] [UNK] [CLS] [SEP] [MASK] il travaille pour l ' uni ##cef a oslo . nokia s o brien"
    tokenizer = transformers.BertTokenizer({word: i for i, word in enumerate(words.split())}, model_max_length=length)
    return transformers.pipeline("contrastive-attribution", built, tokenizer=tokenizer)


def test_the_entities_are_those_of_the_stock_pipeline():
    explain, text = (
        wordpiece_tagger(tiny.model("bert", "tokens"), 64),
        "Il travaille pour l'Unicef à Oslo. Nokia's O'Brien.",
    )
    for seed in range(5):
        torch.manual_seed(seed)
        explain.model.classifier.reset_parameters()
        expected = stock_entities(explain, text, aggregation_strategy="first")
        assert [entity["at"] for entity in explain.entities(text)] == [span for span, _ in expected]


def test_entities_beyond_the_window_are_those_of_the_stock_pipeline_with_a_stride():
    built = tiny.model("bert", "tokens", num_hidden_layers=0)
    with torch.no_grad():  # each word then has one tag wherever it stands
        built.bert.embeddings.position_embeddings.weight.zero_()
    explain, text = wordpiece_tagger(built, 18), "Il travaille pour Nokia à Oslo. O Brien a l Unicef. " * 6
    expected = stock_entities(explain, text, aggregation_strategy="first", stride=8)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        entities = explain.entities(text)
    assert [(entity["at"], entity["prediction"]) for entity in entities] == expected
    assert expected[-1][0][1] > 0.8 * len(text)


def test_an_entity_of_a_long_text_is_explained_in_the_window_where_it_was_found():
    explain = wordpiece_tagger(tiny.model("bert", "tokens"), 18)
    entities = explain.entities("Il travaille pour Nokia à Oslo. " * 4)
    assert entities[-1]["at"][1] > 100
    assert "O" not in {entity["prediction"] for entity in entities}
    assert faithfulness(explain, entities)["deletion_area"] != 0


def test_each_entity_costs_one_row_of_a_window_however_long_the_text():
    explain, shapes = wordpiece_tagger(tiny.model("bert", "tokens"), 18), []
    explain.model.classifier.bias.data[1] = 100
    explain.model.classifier.register_forward_hook(lambda _, __, logits: shapes.append(logits.shape))
    assert len(explain.entities("nokia " * 100)) == 100
    assert max(width for _, width, _ in shapes) == 18
    assert sum(rows for rows, _, _ in shapes) < 120


def test_too_many_entities_are_refused_before_any_is_explained(monkeypatch):
    explain = lookup(tiny.TAGS)
    monkeypatch.setattr(explain, "explain_jobs", lambda jobs: pytest.fail("explained"))
    with pytest.raises(InputError, match=r"2,300 entities.*2,300 words.*5,000,000 scores. Split the text"):
        explain.entities("BPER " * 2300)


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


def test_a_figure_without_entities_names_the_model(tmp_path):
    explain = lookup(tiny.TAGS)
    explain.model.name_or_path = "acme/tiny"
    explain.entities("O").save(tmp_path / "e.svg")
    assert "model: acme/tiny" in (tmp_path / "e.svg").read_text(encoding="utf-8")


def test_entities_on_the_command_line(tmp_path):
    explain = explainer("tokens")
    explain.save_pretrained(tmp_path)
    assert main(["explain", TEXT, "--model", str(tmp_path), "--entities", "--output", str(tmp_path / "all.json")]) == 0
    stored = [e["at"] for e in json.loads((tmp_path / "all.json").read_text())]
    assert stored == [e["at"] for e in explain.entities(TEXT)] != []
