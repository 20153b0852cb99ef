"""Chat messages as one prompt, in which only what the messages say counts as words."""

import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from jinja2 import TemplateError

from hf_contrastive.errors import InputError
from hf_contrastive.options import Options, checked_chat_argument
from hf_contrastive.text.examples import Example, Input, checked_text, example_of
from hf_contrastive.text.words import Span

Message = dict[str, Any]
CHAT_KEYS = ("tools", "documents", "enable_thinking", "chat_template_kwargs")  # of an input, beside `messages`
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


def as_input(given: Any) -> Input:
    """A bare text or a bare list of messages, as the dict that it stands for."""
    return given if isinstance(given, Mapping) else {"messages" if is_chat(given) else "text": given}


def read_chat(row: Input, options: Options, tokenizer: Any, generates: bool) -> Example:
    if not isinstance(row["messages"], (list, tuple)) or not is_chat(row["messages"]):
        raise InputError('`messages` must be a list of dicts such as {"role": "user", "content": "Hello"}.')
    if not tokenizer.chat_template:
        raise InputError("This tokenizer has no chat template, so it cannot read messages. Pass a text.")
    if options.template or row.get("text_pair") is not None:
        raise InputError("Messages go through the tokenizer's chat template. Leave template and text_pair out.")
    # A table gives every message the keys of all the others, as nulls.
    messages = [{key: value for key, value in own.items() if value is not None} for own in row["messages"]]
    messages, arguments = checked_chat_argument("messages", messages), _arguments(row, options)
    outline, contents = _outlined(messages)
    last = messages[-1]
    goes_on = generates and last["role"] == "assistant" and bool(last.get("content")) and not last.get("tool_calls")
    goes_on = arguments.get("continue_final_message", goes_on and not arguments.get("add_generation_prompt"))
    ending = {"add_generation_prompt": generates and not goes_on, "continue_final_message": goes_on}
    render = partial(_rendered, tokenizer, **ending)
    prompt, frame = render(messages, **arguments), render(outline, **arguments)
    _warn_of_dropped(render, prompt, messages, arguments)
    if any(_MARK.format(index) not in frame for index in range(len(contents))):
        warnings.warn("The chat template leaves a message out, so the model does not read it.", stacklevel=2)
    spans = _spans(prompt, frame, contents)
    example = example_of(tuple(prompt[start:end] for start, end in spans), row, options)
    units = [Span(0, spans[segment][0] + start, spans[segment][0] + end) for segment, start, end in example.units]
    chat = {"messages": messages, "chat_template_kwargs": arguments or None, "contents": tuple(spans)}
    return replace(example, texts=(prompt,), units=units, **chat)


def _arguments(row: Mapping[str, Any], options: Options) -> dict[str, Any]:
    """All that goes to the template beside the messages. The input's own values win over the options."""
    arguments = {**(options.chat_template_kwargs or {}), **({"tools": options.tools} if options.tools else {})}
    if row.get("chat_template_kwargs") is not None:
        arguments |= checked_chat_argument("chat_template_kwargs", row["chat_template_kwargs"])
    arguments |= {
        key: checked_chat_argument(key, row[key]) for key in ("tools", "documents") if row.get(key) is not None
    }
    if (thinks := row.get("enable_thinking")) is not None:
        if not isinstance(thinks, bool):
            raise InputError(f"enable_thinking must be True or False, not {thinks!r}.")
        arguments["enable_thinking"] = thinks
    return arguments


def _outlined(messages: Sequence[Message]) -> tuple[list[Message], list[str]]:
    """The messages with a numbered mark in place of each text, and those texts."""
    contents: list[str] = []

    def marked(index: int, text: Any) -> Any:
        if isinstance(text, str) and not text.strip():
            return text
        contents.append(checked_text(f"content of message {index}", text))
        return _MARK.format(len(contents) - 1)

    outline = []
    for index, message in enumerate(messages):
        content = message.get("content")
        if isinstance(content, list):
            if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
                raise InputError(f'The content of message {index} has a part whose type is not "text". Leave it out.')
            message = {**message, "content": [{**part, "text": marked(index, part.get("text"))} for part in content]}
        elif content is not None:
            message = {**message, "content": marked(index, content)}
        outline.append(message)
    if not contents:
        raise InputError("No message has any content, so there is nothing to explain. Pass at least one word.")
    return outline, contents


def _rendered(tokenizer: Any, messages: Sequence[Message], /, **arguments: Any) -> str:
    try:
        return tokenizer.apply_chat_template(messages, tokenize=False, **arguments)
    except (TemplateError, ValueError, TypeError) as error:
        raise InputError(f"The chat template refuses these messages: {error}") from error


def _warn_of_dropped(
    render: Callable[..., str], prompt: str, messages: Sequence[Message], arguments: Mapping[str, Any]
) -> None:
    """A template that was not written for tools or documents ignores them."""
    trials = {name: (messages, {**arguments, name: None}) for name in ("tools", "documents") if arguments.get(name)}
    if any(message.get("tool_calls") for message in messages):
        plain = [{key: value for key, value in message.items() if key != "tool_calls"} for message in messages]
        trials["tool_calls"] = plain, dict(arguments)
    for name, (fewer_messages, fewer_arguments) in trials.items():
        with suppress(InputError):
            if render(fewer_messages, **fewer_arguments) == prompt:
                warnings.warn(f"The chat template ignores `{name}`, so the model does not read them.", stacklevel=2)


def _spans(prompt: str, frame: str, contents: Sequence[str]) -> list[tuple[int, int]]:
    """Laying the outline over the prompt finds each message, also one that repeats words of the template."""
    parts = re.split(_MARK.format(r"(\d+)"), frame)
    spans, cursor = [], len(parts[0])
    for index, after in zip(parts[1::2], parts[2::2], strict=True):
        content = contents[int(index)]
        # Many templates trim, and some write a tool's result as a JSON string.
        quoted = json.dumps(content, ensure_ascii=False)[1:-1]
        forms = (content, content.rstrip(), content.lstrip(), content.strip(), quoted)
        form = next((form for form in forms if prompt.startswith(form + after, cursor)), "")
        spans.append((cursor, cursor + len(form)))
        cursor += len(form) + len(after)
    if cursor != len(prompt) or not spans or any(start == end for start, end in spans):
        raise InputError(
            "The chat template rewrites a message, so its words cannot be found in the prompt. Render the prompt with "
            "tokenizer.apply_chat_template, and pass that as a text with its `words`."
        )
    return spans
