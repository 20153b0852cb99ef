"""The undocumented names by which `datasets` and `evaluate` find a builder or a metric."""

import inspect
from pathlib import Path

import datasets
import evaluate
import pytest
from hf_contrastive.dataset_scripts.medical_bios import medical_bios

from hf_contrastive.private_api.datasets import downloads_folder


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (datasets.load, "dataset_module_factory"),
        (datasets.inspect, "dataset_module_factory"),
        (evaluate.loading, "evaluation_module_factory"),
    ],
    ids=["datasets.load", "datasets.inspect", "evaluate.loading"],
)
def test_the_function_that_we_wrap_takes_the_name_first(module, name):
    factory = getattr(module, name)
    assert hasattr(factory, "__wrapped__")
    assert next(iter(inspect.signature(factory).parameters)) == "path"


def test_datasets_asks_that_function_for_a_builder(invented_data):
    assert type(datasets.load_dataset_builder("medical_bios")).__module__ == medical_bios.__name__
    assert "rationales" in datasets.get_dataset_config_names("medical_bios")


def test_evaluate_asks_that_function_for_a_metric(tmp_path):
    metric = evaluate.load("explanation_entropy", cache_dir=str(tmp_path))
    assert type(metric).__module__ == "hf_contrastive.metrics.explanation_entropy.explanation_entropy"


def test_a_builders_downloads_follow_its_cache_folder(invented_data, tmp_path):
    builder = datasets.load_dataset_builder("medical_bios", cache_dir=str(tmp_path / "elsewhere"))
    assert Path(downloads_folder(builder)).parent == tmp_path / "elsewhere"
