"""The documents that a language model is given with a text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options, checked_chat_argument
from hf_contrastive.text.examples import Example, Input, checked_text, example_of, value_of
from hf_contrastive.text.outline import Outline


class ContextDocument(NamedTuple):
    text: str
    fields: dict[str, JsonValue]  # its title, and whatever else a chat template may show

    @property
    def heading(self) -> str:
        return f"{self.fields['title']}\n" if self.fields["title"] else ""


def read_documents(raw_input: Input, options: Options) -> tuple[list[JsonValue] | None, list[ContextDocument]]:
    """As plain values, and checked."""
    if (listed := value_of("documents", raw_input, options)) is None:
        return None, []
    listed, documents = checked_chat_argument("documents", listed), []
    for index, entry in enumerate(listed):
        fields = entry if isinstance(entry, dict) else {"text": entry}
        if not isinstance(fields.get("text"), str):
            raise InputError(f'Document {index} must be a string or a dict with "text", not {entry!r:.60}.')
        fields = {"title": ""} | {key: value for key, value in fields.items() if value is not None}
        if str(fields["title"]).strip():
            checked_text(f"title of document {index}", str(fields["title"]))
        documents.append(ContextDocument(checked_text(f"document {index}", fields["text"]), fields))
    return listed, documents


def preamble(documents: Sequence[ContextDocument], write: Callable[[str, int], str]) -> str:
    """The documents as they stand before a text. `write` gives what stands for each one's text and segment."""
    return "".join(f"{x.heading}{write(x.text, segment)}\n\n" for segment, x in enumerate(documents, 1))


def around(text: str, template: str | None) -> str:
    if template and "{text_pair}" in template:
        raise InputError("With documents or tools there is no text_pair. Take {text_pair} out of the template.")
    return (template or "{text}").replace("{text}", text)


def read_with_documents(raw_input: Input, options: Options) -> Example:
    """For a model without a chat template."""
    listed, documents = read_documents(raw_input, options)
    text = checked_text("text", raw_input.get("text"))
    outline = Outline()
    frame = preamble(documents, outline.mark) + around(outline.mark(text, 0), options.template)
    example = example_of((text, *(document.text for document in documents)), raw_input, options)
    return replace(example, documents=listed, rendered=outline.prompt(frame, outline.filled(frame), is_chat=False))
