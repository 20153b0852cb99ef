"""The keys of results with their types, as `result_types` declares them."""

import inspect

from hf_contrastive.result_types import CitationsFields, ExplanationFields, FoilResult

FIELDS, CITATION_FIELDS = (
    {
        key: annotation
        for key, annotation in inspect.get_annotations(kind).items()
        if isinstance(vars(kind)[key], property)
    }
    for kind in (ExplanationFields, CitationsFields)
)
FOIL_FIELDS = inspect.get_annotations(FoilResult)
