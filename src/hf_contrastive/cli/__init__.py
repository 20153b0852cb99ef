"""The `hf-contrastive` command. Large libraries are imported only once a command runs, so `--help` is instant."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from hf_contrastive.cli import annotate, cite, components, diagnose, explain, flags, serve, study, train
from hf_contrastive.display.layout import plain
from hf_contrastive.errors import InputError, ServerError, UnsupportedModelError
from hf_contrastive.names import VERSION


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="hf-contrastive", description="Why A rather than B? Contrastive explanations for text models."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    known = {
        "explain": explain,
        "serve": serve,
        "cite": cite,
        "components": components,
        "diagnose": diagnose,
        "annotate": annotate,
        "train": train,
        "study": study,
    }
    for name, command in known.items():
        command.add_arguments(commands.add_parser(name, help=command.__doc__, description=command.__doc__))
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            flags.run_plugins(arguments)
            return arguments.run(arguments)
    except (InputError, ServerError, UnsupportedModelError, OSError) as error:
        _say("error", error)
        return 2
    except KeyboardInterrupt:
        return 130


def _say(level: str, message: object) -> None:
    print(f"hf-contrastive: {level}: {plain(str(message))}", file=sys.stderr)
