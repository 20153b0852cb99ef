"""Which heads there are, and which of them reads an input to a model."""

import copy
from collections.abc import Sequence

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.heads.answer_spans import AnswerSpans
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.choices import MultipleChoice, Reranker
from hf_contrastive.heads.classifier import Classifier
from hf_contrastive.heads.cross_encoders import CrossEncoderClassifier, CrossEncoderReranker
from hf_contrastive.heads.embeddings import Embeddings
from hf_contrastive.heads.generative import Generative
from hf_contrastive.heads.masked import MaskedLanguageModel
from hf_contrastive.heads.token_classifier import TokenClassifier
from hf_contrastive.heads.whole_answers import WholeAnswers
from hf_contrastive.heads.zero_shot import ZeroShot
from hf_contrastive.options import Options, declared_options
from hf_contrastive.runtime.wrappers import adapted
from hf_contrastive.text.examples import Input
from hf_contrastive.text.tokenizers import settings_of

# The first that accepts the model and takes the input reads it.
HEADS: list[type[Head]] = [
    ZeroShot,
    CrossEncoderReranker,
    CrossEncoderClassifier,
    Reranker,
    Classifier,
    TokenClassifier,
    AnswerSpans,
    MultipleChoice,
    MaskedLanguageModel,
    WholeAnswers,
    Generative,
    Embeddings,
]


def register_head(head: type[Head]) -> None:
    """Let pipelines that are made from now on try this subclass of `Head` before all others."""
    if not (isinstance(head, type) and issubclass(head, Head)):
        raise InputError(f"A head is a subclass of hf_contrastive.heads.base.Head, and {head!r} is not.")
    HEADS.insert(0, head)


class Heads:
    """Those of one model. For one thread at a time."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.given, model = model, adapted(model)
        accepting = [head for head in HEADS if head.accepts(model)]
        if not accepting:
            raise UnsupportedModelError(
                f"{type(model).__name__} has no head that is known here, so there is no decision to explain. Use a "
                "classifier of texts or tokens, a language model, or a model for question answering, multiple choice "
                "or embeddings. If this is a classifier of your own, give its class a name that ends in "
                "ForSequenceClassification."
            )
        if not getattr(tokenizer, "is_fast", False):
            raise UnsupportedModelError(
                f"Scores are put on words by character offsets, which {type(tokenizer).__name__} does not give. "
                "Pass a tokenizer backed by the `tokenizers` library (one with a tokenizer.json)."
            )
        # Calling a tokenizer resets its truncation and padding, so we call a copy.
        self._copied, private = settings_of(tokenizer), copy.deepcopy(tokenizer)
        self.all = [head(model, private) for head in accepting]

    def are_for(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> bool:
        """Whether they are still up to date."""
        return model is self.given and settings_of(tokenizer) == self._copied

    def reading(self, given: Input, options: Options) -> Head:
        for head in self.all:
            if head.takes(given, options):
                return head
        raise InputError(f"This model reads {self.all[-1].reads}, which this input is not.")

    def settled(self, options: Options) -> Options:
        """Checked against all the model's heads, as the input may yet choose among them."""
        self._check(options, self.all)
        return self.reading({}, options).settled(options)

    def settled_for(self, head: Head, options: Options) -> Options:
        self._check(options, [head])
        return head.settled(options)

    def _check(self, options: Options, heads: Sequence[Head]) -> None:
        for name, declaration in declared_options().items():
            if (
                (users := declaration.only_for)
                and getattr(options, name) is not None
                and not any(name in (*x.keys, *x.options) for x in heads)
            ):
                if heads[-1].generates and name in ("focus", "max_new_tokens"):
                    raise InputError(f'`{name}` is for {users}. Pass answer="whole" (--answer whole) with it.')
                raise InputError(f"`{name}` is for {users}, and this model reads {heads[-1].reads}. Leave it out.")
