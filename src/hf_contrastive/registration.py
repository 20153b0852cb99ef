"""Plugging into Hugging Face's libraries. Every use of their internals is here.

None of them has entry points for plugins, and importing them takes seconds, so each is hooked when, and if, it is
imported. `tests/test_registration.py` fails if an internal that is used here changes.
"""

import importlib
from typing import Any

import wrapt

TASK = "contrastive-attribution"
DEFAULT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DEFAULT_REVISION = "714eb0fa89d2f80546fda750413ed43d93601a13"


def install() -> None:
    # The module registers itself once it is whole, as it may be the very one that is importing transformers.
    wrapt.register_post_import_hook(
        lambda _: importlib.import_module("hf_contrastive.pipeline"), "transformers.pipelines"
    )


def register_pipeline(pipeline_class: Any) -> None:
    from transformers.pipelines import PIPELINE_REGISTRY

    # No model classes, so the checkpoint's own architecture decides. An Auto class could add a random head.
    default = {"model": (DEFAULT_MODEL, DEFAULT_REVISION)}
    PIPELINE_REGISTRY.register_pipeline(TASK, pipeline_class, pt_model=None, default=default, type="text")
    # With this mark, `save_pretrained` would copy our code into the folder, and loading would need trust_remote_code.
    del pipeline_class._registered_impl
