"""Which heads there are, and which of them accept a model."""

import copy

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
    """Teach the pipeline a new kind of torch model. Pipelines that are made from now on try it before all others.

    Args:
        head: A subclass of `heads.base.Head`.

    Raises:
        InputError: It is no such class.

    Example:
        >>> from hf_contrastive.heads.classifier import Classifier
        >>> class Doubled(Classifier):
        ...     def sides(self, asked, output):
        ...         return 2 * super().sides(asked, output)
        >>> hf_contrastive.register_head(Doubled)
        >>> explain = pipeline("contrastive-attribution")
        >>> type(explain.head({}, explain.options())).__name__
        'Doubled'
    """
    if not (isinstance(head, type) and issubclass(head, Head)):
        raise InputError(f"A head is a subclass of hf_contrastive.heads.base.Head, and {head!r} is not.")
    HEADS.insert(0, head)


def heads_for(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None) -> list[Head]:
    """Those that accept the model. They are for one thread at a time."""
    accepting = [head for head in HEADS if head.accepts(model)]
    if not accepting:
        raise UnsupportedModelError(
            f"{type(model).__name__} has no head that is known here, so there is no decision to explain. Use a "
            "classifier of texts or tokens, a language model, or a model for question answering, multiple choice "
            "or embeddings. If this is a classifier of your own, give its class a name that ends in "
            "ForSequenceClassification."
        )
    if tokenizer is None or not getattr(tokenizer, "is_fast", False):
        raise UnsupportedModelError(
            f"Scores are put on words by character offsets, which {type(tokenizer).__name__} does not give. "
            "Pass a tokenizer backed by the `tokenizers` library (one with a tokenizer.json)."
        )
    private = copy.deepcopy(tokenizer)  # calling a tokenizer resets its truncation and padding
    return [head(model, private) for head in accepting]
