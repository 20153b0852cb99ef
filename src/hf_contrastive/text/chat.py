"""Chat messages as one prompt, in which what the messages, tools and documents say counts as words."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options, checked_chat_argument, checked_date
from hf_contrastive.text.chat_template import DATE, Render, prints_date, renderer, source_of, up_to_answer
from hf_contrastive.text.documents import ContextDocument, around, preamble, read_documents
from hf_contrastive.text.examples import Example, Input, UserInput, checked_text, example_of, has, value_of
from hf_contrastive.text.outline import MARK, Outline, RewrittenError
from hf_contrastive.text.prompts import Place, Prompt
from hf_contrastive.text.reasoning import REASONING_KEYS, between_tags
from hf_contrastive.text.spans import Span, Spans
from hf_contrastive.text.tools import Message, tool_places

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Write = Callable[[str, int], str]  # what stands in a message for a text of some segment
WriteText = Callable[[str], str]

_NOT_FOR_THE_TEMPLATE = ("tools", "add_generation_prompt", "continue_final_message", "chat_template", DATE)
_MEDIA_KEYS = ("image", "images", "audio", "video", "videos")  # of a message


def is_one(inputs: UserInput | Iterable[UserInput]) -> bool:
    """Whether a call was given one input, and not several."""
    if hasattr(inputs, "columns") and hasattr(inputs, "to_dict"):  # a DataFrame would yield its column names
        raise InputError('Pass one column of the table, or its rows as `table.to_dict("records")`.')
    if isinstance(inputs, (list, tuple)):
        return is_chat(inputs)
    is_iterable = isinstance(inputs, Iterable) or (hasattr(inputs, "__getitem__") and hasattr(inputs, "__len__"))
    return isinstance(inputs, (str, bytes, Mapping)) or not is_iterable


def is_chat(raw_input: UserInput | Sequence[UserInput]) -> bool:
    """A dict with `messages`, or a bare list of messages, as transformers' own pipelines take."""
    if isinstance(raw_input, Mapping):
        messages = raw_input.get("messages")
        return messages is not None and (
            raw_input.get("text") is None or (isinstance(messages, list) and is_chat(messages))
        )
    is_list = isinstance(raw_input, (list, tuple)) and bool(raw_input)
    return is_list and all(isinstance(item, Mapping) and "role" in item and "text" not in item for item in raw_input)


def as_input(raw_input: UserInput) -> Input:
    """A bare text or a bare list of messages, as the dict that it stands for."""
    return raw_input if isinstance(raw_input, Mapping) else {"messages" if is_chat(raw_input) else "text": raw_input}


def read_chat(raw_input: Input, options: Options, tokenizer: "PreTrainedTokenizerBase", generates: bool) -> Example:
    """A plain text is sent as a user's message. With no tools it stays the first text; else that is the prompt."""
    if not tokenizer.chat_template:
        raise InputError("This tokenizer has no chat template, so it cannot read messages or tools. Pass a text.")
    if has(raw_input, "text_pair") or (options.template and is_chat(raw_input)):
        raise InputError("Messages go through the tokenizer's chat template. Leave template and text_pair out.")
    (listed, documents), arguments = read_documents(raw_input, options), _arguments(raw_input, options)
    if options.chat_date and prints_date(tokenizer):
        arguments.setdefault(DATE, str(options.chat_date))
    text = None if is_chat(raw_input) else checked_text("text", raw_input.get("text"))
    messages = _messages(raw_input["messages"]) if text is None else [{"role": "user", "content": text}]
    ending, source = _ending(messages, arguments, generates), source_of(tokenizer, arguments)
    _warn_of_ignored(messages, arguments, source)
    render = renderer(tokenizer, ending | arguments)
    answers = [*(options.labels or ()), *(value_of(side, raw_input, options) for side in ("target", "foil"))]
    answers = [str(answer) for answer in answers if answer is not None]
    if answers and ending["add_generation_prompt"] and "add_generation_prompt" not in arguments:
        render = up_to_answer(render, messages, answers)
    chat = _Chat(messages, documents, options.template, render, bool(documents) and _takes_documents(render, messages))
    plain, render_plain = chat.written(lambda content, _: content, str, str)
    string = render_plain(plain)
    try:
        prompt, dropped = chat.located_in(string)
    except RewrittenError:  # the template may take the reasoning of an earlier turn apart, by its tags
        prompt, dropped = chat.located_in(string, tags_of=source)
    texts = [document.text for document in documents]
    if text is not None and listed is not None and not arguments.get("tools"):
        example = replace(example_of((text, *texts), raw_input, options), rendered=prompt)
    else:
        tools = tool_places(render_plain, string, plain, arguments.get("tools") or (), prompt.places)
        example = _of_whole_prompt(string, [*prompt.places, *tools], texts, raw_input, options)
        example = replace(example, messages=_written(messages, partial(around, template=options.template), str, str))
        example = replace(example, dropped="\n\n".join(dropped) or None)
    is_begun = _is_begun(messages[-1], ending["continue_final_message"])
    return replace(example, documents=listed, chat_template_kwargs=arguments or None, is_turn_begun=is_begun)


def read_transcript(raw_input: Input, options: Options) -> Example:
    """For a chat whose prompt a server writes. The first text is a transcript, with one place for each message."""
    if has(raw_input, "text_pair") or options.template:
        raise InputError("Messages go to the server as they are. Leave template and text_pair out.")
    messages, string, places = _messages(raw_input["messages"]), "", []
    for index, message in enumerate(messages):
        content = checked_text(f"content of message {index}", message.get("content"))
        string += "\n\n" * bool(index) + f"{message['role']}: "
        places.append(Place(0, len(string), len(string) + len(content), 0, 0))
        string += content
    return replace(_of_whole_prompt(string, places, (), raw_input, options), messages=messages)


@dataclass(frozen=True)
class _Chat:
    messages: Sequence[Message]
    documents: Sequence[ContextDocument]
    template: str | None  # the option, which goes round a plain text
    render: Render
    takes_documents: bool  # the chat template places them itself

    def written(self, write: Write, write_turn: WriteText, write_reasoning: WriteText) -> tuple[list[Message], Render]:
        """The messages with each text rewritten, and what renders them with the documents."""
        messages = _written(
            self.messages, lambda text: around(write(text, 0), self.template), write_turn, write_reasoning
        )
        if not self.takes_documents:
            return _after_documents(messages, self.documents, write), self.render
        documents = [x.fields | {"text": write(x.text, segment)} for segment, x in enumerate(self.documents, 1)]
        return messages, partial(self.render, documents=documents)

    def located_in(self, string: str, tags_of: str = "") -> tuple[Prompt, list[str]]:
        """The rendered chat with the place of each text, and the reasoning that was left out of it.

        Args:
            tags_of: a chat template. An assistant's turn is then looked for in pieces, between that template's tags.
        """
        outline = Outline()
        mark, mark_reasoning = partial(outline.mark, segment=0), partial(outline.mark, segment=0, is_optional=True)
        mark_turn = partial(between_tags, template=tags_of, write=mark, write_reasoning=mark_reasoning)
        messages, render = self.written(outline.mark, mark_turn, mark_reasoning)
        if not outline.texts:
            raise InputError("No message has any content, so there is nothing to explain. Pass at least one word.")
        frame = render(messages)
        prompt = outline.prompt(frame, string, is_chat=True)
        if outline.lacks_required(frame):
            warnings.warn("The chat template leaves a message out, so the model does not read it.", stacklevel=3)
        return prompt, outline.left_out(frame)


def _of_whole_prompt(
    string: str, places: Sequence[Place], documents: Sequence[str], raw_input: Input, options: Options
) -> Example:
    """Its first text is the prompt, of which only the places outside the documents hold units."""
    said = sorted(Place(0, place.start, place.end, 0, 0) for place in places if place.segment == 0)
    example = example_of((*(string[place.start : place.end] for place in said), *documents), raw_input, options)
    units = [
        Span(0, said[part].start + start, said[part].start + end)
        if part < len(said)
        else Span(part - len(said) + 1, start, end)
        for part, start, end in example.units
    ]
    prompt = Prompt((string,), tuple(sorted([*said, *(place for place in places if place.segment)])), is_chat=True)
    return replace(example, texts=(string, *documents), units=Spans.of(units), rendered=prompt)


def _messages(raw_messages: Any) -> list[Message]:
    if not isinstance(raw_messages, (list, tuple)) or not is_chat(raw_messages):
        raise InputError('`messages` must be a list of dicts such as {"role": "user", "content": "Hello"}.')
    # A table gives every message the keys of all the others, as nulls.
    messages = [{key: value for key, value in message.items() if value is not None} for message in raw_messages]
    return checked_chat_argument("messages", messages)


def _warn_of_ignored(messages: Sequence[Message], arguments: Mapping[str, JsonValue], template: str) -> None:
    """A template passes over a variable or a key that it does not know."""
    ignored = [name for name in arguments if name not in _NOT_FOR_THE_TEMPLATE and name not in template]
    for message in messages:
        # Other keys beside a content are mostly a log's notes, such as an id or a time.
        says_nothing = message.keys().isdisjoint(("content", "tool_calls", *REASONING_KEYS))
        ignored += [
            key for key in message if key in _MEDIA_KEYS or (says_nothing and key != "role" and key not in template)
        ]
    for name in dict.fromkeys(ignored):
        warnings.warn(
            f"`{name}` does not reach the model through this chat template. Check its spelling, or leave it out.",
            stacklevel=3,
        )


def _ending(messages: Sequence[Message], arguments: Mapping[str, JsonValue], generates: bool) -> dict[str, JsonValue]:
    last = messages[-1]
    goes_on = generates and last["role"] == "assistant" and bool(last.get("content")) and not last.get("tool_calls")
    goes_on = arguments.get("continue_final_message", goes_on and not arguments.get("add_generation_prompt"))
    return {"add_generation_prompt": generates and not goes_on, "continue_final_message": goes_on}


def _is_begun(message: Message, goes_on: JsonValue) -> bool:
    """`goes_on` is transformers' `continue_final_message`, which may name the message's key."""
    said = (goes_on and message.get(goes_on if isinstance(goes_on, str) else "content")) or ""
    return bool((said if isinstance(said, str) else "".join(part["text"] for part in said)).strip())


def _arguments(raw_input: Input, options: Options) -> dict[str, Any]:
    """All that goes to the template beside the messages. The input's own values win over the options."""
    arguments = {**(options.chat_template_kwargs or {}), **({"tools": options.tools} if options.tools else {})}
    if raw_input.get("chat_template_kwargs") is not None:
        arguments |= checked_chat_argument("chat_template_kwargs", raw_input["chat_template_kwargs"])
    if has(raw_input, "tools"):
        arguments["tools"] = checked_chat_argument("tools", raw_input["tools"])
    if (thinks := raw_input.get("enable_thinking")) is not None:
        if not isinstance(thinks, bool):
            raise InputError(f"enable_thinking must be True or False, not {thinks!r}.")
        arguments["enable_thinking"] = thinks
    if DATE in arguments:
        arguments[DATE] = checked_date(DATE, arguments[DATE])
    return arguments


def _written(
    messages: Sequence[Message], write: WriteText, write_turn: WriteText, write_reasoning: WriteText
) -> list[Message]:
    """The messages with each text rewritten: an assistant's by the last two functions, and any other by the first."""

    def changed(index: int, text: JsonValue) -> str:
        if isinstance(text, str) and not text.strip():
            return text
        text = checked_text(f"content of message {index}", text)
        return write_turn(text) if messages[index]["role"] == "assistant" else write(text)

    rewritten = []
    for index, message in enumerate(messages):
        content = message.get("content")
        if isinstance(content, list):
            if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
                raise InputError(f'The content of message {index} has a part whose type is not "text". Leave it out.')
            message = {**message, "content": [{**part, "text": changed(index, part.get("text"))} for part in content]}
        elif content is not None:
            message = {**message, "content": changed(index, content)}
        for key in REASONING_KEYS:
            if isinstance(reasoning := message.get(key), str) and reasoning.strip():
                message = {**message, key: write_reasoning(checked_text(f"{key} of message {index}", reasoning))}
        rewritten.append(message)
    return rewritten


def _takes_documents(render: Render, messages: Sequence[Message]) -> bool:
    return MARK.format("") in render(messages, documents=[{"title": "", "text": MARK.format("")}])


def _after_documents(messages: list[Message], documents: Sequence[ContextDocument], write: Write) -> list[Message]:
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
