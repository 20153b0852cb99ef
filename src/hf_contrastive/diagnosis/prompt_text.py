"""A prompt as its author wrote it, a string or a chat's messages, and the copies of it that are put to the model."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from hf_contrastive.diagnosis.settings import Template
from hf_contrastive.errors import InputError
from hf_contrastive.heads.tokenizing import TokenizingPreparer
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.options.checks import checked_template
from hf_contrastive.text.chat_template import renderer, up_to_answer

MOST_PARTS = 40
_PARTS = (r".+", r"(?:.*\S.*(?:\n(?=.*\S))?)+", r"(?s).+")  # lines, paragraphs, messages
_PLACEHOLDER = re.compile(r"\{text(?:_pair)?\}")
_BETWEEN_NAMES = re.compile(r"[^\w\n.:=]*(?:\b(?:or|and)\b[^\w\n.:=]*)?", re.IGNORECASE)
_BULLET = r"^[^\w\n]*(?:\w{1,2}[.)]\s[^\w\n]*)?"


class Part(NamedTuple):
    message: int
    start: int
    end: int


@dataclass(frozen=True)
class PromptText:
    contents: tuple[str, ...]
    roles: tuple[str, ...] = ()  # of a chat

    @property
    def opens_answer(self) -> bool:
        """The label is then the first word of the assistant's turn, with no space before it."""
        return bool(self.roles) and self.roles[-1] != "assistant"

    def as_option(self, head: BaseHead, labels: Sequence[str]) -> str:
        """The pipeline's `template`."""
        if not self.roles or (self.roles == ("user",) and head.has_vocabulary and not head.generates):
            return self.contents[0]  # a chat API is sent it as the user's message
        if not (isinstance(head, TokenizingPreparer) and head.generates and head.tokenizer.chat_template):
            raise InputError("Messages need a language model with a chat template. Pass the prompt as one string.")
        tokenizer = head.tokenizer
        messages = [{"role": role, "content": content} for role, content in zip(self.roles, self.contents, strict=True)]
        ending = {"add_generation_prompt": self.opens_answer, "continue_final_message": not self.opens_answer}
        render = renderer(tokenizer, ending)
        prompt = (up_to_answer(render, messages, labels) if self.opens_answer else render)(messages)
        if tokenizer.encode("") and not (tokenizer.bos_token and prompt.startswith(tokenizer.bos_token)):
            warnings.warn("The tokenizer adds a special token to these messages, which a chat lacks.", stacklevel=2)
        return checked_template("template", prompt)

    def parts(self) -> list[Part] | None:
        """Its lines, or where those are too many its paragraphs or messages. `None` if even these are.

        Words that begin the assistant's answer are no part, as the labels would be spelled otherwise without them.
        """
        contents = self.contents[:-1] if self.roles and not self.opens_answer else self.contents
        for pattern in _PARTS:
            parts = [
                Part(number, *match.span())
                for number, content in enumerate(contents)
                for match in re.finditer(pattern, content)
                if _PLACEHOLDER.sub("", match[0]).strip()
            ]
            if len(parts) <= MOST_PARTS:
                return parts
        return None

    def text_of(self, part: Part) -> str:
        return self.contents[part.message][part.start : part.end].strip()

    def line_of(self, part: Part) -> int:
        """From 1, through all messages."""
        return "\n".join([*self.contents[: part.message], self.contents[part.message][: part.start]]).count("\n") + 1

    def without(self, part: Part) -> Iterator["PromptText"]:
        """Its placeholders stay. A message that this empties goes, and for a chat template that forbids that, stays."""
        content, message = self.contents[part.message], part.message
        before, after = content[: part.start], content[part.end :]
        if kept := " ".join(_PLACEHOLDER.findall(content, part.start, part.end)):
            content = before + kept + after
        else:
            content = before + after[1:] if after else before.removesuffix("\n")
        if self.roles and not content.strip():
            yield PromptText(*(x[:message] + x[message + 1 :] for x in (self.contents, self.roles)))
        yield self._with(message, content)

    def label_orders(self, labels: Mapping[str, str]) -> list[tuple["PromptText", list[str]]]:
        """With its list of labels turned, so that each stands once at each place. Empty if it has no such list.

        `labels` has the model's name for each. With each prompt come the labels in its order.
        """
        by_name = {name.strip().lower(): label for label, name in labels.items()}
        names = "|".join(map(re.escape, sorted(by_name, key=len, reverse=True)))
        for number, content in enumerate(self.contents):
            for items in _lists(content, names, len(labels)):
                order = [by_name.get(item["name"].lower(), "") for item in items]
                if set(order) == labels.keys():
                    turns = range(len(order))
                    return [(self._with(number, _turned(content, items, x)), order[x:] + order[:x]) for x in turns]
        return []

    def _with(self, message: int, content: str) -> "PromptText":
        return replace(self, contents=(*self.contents[:message], content, *self.contents[message + 1 :]))


def read_prompts(templates: Template | Sequence[Template] | None) -> list[PromptText]:
    if templates is None:
        return []
    is_list = isinstance(templates, (list, tuple)) and not any(isinstance(x, Mapping) for x in templates)
    prompts = list(map(_prompt, templates if is_list else [templates]))
    if not prompts or len(set(prompts)) < len(prompts):
        raise InputError("The list of templates is empty or has one twice. Pass each once.")
    return prompts


def _prompt(template: object) -> PromptText:
    if not isinstance(template, (list, tuple)):
        return PromptText((checked_template("template", template),))
    for message in template:
        is_message = isinstance(message, Mapping) and message.keys() == {"role", "content"}
        if not (is_message and all(isinstance(value, str) for value in message.values())):
            raise InputError(f"A prompt's message has two strings, `role` and `content`. {message!r:.200} has not.")
    contents = tuple(message["content"] for message in template)
    checked_template("template", "\n".join(contents))
    return PromptText(contents, tuple(message["role"] for message in template))


def _lists(content: str, names: str, size: int) -> Iterator[list[re.Match[str]]]:
    """Runs of names that can change places and mean the same: "a, b or c", or lines that each begin with one."""
    name = rf"(?<!\w)(?P<name>{names})(?!\w)"
    for item, between in ((f"(?P<item>{name})", _BETWEEN_NAMES), (f"{_BULLET}(?P<item>{name}.*)", re.compile("\n+"))):
        items = list(re.finditer(item, content, re.IGNORECASE | re.MULTILINE))
        for run in (items[first : first + size] for first in range(len(items) - size + 1)):
            is_joined = all(between.fullmatch(content, a.end(), b.start()) for a, b in pairwise(run))
            if is_joined and not any(_PLACEHOLDER.search(x["item"]) for x in run):
                yield run


def _turned(content: str, items: Sequence[re.Match[str]], turn: int) -> str:
    for item, new in reversed(list(zip(items, [*items[turn:], *items[:turn]], strict=True))):
        content = content[: item.start("item")] + new["item"] + content[item.end("item") :]
    return content
