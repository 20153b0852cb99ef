"""Multiple choice, rerankers and embeddings: which choices are compared, and how an embedding is pooled."""

import json
from itertools import compress

import invariants
import pytest
import tiny
import torch
import transformers
from kinds import explainer
from safetensors.torch import save_file

from hf_contrastive import InputError, UnsupportedModelError
from hf_contrastive.loading import pipeline_identity

ROW = {"text": "A dog runs.", "choices": ["An animal sleeps.", "Wow", "A dull film", "She works"]}
EACH = pytest.mark.parametrize("kind", ["choices", "reranker", "embeddings"])


@EACH
def test_the_text_the_target_and_the_foil_are_scored(kind):
    explain = explainer(kind)
    found = explain(ROW, target="She works", foil=1)
    assert found["words"] == ["A", "dog", "runs", ".", "Wow", "She", "works"]
    assert found["segments"] == [0, 0, 0, 0, 2, 4, 4]
    assert (found["target"], found["foil"], found["choices"]) == ("She works", "Wow", ROW["choices"])
    assert [score != 0 for score in found["scores"]["target"]] == [True] * 4 + [False] + [True] * 2
    assert [found["words"][word] for word in found["token_words"] if word is not None][-1] == "works"
    two = explain(ROW["text"], choices=["Wow", "She works"], target=1)
    invariants.assert_close(two["scores"]["contrastive"], found["scores"]["contrastive"])


@EACH
def test_every_foil_at_once_beside_an_input_with_fewer(kind):
    explain = explainer(kind, target=0)
    many, few = explain([ROW, ROW | {"choices": ROW["choices"][:2]}], all_foils=True)
    assert (len(many["foils"]), len(few["foils"])) == (3, 1)
    one, alone = many.against("Wow"), explain(ROW, foil=1)
    kept = [score for score, segment in zip(one["scores"]["contrastive"], one["segments"], strict=True) if segment < 3]
    invariants.assert_close(kept, alone["scores"]["contrastive"])
    invariants.assert_close(few["scores"]["contrastive"], alone["scores"]["contrastive"])
    assert one["spans"] == alone["spans"]
    assert one["probabilities"] == pytest.approx(alone["probabilities"], abs=1e-5)


def many_choices(count):
    return {"text": "A dog runs.", "choices": [f"A {'fine ' * (index % 3)}film {index}" for index in range(count)]}


@EACH
@pytest.mark.parametrize("method", ["lrp", "gradient_norm", "integrated_gradients"])
def test_each_of_many_foils_scores_as_it_would_alone(kind, method):
    explain, row = explainer(kind, target=3, method=method, steps=2), many_choices(7)
    every = explain(row, all_foils=True)
    for foil in (0, 6):
        one, alone = every.against(row["choices"][foil]), explain(row, foil=foil)
        is_kept = [segment in (0, 4, foil + 1) for segment in one["segments"]]
        for view, expected in alone["scores"].items():
            invariants.assert_close(list(compress(one["scores"][view], is_kept)), expected, 1e-3)
            assert not any(score for score, kept in zip(one["scores"][view], is_kept, strict=True) if not kept)


@EACH
def test_the_work_for_every_foil_grows_as_the_choices_do(kind, monkeypatch):
    explain, gradient, rows = explainer(kind), torch.autograd.grad, []

    def counted(*arguments, **options):
        gradients = gradient(*arguments, **options)
        rows.append(len(gradients[0]) if gradients[0].shape[-1] == 32 else 0)
        return gradients

    monkeypatch.setattr(torch.autograd, "grad", counted)
    explain(many_choices(40), all_foils=True)
    assert 40 < sum(rows) < 8 * 40


def test_too_many_choices_for_every_foil_are_refused_with_the_cure(monkeypatch):
    explain = explainer("reranker", all_foils=True)
    monkeypatch.setattr(torch.autograd, "grad", lambda *_, **__: pytest.fail("explained"))
    with pytest.raises(InputError, match=r"1,199 foils.*5,000,000 scores. Pass fewer choices"):
        explain.preprocess(many_choices(1200))
    monkeypatch.undo()
    with pytest.raises(InputError, match=r"takes up to 100, and this input has 101"):
        explain({"text": "A", "choices": list(map(str, range(101)))}, method="erasure")


def test_multiple_choice_probabilities_are_over_all_choices():
    explain = explainer("choices")
    inputs = explain.tokenizer([ROW["text"]] * 4, ROW["choices"], padding=True, return_tensors="pt")
    expected = explain.model(**{name: x[None] for name, x in inputs.items()}).logits[0].softmax(0).topk(2).values
    assert list(explain(ROW)["probabilities"].values()) == pytest.approx(expected.tolist(), abs=1e-5)


def test_a_reranker_without_choices_still_explains_its_one_logit():
    plain, ranked = explainer("reranker")([{"text": ROW["text"], "text_pair": "Wow"}, ROW | {"target": 1}])
    assert (plain["scores"]["contrastive"], plain["foil"]) == (None, None)
    assert ranked["scores"]["contrastive"] is not None
    assert ranked["logits"]["target"] == pytest.approx(plain["logits"]["target"], abs=1e-5)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"target": "Wov"}, "no choice 'Wov'. Did you mean 'Wow'"),
        ({"target": 4}, "no choice 4"),
        ({"choices": ["Wow", "Wow"], "target": "Wow"}, "Pass the index"),
        ({"choices": ["Wow"]}, "two or more"),
        ({"choices": "Wow"}, "two or more"),
        ({"choices": ["Wow", " "]}, "choice 1 is empty"),
        ({"choices": None}, "compares a text with choices"),
        ({"text_pair": "Wow"}, "no text_pair"),
    ],
)
def test_mistakes_are_named(row, message):
    with pytest.raises(InputError, match=message):
        explainer("choices")(ROW | row)


def checkpoint(folder, pooling, later=(), kind="embeddings", **files):
    tiny.without_biases(tiny.model("bert", kind)).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    steps = [("Transformer", ""), ("Pooling", "1_Pooling"), *((name, name) for name in later)]
    files["modules"] = [{"type": f"sentence_transformers.models.{name}", "path": path} for name, path in steps]
    for name, content in {"1_Pooling/config": pooling, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(content))
    return str(folder)


def assert_cosines(explain, pool, before=""):
    def embed(text):
        return pool(explain.model(**explain.tokenizer(before + text, return_tensors="pt")).last_hidden_state[0])

    found = explain(ROW, target=0, foil=1)
    expected = [torch.cosine_similarity(embed(ROW["text"]), embed(x), 0).item() for x in ROW["choices"][:2]]
    assert list(found["logits"].values()) == pytest.approx(expected, abs=1e-5)
    assert sum(found["token_scores"]["target"]) == pytest.approx(expected[0], abs=1e-4)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda x: x[0]),
        ({"pooling_mode": "lasttoken"}, lambda x: x[-1]),
        ({"pooling_mode_max_tokens": True}, lambda x: x.amax(0)),
        ({"pooling_mode_weightedmean_tokens": True}, lambda x: torch.arange(1.0, len(x) + 1) @ x),
        ({"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}, lambda x: torch.cat([x.sum(0) / len(x) ** 0.5, x[0]])),
    ],
)
def test_pooling_follows_the_checkpoint(tmp_path, pooling, pool):
    assert_cosines(transformers.pipeline("contrastive-attribution", checkpoint(tmp_path, pooling)), pool)


def test_a_dense_layer_a_prompt_and_saving_them(tmp_path):
    weight = torch.randn(8, 32, generator=torch.Generator().manual_seed(0))
    files = {
        "Dense/config": {"activation_function": "torch.nn.modules.activation.Tanh"},
        "config_sentence_transformers": {"prompts": {"query": "Wow!\n", "document": "Wow!\n"}},
    }
    folder = checkpoint(tmp_path / "a", {"include_prompt": False}, ["Normalize", "Dense"], **files)
    save_file({"linear.weight": weight}, tmp_path / "a/Dense/model.safetensors")
    explain = transformers.pipeline("contrastive-attribution", folder)
    explain.save_pretrained(tmp_path / "b")
    skipped = len(explain.tokenizer.encode("Wow!\n")) - 1
    for each in (explain, transformers.pipeline("contrastive-attribution", str(tmp_path / "b"))):
        assert_cosines(
            each, lambda x: torch.tanh(weight @ torch.nn.functional.normalize(x[skipped:].mean(0), dim=0)), "Wow!\n"
        )


def test_the_checkpoints_length_and_case(tmp_path):
    folder = checkpoint(tmp_path, {}, sentence_bert_config={"max_seq_length": 8, "do_lower_case": True})
    explain = transformers.pipeline("contrastive-attribution", folder)
    with pytest.warns(UserWarning, match="truncated"):
        found = explain("fine " * 9, choices=["A DOG", "a dog"])
    assert found["logits"]["target"] == pytest.approx(found["logits"]["foil"])
    assert explain.tokenizer.encode("A") != explain.tokenizer.encode("a")


def test_an_embedding_checkpoint_that_is_named_a_language_model(tmp_path):
    explain = transformers.pipeline("contrastive-attribution", checkpoint(tmp_path, {}, kind="masked"))
    assert_cosines(explain, lambda x: x.mean(0))


def test_another_pooling_is_another_model(tmp_path):
    folders = [checkpoint(tmp_path / mode, {"pooling_mode": mode}) for mode in ("cls", "mean")]
    first, second = (pipeline_identity(transformers.pipeline("contrastive-attribution", x)) for x in folders)
    assert first["model"] != second["model"]


@pytest.mark.parametrize(("later", "message"), [("LSTM", "a LSTM module"), ("Dense", "without model.safetensors")])
def test_what_cannot_be_followed_is_refused(tmp_path, later, message):
    with pytest.raises(UnsupportedModelError, match=message):
        transformers.pipeline("contrastive-attribution", checkpoint(tmp_path, {}, [later], **{"Dense/config": {}}))


def test_a_classifier_of_two_named_classes_ranks_only_when_asked():
    explain = tiny.explainer(built=tiny.model(id2label={0: "NEGATIVE", 1: "POSITIVE"}))
    for choices in (["negative", "positive"], ["A dog", "A film"], ["Wow"]):
        with pytest.warns(UserWarning, match="the text is classified.*choices=..."):
            assert explain({"text": "A dull film.", "choices": choices}) == explain("A dull film.")
    assert explain("A dull film.", choices=["A dog", "A film"])["prediction"] in ("A dog", "A film")
    unnamed = tiny.explainer(built=tiny.model(num_labels=2))
    assert unnamed({"text": "A dull film.", "choices": ["A dog", "A film"]})["prediction"] in ("A dog", "A film")


def test_integrated_gradients_are_complete_for_each_of_many_foils():
    given = {"text": "A dog runs", "choices": ["a film", "a nurse", "a dog runs", "a ward", "wow"]}
    result = tiny.explainer("bert", "reranker")(given, all_foils=True, method="integrated_gradients", steps=20)
    assert abs(sum(result["token_scores"]["target"])) > 1e-3
    assert max(x for entry in (result, *result["foils"]) for x in entry["completeness_error"].values()) < 1e-4
