"""Loading a PEFT adapter by name."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import safetensors.torch
import transformers

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.heads.recipes import Files
from hf_contrastive.runtime.weights import quietly, random_weights

_ADAPTER_HEADS = {
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "FEATURE_EXTRACTION": "AutoModel",
}
_CLASS_WEIGHTS = re.compile(r"(score|classifier|(classifier|classification_head)\.out_proj)\.weight")


def with_adapter(files: Files, adapter: Mapping[str, Any], arguments: dict[str, Any], load: Callable[..., Any]) -> Any:
    """The adapter's base model, with the head that its task names, inside a PEFT wrapper.

    `load` takes a base model whose own config must tell its class.
    """
    import peft

    content = files.read("adapter_model.safetensors")
    if content is None:
        raise UnsupportedModelError(
            f"{files.name} has no adapter_model.safetensors, and the other format is a pickle, which is never loaded. "
            "Load the adapter with peft, and pass that model."
        )
    saved = {key.removeprefix("base_model.model."): x.shape for key, x in safetensors.torch.load(content).items()}
    base, task = adapter["base_model_name_or_path"], adapter.get("task_type")
    given = {key: value for key, value in arguments.items() if key not in ("config", "revision", "subfolder")}
    given["revision"] = adapter.get("revision")
    if task in ("SEQ_CLS", "TOKEN_CLS"):
        heads = [shape[0] for key, shape in saved.items() if _CLASS_WEIGHTS.fullmatch(key)]
        names = files.json("config.json").get("id2label")
        given |= {"id2label": names} if names else {"num_labels": heads[0]} if heads else {}
    with quietly():
        if task in _ADAPTER_HEADS or (task == "CAUSAL_LM" and "language_model" not in str(list(saved))):
            auto = getattr(transformers, _ADAPTER_HEADS.get(str(task), "AutoModelForCausalLM"))
            model, report = auto.from_pretrained(base, **given, ignore_mismatched_sizes=True, output_loading_info=True)
            if random := [key for key in random_weights(model, report) if key not in saved]:
                raise UnsupportedModelError(
                    f"Neither {files.name} nor its base model {base} has the weights {random[0]}, so a partly random "
                    "model would be explained. Save the adapter with that module in modules_to_save."
                )
        else:
            model = load(base, given)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Found missing adapter keys")
        try:
            return peft.PeftModel.from_pretrained(model, files.name, **files.hub)
        except UserWarning as warning:
            raise UnsupportedModelError(
                f"{files.name} does not fit {type(model).__name__}. Load it with peft, and pass that model."
            ) from warning
