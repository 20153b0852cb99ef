"""Plugging into Hugging Face's libraries.

None of them has entry points for plugins, and importing them takes seconds, so each is hooked when, and if, it is
imported.
"""

import importlib

import wrapt

from hf_contrastive.names import DATASETS, METRICS
from hf_contrastive.private_api.datasets import register_datasets
from hf_contrastive.private_api.evaluate import register_metrics


def install() -> None:
    # The module registers itself once it is whole, as it may be the very one that is importing transformers.
    wrapt.register_post_import_hook(
        lambda _: importlib.import_module("hf_contrastive.pipeline"), "transformers.pipelines"
    )
    register_datasets({name: f"hf_contrastive.dataset_scripts.{name}.{name}" for name in DATASETS})
    register_metrics({name: f"hf_contrastive.metrics.{name}.{name}" for name in METRICS})
