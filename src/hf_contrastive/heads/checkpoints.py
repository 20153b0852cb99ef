"""Which class a checkpoint is loaded with, when `pipeline()` is given its name."""

import os
import shlex
import warnings
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import transformers
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import is_peft_available

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.heads.adapters import with_adapter
from hf_contrastive.heads.checkpoint_files import SOURCES, Files
from hf_contrastive.private_api.transformers import model_class_for
from hf_contrastive.weights import quietly, random_weights

# Where the same weights fit several of these, the earlier is the likelier.
AUTO_CLASSES = (
    "AutoModelForSequenceClassification",
    "AutoModelForTokenClassification",
    "AutoModelForQuestionAnswering",
    "AutoModelForMultipleChoice",
    "AutoModelForSeq2SeqLM",
    "AutoModelForMaskedLM",
    "AutoModelForCausalLM",
    "AutoModel",
)
_HUB_ARGUMENTS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")

LOADED_BY_NAME: weakref.WeakSet[nn.Module] = weakref.WeakSet()  # until a pipeline has put each on its device


@dataclass(frozen=True)
class Refusal:
    """Stands in for the model until the pipeline raises it.

    If the loader raised, transformers would silently go on to the built-in class of the architecture's name.
    """

    error: Exception
    device: None = None

    @property
    def config(self) -> NoReturn:
        """Some versions of transformers ask for it before they make the pipeline."""
        raise self.error


class Loader(transformers.AutoModel):
    """The pipeline's one model class. A list of Auto classes would give some checkpoints a random head."""

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *_: Any, **arguments: Any) -> nn.Module | Refusal:  # type: ignore[override]
        try:
            model = _load(str(name), arguments)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            return Refusal(error)
        LOADED_BY_NAME.add(model)
        return model


def _load(name: str, arguments: dict[str, Any]) -> Any:
    hub = {key: arguments[key] for key in _HUB_ARGUMENTS if key in arguments}
    trusted, files = bool(arguments.get("trust_remote_code")), Files(name, **hub)
    if files.json("adapter_config.json"):
        if not is_peft_available():
            raise UnsupportedModelError(f"{name} is a PEFT adapter. Install hf-contrastive[adapters] to load it.")
        return with_adapter(files, arguments, _load)
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=trusted, **hub)
    if hasattr(transformers.PreTrainedModel, "set_use_kernels"):
        arguments = {"use_kernels": False, **arguments}  # they would be downloaded, and never run
    arguments |= {"trust_remote_code": trusted, "output_loading_info": True}
    architecture = (config.architectures or [None])[0]
    remote = {auto: path for auto, path in (getattr(config, "auto_map", None) or {}).items() if auto in AUTO_CLASSES}
    model_class = _named_class(config, architecture, remote if trusted else {})
    # Embedding checkpoints often keep the name of the language model that they were made from.
    if str(architecture).endswith(("LM", "LMHeadModel", "PreTraining")) and "Pooling" in dict(files.modules()):
        model_class = model_class and transformers.AutoModel
    if model_class:
        if not model_class.__name__.startswith("Auto"):
            arguments.pop("code_revision", None)
        model, report = model_class.from_pretrained(name, **arguments)
        if random := random_weights(model, report):
            raise UnsupportedModelError(
                f"{name} lacks weights that {type(model).__name__} needs, such as {random[0]}, so a partly random "
                "model would be explained. Use a checkpoint that was saved with its trained head."
            )
        SOURCES[model] = files
        return model
    if remote and not trusted and architecture:
        raise UnsupportedModelError(
            f"{name} is a {architecture}, whose code comes with it. If you trust that code, pass "
            "trust_remote_code=True (--trust-remote-code)."
        )
    candidates = [auto for auto in AUTO_CLASSES if (trusted and auto in remote) or _local_class(auto, config)]
    model = _told_from_weights(name, architecture, candidates, arguments)
    SOURCES[model] = files
    return model


def _named_class(config: PreTrainedConfig, architecture: str | None, remote: Mapping[str, str]) -> Any:
    """The class that `architectures` names. The checkpoint's own code comes first, as in transformers' pipelines."""
    if architecture is None:
        return None
    for auto in AUTO_CLASSES:
        if remote.get(auto, "").rpartition(".")[2] == architecture:
            return getattr(transformers, auto)
    for auto in AUTO_CLASSES:
        local = _local_class(auto, config)
        if local and local.__name__ == architecture:
            return getattr(transformers, auto) if auto in remote else local
    return getattr(transformers, architecture, None)


def _local_class(auto: str, config: PreTrainedConfig) -> type[PreTrainedModel] | None:
    return model_class_for(getattr(transformers, auto), config)


def _told_from_weights(
    name: str, architecture: str | None, autos: Sequence[str], arguments: dict[str, Any]
) -> PreTrainedModel:
    """The model that has a weight for each of its parameters, and leaves the fewest unused."""
    best, fewest = None, 0
    for auto in autos:
        try:
            with quietly():
                lenient = {**arguments, "ignore_mismatched_sizes": True}
                model, report = getattr(transformers, auto).from_pretrained(name, **lenient)
        except (ValueError, NotImplementedError):  # this config cannot make that head
            continue
        unused = len(report["unexpected_keys"])
        if not random_weights(model, report) and (best is None or unused < fewest):
            best, fewest = model, unused
            if not unused:
                break
    if best is None or (architecture and fewest):
        raise UnsupportedModelError(
            f"The weights of {name} fit no class that transformers has. Load it with its own class"
            f"{f', {architecture},' if architecture else ''} and pass that model with its tokenizer."
        )
    if architecture:
        warnings.warn(
            f"{name} was saved from the class {architecture}, which transformers lacks. It is read as "
            f"{type(best).__name__}, which has the same weights. If that computes something else, pass a model object.",
            stacklevel=2,
        )
    return best


def conversion_command(name: str) -> str:
    """What turns a checkpoint with pickled weights into the folder `converted`, if the user chooses to run it."""
    program = (
        "import sys, transformers as t; n = sys.argv[1]; c = t.AutoConfig.from_pretrained(n); "
        "m = getattr(t, (c.architectures or ['AutoModel'])[0]); "
        "[x.from_pretrained(n).save_pretrained('converted') for x in (m, t.AutoTokenizer)]"
    )
    return f'python -c "{program}" {shlex.quote(name)}'
