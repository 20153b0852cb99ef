"""Per-word values in any container, checked and turned into arrays. Inside an array, NaN stands for `None`."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_contrastive.errors import InputError

Values = NDArray[np.float64]


def as_list(given: Any, what: str, holding: str) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given  # NumPy, pandas, and tensors on any device
    if isinstance(given, (str, bytes, Mapping)) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list with {holding}, not {given!r:.60}.")
    return list(given)


def read_values(given: Any, what: str) -> Values:
    values = [x.item() if getattr(x, "ndim", None) == 0 else x for x in as_list(given, what, "one number per word")]
    if not values:
        raise InputError(f"{what} is empty. Pass one number per word, or leave the example out.")
    for index, value in enumerate(values):
        if value is not None and not (isinstance(value, (int, float)) and math.isfinite(value)):
            raise InputError(
                f"{what} holds {value!r:.40} at word {index}. Pass finite numbers, and None for a word without one."
            )
    return np.array(values, dtype=float)


def read_columns(first: int = 0, **columns: Any) -> list[list[Values]]:
    """Each column as one array per example. They must line up. Errors count examples from `first`."""
    listed = {name: as_list(column, f"`{name}`", "one list per text") for name, column in columns.items()}
    check_same_size(listed, "examples")
    read = {
        name: [read_values(values, f"Example {index} of `{name}`") for index, values in enumerate(column, first)]
        for name, column in listed.items()
    }
    for index, example in enumerate(zip(*read.values(), strict=True), first):
        check_same_size(dict(zip(read, example, strict=True)), f"words in example {index}")
    return list(read.values())


def check_same_size(named: Mapping[str, Sized], unit: str) -> None:
    if len({len(values) for values in named.values()}) > 1:
        sizes = " and ".join(f"{len(values)} in `{name}`" for name, values in named.items())
        raise InputError(
            f"The number of {unit} differs: {sizes}. Both must cover the same texts and the same words; "
            "give the pipeline each text's `words` to score those."
        )


def is_mask(values: Values) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def check_masks(column: Sequence[Values], name: str, first: int = 0) -> None:
    for index, values in enumerate(column, first):
        if not is_mask(values):
            raise InputError(
                f"Example {index} of `{name}` holds values other than 0 and 1, and a mask is needed. "
                "hf_contrastive.scoring.top_k and majority_vote make one."
            )
