"""A tokenizer's chat template: rendering it on a fixed date, and finding how it opens and closes an answer."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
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


def prints_date(tokenizer: "PreTrainedTokenizerBase") -> bool:
    return _CLOCK in str(tokenizer.chat_template)


def template_time(tokenizer: "PreTrainedTokenizerBase") -> str:
    """Now, by the clock that templates read."""
    clock = f"{{{{ {_CLOCK}('%Y-%m-%dT%H:%M:%S') }}}}"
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


def up_to_answer(render: Render, answers: Sequence[str], in_parts: bool) -> Render:
    """`render`, but ending where the template writes an assistant's answer.

    A generation prompt may end before that: inside an open `<think>`, or before a channel's header. It stays as it is
    if one of the `answers` holds such a tag, since that is then the model's raw output, and if it ends in words of its
    own.

    Args:
        in_parts: the template is given each content as a list of parts.
    """
    question, answer = _exchange(in_parts)
    try:
        prompt, closed = render([question]), render([question], add_generation_prompt=False)
        whole = render([question, answer], add_generation_prompt=False)
        is_thinking_off = render([question], enable_thinking=True) != prompt
    except InputError:  # it accepts no such short chat
        return render
    if _ANSWER not in whole or _QUESTION not in prompt:
        return render
    opening = prompt[shared_length(prompt, closed) :]
    generation_end = prompt.partition(_QUESTION)[2]
    # A space before the answer belongs to the answer's first token.
    answer_end = whole.partition(_QUESTION)[2].partition(_ANSWER)[0].rstrip(" ")
    shared = shared_length(generation_end.rstrip(" "), answer_end)
    if shared == len(answer_end) and (is_thinking_off or not generation_end[shared:].strip()):
        return render  # all that the generation prompt adds is an empty, closed reasoning
    tags = _tags_in(generation_end, shared) | _tags_in(answer_end, shared)
    is_own_wording = generation_end[shared:].strip() and not tags
    if is_own_wording or any(tags & _tags_in(text, 0) for text in answers):
        return render

    def rendered(messages: Sequence[Message], **arguments: Any) -> str:
        string = render(messages, **arguments)
        # After a tool's result, some templates go on in the turn that is already open.
        if not string.endswith(opening):
            return string
        return string.removesuffix(generation_end[shared:]) + answer_end[shared:]

    return rendered


def end_of_turn(tokenizer: "PreTrainedTokenizerBase") -> int | None:
    """The special token that the template writes after an assistant's answer, if there is one."""
    for in_parts in (False, True):
        with suppress(InputError):
            if after := _rendered(tokenizer, _exchange(in_parts)).partition(_ANSWER)[2].lstrip():
                tokens = tokenizer.encode(after, add_special_tokens=False)
                visible = (token for token in tokens if tokenizer.decode([token]) != "")
                return token if (token := next(visible, None)) in tokenizer.added_tokens_decoder else None
    return None


def _exchange(in_parts: bool) -> list[Message]:
    turns = {"user": _QUESTION, "assistant": _ANSWER}
    return [
        {"role": role, "content": [{"type": "text", "text": text}] if in_parts else text}
        for role, text in turns.items()
    ]


def _tags_in(text: str, start: int) -> set[str]:
    """Those that end after `start`. A closing tag counts as its opening one."""
    return {tag[0].replace("/", "") for tag in TAG.finditer(text) if tag.end() > start}


def _rendered(tokenizer: "PreTrainedTokenizerBase", messages: Sequence[Message], /, **arguments: Any) -> str:
    try:
        return str(tokenizer.apply_chat_template(list(messages), tokenize=False, **arguments))
    except (TemplateError, ValueError, TypeError) as error:
        raise InputError(f"The chat template refuses these messages: {error}") from error
