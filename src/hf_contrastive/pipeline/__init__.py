"""`pipeline("contrastive-attribution")`. Importing this registers the task."""

from hf_contrastive.pipeline.attribution import SAVED_OPTIONS, AttributionPipeline
from hf_contrastive.pipeline.streams import WINDOW

__all__ = ["SAVED_OPTIONS", "WINDOW", "AttributionPipeline"]
