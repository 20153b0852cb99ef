"""The flags of the pipeline's options, made from their declarations."""

import argparse
from collections.abc import Iterable, Mapping
from typing import Any

from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options, declared_options, kinds


def add_arguments(
    parser: argparse.ArgumentParser, names: Iterable[str], defaults: Mapping[str, JsonValue] | None = None
) -> None:
    """`defaults` are for the help text, where a command has others than the pipeline."""
    declarations = {name: declared_options()[name] for name in names}
    titles = dict.fromkeys(declaration.group for declaration in declarations.values())
    groups = {title: parser.add_argument_group(title) for title in titles}
    for name, declaration in declarations.items():
        group, kind = groups[declaration.group], declaration.kind
        default = (defaults or {}).get(name, getattr(Options, name))
        flag = name.replace("_", "-")
        text = declaration.help.replace("%", "%%")
        if kind.parse is kinds.with_line_breaks:
            text += r"; \n is a line break"
        shown = declaration.default_text if default is None else str(default)
        with_default = f"{text} (default: {shown.replace('%', '%%')})" if shown else text
        if kind is not kinds.SWITCH:
            several = "+" if kind.takes_several else None
            group.add_argument(
                f"--{flag}",
                type=kind.parse,
                choices=kind.choices,
                nargs=several,
                metavar=kind.metavar,
                help=with_default,
            )
        elif default is None:
            group.add_argument(f"--{flag}", action=argparse.BooleanOptionalAction, help=with_default)
        elif default:
            group.add_argument(f"--no-{flag}", action="store_true", help=f"do not {text}")
        else:
            group.add_argument(f"--{flag}", action="store_true", help=text)


def passed(arguments: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """The options among `names` whose flags were passed."""
    options = {}
    for name in names:
        value = getattr(arguments, name, None)
        if getattr(arguments, f"no_{name}", False):
            options[name] = False
        elif value is not None and not (value is False and getattr(Options, name) is False):
            options[name] = value
    return options
