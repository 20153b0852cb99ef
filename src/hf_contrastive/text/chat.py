"""Chat messages as one prompt, in which only what the messages say counts as words."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jinja2 import TemplateError

from hf_contrastive.errors import InputError
from hf_contrastive.options import Options
from hf_contrastive.text.examples import Example, checked_text, example_of
from hf_contrastive.text.words import Word

_MARK = "\ue000{}\ue001"  # from Unicode's private use area, so that no template holds it


def is_chat(given: Any) -> bool:
    """A dict with `messages`, or a bare list of messages, as transformers' own pipelines take."""
    if isinstance(given, Mapping):
        messages = given.get("messages")
        return messages is not None and (
            given.get("text") is None or (isinstance(messages, list) and is_chat(messages))
        )
    is_list = isinstance(given, (list, tuple)) and bool(given)
    return is_list and all(isinstance(item, Mapping) and "role" in item and "text" not in item for item in given)


def read_chat(given: Any, options: Options, tokenizer: Any, generates: bool) -> Example:
    row = given if isinstance(given, Mapping) else {"messages": given}
    if not isinstance(row["messages"], (list, tuple)) or not is_chat(row["messages"]):
        raise InputError('`messages` must be a list of dicts such as {"role": "user", "content": "Hello"}.')
    if not tokenizer.chat_template:
        raise InputError("This tokenizer has no chat template, so it cannot read messages. Pass a text.")
    if options.template or row.get("text_pair") is not None:
        raise InputError("Messages go through the tokenizer's chat template. Leave template and text_pair out.")
    messages = [
        {"role": str(message["role"]), "content": checked_text(f"content of message {index}", message.get("content"))}
        for index, message in enumerate(row["messages"])
    ]
    prompt = _rendered(tokenizer, messages, generates)
    outline = [{**message, "content": _MARK.format(index)} for index, message in enumerate(messages)]
    spans = _contents(prompt, _rendered(tokenizer, outline, generates), messages)
    example = example_of(tuple(prompt[start:end] for start, end in spans), row, options)
    words = [Word(0, spans[word.segment][0] + word.start, spans[word.segment][0] + word.end) for word in example.words]
    return replace(example, texts=(prompt,), words=words, messages=messages, contents=tuple(spans))


def _rendered(tokenizer: Any, messages: list[dict[str, str]], generates: bool) -> str:
    goes_on = generates and messages[-1]["role"] == "assistant"
    try:
        return tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=generates and not goes_on, continue_final_message=goes_on
        )
    except (TemplateError, ValueError) as error:
        raise InputError(f"The chat template refuses these messages: {error}") from error


def _contents(prompt: str, outline: str, messages: list[dict[str, str]]) -> list[tuple[int, int]]:
    """Laying the outline over the prompt finds each message, also one that repeats words of the template."""
    parts = re.split(_MARK.format(r"(\d+)"), outline)
    spans, cursor = [], len(parts[0])
    for index, after in zip(parts[1::2], parts[2::2], strict=True):
        content = messages[int(index)]["content"]
        forms = (content, content.rstrip(), content.lstrip(), content.strip())  # many templates trim
        form = next((form for form in forms if prompt.startswith(form + after, cursor)), "")
        spans.append((cursor, cursor + len(form)))
        cursor += len(form) + len(after)
    if cursor != len(prompt) or not spans or any(start == end for start, end in spans):
        raise InputError(
            "The chat template rewrites a message, so its words cannot be found in the prompt. Render the prompt with "
            "tokenizer.apply_chat_template, and pass that as a text with its `words`."
        )
    return spans
