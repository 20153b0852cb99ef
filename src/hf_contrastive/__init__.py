"""Contrastive explanations for Hugging Face text models. Importing this registers the task, metrics and datasets."""

import importlib
from typing import TYPE_CHECKING, Any

from hf_contrastive import registration
from hf_contrastive.errors import InputError, MissingRuleError, TruncationWarning, UnsupportedModelError
from hf_contrastive.names import VERSION
from hf_contrastive.results.explanation import Continuation, Explanation

if TYPE_CHECKING:
    from hf_contrastive.corpus.run import explain_corpus
    from hf_contrastive.deletion import faithfulness
    from hf_contrastive.lrp.rulebook import register_rule
    from hf_contrastive.pipeline import AttributionPipeline
    from hf_contrastive.results.stored import load_explanations
    from hf_contrastive.studies.run import study
    from hf_contrastive.training.run import train

__version__ = VERSION
__all__ = [
    "AttributionPipeline",
    "Continuation",
    "Explanation",
    "InputError",
    "MissingRuleError",
    "TruncationWarning",
    "UnsupportedModelError",
    "explain_corpus",
    "faithfulness",
    "load_explanations",
    "register_rule",
    "study",
    "train",
]

# These import large libraries, so they load on first use.
_LAZY = {
    "AttributionPipeline": "pipeline",
    "explain_corpus": "corpus.run",
    "faithfulness": "deletion",
    "load_explanations": "results.stored",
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
