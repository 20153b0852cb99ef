"""What a head is: all that depends on the kind of model, from an input to the numbers that are explained."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.errors import InputError
from hf_contrastive.heads.logits import BatchItem
from hf_contrastive.inputs.prepared import Contrast, PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.options import VIEWS, DefaultDate, DefaultViews, Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.limits import position_limit, vocabulary_size
from hf_contrastive.text.chat import is_chat, read_chat
from hf_contrastive.text.chat_template import prints_date, template_time
from hf_contrastive.text.cutting import Limit
from hf_contrastive.text.encoding import Encoding, Tokens, aligned, tokenize
from hf_contrastive.text.examples import Example, Input, read_example
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.spans import Span
from hf_contrastive.text.tokenizers import check_embedded

Q = TypeVar("Q", bound=PreparedInput)


class Head(ABC, Generic[Q]):
    """A subclass writes `accepts`, `question`, `choose` and `sides`. The rest have defaults.

    An input becomes a `question`. The model reads its `trials`, if it has any, and `choose` settles target and foil.
    The model then reads its `rows`, and `sides` takes from that `output` the numbers to explain.
    """

    reads = "a text"  # for messages: "This model reads ..."
    keys: tuple[str, ...] = ()  # the input keys that it takes beside the common ones
    options: tuple[str, ...] = ()  # those that only some heads take, beside `keys`
    generates = False
    continues = False  # what it generates follows the prompt

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        """The tokenizer is a private copy. The model is the user's own, and must not be changed."""
        self.model, self.tokenizer = model, tokenizer
        self._position_limit = position_limit(model)
        self._has_decoder = model.config.is_encoder_decoder
        self._read: dict[Prompt, Tokens] = {}
        self.token_name = cache(tokenizer.convert_ids_to_tokens)
        # What stands for nothing, and for a deleted token at a position whose output is read.
        self.blank = self._embedded(tokenizer.pad_token_id, tokenizer.unk_token_id, tokenizer.eos_token_id)
        self.stand_in = self._embedded(tokenizer.mask_token_id, tokenizer.unk_token_id, self.blank)

    @classmethod
    @abstractmethod
    def accepts(cls, model: PreTrainedModel) -> bool: ...

    def takes(self, given: Input, options: Options) -> bool:
        """Whether this input is for it. If not, the model's next head is asked."""
        return True

    def settled(self, options: Options) -> Options:
        """The options checked against the model, with the views and any date filled in."""
        if options.chat_date is None and prints_date(self.tokenizer):
            options = replace(options, chat_date=DefaultDate(template_time(self.tokenizer)))
        return replace(options, views=options.views or DefaultViews(VIEWS))

    def example(self, given: Input, options: Options) -> Example:
        if is_chat(given):
            return read_chat(given, options, self.tokenizer, self.generates)
        if options.tools or options.chat_template_kwargs:
            raise InputError("tools and chat_template_kwargs go to the chat template. Pass `messages`, and not a text.")
        return read_example(given, options)

    @abstractmethod
    def question(self, example: Example, given: Input, options: Options) -> Q: ...

    def trials(self, question: Q) -> Sequence[Row]:
        """Rows that only rank the labels. With none, `choose` gets the outputs of the rows that are explained."""
        return ()

    def summary(self, question: Q, index: int, output: Tensor) -> Any:
        """What is kept of a trial's output."""
        return output.clone()

    @abstractmethod
    def choose(self, question: Q, outputs: Sequence[Any]) -> Contrast: ...

    def pinned(self, question: Q, contrast: Contrast) -> Q:
        """The question with its contrast fixed, ready to be edited."""
        return replace(question, contrast=contrast)

    def rows(self, question: Q) -> Sequence[Row]:
        """What the model must read to give the sides. With no trials, the contrast must not change them."""
        return question.rows

    def output(self, batch: Batch) -> Tensor:
        """Run the model. The first dimension is that of the rows."""
        return batch.logits()

    @abstractmethod
    def sides(self, asked: Sequence[BatchItem[Q]], output: Tensor) -> Tensor:
        """[questions, sides]: any differentiable function of the output, with zeros where a question has fewer."""

    def values(self, asked: Sequence[BatchItem[Q]], output: Tensor) -> Tensor | None:
        """What methods that delete text measure, if it is not the sides."""
        return None

    def probabilities(
        self, question: Q, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Any]
    ) -> Sequence[float | None]:
        """One per side, from the sides, the outputs of the rows, and the summaries of the trials."""
        return [None] * len(logits)

    def batch_key(self, row: Row) -> Any:
        """Rows with different keys never share a batch."""
        # The heads of encoder-decoder models insist on the same number of end tokens in each row.
        return row.ids.count(self.model.config.eos_token_id) if self._has_decoder and not row.decoder else None

    def listed_units(self, question: Q) -> Sequence[int]:
        """The units that the result lists."""
        return range(len(question.example.units))

    def measured(self, question: Q, values: Sequence[float]) -> dict[str, Sequence[Any]]:
        """The result's keys that hold the `values`, one for each side and part."""
        return {}

    def details(self, question: Q) -> dict[str, Any]:
        """The result's keys that are particular to this head."""
        return {}

    def side_details(self, question: Q) -> dict[str, Sequence[Any]]:
        """Those that have a value for each side."""
        return {}

    def asked_again(self, explanation: Mapping[str, Any]) -> Iterator[Input]:
        """Inputs that may give a stored result again, the likeliest first."""
        keys = ("text", "text_pair", "messages", "chat_template_kwargs", "documents", *self.keys)
        # The name of a token that a language model chose may not spell that token, so let it choose again.
        for named in (("target", "foil"), (), ("target",), ("foil",)):
            yield {key: explanation.get(key) for key in (*keys, *named)}

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        """An input that fails only if the options would fail on every input."""
        return {"text": "a", "text_pair": "b" if is_pair else None}, options

    def label_names(self, options: Options) -> list[str] | None:
        return list(options.labels or ()) or None

    def candidates(self, labels: Sequence[str], as_typed: bool, options: Options) -> list[str] | None:
        """The `labels` option with which the model chooses among a dataset's labels, if it needs one."""
        return None if self.label_names(options) else list(labels)

    def aliases(self, names: Sequence[str]) -> dict[str, str]:
        """What else a dataset may call these labels."""
        return {}

    def continuation(
        self, given: Input, options: Options, text: str | None, foil: Any, max_new_tokens: int
    ) -> tuple[str, list[Q]]:
        """A generated text, and a question for each of its tokens."""
        raise InputError("Like a classifier, this model generates no continuation. Call the pipeline instead.")

    def entities(self, question: Q, outputs: Sequence[Tensor]) -> list[Span]:
        raise InputError("This model finds no entities. Use a token classifier, or call the pipeline.")

    def identity(self) -> Any:
        """Plain values that decide the results beside the model and the tokenizer."""
        return None

    def save(self, folder: Path) -> None:
        """Write what the head needs beside the model and the tokenizer."""
        return None

    def without(self, question: Q, deleted: Collection[range]) -> Q:
        """Without the tokens that stand for these ranges of units."""
        return replace(question, rows=tuple(row.without(deleted, self.stand_in, self.blank) for row in question.rows))

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        """Those that `question` will encode, so that many inputs can be tokenised at once."""
        return [example.prompt(options.template)]

    @contextmanager
    def reading_ahead(self, prompts: Sequence[Prompt]) -> Iterator[None]:
        self._read = dict(zip(prompts, tokenize(self.tokenizer, prompts, self.continues), strict=True))
        try:
            yield
        finally:
            self._read = {}

    def encode(self, example: Example, prompt: Prompt) -> Encoding:
        return aligned(example, prompt, self._read.get(prompt) or tokenize(self.tokenizer, [prompt], self.continues)[0])

    def row(self, encoding: Encoding) -> Row:
        check_embedded(self.tokenizer, encoding.ids, vocabulary_size(self.model))
        return Row.of(encoding)

    def limit(self, options: Options) -> Limit:
        """`max_length` may pass the tokenizer's habit, but not what the model can place."""
        habit = self.tokenizer.model_max_length
        limits = [options.max_length or (habit if habit < 10**9 else None), self._position_limit]
        return Limit(
            min(filter(None, limits), default=None), options.truncation, self.tokenizer.truncation_side == "left"
        )

    def refuse(self, options: Options, *names: str) -> None:
        for name in names:
            if getattr(options, name):
                raise InputError(f"This model reads {self.reads}, and has no use for `{name}`. Leave it out.")

    def _embedded(self, *tokens: int | None) -> int:
        size = vocabulary_size(self.model)
        return next((token for token in tokens if token is not None and (size is None or token < size)), 0)


def is_named(model: PreTrainedModel, *endings: str) -> bool:
    """Whether the model's class, or one that it derives from, has a name with one of these endings."""
    return any(base.__name__.endswith(endings) for base in type(model).__mro__)
