"""The models behind the page, which all visitors share."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from hf_contrastive.display.layout import shown_name
from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.explainer import Explainer, citations, components
from hf_contrastive.explainer.calls import Session
from hf_contrastive.json_types import JsonValue
from hf_contrastive.names import TASK
from hf_contrastive.serving.forms import Form
from hf_contrastive.text.examples import Input

KEPT_SESSIONS = 4  # of each model; one holds all the activations of a pass


class Model:
    def __init__(self, given: Explainer, name: str, options: Mapping[str, JsonValue]) -> None:
        """The user's explainer keeps its own defaults."""
        self.given, self.name = given, name
        given.options()  # this makes a pipeline notice a model or a tokenizer that was changed
        self.explain = given._derived(given.backend, options)
        self.explain.options()  # a mistake shows now, and not on the page
        self._sessions = lru_cache(KEPT_SESSIONS)(self._new_session)

    def session(self, input_: Input, options: Mapping[str, JsonValue]) -> Session:
        return self._sessions(json.dumps([input_, options]))

    def _new_session(self, request: str) -> Session:
        input_, options = json.loads(request)
        return self.explain.session(input_, **options)

    def python(self, call: str, *arguments: object, **options: object) -> str:
        """The program that makes a call, such as `explain.cite`, on this model."""
        defaults = "".join(f", {key}={value!r}" for key, value in self.explain._defaults.items())
        if self.explain.backend.has_gradients:
            name = shown_name(self.explain.backend.name) or "your-model"
            start = f'from transformers import pipeline\n\nexplain = pipeline("{TASK}", model={name!r}{defaults})'
        else:
            start = "\nexplain = ...  # as you made it, with from_function or connect"
        listed = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in options.items() if value is not None)]
        return f"import hf_contrastive\n{start}\nresult = {call}({', '.join(listed)})"


class Models:
    """One, or two to compare. The first decides the form."""

    def __init__(self, explainers: Sequence[Explainer], options: Mapping[str, JsonValue], editor: str | None) -> None:
        names = [shown_name(explain.backend.name) or "model" for explain in explainers]
        names = names if len(set(names)) == len(names) else [f"{x} ({n})" for n, x in enumerate(names, 1)]
        self.all = [Model(explain, name, options) for explain, name in zip(explainers, names, strict=True)]
        self.first, self.form, self.editor = (
            self.all[0],
            Form(self.all[0].explain, [model.explain for model in self.all[1:]]),
            editor,
        )
        self.can_cite = self._allows(citations.options_for)
        self.has_components = self._allows(components.options_for) and "choices" not in self.form.head.keys

    def _allows(self, options_for: Callable[[Explainer, Mapping[str, JsonValue]], object]) -> bool:
        try:
            options_for(self.first.explain, {})
        except (InputError, UnsupportedModelError):
            return False
        return True
