"""The pipeline's options, checked once at the door. Importing this is quick, so the command line can list them."""

import difflib
import inspect
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.storage import recorded

METHOD_NAMES = ("lrp", "attnlrp", "gradient_x_input", "gradient_norm", "erasure", "integrated_gradients")
VIEWS = ("target", "foil", "contrastive")
POOLINGS = ("sum", "max", "mean", "absmax")


@dataclass(frozen=True)
class Options:
    target: str | int | None = None
    foil: str | int | None = None
    method: str = "lrp"
    views: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None
    template: str | None = None
    pooling: str = "sum"
    truncation: bool = True
    max_length: int | None = None
    batch_size: int | None = None
    steps: int = 50  # of integrated_gradients
    all_foils: bool = False
    hypothesis_template: str = "This example is {}."
    tools: list[Any] | None = None
    chat_template_kwargs: dict[str, Any] | None = None

    def recorded(self) -> dict[str, Any]:
        return recorded(self, always=_IN_FORMAT_1)


_IN_FORMAT_1 = (
    *("target", "foil", "method", "views", "labels", "template", "pooling", "truncation", "max_length", "batch_size"),
    *("steps", "all_foils", "hypothesis_template"),
)


def checked_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options in the form that `Options` holds. `None` stands for an option left out."""
    for name in given:
        check_choice("option", name, [field.name for field in fields(Options)])
    options = {name: value for name, value in given.items() if value is not None}
    for name, value in options.items():
        if name in ("target", "foil"):
            options[name] = checked_label(name, value)
        elif name in ("method", "pooling"):
            check_choice(name, value, METHOD_NAMES if name == "method" else POOLINGS)
        elif name == "views":
            options[name] = _checked_views(value)
        elif name == "labels":
            options[name] = _checked_labels(value)
        elif name == "template":
            if not isinstance(value, str) or value.count("{text}") != 1 or value.count("{text_pair}") > 1:
                raise InputError(f"The template {value!r} must hold {{text}} once, and {{text_pair}} at most once.")
        elif name == "hypothesis_template":
            if not isinstance(value, str) or value.count("{}") != 1:
                raise InputError(f"The hypothesis template {value!r} must hold {{}} once, where the label goes.")
        elif name in ("tools", "chat_template_kwargs"):
            options[name] = checked_chat_argument(name, value)
        elif name in ("truncation", "all_foils"):
            if not isinstance(value, bool):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        elif isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
        else:
            options[name] = int(value)
    return options


def checked_label(name: str, value: Any) -> str | int | None:
    if getattr(value, "ndim", None) == 0:  # a NumPy or torch scalar
        value = value.item()
    if value is None or (isinstance(value, (str, int)) and not isinstance(value, bool)):
        return value
    raise InputError(f"The {name} must be a label's name or a class id, not {value!r}.")


def checked_chat_argument(name: str, value: Any) -> Any:
    """As plain values, so that a result can hold them."""
    is_mapping = name == "chat_template_kwargs"
    if not isinstance(value, Mapping if is_mapping else (list, tuple)):
        raise InputError(f"`{name}` must be a {'dict' if is_mapping else 'list'}, not {value!r:.60}.")
    try:
        return json.loads(json.dumps(value, default=_as_json))
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold only what JSON can hold, or tools as functions: {error}") from None


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if not inspect.isroutine(value):
        raise TypeError(f"{value!r:.60} is neither")
    from transformers.utils import chat_template_utils as tools

    try:
        return tools.get_json_schema(value)
    except (tools.DocstringParsingException, tools.TypeHintParsingException) as error:
        raise ValueError(error) from None


def check_choice(what: str, value: Any, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        lowered = {choice.lower(): choice for choice in choices}
        nearest = difflib.get_close_matches(str(value).lower(), lowered, n=1)
        hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
        listed = ", ".join(map(repr, choices[:50])) + (f" and {len(choices) - 50} more" if len(choices) > 50 else "")
        raise InputError(f"There is no {what} {value!r}.{hint} Choose from {listed}.")


def split_options(given: Mapping[str, Any], *kinds: Any) -> list[dict[str, Any]]:
    """The given keyword arguments, sorted by the dataclass that has a field for each."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    for name in given:
        check_choice("option", name, [known for own in names for known in own])
    return [{name: given[name] for name in own if name in given} for own in names]


def _checked_views(value: Any) -> tuple[str, ...]:
    views = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    for view in views or [None]:
        check_choice("view", view, VIEWS)
    return tuple(view for view in VIEWS if view in views)


def _checked_labels(value: Any) -> tuple[str, ...]:
    labels = () if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
    if len(labels) < 2 or not all(isinstance(x, str) and x for x in labels) or len(set(labels)) < len(labels):
        raise InputError(f"labels must be a list of two or more different, non-empty strings, not {value!r}.")
    return tuple(map(str, labels))
