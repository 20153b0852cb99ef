"""The pipeline's options, checked once at the door. Importing this is quick, so the command line can list them."""

import difflib
import inspect
import json
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import partial
from numbers import Integral
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.storage import recorded

METHOD_NAMES = (
    *("lrp", "attnlrp", "gradient_x_input", "gradient_norm"),
    *("erasure", "integrated_gradients", "shapley", "lime"),
)
VIEWS = ("target", "foil", "contrastive")
POOLINGS = ("sum", "max", "mean", "absmax")
CHAT_KEYS = ("tools", "documents", "enable_thinking", "chat_template_kwargs")  # of an input, beside `messages`
WHOLE_ANSWERS = ("whole", "mean")  # a side is the sum over the answer's tokens, or their mean
ANSWERS = ("first_token", *WHOLE_ANSWERS)
UNITS = ("word", "sentence", "line", "paragraph", "message", "document")
# Those for which sentencex has rules of their own. It takes any other code for a related language, or for English.
LANGUAGES = tuple(
    "am ar bg bn ca da de el en es fi fr gu hi hy it ja kk kn ml mr my nl pa pl pt ru sk ta te uk".split()  # noqa: SIM905
)

known_methods = dict.fromkeys(METHOD_NAMES)  # `register_method` adds to it

Given = str | int | tuple[int, int] | None  # a target or foil as the user names it


class DefaultViews(tuple[str, ...]):
    """Views that the user did not ask for, so an input that has other views may give those."""


class DefaultDate(str):
    """A `chat_date` that the user did not ask for. Stored work of another day is still this work."""


@dataclass(frozen=True)
class Options:
    target: Given = None
    foil: Given = None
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
    unit: str = "word"
    samples: int | None = None  # of shapley and lime
    seed: int = 0
    answer: str | None = None  # "whole" for an input with documents, and else "first_token"
    max_new_tokens: int | None = None  # of the model's own whole answer
    recompute: bool | None = None  # on if a text would not fit otherwise
    at: Given = None  # this and the next four stand in where an input lacks the key
    choices: tuple[str, ...] | None = None
    context: str | None = None
    documents: list[Any] | None = None
    focus: Given = None
    language: str | None = None  # of the texts, for splitting them into sentences; by default English
    chat_date: str | None = None  # what a chat template prints as today; by default the time of the call

    def recorded(self) -> dict[str, Any]:
        chat_date = None if isinstance(self.chat_date, DefaultDate) else self.chat_date
        deciding = replace(self, recompute=None, chat_date=chat_date)  # `recompute` changes no score
        return recorded(deciding, always=_IN_FORMAT_1)


_IN_FORMAT_1 = (
    *("target", "foil", "method", "views", "labels", "template", "pooling", "truncation", "max_length", "batch_size"),
    *("steps", "all_foils", "hypothesis_template"),
)


def checked_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options in the form that `Options` holds. `None` stands for an option left out."""
    for name in given:
        check_choice("option", name, [field.name for field in fields(Options)])
    return {name: _CHECKS[name](name, value) for name, value in given.items() if value is not None}


def checked_label(name: str, value: Any) -> Given:
    if hasattr(value, "tolist"):  # from NumPy or torch
        value = value.tolist()
    if value is None or isinstance(value, str) or _is_whole(value):
        return value
    if isinstance(value, (list, tuple)) and len(value) == 2 and all(map(_is_whole, value)):
        return int(value[0]), int(value[1])
    wanted = {"at": "a word of the text", "focus": "a part of the target"}.get(name, "a label's name or a class id")
    raise InputError(f"The {name} must be {wanted}, or for a span [start, end], not {value!r}.")


def checked_choices(name: str, value: Any) -> tuple[str, ...]:
    choices = () if isinstance(value, (str, Mapping, Set)) or not isinstance(value, Iterable) else tuple(value)
    if len(choices) < 2 or not all(isinstance(choice, str) for choice in choices):
        raise InputError(f"`{name}` must be a list of two or more strings, not {value!r:.80}.")
    return tuple(map(str, choices))


def checked_chat_argument(name: str, value: Any) -> Any:
    """As plain values, so that a result can hold them."""
    is_mapping = name == "chat_template_kwargs"
    if not isinstance(value, Mapping if is_mapping else (list, tuple)):
        raise InputError(f"`{name}` must be a {'dict' if is_mapping else 'list'}, not {value!r:.60}.")
    try:
        return json.loads(json.dumps(value, default=_as_json))
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold only what JSON can hold, or tools as functions: {error}") from None


def checked_date(name: str, value: Any) -> str:
    try:
        return datetime.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise InputError(
            f'{name} must be a date such as "2025-03-31", perhaps with a time, not {value!r:.60}.'
        ) from None


def _checked_language(name: str, value: Any) -> str:
    code = re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", value.strip().lower()) if isinstance(value, str) else None
    if not code:
        raise InputError(f'{name} must be a code such as "de" or "pt-BR", not {value!r:.60}.')
    if code[1] not in LANGUAGES:
        warnings.warn(
            f"There are no sentence rules for the language {code[1]!r}, so a related language's or English "
            f"abbreviations are used. Those with rules are {', '.join(LANGUAGES)}.",
            stacklevel=2,
        )
    return code[1]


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
        listed = ", ".join(repr(choice[:80]) for choice in choices[:50])
        listed += f" and {len(choices) - 50} more" if len(choices) > 50 else ""
        raise InputError(f"There is no {what} {value!r}.{hint} Choose from {listed}.")


def split_options(given: Mapping[str, Any], *kinds: Any) -> list[dict[str, Any]]:
    """The given keyword arguments, sorted by the dataclass that has a field for each."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    for name in given:
        check_choice("option", name, [known for own in names for known in own])
    return [{name: given[name] for name in own if name in given} for own in names]


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _checked_count(name: str, value: Any, least: int = 1) -> int:
    if not _is_whole(value) or value < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def _checked_switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return value


def _checked_string(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a string, not {value!r:.80}.")
    return value


def _checked_name(names: Iterable[str], name: str, value: Any) -> str:
    check_choice(name, value, names)
    return value


def _checked_template(name: str, value: Any) -> str:
    if not isinstance(value, str) or value.count("{text}") != 1 or value.count("{text_pair}") > 1:
        raise InputError(f"The template {value!r} must hold {{text}} once, and {{text_pair}} at most once.")
    return value


def _checked_hypothesis(name: str, value: Any) -> str:
    if not isinstance(value, str) or value.count("{}") != 1:
        raise InputError(f"The hypothesis template {value!r} must hold {{}} once, where the label goes.")
    return value


def _checked_views(name: str, value: Any) -> tuple[str, ...]:
    views = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    for view in views or [None]:
        check_choice("view", view, VIEWS)
    return tuple(view for view in VIEWS if view in views)


def _checked_labels(name: str, value: Any) -> tuple[str, ...]:
    labels = () if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
    if len(labels) < 2 or not all(isinstance(x, str) and x for x in labels) or len(set(labels)) < len(labels):
        raise InputError(f"labels must be a list of two or more different, non-empty strings, not {value!r}.")
    return tuple(map(str, labels))


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("target", "foil", "at", "focus"), checked_label),
    **dict.fromkeys(("max_length", "batch_size", "steps", "samples", "max_new_tokens"), _checked_count),
    **dict.fromkeys(("truncation", "all_foils", "recompute"), _checked_switch),
    **dict.fromkeys(("tools", "documents", "chat_template_kwargs"), checked_chat_argument),
    "method": partial(_checked_name, known_methods),
    "pooling": partial(_checked_name, POOLINGS),
    "unit": partial(_checked_name, UNITS),
    "answer": partial(_checked_name, ANSWERS),
    "views": _checked_views,
    "labels": _checked_labels,
    "template": _checked_template,
    "hypothesis_template": _checked_hypothesis,
    "seed": partial(_checked_count, least=0),
    "choices": checked_choices,
    "context": _checked_string,
    "language": _checked_language,
    "chat_date": checked_date,
}
