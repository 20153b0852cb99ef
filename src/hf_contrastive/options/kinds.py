"""The kinds of value that an option can take: how each is checked in Python, and typed on the command line."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import checks
from hf_contrastive.options.methods import known_methods


@dataclass(frozen=True)
class Kind:
    check: Callable[[str, Any], JsonValue]  # from the option's name and a user's value, to the value that is kept
    parse: Callable[[str], JsonValue | Path] = str  # from what follows the flag
    metavar: str | None = None
    choices: Collection[str] | None = None
    takes_several: bool = False  # arguments after the flag


def one_of(names: Collection[str]) -> Kind:
    return Kind(partial(checks.checked_name, names), choices=names)


def comma_separated(text: str) -> list[str]:
    return text.split(",")


def with_line_breaks(text: str) -> str:
    return text.replace("\\n", "\n")


def stripped_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def json_object(text: str) -> JsonValue:
    return json.loads(text)  # argparse names this function when the text is not JSON


COUNT = Kind(checks.checked_count, int, "N")  # 1 or more
WHOLE_NUMBER = Kind(partial(checks.checked_count, least=0), int, "N")  # 0 or more
NUMBER = Kind(checks.checked_number, float, "X")  # any that is finite
POSITIVE_NUMBER = Kind(partial(checks.checked_number, above=0), float, "X")
SWITCH = Kind(checks.checked_switch)
TEXT = Kind(checks.checked_string)

LABEL = Kind(checks.checked_label)
LABELS = Kind(checks.checked_labels, comma_separated, "A,B,C")
METHOD = Kind(partial(checks.checked_name, known_methods))  # no `choices`: a plugin is run after the flags are read
VIEW_NAMES = Kind(checks.checked_views, stripped_names, "A,B")
TEMPLATE = Kind(checks.checked_template, with_line_breaks)
HYPOTHESIS = Kind(checks.checked_hypothesis, metavar="TEMPLATE")
CHOICES = Kind(checks.checked_choices, metavar="CHOICE", takes_several=True)
TOOLS = Kind(checks.checked_chat_argument, Path, "FILE")
DOCUMENTS = Kind(checks.checked_chat_argument, Path, "FILE", takes_several=True)
CHAT_ARGUMENTS = Kind(checks.checked_chat_argument, json_object, "JSON")
NAME_OR_FOLDER = Kind(checks.checked_model_name, metavar="MODEL")
PHRASES = Kind(checks.checked_phrases, stripped_names, "A,B,C")
DATE = Kind(checks.checked_date, metavar="DATE")
LANGUAGE = Kind(checks.checked_language, metavar="CODE")
