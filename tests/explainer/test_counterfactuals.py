"""The smallest edits that get the foil."""

import copy
import csv
import json
import random

import kinds
import pytest
import tiny
import torch
import transformers
from lexicons import lexicon

from hf_contrastive import Counterfactuals, InputError, explain_corpus, load_explanations, train
from hf_contrastive.cli import main
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading
from hf_contrastive.editing.editor import Editor

WEIGHTS = {"dull": (3, 0, 0), "awful": (2, 0, 0), "long": (1, 0, 0), "fine": (0, 4, 0), "weird": (0, 0, 20)}
BIAS = (0, 0.5, -9)
TEXT = "She works as a nurse on a ward, and a dog runs."


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    """The folder of a tiny masked language model."""
    folder = tmp_path_factory.mktemp("editor")
    tiny.model("roberta", "masked").save_pretrained(folder)
    tiny.tokenizer(mask_token="<mask>").save_pretrained(folder)
    return str(folder)


@pytest.fixture
def proposing(editor, monkeypatch):
    """An editor that proposes these words anywhere, and finds a text the more fluent the earlier its word is listed."""

    def with_words(*words):
        def fluency(_, place):
            word = place.text[place.start : place.end]
            return -words.index(word) if word in words else 0 if word else -10

        monkeypatch.setattr(Editor, "proposals", lambda *_: list(words))
        monkeypatch.setattr(Editor, "fluency", fluency)
        return editor

    return with_words


def changes_of(edits):
    return [[(change["old"], change["new"]) for change in edit["changes"]] for edit in edits]


def test_deletions_leave_a_text_that_the_model_has_read():
    batches = []
    edits = lexicon(WEIGHTS, BIAS, batches).counterfactuals("A dull, awful film.", editor=None)
    (edit,) = edits
    assert (edit["text"], edit["prediction"]) == ("A, film.", "good")
    assert edit["changes"] == [
        {"offsets": [2, 6], "old": "dull", "new": "", "segment": 0},
        {"offsets": [8, 13], "old": "awful", "new": "", "segment": 0},
    ]
    assert edit["text"] in [text for batch in batches for text in batch]
    assert edit["probabilities"] == lexicon(WEIGHTS, BIAS)(edit["text"], target="bad", foil="good")["probabilities"]


def test_few_changes_come_before_fluent_ones(proposing):
    edits = lexicon(WEIGHTS, BIAS).counterfactuals("A dull and awful film", k=1, editor=proposing("plain", "fine"))
    assert changes_of(edits) == [[("dull", "fine")]]


def test_of_equally_few_the_most_fluent_is_taken(proposing):
    weights = WEIGHTS | {"good": (0, 1, 0)}
    edits = lexicon(weights, BIAS).counterfactuals("A dull film", k=1, editor=proposing("good", "fine"))
    assert changes_of(edits) == [[("dull", "good")]]


def test_edits_change_different_words_and_the_smallest_is_first(proposing):
    edits = lexicon(WEIGHTS, BIAS).counterfactuals("dull long awful film", k=5, editor=proposing("fine"))
    words = [{change["old"] for change in edit["changes"]} for edit in edits]
    assert words[0] == {"dull"} and len(words) > 1
    assert list(map(len, words)) == sorted(map(len, words))
    assert not any(one <= other for index, one in enumerate(words) for other in words[:index] + words[index + 1 :])


def test_the_foil_must_come_first_and_not_only_before_the_target():
    explain = lexicon(WEIGHTS, BIAS)
    (edit,) = explain.counterfactuals("a dull weird film", target="bad", foil="good", editor=None)
    assert (edit["text"], edit["prediction"]) == ("a film", "good")


def test_no_change_is_needless(proposing):
    draw, sizes = random.Random(0), []
    weights = {f"w{number}": (draw.gauss(0, 1), draw.gauss(0, 1), draw.gauss(0, 1)) for number in range(60)}
    explain, editor = lexicon(weights, (0, 0, 0)), proposing("w1", "w2", "w3")
    for _ in range(25):
        words = draw.sample(list(weights), 12)
        edits = explain.counterfactuals(" ".join(words), editor=editor, method="lime", samples=6)
        for changes in map(dict, changes_of(edits)):
            sizes.append(len(changes))
            for left_out in [None, *changes]:
                text = " ".join(word if word == left_out else changes.get(word, word) for word in words)
                assert (explain(text)["prediction"] == edits.explanation["foil"]) == (left_out is None)
    assert max(sizes) > 2


@pytest.mark.parametrize("keep", ["dull", ["DULL"], ["a dull", "zebra"]])
def test_words_that_must_stay(keep, proposing):
    edits = lexicon(WEIGHTS, BIAS).counterfactuals("A dull film", keep=keep, editor=proposing("fine"))
    assert edits and all("dull" in edit["text"] for edit in edits)


@pytest.mark.parametrize(
    ("text", "options", "outcome", "shown"),
    [
        ("dull long awful", {"max_changes": 1}, "not found", "This came nearest"),
        ("a film", {"foil": "odd"}, "not found", "None came nearer"),
        ("a dull film", {"max_changes": 0}, "nothing to change", "max_changes is 0"),
        ("a dull film", {"keep": ["a dull film"]}, "nothing to change", "covers every word"),
        ("a dull film", {"foil": "bad"}, "already foil", "puts bad first already"),
    ],
)
def test_an_empty_result_says_why(text, options, outcome, shown):
    edits = lexicon(WEIGHTS, BIAS).counterfactuals(text, editor=None, **options)
    assert (edits, edits.explanation["edit_search"]["outcome"]) == ([], outcome)
    assert shown in edits.to_html()


def test_a_word_to_keep_that_is_not_in_the_text_is_told():
    with pytest.warns(UserWarning, match="`keep` has 'dull,film', which is not in the text"):
        lexicon(WEIGHTS, BIAS).counterfactuals("A dull film", keep="dull,film", editor=None)


def test_the_nearest_edit_is_the_one_that_came_closest():
    edits = lexicon(WEIGHTS, BIAS).counterfactuals("long dull awful", editor=None, max_changes=2)
    nearest = edits.explanation["edit_search"]["nearest"]
    assert (nearest["text"], nearest["prediction"]) == ("long", "bad")


def test_a_tie_does_not_get_the_foil():
    assert lexicon({"fine": (0, 1, 0)}).counterfactuals("a fine film", foil="bad", editor=None) == []


def assert_holds(explain, edits, input_, **options):
    """Each edit, passed as a user's input, gives what it says, and differs from the original by its changes."""
    original = edits.explanation
    texts = [original.text, *(original.choices or original.documents or [original.text_pair])]
    for edit in edits:
        edited = {key: edit[key] for key in ("text", "text_pair", "choices", "messages", "documents") if edit[key]}
        again = explain({**input_, **edited}, **options)
        assert again["logits"] == pytest.approx(edit["logits"], abs=1e-4)
        assert (again["text"], again["prediction"]) == (edit["text"], edit["prediction"])
        expected = list(texts)
        for change in reversed(edit["changes"]):
            text, (start, end) = expected[change["segment"]], change["offsets"]
            assert text[start:end] == change["old"]
            expected[change["segment"]] = text[:start] + change["new"] + text[end:]
        shown = [edit["text"], *(edit["choices"] or edit["documents"] or [edit["text_pair"]])]
        assert [x and x.replace(" ", "") for x in shown] == [x and x.replace(" ", "") for x in expected]


CHAT = "{% for x in messages %}<{{ x.role }}> {{ x.content | trim }}\n{% endfor %}<assistant>"
CASES = {
    "text": ("bert", "classifier", {"text": TEXT}, {}),
    "words": ("bert", "classifier", {"text": TEXT, "words": TEXT.split()}, {"unit": "word"}),
    "pair": ("bert", "classifier", {"text": "A dull film.", "text_pair": TEXT}, {"keep": "A dull film"}),
    "template": ("bert", "classifier", {"text": TEXT}, {"template": "A film: {text}", "unit": "sentence"}),
    "zero-shot": ("bert", "nli", {"text": TEXT}, {"labels": ["nurse", "dog", "film"]}),
    "labels": ("llama", "causal", {"text": TEXT}, {"labels": [" nurse", " dog", " dull film"]}),
    "next token": ("llama", "causal", {"text": TEXT}, {}),
    "seq2seq": ("t5", "seq2seq", {"text": TEXT}, {"labels": ["nurse", "dog", "film", "fine", "dull", "ward"]}),
    "whole answer": ("llama", "causal", {"text": TEXT, "answer_sides": 1}, {"answer": "mean"}),
    "documents": (
        "llama",
        "causal",
        {"text": "Who?", "documents": ["Wow", TEXT], "answer_sides": 1},
        {"answer": "mean"},
    ),
    "chat": (
        "llama",
        "causal",
        {"messages": [{"role": "system", "content": "user"}, {"role": "user", "content": f" {TEXT}"}]},
        {},
    ),
    "reranker": ("bert", "reranker", {"text": "Who runs?", "choices": ["A dog runs.", TEXT, "A dull film"]}, {}),
    "mask": ("bert", "masked", {"text": f"A <mask> film. {TEXT}"}, {"labels": ["dull", "fine"]}),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_input(case, editor):
    family, kind, input_, options = CASES[case]
    built = tiny.model(id2label={0: "entailment", 1: "neutral", 2: "contradiction"}) if kind == "nli" else None
    explain, input_ = tiny.explainer(family, kind, built=built), dict(input_)
    if case == "chat":
        explain.tokenizer.chat_template = CHAT
    if input_.pop("answer_sides", None):
        answers = [" a nurse", " a dog"]
        is_first = explain(input_, target=answers[0], foil=answers[1], **options)["prediction"] == answers[0]
        input_ |= dict(zip(("target", "foil"), answers if is_first else answers[::-1], strict=True))
    before = copy.deepcopy(input_)
    edits = explain.counterfactuals(input_, editor=editor, k=2, **options)
    assert edits and input_ == before
    for edit in edits:
        foil = (
            edit["choices"][edits.explanation["spans"]["foil"][0] - 1] if edit["choices"] else edits.explanation["foil"]
        )
        assert edit["prediction"] == foil
    job = explain.preprocess(input_, **{key: value for key, value in options.items() if key != "keep"})
    sides = job.head.side_names(explain.predict_logits([job.question])[0].question)
    input_ = {key: value for key, value in input_.items() if key != "words"} | dict(
        zip(("target", "foil"), sides, strict=True)
    )
    assert_holds(explain, edits, input_, **{key: value for key, value in options.items() if key != "keep"})


def test_a_text_past_the_editors_window(editor):
    text = "A dog runs . " * 400 + "A dull film . " + "An animal sleeps . " * 400
    (edit,) = lexicon(WEIGHTS, BIAS).counterfactuals(
        text, k=1, editor=editor, method="lime", samples=64, keep=["a", "dog", "runs", "an animal sleeps"]
    )
    assert [change["old"] for change in edit["changes"]] == ["dull"]


def test_a_fill_mask_pipeline_serves_as_the_editor_and_is_left_as_it_came(editor):
    fill, explain = transformers.pipeline("fill-mask", editor), tiny.explainer()
    fill.model.train()
    assert explain.counterfactuals(TEXT, editor=fill) == explain.counterfactuals(TEXT, editor=editor) != []
    assert fill.model.training and not any(module._forward_pre_hooks for module in fill.model.modules())


def test_an_editor_that_cannot_be_used_is_refused_with_the_cure(saved_model, tmp_path):
    tiny.model("gpt2", "causal").save_pretrained(tmp_path / "gpt2")
    pickled = tiny.model("roberta", "masked")
    pickled.config.save_pretrained(tmp_path / "pickled")
    torch.save(pickled.state_dict(), tmp_path / "pickled/pytorch_model.bin")
    tiny.model("bert", "masked").save_pretrained(tmp_path / "no tokenizer")
    causes = {
        tmp_path / "no tokenizer": "no tokenizer",
        tmp_path / "gpt2": "no masked language model",
        saved_model: "lacks the trained head",
        tmp_path / "missing": "Could not load the editor",
        tmp_path / "pickled": "Could not load the editor",
    }
    for source, cause in [*causes.items(), (transformers.pipeline("text-classification", saved_model), "no masked")]:
        with pytest.raises(InputError, match=f"(?s){cause}.*--editor none"):
            lexicon(WEIGHTS).counterfactuals("A dull film", editor=source)
    with pytest.raises(InputError, match="Could not load the editor"):
        explain_corpus(
            ["a", "b"], tmp_path / "out.jsonl", lexicon(WEIGHTS), counterfactuals=1, editor=tmp_path / "missing"
        )


def test_what_cannot_be_edited_is_refused():
    for kind in ("tokens", "spans"):
        with pytest.raises(InputError, match="Counterfactuals are for"):
            kinds.explainer(kind).counterfactuals(kinds.given(kind, TEXT), editor=None)
    with pytest.raises(InputError, match="one logit"):
        tiny.explainer(kind="reranker").counterfactuals(TEXT, editor=None)
    for options, message in [({"k": 0}, "k must be"), ({"max_changes": -1}, "0 or more"), ({"keep": [3]}, "list of")]:
        with pytest.raises(InputError, match=message):
            lexicon(WEIGHTS).counterfactuals(TEXT, editor=None, **options)
    with pytest.raises(InputError, match="`keep` is for counterfactuals"):
        lexicon(WEIGHTS)(TEXT, keep="dog")


def test_a_foil_that_only_leads_the_target_is_not_called_first():
    explain = tiny.explainer("llama", "causal")
    ranking = tiny.plain_logits(explain, TEXT).argsort(descending=True).tolist()
    edits = explain.counterfactuals(TEXT, target=ranking[2], foil=ranking[1], editor=None)
    assert edits.explanation["edit_search"]["outcome"] == "already foil"
    assert "as the model prefers" in edits.to_html()
    with pytest.raises(InputError, match="leave `focus` out"):
        explain.counterfactuals(TEXT, answer="mean", target=" a nurse", foil=" a dog", focus="nurse", editor=None)


def test_edits_reload_without_the_model(tmp_path):
    edits = lexicon(WEIGHTS, BIAS).counterfactuals("A dull film.", editor=None)
    edits.save(tmp_path / "edits.json")
    loaded = Counterfactuals(*load_explanations(tmp_path / "edits.json"))
    assert loaded == edits == json.loads(json.dumps(edits)) != []


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl"])
def test_a_corpus_writes_rows_that_are_trained_on_once_labelled(name, saved_model, tmp_path):
    texts = [f"A {word} film, number {number}" for number in range(8) for word in ("dull", "awful")]
    texts += ["=dull() film", "A weird dull long awful dull dull dull film"]
    explain, output = lexicon(WEIGHTS, BIAS, editor=None, foil="good"), tmp_path / name
    meta = explain_corpus(texts, output, explain, counterfactuals=2, progress=False)
    assert meta["counterfactuals"] == {"file": f"{name}.counterfactuals.csv", "edits": 16, "rows": 16}
    assert [e["counterfactuals"] for e in load_explanations(output)][:16] == [
        explain.counterfactuals(x) for x in texts[:16]
    ]
    path = tmp_path / meta["counterfactuals"]["file"]
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[0] == {
        "text": "A film, number 0",
        "label": "",
        "prediction": "good",
        "changes": "dull → (deleted)",
        "original": texts[0],
        "original_row": "1",
    }
    with pytest.raises(InputError, match="label"):
        train(saved_model, path, tmp_path / "unlabelled", epochs=1)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"label": tiny.LABELS[number % 2]} for number, row in enumerate(rows))
    labelled = path.read_bytes()
    again = explain_corpus(texts, output, explain, counterfactuals=2, progress=False, overwrite=True)
    assert (again["counterfactuals"]["file"], path.read_bytes()) == (f"{name}.counterfactuals.2.csv", labelled)
    if name == "out.jsonl":
        train(saved_model, path, tmp_path / "trained", epochs=1, learning_rate=1e-4)
        assert (tmp_path / "trained/training.json").is_file()


def test_a_text_that_looks_like_a_formula_is_inert_and_is_read_back_as_it_was(tmp_path):
    texts = ["@you a dull film", "-- so dull", "'tis dull"]
    explain_corpus(
        texts, tmp_path / "out.jsonl", lexicon(WEIGHTS, BIAS), counterfactuals=1, editor=None, progress=False
    )
    path = tmp_path / "out.jsonl.counterfactuals.csv"
    content = path.read_text(encoding="utf-8")
    assert "\n'@you a film,," in content
    path.write_text(content.replace(",,", ",'+1,"), encoding="utf-8")
    (rows,) = read_labelled(path, Reading()).splits.values()
    assert [(row["text"], row["label"]) for row in rows] == [("@you a film", "+1"), ("-- so", "+1"), ("'tis", "+1")]


def test_the_command_shows_a_diff(saved_model, editor, capsys):
    assert main(["explain", TEXT, "--model", saved_model, "--counterfactuals", "1", "--editor", editor]) == 0
    assert "-]" in capsys.readouterr().out.partition("Edits with which")[2]
