"""The undocumented names of `evaluate`, which has no way to register a metric under a name."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from evaluate.loading import ImportableModule


def register_metrics(modules: Mapping[str, str]) -> None:
    """Have `evaluate.load(name)` use the metric in the module `modules[name]`, once `evaluate` is imported."""

    def find(
        original: Callable[..., "ImportableModule"], _: None, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> "ImportableModule":
        name = args[0] if args else kwargs.get("path")
        if not isinstance(name, str) or name not in modules:
            return original(*args, **kwargs)
        from evaluate.loading import ImportableModule

        return ImportableModule(modules[name], hash=name)

    wrapt.register_post_import_hook(
        lambda module: wrapt.wrap_function_wrapper(module, "evaluation_module_factory", find), "evaluate.loading"
    )
