"""Acting on transformers' report of which weights a checkpoint filled."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TypedDict

import torch
import transformers

_NOT_FOR_TEXT = ("vision", "visual", "image", "audio", "multi_modal")


class LoadingInfo(TypedDict):
    """What `from_pretrained(..., output_loading_info=True)` returns beside the model."""

    missing_keys: Collection[str]
    unexpected_keys: Collection[str]
    mismatched_keys: Collection[tuple[str, torch.Size, torch.Size]]


def random_weights(model: "transformers.PreTrainedModel", report: LoadingInfo) -> list[str]:
    """The parameters that a text passes, and that the checkpoint did not fill."""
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
