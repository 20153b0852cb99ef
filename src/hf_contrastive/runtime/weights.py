"""Acting on transformers' report of which weights a checkpoint filled."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import transformers

_NOT_FOR_TEXT = ("vision", "visual", "image", "audio", "multi_modal")


def random_weights(model: Any, report: Mapping[str, Any]) -> list[str]:
    """The parameters that a text passes, and that the checkpoint did not fill. `report` is the loading info."""
    unfilled = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    unused = (*_NOT_FOR_TEXT, "pooler") if model.base_model is model else _NOT_FOR_TEXT
    return [key for key, _ in model.named_parameters() if key in unfilled and not any(x in key for x in unused)]


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' loading report, where we act on it ourselves."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
