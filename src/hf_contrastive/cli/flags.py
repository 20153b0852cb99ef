"""Reading the values of flags that several commands share."""

import argparse
from dataclasses import fields
from typing import Any

TEMPLATE = r"a prompt that holds {text}; \n is a line break"


def template(value: str) -> str:
    return value.replace("\\n", "\n")


def items(value: str) -> list[str]:
    return value.split(",")


def given(arguments: argparse.Namespace, kind: Any) -> dict[str, Any]:
    """The flags that were passed, of those that the dataclass has a field for."""
    values = {field.name: getattr(arguments, field.name, None) for field in fields(kind)}
    return {name: value for name, value in values.items() if value is not None}
