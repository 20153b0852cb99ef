"""Calling an explainer: on one input, on many, or again and again on the same."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import NoneType
from typing import Any, overload

from hf_contrastive import monitoring
from hf_contrastive.components.baselines import Inputs
from hf_contrastive.editing.editor import load_editor
from hf_contrastive.errors import InputError
from hf_contrastive.explainer import citations, components
from hf_contrastive.explainer.counterfactuals import warn_of_absent_words
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.explainer.keys import warn_of_unread_keys
from hf_contrastive.explainer.ranking import RankedLabel, ranked_labels
from hf_contrastive.explainer.requests import announce_requests
from hf_contrastive.explainer.steps import ExplainerSteps
from hf_contrastive.explainer.streams import characters_in, overlapped, warned, windows
from hf_contrastive.interfaces.backend import Backend
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import MEASURED_PROMPTS, Options, checked_count, checked_options
from hf_contrastive.results.citations import Citations
from hf_contrastive.results.components import Components
from hf_contrastive.results.explanation import Counterfactuals, Explanation
from hf_contrastive.text.chat import as_input, is_chat, is_one
from hf_contrastive.text.examples import Input, UserInput

LOADED_EDITOR = "<the editor that was passed>"  # its name among the options, which hold only plain values


class Explainer(ExplainerSteps):
    """Explains why a model gives `target` rather than `foil`, with a score on each word.

    `pipeline("contrastive-attribution")`, `from_function` and `connect` each give one. Make one yourself for a backend
    of your own.

    Args:
        backend: What runs the model: an instance of `interfaces.backend.Backend`.
        **options: Defaults for its calls: any field of `options.Options`.
    """

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """Explain one input or many.

        Args:
            inputs: A string, or a dict with `text` or `messages` and optionally `text_pair`, `target`, `foil` and
                `words`. Some kinds of model also take `at`, `question` and `context`, or `choices`. Or a list or any
                other iterable of such inputs.
            **options: Any field of `options.Options`, such as `target`, `foil`, `method` and `unit`.

        Returns:
            An `Explanation` for one input, a list of them for a list or tuple, and else a lazy iterator.

        Raises:
            InputError: An input or an option cannot be used. The message names the cure.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> explanation = explain("A dull film.", target="NEGATIVE", foil="POSITIVE")
            >>> explanation["words"], len(explanation["scores"]["contrastive"])
            (['A', 'dull', 'film', '.'], 4)
        """
        options.pop("num_workers", None)
        resolved = self.options(**options)
        if isinstance(inputs, (list, tuple)) and not is_one(inputs):
            monitoring.report(total=len(inputs))
            announce_requests(self, inputs, len(inputs), resolved)
            with self.backend.call_scope():
                return list(self._stream(inputs, resolved))
        if is_one(inputs):
            monitoring.report(total=1)
            announce_requests(self, [inputs], 1, resolved)
            with self.backend.call_scope():
                job = self.preprocess(inputs, resolved)
                warn_of_absent_words(job)
                return self.explain_jobs(warned([job]))[0]
        return self._stream(inputs, resolved)

    def counterfactuals(self, input_: UserInput, *, k: int = 3, **options: Any) -> Counterfactuals:
        """Find the smallest edits with which the model gives the foil.

        Args:
            input_: One input, as for a call.
            k: The most edits to give. None changes all the words that another does.
            **options: As for a call, such as `foil`, and the `method` whose scores choose the words. These three are
                for the search. `editor` is the masked language model that proposes words: a name, a folder, a
                fill-mask pipeline, or `None` to delete words only. `max_changes` is the most words that one edit may
                change. `keep` lists words or phrases that must stay.

        Returns:
            A list that draws itself, with the fewest changes first and then the most fluent. Each edit has its
            `text`, its `changes`, and the model's `prediction` and `probabilities` for that very text. If none was
            found it is empty, and says how near the search came.

        Raises:
            InputError: The editor cannot be used, or the model has no foil that an edit could get.

        Example:
            >>> def predict(texts):
            ...     return [[0.9, 0.1] if "dull" in text else [0.4, 0.6] for text in texts]
            >>> explain = hf_contrastive.from_function(predict, labels=["bad", "good"])
            >>> (edit,) = explain.counterfactuals("A dull film.", foil="good", editor=None)
            >>> edit["text"], edit["prediction"], edit["changes"][0]["old"]
            ('A film.', 'good', 'dull')
        """
        if isinstance(input_, (list, tuple)) and not is_chat(input_):
            raise InputError("counterfactuals takes one input. For many, call the explainer with counterfactuals=3.")
        options = {"views": ["contrastive"], **options, "counterfactuals": checked_count("k", k)}
        with self._turn():
            if isinstance(options.get("editor"), (str, os.PathLike, NoneType)):
                return Counterfactuals(self(input_, **options))
            self._editors = {LOADED_EDITOR: load_editor(options["editor"], self.backend.device)}
            try:
                return Counterfactuals(self(input_, **options | {"editor": LOADED_EDITOR}))
            finally:
                self._editors = {}

    @overload
    def cite(self, input_: Input, **options: JsonValue) -> Citations: ...

    @overload
    def cite(self, input_: UserInput | Sequence[Input], **options: JsonValue) -> Citations | list[Citations]: ...

    def cite(self, input_: UserInput | Sequence[Input], **options: JsonValue) -> Citations | list[Citations]:
        """Trace each claim of a language model's answer to the documents, or find that it has no source.

        A backward pass proposes a claim's sources, and deleting them confirms them. The verdict says what the model
        draws on, and not what is true. For an answer that another model wrote, it says what this one would draw on.

        Args:
            input_: A dict with the question as `text` or `messages`, and its `documents`. It may have the answer as
                `target`, and the right answer, or a list of those, as `reference`. Or a list of such dicts.
            **options: `target` is the answer to trace, by default the model's own. `unit` is what is cited: a
                `sentence`, `line`, `paragraph` or `document`. `method` proposes sources: one with gradients, or
                `erasure` to try every passage. The options that shape the prompt hold too, such as `template`.

        Returns:
            `Citations` for one input, and a list of them for a list.

        Raises:
            InputError: There are no documents, the answer is empty, or they do not fit in the model's window.

        Example:
            >>> explain = pipeline("contrastive-attribution", model="HuggingFaceTB/SmolLM2-135M-Instruct")
            >>> cited = explain.cite({"text": "Where?", "documents": ["It is in Quito."]}, target="In Quito.")
            >>> [(claim["text"], claim["offsets"]) for claim in cited["claims"]]
            [('In Quito.', [0, 9])]
        """
        resolved, is_list = (
            citations.options_for(self, options),
            isinstance(input_, (list, tuple)) and not is_chat(input_),
        )
        inputs = [citations.checked_input(as_input(x), resolved) for x in (input_ if is_list else [input_])]
        monitoring.report(total=len(inputs))
        announce_requests(self, inputs, len(inputs), resolved, citations.requests)
        results = []
        for checked in inputs:
            results.append(citations.cited(self, checked, resolved))
            monitoring.report(done=1)
        return results if is_list else results[0]

    def components(
        self,
        inputs: Inputs,
        *,
        baseline: Inputs | None = None,
        method: str | None = None,
        top: int | None = None,
        follow: str | Iterable[str] | None = None,
        sample: int = MEASURED_PROMPTS,
        **options: JsonValue,
    ) -> Components:
        """Find the attention heads, MLPs and neurons that prefer the target to the foil.

        One backward pass scores them all. The top ones are then really patched or ablated, singly and together, beside
        as many that are drawn by chance.

        Args:
            inputs: One input as for a call, or any iterable of them, each perhaps with its own `target`, `foil` and
                `baseline`.
            baseline: A prompt with as many tokens, for all inputs or one for each. Components are then patched with
                what they give for it. Without one, they are ablated: set to zero. For a chat, a text takes the place
                of the user's last message.
            method: The gradient: `gradient_x_input` (plain attribution patching), `relp`, `attnlrp` or `lrp`. By
                default `relp` with a baseline, and `attnlrp` without.
            top: How many of each kind are really changed. By default 10 heads, 3 MLPs and 5 neurons, or half of all
                if that is fewer.
            follow: Components to measure and to follow back to the words of the first prompt, such as "head 9.6",
                "mlp 0" or "neuron 10.1793". By default the top three heads and the top neuron.
            sample: On how many of the prompts, drawn by `seed`, components are really changed. With 0, on none.
            **options: Those of a call that shape the prompt or the contrast, such as `target`, `foil`, `labels` and
                `template`, and `batch_size` and `seed`.

        Returns:
            `Components`, with means over the inputs.

        Raises:
            InputError: A baseline has another number of tokens, or the model must read an input more than once.
            UnsupportedModelError: The backend has no gradients, or the model's components cannot be told.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> found = explain.components("A dull film.", baseline="A fine film.", target="NEGATIVE")
            >>> len(found["residual"][0]) == len(found["tokens"]), found["foil"]
            (True, 'POSITIVE')
        """
        request = components.checked_request(method, top, follow, sample)
        return components.components_of(self, inputs, baseline, request, components.options_for(self, options))

    def session(self, input_: UserInput, **options: Any) -> "Session":
        """Start asking about one input, so that a new target, foil or view needs no new forward pass.

        Args:
            input_: One input, as for a call.
            **options: Defaults for the session's calls.

        Returns:
            A function that takes options and gives an `Explanation`. It holds the recorded passes until it is dropped.

        Example:
            >>> ask = pipeline("contrastive-attribution").session("A dull film.")
            >>> first = ask(target="NEGATIVE")
            >>> with hf_contrastive.Monitor() as monitor:
            ...     second = ask(target="POSITIVE")
            >>> monitor.progress.evaluations
            0
        """
        self.preprocess(input_, **options)  # a mistake shows now, and not at the first question
        return Session(self._derived(self.backend.with_memory(), options), input_)

    def _derived(self, backend: Backend, options: Mapping[str, JsonValue]) -> "Explainer":
        """With further defaults, on a backend that has the same heads, so the two take turns."""
        explainer = Explainer(backend)
        explainer._defaults, explainer._lock = {**self._defaults, **checked_options(options)}, self._lock
        return explainer

    def _stream(self, inputs: Iterable[UserInput], options: Options) -> Iterator[Explanation]:
        def prepare(numbered: Sequence[tuple[int, UserInput]]) -> list[Job]:
            window, jobs = [input_ for _, input_ in numbered], []
            for (index, _), job in zip(numbered, self.jobs(window, options), strict=True):
                if isinstance(job, InputError):
                    raise InputError(f"Input {index}: {job}")
                jobs.append(job)
            warn_of_unread_keys(window, jobs)
            return jobs

        chunks = windows(enumerate(inputs), self.window(options), characters_in)
        if self.backend.is_async:
            yield from overlapped(self.backend, chunks, prepare, self.answered, self.postprocess)
        else:
            for chunk in chunks:
                yield from self.explain_jobs(warned(prepare(chunk)))


class Session:
    """One input, explained again under other options. `Explainer.session` makes it."""

    def __init__(self, explainer: Explainer, input_: UserInput) -> None:
        self._explainer, self._input = explainer, as_input(input_)

    def __call__(self, **options: Any) -> Explanation:
        """Here an option, such as `foil`, goes before the input's key of the same name."""
        input_ = {key: value for key, value in self._input.items() if options.get(key) is None}
        return self._explainer(input_, **options)

    def ranking(self) -> list[RankedLabel]:
        """The `name` and `probability` of each label, the likeliest first. Of a vocabulary, the ten likeliest."""
        return ranked_labels(self._explainer, self._input, self._explainer.options())
