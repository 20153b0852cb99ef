"""Checking a user's values. Each `checked_` function takes the option's name and value, and gives its plain form."""

import difflib
import inspect
import json
import math
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Set
from datetime import datetime
from numbers import Integral, Real
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options.values import LANGUAGES, VIEWS, Given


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


def checked_language(name: str, value: Any) -> str:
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


def _as_json(value: Any) -> JsonValue:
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


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def checked_count(name: str, value: Any, least: int = 1) -> int:
    if not _is_whole(value) or value < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def checked_number(name: str, value: Any, above: float = -math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r:.60}.")
    if float(value) <= above:
        raise InputError(f"{name} must be more than {above:g}, not {value!r}.")
    return float(value)


def checked_switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return value


def checked_string(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a string, not {value!r:.80}.")
    return value


def checked_model_name(name: str, value: Any) -> str:
    if not isinstance(value, (str, os.PathLike)) or not str(value).strip():
        raise InputError(f"{name} must be a model's name on the Hub or its folder, not {value!r:.60}.")
    return os.fspath(value)


def checked_phrases(name: str, value: Any) -> tuple[str, ...]:
    phrases = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(phrase, str) and phrase.strip() for phrase in phrases):
        raise InputError(f"{name} must be a list of words or phrases, not {value!r:.80}.")
    return tuple(sorted(set(map(str, phrases))))


def checked_name(names: Iterable[str], name: str, value: Any) -> str:
    check_choice(name, value, names)
    return value


def checked_template(name: str, value: Any) -> str:
    if not isinstance(value, str) or value.count("{text}") != 1 or value.count("{text_pair}") > 1:
        raise InputError(f"The template {value!r} must hold {{text}} once, and {{text_pair}} at most once.")
    return value


def checked_hypothesis(name: str, value: Any) -> str:
    if not isinstance(value, str) or value.count("{}") != 1:
        raise InputError(f"The hypothesis template {value!r} must hold {{}} once, where the label goes.")
    return value


def checked_views(name: str, value: Any) -> tuple[str, ...]:
    views = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    for view in views or [None]:
        check_choice("view", view, VIEWS)
    return tuple(view for view in VIEWS if view in views)


def checked_labels(name: str, value: Any) -> tuple[str, ...]:
    labels = () if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
    if len(labels) < 2 or not all(isinstance(x, str) and x for x in labels) or len(set(labels)) < len(labels):
        raise InputError(f"{name} must be a list of two or more different, non-empty strings, not {value!r}.")
    return tuple(map(str, labels))
