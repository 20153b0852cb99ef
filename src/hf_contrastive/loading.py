"""Loading a model by name, safely and with errors that a user can act on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from safetensors import SafetensorError
from transformers.utils import is_peft_available

from hf_contrastive.backends.torch_model.identity import checkpoint_identity
from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.explainer import Explainer
from hf_contrastive.heads.checkpoints import conversion_command
from hf_contrastive.names import DEFAULT_MODEL, DEFAULT_REVISION, TASK
from hf_contrastive.pipeline import AttributionPipeline
from hf_contrastive.runtime.distributed import get_accelerator

# What transformers says of a folder, of a repository, and of a repository that the Hub could not convert.
_NO_SAFETENSORS = ("no file named model.safetensors", "a file named model.safetensors", "safetensors conversion")


@dataclass(frozen=True)
class Loading:
    """How a model is loaded by its name or folder, as in `transformers.pipeline`."""

    revision: str | None = None
    dtype: str | torch.dtype = "auto"
    device: str | int | torch.device | None = None
    device_map: str | dict[str, str | int] | None = None
    trust_remote_code: bool = False


def as_pipeline(model: str | os.PathLike[str] | Explainer | None, loading: Loading) -> Explainer:
    """An explainer as it is, or a model by name on this process's own device, unless another is asked for."""
    if isinstance(model, Explainer) and loading == Loading():
        return model
    if isinstance(model, Explainer):
        raise InputError("This pipeline or explainer is loaded already, so leave out the options that load a model.")
    if model is not None and not isinstance(model, (str, os.PathLike)):
        raise InputError(
            f"`model` takes a Hub name, a folder or a contrastive-attribution pipeline, and not a "
            f"{type(model).__name__}. For another classifier, pass from_function(model.predict_proba, labels)."
        )
    return load_pipeline(model, loading)


def load_pipeline(model: str | os.PathLike[str] | None, loading: Loading) -> AttributionPipeline:
    name, accelerator = str(model or DEFAULT_MODEL), get_accelerator(cpu=loading.device == "cpu")
    revision = loading.revision or (None if model else DEFAULT_REVISION)
    if accelerator.num_processes > 1 and (loading.device_map or loading.device not in (None, "cpu")):
        raise InputError(
            "Each process takes a device of its own, so --device and --device-map cannot be followed. "
            "Leave them out, or start one process."
        )
    with loading_errors(name):
        explain = transformers.pipeline(  # type: ignore[call-overload]
            TASK,
            model=name,
            revision=revision,
            dtype=loading.dtype,
            device_map=loading.device_map,
            device=None if loading.device_map else "cpu",  # it must not pass through the first GPU
            trust_remote_code=loading.trust_remote_code,
            model_kwargs={"use_safetensors": True},  # the other format is a pickle
        )
        if not loading.device_map:
            # Not through `device=`, which transformers ignores once torch.distributed has started.
            explain.device = torch.device(loading.device or accelerator.device)
            if explain.model.device != explain.device:  # 8-bit weights refuse even a move to where they are
                explain.model.to(explain.device)
        explain.revision = None if Path(name).is_dir() else checkpoint_identity(name, revision)
    return explain


@contextmanager
def loading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, UnsupportedModelError):
        raise
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError, SafetensorError) as error:
        has_no_pickle = Path(name).is_dir() and not any(Path(name).glob("pytorch_model*.bin"))
        if any(sign in str(error) for sign in _NO_SAFETENSORS) and not has_no_pickle:
            raise InputError(
                f"{name} has no safetensors weights, and the other format is a pickle, which is never loaded. If you "
                f"trust it, run this once and then pass --model converted:\n{conversion_command(name)}"
            ) from error
        if Path(name, "adapter_config.json").is_file() and not is_peft_available():
            raise InputError(f"{name} is a PEFT adapter. Install hf-contrastive[adapters] to load it.") from error
        if Path(name, "unfinished", "run.json").is_file():
            raise InputError(
                f"Training in {name} has not finished. Run the same `train` command to resume it."
            ) from error
        cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise InputError(
            f"Could not load the model {name!r}: {cause}\n"
            "--model takes a Hub name or a folder with a config, a tokenizer and safetensors weights."
        ) from error


def pipeline_identity(explain: Explainer) -> dict[str, str]:
    """Digests of all that decides an explainer's results beside its options."""
    explain.options()  # this makes a pipeline notice a model or a tokenizer that was swapped
    return explain.backend.identity()
