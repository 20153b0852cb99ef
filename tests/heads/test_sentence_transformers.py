"""Embedders and cross-encoders score texts as Sentence Transformers does, from folders that it wrote."""

import json
import sys
import warnings

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.cross_encoder.modules import LogitScore
from sentence_transformers.sentence_transformer.modules import Dropout, LayerNorm, Pooling

from hf_contrastive import AttributionPipeline, InputError, TruncationWarning, UnsupportedModelError, faithfulness
from hf_contrastive.loading import pipeline_identity

QUERY, PASSAGES = "A dog runs.", ["An animal sleeps. ", "Wow", "She works as a nurse on a ward."]
ROW = {"text": QUERY, "choices": PASSAGES}
PROMPTS = {"query": "Who works: ", "document": "A film: "}
FLAT = "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}</s>{% endfor %}{{ task }}{{ ending }}"
STRUCTURED = "{% for m in messages %}<s>{{ m.role }}: {{ m.content[0].text }}</s>{% endfor %}"


def transformer(folder, family="bert", kind="embeddings", chat_template=None, built=None, **settings):
    (built or tiny.model(family, kind)).save_pretrained(folder / "base")
    tiny.tokenizer(chat_template=chat_template).save_pretrained(folder / "base")
    return Transformer(str(folder / "base"), **settings)


def saved(library, folder, modules, **settings):
    torch.manual_seed(0)
    library(modules=modules, device="cpu", **settings).save_pretrained(str(folder / "saved"), create_model_card=False)
    return str(folder / "saved")


def loaded(folder):
    """Nothing is wrong with the folder, so nothing may be said."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        return transformers.pipeline("contrastive-attribution", folder)


def embedder_scores(folder):
    model = SentenceTransformer(folder, device="cpu")
    return model.similarity(model.encode_query([QUERY]), model.encode_document(PASSAGES))[0].tolist()


def cross_encoder_scores(folder):
    pairs = [(QUERY, passage) for passage in PASSAGES]
    return CrossEncoder(folder, device="cpu").predict(pairs, activation_fn=torch.nn.Identity()).tolist()


def assert_scores(explain, expected):
    result = explain(ROW, target=0, all_foils=True)
    scores = {result["target"]: result["logits"]["target"]} | {x["foil"]: x["logit"] for x in result["foils"]}
    assert [scores[passage] for passage in PASSAGES] == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert explain(ROW)["prediction"] == PASSAGES[np.argmax(expected)]
    assert result["words"][:4] == ["A", "dog", "runs", "."]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


# The transformer's settings, the pooling's, the later modules, and the model's settings.
EMBEDDERS = {
    "dot": ({}, {}, list, {"similarity_fn_name": "dot"}),
    "euclidean": ({}, {}, lambda: [Normalize()], {"similarity_fn_name": "euclidean"}),
    "manhattan": ({}, {"pooling_mode": "cls"}, list, {"similarity_fn_name": "manhattan"}),
    "truncate_dim": ({}, {}, lambda: [Normalize()], {"truncate_dim": 5, "similarity_fn_name": "dot"}),
    "prompts": ({}, {}, list, {"prompts": PROMPTS}),
    "default prompt": ({}, {}, list, {"prompts": {"query": "Wow: "}, "default_prompt_name": "query"}),
    "unpooled prompts": ({}, {"include_prompt": False}, list, {"prompts": PROMPTS}),
    "chat": (
        {"family": "qwen3", "chat_template": FLAT, "processing_kwargs": {"chat_template": {"ending": "Wow"}}},
        {"pooling_mode": "lasttoken"},
        list,
        {"prompts": PROMPTS},
    ),
    "structured chat": ({"chat_template": STRUCTURED}, {"include_prompt": False}, list, {"prompts": PROMPTS}),
    "more modules": (
        {},
        {},
        lambda: [Dense(32, 8, use_residual=True), Dropout(), LayerNorm(8), Dense(8, 8, use_residual=True)],
        {},
    ),
}


@pytest.mark.parametrize("name", EMBEDDERS)
def test_an_embedder_gives_the_librarys_similarities(tmp_path, name):
    reading, pooling, later, settings = EMBEDDERS[name]
    modules = [transformer(tmp_path, **reading), Pooling(32, **pooling), *later()]
    folder = saved(SentenceTransformer, tmp_path, modules, **settings)
    explain, expected = loaded(folder), embedder_scores(folder)
    assert_scores(explain, expected)
    assert faithfulness(explain, explain(ROW))["deletion_area"] != 0
    explain.save_pretrained(tmp_path / "again")
    assert_scores(loaded(str(tmp_path / "again")), expected)


def test_queries_and_documents_have_their_own_lengths(tmp_path):
    modules = [transformer(tmp_path, query_length=4, document_length=6), Pooling(32)]
    folder = saved(SentenceTransformer, tmp_path, modules)
    with pytest.warns(TruncationWarning):
        assert_scores(loaded(folder), embedder_scores(folder))


@pytest.mark.parametrize("similarity", ["dot", "euclidean", "manhattan"])
def test_each_similarity_conserves_relevance_and_keeps_its_gradient(tmp_path, similarity):
    modules = [transformer(tmp_path, built=tiny.without_biases(tiny.model("bert", "embeddings"))), Pooling(32)]
    folder = saved(SentenceTransformer, tmp_path, modules, similarity_fn_name=similarity)
    explain, expected = loaded(folder), embedder_scores(folder)[0]
    assert sum(explain(ROW, target=0)["token_scores"]["target"]) == pytest.approx(expected, rel=1e-3)
    integrated = explain(ROW, target=0, method="integrated_gradients", steps=100)
    assert integrated["completeness_error"]["target"] < 0.02 * np.abs(integrated["scores"]["target"]).sum()


def test_an_embedder_saved_as_an_adapter_has_its_own_modules(tmp_path):
    base = saved(SentenceTransformer, tmp_path, [transformer(tmp_path), Pooling(32)])
    tuned = SentenceTransformer(modules=[Transformer(base), Pooling(32, "cls"), Dense(32, 8)], prompts=PROMPTS)
    tuned.add_adapter(peft.LoraConfig(init_lora_weights=False))
    tuned.save_pretrained(folder := str(tmp_path / "adapter"), create_model_card=False)
    assert (tmp_path / "adapter/adapter_model.safetensors").is_file()
    assert_scores(loaded(folder), embedder_scores(folder))


def classifier(folder, labels=1, **settings):
    built = tiny.model("bert", "reranker", num_labels=labels)
    return [transformer(folder, built=built, transformer_task="sequence-classification", **settings)]


def pooled(folder, labels=1):
    scores = Dense(8, labels, activation_function=None, module_output_name="scores")
    return [transformer(folder), Pooling(32, "cls"), Dense(32, 8), scores]


def generative(folder):
    reader = transformer(folder, "qwen3", "causal", FLAT, transformer_task="text-generation")
    return [reader, LogitScore(true_token_id=70, false_token_id=80)]


CROSS_ENCODERS = {
    "prompt": classifier,
    "chat": lambda folder: classifier(folder, chat_template=FLAT),
    "pooled": pooled,
    "generative": generative,
}
DEFAULT_PROMPT = {"prompts": {"rank": "Who works: "}, "default_prompt_name": "rank"}


@pytest.mark.parametrize("name", CROSS_ENCODERS)
def test_a_cross_encoder_gives_the_librarys_scores(tmp_path, name):
    folder = saved(CrossEncoder, tmp_path, CROSS_ENCODERS[name](tmp_path), **DEFAULT_PROMPT)
    explain, expected = loaded(folder), cross_encoder_scores(folder)
    assert_scores(explain, expected)
    result = explain(ROW, target=0)
    assert result["probabilities"]["target"] == pytest.approx(torch.tensor(expected[0]).sigmoid().item(), abs=1e-5)
    assert faithfulness(explain, result)["deletion_area"] != 0
    as_object = transformers.pipeline(
        "contrastive-attribution", type(explain.model).from_pretrained(folder), tokenizer=explain.tokenizer
    )
    assert_scores(as_object, expected)


@pytest.mark.parametrize("modules", [classifier, pooled])
def test_a_cross_encoder_classifies_a_pair_as_the_library_does(tmp_path, modules):
    folder = saved(CrossEncoder, tmp_path, modules(tmp_path, labels=3), **DEFAULT_PROMPT)
    result = loaded(folder)({"text": QUERY, "text_pair": PASSAGES[0]}, target=2, foil=0)
    expected = cross_encoder_scores(folder)[0]
    assert list(result["logits"].values()) == pytest.approx([expected[2], expected[0]], abs=1e-5)


@pytest.mark.parametrize(("names", "relevant"), [(["LABEL_0", "LABEL_1"], 1), (["relevant", "not relevant"], 0)])
def test_a_reranker_with_two_labels_ranks_the_passages(tmp_path, names, relevant):
    modules = classifier(tmp_path, labels=2)
    modules[0].model.config.id2label = dict(enumerate(names))
    folder = saved(CrossEncoder, tmp_path, modules)
    explain, pairs = loaded(folder), [(QUERY, passage) for passage in PASSAGES]
    expected = CrossEncoder(folder, device="cpu").predict(pairs, apply_softmax=True)[:, relevant]
    assert_scores(explain, np.log(expected / (1 - expected)).tolist())
    assert explain(ROW)["probabilities"]["target"] == pytest.approx(expected.max(), abs=1e-5)
    with pytest.warns(UserWarning, match="'choices' is not read"):
        assert explain(ROW, target=names[0]) == explain(QUERY, target=names[0])


def test_a_chat_template_that_drops_the_pair_is_refused(tmp_path):
    users_only = "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}"
    explain = loaded(saved(CrossEncoder, tmp_path, classifier(tmp_path, chat_template=users_only)))
    with pytest.raises(InputError, match="roles 'query' and 'document'"):
        explain(ROW)
    assert explain(ROW, template="{text} / {text_pair}")["prediction"] in PASSAGES


@pytest.fixture
def embedder(tmp_path):
    saved(SentenceTransformer, tmp_path, [transformer(tmp_path), Pooling(32), Dense(32, 8), Normalize()])
    return tmp_path / "saved"


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config_sentence_transformers.json", {"whitening": True}, "'whitening' in config_sentence"),
        ("config_sentence_transformers.json", {"similarity_fn_name": "maxsim"}, "similarity 'maxsim'"),
        ("config_sentence_transformers.json", {"prompts": {"passage": "A: "}}, "prompt 'passage' .* is not used"),
        ("config_sentence_transformers.json", DEFAULT_PROMPT, "prompt 'rank' .* is not used"),
        ("sentence_bert_config.json", {"query_expansion": {"length": 8}}, "'query_expansion'"),
        ("sentence_bert_config.json", {"config_kwargs": {"is_causal": False}}, "'is_causal'"),
        ("sentence_bert_config.json", {"processing_kwargs": {"text": {"add_special_tokens": False}}}, "'add_special"),
        ("1_Pooling/config.json", {"skip_special": True}, "'skip_special' in 1_Pooling"),
        ("2_Dense/config.json", {"scale": 2}, "'scale' in 2_Dense"),
    ],
)
def test_a_setting_that_is_not_applied_is_told(embedder, file, change, message):
    edit(embedder / file, **change)
    with pytest.warns(UserWarning, match=message):
        transformers.pipeline("contrastive-attribution", str(embedder))


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}),
        ("3_Normalize/config.json", {"module_output_name": "normalized"}),
        ("sentence_bert_config.json", {"modality_config": {"text": {"method_output_name": "pooler_output"}}}),
    ],
)
def test_another_wiring_is_refused(embedder, file, change):
    edit(embedder / file, **change)
    with pytest.raises(UnsupportedModelError, match=r"token_embeddings|normalized|pooler_output"):
        transformers.pipeline("contrastive-attribution", str(embedder))


def test_a_module_with_code_of_its_own_is_told(embedder):
    path = embedder / "modules.json"
    modules = json.loads(path.read_text())
    path.write_text(json.dumps([modules[0] | {"type": "custom_st.Transformer"}, *modules[1:]]))
    with pytest.warns(UserWarning, match="code of its own"):
        transformers.pipeline("contrastive-attribution", str(embedder))


def test_the_folder_is_read_without_the_library(embedder, monkeypatch):
    expected = embedder_scores(str(embedder))
    for name in [name for name in sys.modules if name.startswith("sentence_transformers")]:
        monkeypatch.setitem(sys.modules, name, None)
    assert_scores(loaded(str(embedder)), expected)


def test_a_cross_encoders_prompt_makes_it_another_model(tmp_path):
    folders = [
        saved(CrossEncoder, tmp_path / str(i), classifier(tmp_path), **x) for i, x in enumerate([{}, DEFAULT_PROMPT])
    ]
    plain, prompted = (pipeline_identity(loaded(folder))["model"] for folder in folders)
    assert plain != prompted


def test_the_librarys_own_object_is_refused_with_the_cure(embedder):
    with pytest.raises(UnsupportedModelError, match="folder that its save_pretrained wrote"):
        AttributionPipeline(SentenceTransformer(str(embedder), device="cpu"), tiny.tokenizer())
