"""The prompt that is explained is the one that the model would be given."""

import json

import pytest
import tiny
import torch
from invariants import assert_same_scores

from hf_contrastive import InputError, explain_corpus, faithfulness, load_explanations

TEMPLATE = (
    "{{ bos_token }}{% for t in tools or [] %}tool {{ t.function.name }}\n{% endfor %}"
    "{% for d in documents or [] %}{{ d.title }}: {{ d.text }}\n{% endfor %}"
    "{% for m in messages %}{{ m.role }}{{ m.name }}:"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}{{ p.text }}{% endfor %}{% endif %}"
    "{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}</s>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% if enable_thinking is false %}<no>{% endif %}{{ mood }}{% endif %}"
)
ASK = {"role": "user", "content": "A dog?"}
CALL = {"type": "function", "function": {"name": "look", "arguments": {"at": "dog", "times": 2}}}
USED_A_TOOL = [ASK, {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "name": "look", "content": "It runs"}]
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
CHATS = {
    "a call without content": (USED_A_TOOL, {}),
    "a call with content": ([ASK, {"role": "assistant", "content": "Wow", "tool_calls": [CALL]}, ASK], {}),
    "a call at the end": (USED_A_TOOL[:2], {}),
    "parts": ([{"role": "user", "content": [{"type": "text", "text": "A dog"}, {"type": "text", "text": "!"}]}], {}),
    "tools": ([ASK], {"tools": TOOLS}),
    "documents": ([ASK], {"documents": [{"title": "Dogs", "text": "A dog runs."}]}),
    "no thinking": ([ASK], {"enable_thinking": False}),
}


@pytest.fixture
def chatty():
    built = tiny.model("llama", "causal", max_position_embeddings=256)
    explain = tiny.explainer(built=built, style="bytes", answer="first_token")
    explain.tokenizer.chat_template = TEMPLATE
    return explain


def assert_reads(found, explain, messages, **arguments):
    ids = explain.tokenizer.apply_chat_template(messages, add_generation_prompt=True, **arguments)["input_ids"]
    assert found["tokens"] == explain.tokenizer.convert_ids_to_tokens(ids)
    assert found["logits"]["target"] == pytest.approx(
        explain.model(torch.tensor([ids])).logits[0, -1].max().item(), abs=1e-4
    )


@pytest.mark.parametrize("name", CHATS)
def test_the_prompt_is_that_of_apply_chat_template(chatty, name):
    messages, arguments = CHATS[name]
    assert_reads(chatty({"messages": messages, **arguments}), chatty, messages, **arguments)


def test_the_templates_arguments_can_be_options(chatty):
    def look(at: str):
        """Look at a thing.

        Args:
            at: the thing
        """

    found = chatty([ASK], tools=[look], chat_template_kwargs={"mood": "fine"})
    assert_reads(found, chatty, [ASK], tools=[look], mood="fine")
    with pytest.raises(InputError, match="Pass `messages`"):
        chatty("A dog", chat_template_kwargs={"mood": "fine"})


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_chats_with_tools_come_whole_through_a_corpus_run(chatty, tmp_path, suffix):
    rows = [{"messages": messages, **arguments} for messages, arguments in CHATS.values()]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    explain_corpus(tmp_path / "in.jsonl", tmp_path / f"out.{suffix}", chatty)
    stored, direct = list(load_explanations(tmp_path / f"out.{suffix}")), chatty(rows)
    assert [found["messages"] for found in stored] == [row["messages"] for row in rows]
    assert_same_scores(stored, direct)
    assert faithfulness(chatty, stored) == pytest.approx(faithfulness(chatty, direct), abs=1e-4)


@pytest.mark.parametrize(("name", "key"), [("tools", "tools"), ("a call with content", "tool_calls")])
def test_what_a_template_ignores_is_warned_of(chatty, name, key):
    chatty.tokenizer.chat_template = "{% for m in messages %}{{ m.content }}\n{% endfor %}"
    with pytest.warns(UserWarning, match=f"ignores `{key}`"):
        chatty({"messages": CHATS[name][0], **CHATS[name][1]})


def test_an_image_in_a_message_is_refused(chatty):
    with pytest.raises(InputError, match='type is not "text"'):
        chatty([{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "A dog?"}]}])


def test_a_rendered_prompt_has_one_start_token(chatty):
    prompt = chatty.tokenizer.apply_chat_template([ASK], add_generation_prompt=True, tokenize=False)
    assert_reads(chatty(prompt), chatty, [ASK])
    assert chatty("A dog", template="<s>{text}")["tokens"].count("<s>") == chatty("A dog")["tokens"].count("<s>") == 1


@pytest.mark.parametrize(
    "settings",
    [{"repetition_penalty": 0.01}, {"stop_strings": ["a"]}, {"suppress_tokens": list(range(300))}],
    ids=lambda settings: next(iter(settings)),
)
@pytest.mark.parametrize(("family", "kind"), [("gpt2", "causal"), ("t5", "seq2seq")])
def test_a_continuation_is_greedy_whatever_the_checkpoint_prefers(family, kind, settings):
    explain = tiny.explainer(family, kind)
    explain.model.generation_config.update(**settings)
    steps = explain.continuation("She works as a", max_new_tokens=6)["steps"]
    assert [step["target"] for step in steps] == [step["prediction"] for step in steps]
    assert len(steps) == 6


def test_the_title_names_the_tokens_that_were_compared():
    page = tiny.explainer("gpt2", "causal")("She works", target=" as a nurse on a ward", foil=" as a dog").to_html()
    assert "Why “nurse” in “as a nurse on a ward” rather than “dog” in “as a dog”?" in page


@pytest.mark.parametrize(
    "text", ["อาหารอร่อยมากแต่บริการช้า", "このスープはとてもおいしかったです", "ອາຫານແຊບ", "ម្ហូបឆ្ងាញ់ណាស់", "အရသာရှိတယ်"]
)
def test_a_script_without_spaces_has_a_score_for_each_character(text):
    found = tiny.explainer()(text)
    assert "".join(found["words"]) == text
    assert all(sum(map(str.isalpha, word)) <= 2 for word in found["words"])  # stacked consonants are one character
    assert len(set(found["scores"]["contrastive"])) == len(found["words"]) > 3
