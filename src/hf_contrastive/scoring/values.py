"""Per-word values in any container, checked and turned into arrays. Inside an array, NaN stands for `None`."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hf_contrastive.errors import InputError

Values: TypeAlias = NDArray[np.float64]
# What callers pass: lists, arrays, tensors or a dataset's columns.
WordValues: TypeAlias = Iterable[float | None]  # a number for each word of one text, or None for a word without one
Column: TypeAlias = Iterable[WordValues]  # those of several texts, or of one text's annotators
Item = TypeVar("Item")


def as_list(items: Iterable[Item] | None, what: str, holding: str) -> list[Item]:
    """The items of a container. Anything else is an error, which says that `what` should be a list `holding` that."""
    items = (
        items.tolist() if items is not None and hasattr(items, "tolist") else items
    )  # NumPy, pandas, and tensors on any device
    if isinstance(items, (str, bytes, Mapping)) or not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list with {holding}, not {items!r:.60}.")
    return list(items)


def read_values(word_values: WordValues | None, what: str) -> Values:
    """One text's values as an array. `what` names them in an error."""
    values = [_as_python(value) for value in as_list(word_values, what, "one number per word")]
    if not values:
        raise InputError(f"{what} is empty. Pass one number per word, or leave the example out.")
    for index, value in enumerate(values):
        if value is not None and not (isinstance(value, (int, float)) and math.isfinite(value)):
            raise InputError(
                f"{what} holds {value!r:.40} at word {index}. Pass finite numbers, and None for a word without one."
            )
    return np.array(values, dtype=float)


def _as_python(value: float | None) -> float | None:
    """Unwraps a scalar of NumPy or torch."""
    return value.item() if value is not None and hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value


def read_columns(first: int = 0, **columns: Column) -> list[list[Values]]:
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


def with_none(values: Values) -> list[float | None]:
    """The values as callers get them: a list, with `None` in place of NaN."""
    return [None if math.isnan(value) else value for value in values.tolist()]
