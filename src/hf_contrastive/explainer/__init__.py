"""From inputs to explanations, on any backend."""

from hf_contrastive.explainer.calls import Explainer, Session

__all__ = ["Explainer", "Session"]
