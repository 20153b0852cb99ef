"""The flags that choose and load a model."""

import argparse
from typing import Any

from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.registration import DEFAULT_MODEL, DEFAULT_REVISION, TASK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument("--model", help=f"a Hub name or a folder (default: {DEFAULT_MODEL})")
    group.add_argument("--revision", help="a branch, tag or commit of the model")
    group.add_argument("--dtype", default="auto", choices=("auto", "float32", "bfloat16", "float16"))
    place = group.add_mutually_exclusive_group()
    place.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    place.add_argument("--device-map", help="spread one model over devices: auto, balanced or sequential")
    group.add_argument("--trust-remote-code", action="store_true", help="run code that comes with the model")


def load(arguments: argparse.Namespace) -> Any:
    import transformers
    from accelerate import PartialState

    transformers.logging.disable_progress_bar()
    name = arguments.model or DEFAULT_MODEL
    try:
        return transformers.pipeline(  # type: ignore[call-overload]
            TASK,
            model=name,
            revision=arguments.revision or (None if arguments.model else DEFAULT_REVISION),
            dtype=arguments.dtype,
            device=arguments.device or (None if arguments.device_map else PartialState().device),
            device_map=arguments.device_map,
            trust_remote_code=arguments.trust_remote_code,
            model_kwargs={"use_safetensors": True},  # the other format is a pickle
        )
    except UnsupportedModelError:
        raise
    except (OSError, ValueError, RuntimeError, AssertionError) as error:
        # transformers quotes whole tracebacks, whose last line is the cause.
        lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
        raise InputError(
            f"Could not load the model {name!r}: {lines[-1 if 'Traceback' in str(error) else 0]}\n"
            "--model takes a Hub name or a folder with a config, a tokenizer and safetensors weights."
        ) from error
