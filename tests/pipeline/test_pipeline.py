"""The interface: inputs, options and results."""

import json

import datasets
import invariants
import numpy as np
import pyarrow as pa
import pytest
import tiny
import torch
import transformers
from invariants import TEXTS, assert_close, assert_same_scores
from transformers.pipelines.pt_utils import KeyDataset

from hf_contrastive import AttributionPipeline, Explanation, InputError, UnsupportedModelError
from hf_contrastive.methods.registry import METHODS
from hf_contrastive.options import METHOD_NAMES, VIEWS

GENERATIVE = pytest.mark.parametrize(("family", "kind"), [("gpt2", "causal"), ("t5", "seq2seq")])


@pytest.fixture(scope="module")
def explain():
    return tiny.explainer()


def test_the_result_is_plain_data(explain):
    found = explain("A dull film.")
    assert isinstance(explain, AttributionPipeline)
    assert isinstance(explain, transformers.Pipeline)
    assert isinstance(found, Explanation)
    assert " ".join(found) == (
        "text method prediction target foil logits probabilities words offsets scores tokens token_scores "
        "token_words compared_tokens text_pair segments truncated messages completeness_error foils "
        "chat_template_kwargs "
        "unit at tags choices spans answer focus log_probabilities documents cut_documents parts extra "
        "answer_truncated dropped signed check cautions center counterfactuals edit_search"
    )
    assert json.loads(json.dumps(found)) == pa.Table.from_pylist([found]).to_pylist()[0] == found
    assert found["token_words"] == [None, 0, 1, 2, 3, None]
    assert tuple(METHODS) == METHOD_NAMES


def test_target_and_foil_default_to_the_best_classes(explain):
    probabilities = tiny.plain_logits(explain, "Wow").softmax(-1)
    best, second, third = (tiny.LABELS[i] for i in probabilities.argsort(descending=True))
    for options, expected in [
        ({}, (best, second)),
        ({"target": third.upper()}, (third, best)),
        ({"foil": best}, (second, best)),
        ({"target": np.int64(tiny.LABELS.index(second)), "foil": str(tiny.LABELS.index(third))}, (second, third)),
    ]:
        found = explain("Wow", **options)
        assert (found["prediction"], found["target"], found["foil"]) == (best, *expected)
        assert_close(list(found["probabilities"].values()), probabilities[[*map(tiny.LABELS.index, expected)]])


def test_a_row_wins_over_the_call_and_the_call_over_the_pipeline():
    explain = tiny.explainer(target="nurse", foil="surgeon", method="gradient_norm")
    rows = ["Wow", {"text": "Wow", "target": "nurse", "foil": None, "other": 1}]
    found = explain(rows, target="physician")
    assert [(one["target"], one["foil"]) for one in found] == [("physician", "surgeon"), ("nurse", "surgeon")]
    assert (explain("Wow")["target"], found[0]["method"]) == ("nurse", "gradient_norm")


def test_every_kind_of_collection(explain):
    expected = explain(TEXTS)
    table = datasets.Dataset.from_dict({"text": TEXTS})
    assert explain(tuple(TEXTS)) == expected
    for lazy in (table, table["text"], KeyDataset(table, "text"), iter(TEXTS), table.to_iterable_dataset()):
        found = explain(lazy)
        assert iter(found) is found
        assert list(found) == expected
    with pytest.raises(InputError, match="one column"):
        explain(table.to_pandas())


def test_an_endless_iterator_is_read_lazily(explain):
    assert next(explain(iter(lambda: "Wow", None)))["words"] == ["Wow"]


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_the_callers_gradient_mode_is_undone_and_restored(explain, context):
    with context():
        found = []
        for one in explain(iter(TEXTS)):
            assert not torch.is_grad_enabled()
            found.append(one)
    assert found == explain(TEXTS)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_views_alone_equal_views_together(explain, method):
    together = explain(TEXTS[1], method=method)["scores"]
    for views in (["target"], "foil", ["contrastive"], ["foil", "contrastive"]):
        found = explain(TEXTS[1], method=method, views=views)["scores"]
        for view in VIEWS:
            if view in views:
                assert_close(found[view], together[view])
            else:
                assert found[view] is None


def test_gradient_methods_equal_autograd_at_the_first_block(explain):
    captured = []
    with explain.model.bert.embeddings.register_forward_hook(lambda module, args, output: captured.append(output)):
        logits = explain.model(**explain.tokenizer(TEXTS[1], return_tensors="pt")).logits[0]
    (gradient,) = torch.autograd.grad(logits[0] - logits[1], captured)
    expected = {"gradient_x_input": (gradient * captured[0]).sum(-1), "gradient_norm": gradient.abs().sum(-1)}
    for method, scores in expected.items():
        found = explain(TEXTS[1], method=method, target=0, foil=1)
        assert_close(found["token_scores"]["contrastive"], scores[0].detach())


@pytest.mark.parametrize(("family", "kind"), [("bert", "classifier"), ("gpt2", "causal"), ("t5", "seq2seq")])
def test_one_forward_pass_and_logits_at_one_position(family, kind):
    explain = tiny.explainer(family, kind)
    explain(TEXTS)
    shapes = []
    head = explain.model.get_output_embeddings() or explain.model.classifier
    head.register_forward_hook(lambda module, args, output: shapes.append(output.shape[:-1].numel()))
    explain(TEXTS)
    assert shapes == [3]
    explain(TEXTS, batch_size=2)
    assert shapes == [3, 2, 1]


def test_a_model_changed_after_the_pipeline_was_made_is_followed():
    explain = tiny.explainer()
    explain("Wow")
    explain.model.classifier = torch.nn.Linear(32, 3)
    explain.model.double()
    invariants.check_logits_and_batching(explain, "classifier", "lrp")
    explain.model = tiny.model("roberta")
    invariants.check_logits_and_batching(explain, "classifier", "lrp")


def whole_log_probability(explain, text, ids):
    steps = (tiny.plain_logits(explain, text, start=ids[:i]).log_softmax(-1)[token] for i, token in enumerate(ids))
    return sum(steps)


@GENERATIVE
def test_labels_are_ranked_by_their_whole_log_probability(family, kind):
    explain = tiny.explainer(family, kind)
    labels = [" paramedic", " paralegal", " nurse", " nurse on a ward", " xyz"]
    ids = [explain.tokenizer.encode(label, add_special_tokens=False) for label in labels]
    ids[2].append(explain.tokenizer.eos_token_id)  # it is the start of the next
    for text, found in zip(TEXTS, explain(TEXTS, labels=labels), strict=True):
        best = torch.stack([whole_log_probability(explain, text, label) for label in ids]).softmax(0).topk(2)
        assert [found["prediction"], found["target"], found["foil"]] == [labels[i] for i in best.indices[[0, 0, 1]]]
        assert list(found["probabilities"].values()) == pytest.approx(best.values.tolist(), rel=1e-3)
    closed = explain("Wow", labels=labels, target="NURSE", foil=3)
    assert closed["compared_tokens"] == {"target": "</s>", "foil": " on"}


@GENERATIVE
def test_without_labels_the_vocabulary_competes(family, kind):
    explain = tiny.explainer(family, kind)
    best = tiny.plain_logits(explain, TEXTS[0]).softmax(-1).topk(2)
    assert_close(list(explain(TEXTS[0])["probabilities"].values()), best.values)
    found = explain(TEXTS[0], target=" paramedic")
    ids = explain.tokenizer.encode(" paramedic", add_special_tokens=False)
    expected = [whole_log_probability(explain, TEXTS[0], ids).exp().item(), best.values[0].item()]
    assert list(found["probabilities"].values()) == pytest.approx(expected, rel=1e-3, abs=0)
    assert found["foil"] == found["prediction"]


def test_a_forced_first_token_is_given_to_the_decoder():
    explain = tiny.explainer("bart", "seq2seq")
    explain.model.generation_config.forced_bos_token_id = 0
    assert_close(explain("Wow")["logits"]["target"], tiny.plain_logits(explain, "Wow", start=[0]).max())


def test_labels_that_the_tokenizer_cannot_tell_apart_or_spell():
    explain = tiny.explainer("t5", "seq2seq", style="uncased")
    for foil, message in [("NURSE", "same tokens"), ("护士", "cannot spell"), (" ", "no tokens"), (999, "no token id")]:
        with pytest.raises(InputError, match=message):
            explain("Wow", target="nurse", foil=foil)


def test_a_template_can_place_both_texts():
    explain = tiny.explainer("gpt2", "causal", template="{text_pair} or {text}?")
    found = explain({"text": "A dog", "text_pair": "Wow"})
    assert found["token_words"][0] == found["words"].index("Wow") == 2
    assert_close(found["logits"]["target"], tiny.plain_logits(explain, "Wow or A dog?").max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lpr"}, "Did you mean 'lrp'"),
        ({"polling": "max"}, "Did you mean 'pooling'"),
        ({"views": []}, "no view"),
        ({"template": "no place"}, "must hold"),
        ({"template": "{text} {text_pair}"}, "has none"),
        ({"labels": "a,b"}, "list of two or more"),
        ({"labels": ["a", "b"]}, "has its own"),
        ({"batch_size": 0}, "1 or more"),
        ({"target": 1.5}, "name or a class id"),
    ],
)
def test_bad_options(explain, options, message):
    with pytest.raises(InputError, match=message):
        explain("Wow", **options)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sentence": "Wow"}, 'needs the key "text"'),
        (b"Wow", "of type bytes"),
        ("W\ud800", "broken character at position 1"),
        ({"text": "A dog", "words": ["dog", "A"]}, "Word 1, 'A'"),
        ({"text": "A dog", "words": "A dog"}, "list of non-empty strings"),
        pytest.param("a" * 1_000_001, "limit is 1,000,000", id="huge"),
    ],
)
def test_bad_inputs(explain, given, message):
    with pytest.raises(InputError, match=message):
        explain(given)


@pytest.mark.parametrize("architecture", [transformers.BertForMaskedLM, transformers.BertModel])
def test_a_checkpoint_without_a_classifier_does_not_classify(tmp_path, architecture):
    architecture(tiny.model().config).save_pretrained(tmp_path)
    tiny.tokenizer(mask_token="<mask>").save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"To classify texts, fine-tune"):
        transformers.pipeline("contrastive-attribution", tmp_path)("A dog runs.")


def test_a_tokenizer_without_offsets_is_refused():
    with pytest.raises(UnsupportedModelError, match="offsets"):
        AttributionPipeline(tiny.model("t5", "seq2seq"), transformers.ByT5Tokenizer())


def test_a_saved_pipeline_reloads_with_its_labels_and_template_and_no_remote_code(tmp_path):
    explain = tiny.explainer("t5", "seq2seq", labels=[" nurse", " surgeon"], template="{text} She works as a")
    explain.save_pretrained(tmp_path)
    assert not list(tmp_path.glob("*.py"))
    assert not hasattr(explain.model.config, "contrastive_attribution")
    assert_same_scores(transformers.pipeline("contrastive-attribution", tmp_path)(TEXTS), explain(TEXTS))


@pytest.mark.parametrize(("family", "kind"), [("bert", "classifier"), ("llama", "causal"), ("t5", "seq2seq")])
def test_erasure_deletes_whole_units(family, kind):
    explain = tiny.explainer(family, kind, target=1, foil=2)
    found = explain("A dog runs. A dull film.", unit="sentence", method="erasure")
    whole, less = (tiny.plain_logits(explain, text)[1].item() for text in ("A dog runs. A dull film.", "A dog runs."))
    assert found["words"] == ["A dog runs.", "A dull film."]
    assert found["scores"]["target"][1] == pytest.approx(whole - less, abs=1e-4)


def test_the_top_units():
    found = tiny.explainer()({"text": "A dog runs.", "text_pair": "An animal sleeps."})
    best = int(np.argmax(found["scores"]["contrastive"]))
    places = {"segment": found["segments"][best], "offsets": found["offsets"][best]}
    assert found.top(1) == [{"text": found["words"][best], "score": found["scores"]["contrastive"][best], **places}]
    assert [unit["score"] for unit in found.top(99, "foil")] == sorted(found["scores"]["foil"], reverse=True)
    with pytest.raises(InputError, match="whole number"):
        found.top(0)
