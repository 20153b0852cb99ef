"""Which answers are compared, also in a context that is longer than the model's window."""

import pytest
import torch
import transformers
from kinds import explainer
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from hf_contrastive import InputError, faithfulness

# Each word's start and end logit.
WORDS = {"<s>": (0, 0), "so": (-9, -9), "who": (20, 20), "Ann": (5, 1), "Lee": (2, 4), "Bo": (3, 3), "Cy": (1, 1)}


class LookupForQuestionAnswering(transformers.PreTrainedModel):
    def __init__(self):
        super().__init__(transformers.BertConfig(vocab_size=len(WORDS), max_position_embeddings=16))
        self.table = torch.nn.Embedding.from_pretrained(torch.tensor(list(WORDS.values()), dtype=torch.float))

    def get_input_embeddings(self):
        return self.table

    def forward(self, input_ids, attention_mask, return_dict=True):
        return dict(zip(("start_logits", "end_logits"), self.table(input_ids).unbind(-1), strict=True))


@pytest.fixture(scope="module")
def lookup():
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<s>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.TemplateProcessing(pair="<s> $A <s> $B:1", special_tokens=[("<s>", 0)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
    return transformers.pipeline("contrastive-attribution", LookupForQuestionAnswering(), tokenizer=tokenizer)


@pytest.mark.parametrize("before", [0, *range(8, 20), 300])
@pytest.mark.parametrize("method", ["lrp", "erasure"])
def test_the_best_answer_and_its_rival_are_found_in_any_window(lookup, before, method):
    context = "Bo " + "so " * before + "Ann Lee" + " so" * 40
    found = lookup({"question": "who", "context": context}, method=method, foil=None if before else "Bo")
    assert (found["target"], found["foil"], found["logits"]) == ("Ann Lee", "Bo", {"target": 9, "foil": 6})
    assert found["spans"] == {"target": [1, 3 + 3 * before, 10 + 3 * before], "foil": [1, 0, 2]}
    scores = zip(found["words"], found["scores"]["contrastive"], strict=True)
    assert {word: score for word, score in scores if score} == {"Bo": -6, "Ann": 5, "Lee": 4}
    assert not found["truncated"]
    assert faithfulness(lookup, found)["deletion_area"] > 0


def test_an_answer_that_stands_twice_is_taken_where_it_scores_best():
    explain, context = explainer("spans"), "A dog runs. A dull dog sleeps."
    logits = [explain("Who?", context=context, target=span)["logits"]["target"] for span in ([2, 5], "[19, 22]")]
    assert logits[0] != logits[1]
    assert explain({"text": "Who?", "text_pair": context}, target="dog")["logits"]["target"] == max(logits)


def test_the_same_words_elsewhere_are_no_rival(lookup):
    assert lookup({"question": "who", "context": "Bo so Cy so Bo"})["foil"] == "Cy so Bo"


def test_a_context_of_one_word_has_no_foil(lookup):
    found = lookup({"question": "who", "context": "Bo"})
    assert (found["foil"], found["scores"]["contrastive"], found["scores"]["target"]) == (None, None, [0, 6])
    assert found["probabilities"]["target"] == pytest.approx(torch.tensor(3.0).sigmoid().item() ** 2)
    assert "Bo" in found.to_html()


def test_an_answer_may_end_or_begin_at_an_apostrophe(lookup):
    for context, span in (("so Bo'so so Cy", [1, 3, 5]), ("so'Bo so Cy", [1, 3, 5])):
        result = lookup({"question": "who", "context": context})
        assert (result["target"], result["spans"]["target"], result["logits"]["target"]) == ("Bo", span, 6)


@pytest.mark.parametrize("length", [3, 40])
def test_no_answer_is_a_prediction(lookup, length):
    result = lookup({"question": "who", "context": "so " * length})
    assert (result["prediction"], result["target"], result["foil"]) == ("no answer", "no answer", "so")
    assert (result["spans"]["target"], result["logits"]) == ([1, 0, 0], {"target": 0, "foil": -18})
    assert result["probabilities"]["target"] > 0.99
    assert faithfulness(lookup, result)["comprehensiveness"] is not None
    assert "no answer" in result.to_html()


@pytest.mark.parametrize("spelled", ["no answer", "No answer", [0, 0], "[0, 0]"])
def test_no_answer_as_the_target_or_the_foil(spelled):
    explain, row = explainer("spans"), {"question": "Who?", "context": "A dog runs."}
    output = explain.model(**explain.tokenizer(*row.values(), return_tensors="pt"))
    result, swapped = explain(row, target="dog", foil=spelled), explain(row, target=spelled, foil="dog")
    assert result["foil"] == swapped["target"] == "no answer"
    assert result["logits"]["foil"] == pytest.approx((output.start_logits + output.end_logits)[0, 0].item(), abs=1e-5)
    assert swapped["scores"]["contrastive"] == pytest.approx([-x for x in result["scores"]["contrastive"]], abs=1e-5)


def test_a_context_that_holds_the_words_no_answer():
    result = explainer("spans")("Who?", context="A dog has no answer.", target="no answer", foil=[0, 0])
    assert result["spans"] == {"target": [1, 10, 19], "foil": [1, 0, 0]}


def test_a_long_question_is_cut(lookup):
    row = {"question": "who " * 30, "context": "so " * 30 + "Bo"}
    with pytest.warns(UserWarning, match="truncated"):
        assert lookup(row)["target"] == "Bo"
    with pytest.raises(InputError, match="question has 30 tokens"):
        lookup(row, truncation=False)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"target": "Ann Li"}, "The target 'Ann Li' is not in the context"),
        ({"foil": "ann lee"}, "The foil 'ann lee' is not in the context. Did you mean 'Ann Lee'"),
        ({"target": [5, 900]}, "covers no word of the context"),
        ({"target": [0, 120]}, "in no window"),
        ({"context": None}, "has no context"),
        ({"question": None}, "has no question"),
    ],
)
def test_mistakes_are_named(lookup, row, message):
    with pytest.raises(InputError, match=message):
        lookup({"question": "who", "context": "Ann Lee" + " so" * 40} | row)
