"""The steps of an explanation, for callers that take them one at a time: prepare, run the model, make the result."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import zip_longest
from typing import Any

import torch

from hf_contrastive import monitoring
from hf_contrastive.editing.editor import Editor, load_editor
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.cautions import warn_of_cautions
from hf_contrastive.explainer.checks import checked
from hf_contrastive.explainer.choosing import check_backend_takes, check_heads_take, head_for
from hf_contrastive.explainer.counterfactuals import with_counterfactuals
from hf_contrastive.explainer.jobs import Job, explanation_of
from hf_contrastive.explainer.keys import warn_of_unread_keys
from hf_contrastive.explainer.preparing import jobs_for
from hf_contrastive.explainer.streams import MONITORED_WINDOW, WINDOW, gc_paused, warned
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.interfaces.backend import Backend, ForwardResult
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.methods.registry import scores_by
from hf_contrastive.options import DELETING_METHODS, NO_EDITOR, Options, checked_options
from hf_contrastive.probes.probe import Group, Probe
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.chat import as_input
from hf_contrastive.text.examples import UserInput
from hf_contrastive.text.spans import Span


class ExplainerSteps:
    """The part of `Explainer` that its call is made of."""

    def __init__(self, backend: Backend, **options: Any) -> None:
        if not isinstance(backend, Backend):
            raise InputError(
                f"An Explainer takes a Backend, and not {backend!r:.60}. For a function, call "
                'hf_contrastive.from_function; for a transformers model, pipeline("contrastive-attribution").'
            )
        self.backend = backend
        self._defaults = checked_options(options)
        self._lock = threading.RLock()
        self._editors: dict[str, Editor] = {}  # the one that was last used, by its name

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle` and `copy`. A copy gets a lock of its own."""
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_editors")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock(), _editors={})

    @property
    def revision(self) -> str | None:
        """The model's commit on the Hub, where we loaded it, or the version that its maker gave."""
        return self.backend.revision

    @revision.setter
    def revision(self, revision: str | None) -> None:
        self.backend.revision = revision

    def options(self, **given: Any) -> Options:
        """The options that a call would run under: the call's, then the explainer's, then the model's.

        Args:
            **given: The options of the call.

        Returns:
            Every option, checked against the model.

        Example:
            >>> pipeline("contrastive-attribution", unit="sentence").options(method="erasure").unit
            'sentence'
        """
        with self._turn():
            self._refresh_backend()
        options = Options(**checked_options(self.backend.default_options()) | self._defaults | checked_options(given))
        for name in ("editor", "max_changes", "keep"):
            if given.get(name) is not None and not options.counterfactuals:
                raise InputError(
                    f"`{name}` is for counterfactuals. Ask for some (--counterfactuals 3), or leave it out."
                )
        check_backend_takes(self.backend, options)
        check_heads_take(self.backend.heads, options)  # all of them, as the input may yet choose among them
        return self.head({}, options).resolve_options(options)

    def head(self, input_: UserInput, options: Options) -> BaseHead:
        """Find the head, which holds all that depends on the kind of model, for an input.

        Args:
            input_: One input, or `{}` for a plain text.
            options: From `options`.

        Returns:
            The first of the backend's heads that takes the input.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> explain.head({}, explain.options()).reads
            'a text'
        """
        return head_for(self.backend, as_input(input_), options)

    def label_names(self, options: Options) -> list[str] | None:
        """List what the model chooses among.

        Args:
            options: From `options`.

        Returns:
            The classes or candidate labels, or `None` for a model that chooses from its whole vocabulary.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> explain.label_names(explain.options())
            ['NEGATIVE', 'POSITIVE']
        """
        return self.head({}, options).label_names(options)

    def count_tokens(self, texts: Sequence[str], options: Options) -> list[int]:
        """Estimate how long the model finds some texts. This is much quicker than `preprocess`.

        Args:
            texts: Plain texts, without the template.
            options: From `options`.

        Returns:
            For each text, about how many tokens the model would read.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> short, long = explain.count_tokens(["Dull.", "A dull and awful film."], explain.options())
            >>> short < long
            True
        """
        template = options.template or "{text}"
        prompts = [template.replace("{text}", text).encode(errors="replace").decode() for text in texts]
        with self._turn():
            return [max(count, 1) for count in self.backend.count_tokens(self.head({}, options), prompts, options)]

    def window(self, options: Options) -> int:
        """Say how many inputs are read ahead and sorted by length, so that a batch has little padding.

        Args:
            options: From `options`.

        Returns:
            The number of inputs. It is smaller under a `Monitor`, which then hears of finished inputs more often.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> explain.window(explain.options(batch_size=100))
            1600
        """
        least = MONITORED_WINDOW if monitoring.is_monitored() else WINDOW
        return max(least, 16 * options.batch_size if options.batch_size else self.backend.tokens_per_batch() // 32)

    def preprocess(self, input_: UserInput, options: Options | None = None, **changes: Any) -> Job:
        """Check and tokenise one input, without running the model.

        Args:
            input_: One input, as for a call.
            options: From `options`. By default, the explainer's.
            **changes: Single options, in place of `options`.

        Returns:
            A job for `forward` or `explain_jobs`.

        Example:
            >>> pipeline("contrastive-attribution").preprocess("A dull film.", method="erasure").truncated
            False
        """
        if options and changes:
            raise InputError(f"Pass either `options` or single options such as {next(iter(changes))}, not both.")
        (job,) = self.jobs([input_], options or self.options(**changes))
        if isinstance(job, InputError):
            raise job
        warn_of_unread_keys([input_], [job])
        return job

    def jobs(
        self, inputs: Sequence[UserInput], options: Options, units: Sequence[Sequence[Span] | None] = ()
    ) -> list[Job | InputError]:
        """`preprocess` many inputs, which are tokenised together.

        Args:
            inputs: Inputs as for a call.
            options: From `options`.
            units: For each input, spans that take the place of those that it would be split into.

        Returns:
            For each input its job, or the error that it would raise.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> [type(job).__name__ for job in explain.jobs(["A dull film.", ""], explain.options())]
            ['Job', 'InputError']
        """
        if options.counterfactuals:
            self._editor(options)  # one that cannot be loaded is one error, and not one for each input
        with self._turn(), gc_paused():
            return jobs_for(self.backend, list(zip_longest(map(as_input, inputs), units)), options)

    def forward(self, model_inputs: Job | Sequence[Job]) -> Job | list[Job]:
        """Run the method on jobs, and warn of any text that was truncated.

        Args:
            model_inputs: A job from `preprocess`, or a list of them with the same options.

        Returns:
            The job or jobs with their scores, for `postprocess`.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> explain.forward(explain.preprocess("A dull film.")).scores is None
            False
        """
        if isinstance(model_inputs, Job):
            return self.answered(warned([model_inputs]))[0]
        return self.answered(warned(model_inputs))

    def answered(self, jobs: Sequence[Job]) -> list[Job]:
        """`forward` without the warning, for callers that report truncation themselves.

        Args:
            jobs: Jobs with the same options.

        Returns:
            The jobs with their scores, in order.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> len(explain.answered(explain.jobs(["A dull film.", "A fine film."], explain.options())))
            2
        """
        with self._running():
            answered = [
                with_counterfactuals(self, job, self._editor(job.options)) if job.options.counterfactuals else job
                for job in self._forward(jobs)
            ]
        monitoring.report(done=len(jobs))
        return answered

    def postprocess(self, job: Job) -> Explanation:
        """Make the result of a job.

        Args:
            job: From `forward`.

        Returns:
            The explanation.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> explain.postprocess(explain.forward(explain.preprocess("A dull film.")))["words"]
            ['A', 'dull', 'film', '.']
        """
        explanation = explanation_of(job)
        explanation.model = self.backend.name
        return explanation

    def explain_jobs(self, jobs: Sequence[Job]) -> list[Explanation]:
        """Run the method on jobs, and make their results.

        Args:
            jobs: From `preprocess`, with the same options.

        Returns:
            One explanation for each.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> explain.explain_jobs([explain.preprocess("A dull film.")])[0]["text"]
            'A dull film.'
        """
        answered = self.answered(jobs)
        with gc_paused():
            explanations = [self.postprocess(job) for job in answered]
        warn_of_cautions(explanations)
        return explanations

    def predict_logits(self, questions: Sequence[PreparedInput], batch_size: int | None = None) -> list[ForwardResult]:
        """Run the model without explaining it.

        Args:
            questions: The `question` of each of some jobs, or edits of those.
            batch_size: As the option.

        Returns:
            For each, the `logits` and `probabilities` of its target and foil.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> (result,) = explain.predict_logits([explain.preprocess("A dull film.").question])
            >>> round(sum(result.probabilities), 6)
            1.0
        """
        results: dict[int, ForwardResult] = {}
        with self._running():
            for head, indices in _by_head(questions).items():
                predicted = self.backend.predict(head, [questions[index] for index in indices], batch_size)
                results.update(zip(indices, predicted, strict=True))
        return [results[index] for index in range(len(questions))]

    judge = predict_logits  # its released name

    def _refresh_backend(self) -> None:
        """Called at the start of each call, for a subclass whose model can be swapped."""

    def _model_context(self) -> AbstractContextManager[None]:
        return gradients_enabled()

    def _editor(self, options: Options) -> Editor | None:
        if options.editor == NO_EDITOR:
            return None
        with self._turn():
            if options.editor not in self._editors:
                self._editors = {options.editor: load_editor(options.editor, self.backend.device)}
            return self._editors[options.editor]

    def _forward(self, jobs: Sequence[Job]) -> list[Job]:
        finished: dict[int, Job] = {}
        for indices in _by_head([job.question for job in jobs]).values():
            for index in filter(lambda index: self._is_cached(jobs[index]), indices):
                with self.backend.prompt_scope():
                    (finished[index],) = self._scored([jobs[index]])
            if rest := [index for index in indices if index not in finished]:
                finished.update(zip(rest, self._scored([jobs[index] for index in rest]), strict=True))
        return [finished[index] for index in range(len(jobs))]

    def _is_cached(self, job: Job) -> bool:
        """Whether it runs by itself, so that its deletions go on from the cache of its first pass."""
        has_many_edits = job.options.method in DELETING_METHODS and len(job.example.units) > 2
        return has_many_edits and self.backend.caches_prompt(job.head, job.question)

    def _scored(self, jobs: Sequence[Job]) -> list[Job]:
        """They have one head, and the same options."""
        options = jobs[0].options
        group = Group(self.backend, jobs[0].head, [job.question for job in jobs], options)
        probes = [Probe(group, member) for member in range(len(jobs))]
        scored = [
            Job(job.question, options, probe, scores, job.input)
            for job, probe, scores in zip(jobs, probes, scores_by(options.method, probes), strict=True)
        ]
        return checked(self.backend, scored) if options.check else scored

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One thread at a time. One that waits for its turn can be cancelled."""
        while not self._lock.acquire(timeout=0.05):
            monitoring.raise_if_cancelled()
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _running(self) -> Iterator[None]:
        """The context in which the backend is called."""
        monitoring.raise_if_cancelled()
        with self.backend.call_scope(), self._turn(), self._model_context():
            yield


@contextmanager
def gradients_enabled() -> Iterator[None]:
    """Undo the caller's `no_grad`, `inference_mode` or default device."""
    host = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with torch.inference_mode(False), torch.enable_grad(), host:
        yield


def _by_head(questions: Sequence[PreparedInput]) -> dict[BaseHead, list[int]]:
    indices: dict[BaseHead, list[int]] = {}
    for index, question in enumerate(questions):
        indices.setdefault(question.head, []).append(index)
    return indices
