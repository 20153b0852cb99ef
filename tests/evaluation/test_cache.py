"""What an evaluation caches, what it finds that by, and that it finds what release 2 left."""

import json
import shutil
from pathlib import Path

import compatibility
import pytest
import tiny
import transformers

from hf_contrastive import AttributionPipeline, InputError, diagnose, explain_corpus, load_explanations, study
from hf_contrastive.corpus import journal
from hf_contrastive.corpus.run import InnerRows
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.evaluation.requests import request_for
from hf_contrastive.options import VIEWS, dataset_option_names
from hf_contrastive.runtime.distributed import get_accelerator

RELEASE_2 = Path(__file__).parents[1] / "release_2" / "stored"
TEXTS = ["A dull film", "A fine film", "Wow", "Not a dull film", "A dog"]
ROWS = [{"text": text, "label": ("bad", "good")[number % 2]} for number, text in enumerate(TEXTS)]
COMMANDS = {
    "study": lambda *arguments, **options: study(*arguments, method="lrp", faithfulness_texts=1, **options),
    "diagnose": lambda *arguments, **options: diagnose(*arguments, cues=1, **options),
}
# A value other than the default, and whether results depend on it.
OPTIONS = {
    "template": ("Say: {text}", True),
    "pooling": ("mean", True),
    "truncation": (False, True),
    "max_length": (20, True),
    "batch_size": (2, False),
    "steps": (3, True),
    "hypothesis_template": ("It is {}.", True),
    "samples": (4, True),
    "seed": (1, True),
    "recompute": (True, False),
}


@pytest.fixture(scope="module")
def explain():
    return tiny.explainer(built=tiny.model(id2label={0: "bad", 1: "good"}))


@pytest.fixture
def explained(monkeypatch):
    """Every input that any pipeline explains."""
    jobs, answered = [], AttributionPipeline.answered
    monkeypatch.setattr(AttributionPipeline, "answered", lambda self, new: jobs.extend(new) or answered(self, new))
    return jobs


@pytest.fixture
def model(explain, tmp_path):
    return CachedModel("tiny", explain, {"no": "bad", "yes": "good"}, {}, tmp_path, get_accelerator())


def read(model, texts, **contrast):
    cached = model.explanations("lrp", [request_for([text], **contrast) for text in texts])
    return dict(cached.read())


def test_a_text_is_explained_once_whatever_list_it_is_in(model, explain, explained):
    read(model, TEXTS[3:0:-1])
    texts = [*TEXTS, TEXTS[0]]
    explanations = read(model, texts)
    assert sorted(job.example.texts[0] for job in explained) == sorted(TEXTS)
    for index, expected in enumerate(explain(texts)):
        assert explanations[index].text == expected.text
        assert explanations[index].scores["contrastive"] == pytest.approx(expected.scores["contrastive"], abs=1e-5)


def test_explanations_come_in_the_order_of_the_requests(model):
    read(model, TEXTS[1::2])
    assert list(read(model, TEXTS)) == list(range(len(TEXTS)))


def test_the_models_own_contrast_is_not_explained_again(model, explained):
    first = read(model, ["Wow"])[0]
    assert read(model, ["Wow"], target=first.target, foil=first.foil)[0] == first
    assert len(explained) == 1
    assert read(model, ["Wow"], target=first.foil)[0].target == first.foil


def test_a_request_that_fails_is_named_and_the_others_are_kept(model, explained):
    requests = [request_for(["Wow"]), request_for(["Wow"], target="odd"), request_for(["A dog"])]
    for _ in range(2):
        cached = model.explanations("lrp", requests)
        assert [index for index, _ in cached.read(["words"])] == [0, 2]
        assert list(cached.failures) == [1] and "odd" in cached.failures[1]
    assert len(explained) == 2


def test_labels_in_the_datasets_names(model, explain):
    expected = {"bad": "no", "good": "yes"}[explain("Wow").prediction]
    cached = model.explanations("lrp", [request_for(["Wow"])]).with_label_names(model.dataset_labels)
    assert dict(cached.read(["prediction"])) == {0: {"prediction": expected}}
    assert model.predictions([["Wow"], [" "]]) == [expected, None]


def test_files_that_were_cut_off(model, tmp_path):
    expected = list(read(model, ["Dull film"]).values())
    measures = model.faithfulness({"lrp": expected}, {})
    for path in [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("faithfulness-*")]:
        path.write_bytes(path.read_bytes()[:20])
    assert list(read(model, ["Dull film"]).values()) == expected
    assert model.faithfulness({"lrp": expected}, {}) == measures


@pytest.mark.parametrize("command", COMMANDS)
def test_each_declared_option_reaches_the_model_and_finds_its_own_work(command, explain, explained, tmp_path):
    run = COMMANDS[command]
    run(explain, ROWS, tmp_path)
    assert set(OPTIONS) <= set(dataset_option_names())
    for name, (value, changes_results) in OPTIONS.items():
        explained.clear()
        results = run(explain, ROWS, tmp_path, **{name: value})
        assert results["settings"][name] == value
        assert {getattr(job.options, name) for job in explained} == ({value} if changes_results else set()), name
    explained.clear()
    run(explain, ROWS, tmp_path, seed=0, steps=50, truncation=True)  # the defaults
    run(explain, ROWS, tmp_path, seed=1)
    assert not explained


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("options", "message"), [({"steps": 0}, "steps"), ({"unit": "line"}, "option 'unit'")])
def test_a_wrong_option_is_refused_before_a_model_loads(command, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        COMMANDS[command](tmp_path / "no such model", ROWS, tmp_path, **options)


@pytest.mark.parametrize(("first", "second"), [("study", "diagnose"), ("diagnose", "study")])
def test_one_command_does_not_replace_the_others_results(first, second, explain, tmp_path):
    COMMANDS[first](explain, ROWS, tmp_path)
    with pytest.raises(InputError, match="would replace"):
        COMMANDS[second](explain, ROWS, tmp_path)


def test_an_interrupted_study_of_release_2_resumes(tmp_path, explained):
    """The run is made as that release made it, and under the name that it stored the finished one by."""
    folder = shutil.copytree(RELEASE_2 / "study", tmp_path / "study")
    explain = transformers.pipeline("contrastive-attribution", str(RELEASE_2 / "classifier"))
    sources = {path: [e["source"] for e in load_explanations(path)] for path in folder.glob("*/*/lrp/*.parquet")}
    (output,) = (path for path, rows in sources.items() if rows[0]["target"] is None)
    for path in sources:
        path.unlink()
    with compatibility.killed(journal, "append", 1):
        explain_corpus(InnerRows(sources[output]), output, explain, pooling="max", max_length=128, views=VIEWS)
    saved = len(explained)
    assert saved and not output.exists()
    study(explain, RELEASE_2 / "inputs/rows.jsonl", folder, method="lrp", faithfulness_texts=0)
    assert json.loads(Path(f"{output}.meta.json").read_text())["reused"] == saved


def test_an_interrupted_diagnosis_of_release_2_resumes(tmp_path, explained):
    """The run is made as that release made it, and under the name that it stored the finished one by."""
    folder = shutil.copytree(RELEASE_2 / "diagnosis", tmp_path / "diagnosis")
    texts = [json.loads(line)["text"] for line in (RELEASE_2 / "inputs/rows.jsonl").read_text().splitlines()]
    explain = transformers.pipeline("contrastive-attribution", str(RELEASE_2 / "classifier"))
    (output,) = (
        path.with_name(path.name.removesuffix(".meta.json"))
        for path in folder.glob("answers/*/*.meta.json")
        if (meta := json.loads(path.read_text()))["model"] == "classifier" and meta["rows"] == len(texts)
    )
    output.unlink()
    rows = InnerRows({"text": text, "target": None, "foil": None} for text in texts)
    with compatibility.killed(journal, "append", 1):
        explain_corpus(rows, output, explain, views=["contrastive"])
    saved = len(explained)
    assert saved and not output.exists()
    diagnose(explain, RELEASE_2 / "inputs/rows.jsonl", folder, cues=2)
    assert json.loads(Path(f"{output}.meta.json").read_text())["reused"] == saved
    assert len(explained) == len(texts)
