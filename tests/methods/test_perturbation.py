"""Erasure, integrated gradients and faithfulness, against plain forward passes, Captum and a hand-built model."""

import numpy as np
import pytest
import tiny
import torch
import transformers
from captum.attr import IntegratedGradients
from invariants import CONTRAST, TEXTS, assert_close
from scipy.special import expit
from tokenizers import Tokenizer, models, pre_tokenizers

from hf_contrastive import InputError, TruncationWarning, faithfulness
from hf_contrastive.options import METHOD_NAMES

KINDS = [("bert", "classifier"), ("llama", "causal"), ("t5", "seq2seq")]
EVIDENCE = {"<pad>": 0, "great": 3, "good": 1, "film": 0, "dull": -2}


class TallyForSequenceClassification(transformers.PreTrainedModel):
    """The first class's logit is the sum of its words' evidence, and the second's is 0."""

    def __init__(self):
        super().__init__(transformers.BertConfig(vocab_size=5, id2label={0: "yes", 1: "no"}))
        self.table = torch.nn.Embedding.from_pretrained(torch.tensor([[x, 0.0] for x in EVIDENCE.values()]))

    def get_input_embeddings(self):
        return self.table

    def forward(self, input_ids, attention_mask, return_dict=True):
        logits = (self.table(input_ids) * attention_mask[..., None]).sum(1)
        return transformers.modeling_outputs.SequenceClassifierOutput(logits=logits)


@pytest.fixture(scope="module")
def tally():
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(EVIDENCE)}, "<pad>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>")
    return transformers.pipeline("contrastive-attribution", TallyForSequenceClassification(), tokenizer=tokenizer)


@pytest.mark.parametrize("method", [name for name in METHOD_NAMES if name != "gradient_norm"])
def test_every_signed_method_finds_the_known_evidence(tally, method):
    assert tally("good dull film great", method=method)["scores"]["contrastive"] == pytest.approx([1, -2, 0, 3])
    assert tally("great", method=method)["scores"]["target"] == pytest.approx([3])


def test_faithfulness_by_hand(tally):
    found = faithfulness(tally, tally(["good dull film great"]), per_example=True)
    # The top 1, 5, 10 and 20% are "great", and the top half adds "good". The whole text has a logit of 2.
    comprehensiveness = expit(2) - (4 * expit(-1) + expit(-2)) / 5
    sufficiency = expit(2) - (4 * expit(3) + expit(4)) / 5
    # Tenths delete 1, 1, 2, 2, 2, 3, 3, 4 and 4 words. From the top that leaves -1, -2, -2, 0; else 4, 4, 3, 0.
    area = (2 * 5 + 3 * 6 + 2 * 5) / 10
    expected = {"comprehensiveness": comprehensiveness, "sufficiency": sufficiency, "deletion_area": area}
    expected |= {"contrastive_comprehensiveness": 2 * comprehensiveness, "contrastive_sufficiency": 2 * sufficiency}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["deletion_area_per_example"] == pytest.approx([area])


def test_a_reversed_ranking_is_as_bad_and_a_random_one_is_between(tally):
    explanations = tally(["good dull film great"] * 200, views=["contrastive"])
    found = faithfulness(tally, explanations)
    assert found["comprehensiveness"] is None
    assert abs(found["deletion_area_random"]) < 0.1 * found["deletion_area"]
    explanations[0]["scores"]["contrastive"] = [-1, 2, 0, -3]
    assert faithfulness(tally, explanations[0])["deletion_area"] == pytest.approx(-found["deletion_area"])


@pytest.mark.parametrize(("family", "kind"), KINDS[1:])
def test_faithfulness_needs_the_options_that_made_the_explanations(family, kind):
    explain, options = tiny.explainer(family, kind), {"template": "{text} She is", "labels": [" a nurse", " a dog"]}
    found = explain(["Wow dog"], **options)
    with pytest.raises(InputError, match=r"Explanation 0 .* template"):
        faithfulness(explain, found)
    rest = " dog" if np.argmax(found[0]["scores"]["target"]) == 0 else "Wow"
    after = explain(rest, target=found[0]["target"], **options)["probabilities"]["target"]
    fall = faithfulness(explain, found, **options)["comprehensiveness"]
    assert fall == pytest.approx(found[0]["probabilities"]["target"] - after, abs=1e-5)


@pytest.mark.parametrize(("family", "kind"), KINDS)
def test_erasure_is_the_fall_without_each_word(family, kind):
    explain, (target, foil) = tiny.explainer(family, kind), CONTRAST[kind].values()
    words = ["Wow", " zebra", " runs", "!"]
    found = explain("".join(words), method="erasure", pooling="max", target=target, foil=foil)
    whole = tiny.plain_logits(explain, "".join(words))
    falls = torch.stack([whole - tiny.plain_logits(explain, "".join(words[:i] + words[i + 1 :])) for i in range(4)])
    for view, expected in [
        ("target", falls[:, target]),
        ("foil", falls[:, foil]),
        ("contrastive", falls[:, target] - falls[:, foil]),
    ]:
        assert_close(found["scores"][view], expected)
        assert sum(found["token_scores"][view]) == pytest.approx(expected.sum().item(), abs=1e-4)
    with pytest.warns(TruncationWarning):
        assert None in explain("fine " * 9, method="erasure", max_length=6)["scores"]["target"]


@pytest.mark.parametrize(("family", "kind"), [*KINDS, ("gpt2", "causal")])
def test_integrated_gradients_equal_captums(family, kind):
    explain, (target, foil) = tiny.explainer(family, kind), CONTRAST[kind].values()
    found = explain(TEXTS[0], method="integrated_gradients", steps=7, template="Wow {text}", target=target, foil=foil)
    model, ids = explain.model, torch.tensor([explain.tokenizer.convert_tokens_to_ids(found["tokens"])])
    blank = explain.tokenizer.eos_token_id if kind == "causal" else explain.tokenizer.pad_token_id
    baseline = torch.where(torch.tensor([word is None for word in found["token_words"]]), ids, blank)

    def gap(embeddings):
        start = {"decoder_input_ids": ids.new_ones(len(embeddings), 1)} if kind == "seq2seq" else {}
        logits = model(inputs_embeds=embeddings, **start).logits
        logits = logits if kind == "classifier" else logits[:, -1]
        return logits[:, target] - logits[:, foil]

    ends = [model.get_input_embeddings()(own).detach() for own in (ids, baseline)]
    expected, error = IntegratedGradients(gap).attribute(*ends, n_steps=7, return_convergence_delta=True)
    assert_close(found["token_scores"]["contrastive"], expected[0].sum(-1).detach(), 1e-3)
    assert found["completeness_error"]["contrastive"] == pytest.approx(error.abs().item(), abs=1e-3)


@pytest.mark.parametrize("family", ["roberta", "bart", "xlnet"])  # BART reads the text twice, and XLNet time first
def test_more_steps_complete_the_sum(family):
    explain = tiny.explainer(family, method="integrated_gradients")
    coarse, fine = (explain(TEXTS[0], steps=steps) for steps in (1, 200))
    for view, error in fine["completeness_error"].items():
        assert error < 1e-3 * np.abs(fine["scores"][view]).sum() < coarse["completeness_error"][view]
    assert "completeness error" in fine.to_html()
