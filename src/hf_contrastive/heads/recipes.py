"""How a Sentence Transformers checkpoint scores texts, read from its files without that library.

Every setting in those files is applied, known to change no score, or warned of.
"""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from torch import Tensor
from transformers import PreTrainedModel

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.heads.checkpoint_files import Files, files_of
from hf_contrastive.heads.recipe_inputs import InputFormat, for_task, read_input_format
from hf_contrastive.heads.recipe_modules import (
    EMBEDDING,
    Pooling,
    Step,
    module_config,
    read_pooling,
    read_step,
    refusal,
    warn_of_difference,
    warn_of_unknown_settings,
)
from hf_contrastive.heads.similarities import SIMILARITIES
from hf_contrastive.json_types import JsonValue
from hf_contrastive.runtime.batch import Batch

MODEL_SETTINGS = "config_sentence_transformers.json"
_TRANSFORMER_SETTINGS = "sentence_bert_config.json"
_KNOWN_SETTINGS = (
    *("__version__", "requirements", "model_type", "prompts", "default_prompt_name", "keep_in_fp32_modules"),
    *("similarity_fn_name", "truncate_dim", "activation_fn"),
)


@dataclass(frozen=True)
class Recipe:
    """The defaults stand for a model without such files."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    query: InputFormat = field(default_factory=InputFormat)  # a cross-encoder's is for the pair
    document: InputFormat = field(default_factory=InputFormat)
    lower_case: bool = False
    pooling: Pooling | None = field(default_factory=Pooling)
    steps: Sequence[Step] = ()  # after the pooling
    dimensions: int | None = None  # of an embedding, or the number of a cross-encoder's scores
    similarity: str = "cosine"
    answer_tokens: Sequence[int] = ()  # of a language model that ranks: the one for yes, and any for no
    identity: Mapping[str, JsonValue] | None = None  # plain values that differ where the scores would

    def embed(self, batch: Batch) -> Tensor:
        """[rows, features]: run the model, pool its hidden states, and apply the later modules."""
        output = batch.call()
        states = output.get("last_hidden_state") if hasattr(output, "get") else None
        if states is None or self.pooling is None:
            raise UnsupportedModelError(
                f"{type(batch.shadow).__name__} gives no last_hidden_state to pool. If this is a classifier of your "
                "own, give its class a name that ends in ForSequenceClassification."
            )
        embeddings = self.pooling(states, [row.unpooled for row in batch.rows], batch.lengths)
        for step in self.steps:
            embeddings = step(embeddings)
        return embeddings[:, : self.dimensions]

    def save(self, folder: Path) -> None:
        for path, content in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)


def cross_encoder_task(files: Files) -> str | None:
    """What the transformer of a CrossEncoder does, in the library's words. `None` for any other checkpoint."""
    if not files.modules() or files.json(MODEL_SETTINGS).get("model_type") != "CrossEncoder":
        return None
    return files.json(_TRANSFORMER_SETTINGS).get("transformer_task", "feature-extraction")


def embedder_recipe(model: PreTrainedModel) -> Recipe:
    """What `encode_query`, `encode_document` and `similarity` do."""
    files = files_of(model, may_download=True)
    if not files.modules():
        if files.unreachable:
            message = f"The files of {files.name} could not be searched for its pooling, so the mean is taken."
            warnings.warn(message, stacklevel=2)
        return Recipe()
    pooling, steps = _pooling_and_steps(files, EMBEDDING)
    path = _transformer_settings(files, model)
    shared, transformer, settings = read_input_format(files, path), files.json(path), _model_settings(files)
    _check_output(files, transformer, "last_hidden_state")
    prompts = {name: prompt for name, prompt in (settings.get("prompts") or {}).items() if prompt}
    query, document = (for_task(shared, transformer, task, prompts.get(task, "")) for task in ("query", "document"))
    _warn_of_unused_prompts(files, prompts, settings.get("default_prompt_name"))
    similarity = settings.get("similarity_fn_name") or "cosine"
    if similarity not in SIMILARITIES:
        warn_of_difference(files, f"the similarity {similarity!r}")
        similarity = "cosine"
    dimensions = settings.get("truncate_dim")
    # Earlier versions took the cosine, and put the default prompt before every text. Where that gives other scores,
    # the work that they stored must not be taken for this model's.
    earlier = InputFormat(prompts.get(settings.get("default_prompt_name"), ""), transformer.get("max_seq_length"))
    scores_as_earlier = query == document == earlier and similarity == "cosine" and not dimensions
    identity = _digests(files) | ({} if scores_as_earlier and pooling.includes_prompt else {"scoring": 2})
    lower_case = bool(transformer.get("do_lower_case"))
    return Recipe(files.contents, query, document, lower_case, pooling, steps, dimensions, similarity, (), identity)


def cross_encoder_recipe(model: PreTrainedModel) -> Recipe:
    """What `CrossEncoder.predict` does, up to its activation."""
    files = files_of(model, may_download=False)
    task, modules = cross_encoder_task(files), files.modules()
    settings, transformer = _model_settings(files), files.json(_TRANSFORMER_SETTINGS)
    prompt = (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""
    pair = replace(read_input_format(files, _TRANSFORMER_SETTINGS), prompt=prompt)
    recipe = Recipe(files.contents, pair, lower_case=bool(transformer.get("do_lower_case")), pooling=None)
    _check_output(files, transformer, "last_hidden_state" if task == "feature-extraction" else "logits")
    if not (activation := settings.get("activation_fn") or "Identity").endswith(("Identity", "Sigmoid")):
        warn_of_difference(files, f"the activation {activation!r} after its logits")
    kinds = [kind for kind, _ in modules]
    if task == "feature-extraction" and kinds[-1] == "Dense":
        pooling, steps = _pooling_and_steps(files, "scores")
        outputs = files.json(str(modules[-1][1] / "config.json"))["out_features"]
        recipe = replace(recipe, pooling=pooling, steps=steps, dimensions=outputs)
    elif task != "sequence-classification" and kinds == ["Transformer", "LogitScore"]:
        config = module_config(files, "LogitScore", modules[1][1])
        tokens = [config[name] for name in ("true_token_id", "false_token_id") if config.get(name) is not None]
        recipe = replace(recipe, answer_tokens=tokens, dimensions=1)
    elif task != "sequence-classification" or kinds != ["Transformer"]:
        raise refusal(files, f"the modules {kinds}")
    is_plain_classifier = len(kinds) == 1 and pair == InputFormat() and not recipe.lower_case
    return recipe if is_plain_classifier else replace(recipe, identity=_digests(files) | {"scoring": 2})


def _pooling_and_steps(files: Files, output_name: str) -> tuple[Pooling, list[Step]]:
    """The last step must store its result under `output_name`."""
    modules = files.modules()
    if [kind for kind, _ in modules[:2]] != ["Transformer", "Pooling"]:
        raise refusal(files, f"the modules {[kind for kind, _ in modules]}")
    pooling = read_pooling(files, modules[1][1])
    steps = [read_step(files, kind, folder, EMBEDDING) for kind, folder in modules[2:-1]]
    return pooling, steps + [read_step(files, kind, folder, output_name) for kind, folder in modules[2:][-1:]]


def _model_settings(files: Files) -> dict[str, Any]:
    for module in files.json("modules.json"):
        if not module["type"].startswith("sentence_transformers."):
            warn_of_difference(files, f"code of its own in the module {module['type']!r}")
    settings = files.json(MODEL_SETTINGS)
    warn_of_unknown_settings(files, MODEL_SETTINGS, settings, _KNOWN_SETTINGS)
    return settings


def _transformer_settings(files: Files, model: PreTrainedModel) -> str:
    """The path of that file, which the library's first versions named after the model's family."""
    older = f"sentence_{model.config.model_type}_config.json"
    return older if files.read(_TRANSFORMER_SETTINGS) is None and files.read(older) else _TRANSFORMER_SETTINGS


def _check_output(files: Files, transformer: Mapping[str, Any], expected: str) -> None:
    modalities = transformer.get("modality_config") or {}
    call = modalities.get("message") or modalities.get("text") or {}
    method, output = call.get("method", "forward"), call.get("method_output_name", expected)
    if method != "forward" or output not in (expected, [expected]):
        raise UnsupportedModelError(
            f"{files.name} scores texts by {output} of the model's {method}, and only {expected} of forward is "
            "supported. Use another checkpoint."
        )


def _warn_of_unused_prompts(files: Files, prompts: Mapping[str, str], default: str | None) -> None:
    """Those that look meant for a query or a passage, but that `encode_query` and `encode_document` pass over."""
    unused = [name for name in ("passage", "corpus") if name in prompts and "document" not in prompts]
    if default and default in prompts and not prompts.keys() & {"query", "document"}:
        unused = [default]
    if unused:
        warnings.warn(
            f"The prompt {unused[0]!r} of {files.name} is not used: as in encode_query and encode_document, the text "
            f"gets the prompt named 'query' and each choice the one named 'document'. To use it, give it one or both "
            f"of those names in {MODEL_SETTINGS}.",
            stacklevel=2,
        )


def _digests(files: Files) -> dict[str, JsonValue]:
    """Of each file that was read, but a Normalize module's, which can change no score."""
    idle = {folder for kind, folder in files.modules() if kind == "Normalize"}
    deciding = {path: content for path, content in files.contents.items() if PurePosixPath(path).parent not in idle}
    return {path: hashlib.sha256(content).hexdigest() for path, content in deciding.items()}
