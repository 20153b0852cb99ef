"""Every public function documents its parameters and its result, and has an example that runs.

An example runs in a temporary folder that holds `reviews.csv`, with `hf_contrastive`, `pipeline` and a mock server's
`url` in scope. Tiny random models stand in for those of the Hub, so an example may print only what
holds for any weights.
"""

import csv
import doctest
import functools
import inspect
from pathlib import Path

import griffe
import huggingface_hub
import pytest
import tiny
import transformers
from mock_server import MockServer

import hf_contrastive
from hf_contrastive import scoring
from hf_contrastive.lrp import differentiable, graph
from hf_contrastive.names import DEFAULT_MODEL

REVIEWS = {
    "NEGATIVE": ["A dull film.", "An awful film.", "Not a fine film.", "Dull and awful.", "Wow, so dull!", "Not good."],
    "POSITIVE": ["A fine film.", "A great film.", "Not a dull film.", "Fine and warm.", "Wow, so fine!", "Not bad."],
}


def is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] == "hf_contrastive"


def public_methods(cls):
    """The methods that the class, or a base of ours, defines. Those of other libraries' bases are theirs."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    members = {name: getattr(cls, name) for name in sorted(names) if name == "__call__" or not name.startswith("_")}
    return {name: member for name, member in members.items() if inspect.isroutine(member) and callable(member)}


def public_objects():
    objects = {name: getattr(hf_contrastive, name) for name in hf_contrastive.__all__}
    objects |= {f"scoring.{name}": getattr(scoring, name) for name in scoring.__all__}
    objects |= {"lrp.graph.held": graph.held, "lrp.differentiable.relevance": differentiable.relevance}
    for name, value in list(objects.items()):
        if inspect.isclass(value):
            methods = public_methods(value).items()
            # A method that several classes inherit is checked once.
            objects |= {f"{name}.{key}": method for key, method in methods if method not in objects.values()}
    return objects


PUBLIC = public_objects()
FUNCTIONS = [name for name, value in PUBLIC.items() if not inspect.isclass(value)]


def docstring(value):
    """The object's own docstring, and not one that it inherits."""
    return inspect.cleandoc(value.__doc__ or "")


def sections(value):
    return {
        section.kind.value: section for section in griffe.Docstring(docstring(value)).parse("google", warnings=False)
    }


def parameter_names(function):
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    parameters = inspect.signature(function).parameters.values()
    return [stars.get(p.kind, "") + p.name for p in parameters if p.name not in ("self", "cls")]


@functools.cache
def examples(name):
    return doctest.DocTestParser().get_examples(docstring(PUBLIC[name]))


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """By a model's name on the Hub, the folder of a tiny random one of its kind."""
    classifier = tiny.model(id2label=dict(enumerate(REVIEWS)), label2id={label: i for i, label in enumerate(REVIEWS)})
    explainers = {
        DEFAULT_MODEL: tiny.explainer(built=classifier),
        "dslim/bert-base-NER": tiny.explainer("bert", "tokens"),
        "openai-community/gpt2": tiny.explainer("gpt2", "causal"),
        "HuggingFaceTB/SmolLM2-135M-Instruct": tiny.explainer("llama", "causal"),
    }
    folders = {name: tmp_path_factory.mktemp("stand_in") for name in explainers}
    for name, explain in explainers.items():
        explain.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="module")
def url():
    with MockServer("vllm") as server:
        yield server.url


@pytest.fixture
def example_folder(tmp_path, monkeypatch, stand_ins):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    # A folder is taken before a Hub repository of the same name.
    for name, folder in stand_ins.items():
        Path(name).parent.mkdir()
        Path(name).symlink_to(folder)
    with open("reviews.csv", "w", newline="") as file:
        rows = [
            (text, label)
            for texts in zip(*REVIEWS.values(), strict=True)
            for label, text in zip(REVIEWS, texts, strict=True)
        ]
        csv.writer(file).writerows([("text", "label"), *rows])


@pytest.mark.parametrize("name", PUBLIC)
def test_it_has_a_docstring(name):
    assert docstring(PUBLIC[name])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_args_names_exactly_the_parameters(name):
    section = sections(PUBLIC[name]).get("parameters")
    documented = [parameter.name for parameter in section.value] if section else []
    assert documented == parameter_names(PUBLIC[name])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_result_is_described_if_there_is_one(name):
    returns_nothing = inspect.signature(PUBLIC[name]).return_annotation in (None, "None")
    assert returns_nothing != bool({"returns", "yields"} & sections(PUBLIC[name]).keys())


@pytest.mark.parametrize("name", [name for name in PUBLIC if name in FUNCTIONS or examples(name)])
def test_its_example_runs(name, example_folder, nothing_stays_registered, url):
    assert examples(name), "The docstring needs an `Example:` with lines that begin with >>>."
    scope = {"hf_contrastive": hf_contrastive, "pipeline": transformers.pipeline, "url": url}
    test = doctest.DocTest(examples(name), scope, name, filename=None, lineno=None, docstring=None)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, verbose=False)
    outcome = runner.run(test, out=report.append)
    assert not outcome.failed, "".join(report)
    assert outcome.attempted, "Every line of the example is skipped."
