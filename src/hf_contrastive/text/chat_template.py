"""A tokenizer's chat template: rendering it on a fixed date, and finding how it opens and closes an answer."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateError

from hf_contrastive.errors import InputError
from hf_contrastive.text.outline import MARK
from hf_contrastive.text.tools import Message, shared_length

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Render = Callable[..., str]  # from messages, and further arguments of `apply_chat_template`, to the prompt

DATE = "chat_date"  # the option, and the key of a result's `chat_template_kwargs`
TAG = re.compile(r"</?[^<>\s]{1,40}>|\[/?[A-Z_]{1,40}\]")  # such as <think>, <|channel|> or [THINK]
_CLOCK = "strftime_now"  # the function with which templates print today's date
_CLOCK_CALL = re.compile(rf"""{_CLOCK}\(\s*(["'])([^"'\\]*)\1\s*\)""")
_QUESTION, _ANSWER = MARK.format("question"), MARK.format("answer")
_CALL = {"type": "function", "id": "call00001", "function": {"name": _ANSWER, "arguments": {}}}


def prints_date(tokenizer: "PreTrainedTokenizerBase") -> bool:
    return _CLOCK in str(tokenizer.chat_template)


def template_time(tokenizer: "PreTrainedTokenizerBase") -> str:
    """Now, by the clock that templates read. Unless this one prints a time, it is the day's start."""
    formats = " ".join(call[2] for call in _CLOCK_CALL.finditer(str(tokenizer.chat_template)))
    time = "%H:%M:%S" if re.search("%-?[HIMSpRTXcs]", formats) else "00:00:00"
    clock = f"{{{{ {_CLOCK}('%Y-%m-%dT{time}') }}}}"
    return _rendered(tokenizer, [{"role": "user", "content": ""}], chat_template=clock)


def renderer(tokenizer: "PreTrainedTokenizerBase", arguments: Mapping[str, Any]) -> Render:
    """`apply_chat_template` with these arguments. If they hold a `DATE`, that is the template's today."""
    arguments = dict(arguments)
    if (date := arguments.pop(DATE, None)) and prints_date(tokenizer):
        # transformers passes no function on to a template, so each call of the clock is replaced by its value.
        moment, source = datetime.fromisoformat(date), source_of(tokenizer, arguments)
        source = _CLOCK_CALL.sub(lambda call: f"{call[1]}{moment.strftime(call[2])}{call[1]}", source)
        if f"{_CLOCK}(" in source:
            warnings.warn(
                "The chat template prints the date in a format that it works out itself, so the date cannot be fixed "
                "and results will differ from day to day. Write the date into tokenizer.chat_template.",
                stacklevel=2,
            )
        arguments["chat_template"] = source
    return partial(_rendered, tokenizer, **arguments)


def source_of(tokenizer: "PreTrainedTokenizerBase", arguments: Mapping[str, Any]) -> str:
    """A tokenizer may have several templates, among which the arguments choose."""
    try:
        return tokenizer.get_chat_template(arguments.get("chat_template"), arguments.get("tools"))
    except ValueError as error:
        raise InputError(f"No chat template fits these messages: {error}") from error


def up_to_answer(render: Render, messages: Sequence[Message], answers: Sequence[str]) -> Render:
    """`render`, but ending where the template writes an assistant's answer to these messages.

    A generation prompt may end before that: inside an open `<think>`, or before a channel's header. It stays as it is
    if it ends in words of its own, and if one of the `answers` is the model's raw output, such as a call of a tool.
    """
    if not messages[-1].get("content"):
        return render
    in_parts = any(isinstance(message.get("content"), list) for message in messages)
    asked = [*messages[:-1], messages[-1] | {"content": _content(_QUESTION, in_parts)}]

    def end_with(turn: Message) -> str:
        """What follows the last message once the assistant has taken this turn."""
        with suppress(InputError):
            return render([*asked, {"role": "assistant", **turn}], add_generation_prompt=False).partition(_QUESTION)[2]
        return ""

    prompt = render(asked)
    generation_end = prompt.partition(_QUESTION)[2]
    answer_end, is_written, _ = end_with({"content": _content(_ANSWER, in_parts)}).partition(_ANSWER)
    answer_end = answer_end.rstrip(" ")  # a space belongs to the answer's first token
    shared = shared_length(generation_end.rstrip(" "), answer_end)
    removed, added = generation_end[shared:], answer_end[shared:]
    tags = _tags_in(generation_end, shared) | _tags_in(answer_end, shared)
    if not is_written or not (removed.strip() or added) or (removed.strip() and not tags):
        return render
    if not added and render(asked, enable_thinking=True) != prompt:
        return render  # thinking is off, and the generation prompt adds an empty, closed reasoning
    call = end_with({"content": "", "tool_calls": [_CALL]})
    if _ANSWER in call and not call.startswith(answer_end):  # calls have a channel of their own
        tags |= _tags_in(call, shared)
        opening = call[shared:].partition(_ANSWER)[0].strip()
        if opening and any(answer.lstrip().startswith(opening) for answer in answers):
            return render
    if any(tags & _tags_in(answer, 0) for answer in answers):
        return render
    return lambda *chat, **arguments: render(*chat, **arguments).removesuffix(removed) + added


def end_of_turn(tokenizer: "PreTrainedTokenizerBase") -> int | None:
    """The special token with which the template ends an assistant's turn, if there is one."""

    def special_start(text: str) -> list[int]:
        tokens = tokenizer.encode(text.lstrip(), add_special_tokens=False)
        visible = (token for token in tokens if tokenizer.decode([token]) != "")
        return list(takewhile(tokenizer.added_tokens_decoder.__contains__, visible))

    for in_parts in (False, True):
        question = {"role": "user", "content": _content(_QUESTION, in_parts)}
        chat = [question, {"role": "assistant", "content": _content(_ANSWER, in_parts)}]
        with suppress(InputError):
            before, is_written, after = _rendered(tokenizer, chat).partition(_ANSWER)
            if not is_written:
                continue
            last = special_start(after)
            earlier = special_start(_rendered(tokenizer, [*chat, question]).partition(_ANSWER)[2])
            # Where one token closes each part of a turn, a second follows that closes only an assistant's turns.
            seen = set(tokenizer.encode(before, add_special_tokens=False))
            closing = [
                token for token, other in zip(last, earlier, strict=False) if token == other and token not in seen
            ]
            return next(iter(closing or last), None)
    return None


def _content(text: str, in_parts: bool) -> str | list[dict[str, str]]:
    return [{"type": "text", "text": text}] if in_parts else text


def _tags_in(text: str, start: int) -> set[str]:
    """Those that end after `start`. A closing tag counts as its opening one."""
    return {tag[0].replace("/", "") for tag in TAG.finditer(text) if tag.end() > start}


def _rendered(tokenizer: "PreTrainedTokenizerBase", messages: Sequence[Message], /, **arguments: Any) -> str:
    try:
        return str(tokenizer.apply_chat_template(list(messages), tokenize=False, **arguments))
    except (TemplateError, ValueError, TypeError) as error:
        raise InputError(f"The chat template refuses these messages: {error}") from error
