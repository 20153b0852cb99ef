"""Chat messages, and continuations step by step."""

import json

import pytest
import tiny
import torch
from invariants import assert_close, assert_same_scores

from hf_contrastive import InputError, TruncationWarning, explain_corpus, faithfulness, load_explanations
from hf_contrastive.cli import main
from hf_contrastive.options import METHOD_NAMES

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}:\n{{ m.content | trim }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
CHAT = [{"role": "system", "content": "user"}, {"role": "user", "content": " A dull film? "}]


@pytest.fixture
def chatty():
    explain = tiny.explainer("llama", "causal", style="bytes")  # a tokenizer that adds a start token of its own
    explain.tokenizer.chat_template = TEMPLATE
    return explain


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_chat_has_one_start_token_and_only_its_own_words(chatty, method):
    found = chatty({"messages": CHAT}, method=method, target=70, foil=80, steps=3)
    ids = chatty.tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=True)["input_ids"]
    assert found["tokens"] == chatty.tokenizer.convert_ids_to_tokens(ids)
    assert found["tokens"].count("<s>") == 1
    assert found["logits"]["target"] == pytest.approx(
        chatty.model(torch.tensor([ids])).logits[0, -1, 70].item(), abs=1e-4
    )
    assert found["words"] == [found["text"][a:b] for a, b in found["offsets"]] == ["user", "A", "dull", "film", "?"]
    assert found["offsets"][0][0] == len("<s>system:\n")
    own = [token for token, word in zip(found["tokens"], found["token_words"], strict=True) if word is not None]
    assert chatty.tokenizer.convert_tokens_to_string(own) == "userA dull film?"


def test_forms_of_a_chat(chatty, tmp_path):
    one = chatty({"messages": CHAT})
    assert_same_scores([chatty(CHAT), *chatty([CHAT, {"messages": CHAT}])], [one] * 3)
    assert chatty([*CHAT, {"role": "assistant", "content": "A fine"}])["text"].endswith("assistant:\nA fine")
    assert chatty({"text": "Wow", "messages": 3})["words"] == ["Wow"]
    assert chatty({"messages": CHAT, "words": ["dull film"]})["words"] == ["dull film"]
    explain_corpus([{"id": 1, "messages": CHAT}], tmp_path / "out.parquet", chatty)
    (stored,) = load_explanations(tmp_path / "out.parquet")
    assert_same_scores([stored], [one])
    assert faithfulness(chatty, [stored]) == faithfulness(chatty, [one])


def test_a_long_chat_loses_words_and_none_of_the_template(chatty):
    with pytest.warns(TruncationWarning):
        found = chatty([{"role": "user", "content": "Wow" + " fine" * 200 + " dog"}])
    assert (found["scores"]["target"][0], len(found["tokens"]), found["tokens"][0]) == (None, 128, "<s>")
    assert chatty.tokenizer.convert_tokens_to_string(found["tokens"]).endswith(" dog</s>\nassistant:\n")


def test_chats_that_cannot_be_read(chatty):
    with pytest.raises(InputError, match="no chat template"):
        tiny.explainer()(CHAT)
    for messages, message in [("Wow", "list of dicts"), ([{"role": "user", "content": [1]}], "content of message 0")]:
        with pytest.raises(InputError, match=message):
            chatty({"messages": messages})
    chatty.tokenizer.chat_template = TEMPLATE.replace("trim", "upper")
    with pytest.raises(InputError, match="rewrites a message"):
        chatty(CHAT)


@pytest.mark.parametrize("method", ["lrp", "erasure", "integrated_gradients"])
def test_each_step_is_the_explanation_of_the_text_so_far(method):
    explain, pieces = tiny.explainer("gpt2", "causal", method=method, steps=3), [" as", " a", " nurse"]
    found = explain.continuation("She works", "".join(pieces))
    assert (found["text"], found["continuation"]) == ("She works", " as a nurse")
    for index, step in enumerate(found["steps"]):
        expected = explain("She works" + "".join(pieces[:index]), target=pieces[index])
        assert_same_scores([step], [expected])
        assert_close(step["scores"]["contrastive"], expected["scores"]["contrastive"])
        assert (step["words"], step["segments"]) == (expected["words"], [0, 0] + [1] * index)
    json.dumps(found)


@pytest.mark.parametrize(("family", "kind"), [("llama", "causal"), ("t5", "seq2seq")])
def test_the_greedy_continuation_against_runners_up(family, kind):
    explain, before = tiny.explainer(family, kind), []
    steps = explain.continuation("A dog", max_new_tokens=4)["steps"]
    assert len(steps) == 4
    for step in steps:
        best = tiny.plain_logits(explain, "A dog", start=before).topk(2)
        assert list(step["logits"].values()) == pytest.approx(best.values.tolist(), abs=1e-4)
        before.append(best.indices[0].item())


def test_given_foils_and_characters_of_several_tokens():
    explain = tiny.explainer("gpt2", "causal")
    steps = explain.continuation("Wow", " a dog", foil=" dog")["steps"]
    assert steps[0]["foil"] == " dog" != steps[1]["foil"]
    assert explain.continuation("Wow", " a dog", foil=[None, " film"])["steps"][1]["foil"] == " film"
    last = explain.continuation("Wow", "护士.")["steps"][-1]
    assert (last["words"], last["token_words"]) == (["Wow", "护", "士"], [0, 0, 1, 1, 1, 2, 2, 2])
    for foil, message in [(" zebra", "one token"), ([" a"], "1 foils for the 2 steps")]:
        with pytest.raises(InputError, match=message):
            explain.continuation("Wow", " a dog", foil=foil)
    with pytest.raises(InputError, match="classifier"):
        tiny.explainer().continuation("Wow")


def test_a_reader_picks_the_step(chatty, tmp_path, open_page):
    chatty.save_pretrained(tmp_path)
    flags = ["--chat", "--continuation", "A dog runs", "--output", str(tmp_path / "steps.html")]
    assert main(["explain", "<b>Wow", "--model", str(tmp_path), *flags]) == 0
    page = open_page(tmp_path / "steps.html")
    assert page.locator(".picker label").all_inner_texts() == ["A", "dog", "runs"]
    assert page.locator("dt:visible").first.inner_text().split()[1] == "A"
    page.click(".picker label:has-text('runs')")
    assert page.locator("dt:visible").first.inner_text().split()[1] == "runs"
    words = page.locator("[data-view=contrastive]:visible [data-score]").all_inner_texts()
    assert words == ["<", "b", ">", "Wow", "A", "dog"]
