"""`pipeline("contrastive-attribution")`."""

import copy
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import torch
from transformers import Pipeline

from hf_contrastive.attribution.contrast import Answer, Question
from hf_contrastive.attribution.engine import Engine
from hf_contrastive.attribution.heads import Kind, Row, position_limit
from hf_contrastive.errors import InputError, TruncationWarning, UnsupportedModelError
from hf_contrastive.explanation import Continuation, Explanation
from hf_contrastive.jobs import Job, explanation_of
from hf_contrastive.options import VIEWS, Options, checked_options
from hf_contrastive.registration import TASK, register_pipeline
from hf_contrastive.steps import step_jobs
from hf_contrastive.text.chat import is_chat, read_chat
from hf_contrastive.text.encoding import Encoding, encode
from hf_contrastive.text.examples import Example, read_example
from hf_contrastive.text.labels import Vocabulary, class_labels, entailment_id

SAVED_OPTIONS = "contrastive_attribution"  # the key in a model's config that holds its `labels` and `template`
WINDOW = 256  # how many inputs are read ahead and sorted by length
_LOADING_ARGUMENTS = ("dtype", "torch_dtype", "local_files_only", "num_workers")  # what `pipeline()` hands on


class AttributionPipeline(Pipeline):
    """Explains why a model gives `target` rather than `foil`, with a signed score on each word.

    ```python
    explain = pipeline("contrastive-attribution")
    explain("A dull plot, but lovely music.", target="positive", foil="negative")["scores"]["contrastive"]
    ```

    An input is a string, or a dict with `text` or `messages` and optionally `text_pair`, `target`, `foil` and
    `words`. One input gives one `Explanation`, a list or tuple gives a list, and any other iterable gives a lazy
    iterator. The options, here or in the call, are the fields of `hf_contrastive.options.Options`.
    """

    _load_tokenizer: Any = True
    _load_processor: Any = False
    _load_image_processor = _load_video_processor = _load_feature_extractor = _load_processor
    model: Any
    tokenizer: Any
    revision: str | None = None  # the Hub commit, where we loaded the model; transformers keeps no note of it

    def __init__(self, model: Any, tokenizer: Any = None, task: str = TASK, device: Any = None, **options: Any) -> None:
        self._lock = threading.RLock()
        self._adopt(model, tokenizer)
        shown = model
        if device_map := getattr(model, "hf_device_map", None):
            shown = copy.copy(model)  # the base class takes the map's first entry for a device, also if it is "disk"
            shown.hf_device_map = {"": next((place for place in device_map.values() if place != "disk"), "cpu")}
        elif device is None:
            device = model.device  # the base class would move it to the first GPU
        options = {name: value for name, value in options.items() if name not in _LOADING_ARGUMENTS}
        batch_size = options.pop("batch_size", None)
        super().__init__(shown, tokenizer, task=task, device=device, **options)
        self.model = model
        self._preprocess_params.update(checked_options({"batch_size": batch_size}))

    def _adopt(self, model: Any, tokenizer: Any) -> None:
        self._engine = Engine(model)
        if not getattr(tokenizer, "is_fast", False):
            raise UnsupportedModelError(
                f"Scores are put on words by character offsets, which {type(tokenizer).__name__} does not give. "
                "Pass a tokenizer backed by the `tokenizers` library (one with a tokenizer.json)."
            )
        # Calling a tokenizer resets its truncation and padding, so we call a copy.
        self._copied, self._tokenizer = self._identity(tokenizer), copy.deepcopy(tokenizer)
        self._position_limit = position_limit(model)
        self._vocabulary = None
        if self._engine.kind is not Kind.CLASSIFIER:
            size = model.config.get_text_config(decoder=True).vocab_size
            self._vocabulary = Vocabulary(self._tokenizer, size, continues=self._engine.kind is Kind.CAUSAL)

    @staticmethod
    def _identity(tokenizer: Any) -> tuple[int, int, Any]:
        return id(tokenizer), len(tokenizer.backend_tokenizer.get_added_tokens_decoder()), tokenizer.chat_template

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        options.pop("num_workers", None)
        settled = self.options(**options)
        if hasattr(inputs, "columns") and hasattr(inputs, "to_dict"):  # a DataFrame would yield its column names
            raise InputError('Pass one column of the table, or its rows as `table.to_dict("records")`.')
        if isinstance(inputs, (list, tuple)) and not is_chat(inputs):
            return list(self._stream(inputs, settled))
        if isinstance(inputs, (str, bytes, Mapping, list, tuple)) or not _is_iterable(inputs):
            return self.explain_jobs(_warned([self.preprocess(inputs, settled)]))[0]
        return self._stream(inputs, settled)

    def options(self, **given: Any) -> Options:
        """The options that a call with these would run under: the call's, then the pipeline's, then the model's."""
        with self._lock:
            if self.model is not self._engine.model or self._identity(self.tokenizer) != self._copied:
                self._adopt(self.model, self.tokenizer)
        saved = checked_options(getattr(self.model.config, SAVED_OPTIONS, None) or {})
        options = Options(**{**saved, **self._preprocess_params, **checked_options(given)})
        if not self._is_classifier:
            if options.all_foils:
                raise InputError("all_foils is for classifiers. With a generative model, ask for one foil at a time.")
            return replace(options, views=options.views or VIEWS)
        if self._is_zero_shot(options) and self._entailment() is None:
            raise InputError(
                "`labels` is for generative models, and for those with an entailment class. This classifier has its "
                f"own, {self._class_names()}: leave it out."
            )
        names = self.label_names(options) or ()
        if len(names) == 1 and options.views not in (None, ("target",)):
            raise InputError('This model has one logit, so it has only views=["target"].')
        return replace(options, views=options.views or VIEWS[: 1 if len(names) == 1 else 3])

    def _stream(self, inputs: Iterable[Any], options: Options) -> Iterator[Explanation]:
        numbered = enumerate(inputs)
        while chunk := list(islice(numbered, max(WINDOW, options.batch_size or 0))):
            jobs = []
            for index, given in chunk:
                try:
                    jobs.append(self.preprocess(given, options))
                except InputError as error:
                    raise InputError(f"Input {index}: {error}") from None
            yield from self.explain_jobs(_warned(jobs))

    def explain_jobs(self, jobs: Sequence[Job]) -> list[Explanation]:
        """Finish inputs that `preprocess` prepared under the same options."""
        with self._lock, self.get_inference_context()():
            answered = self._forward(jobs)
        return [self.postprocess(job) for job in answered]

    def count_tokens(self, texts: Sequence[str], options: Options) -> list[int]:
        """About how many tokens the model would read of each text. It is much quicker than `preprocess`."""
        limit, template = self._limit(options, reserved=0), options.template or "{text}"
        with self._lock:
            prompts = [template.replace("{text}", text).encode(errors="replace").decode() for text in texts]
            encoded = self._tokenizer(prompts, truncation=limit is not None, max_length=limit, verbose=False)
        return [max(len(ids), 1) for ids in encoded["input_ids"]]

    def run_single(self, inputs: Any, preprocess_params: Any, forward_params: Any, postprocess_params: Any) -> Any:
        return self(inputs, **preprocess_params)

    def get_inference_context(self) -> Any:
        return _gradients_on

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return checked_options(options), {}, {}

    def preprocess(self, input_: Any, options: Options | None = None, reserved: int = 0) -> Job:  # type: ignore[override]
        """`reserved` tokens are left free after a causal model's prompt."""
        options = options or self.options()
        with self._lock:
            if is_chat(input_):
                example = read_chat(input_, options, self._tokenizer, generates=not self._is_classifier)
            else:
                example = read_example(input_, options)
            if self._vocabulary is None:
                labels = class_labels(self.label_names(options) or (), example.target, example.foil)
            else:
                labels = self._vocabulary.labels(options.labels, example.target, example.foil)
            reserved += max(map(len, labels.names), default=1) - 1
            encodings = self._encode(example, options, reserved if self._engine.kind is Kind.CAUSAL else 0)
        rows = tuple(Row(own.ids, own.type_ids) for own in encodings)
        tokens = (self._tokenizer.pad_token_id, self._tokenizer.unk_token_id, self._tokenizer.eos_token_id, 0)
        question = Question(
            *(rows[0], labels.target, labels.foil, labels.candidates, self._link(), options.all_foils),
            groups=encodings[0].word_tokens(len(example.words)),
            blank=next(token for token in tokens if token is not None),
        )
        if self._is_zero_shot(options):
            question = replace(question, link="softmax", hypotheses=rows, entailment=self._entailment() or 0)
        return Job(example, encodings[0], labels, question, options)

    def _encode(self, example: Example, options: Options, reserved: int) -> list[Encoding]:
        """One encoding, or in zero-shot classification one per label."""
        limit, is_bare = self._limit(options, reserved), options.template in (None, "{text}")
        cut_left = (self._engine.kind is Kind.CAUSAL and is_bare) or self._tokenizer.truncation_side == "left"
        if not self._is_zero_shot(options):
            return [encode(self._tokenizer, example, options.template, limit, options.truncation, cut_left)]
        if len(example.texts) > 1:
            raise InputError("In zero-shot classification the hypothesis is the second text. Leave text_pair out.")
        hypotheses = [options.hypothesis_template.replace("{}", label) for label in options.labels or ()]
        sizes = [len(self._tokenizer.encode(own, add_special_tokens=False)) for own in hypotheses]
        limits = [limit and limit - max(sizes) + size for size in sizes]  # so that each reads as much of the text
        return [
            encode(self._tokenizer, example, options.template, own, options.truncation, cut_left, hypothesis)
            for hypothesis, own in zip(hypotheses, limits, strict=True)
        ]

    def _forward(self, jobs: Sequence[Job]) -> list[Job]:  # type: ignore[override]
        if not jobs:
            return []
        options, questions = jobs[0].options, [job.question for job in jobs]
        views = options.views or VIEWS
        answers = self._engine.answer(questions, options.method, views, options.batch_size, options.steps)
        return [replace(job, answer=answer) for job, answer in zip(jobs, answers, strict=True)]

    def postprocess(self, job: Job) -> Explanation:  # type: ignore[override]
        return explanation_of(job, self._tokenizer, self._vocabulary, self._engine.kind is Kind.CAUSAL)

    def judge(self, questions: Sequence[Question], batch_size: int | None = None) -> list[Answer]:
        """The logits and probabilities for the questions of jobs, or for edits of them."""
        with self._lock, self.get_inference_context()():
            return self._engine.judge(questions, batch_size)

    def continuation(
        self,
        prompt: Any,
        continuation: str | None = None,
        *,
        foil: Any = None,
        max_new_tokens: int = 20,
        **options: Any,
    ) -> Continuation:
        """Explain a generated text step by step: each token against a foil, given the prompt and the tokens before it.

        Args:
            prompt: one input, as for a call.
            continuation: the text to explain, taken as typed. By default, the model's greedy one.
            foil: one token for every step, or a list with one per step. By default, and for `None`, the best other.
        """
        if self._vocabulary is None:
            raise InputError("A classifier generates no continuation. Use a language model, or call the pipeline.")
        if not isinstance(max_new_tokens, int) or max_new_tokens < 1:
            raise InputError(f"max_new_tokens must be a whole number of 1 or more, not {max_new_tokens!r}.")
        if not isinstance(continuation, str | None) or {"target", "labels"}.intersection(options):
            raise InputError("Each step's target is the continuation's token. Pass a string, and no target or labels.")
        settled = replace(self.options(**options), labels=None, target=None, foil=None)
        with self._lock, self.get_inference_context()():
            tokens = () if continuation is None else self._vocabulary.encode(continuation)
            (job,) = _warned([self.preprocess(prompt, settled, reserved=len(tokens) or max_new_tokens)])
            tokens = tokens or self._engine.generate(job.question.row, max_new_tokens)
            steps = self.explain_jobs(step_jobs(job, tokens, foil, self._vocabulary, self._engine.kind is Kind.CAUSAL))
            return Continuation(text=job.example.texts[0], continuation=self._vocabulary.decode(tokens), steps=steps)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the model and tokenizer, with this pipeline's `labels` and `template` as the folder's defaults."""
        super().save_pretrained(save_directory, **kwargs)
        options = self.options()
        if os.path.isdir(save_directory) and (options.labels or options.template):
            config = copy.deepcopy(self.model.config)
            setattr(config, SAVED_OPTIONS, {"labels": options.labels, "template": options.template})
            config.save_pretrained(save_directory)

    def label_names(self, options: Options) -> list[str] | None:
        """The classes or candidate labels, or `None` for a model that chooses from its whole vocabulary."""
        has_own = self._is_classifier and not self._is_zero_shot(options)
        return self._class_names() if has_own else list(options.labels or ()) or None

    @property
    def _is_classifier(self) -> bool:
        return self._engine.kind is Kind.CLASSIFIER

    def _class_names(self) -> list[str]:
        return [str(name) for _, name in sorted(self.model.config.id2label.items())]

    def _entailment(self) -> int | None:
        return entailment_id(self._class_names())

    def _is_zero_shot(self, options: Options) -> bool:
        return (
            self._is_classifier and options.labels is not None and sorted(options.labels) != sorted(self._class_names())
        )

    def _link(self) -> Any:
        """How logits become probabilities, as transformers' own classification pipeline decides it."""
        problem = getattr(self.model.config, "problem_type", None)
        if not self._is_classifier:
            return "softmax"
        if problem == "regression":
            return None
        return "sigmoid" if problem == "multi_label_classification" or self.model.config.num_labels == 1 else "softmax"

    def _limit(self, options: Options, reserved: int) -> int | None:
        """`max_length` may pass the tokenizer's habit, but not what the model can place."""
        habit = self._tokenizer.model_max_length
        limits = [options.max_length or (habit if habit < 10**9 else None), self._position_limit]
        return min((limit - reserved for limit in limits if limit), default=None)


def _warned(jobs: Sequence[Job]) -> Sequence[Job]:
    if cut := sum(job.encoding.truncated for job in jobs):
        warnings.warn(
            f"{cut} of {len(jobs)} texts did not fit and were truncated; words that the model did not see score "
            "None. Pass truncation=False to make this an error.",
            TruncationWarning,
            stacklevel=3,
        )
    return jobs


def _is_iterable(value: Any) -> bool:
    return isinstance(value, Iterable) or (hasattr(value, "__getitem__") and hasattr(value, "__len__"))


@contextmanager
def _gradients_on() -> Iterator[None]:
    """Undo the caller's `no_grad` or `inference_mode`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


register_pipeline(AttributionPipeline)
