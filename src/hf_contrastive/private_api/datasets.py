"""The private and undocumented names of `datasets`, which has no way to register a dataset under a name."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from datasets import DatasetBuilder
    from datasets.load import DatasetModule


def register_datasets(modules: Mapping[str, str]) -> None:
    """Have `load_dataset(name)` use the builder in the module `modules[name]`, once `datasets` is imported."""

    def find(
        original: Callable[..., "DatasetModule"], _: None, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> "DatasetModule":
        name = args[0] if args else kwargs.get("path")
        if not isinstance(name, str) or name not in modules:
            return original(*args, **kwargs)
        from datasets.load import DatasetModule

        return DatasetModule(modules[name], hash="", builder_kwargs={})

    for caller in ("datasets.load", "datasets.inspect"):
        wrapt.register_post_import_hook(
            lambda module: wrapt.wrap_function_wrapper(module, "dataset_module_factory", find), caller
        )


def downloads_folder(builder: "DatasetBuilder") -> str:
    """Where a builder's downloads go by default. It follows the user's `cache_dir`, which no public attribute holds."""
    return builder._cache_downloaded_dir
