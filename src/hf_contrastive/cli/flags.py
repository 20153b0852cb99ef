"""Reading the values of flags that several commands share."""

import argparse
import runpy
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_contrastive.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

LABEL = "the label of every text, for data that has none"
TEMPLATE = r"a prompt that holds {text}; \n is a line break"


def add_plugin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        type=Path,
        metavar="FILE.py",
        help="run this first, for its methods, heads or rules",
    )


def run_plugins(arguments: argparse.Namespace) -> None:
    for path in getattr(arguments, "plugin", None) or ():
        if not path.is_file():
            raise InputError(f"--plugin takes a Python file, and there is none at {path}.")
        runpy.run_path(str(path))


def passed(arguments: argparse.Namespace, kind: "type[DataclassInstance]") -> dict[str, Any]:
    """The flags that were passed, of those that the dataclass has a field for."""
    values = {field.name: getattr(arguments, field.name, None) for field in fields(kind)}
    return {name: value for name, value in values.items() if value is not None}
