"""The flags that choose and load a model."""

import argparse
from typing import Any

from hf_contrastive.names import DEFAULT_MODEL


def add_arguments(parser: argparse.ArgumentParser, several: bool = False, meaning: str = "") -> None:
    group = parser.add_argument_group("model")
    meaning = (
        meaning or f"a Hub name or a folder{', once for each model' if several else ''} (default: {DEFAULT_MODEL})"
    )
    group.add_argument("--model", action="append" if several else "store", help=meaning)
    group.add_argument("--revision", help="a branch, tag or commit of the model")
    group.add_argument("--dtype", default="auto", choices=("auto", "float32", "bfloat16", "float16"))
    place = group.add_mutually_exclusive_group()
    place.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    place.add_argument("--device-map", help="spread one model over devices: auto, balanced or sequential")
    group.add_argument("--trust-remote-code", action="store_true", help="run code that comes with the model")


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    import transformers

    transformers.logging.disable_progress_bar()
    return {
        name: getattr(arguments, name) for name in ("revision", "dtype", "device", "device_map", "trust_remote_code")
    }
