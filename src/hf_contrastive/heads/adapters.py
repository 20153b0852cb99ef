"""Loading a PEFT adapter by name: its base model, the class of that, and its tokenizer."""

import re
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import safetensors.torch
import transformers
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.heads.checkpoint_files import SAVED_OPTIONS, SOURCES, Files
from hf_contrastive.heads.recipes import cross_encoder_task
from hf_contrastive.json_types import JsonValue
from hf_contrastive.weights import quietly, random_weights

Shapes = Mapping[str, Sequence[int]]  # of the adapter's weights, by their names in the base model

# By PEFT's `task_type`, or the `transformer_task` of Sentence Transformers.
_TASK_CLASSES = {
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "CAUSAL_LM": "AutoModelForCausalLM",
    "FEATURE_EXTRACTION": "AutoModel",
    "sequence-classification": "AutoModelForSequenceClassification",
    "text-generation": "AutoModelForCausalLM",
    "feature-extraction": "AutoModel",
}
_CLASS_WEIGHTS = re.compile(r"(score|classifier|(classifier|classification_head)\.out_proj)(\.base_layer)?\.weight")
_WRAPPERS = re.compile(r"\.(base_layer|token_adapter)(?=\.)")

# Of the adapters that were loaded by name and came with a tokenizer, until a pipeline has taken it.
_TOKENIZER_SOURCES: weakref.WeakKeyDictionary[nn.Module, tuple[Files, bool]] = weakref.WeakKeyDictionary()


def with_adapter(files: Files, arguments: dict[str, Any], load: Callable[..., PreTrainedModel]) -> nn.Module:
    """The adapter's base model, with the head that the adapter was trained with, inside a PEFT wrapper.

    `load` takes a base model whose own config must tell its class.
    """
    import peft

    adapter, content = files.json("adapter_config.json"), files.read("adapter_model.safetensors")
    if content is None:
        raise UnsupportedModelError(
            f"{files.name} has no adapter_model.safetensors, and the other format is a pickle, which is never loaded. "
            "Load the adapter with peft, and pass that model."
        )
    saved = {key.removeprefix("base_model.model."): x.shape for key, x in safetensors.torch.load(content).items()}
    base = adapter["base_model_name_or_path"]
    loading = {key: value for key, value in arguments.items() if key not in ("config", "revision", "subfolder")}
    loading["revision"] = adapter.get("revision")
    with quietly():
        if model_class := _model_class(files, saved):
            if model_class.__name__.endswith(("ForSequenceClassification", "ForTokenClassification")):
                loading |= _label_arguments(files, saved, arguments.get("config"))
            if not model_class.__name__.startswith("Auto"):
                loading.pop("code_revision", None)
            model, report = model_class.from_pretrained(
                base, **loading, ignore_mismatched_sizes=True, output_loading_info=True
            )
            whole = {_WRAPPERS.sub("", key) for key in saved}
            if random := [key for key in random_weights(model, report) if key not in whole]:
                raise _partly_random(files, f"the weights {random[0]}", "with that module in modules_to_save")
            SOURCES[model] = Files(base, **files.hub | {"revision": loading["revision"], "subfolder": None})
        else:
            model = load(base, loading)
        _fit_vocabulary(model, files, saved)
    for name in ("problem_type", "pad_token_id", SAVED_OPTIONS):
        if (value := files.json("config.json").get(name)) is not None:
            setattr(model.config, name, value)
    if files.modules():
        SOURCES[model] = Files(files.name, **files.hub)  # a new one, as all that it has read is saved with the model
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Found missing adapter keys")
        try:
            wrapped = peft.PeftModel.from_pretrained(model, files.name, **files.hub)
        except (UserWarning, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "size mismatch" not in str(error):
                raise
            raise UnsupportedModelError(
                f"The weights of {files.name} do not fit its base model {base} as a {type(model).__name__}. Load that "
                "as it was for training, put the adapter on it with peft, and pass that model."
            ) from error
    if files.read("tokenizer_config.json"):
        _TOKENIZER_SOURCES[wrapped] = Files(files.name, **files.hub), bool(arguments.get("trust_remote_code"))
    return wrapped


def adapter_tokenizer(model: Any, tokenizer: PreTrainedTokenizerBase | None) -> PreTrainedTokenizerBase | None:
    """The tokenizer that was saved with an adapter, in place of its base model's, which `pipeline()` loads.

    Any other tokenizer is the user's choice, and stays.
    """
    if model not in _TOKENIZER_SOURCES or tokenizer is None:
        return tokenizer
    files, trusted = _TOKENIZER_SOURCES.pop(model)
    adapter = model.active_peft_config
    if not getattr(tokenizer, "is_fast", False) or tokenizer.name_or_path != adapter.base_model_name_or_path:
        return tokenizer
    load, hub = transformers.AutoTokenizer.from_pretrained, {**files.hub, "trust_remote_code": trusted}
    untouched = load(tokenizer.name_or_path, **hub | {"revision": adapter.revision, "subfolder": ""})
    return load(files.name, **hub) if _reading(tokenizer) == _reading(untouched) else tokenizer


def _reading(tokenizer: PreTrainedTokenizerBase) -> list[JsonValue]:
    names = ("chat_template", "special_tokens_map", "model_max_length", "truncation_side")
    return [tokenizer.get_vocab(), *(getattr(tokenizer, name) for name in names)]


def _model_class(files: Files, saved: Shapes) -> Any:
    """The class that the adapter's files name, or `None` to go by its base model's."""
    adapter = files.json("adapter_config.json")
    task = cross_encoder_task(files) or adapter.get("task_type")
    if task == "CAUSAL_LM" and any("language_model" in key for key in saved):  # a multimodal model
        return None
    if task in _TASK_CLASSES:
        return getattr(transformers, _TASK_CLASSES[task])
    mapping = adapter.get("auto_mapping") or {}
    # Only a class of transformers: PEFT would import whatever module the file names.
    if mapping.get("parent_library", "").split(".")[0] == "transformers":
        model_class = getattr(transformers, mapping.get("base_model_class", ""), None)
        if isinstance(model_class, type) and issubclass(model_class, PreTrainedModel):
            return model_class
    if mapping and not mapping.get("parent_library", "").startswith("transformers_modules."):
        warnings.warn(
            f"{files.name} was trained on the class {mapping.get('base_model_class')}, which transformers lacks. It "
            "is put on its base model's own class. If that computes something else, load it with peft and pass that.",
            stacklevel=2,
        )
    return transformers.AutoModel if "Pooling" in dict(files.modules()) else None


def _label_arguments(files: Files, saved: Shapes, config: PreTrainedConfig | None) -> dict[str, JsonValue]:
    """The classes of the adapter's head. `config` is the one that `pipeline()` loaded, or that the user passed."""
    count = next((shape[0] for key, shape in saved.items() if _CLASS_WEIGHTS.fullmatch(key)), None)
    for names in (files.json("config.json").get("id2label"), getattr(config, "id2label", None)):
        if names and count in (None, len(names)):
            return {"id2label": names}
    return {"num_labels": count} if count else {}


def _fit_vocabulary(model: Any, files: Files, saved: Shapes) -> None:
    """Give the model as many tokens as it had in training. The adapter must then fill the rows that are new."""
    table, projection = model.get_input_embeddings(), model.get_output_embeddings()
    modules = model.named_modules(remove_duplicate=False)
    rows = {_WRAPPERS.sub("", key): shape[0] for key, shape in saved.items() if shape}
    sizes = {module: rows[f"{name}.weight"] for name, module in modules if f"{name}.weight" in rows}
    size = len(table.weight)
    trained = files.json("adapter_config.json").get("trainable_token_indices") or []
    trained_ids = {x for ids in (trained.values() if isinstance(trained, dict) else [trained]) for x in ids}
    wanted = sizes.get(table) or sizes.get(projection) or max([size, *(index + 1 for index in trained_ids)])
    if wanted == size:
        return
    is_tied = projection is None or projection.weight is table.weight
    has_rows = table in sizes or trained_ids.issuperset(range(size, wanted))
    if wanted > size and not (has_rows and (is_tied or projection in sizes)):
        raise _partly_random(files, f"weights for {wanted - size} added tokens", "with save_embedding_layers=True")
    model.resize_token_embeddings(wanted, mean_resizing=False)


def _partly_random(files: Files, what: str, cure: str) -> UnsupportedModelError:
    base = files.json("adapter_config.json")["base_model_name_or_path"]
    return UnsupportedModelError(
        f"Neither {files.name} nor its base model {base} has {what}, so a partly random model would be explained. "
        f"Save the adapter {cure}."
    )
