"""Chats under the real templates that trl ships. `apply_chat_template` defines the right prompt."""

import datetime
import importlib.util
import warnings
from pathlib import Path

import pytest
import tiny
import torch
from compatibility import killed
from transformers.utils import chat_template_utils

from hf_contrastive import InputError, TruncationWarning, explain_corpus, faithfulness, load_explanations
from hf_contrastive.corpus import journal

FOLDER = Path(importlib.util.find_spec("trl").origin).with_name("chat_templates")
TEMPLATES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.jinja"))}
NEED_PARTS = ("idefics", "smolvlm", "llava")
ASK = {"role": "user", "content": "Which job?"}
AGAIN = {"role": "user", "content": "Truly?"}
SIDES = {"target": "nurse", "foil": "dog"}
REASONING_TURNS = [
    {"content": "<think>\nHm, bedside.\n</think>\n\nA nurse."},
    {"content": "Hm, bedside.</think>A nurse."},
    {"content": "A nurse.", "reasoning_content": "Hm, bedside."},
    {"content": "A nurse.", "reasoning": "Hm, bedside.", "reasoning_content": "Hm, bedside."},
]


@pytest.fixture(scope="module")
def model():
    return tiny.model("llama", "causal", num_hidden_layers=1, max_position_embeddings=8192)


@pytest.fixture
def explainer(model):
    def with_template(name, **options):
        explain = tiny.explainer(built=model, style="bytes", **options)
        explain.tokenizer.chat_template = name if "{{" in name else TEMPLATES[name]
        return explain

    return with_template


def in_form(name, messages):
    if not name.startswith(NEED_PARTS):
        return messages
    return [message | {"content": [{"type": "text", "text": message["content"]}]} for message in messages]


def rendered(explain, messages, **arguments):
    return explain.tokenizer.apply_chat_template(messages, tokenize=False, **arguments)


def prepared(explain, given, **options):
    """The prompt, the words that the model reads, and the text that the template drops. No model is run."""
    example = explain.preprocess(given, explain.options(**options)).example
    return example.rendered.strings[0], list(map(example.slice, example.units)), getattr(example, "dropped", None)


@pytest.mark.parametrize("name", TEMPLATES)
def test_each_template(explainer, name, set_today):
    """In one test, as compiling a template takes longer than all the checks."""
    explain = explainer(name)
    set_today(4)
    with warnings.catch_warnings(action="error"):
        check_a_target_stands_where_an_answer_does(explain, name)
        for turn in REASONING_TURNS:
            check_earlier_reasoning(explain, in_form(name, [ASK, {"role": "assistant", **turn}, AGAIN]))
        if not name.startswith(NEED_PARTS):
            check_empty_lists_keep_the_template(explain)
        messages = in_form(name, [ASK])
        expected = rendered(explain, messages, add_generation_prompt=True)
        assert prepared(explain, {"messages": messages})[:2] == (expected, ["Which", "job", "?"])
        set_today(5)
        assert prepared(explain, {"messages": messages}, chat_date="2031-03-04")[0] == expected


def check_a_target_stands_where_an_answer_does(explain, name):
    messages = in_form(name, [ASK, {"role": "assistant", "content": "nurse"}])
    prompt, _, _ = prepared(explain, {"messages": messages[:1], **SIDES})
    generation, written = rendered(explain, messages[:1], add_generation_prompt=True), rendered(explain, messages)
    expected = written[: written.rindex("nurse")]
    if generation.endswith("<|channel>thought\n<channel|>") or expected == f"{generation} ":
        expected = generation  # Gemma 4 closes the reasoning itself, and a space belongs to the next token
    assert prompt == expected


def check_earlier_reasoning(explain, messages):
    prompt, words, dropped = prepared(explain, {"messages": messages})
    assert prompt == rendered(explain, messages, add_generation_prompt=True)
    assert {"Which", "nurse", "Truly"} <= set(words)
    assert ("bedside" in words, dropped) == ((True, None) if "bedside" in prompt else (False, "Hm, bedside."))


def check_empty_lists_keep_the_template(explain):
    for key, arguments in (("documents", {}), ("tools", {"tools": []})):
        prompt, _, _ = prepared(explain, {"text": ASK["content"], key: []}, answer="first_token")
        assert prompt == rendered(explain, [ASK], add_generation_prompt=True, **arguments)


@pytest.mark.parametrize("name", ["deepseek_r1_distill", "qwen3_5_think", "gptoss"])
@pytest.mark.parametrize("options", [SIDES, {"labels": ["nurse", "dog"]}, {**SIDES, "answer": "mean"}], ids=str)
def test_its_logit_is_the_models_there(explainer, name, options):
    explain = explainer(name)
    result, written = explain([ASK], **options), rendered(explain, [ASK, {"role": "assistant", "content": "nurse"}])
    ids = explain.tokenizer(written[: written.rindex("nurse")], add_special_tokens=False)["input_ids"]
    assert result["tokens"][: len(ids)] == explain.tokenizer.convert_ids_to_tokens(ids)
    if "answer" not in options:
        token = explain.tokenizer.encode(result["target"], add_special_tokens=False)[0]
        logit = explain.model(torch.tensor([ids])).logits[0, -1, token].item()
        assert result["logits"]["target"] == pytest.approx(logit, abs=1e-4)
    assert faithfulness(explain, result, **options)["deletion_area"] != 0


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("qwen3", {"target": "<think>"}),
        ("deepseek_r1_distill", {"target": "Hm.</think>nurse"}),
        ("gptoss", {"target": "<|channel|>analysis"}),
        ("gptoss", {"target": " to=functions.look", "foil": " to=functions.other"}),
        ("qwen3_5_think", {"target": "Hm", "chat_template_kwargs": {"add_generation_prompt": True}}),
    ],
)
def test_a_target_can_still_be_the_reasoning_or_a_call(explainer, name, given):
    explain = explainer(name)
    assert prepared(explain, {"messages": [ASK], **given})[0] == rendered(explain, [ASK], add_generation_prompt=True)


@pytest.mark.parametrize("name", ["gemma4_v5", "gemma4_v10", "qwen3_5_think", "glm4_7", "qwen2_5"])
def test_so_is_a_target_after_a_tools_result(explainer, name):
    call = {"type": "function", "id": "1", "function": {"name": "look", "arguments": {"at": "ward"}}}
    result = {"role": "tool", "name": "look", "tool_call_id": "1", "content": "bedside"}
    explain, messages = explainer(name), [ASK, {"role": "assistant", "content": "", "tool_calls": [call]}, result]
    written = rendered(explain, [*messages, {"role": "assistant", "content": "nurse"}], enable_thinking=True)
    prompt, _, _ = prepared(explain, {"messages": messages, "enable_thinking": True, **SIDES})
    assert prompt == written[: written.rindex("nurse")]


def test_a_result_at_the_start_of_the_reasoning_can_be_checked(explainer):
    explain = explainer("deepseek_r1_distill")
    result = explain([ASK], **SIDES, chat_template_kwargs={"add_generation_prompt": True})
    assert faithfulness(explain, result | {"chat_template_kwargs": None})["deletion_area"] != 0


@pytest.mark.parametrize("more", [{}, {"documents": ["A ward."], **SIDES, "answer": "mean"}], ids=["chat", "documents"])
def test_dropped_reasoning_scores_none_and_is_drawn_stored_and_checked(explainer, more, tmp_path):
    explain, options = explainer("qwen3"), {"answer": more.get("answer")}
    turn = {"role": "assistant", "content": "<think>Hm bedside</think>A nurse."}
    given = {"messages": [ASK, turn, AGAIN], **{key: value for key, value in more.items() if key != "answer"}}
    result = explain(given, **options)
    scores = dict(zip(result["words"], result["scores"]["contrastive"], strict=True))
    assert [word for word, score in scores.items() if score is None] == ["Hm", "bedside"]
    assert result["dropped"][slice(*result["offsets"][-1])] == "bedside"
    assert "bedside" in result.to_html()
    explain_corpus([given], tmp_path / "out.parquet", explain, progress=False, **options)
    (stored,) = load_explanations(tmp_path / "out.parquet")
    assert stored["dropped"] == "Hm bedside"
    assert faithfulness(explain, stored) == pytest.approx(faithfulness(explain, result), abs=1e-4)


def test_reasoning_that_the_model_reads_is_scored(explainer):
    turn = {"role": "assistant", "reasoning_content": "bedside", "content": "She is a"}
    result = explainer("qwen3")([ASK, turn])
    assert result["words"] == ["Which", "job", "?", "bedside", "She", "is", "a"]
    assert all(result["scores"]["contrastive"])


@pytest.mark.parametrize("key", ["documents", "tools"])
def test_an_empty_list_of_documents_or_tools_keeps_the_template(explainer, key):
    explain = explainer("qwen2_5")
    result = explain({"text": ASK["content"], key: [], **SIDES})
    assert "<|im_start|>assistant" in explain.tokenizer.convert_tokens_to_string(result["tokens"])
    assert faithfulness(explain, result)["deletion_area"] != 0


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"messages": [ASK], "enable_thinking": False}, "enable_thinking"),
        ({"messages": [ASK], "chat_template_kwargs": {"reasoning_efort": "low"}}, "reasoning_efort"),
        ({"messages": [ASK | {"images": ["ward.png"]}]}, "images"),
        ({"messages": [{"role": "system", "contents": "Be brief."}, ASK]}, "contents"),
    ],
)
def test_what_does_not_reach_the_model_is_told(explainer, given, name):
    explain = explainer("{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}")
    with pytest.warns(UserWarning, match=f"`{name}` does not reach the model"):
        explain(given)
    with warnings.catch_warnings(action="error"):
        explain([ASK | {"id": 7}])


@pytest.fixture
def set_today(monkeypatch):
    """Sets the clock that chat templates read."""

    def set_(day, hour=0):
        today = type(
            "Today", (datetime.datetime,), {"now": classmethod(lambda _: datetime.datetime(2031, 3, day, hour))}
        )
        monkeypatch.setattr(chat_template_utils, "datetime", today)

    return set_


def test_a_date_that_cannot_be_honoured_is_told(explainer):
    with pytest.raises(InputError, match="a date such as"):
        explainer("llama3_2")([ASK], chat_date="yesterday")
    with pytest.warns(UserWarning, match="the date cannot be fixed"):
        explainer("{{ strftime_now('%' + 'Y') }} {{ messages[0].content }}")([ASK])


def test_a_result_can_be_checked_tomorrow(explainer, set_today):
    set_today(4)
    result = explainer("llama3_2")([ASK])
    assert "04 Mar 2031" in result["text"]
    today = faithfulness(explainer("llama3_2"), result)
    set_today(5)
    assert faithfulness(explainer("llama3_2"), result) == today
    assert "05 Mar 2031" in explainer("llama3_2")([ASK])["text"]


def test_results_of_one_day_are_equal_unless_the_template_prints_the_time(explainer, set_today):
    set_today(4, hour=9)
    morning = explainer("llama3_2")([ASK])
    set_today(4, hour=17)
    assert explainer("llama3_2")([ASK]) == morning
    assert explainer("{{ strftime_now('%H h') }} {{ messages[0].content }}")([ASK])["text"].startswith("17 h")


def test_a_corpus_that_is_resumed_tomorrow_has_one_date(explainer, set_today, tmp_path):
    rows, output = [{"messages": [ASK]}] * 5, tmp_path / "out.jsonl"
    set_today(4)
    with killed(journal, "append", calls=1):
        explain_corpus(rows, output, explainer("llama3_2"), batch_size=1, progress=False)
    set_today(5)
    assert 0 < explain_corpus(rows, output, explainer("llama3_2"), batch_size=1, progress=False)["reused"] < 5
    assert ["04 Mar 2031" in result["text"] for result in load_explanations(output)] == [True] * 5


def scripted(explain, tokens):
    """Makes the model say these tokens, whatever it is asked."""
    upcoming = iter(tokens)

    def say(module, args, logits):
        return logits + 50 * (torch.arange(logits.shape[-1]) == next(upcoming, 0)) if logits.grad_fn is None else None

    return explain.model.lm_head.register_forward_hook(say)


@pytest.mark.parametrize(
    ("name", "answer", "end", "other_tokens"),
    [
        ("smollm2", " a nurse", "<|im_end|>", ["<|im_start|>"]),
        ("smollm2", " a nurse", "</s>", ["<|im_end|>"]),
        ("llama3", " a nurse", "<|eot_id|>", ["<|start_header_id|>"]),
        ("phi4_mini", " a nurse", "<|end|>", ["<|user|>", "<|assistant|>"]),
        ("gptoss", " a<|end|> nurse", "<|return|>", ["<|end|>", "<|start|>"]),
        (
            "inkling",
            " a<|end_message|> nurse",
            "<|content_model_end_sampling|>",
            ["<|end_message|>", "<|message_user|>"],
        ),
    ],
)
def test_the_models_own_answer_ends_with_its_turn(name, answer, end, other_tokens):
    built = tiny.model("llama", "causal", num_hidden_layers=1, max_position_embeddings=1024)
    explain = tiny.explainer(built=built, style="bytes", max_new_tokens=8, answer="whole")
    explain.tokenizer.add_special_tokens({"additional_special_tokens": [end, *other_tokens]})
    explain.tokenizer.chat_template, explain.model.generation_config.eos_token_id = TEMPLATES[name], 3
    scripted(explain, explain.tokenizer.encode(f"{answer}{end} a dog runs", add_special_tokens=False))
    with warnings.catch_warnings(action="error"):
        result = explain([ASK])
    assert result["target"] == answer
    assert result["answer_truncated"] is False


def test_an_answer_that_is_cut_off_is_told(explainer):
    explain = explainer("qwen2_5")
    with pytest.warns(TruncationWarning, match="had not ended after 3 tokens.*max_new_tokens"):
        assert explain([ASK], answer="whole", max_new_tokens=3)["answer_truncated"]
    with pytest.warns(TruncationWarning, match="had not ended after 2 tokens"):
        explain.continuation([ASK], max_new_tokens=2)


def test_an_empty_cell_among_documents_is_told(explainer, tmp_path):
    (tmp_path / "in.csv").write_text("text,documents,target\nWhich job?,A ward.,nurse\nWhich job?,,nurse\n")
    with pytest.warns(UserWarning, match=r"nothing under 'documents'.*from row 2.*write \[\]"):
        explain_corpus(tmp_path / "in.csv", tmp_path / "out.jsonl", explainer("smollm2"), progress=False)


def test_a_chat_model_that_says_nothing_to_a_plain_text(explainer):
    explain = explainer("smollm2")
    with scripted(explain, [2]), pytest.raises(InputError, match=r"as `messages` \(--chat\)"):
        explain("Which job?", answer="whole")
    with pytest.raises(InputError, match='Pass answer="whole"'):
        explain([ASK], max_new_tokens=5)
