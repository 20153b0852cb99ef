"""Chat messages as one prompt, in which what the messages, tools and documents say counts as words."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jinja2 import TemplateError

from hf_contrastive.errors import InputError
from hf_contrastive.options import Options, checked_chat_argument
from hf_contrastive.text.documents import Document, around, preamble, read_documents
from hf_contrastive.text.examples import Example, Input, checked_text, example_of, has
from hf_contrastive.text.outline import MARK, Outline
from hf_contrastive.text.prompts import Place, Prompt
from hf_contrastive.text.spans import Span, Spans
from hf_contrastive.text.tools import Message, tool_places

Write = Callable[[str, int], str]  # what stands in a message for a text of some segment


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


def read_chat(given: Input, options: Options, tokenizer: Any, generates: bool) -> Example:
    """A plain text is sent as a user's message. With no tools it stays the first text; else that is the prompt."""
    if not tokenizer.chat_template:
        raise InputError("This tokenizer has no chat template, so it cannot read messages or tools. Pass a text.")
    if has(given, "text_pair") or (options.template and is_chat(given)):
        raise InputError("Messages go through the tokenizer's chat template. Leave template and text_pair out.")
    (listed, documents), arguments = read_documents(given, options), _arguments(given, options)
    text = None if is_chat(given) else checked_text("text", given.get("text"))
    messages = _messages(given["messages"]) if text is None else [{"role": "user", "content": text}]
    render = partial(_rendered, tokenizer, **_ending(messages, arguments, generates) | arguments)
    takes_documents = bool(documents) and _takes_documents(render, messages)

    def written(write: Write) -> tuple[list[Message], Callable[..., str]]:
        found = _written(messages, lambda content: around(write(content, 0), options.template))
        if takes_documents:
            passed = [x.fields | {"text": write(x.text, segment)} for segment, x in enumerate(documents, 1)]
            return found, partial(render, documents=passed)
        return _after_documents(found, documents, write), render

    outline = Outline()
    (marked, render_marked), (plain, render_plain) = written(outline.mark), written(lambda content, _: content)
    if not outline.texts:
        raise InputError("No message has any content, so there is nothing to explain. Pass at least one word.")
    frame, string = render_marked(marked), render_plain(plain)
    if outline.left_out(frame):
        warnings.warn("The chat template leaves a message out, so the model does not read it.", stacklevel=2)
    prompt = outline.prompt(frame, string, is_chat=True)
    texts = [document.text for document in documents]
    if text is not None and not arguments.get("tools"):
        example = replace(example_of((text, *texts), given, options), rendered=prompt)
    else:
        tools = tool_places(render_plain, string, plain, arguments.get("tools") or (), prompt.places)
        example = _of_whole_prompt(string, [*prompt.places, *tools], texts, given, options)
        example = replace(example, messages=_written(messages, lambda content: around(content, options.template)))
    return replace(example, documents=listed, chat_template_kwargs=arguments or None)


def _of_whole_prompt(
    string: str, places: Sequence[Place], documents: Sequence[str], given: Input, options: Options
) -> Example:
    """Its first text is the prompt, of which only the places outside the documents hold units."""
    said = sorted(Place(0, place.start, place.end, 0, 0) for place in places if place.segment == 0)
    example = example_of((*(string[place.start : place.end] for place in said), *documents), given, options)
    units = [
        Span(0, said[part].start + start, said[part].start + end)
        if part < len(said)
        else Span(part - len(said) + 1, start, end)
        for part, start, end in example.units
    ]
    prompt = Prompt((string,), tuple(sorted([*said, *(place for place in places if place.segment)])), is_chat=True)
    return replace(example, texts=(string, *documents), units=Spans.of(units), rendered=prompt)


def _messages(given: Any) -> list[Message]:
    if not isinstance(given, (list, tuple)) or not is_chat(given):
        raise InputError('`messages` must be a list of dicts such as {"role": "user", "content": "Hello"}.')
    # A table gives every message the keys of all the others, as nulls.
    messages = [{key: value for key, value in message.items() if value is not None} for message in given]
    return checked_chat_argument("messages", messages)


def _ending(messages: Sequence[Message], arguments: Mapping[str, Any], generates: bool) -> dict[str, Any]:
    last = messages[-1]
    goes_on = generates and last["role"] == "assistant" and bool(last.get("content")) and not last.get("tool_calls")
    goes_on = arguments.get("continue_final_message", goes_on and not arguments.get("add_generation_prompt"))
    return {"add_generation_prompt": generates and not goes_on, "continue_final_message": goes_on}


def _arguments(row: Mapping[str, Any], options: Options) -> dict[str, Any]:
    """All that goes to the template beside the messages. The input's own values win over the options."""
    arguments = {**(options.chat_template_kwargs or {}), **({"tools": options.tools} if options.tools else {})}
    if row.get("chat_template_kwargs") is not None:
        arguments |= checked_chat_argument("chat_template_kwargs", row["chat_template_kwargs"])
    if has(row, "tools"):
        arguments["tools"] = checked_chat_argument("tools", row["tools"])
    if (thinks := row.get("enable_thinking")) is not None:
        if not isinstance(thinks, bool):
            raise InputError(f"enable_thinking must be True or False, not {thinks!r}.")
        arguments["enable_thinking"] = thinks
    return arguments


def _written(messages: Sequence[Message], write: Callable[[str], str]) -> list[Message]:
    """The messages with what `write` makes of each text."""

    def changed(index: int, text: Any) -> Any:
        is_blank = isinstance(text, str) and not text.strip()
        return text if is_blank else write(checked_text(f"content of message {index}", text))

    found = []
    for index, message in enumerate(messages):
        content = message.get("content")
        if isinstance(content, list):
            if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
                raise InputError(f'The content of message {index} has a part whose type is not "text". Leave it out.')
            message = {**message, "content": [{**part, "text": changed(index, part.get("text"))} for part in content]}
        elif content is not None:
            message = {**message, "content": changed(index, content)}
        found.append(message)
    return found


def _takes_documents(render: Callable[..., str], messages: Sequence[Message]) -> bool:
    return MARK.format("") in render(messages, documents=[{"title": "", "text": MARK.format("")}])


def _after_documents(messages: list[Message], documents: Sequence[Document], write: Write) -> list[Message]:
    """They go at the start of the user's last message."""
    if not documents:
        return messages
    asking = [index for index, message in enumerate(messages) if message["role"] == "user" and message.get("content")]
    if not asking:
        raise InputError("This chat template takes no documents, so they need a user's message to stand in. Add one.")
    before, message = preamble(documents, write), messages[asking[-1]]
    content = message["content"]
    content = before + content if isinstance(content, str) else [{"type": "text", "text": before}, *content]
    return [*messages[: asking[-1]], {**message, "content": content}, *messages[asking[-1] + 1 :]]


def _rendered(tokenizer: Any, messages: Sequence[Message], /, **arguments: Any) -> str:
    try:
        return tokenizer.apply_chat_template(messages, tokenize=False, **arguments)
    except (TemplateError, ValueError, TypeError) as error:
        raise InputError(f"The chat template refuses these messages: {error}") from error
