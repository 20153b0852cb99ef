"""The modules that `evaluate.load` gives."""

from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import datasets
import evaluate
import numpy as np
import pytest
import torch

from hf_contrastive import InputError, scoring
from hf_contrastive.names import METRICS

SCORES = [[0.5, -0.25, None], [0.125, 0.75, 0.25], [2.0, 1.0, 3.0]]
MASKS = [[1, 0, 0], [1, 0, 1], [0, 0, 0]]


@pytest.fixture
def load(tmp_path):
    return lambda name, **options: evaluate.load(name, cache_dir=str(tmp_path), **options)


def data(name, rows=slice(None)):
    return {"predictions": SCORES[rows], **({} if name == "explanation_entropy" else {"references": MASKS[rows]})}


def expected(name, **options):
    return getattr(scoring, name)(**data(name), **options)


@pytest.mark.parametrize("name", METRICS)
def test_compute_add_and_add_batch(load, name):
    metric = load(name)
    assert isinstance(metric, evaluate.Metric)
    assert (metric.name, files(f"hf_contrastive.metrics.{name}").joinpath("README.md").is_file()) == (name, True)
    assert metric.compute(**data(name), per_example=True) == expected(name, per_example=True)
    metric.add(**{key[:-1]: column[0] for key, column in data(name).items()})
    metric.add_batch(**data(name, slice(1, 2)))
    found = metric.compute(**data(name, slice(2, 3)))
    assert found == expected(name)
    assert {type(value) for value in found.values()} == {float, int}


def test_combine_hands_every_option_to_every_module():
    combined = evaluate.combine(list(METRICS))
    whole = expected(METRICS[0], average="macro") | expected(METRICS[1]) | expected(METRICS[2])
    assert combined.compute(predictions=SCORES, references=MASKS, average="macro") == whole
    combined.add(prediction=SCORES[0], reference=MASKS[0])
    combined.add_batch(predictions=SCORES[1:], references=MASKS[1:])
    assert combined.compute(average="macro") == whole


@pytest.mark.parametrize("first", [1, 3])
def test_several_processes(load, first):
    """evaluate's processes meet through files and locks, which threads use in the same way."""

    def part(index):
        metric = load("rationale_agreement", num_process=2, process_id=index, experiment_id="two")
        own = data("rationale_agreement", slice(first, None) if index else slice(first))
        return metric.compute(**own) if own["predictions"] else metric.compute()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(part, range(2))) == [expected("rationale_agreement"), None]


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        torch.tensor,
        lambda rows: [torch.tensor(row, dtype=torch.bfloat16, requires_grad=True) for row in rows],
        lambda rows: datasets.Dataset.from_dict({"column": rows})["column"],
        lambda rows: datasets.Dataset.from_dict({"column": rows}).with_format("torch")["column"],
    ],
)
def test_containers(load, container):
    found = load("rationale_agreement").compute(predictions=container(SCORES[1:]), references=container(MASKS[1:]))
    assert found == scoring.rationale_agreement(SCORES[1:], MASKS[1:])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"predictions": [[1], [1, 2]], "references": [[1], [1]]}, "words in example 4"),
        ({"predictions": [[1], [np.nan]], "references": [[1], [1]]}, "Example 4 of `predictions` holds nan"),
        ({"predictions": [[]], "references": [[]]}, "Example 3 of `predictions` is empty"),
        ({"predictions": [None], "references": [[1]]}, "Example 3 of `predictions`"),
        ({"predictions": [[1]], "references": [[0.5]]}, "Example 3 of `references`"),
        ({"predictions": [[1]], "references": []}, "number of examples"),
        ({"average": "micro"}, "Did you mean 'macro'"),
    ],
)
def test_a_mistake_names_the_example_and_costs_no_other(load, given, message):
    metric = load("rationale_agreement")
    metric.add_batch(predictions=SCORES, references=MASKS)
    with pytest.raises(InputError, match=message):
        metric.compute(**given)
    assert metric.compute() == expected("rationale_agreement")


@pytest.mark.parametrize("given", [{}, {"predictions": [], "references": []}])
def test_no_examples(load, given):
    with pytest.raises(InputError, match="no examples"):
        load("rationale_agreement").compute(**given)


def test_another_name_goes_to_the_library(load, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_MODULES_CACHE", tmp_path / "modules")
    (tmp_path / "mine.py").write_text(
        "import datasets\nimport evaluate\n\nclass Mine(evaluate.Metric):\n    def _info(self):\n"
        "        return evaluate.MetricInfo('mine', '', datasets.Features({'predictions': datasets.Value('int8')}))\n"
    )
    assert load(str(tmp_path / "mine.py")).description == "mine"
