"""`pipeline("contrastive-attribution")`. Importing this registers the task."""

from hf_contrastive.explainer.streams import WINDOW
from hf_contrastive.pipeline.attribution import SAVED_OPTIONS, AttributionPipeline

__all__ = ["SAVED_OPTIONS", "WINDOW", "AttributionPipeline"]
