"""The options of a call, and the methods' names. Importing this is quick, so the command line can list them."""

from hf_contrastive.options.checks import (
    check_choice,
    checked_chat_argument,
    checked_choices,
    checked_count,
    checked_date,
    checked_label,
)
from hf_contrastive.options.declarations import (
    Options,
    checked_options,
    dataset_option_names,
    declared_options,
    split_options,
)
from hf_contrastive.options.methods import METHOD_NAMES, MethodProperties, known_methods, method_properties
from hf_contrastive.options.values import (
    ANSWERS,
    CHAT_KEYS,
    CITING_OPTIONS,
    NO_EDITOR,
    PASSAGE_UNITS,
    POOLINGS,
    UNITS,
    VIEWS,
    WHOLE_ANSWERS,
    DefaultDate,
    DefaultViews,
    Given,
)

__all__ = [
    "ANSWERS",
    "CHAT_KEYS",
    "CITING_OPTIONS",
    "METHOD_NAMES",
    "NO_EDITOR",
    "PASSAGE_UNITS",
    "POOLINGS",
    "UNITS",
    "VIEWS",
    "WHOLE_ANSWERS",
    "DefaultDate",
    "DefaultViews",
    "Given",
    "MethodProperties",
    "Options",
    "check_choice",
    "checked_chat_argument",
    "checked_choices",
    "checked_count",
    "checked_date",
    "checked_label",
    "checked_options",
    "dataset_option_names",
    "declared_options",
    "known_methods",
    "method_properties",
    "split_options",
]
