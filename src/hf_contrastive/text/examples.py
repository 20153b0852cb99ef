"""One input in any accepted form, checked and made uniform."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Given, Options, checked_label
from hf_contrastive.text.prompts import Prompt, filled
from hf_contrastive.text.spans import Span, Spans
from hf_contrastive.text.tools import Message
from hf_contrastive.text.units import split_units
from hf_contrastive.text.words import locate_words

MAX_CHARACTERS = 1_000_000

Input = Mapping[str, Any]  # one input, as a dict
UserInput = str | Input | Sequence[Input]  # a text, a dict, or a chat's messages


@dataclass(frozen=True)
class Example:
    texts: tuple[str, ...]  # by segment: the text, then its pair, its choices or its documents
    units: Spans
    target: Given
    foil: Given
    messages: list[Message] | None = None  # of a chat, whose first text is the whole prompt
    chat_template_kwargs: dict[str, JsonValue] | None = None
    documents: list[JsonValue] | None = None  # as they were given
    rendered: Prompt | None = None  # for a chat, or a text with documents
    dropped: str | None = None  # the reasoning in a chat that its template leaves out of the prompt
    is_turn_begun: bool = False  # the answer goes on from the words of a chat's last message

    def prompt(self, template: str | None, segments: Sequence[int] | None = None) -> Prompt:
        """What the tokenizer gets for these of the texts, by default all."""
        return self.rendered or filled(template, {i: self.texts[i] for i in segments or range(len(self.texts))})

    def slice(self, span: Span) -> str:
        return self.texts[span.segment][span.start : span.end]


def read_example(raw_input: Input, options: Options) -> Example:
    if "text" not in raw_input:
        raise InputError(
            f'An input given as a dict needs the key "text" or "messages", and this one has {list(raw_input)}.'
        )
    keys = ["text", "text_pair"] if has(raw_input, "text_pair") else ["text"]
    return example_of(tuple(checked_text(key, raw_input[key]) for key in keys), raw_input, options)


def example_of(texts: tuple[str, ...], raw_input: Input, options: Options) -> Example:
    units: Sequence[Span]
    if has(raw_input, "words") and options.unit == "word":
        units = locate_words(texts, _checked_words(raw_input["words"]))
    else:
        units = split_units(texts, options.unit, options.language)
    if not units:
        raise InputError("The text has no visible character, so there is nothing to explain. Pass at least one word.")
    target, foil = (checked_label(key, value_of(key, raw_input, options)) for key in ("target", "foil"))
    return Example(texts, Spans.of(units), target, foil)


def has(raw_input: Input, key: str) -> bool:
    return raw_input.get(key) is not None


def value_of(key: str, raw_input: Input, options: Options) -> Any:
    """The input's own value, or else the option's."""
    return raw_input[key] if has(raw_input, key) else getattr(options, key, None)


def checked_text(key: str, text: Any) -> str:
    if not isinstance(text, str):
        kind = "None" if text is None else f"of type {type(text).__name__}"
        raise InputError(f'The {key} is {kind}. Pass a string, or a dict such as {{"text": ..., "text_pair": ...}}.')
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The {key} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it.")
    if not text.strip():
        raise InputError(f"The {key} is empty or only white space. Pass at least one word.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The {key} holds a broken character at position {error.start}. Read it again in its right encoding."
        ) from None
    return str(text)


def _checked_words(raw_words: Iterable[str]) -> list[str]:
    words = list(raw_words) if isinstance(raw_words, Iterable) and not isinstance(raw_words, str) else []
    if not words or not all(isinstance(word, str) and word for word in words):
        raise InputError(f"`words` must be a list of non-empty strings, not {raw_words!r:.80}.")
    return words
