"""The keys of an explanation with their types, as `result_types` declares them."""

import inspect

from hf_contrastive.result_types import ExplanationFields, FoilResult

FIELDS = {
    key: annotation
    for key, annotation in inspect.get_annotations(ExplanationFields).items()
    if isinstance(getattr(ExplanationFields, key), property)
}
FOIL_FIELDS = inspect.get_annotations(FoilResult)
