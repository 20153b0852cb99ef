"""The pipeline: `preprocess` makes a question, `_forward` runs a method on its probe, `postprocess` the result."""

import copy
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch
from transformers import Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from hf_contrastive.errors import InputError
from hf_contrastive.heads.adapters import adapter_tokenizer
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.checkpoint_files import SAVED_OPTIONS, SOURCES
from hf_contrastive.heads.checkpoints import LOADED_BY_NAME, Loader, Refusal
from hf_contrastive.heads.registry import Heads
from hf_contrastive.inputs.prepared import IN_STRIDES, PreparedInput
from hf_contrastive.methods.registry import scores_by
from hf_contrastive.names import DEFAULT_MODEL, DEFAULT_REVISION, TASK
from hf_contrastive.options import WHOLE_ANSWERS, Options, checked_options
from hf_contrastive.pipeline.jobs import Job, explanation_of
from hf_contrastive.pipeline.keys import warn_of_unread_keys
from hf_contrastive.pipeline.preparing import jobs_for
from hf_contrastive.pipeline.sizes import check_entities
from hf_contrastive.pipeline.streams import WINDOW, characters_in, gc_paused, overlapped, warned, windows
from hf_contrastive.probes.probe import Group, Probe
from hf_contrastive.probes.runner import ForwardResult, Runner
from hf_contrastive.results.explanation import Continuation, Entities, Explanation
from hf_contrastive.runtime import batching, overlap
from hf_contrastive.runtime.shadow import reuse_model_copy
from hf_contrastive.runtime.wrappers import adapted, unwrapped
from hf_contrastive.text.chat import as_input, is_chat
from hf_contrastive.text.spans import Span

_LOADING_ARGUMENTS = ("dtype", "torch_dtype", "local_files_only", "num_workers")  # what `pipeline()` hands on


class AttributionPipeline(Pipeline):
    """Explains why a model gives `target` rather than `foil`, with a signed score on each word.

    ```python
    explain = pipeline("contrastive-attribution")
    explain("A dull plot, but lovely music.", target="positive", foil="negative")["scores"]["contrastive"]
    ```

    An input is a string, or a dict with `text` or `messages` and optionally `text_pair`, `target`, `foil` and
    `words`; some kinds of model also take `at`, `question` and `context`, or `choices`. One input gives one
    `Explanation`, a list or tuple gives a list, and any other iterable gives a lazy iterator. The options, here or in
    the call, are the fields of `hf_contrastive.options.Options`.
    """

    _load_tokenizer: Any = True
    _load_processor: Any = False
    _load_image_processor = _load_video_processor = _load_feature_extractor = _load_processor
    model: Any
    tokenizer: Any
    revision: str | None = None  # the Hub commit, where we loaded the model; transformers keeps no note of it

    def __init__(self, model: Any, tokenizer: Any = None, task: str = TASK, device: Any = None, **options: Any) -> None:
        if isinstance(model, Refusal):
            raise model.error
        model, self._lock = unwrapped(model), threading.RLock()
        tokenizer = adapter_tokenizer(model, tokenizer)
        self._adopt(model, tokenizer)
        shown = model
        if device_map := getattr(model, "hf_device_map", None):
            shown = copy.copy(model)  # the base class takes the map's first entry for a device, also if it is "disk"
            shown.hf_device_map = {"": next((place for place in device_map.values() if place != "disk"), "cpu")}
        elif device is None and model not in LOADED_BY_NAME:
            device = model.device  # the base class would move the user's own model to the first GPU
        if model not in LOADED_BY_NAME:
            _warn_of_unused_dtype(model, options.get("dtype") or options.get("torch_dtype"))
        LOADED_BY_NAME.discard(model)
        options = {name: value for name, value in options.items() if name not in _LOADING_ARGUMENTS}
        batch_size = options.pop("batch_size", None)
        super().__init__(shown, tokenizer, task=task, device=device, **options)
        self.model = model
        self._preprocess_params.update(checked_options({"batch_size": batch_size}))

    def _adopt(self, model: Any, tokenizer: Any) -> None:
        self._heads = Heads(model, tokenizer)
        self._runners = {head: Runner(head) for head in self._heads.all}

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle` and `copy`. A copy gets a lock and heads of its own, and needs no checkpoint folder."""
        state = {name: value for name, value in vars(self).items() if name not in ("_lock", "_heads", "_runners")}
        return state | {"_checkpoint_files": SOURCES.get(adapted(self.model))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
        if files := vars(self).pop("_checkpoint_files"):
            SOURCES[adapted(self.model)] = files
        self._adopt(self.model, self.tokenizer)

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        options.pop("num_workers", None)
        settled = self.options(**options)
        if hasattr(inputs, "columns") and hasattr(inputs, "to_dict"):  # a DataFrame would yield its column names
            raise InputError('Pass one column of the table, or its rows as `table.to_dict("records")`.')
        if isinstance(inputs, (list, tuple)) and not is_chat(inputs):
            with reuse_model_copy():
                return list(self._stream(inputs, settled))
        if isinstance(inputs, (str, bytes, Mapping, list, tuple)) or not _is_iterable(inputs):
            with reuse_model_copy():
                return self.explain_jobs(warned([self.preprocess(inputs, settled)]))[0]
        return self._stream(inputs, settled)

    def options(self, **given: Any) -> Options:
        """The options that a call with these would run under: the call's, then the pipeline's, then the model's."""
        with self._lock:
            if not self._heads.are_for(self.model, self.tokenizer):
                self.model = unwrapped(self.model)
                self._adopt(self.model, self.tokenizer)
        saved = checked_options(getattr(self.model.config, SAVED_OPTIONS, None) or {})
        options = Options(**{**saved, **self._preprocess_params, **checked_options(given)})
        return self._heads.settled(options)

    def head(self, input_: Any, options: Options) -> Head:
        """The head that reads this input, or for `{}` a plain one."""
        return self._heads.reading(as_input(input_), options)

    def _stream(self, inputs: Iterable[Any], options: Options) -> Iterator[Explanation]:
        def prepare(numbered: Sequence[tuple[int, Any]]) -> list[Job]:
            jobs = []
            for (index, _), job in zip(numbered, self.jobs([given for _, given in numbered], options), strict=True):
                if isinstance(job, InputError):
                    raise InputError(f"Input {index}: {job}")
                jobs.append(job)
            warn_of_unread_keys([given for _, given in numbered], jobs)
            return jobs

        chunks = windows(enumerate(inputs), self.window(options), characters_in)
        if overlap.is_async_device(self.model.device):
            yield from overlapped(chunks, prepare, self.answered, self.postprocess)
        else:
            for chunk in chunks:
                yield from self.explain_jobs(warned(prepare(chunk)))

    def window(self, options: Options) -> int:
        """How many inputs to sort by length: enough that a batch has little padding."""
        return max(WINDOW, 16 * options.batch_size if options.batch_size else batching.token_budget(self.model) // 32)

    def explain_jobs(self, jobs: Sequence[Job]) -> list[Explanation]:
        """Finish inputs that `preprocess` prepared under the same options."""
        answered = self.answered(jobs)
        with gc_paused():
            return [self.postprocess(job) for job in answered]

    def answered(self, jobs: Sequence[Job]) -> list[Job]:
        with self._lock, self.get_inference_context()():
            return self._forward(jobs)

    def count_tokens(self, texts: Sequence[str], options: Options) -> list[int]:
        """About how many tokens the model would read of each text. It is much quicker than `preprocess`."""
        limit, template = self.head({}, options).limit(options).tokens, options.template or "{text}"
        prompts = [template.replace("{text}", text).encode(errors="replace").decode() for text in texts]
        with self._lock:
            tokenizer = self.head({}, options).tokenizer
            encoded = tokenizer(
                prompts, truncation=limit is not None, max_length=limit, return_attention_mask=False, verbose=False
            )
        return [max(len(ids), 1) for ids in encoded["input_ids"]]

    def label_names(self, options: Options) -> list[str] | None:
        """The classes or candidate labels, or `None` for a model that chooses from its whole vocabulary."""
        return self.head({}, options).label_names(options)

    def run_single(self, inputs: Any, preprocess_params: Any, forward_params: Any, postprocess_params: Any) -> Any:
        return self(inputs, **preprocess_params)

    def get_inference_context(self) -> Any:
        return _gradients_on

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return checked_options(options), {}, {}

    def preprocess(self, input_: Any, options: Options | None = None, **changes: Any) -> Job:  # type: ignore[override]
        """One input, ready for `forward`. Its options are `options`, or else the pipeline's with any `changes`."""
        if options and changes:
            raise InputError(f"Pass either `options` or single options such as {next(iter(changes))}, not both.")
        (job,) = self.jobs([input_], options or self.options(**changes))
        if isinstance(job, InputError):
            raise job
        warn_of_unread_keys([input_], [job])
        return job

    def forward(self, model_inputs: Job | Sequence[Job]) -> Job | list[Job]:  # type: ignore[override]
        """Run the model on a job from `preprocess`, or on a list of them, for `postprocess`."""
        if isinstance(model_inputs, Job):
            return self.answered(warned([model_inputs]))[0]
        return self.answered(warned(model_inputs))

    def jobs(
        self, inputs: Sequence[Any], options: Options, units: Sequence[Sequence[Span] | None] = ()
    ) -> list[Job | InputError]:
        """`preprocess` for many inputs, which are tokenised together. A faulty one gives its error.

        `units` take the place of those that each input would be split into.
        """
        with self._lock, gc_paused():
            return jobs_for(self._heads, list(zip_longest(map(as_input, inputs), units)), options)

    def _forward(self, jobs: Sequence[Job]) -> list[Job]:  # type: ignore[override]
        finished = {}
        for head in dict.fromkeys(job.head for job in jobs):
            indices = [index for index, job in enumerate(jobs) if job.head is head]
            group = Group(self._runner(head), [jobs[index].question for index in indices], jobs[indices[0]].options)
            probes = [Probe(group, member) for member in range(len(indices))]
            for index, probe, scores in zip(indices, probes, scores_by(group.options.method, probes), strict=True):
                finished[index] = Job(jobs[index].question, group.options, probe, scores)
        return [finished[index] for index in range(len(jobs))]

    def postprocess(self, job: Job) -> Explanation:  # type: ignore[override]
        explanation = explanation_of(job)
        explanation.model = self.model.name_or_path or None
        return explanation

    def predict_logits(self, questions: Sequence[PreparedInput], batch_size: int | None = None) -> list[ForwardResult]:
        """The logits and probabilities for the questions of jobs, or for edits of them."""
        answers: dict[int, ForwardResult] = {}
        with self._lock, self.get_inference_context()():
            for head in dict.fromkeys(question.head for question in questions):
                indices = [index for index, question in enumerate(questions) if question.head is head]
                found = self._runner(head).answer([questions[index] for index in indices], batch_size)
                answers.update(zip(indices, found, strict=True))
        return [answers[index] for index in range(len(questions))]

    judge = predict_logits  # its released name

    def _runner(self, head: Head) -> Runner:
        return self._runners.get(head) or Runner(head)  # the second for a job from before the model was swapped

    def entities(self, text: Any, **options: Any) -> Entities:
        """Explain each entity that a token classifier finds in one input: a list that draws itself, in text order."""
        given, settled = as_input(text), self.options(**options)
        if settled.at is not None or given.get("at") is not None:
            raise InputError("entities explains every entity, so leave `at` out, or call the pipeline.")
        given = {**given, IN_STRIDES: True}
        (job,) = warned([self.preprocess(given, settled)])
        with self._lock, self.get_inference_context()():
            rows = job.head.trials(job.question) or job.question.rows[:1]
            outputs = self._runner(job.head).row_outputs(rows, settled.batch_size)
        spans = job.head.entities(job.question, outputs)
        check_entities(job, len(spans))
        jobs = []
        for prepared in self.jobs([{**given, "at": (span.start, span.end)} for span in spans], settled):
            if isinstance(prepared, InputError):
                raise prepared
            jobs.append(prepared)
        entities = Entities(job.example.texts[0], self.explain_jobs(jobs))
        entities.model = self.model.name_or_path or None
        return entities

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
        given, settled = as_input(prompt), self.options(**options)
        if not isinstance(max_new_tokens, int) or max_new_tokens < 1:
            raise InputError(f"max_new_tokens must be a whole number of 1 or more, not {max_new_tokens!r}.")
        if not isinstance(continuation, str | None) or {"target", "labels"}.intersection(options):
            raise InputError("Each step's target is the continuation's token. Pass a string, and no target or labels.")
        if settled.answer in WHOLE_ANSWERS or settled.focus is not None:
            raise InputError('A continuation is explained token by token. For answer="whole", call the pipeline.')
        settled = replace(settled, labels=None, target=None, foil=None, answer="first_token")
        with self._lock, self.get_inference_context()():
            head = self.head(given, settled)
            text, questions = head.continuation(given, settled, continuation, foil, max_new_tokens)
            jobs = [Job(replace(question, head=head), settled) for question in questions]
            warned(jobs[:1])
            return Continuation(text=jobs[0].example.texts[0], continuation=text, steps=self.explain_jobs(jobs))

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the model and tokenizer, with this pipeline's `labels` and `template` as the folder's defaults."""
        super().save_pretrained(save_directory, **kwargs)
        options = self.options()
        if os.path.isdir(save_directory):
            self.head({}, options).save(Path(save_directory))
        if os.path.isdir(save_directory) and (options.labels or options.template):
            config = copy.deepcopy(self.model.config)
            setattr(
                config,
                SAVED_OPTIONS,
                {name: getattr(options, name) for name in ("labels", "template", "hypothesis_template")},
            )
            config.save_pretrained(save_directory)


def _warn_of_unused_dtype(model: Any, dtype: Any) -> None:
    if dtype not in (None, "auto") and str(dtype).removeprefix("torch.") != str(model.dtype).removeprefix("torch."):
        warnings.warn(
            f"dtype={dtype} is for a model that is loaded by name. This one stays in {model.dtype}. Cast it with "
            "model.to(...) first.",
            stacklevel=3,
        )


def _is_iterable(value: Any) -> bool:
    return isinstance(value, Iterable) or (hasattr(value, "__getitem__") and hasattr(value, "__len__"))


@contextmanager
def _gradients_on() -> Iterator[None]:
    """Undo the caller's `no_grad`, `inference_mode` or default device."""
    host = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with torch.inference_mode(False), torch.enable_grad(), host, reuse_model_copy():
        yield


PIPELINE_REGISTRY.register_pipeline(
    TASK, AttributionPipeline, pt_model=Loader, default={"model": (DEFAULT_MODEL, DEFAULT_REVISION)}, type="text"
)
# With this mark, `save_pretrained` would copy our code into the folder, and loading would need trust_remote_code.
delattr(AttributionPipeline, "_registered_impl")
