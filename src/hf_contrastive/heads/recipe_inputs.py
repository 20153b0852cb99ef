"""How a Sentence Transformers checkpoint turns texts into tokens: its prompts, chat template, case and lengths."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tokenizers import normalizers
from transformers import PreTrainedTokenizerBase

from hf_contrastive.errors import InputError
from hf_contrastive.heads.checkpoint_files import Files
from hf_contrastive.heads.recipe_modules import warn_of_difference, warn_of_unknown_settings
from hf_contrastive.json_types import JsonValue
from hf_contrastive.text.chat_template import renderer
from hf_contrastive.text.outline import Outline
from hf_contrastive.text.prompts import Prompt, filled

_KNOWN_SETTINGS = (
    *("transformer_task", "modality_config", "module_output_name", "max_seq_length", "query_length", "document_length"),
    *("do_lower_case", "processing_kwargs", "processor_kwargs", "tokenizer_args", "unpad_inputs"),
    *("model_kwargs", "model_args", "config_kwargs", "config_args"),
)
# What changes no score of a text that fits.
_HARMLESS_ARGUMENTS = (
    *("padding", "padding_side", "pad_to_multiple_of", "truncation", "return_tensors", "logits_to_keep"),
    *("trust_remote_code", "attn_implementation", "use_cache"),
)


@dataclass(frozen=True)
class InputFormat:
    """How one kind of input is written: a query, a document, or the pair that a cross-encoder reads."""

    prompt: str = ""
    max_length: int | None = None
    message_format: str | None = None  # "flat" or "structured", if texts go through the chat template
    chat_template_kwargs: Mapping[str, JsonValue] = field(default_factory=dict)

    def written(self, tokenizer: PreTrainedTokenizerBase, texts: Mapping[int, str], template: str | None) -> Prompt:
        """One or two texts, by segment. The user's template takes the place of the prompt and the chat template."""
        if template:
            return filled(template, texts)
        if not self.message_format:
            return filled(None, texts).after(self.prompt)
        outline = Outline()
        frame = self._chat(tokenizer, [outline.mark(text, segment) for segment, text in texts.items()])
        if outline.lacks_required(frame):
            raise InputError(
                "This checkpoint's chat template leaves a text out, as it does not know the roles 'query' and "
                "'document'. Save the checkpoint with one that does, or pass `template`."
            )
        return outline.prompt(frame, self._chat(tokenizer, list(texts.values())), is_chat=True)

    def _chat(self, tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> str:
        turns = list(zip(("user",) if len(texts) == 1 else ("query", "document"), texts, strict=True))
        if self.prompt:
            turns.insert(0, ("system", self.prompt))
        messages = [
            {"role": role, "content": text if self.message_format == "flat" else [{"type": "text", "text": text}]}
            for role, text in turns
        ]
        return renderer(tokenizer, self.chat_template_kwargs)(messages)


def read_input_format(files: Files, path: str) -> InputFormat:
    """What all inputs share, from the Transformer module's settings at `path`."""
    settings = files.json(path)
    warn_of_unknown_settings(files, path, settings, _KNOWN_SETTINGS)
    for name in ("model_kwargs", "model_args", "config_kwargs", "config_args"):
        warn_of_unknown_settings(files, f"{name} of {path}", settings.get(name) or {}, _HARMLESS_ARGUMENTS)
    loading = settings.get("tokenizer_args") or settings.get("processor_kwargs") or {}
    warn_of_unknown_settings(files, path, loading, ("model_max_length", *_HARMLESS_ARGUMENTS))
    warn_of_unknown_settings(files, path, _tokenizer_arguments(settings), ("max_length", *_HARMLESS_ARGUMENTS))
    padding = loading | _tokenizer_arguments(settings)
    if padding.get("padding_side") == "left" and padding.get("padding") == "max_length":
        warn_of_difference(files, f"padding on the left to a fixed length in {path}")  # it shifts every position
    messages = (settings.get("modality_config") or {}).get("message")
    if messages and messages.get("format") not in ("flat", "structured"):
        warn_of_difference(files, f"the message format {messages.get('format')!r} in {path}")
    chat_arguments = (settings.get("processing_kwargs") or {}).get("chat_template") or {}
    not_for_template = ("restore_suffix", "max_length", *_HARMLESS_ARGUMENTS)
    return InputFormat(
        max_length=_fixed_length(settings) or loading.get("model_max_length") or settings.get("max_seq_length"),
        message_format=messages and ("structured" if messages.get("format") == "structured" else "flat"),
        chat_template_kwargs={name: value for name, value in chat_arguments.items() if name not in not_for_template},
    )


def for_task(shared: InputFormat, settings: Mapping[str, Any], task: str, prompt: str) -> InputFormat:
    """As `encode_query` or `encode_document` write a text, by whether `task` is "query" or "document"."""
    return replace(
        shared,
        prompt=prompt,
        max_length=_fixed_length(settings) or settings.get(f"{task}_length") or shared.max_length,
        chat_template_kwargs={"task": task, **shared.chat_template_kwargs} if shared.message_format else {},
    )


def _tokenizer_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    processing = settings.get("processing_kwargs") or {}
    return (processing.get("text") or {}) | (processing.get("common") or {})


def _fixed_length(settings: Mapping[str, Any]) -> int | None:
    """The length that wins over all others."""
    is_chat = "message" in (settings.get("modality_config") or {})
    chat_arguments = (settings.get("processing_kwargs") or {}).get("chat_template") or {}
    return (chat_arguments.get("max_length") if is_chat else None) or _tokenizer_arguments(settings).get("max_length")


def read_in_lower_case(tokenizer: PreTrainedTokenizerBase) -> None:
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [backend.normalizer])])
