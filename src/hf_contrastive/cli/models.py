"""The flags that choose a model, and load it or reach its server."""

import argparse
from typing import TYPE_CHECKING, Any

from hf_contrastive.errors import InputError
from hf_contrastive.names import DEFAULT_MODEL

if TYPE_CHECKING:
    from hf_contrastive.explainer import Explainer

LoadingOptions = dict[str, Any]  # fields of `loading.Loading`

_OF_LOADING = ("revision", "dtype", "device", "device_map", "trust_remote_code")
_OF_A_SERVER = ("tokenizer", "concurrency", "timeout")


def add_arguments(
    parser: argparse.ArgumentParser, several: bool = False, meaning: str = "", served: bool = False
) -> None:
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
    if served:
        group = parser.add_argument_group("a language model behind a server (the key comes from OPENAI_API_KEY)")
        group.add_argument("--server", metavar="URL", help="such as http://127.0.0.1:8080/v1; --model names its model")
        group.add_argument("--tokenizer", help="the model's Hub name or folder, if that is not --model")
        group.add_argument("--concurrency", type=int, metavar="N", help="the most requests at once (default: 8)")
        group.add_argument("--timeout", type=float, metavar="SECONDS", help="for one request (default: 120)")


def options(arguments: argparse.Namespace) -> LoadingOptions:
    if misplaced := [name for name in _OF_A_SERVER if getattr(arguments, name, None) is not None]:
        raise InputError(f"--{misplaced[0]} goes with --server.")
    import transformers

    transformers.logging.disable_progress_bar()
    return {name: getattr(arguments, name) for name in _OF_LOADING}


def connected(arguments: argparse.Namespace, model: str | None) -> "Explainer":
    if misplaced := [name for name in _OF_LOADING if getattr(arguments, name) not in (None, False, "auto")]:
        raise InputError(f"--{misplaced[0].replace('_', '-')} is for a local model. Leave it out with --server.")
    from hf_contrastive.connecting import connect

    settings = {name: getattr(arguments, name) for name in _OF_A_SERVER if getattr(arguments, name) is not None}
    return connect(arguments.server, model, **settings)


def chosen(arguments: argparse.Namespace) -> tuple["str | Explainer", LoadingOptions]:
    """The one model, and the options that load it."""
    return (connected(arguments, arguments.model), {}) if arguments.server else (arguments.model, options(arguments))


def all_chosen(arguments: argparse.Namespace) -> tuple["list[str] | list[Explainer] | None", LoadingOptions]:
    """The models of a command that takes any number, and the options that load them."""
    if arguments.server:
        return [connected(arguments, name) for name in arguments.model or [None]], {}
    return arguments.model, options(arguments)


def explainer(arguments: argparse.Namespace) -> "Explainer":
    from hf_contrastive.loading import Loading, as_pipeline

    model, loading = chosen(arguments)
    return as_pipeline(model, Loading(**loading))
