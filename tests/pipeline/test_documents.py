"""Documents and tools: the prompt that they make, the units that they are, and the display of sources."""

import csv
import json

import invariants
import pytest
import tiny

from hf_contrastive import InputError, TruncationWarning, explain_corpus, faithfulness, load_explanations
from hf_contrastive.cli import main

MESSAGES = (
    "{% for m in messages %}{{ m.role }}:{{ m.content | trim }}{{ m.tool_calls | tojson if m.tool_calls }}</s>"
    "{% endfor %}go:"
)
TEMPLATES = {
    "none": None,
    "plain": MESSAGES,
    "documents": "{% for d in documents or [] %}[{{ d.title }}|{{ d.text | trim }}]{% endfor %}" + MESSAGES,
    "json": "{{ documents | tojson if documents }}" + MESSAGES,
}
DOCUMENTS = [' A "dog" runs.\nA dull film.', {"title": "Wow", "text": "An animal sleeps."}]
ROW = {"text": "She works?", "documents": DOCUMENTS, "target": " a dog", "foil": " not a nurse"}
BEFORE = ' A "dog" runs.\nA dull film.\n\nWow\nAn animal sleeps.\n\n'
PARAMETERS = {"type": "object", "properties": {"at": {"type": "string"}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": f"A {name} runs", "parameters": PARAMETERS}}
    for name in ("dog", "film")
]


def reader(template, size=512):
    explain = tiny.explainer(built=tiny.model("llama", "causal", max_position_embeddings=size), style="bare")
    explain.tokenizer.chat_template = TEMPLATES.get(template, template)
    return explain


def prompt_in(explain, found):
    return explain.tokenizer.convert_tokens_to_string(found["tokens"]).removesuffix(" a not a")


@pytest.mark.parametrize("template", TEMPLATES)
def test_documents_go_to_a_template_that_takes_them_or_else_before_the_text(template):
    explain = reader(template)
    found = explain(ROW, unit="sentence")
    passed = [{"title": "", "text": DOCUMENTS[0]}, DOCUMENTS[1]] if template in ("documents", "json") else None
    expected = ("" if passed else BEFORE) + ROW["text"]
    if TEMPLATES[template]:
        expected = explain.tokenizer.apply_chat_template(
            [{"role": "user", "content": expected}], documents=passed, tokenize=False
        )
    assert prompt_in(explain, found) == expected
    assert found["words"] == ["She works?", 'A "dog" runs.', "A dull film.", "An animal sleeps."]
    assert (found["segments"], found["offsets"][2]) == ([0, 1, 1, 2], [15, 27])
    assert (found["answer"], found["documents"], found["text_pair"]) == ("whole", DOCUMENTS, None)
    words = explain(ROW)
    assert words["words"][words["token_words"][words["tokens"].index("Ġfilm")]] == "film"
    assert faithfulness(explain, words)["deletion_area"] != 0


@pytest.mark.parametrize("template", ["none", "documents"])
def test_erasing_a_document_deletes_its_text(template):
    explain = reader(template)
    found = explain(ROW | {"documents": ["A dog", "film"]}, unit="document", method="erasure")
    rest = prompt_in(explain, found).replace("A dog", "")
    ids = [token for token, word in zip(found["tokens"], found["token_words"], strict=True) if word != 1]
    assert explain.tokenizer.convert_tokens_to_string(ids).startswith(rest)
    assert found["words"] == ["She works?", "A dog", "film"]
    assert all(found["scores"]["contrastive"])


@pytest.mark.parametrize("template", ["plain", "documents"])
def test_documents_beside_messages(template):
    explain, chat = reader(template), [{"role": "system", "content": "Wow"}, {"role": "user", "content": "She works?"}]
    found = explain(ROW | {"text": None, "messages": chat}, unit="message")
    assert found["words"] == ["Wow", "She works?", DOCUMENTS[0].strip(), DOCUMENTS[1]["text"]]
    assert (found["segments"], found["messages"]) == ([0, 0, 1, 2], chat)
    assert found["text"] == prompt_in(explain, found)
    assert all(found["scores"]["contrastive"])
    assert faithfulness(explain, found)["deletion_area"] != 0


@pytest.mark.parametrize(
    "written",
    [
        "{{ tools | tojson }}",
        "{% for t in tools %}<{{ t.function.name }}>{{ t.function.description }}"
        "({{ t.function.parameters.properties | join }})\n{% endfor %}",
    ],
)
def test_each_tool_definition_call_and_result_is_a_unit(written):
    explain = reader(written + MESSAGES)
    call = {"type": "function", "function": {"name": "dog", "arguments": {"at": "ward"}}}
    chat = [
        {"role": "user", "content": "Wow"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": "fine"},
    ]
    found = explain(chat, tools=TOOLS, unit="message", answer="whole", target=" a dog", foil=" not a film")
    first, second, said, called, result = found["words"]
    assert ["dog runs" in first, "film" in first, "film runs" in second, "at" in second[10:]] == [
        True,
        False,
        True,
        True,
    ]
    assert (said, called, result) == ("Wow", 'dog", "arguments": {"at": "ward', "fine")
    assert all(found["scores"]["contrastive"])
    assert faithfulness(explain, found)["deletion_area"] != 0
    plain = explain({"text": "Wow", "tools": TOOLS}, unit="message")
    assert plain["words"] == [first, second, "Wow"]


def test_the_documents_that_were_cut_are_named():
    with pytest.warns(TruncationWarning, match=r"documents \[1, 3\] of text 0"):
        found = reader("plain", 128)(ROW | {"documents": ["Wow", "fine " * 90, "A dog", "dull " * 90]}, unit="document")
    assert found["cut_documents"] == [1, 3]
    assert "cut: document 1, 3" in found.to_html()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"documents": "A dog"}, "`documents` must be a list"),
        ({"documents": [{"body": "A dog"}]}, 'Document 0 must be a string or a dict with "text"'),
        ({"documents": ["A dog", " "]}, "document 1 is empty"),
        ({"text_pair": "Wow"}, "text_pair"),
        ({"tools": TOOLS}, "no chat template"),
    ],
)
def test_mistakes_are_named(row, message):
    with pytest.raises(InputError, match=message):
        reader("none")(ROW | row)


@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
def test_a_corpus_run_from_a_csv_file(tmp_path, output):
    explain, rows = reader("plain"), [ROW | {"focus": "dog"}, ROW | {"documents": ["A film"], "focus": None}]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        cells = [[x["text"], json.dumps(x["documents"]), x["target"], x["foil"], x["focus"]] for x in rows]
        csv.writer(file).writerows([["question", "documents", "target", "foil", "focus"], *cells])
    assert explain_corpus(tmp_path / "in.csv", tmp_path / output, explain, unit="sentence")["failed"] == []
    for stored, direct in zip(load_explanations(tmp_path / output), explain(rows, unit="sentence"), strict=True):
        invariants.assert_same_scores([stored], [direct])
        assert all(stored[key] == direct[key] for key in ("documents", "focus", "answer", "cut_documents"))
        assert "document 0" in stored.to_html()


def test_the_terminal_shows_the_ranked_table(tmp_path, capsys):
    explain = reader("plain")
    explain.save_pretrained(tmp_path)
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfA [red]dog[/red] runs.\r\nWow.\r\n")
    (tmp_path / "b.jsonl").write_text(json.dumps(DOCUMENTS[1]))
    flags = [
        "--documents",
        str(tmp_path / "a.txt"),
        str(tmp_path / "b.jsonl"),
        "--unit",
        "sentence",
        "--target",
        " a dog",
    ]
    assert main(["explain", "Why?", "--model", str(tmp_path), *flags, "--output", str(tmp_path / "e.json")]) == 0
    assert json.loads((tmp_path / "e.json").read_text())["documents"] == ["A [red]dog[/red] runs.\nWow.", DOCUMENTS[1]]
    shown = capsys.readouterr().out
    assert "A [red]dog[/red] runs." in shown
    assert "document 1: Wow" in shown


def test_the_page_ranks_the_units_folds_the_documents_and_lets_a_sentence_be_picked(tmp_path, open_page, monkeypatch):
    explain = reader("plain")
    tokens = tuple(explain.tokenizer.encode(" A <b>dog</b> runs. An animal sleeps."))
    monkeypatch.setattr("hf_contrastive.heads.language_model.LanguageModel.generate", lambda *_: tokens)
    documents = [{"title": "<i>", "text": "A <br> film. Wow."}, "A dog runs. She works. A dull ward."]
    found = explain({"text": "Why?", "documents": documents}, unit="sentence")
    (tmp_path / "page.html").write_text(found.to_html(), encoding="utf-8")
    page = open_page(tmp_path / "page.html")

    def shown_scores():
        return [float(cell) for cell in page.locator(".ranking td:first-child:visible").all_text_contents()]

    assert page.locator(".answer p").all_text_contents() == [found["target"]]
    assert max(shown_scores()) == pytest.approx(found.top(1)[0]["score"], rel=0.01)
    page.locator("label", has_text="An animal sleeps.").click()
    assert sorted(shown_scores()) == pytest.approx(sorted(found["parts"][1]["scores"]), rel=0.01)
    assert page.locator(".texts [data-score]:visible").all_text_contents() == ["Why?"]
    page.get_by_text("document 0: <i>").last.click()
    assert page.locator(".texts [data-score]:visible").all_text_contents() == ["Why?", "A <br> film.", "Wow."]


def test_a_corpus_of_documents_takes_the_options_of_whole_answers(tmp_path):
    rows = [{"text": "Why?", "documents": ["A dog runs."]}]
    assert explain_corpus(rows, tmp_path / "out.jsonl", reader("plain"), max_new_tokens=2)["failed"] == []
