"""`pipeline("contrastive-attribution")`."""

import copy
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import torch
from transformers import Pipeline

from hf_contrastive.attribution.contrast import Label, Question
from hf_contrastive.attribution.engine import Answer, Engine
from hf_contrastive.attribution.heads import Kind, Row, position_limit
from hf_contrastive.errors import InputError, TruncationWarning, UnsupportedModelError
from hf_contrastive.explanation import Explanation
from hf_contrastive.options import VIEWS, Options, checked_options
from hf_contrastive.registration import TASK, register_pipeline
from hf_contrastive.text.encoding import Encoding, encode
from hf_contrastive.text.examples import Example, read_example
from hf_contrastive.text.labels import Labels, Vocabulary, class_labels
from hf_contrastive.text.pooling import pool

SAVED_OPTIONS = "contrastive_attribution"  # the key in a model's config that holds its `labels` and `template`
WINDOW = 256  # how many inputs are read ahead and sorted by length
_LOADING_ARGUMENTS = ("dtype", "torch_dtype", "local_files_only", "num_workers")  # what `pipeline()` hands on


@dataclass(frozen=True)
class Job:
    """One input on its way through the pipeline."""

    example: Example
    encoding: Encoding
    labels: Labels
    question: Question
    options: Options
    answer: Answer | None = None


class AttributionPipeline(Pipeline):
    """Explains why a model gives `target` rather than `foil`, with a signed score on each word.

    ```python
    explain = pipeline("contrastive-attribution")
    explain("A dull plot, but lovely music.", target="positive", foil="negative")["scores"]["contrastive"]
    ```

    An input is a string, or a dict with `text` and optionally `text_pair`, `target`, `foil` and `words`. One input
    gives one `Explanation`, a list or tuple gives a list, and any other iterable gives a lazy iterator. The options,
    here or in the call, are the fields of `hf_contrastive.options.Options`.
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
    def _identity(tokenizer: Any) -> tuple[int, int]:
        return id(tokenizer), len(tokenizer.backend_tokenizer.get_added_tokens_decoder())

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        options.pop("num_workers", None)
        settled = self.options(**options)
        if hasattr(inputs, "columns") and hasattr(inputs, "to_dict"):  # a DataFrame would yield its column names
            raise InputError('Pass one column of the table, or its rows as `table.to_dict("records")`.')
        if isinstance(inputs, (list, tuple)):
            return list(self._stream(inputs, settled))
        if isinstance(inputs, (str, bytes, Mapping)) or not _is_iterable(inputs):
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
            return replace(options, views=options.views or VIEWS)
        names = self._class_names()
        if options.labels is not None and sorted(options.labels) != sorted(names):
            raise InputError(f"`labels` is for generative models. This classifier has its own, {names}: leave it out.")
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

    def preprocess(self, input_: Any, options: Options | None = None) -> Job:  # type: ignore[override]
        options = options or self.options()
        example = read_example(input_, options)
        with self._lock:
            if self._vocabulary is None:
                labels = class_labels(self._class_names(), example.target, example.foil)
            else:
                labels = self._vocabulary.labels(options.labels, example.target, example.foil)
            causal = self._engine.kind is Kind.CAUSAL
            limit = self._limit(options, reserved=max(map(len, labels.names), default=1) - 1 if causal else 0)
            cut_left = (causal and options.template in (None, "{text}")) or self._tokenizer.truncation_side == "left"
            encoding = encode(self._tokenizer, example, options.template, limit, options.truncation, cut_left)
        row = Row(encoding.ids, encoding.type_ids)
        question = Question(row, labels.target, labels.foil, labels.candidates, self._link())
        return Job(example, encoding, labels, question, options)

    def _forward(self, jobs: Sequence[Job]) -> list[Job]:  # type: ignore[override]
        if not jobs:
            return []
        options = jobs[0].options
        questions = [job.question for job in jobs]
        answers = self._engine.answer(questions, options.method, options.views or VIEWS, options.batch_size)
        return [replace(job, answer=answer) for job, answer in zip(jobs, answers, strict=True)]

    def postprocess(self, job: Job) -> Explanation:  # type: ignore[override]
        example, encoding, answer = job.example, job.encoding, job.answer
        assert answer is not None
        contrast = answer.contrast
        start = contrast.start if self._engine.kind is Kind.CAUSAL else ()
        token_words = encoding.token_words + [range(0)] * len(start)
        scores = {
            view: pool(values, token_words, len(example.words), encoding.unseen, job.options.pooling)
            for view, values in answer.scores.items()
        }
        compared = self._vocabulary and _sides([self._vocabulary.name(token) for token in contrast.columns])
        return Explanation(
            text=example.texts[0],
            method=job.options.method,
            prediction=self._name(job, contrast.prediction),
            target=self._name(job, contrast.target),
            foil=contrast.foil and self._name(job, contrast.foil),
            logits=_sides(answer.logits),
            probabilities=_sides(contrast.probabilities),
            words=[example.texts[word.segment][word.start : word.end] for word in example.words],
            offsets=[[word.start, word.end] for word in example.words],
            scores={view: scores.get(view) for view in VIEWS},
            tokens=self._tokenizer.convert_ids_to_tokens([*encoding.ids, *start]),
            token_scores={view: answer.scores.get(view) for view in VIEWS},
            token_words=[words[0] if words else None for words in token_words],
            compared_tokens=compared,
            text_pair=example.texts[1] if len(example.texts) > 1 else None,
            segments=[word.segment for word in example.words],
            truncated=encoding.truncated,
        )

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the model and tokenizer, with this pipeline's `labels` and `template` as the folder's defaults."""
        super().save_pretrained(save_directory, **kwargs)
        options = self.options()
        if os.path.isdir(save_directory) and (options.labels or options.template):
            config = copy.deepcopy(self.model.config)
            setattr(config, SAVED_OPTIONS, {"labels": options.labels, "template": options.template})
            config.save_pretrained(save_directory)

    def label_names(self) -> list[str] | None:
        """The classes or candidate labels, or `None` for a model that chooses from its whole vocabulary."""
        return self._class_names() if self._is_classifier else list(self.options().labels or ()) or None

    @property
    def _is_classifier(self) -> bool:
        return self._engine.kind is Kind.CLASSIFIER

    def _class_names(self) -> list[str]:
        return [str(name) for _, name in sorted(self.model.config.id2label.items())]

    def _name(self, job: Job, label: Label) -> str:
        if label in job.labels.names or self._vocabulary is None:
            return job.labels.names[label]
        return self._vocabulary.name(label[0])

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


def _sides(values: Sequence[Any]) -> dict[str, Any]:
    return {"target": values[0], "foil": values[1] if len(values) > 1 else None}


def _is_iterable(value: Any) -> bool:
    return isinstance(value, Iterable) or (hasattr(value, "__getitem__") and hasattr(value, "__len__"))


@contextmanager
def _gradients_on() -> Iterator[None]:
    """Undo the caller's `no_grad` or `inference_mode`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


register_pipeline(AttributionPipeline)
