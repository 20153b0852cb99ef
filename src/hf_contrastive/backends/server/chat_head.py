"""The head of a chat API. It has no tokenizer, so each unit is one token, and an edit cuts it out of its message."""

from collections.abc import Sequence
from dataclasses import dataclass

from hf_contrastive.backends.text_head import StringHead, TextInput, unit_row
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Given, Options
from hf_contrastive.text import phrases
from hf_contrastive.text.chat import is_chat, read_transcript
from hf_contrastive.text.examples import Example, Input, has
from hf_contrastive.text.labels import Label, Labels, check_different, chosen
from hf_contrastive.text.spans import Span


@dataclass(frozen=True)
class ChatInput(TextInput):
    @property
    def messages(self) -> list[dict[str, JsonValue]]:
        """What the server is sent."""
        example = self.example
        if example.messages is None or example.rendered is None:
            return [{"role": "user", "content": self.text}]
        deleted, messages = [self.spans[unit] for unit in self.deleted], []
        for message, (_, start, end, *_) in zip(example.messages, example.rendered.places, strict=True):
            inside = [Span(0, span.start - start, span.end - start) for span in deleted if start <= span.start < end]
            messages.append({**message, "content": phrases.without([example.texts[0][start:end]], inside)[0]})
        return messages


class ChatHead(StringHead[ChatInput]):
    reads = "a text or a chat, and its server scores only the first token of the answer"
    has_vocabulary = True

    def resolve_options(self, options: Options) -> Options:
        self.refuse(options, "all_foils")
        return super().resolve_options(options)

    def example(self, given: Input, options: Options) -> Example:
        for key in ("documents", "tools", "chat_template_kwargs"):
            if has(given, key):
                raise InputError(f"This model reads {self.reads}. It takes no `{key}`: write them into the text.")
        return read_transcript(given, options) if is_chat(given) else super().example(given, options)

    def question(self, example: Example, given: Input, options: Options) -> ChatInput:
        row, labels = unit_row(example, options), _labels(options.labels, example.target, example.foil)
        return ChatInput(example, (row,), labels, template=options.template, spans=tuple(example.units))

    def side_names(self, question: ChatInput) -> Sequence[Given]:
        assert question.contrast is not None
        return question.contrast.names[:2]


def label_of(token: str) -> Label:
    """Its bytes stand in for token ids, which a chat API does not give."""
    return tuple((token.strip() or token).encode(errors="replace"))


def _labels(candidates: Sequence[str] | None, target: Given, foil: Given) -> Labels:
    if candidates:
        names = {label_of(name): name for name in candidates}
        if len(names) < len(candidates):
            raise InputError("Some of the labels differ only in their spaces, and this server cannot tell those apart.")
        return Labels(*chosen(candidates, list(names), target, foil), tuple(names), names)
    if not all(isinstance(side, str | None) for side in (target, foil)):
        raise InputError("This server takes no token ids. Pass the target and the foil as strings.")
    first, second = (None if side is None else label_of(str(side)) for side in (target, foil))
    check_different(str(first) if first else None, str(second), target)
    return Labels(first, second, None, {x: str(side) for x, side in ((first, target), (second, foil)) if x})
