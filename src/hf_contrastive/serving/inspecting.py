"""The view "Components", for the text that "Explain" shows."""

from typing import Any, NamedTuple

from hf_contrastive.components.numbering import parsed
from hf_contrastive.errors import InputError
from hf_contrastive.results.components import Components
from hf_contrastive.serving.explaining import Step, sides_of
from hf_contrastive.serving.forms import Field, Values
from hf_contrastive.serving.limits import FieldError, checked_size
from hf_contrastive.serving.models import Models

FIELDS = {
    "baseline": Field(
        "Baseline", "the same text with a word changed; if left empty, parts are switched off instead", 2
    ),
    "follow": Field("Parts to follow back to the words", "such as head 2.1, mlp 0", is_folded=True),
}
MOST_FOLLOWED = 20


class Inspected(NamedTuple):
    result: Components
    python: str
    step: Step


def inspected(models: Models, step: Step | None, values: Values) -> Inspected:
    if step is None:
        raise InputError("Explain a text first. This view then looks inside the model for that text.")
    baseline, names = (checked_size(name, values[name]) for name in FIELDS)
    follow = [name.strip() for name in names.split(",") if name.strip()]
    try:
        if len(set(map(parsed, follow))) > MOST_FOLLOWED:
            raise InputError(f"Name up to {MOST_FOLLOWED} parts.")
    except InputError as error:
        raise FieldError("follow", error) from None
    form, sides = models.form, sides_of(step.contrast, step.first.ranking)
    options: dict[str, Any] = {**sides, "labels": step.options.get("labels"), "follow": follow or None}
    if baseline.strip():
        options["baseline"] = form.input_of(form.blank() | form.values_of(step.input) | {"text": baseline})
    try:
        result = models.first.explain.components(step.input, **options)
    except InputError as error:
        field = "follow" if str(error).startswith("There is no") else "baseline" if baseline.strip() else "result"
        raise FieldError(field, error) from None
    return Inspected(result, models.first.python("explain.components", step.input, **options), step)
