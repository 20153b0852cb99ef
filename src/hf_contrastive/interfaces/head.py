"""The two parts of a head that every backend has: preparing an input, and making a result.

The third part, reading an output, depends on what runs the model. For a torch model it is `heads.output.OutputReader`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Generic, TypeVar

from hf_contrastive.errors import InputError
from hf_contrastive.inputs.prepared import Contrast, PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import VIEWS, DefaultViews, Given, Options
from hf_contrastive.text.examples import Example, Input, read_example
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.spans import Span

Q = TypeVar("Q", bound=PreparedInput)


class InputPreparer(ABC, Generic[Q]):
    """From a user's input to a `PreparedInput`, and from that to edited copies of it."""

    reads = "a text"  # for messages: "This model reads ..."
    keys: tuple[str, ...] = ()  # the input keys that it takes beside the common ones
    options: tuple[str, ...] = ()  # those that only some heads take, beside `keys`
    generates = False
    has_vocabulary = False  # without `labels`, it chooses among all tokens
    picks_foil = True  # where none is named
    can_be_edited = True  # target and foil mean the same once words of the input are changed
    blank = 0  # the token that stands for nothing

    def __init_subclass__(cls) -> None:
        """`settled` is the released name of `resolve_options`, so a subclass may override or call either."""
        super().__init_subclass__()
        names = ("resolve_options", "settled")
        nearest = next(vars(base)[name] for base in cls.__mro__ for name in names if name in vars(base))
        for name in names:
            if getattr(cls, name) is not nearest:
                setattr(cls, name, nearest)

    def takes(self, given: Input, options: Options) -> bool:
        """Whether this input is for it. If not, the model's next head is asked."""
        return True

    def resolve_options(self, options: Options) -> Options:
        """The options checked against the model, with the defaults that depend on it filled in."""
        return replace(options, views=options.views or DefaultViews(VIEWS))

    settled = resolve_options

    def refuse(self, options: Options, *names: str) -> None:
        for name in names:
            if getattr(options, name):
                raise InputError(f"This model reads {self.reads}, and has no use for `{name}`. Leave it out.")

    def example(self, given: Input, options: Options) -> Example:
        """The input's texts, checked and split into units."""
        return read_example(given, options)

    def token_units(self, example: Example, options: Options) -> Sequence[Span]:
        """The example's units for `unit="token"`."""
        raise InputError(f'This model reads {self.reads}, and has no tokens for unit="token". Choose "word".')

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        """Those that `question` will encode, so that many inputs can be tokenised at once."""
        return []

    def reading_ahead(self, prompts: Sequence[Prompt]) -> AbstractContextManager[None]:
        """The context in which `question` is called for the inputs that have these prompts."""
        return nullcontext()

    @abstractmethod
    def question(self, example: Example, given: Input, options: Options) -> Q:
        """The example as the backend reads it, with the labels in play."""

    def pinned(self, question: Q, contrast: Contrast) -> Q:
        """The input with its contrast fixed, ready to be edited."""
        return replace(question, contrast=contrast)

    def rows(self, question: Q) -> Sequence[Row]:
        """What the model must read to give the sides. With no trials, the contrast must not change them."""
        return question.rows

    @abstractmethod
    def without(self, question: Q, deleted: Collection[range]) -> Q:
        """Without the tokens that stand for these ranges of units."""

    def target_tokens(self, question: Q, spans: Sequence[tuple[int, int]]) -> list[range]:
        """The tokens of some spans of the target, in order. From the first span to the last, each is in one range."""
        raise NotImplementedError  # a head that takes `focus` has this method and the next

    def with_parts(self, question: Q, spans: Sequence[tuple[int, int]]) -> Q:
        """The target's side is then that of the spans' tokens. Of several spans, each is a part too."""
        raise NotImplementedError

    def side_names(self, question: Q) -> Sequence[Given]:
        """What to pass as `target` and `foil` for the same contrast, also with an edited input."""
        assert question.contrast is not None
        if not self.has_vocabulary or question.labels.candidates:
            return question.contrast.names[:2]
        # The name of a token that the model chose may not spell that token.
        return [question.labels.names.get(label, label[0]) for label in question.sides[:2]]

    def asked_again(self, explanation: Input) -> Iterator[Input]:
        """Inputs that may give a stored result again, the likeliest first."""
        keys = ("text", "text_pair", "messages", "chat_template_kwargs", "documents", *self.keys)
        # The name of a token that a language model chose may not spell that token, so let it choose again.
        for named in (("target", "foil"), (), ("target",), ("foil",)):
            yield {key: explanation.get(key) for key in (*keys, *named)}

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        """An input that fails only if the options would fail on every input."""
        return {"text": "a", "text_pair": "b" if is_pair else None}, options

    def unread_key_warning(self, key: str) -> str | None:
        """What to say of an input's key that was not read, where the usual warning would mislead."""
        return None

    def is_multi_label(self) -> bool:
        """Whether each label has a probability of its own, so that a text can have several or none."""
        return False

    def label_names(self, options: Options) -> list[str] | None:
        return list(options.labels or ()) or None

    def candidates(self, labels: Sequence[str], as_typed: bool, options: Options) -> list[str] | None:
        """The `labels` option with which the model chooses among a dataset's labels, if it needs one."""
        return None if self.label_names(options) else list(labels)

    def aliases(self, names: Sequence[str]) -> dict[str, str]:
        """What else a dataset may call these labels."""
        return {}


class ResultBuilder(ABC, Generic[Q]):
    """The parts of an `Explanation` that depend on the kind of model."""

    @abstractmethod
    def token_names(self, question: Q, ids: Sequence[int]) -> list[str]:
        """What the result calls these tokens of the input."""

    def listed_units(self, question: Q) -> Sequence[int]:
        """The units that the result lists."""
        return range(len(question.example.units))

    def measured(self, question: Q, values: Sequence[float]) -> dict[str, Sequence[JsonValue]]:
        """The result's keys that hold the `values`, one for each side and part."""
        return {}

    def details(self, question: Q) -> dict[str, JsonValue]:
        """The result's keys that are particular to this head."""
        return {}

    def side_details(self, question: Q) -> dict[str, Sequence[JsonValue]]:
        """Those that have a value for each side."""
        return {}


class BaseHead(InputPreparer[Q], ResultBuilder[Q]):
    """A head as the explainer sees it, whatever the backend."""
