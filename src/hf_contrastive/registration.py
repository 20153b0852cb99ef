"""Plugging into Hugging Face's libraries.

None of them has entry points for plugins, and importing them takes seconds, so each is hooked when, and if, it is
imported. `tests/test_registration.py` fails if an internal that is used here changes.
"""

import importlib
from collections.abc import Callable
from typing import Any

import wrapt

from hf_contrastive.names import DATASETS, METRICS


def install() -> None:
    # The module registers itself once it is whole, as it may be the very one that is importing transformers.
    wrapt.register_post_import_hook(
        lambda _: importlib.import_module("hf_contrastive.pipeline"), "transformers.pipelines"
    )
    for name in ("datasets.load", "datasets.inspect"):
        wrapt.register_post_import_hook(_hook("dataset_module_factory", _find_dataset), name)
    wrapt.register_post_import_hook(_hook("evaluation_module_factory", _find_metric), "evaluate.loading")


def _hook(function: str, wrapper: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda module: wrapt.wrap_function_wrapper(module, function, wrapper)


def _find_dataset(original: Callable[..., Any], _: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = args[0] if args else kwargs.get("path")
    if name not in DATASETS:
        return original(*args, **kwargs)
    from datasets.load import DatasetModule

    return DatasetModule(f"hf_contrastive.dataset_scripts.{name}.{name}", hash="", builder_kwargs={})


def _find_metric(original: Callable[..., Any], _: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = args[0] if args else kwargs.get("path")
    if name not in METRICS:
        return original(*args, **kwargs)
    from evaluate.loading import ImportableModule

    return ImportableModule(f"hf_contrastive.metrics.{name}.{name}", hash=name)
