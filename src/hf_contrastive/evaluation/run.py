"""One call of a command that evaluates models on a dataset: its options, its models and its output folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar

from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.evaluation.folder import RESULTS, FolderLayout, ResultsFolder
from hf_contrastive.evaluation.model import CachedModel, ModelRecord
from hf_contrastive.explainer import Explainer
from hf_contrastive.explainer.naming import ModelSources, label_names, named_models
from hf_contrastive.json_types import JsonValue
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.names import VERSION
from hf_contrastive.options import checked_options, dataset_option_names, split_options
from hf_contrastive.runtime.distributed import get_accelerator, on_main
from hf_contrastive.storage import read_json

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

FORMAT_VERSION = 1

SettingsT = TypeVar("SettingsT", bound="DataclassInstance")


class ResultsHeader(TypedDict):
    """The keys that every `results.json` begins with."""

    format_version: int
    hf_contrastive_version: str
    dataset: str
    labels: list[str]
    models: list[ModelRecord]
    settings: dict[str, JsonValue]


class Evaluation(Generic[SettingsT]):
    """Making one checks the options and the output folder, and loads nothing. One model is in memory at a time.

    Args:
        options: the fields of `settings_class`, `Reading` and `Loading`, and the models' options that
            `dataset_option_names` lists. A field of `settings_class` with such a name sets that option's default.
    """

    def __init__(
        self,
        models: ModelSources,
        dataset: DataSource,
        output: str | os.PathLike[str],
        options: Mapping[str, Any],
        settings_class: type[SettingsT],
        layout: FolderLayout,
    ) -> None:
        names = dataset_option_names()
        settings, reading, loading, model_options = split_options(options, settings_class, Reading, Loading, names)
        checked_options(model_options)
        self.settings = settings_class(**settings)
        self.reading = Reading(**reading)
        self.dataset_name = name_of(dataset)
        self.models = named_models(models)
        self.folder = ResultsFolder(Path(output), layout)
        self.accelerator = get_accelerator(cpu=loading.get("device") == "cpu")
        self._loading = Loading(**loading)
        self._model_options = model_options
        self._defaults = {name: getattr(self.settings, name) for name in names if hasattr(self.settings, name)}
        self._loaded: dict[str, Explainer] = {}

    def explainer(self, name: str) -> Explainer:
        if name not in self._loaded:
            self._loaded.clear()
            self._loaded[name] = as_pipeline(self.models[name], self._loading)
        return self._loaded[name]

    def cached_model(
        self, name: str, labels: Sequence[str], model_labels: Sequence[str] | None, **options: JsonValue
    ) -> CachedModel:
        """The model that chooses among the dataset's `labels`, which it may know as `model_labels`, in that order.

        `options` are those that the command fixes, such as `views`. Let go of it before asking for another model.
        """
        explainer = self.explainer(name)
        names, label_options = label_names(name, explainer, labels, model_labels)
        defaults = {key: x for key, x in self._defaults.items() if key not in explainer.backend.unsupported_options}
        options = defaults | self._model_options | label_options | options
        return CachedModel(name, explainer, names, options, self.folder.cache, self.accelerator)

    def header(self, labels: list[str], models: list[ModelRecord], settings: Mapping[str, JsonValue]) -> ResultsHeader:
        """`settings` are the command's that decide its results. The options that were passed for the models follow."""
        return {
            "format_version": FORMAT_VERSION,
            "hf_contrastive_version": VERSION,
            "dataset": self.dataset_name,
            "labels": labels,
            "models": models,
            "settings": {**settings, **checked_options(self._model_options)},
        }

    def finish(self, write: Callable[[], None]) -> Any:
        """Run `write` in the main process. Every process then gets what `results.json` holds."""
        on_main(self.accelerator, write)
        return read_json(self.folder.path / RESULTS)


def method_without_gradients(models: ModelSources) -> str | None:
    """If one of the models has no gradients, its own method. It replaces a command's default for all of them."""
    explainers = (model for model in named_models(models).values() if isinstance(model, Explainer))
    return next((x.options().method for x in explainers if not x.backend.has_gradients), None)
