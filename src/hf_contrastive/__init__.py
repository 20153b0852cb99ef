"""Contrastive explanations for Hugging Face text models. Importing this registers the task, metrics and datasets."""

import importlib
from typing import TYPE_CHECKING, Any

from hf_contrastive import registration
from hf_contrastive.errors import (
    Cancelled,
    InputError,
    MisleadingWarning,
    MissingRuleError,
    ServerError,
    TruncationWarning,
    UnsupportedModelError,
)
from hf_contrastive.monitoring import Monitor
from hf_contrastive.names import VERSION
from hf_contrastive.results.citations import Citations
from hf_contrastive.results.components import Components
from hf_contrastive.results.explanation import Continuation, Counterfactuals, Entities, Explanation

if TYPE_CHECKING:
    from hf_contrastive.annotation.page import annotate
    from hf_contrastive.backends.function import from_function
    from hf_contrastive.connecting import connect
    from hf_contrastive.corpus.run import explain_corpus
    from hf_contrastive.data.rationales import load_rationales
    from hf_contrastive.diagnosis.run import diagnose
    from hf_contrastive.explainer import Explainer
    from hf_contrastive.explainer.deletion import faithfulness
    from hf_contrastive.heads.registry import register_head
    from hf_contrastive.logs.run import cite_corpus
    from hf_contrastive.lrp.rulebook import register_rule
    from hf_contrastive.methods.registry import register_method
    from hf_contrastive.pipeline import AttributionPipeline
    from hf_contrastive.results.stored import load_citations, load_components, load_explanations
    from hf_contrastive.serving.app import create_app
    from hf_contrastive.studies.run import study
    from hf_contrastive.training.run import train

__version__ = VERSION
__all__ = [
    "AttributionPipeline",
    "Cancelled",
    "Citations",
    "Components",
    "Continuation",
    "Counterfactuals",
    "Entities",
    "Explainer",
    "Explanation",
    "InputError",
    "MisleadingWarning",
    "MissingRuleError",
    "Monitor",
    "ServerError",
    "TruncationWarning",
    "UnsupportedModelError",
    "annotate",
    "cite_corpus",
    "connect",
    "create_app",
    "diagnose",
    "explain_corpus",
    "faithfulness",
    "from_function",
    "load_citations",
    "load_components",
    "load_explanations",
    "load_rationales",
    "register_head",
    "register_method",
    "register_rule",
    "study",
    "train",
]

# These import large libraries, so they load on first use.
_LAZY = {
    "AttributionPipeline": "pipeline",
    "Explainer": "explainer",
    "annotate": "annotation.page",
    "cite_corpus": "logs.run",
    "connect": "connecting",
    "create_app": "serving.app",
    "diagnose": "diagnosis.run",
    "explain_corpus": "corpus.run",
    "faithfulness": "explainer.deletion",
    "from_function": "backends.function",
    "load_citations": "results.stored",
    "load_components": "results.stored",
    "load_explanations": "results.stored",
    "load_rationales": "data.rationales",
    "register_head": "heads.registry",
    "register_method": "methods.registry",
    "register_rule": "lrp.rulebook",
    "study": "studies.run",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name == "scoring":
        return importlib.import_module(f"{__name__}.scoring")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


registration.install()
