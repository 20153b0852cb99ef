"""The pipeline behaves as transformers' own do, and passes over nothing that looks meant for it."""

import copy
import json
import pickle
import shutil
import warnings

import datasets
import invariants
import kinds
import pytest
import tiny
import torch
import transformers

from hf_contrastive import InputError, UnsupportedModelError, explain_corpus

TEXT = "A dull film."
COPIES = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["deep", "pickle"]
)


@COPIES
@pytest.mark.parametrize("kind", ["classifier", "causal"])
def test_a_copy_explains_alike_and_has_its_own_model(copied, kind):
    explain = tiny.explainer("llama", kind, method="erasure")
    expected, twin = explain(TEXT), copied(explain)
    explain.model.get_input_embeddings().weight.data.zero_()
    assert twin(TEXT) == expected


@COPIES
def test_a_copy_of_an_embedder_needs_no_folder_and_holds_no_token(copied, tmp_path):
    kinds.explainer("embeddings").save_pretrained(tmp_path / "model")
    steps = [
        {"type": f"sentence_transformers.{x}", "path": path} for x, path in (("Transformer", ""), ("Pooling", "p"))
    ]
    (tmp_path / "model/modules.json").write_text(json.dumps(steps))
    (tmp_path / "model/p").mkdir()
    (tmp_path / "model/p/config.json").write_text('{"pooling_mode": "max"}')
    explain = transformers.pipeline("contrastive-attribution", str(tmp_path / "model"), token="invented-token")
    shutil.rmtree(tmp_path / "model")
    row = kinds.given("embeddings", TEXT)
    assert copied(explain)(row) == explain(row)
    assert b"invented-token" not in pickle.dumps(explain)


def test_the_three_steps_of_the_base_class():
    explain = tiny.explainer()
    assert explain.postprocess(explain.forward(explain.preprocess(TEXT))) == explain(TEXT)
    with torch.no_grad():
        stepwise = transformers.Pipeline.run_single(explain, TEXT, {"method": "erasure", "foil": 0}, {}, {})
    assert stepwise == explain(TEXT, method="erasure", foil=0)
    assert list(explain.get_iterator([TEXT], 0, 1, {}, {}, {})) == [explain(TEXT)]


@pytest.mark.parametrize(("kind", "size"), [("classifier", 7), ("classifier", 1), ("tokens", 7), ("reranker", 3)])
def test_a_swapped_head_is_told_and_the_cure_works(kind, size):
    explain, row = kinds.explainer(kind), kinds.given(kind, "A dog") if kind == "reranker" else TEXT
    explain.model.classifier = torch.nn.Linear(32, size)
    with pytest.raises(UnsupportedModelError, match=f"gives {size} logits.*id2label"):
        explain(row)
    explain.model.config.id2label = dict(enumerate("abcdefg"[:size]))
    assert explain(TEXT)["prediction"] in "abcdefg"


@pytest.mark.parametrize(
    ("kind", "extra", "message"),
    [
        ("classifier", {"image": "cat.png"}, "'image' is not read, as only text"),
        ("causal", {"documnets": ["A dog"]}, "Did you mean 'documents'"),
        ("classifier", {"Target": "nurse"}, "Did you mean 'target'"),
        ("classifier", {"fiol": "nurse"}, "Did you mean 'foil'"),
        ("classifier", {"text pair": "Wow"}, "Did you mean 'text_pair'"),
        ("classifier", {"documents": ["A dog"]}, "'documents' is not read, as this model reads a text"),
        ("classifier", {"choices": ["a", "b"]}, "'choices' is not read"),
        ("classifier", {"method": "erasure"}, "'method' is not read, as it is an option"),
        ("causal", {"enable_thinking": False}, "Pass the text as `messages`"),
        ("spans", {"question": "Who?", "context": "A dog"}, "'question' and 'text' for the same thing"),
    ],
)
def test_a_key_that_nothing_reads_is_told(kind, extra, message):
    explain = tiny.explainer("llama", kind)
    with pytest.warns(UserWarning, match=message):
        explain({"text": TEXT, **extra})
    with pytest.warns(UserWarning, match=message) as told:
        explain([{"text": TEXT, **extra}] * 3)
    assert len(told) == 1


def test_a_dtype_for_a_model_object_is_told():
    with pytest.warns(UserWarning, match="stays in torch.float32"):
        tiny.explainer(dtype="bfloat16")


def test_too_many_documents_are_named_as_the_cause():
    with pytest.raises(InputError, match=r"201 messages and documents.*Pass fewer"):
        tiny.explainer("llama", "causal")(TEXT, documents=["A dog"] * 200, target=" runs")


def test_a_rows_other_columns_stay_free_and_quiet(tmp_path):
    columns = {"id": 3, "label": 1, "labels": ["a", "b"], "title": "A", "content": "B", "text_id": 2, "answer": "Paris"}
    columns |= {"views": 12, "template": "temp1", "seed": 4, "input_ids": [1], "image": None, "question_id": 1}
    explain, rows = tiny.explainer(), [{"text": TEXT, **columns}]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        invariants.assert_same_scores(list(explain(datasets.Dataset.from_list(rows))), [explain(TEXT)])
        meta = explain_corpus([rows[0] | {"image": "cat.png"}], tmp_path / "out.jsonl", explain, progress=False)
    assert meta["rows"] == 1
