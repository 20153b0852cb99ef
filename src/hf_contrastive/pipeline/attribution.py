"""The transformers pipeline: an explainer on the torch backend, with what only a transformers model can do."""

import copy
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase
from transformers.pipelines import PIPELINE_REGISTRY

from hf_contrastive import monitoring
from hf_contrastive.backends.torch_model.backend import TorchBackend
from hf_contrastive.errors import InputError
from hf_contrastive.explainer import Explainer
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.explainer.sizes import check_entities
from hf_contrastive.explainer.steps import gradients_enabled
from hf_contrastive.explainer.streams import warned
from hf_contrastive.heads.adapters import adapter_tokenizer
from hf_contrastive.heads.checkpoint_files import SAVED_OPTIONS, SOURCES
from hf_contrastive.heads.checkpoints import LOADED_BY_NAME, Loader, Refusal
from hf_contrastive.heads.tokenizing import Foils
from hf_contrastive.inputs.prepared import IN_STRIDES
from hf_contrastive.json_types import JsonValue
from hf_contrastive.names import DEFAULT_MODEL, DEFAULT_REVISION, TASK
from hf_contrastive.options import WHOLE_ANSWERS, checked_options
from hf_contrastive.private_api.transformers import default_options, load_only_a_tokenizer, save_without_code
from hf_contrastive.results.explanation import Continuation, Entities, Explanation
from hf_contrastive.runtime.wrappers import adapted, unwrapped
from hf_contrastive.text.chat import as_input
from hf_contrastive.text.examples import UserInput

_LOADING_ARGUMENTS = ("dtype", "torch_dtype", "local_files_only", "num_workers")  # what `pipeline()` hands on
Parameters = Mapping[str, JsonValue]


class AttributionPipeline(Explainer, Pipeline):  # type: ignore[misc]
    """The `Explainer` for a transformers model, which `pipeline("contrastive-attribution")` gives.

    Args:
        model: A transformers model, perhaps with a PEFT adapter. It is left as it came.
        tokenizer: Its tokenizer, which must be backed by the `tokenizers` library.
        task: The task's name, which `pipeline` passes.
        device: Where to move the model. By default, a model that you loaded stays where it is.
        **options: Defaults for its calls: any field of `options.Options`.

    Example:
        >>> explain = pipeline("contrastive-attribution")
        >>> explain("A dull plot, but lovely music.", target="positive", foil="negative")["target"]
        'POSITIVE'
    """

    backend: TorchBackend
    model: PreTrainedModel
    tokenizer: Any  # the base class declares a tokenizer written in Python, and ours are not

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase | None = None,
        task: str = TASK,
        device: int | str | torch.device | None = None,
        **options: Any,
    ) -> None:
        if isinstance(model, Refusal):
            raise model.error
        model = unwrapped(model)
        Explainer.__init__(self, TorchBackend(model, adapter_tokenizer(model, tokenizer)))
        shown = model
        if device_map := getattr(model, "hf_device_map", None):
            shown = copy.copy(model)  # the base class takes the map's first entry for a device, also if it is "disk"
            vars(shown)["hf_device_map"] = {
                "": next((place for place in device_map.values() if place != "disk"), "cpu")
            }
        elif device is None and model not in LOADED_BY_NAME:
            device = model.device  # the base class would move the user's own model to the first GPU
        if model not in LOADED_BY_NAME:
            _warn_of_unused_dtype(model, options.get("dtype") or options.get("torch_dtype"))
        LOADED_BY_NAME.discard(model)
        options = {name: value for name, value in options.items() if name not in _LOADING_ARGUMENTS}
        batch_size = options.pop("batch_size", None)
        options.update(tokenizer=self.backend.tokenizer, task=task, device=device)
        Pipeline.__init__(self, shown, **options)
        self.model = model
        self._defaults = default_options(self)
        self._defaults.update(checked_options({"batch_size": batch_size}))

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle` and `copy`. A copy gets a backend of its own, and needs no checkpoint folder."""
        state = {name: value for name, value in super().__getstate__().items() if name != "backend"}
        return state | {"revision": self.revision, "_checkpoint_files": SOURCES.get(adapted(self.model))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if files := vars(self).pop("_checkpoint_files"):
            SOURCES[adapted(self.model)] = files
        self.backend = TorchBackend(self.model, self.tokenizer)
        self.revision = vars(self).pop("revision")

    def _refresh_backend(self) -> None:
        """A user may swap a pipeline's model or tokenizer, or change the tokenizer's settings."""
        if not self.backend.is_for(self.model, self.tokenizer):
            self.model = unwrapped(self.model)
            revision = self.revision if self.model is self.backend.model else None
            self.backend = TorchBackend(self.model, self.tokenizer)
            self.revision = revision

    def _model_context(self) -> AbstractContextManager[None]:
        return self.get_inference_context()()

    def _sanitize_parameters(self, **options: Any) -> tuple[Parameters, Parameters, Parameters]:
        return checked_options(options), {}, {}

    def run_single(
        self,
        inputs: UserInput,
        preprocess_params: Parameters,
        forward_params: Parameters,
        postprocess_params: Parameters,
    ) -> Explanation:
        """Explain one input, as transformers calls it.

        Args:
            inputs: One input.
            preprocess_params: The options.
            forward_params: Not used.
            postprocess_params: Not used.

        Returns:
            The explanation.

        Example:
            >>> pipeline("contrastive-attribution").run_single("A dull film.", {"method": "erasure"}, {}, {})["method"]
            'erasure'
        """
        return self(inputs, **preprocess_params)

    def get_inference_context(self) -> Callable[[], AbstractContextManager[None]]:
        """Tell transformers in which context the model runs.

        Returns:
            A function that gives a context with gradients switched on, where other pipelines switch them off.

        Example:
            >>> import torch
            >>> with torch.no_grad(), pipeline("contrastive-attribution").get_inference_context()():
            ...     torch.is_grad_enabled()
            True
        """
        return gradients_enabled

    def entities(self, text: UserInput, **options: Any) -> Entities:
        """Explain each entity that a token classifier finds in one input.

        Args:
            text: One input, as for a call.
            **options: As for a call, without `at`.

        Returns:
            A list of explanations, in text order, that draws itself.

        Example:
            >>> explain = pipeline("contrastive-attribution", model="dslim/bert-base-NER")
            >>> for entity in explain.entities("Ada lives in Paris."):
            ...     start, end = entity["at"]
        """
        input_, resolved = as_input(text), self.options(**options)
        if resolved.at is not None or input_.get("at") is not None:
            raise InputError("entities explains every entity, so leave `at` out, or call the pipeline.")
        input_ = {**input_, IN_STRIDES: True}
        (job,) = warned([self.preprocess(input_, resolved)])
        runner = self.backend.runner(job.head)
        with self._running():
            rows = runner.head.trials(job.question) or job.question.rows[:1]
            outputs = runner.row_outputs(rows, resolved.batch_size)
        spans = runner.head.entities(job.question, outputs)
        check_entities(job, len(spans))
        monitoring.report(total=len(spans))
        jobs = []
        for prepared in self.jobs([{**input_, "at": (span.start, span.end)} for span in spans], resolved):
            if isinstance(prepared, InputError):
                raise prepared
            jobs.append(prepared)
        entities = Entities(job.example.texts[0], self.explain_jobs(jobs))
        entities.model = self.backend.name
        return entities

    def continuation(
        self,
        prompt: UserInput,
        continuation: str | None = None,
        *,
        foil: Foils = None,
        max_new_tokens: int = 20,
        **options: Any,
    ) -> Continuation:
        """Explain a generated text step by step: each token against a foil, given the prompt and the tokens before it.

        Args:
            prompt: One input, as for a call.
            continuation: The text to explain, taken as typed. By default, the model's greedy one.
            foil: One token for every step, or a list with one per step. By default, and for `None`, the best other.
            max_new_tokens: The most tokens of the model's own continuation.
            **options: As for a call, without `target` and `labels`.

        Returns:
            The continuation, with an explanation for each of its `steps`.

        Example:
            >>> explain = pipeline("contrastive-attribution", model="openai-community/gpt2")
            >>> explain.continuation("The film was", " dull")["continuation"]
            ' dull'
        """
        input_, resolved = as_input(prompt), self.options(**options)
        if not isinstance(max_new_tokens, int) or max_new_tokens < 1:
            raise InputError(f"max_new_tokens must be a whole number of 1 or more, not {max_new_tokens!r}.")
        if not isinstance(continuation, str | None) or {"target", "labels"}.intersection(options):
            raise InputError("Each step's target is the continuation's token. Pass a string, and no target or labels.")
        if resolved.answer in WHOLE_ANSWERS or resolved.focus is not None:
            raise InputError('A continuation is explained token by token. For answer="whole", call the pipeline.')
        if resolved.counterfactuals:
            raise InputError("A continuation has a foil for each step. For counterfactuals, explain one next token.")
        resolved = replace(resolved, labels=None, target=None, foil=None, answer="first_token")
        with self._running():
            head = self.backend.runner(self.head(input_, resolved)).head
            text, questions = head.continuation(input_, resolved, continuation, foil, max_new_tokens)
            jobs = [Job(replace(question, head=head), resolved) for question in questions]
            warned(jobs[:1])
            monitoring.report(total=len(jobs))
            return Continuation(text=jobs[0].example.texts[0], continuation=text, steps=self.explain_jobs(jobs))

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the model and tokenizer, with this pipeline's `labels` and `template` as the folder's defaults.

        Args:
            save_directory: The folder.
            **kwargs: As for transformers' `Pipeline.save_pretrained`.

        Example:
            >>> pipeline("contrastive-attribution", template="Review: {text}").save_pretrained("saved")
            >>> pipeline("contrastive-attribution", model="saved").options().template
            'Review: {text}'
        """
        super().save_pretrained(save_directory, **kwargs)
        options = self.options()
        if os.path.isdir(save_directory):
            self.backend.runner(self.head({}, options)).head.save(Path(save_directory))
        if os.path.isdir(save_directory) and (options.labels or options.template):
            config = copy.deepcopy(self.model.config)
            setattr(
                config,
                SAVED_OPTIONS,
                {name: getattr(options, name) for name in ("labels", "template", "hypothesis_template")},
            )
            config.save_pretrained(save_directory)


def _warn_of_unused_dtype(model: PreTrainedModel, dtype: str | torch.dtype | None) -> None:
    if dtype not in (None, "auto") and str(dtype).removeprefix("torch.") != str(model.dtype).removeprefix("torch."):
        warnings.warn(
            f"dtype={dtype} is for a model that is loaded by name. This one stays in {model.dtype}. Cast it with "
            "model.to(...) first.",
            stacklevel=3,
        )


PIPELINE_REGISTRY.register_pipeline(
    TASK, AttributionPipeline, pt_model=Loader, default={"model": (DEFAULT_MODEL, DEFAULT_REVISION)}, type="text"
)
load_only_a_tokenizer(AttributionPipeline)
save_without_code(AttributionPipeline)
