"""Inputs and situations that break explanation tools."""

import copy
import gc
import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import invariants
import pytest
import tiny
import torch
import transformers
from invariants import TEXTS, assert_same_scores

from hf_contrastive import InputError, TruncationWarning, UnsupportedModelError
from hf_contrastive.options import METHOD_NAMES

LONG = "fine " * 600 + "awful"


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_text_scores_the_same_beside_a_long_one(method):
    explain = tiny.explainer(method=method)
    alone, (beside, _) = explain("Dull film."), explain(["Dull film.", TEXTS[1] * 2])
    assert_same_scores([beside], [alone])
    assert "<pad>" not in beside["tokens"]
    assert len(beside["token_scores"]["target"]) == len(beside["tokens"])


@pytest.mark.parametrize("family", ["fnet", "xlnet", "convbert"])
def test_a_model_that_padding_leaks_into_is_not_padded(family):
    explain = tiny.explainer(family)
    invariants.check_logits_and_batching(explain, "classifier", "lrp")
    assert not invariants.pads_its_batches(explain)


@pytest.mark.parametrize("kind", ["classifier", "causal"])
def test_no_pad_token(kind):
    explain = tiny.explainer("gpt2", kind)
    explain.tokenizer.backend_tokenizer.enable_truncation(500)
    before = explain.tokenizer.backend_tokenizer.to_str()
    texts = ["A dog runs.</s>", "<s>", TEXTS[1]]  # these end in the ids that one would pick for padding
    found = explain(texts, target=0, foil=1)
    assert explain.tokenizer.backend_tokenizer.to_str() == before
    assert explain.tokenizer.pad_token is None
    assert explain.model.config.pad_token_id is None
    for text, one in zip(texts, found, strict=True):
        invariants.assert_close(list(one["logits"].values()), tiny.plain_logits(explain, text)[:2])


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_long_text_is_cut_flagged_and_warned_of(family):
    explain = tiny.explainer(family)
    with pytest.warns(TruncationWarning):
        found = explain(LONG)
    limit = {"bert": 128, "roberta": 126}[family]
    assert found["truncated"]
    assert len(found["tokens"]) == limit
    assert len(found["words"]) == 601
    seen = max(word for word in found["token_words"] if word is not None) + 1
    assert [score is None for score in found["scores"]["target"]] == [False] * seen + [True] * (601 - seen)
    inputs = explain.tokenizer(LONG, truncation=True, max_length=limit, return_tensors="pt")
    assert found["logits"]["target"] == pytest.approx(explain.model(**inputs).logits.max().item(), abs=1e-4)
    with pytest.raises(InputError, match=rf"limit is {limit}.*truncation=True"):
        explain(LONG, truncation=False)


def test_a_bare_prompt_is_cut_from_the_left_and_leaves_room_for_the_label():
    with pytest.warns(TruncationWarning):
        found = tiny.explainer("gpt2", "causal")(LONG, target=" paramedic", foil=" paralegal")
    assert found["scores"]["target"][0] is None
    assert found["scores"]["target"][-1] is not None
    assert len(found["tokens"]) <= 128


@pytest.mark.parametrize(("family", "kind"), [("gpt2", "causal"), ("t5", "seq2seq"), ("bert", "classifier")])
def test_a_template_is_never_cut(family, kind):
    explain = tiny.explainer(family, kind, template="A film: {text}\nShe works as a")
    with pytest.warns(TruncationWarning):
        found = explain(LONG, max_length=30)
    read = explain.tokenizer.decode(explain.tokenizer.convert_tokens_to_ids(found["tokens"]), skip_special_tokens=True)
    assert len(found["tokens"]) == 30
    assert read.removeprefix("<s>").startswith("A film: fine fine")
    assert read.removesuffix("</s>").endswith("\nShe works as a")
    assert set(found["words"]) == {"fine", "awful"}
    with pytest.raises(InputError, match="no room"):
        explain(LONG, max_length=5)


@pytest.mark.parametrize("style", ["bytes", "uncased"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("护士说她很累 😴", [*"护士说她很累😴"]),
        ("Zoë didn't like 🦑 Soup", ["Zoë", "didn't", "like", "🦑", "Soup"]),
        ("Zoe\u0308, 👩🏽‍⚕️🇩🇰 İş", ["Zoe\u0308", ",", "👩🏽‍⚕️", "🇩🇰", "İş"]),
    ],
)
def test_words_are_slices_of_the_input_in_any_script(style, text, words):
    found = tiny.explainer(style=style)(text)
    assert found["words"] == words == [text[start:end] for start, end in found["offsets"]]
    assert all(found["scores"]["contrastive"])
    assert sum(found["scores"]["target"]) == pytest.approx(sum(found["token_scores"]["target"][1:-1]))


def test_almost_nothing():
    explain = tiny.explainer()
    assert len(explain("Wow")["scores"]["contrastive"]) == 1
    assert explain([]) == []
    for given, cause in [("", "empty"), ("   ", "white space"), (None, "None"), ("\u200b", "no visible")]:
        with pytest.raises(InputError, match=cause):
            explain(given)
    with pytest.raises(InputError, match="Input 1: The text is empty"):
        explain(["Wow", ""])


def test_wrong_label():
    explain = tiny.explainer()
    with pytest.raises(InputError, match=r"Did you mean 'nurse'\? Choose from 'nurse', 'physician', 'surgeon'"):
        explain("Wow", target="nurce")
    with pytest.raises(InputError, match="both"):
        explain("Wow", target="Nurse", foil=0)
    for outside in (3, -1):
        with pytest.raises(InputError, match="no class id"):
            explain("Wow", target=outside)


@pytest.mark.parametrize(("family", "kind"), [("gpt2", "causal"), ("t5", "seq2seq")])
def test_labels_that_share_their_first_token_are_compared_where_they_part(family, kind):
    explain = tiny.explainer(family, kind)
    found = explain("She works as a", target=" paramedic", foil=" paralegal")
    start, m, el = (explain.tokenizer.convert_tokens_to_ids(token) for token in ("Ġpara", "m", "l"))
    plain = tiny.plain_logits(explain, "She works as a", start=[start])
    assert found["compared_tokens"] == {"target": "m", "foil": "l"}
    invariants.assert_close(list(found["logits"].values()), plain[[m, el]])
    assert all(found["scores"]["contrastive"])
    assert found["words"] == ["She", "works", "as", "a"]


@pytest.mark.parametrize(("family", "style"), [("bert", "uncased"), ("roberta", "bytes"), ("bart", "bytes")])
def test_pairs(family, style):
    explain = tiny.explainer(family, style=style)
    found, _ = explain([{"text": "A dog runs.", "text_pair": "An animal sleeps."}, "Wow"], target=0, foil=1)
    plain = tiny.plain_logits(explain, "A dog runs.", "An animal sleeps.")
    invariants.assert_close(list(found["logits"].values()), plain[:2])
    assert found["words"] == ["A", "dog", "runs", ".", "An", "animal", "sleeps", "."]
    assert found["segments"] == [0] * 4 + [1] * 4
    assert found["offsets"][5] == [3, 9]


def test_multi_label_probabilities_are_sigmoids():
    built = tiny.model(problem_type="multi_label_classification")
    built.classifier.weight.data.zero_()
    built.classifier.bias.data = torch.tensor([3.0, 3.0, -3.0])
    found = tiny.explainer(built=built)("Wow")
    assert (found["target"], found["foil"]) == ("nurse", "physician")
    assert list(found["probabilities"].values()) == pytest.approx([1 / (1 + math.exp(-3))] * 2)


def test_one_logit_gives_the_target_view_alone():
    explain = tiny.explainer(built=tiny.model(num_labels=1))
    found = explain("A dull film.")
    assert all(found["scores"]["target"])
    assert found["foil"] is found["scores"]["foil"] is found["scores"]["contrastive"] is None
    assert found.to_html().count("<dd") == 1
    for options in ({"views": ["contrastive"]}, {"foil": 0}):
        with pytest.raises(InputError, match="one logit"):
            explain("Wow", **options)


@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_with_an_activation_input_of_zero(dtype, method):
    built = tiny.model()
    dense = built.bert.encoder.layer[0].intermediate.dense
    dense.weight.data[:8], dense.bias.data[:8] = 0, 0
    expected = tiny.explainer(built=built)(TEXTS, method=method, target=0, foil=1)
    found = tiny.explainer(built=copy.deepcopy(built).to(dtype))(TEXTS, method=method, target=0, foil=1)
    assert_same_scores(found, expected, tolerance=0.2)


def test_overflow_names_the_dtype():
    built = tiny.model().half()
    built.classifier.weight.data.fill_(60000)
    with pytest.raises(InputError, match="float16"):
        tiny.explainer(built=built)("Wow")


@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.parametrize("offloaded", ["transformer.h.1", "transformer.wte"])
def test_a_model_spread_by_a_device_map(tmp_path, offloaded, method):
    whole = tiny.explainer("gpt2")
    whole.save_pretrained(tmp_path)
    parts = ["score", *(f"transformer.{part}" for part in ("wte", "wpe", "drop", "h.0", "h.1", "ln_f"))]
    device_map = {part: "disk" if part == offloaded else "cpu" for part in parts}
    spread = transformers.pipeline(
        "contrastive-attribution", tmp_path, device_map=device_map, model_kwargs={"offload_folder": tmp_path / "off"}
    )
    before = invariants.snapshot(spread.model)
    assert any(weight.is_meta for weight in spread.model.parameters())
    assert_same_scores(spread(TEXTS, method=method), whole(TEXTS, method=method))
    assert invariants.snapshot(spread.model) == before


@pytest.mark.filterwarnings("ignore")
def test_a_quantised_model_is_refused():
    built = torch.ao.quantization.quantize_dynamic(tiny.model(), {torch.nn.Linear})
    with pytest.raises(UnsupportedModelError, match="quantised"):
        tiny.explainer(built=built)


def training_gradients(model):
    torch.manual_seed(0)
    loss = model(input_ids=torch.tensor([[0, 9, 8, 2]]), labels=torch.tensor([1])).loss
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, weights)])


def test_no_side_effects_on_this_model_or_another_even_after_a_failure():
    built, other = tiny.model().train(), tiny.model().train()
    built.bert.embeddings.requires_grad_(False)
    built.classifier.weight.grad = torch.ones_like(built.classifier.weight)
    failures = []

    def fail_once(*_):
        if failures:
            raise failures.pop()

    built.bert.encoder.layer[1].register_forward_hook(fail_once)
    expected = [training_gradients(model) for model in (built, other)]
    before, random_state = invariants.snapshot(built), torch.get_rng_state()
    explain = tiny.explainer(built=built)
    assert_same_scores(explain(TEXTS), tiny.explainer()(TEXTS))  # so dropout was off
    torch.set_rng_state(random_state)
    failures.append(KeyError("half-way"))
    with pytest.raises(KeyError, match="half-way"):
        explain(TEXTS)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert invariants.snapshot(built) == before
    for model, gradients in zip((built, other), expected, strict=True):
        assert torch.equal(training_gradients(model), gradients)


def test_two_threads_explain_while_a_third_uses_the_model():
    explain = tiny.explainer()
    barrier = threading.Barrier(3)
    tasks = [
        lambda: explain(TEXTS),
        lambda: explain(TEXTS[1], method="attnlrp"),
        lambda: training_gradients(explain.model).tolist(),
    ]
    expected = [task() for task in tasks]

    def repeat(task):
        barrier.wait()
        return [task() for _ in range(15)]

    with ThreadPoolExecutor(3) as pool:
        for found, single in zip(pool.map(repeat, tasks), expected, strict=True):
            assert found == [single] * 15


def test_200_calls_leak_nothing():
    explain = tiny.explainer()

    def alive():
        return sum(issubclass(type(x), (torch.Tensor, torch.nn.Module)) for x in gc.get_objects())

    kept = [explain("Wow")]
    gc.collect()
    before = alive(), invariants.snapshot(explain.model)
    kept += [explain(TEXTS[i % 3]) for i in range(200)]
    gc.collect()
    assert (alive(), invariants.snapshot(explain.model)) == before
    assert json.loads(json.dumps(kept)) == kept


def test_activations_are_freed_without_waiting_for_the_garbage_collector():
    explain = tiny.explainer()
    gc.collect()
    gc.disable()
    try:
        width = len(explain(TEXTS[1] * 3)["tokens"])
        left = [x.shape for x in gc.get_objects() if type(x) is torch.Tensor and x.ndim > 2 and width in x.shape]
    finally:
        gc.enable()
    assert left == []


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("can't allocate memory: you tried")])
def test_a_batch_that_does_not_fit_is_split(error):
    explain = tiny.explainer()
    expected = explain(TEXTS * 2)
    room = 20

    def allocate(module, args):
        if args[0].numel() > room:
            raise error

    explain.model.get_input_embeddings().register_forward_pre_hook(allocate)
    assert_same_scores(explain(TEXTS * 2), expected)
    room = 3
    with pytest.raises(InputError, match=r"One text alone does not fit.*max_length"):
        explain(TEXTS)


def test_out_of_memory_while_trying_padding_is_no_error():
    explain = tiny.explainer()

    def allocate(module, args):
        if len(args[0]) > 1:
            raise torch.OutOfMemoryError

    explain.model.get_input_embeddings().register_forward_pre_hook(allocate)
    assert_same_scores(explain(TEXTS), tiny.explainer()(TEXTS))


def test_braces_are_plain_text_in_templates_and_texts():
    explain = tiny.explainer(template="{x} {{ {text} {0}")
    found = explain("{braces} {text}")
    assert found["words"] == ["{", "braces", "}", "{", "text", "}"]
    assert found["logits"]["target"] == pytest.approx(
        tiny.plain_logits(explain, "{x} {{ {braces} {text} {0}").max().item(), abs=1e-5
    )
