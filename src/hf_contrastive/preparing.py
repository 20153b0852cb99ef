"""From an input and its options to a job: the words, the tokens, the labels, and the question for the engine."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hf_contrastive.attribution.contrast import Question
from hf_contrastive.attribution.heads import Kind, Row, position_limit, vocabulary_size
from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.jobs import Job
from hf_contrastive.options import VIEWS, Options
from hf_contrastive.text.chat import is_chat, read_chat
from hf_contrastive.text.encoding import Encoding, encode
from hf_contrastive.text.examples import Example, read_example
from hf_contrastive.text.labels import Vocabulary, class_labels, class_names, entailment_id
from hf_contrastive.text.tokenizers import check_embedded, settings_of


class Preparer:
    """For one thread at a time."""

    def __init__(self, model: Any, tokenizer: Any, kind: Kind) -> None:
        self.model, self.config, self.kind = model, model.config, kind
        if not getattr(tokenizer, "is_fast", False):
            raise UnsupportedModelError(
                f"Scores are put on words by character offsets, which {type(tokenizer).__name__} does not give. "
                "Pass a tokenizer backed by the `tokenizers` library (one with a tokenizer.json)."
            )
        # Calling a tokenizer resets its truncation and padding, so we call a copy.
        self._copied, self.tokenizer = settings_of(tokenizer), copy.deepcopy(tokenizer)
        self._position_limit = position_limit(model)
        self.vocabulary = None
        if self.kind is not Kind.CLASSIFIER:
            self.vocabulary = Vocabulary(self.tokenizer, model.config, continues=self.kind is Kind.CAUSAL)

    def reads_like(self, tokenizer: Any) -> bool:
        """Whether our copy of the tokenizer is still up to date."""
        return settings_of(tokenizer) == self._copied

    def settled(self, options: Options) -> Options:
        """The options checked against the model, with the views filled in."""
        if not self._is_classifier:
            if options.all_foils:
                raise InputError("all_foils is for classifiers. With a generative model, ask for one foil at a time.")
            return replace(options, views=options.views or VIEWS)
        if self._is_zero_shot(options) and self._entailment() is None:
            raise InputError(
                "`labels` is for generative models, and for those with an entailment class. This classifier has its "
                f"own, {class_names(self.config)}: leave it out."
            )
        names = self.label_names(options) or ()
        if len(names) == 1 and options.views not in (None, ("target",)):
            raise InputError('This model has one logit, so it has only views=["target"].')
        return replace(options, views=options.views or VIEWS[: 1 if len(names) == 1 else 3])

    def job(self, input_: Any, options: Options, reserved: int = 0) -> Job:
        """`reserved` tokens are left free after a causal model's prompt."""
        if is_chat(input_):
            example = read_chat(input_, options, self.tokenizer, generates=not self._is_classifier)
        elif options.tools or options.chat_template_kwargs:
            raise InputError("tools and chat_template_kwargs go to the chat template. Pass `messages`, and not a text.")
        else:
            example = read_example(input_, options)
        if self.vocabulary is None:
            labels = class_labels(self.label_names(options) or (), example.target, example.foil)
        else:
            labels = self.vocabulary.labels(options.labels, example.target, example.foil)
        reserved += max(map(len, labels.names), default=1) - 1
        encodings = self._encode(example, options, reserved if self.kind is Kind.CAUSAL else 0)
        size = vocabulary_size(self.model)
        for encoding in encodings:
            check_embedded(self.tokenizer, encoding.ids, size)
        rows = tuple(Row(own.ids, own.type_ids) for own in encodings)
        tokens = (self.tokenizer.pad_token_id, self.tokenizer.unk_token_id, self.tokenizer.eos_token_id, 0)
        question = Question(
            *(rows[0], labels.target, labels.foil, labels.candidates, self._link(), options.all_foils),
            groups=encodings[0].word_tokens(len(example.words)),
            blank=next(token for token in tokens if token is not None and token < (size or token + 1)),
        )
        if len(set(rows)) < len(rows):
            raise InputError(f"The tokenizer reads two of {options.labels} as the same tokens. Use other labels.")
        if self._is_zero_shot(options):
            question = replace(question, link="softmax", hypotheses=rows, entailment=self._entailment() or 0)
        return Job(example, encodings[0], labels, question, options)

    def count_tokens(self, texts: Sequence[str], options: Options) -> list[int]:
        limit, template = self._limit(options, reserved=0), options.template or "{text}"
        prompts = [template.replace("{text}", text).encode(errors="replace").decode() for text in texts]
        encoded = self.tokenizer(prompts, truncation=limit is not None, max_length=limit, verbose=False)
        return [max(len(ids), 1) for ids in encoded["input_ids"]]

    def label_names(self, options: Options) -> list[str] | None:
        has_own = self._is_classifier and not self._is_zero_shot(options)
        return class_names(self.config) if has_own else list(options.labels or ()) or None

    def _encode(self, example: Example, options: Options, reserved: int) -> list[Encoding]:
        """One encoding, or in zero-shot classification one per label."""
        limit, is_bare = self._limit(options, reserved), options.template in (None, "{text}")
        cut_left = (self.kind is Kind.CAUSAL and is_bare) or self.tokenizer.truncation_side == "left"
        if not self._is_zero_shot(options):
            cutting = (limit, options.truncation, cut_left)
            return [encode(self.tokenizer, example, options.template, *cutting, continues=self.kind is Kind.CAUSAL)]
        if len(example.texts) > 1:
            raise InputError("In zero-shot classification the hypothesis is the second text. Leave text_pair out.")
        hypotheses = [options.hypothesis_template.replace("{}", label) for label in options.labels or ()]
        sizes = [len(self.tokenizer.encode(own, add_special_tokens=False)) for own in hypotheses]
        limits = [limit and limit - max(sizes) + size for size in sizes]  # so that each reads as much of the text
        return [
            encode(self.tokenizer, example, options.template, own, options.truncation, cut_left, hypothesis)
            for hypothesis, own in zip(hypotheses, limits, strict=True)
        ]

    @property
    def _is_classifier(self) -> bool:
        return self.kind is Kind.CLASSIFIER

    def _entailment(self) -> int | None:
        return entailment_id(class_names(self.config))

    def _is_zero_shot(self, options: Options) -> bool:
        return (
            self._is_classifier
            and options.labels is not None
            and sorted(options.labels) != sorted(class_names(self.config))
        )

    def _link(self) -> Any:
        """How logits become probabilities, as transformers' own classification pipeline decides it."""
        problem = getattr(self.config, "problem_type", None)
        if not self._is_classifier:
            return "softmax"
        if problem == "regression":
            return None
        return "sigmoid" if problem == "multi_label_classification" or self.config.num_labels == 1 else "softmax"

    def _limit(self, options: Options, reserved: int) -> int | None:
        """`max_length` may pass the tokenizer's habit, but not what the model can place."""
        habit = self.tokenizer.model_max_length
        limits = [options.max_length or (habit if habit < 10**9 else None), self._position_limit]
        return min((limit - reserved for limit in limits if limit), default=None)
