"""Prompts, on a model that adds up the words of its prompt, and on tiny language models."""

import json
import re
from functools import partial

import known
import pytest
import tiny

import hf_contrastive
from hf_contrastive import InputError
from hf_contrastive.cli import main
from hf_contrastive.diagnosis.prompt_text import read_prompts
from hf_contrastive.evaluation.model import CachedModel

diagnose = partial(hf_contrastive.diagnose, examined=0, cues=1)
ROWS = known.rows(60, planted="w0")
PLAIN = "w1 w2\nbad, good or odd ?\nw3 {text}"
CHAT_TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant:\n{% endif %}"
)
CHAT = [{"role": "system", "content": "a film"}, {"role": "user", "content": "a\nthe {text}"}]


def kinds(results):
    return [finding["kind"] for finding in results["finding_details"]]


def test_a_harmful_line_is_first_and_a_harmless_prompt_has_no_finding(tmp_path, open_page):
    explain = known.model(zorp=(0, 3, 0))
    harmless = diagnose(explain, ROWS, tmp_path, template=PLAIN)
    assert not kinds(harmless) and [x["change"] for x in harmless["prompt_parts"]] == [0, 0, 0]
    assert [x["estimate"] for x in harmless["position_bias"]] == pytest.approx([1 / 3] * 3)
    results = diagnose(explain, ROWS, tmp_path, template=[PLAIN, PLAIN.replace("\n", "\nzorp <b>\n", 1)])
    first = results["prompt_parts"][0]
    assert (first["model"], first["line"], first["text"]) == ("model (template 2)", 2, "zorp <b>")
    assert first["low"] < first["change"] == pytest.approx(2 / 3)
    assert kinds(results)[0] == "regression" and {"prompt line", "label bias"} < set(kinds(results))
    assert open_page(tmp_path / "report.html").locator("#m1-prompt .parts td").first.inner_text().endswith("zorp <b>")


def test_a_bias_towards_a_place(tmp_path, monkeypatch):
    def first_listed(model, inputs):
        return [re.search("bad|good|odd|$", model._resolved.template)[0] or "bad"] * len(inputs)

    monkeypatch.setattr(CachedModel, "_predict", first_listed)
    results = diagnose(known.model(), ROWS, tmp_path, template=PLAIN)
    assert [x["estimate"] for x in results["position_bias"]] == [1, 0, 0] and kinds(results) == ["position bias"]


@pytest.mark.parametrize(
    ("template", "turned"),
    [
        ('Say "Yes" or "no": {text}', 'Say "no" or "Yes": {text}'),
        ("1. yes: agrees\n2. no: does not\n{text}", "1. no: does not\n2. yes: agrees\n{text}"),
        ("Say yes if it is good and no if not. {text}", None),
        ("Fine. -> yes\nDull. -> no\n{text}", None),
    ],
)
def test_only_a_list_of_labels_is_turned(template, turned):
    orders = read_prompts(template)[0].label_orders({"y": " yes", "n": " no"})
    assert [(x.contents[0], order) for x, order in orders] == (
        [(template, ["y", "n"]), (turned, ["n", "y"])] if turned else []
    )


def test_what_is_left_out():
    (prompt,) = read_prompts("a\n\nReview: {text}\nb")
    assert [next(prompt.without(x)).contents[0] for x in prompt.parts()] == [
        "\nReview: {text}\nb",
        "a\n\n{text}\nb",
        "a\n\nReview: {text}",
    ]
    (long,) = read_prompts("a\n" * 50 + "\nb\nc\n\n{text}")
    assert [(long.line_of(x), len(long.text_of(x))) for x in long.parts()] == [(1, 99), (52, 3)]


def test_messages_go_through_the_chat_template(tmp_path, capsys):
    explain = tiny.explainer("llama", "causal", style="bytes")
    explain.tokenizer.chat_template = CHAT_TEMPLATE
    explain.save_pretrained(tmp_path / "model")
    rows = [{"text": f"a {word} film", "label": label} for word, label in (("dull", "nurse"), ("fine", "dog"))]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows * 2 + [rows[0] | {"label": "dog"}])))
    (tmp_path / "chat.json").write_text(json.dumps(CHAT, indent=1))
    flags = ["--model", tmp_path / "model", "--dataset", tmp_path / "rows.jsonl", "--messages", tmp_path / "chat.json"]
    templates = ["--template", r"a\n{text}", "--template", "{text} a"]
    assert main(list(map(str, ["diagnose", *flags, *templates, "--output", tmp_path / "out"]))) == 0
    results = json.loads((tmp_path / "out/results.json").read_text())
    parts = sorted((x["line"], x["role"], x["text"]) for x in results["prompt_parts"] if "template 3" in x["model"])
    assert parts == [(1, "system", "a film"), (2, "user", "a"), (3, "user", "the {text}")]
    error = next(x for x in results["errors"] if "template 3" in x["model"])
    messages = [{**x, "content": x["content"].format(text=error["text"])} for x in CHAT]
    direct = explain(messages, labels=["nurse", "dog"])
    assert (direct.prediction, direct.probabilities["target"]) == (
        error["prediction"],
        pytest.approx(error["probability"], abs=1e-4),
    )


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (["{text}", "no text"], "must hold {text} once"),
        (CHAT[:1], "must hold {text} once"),
        ([], "empty"),
        (["{text}", "{text}"], "twice"),
        ([{"content": "{text}"}], "two strings"),
        (CHAT, "chat template"),
    ],
)
def test_mistakes_are_named(tmp_path, template, message):
    with pytest.raises(InputError, match=message):
        diagnose(known.model(), ROWS, tmp_path, template=template)
