"""What to call several models, and a model's names for a dataset's labels."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from hf_contrastive.errors import InputError
from hf_contrastive.explainer.calls import Explainer
from hf_contrastive.names import DEFAULT_MODEL
from hf_contrastive.text.words import folded

ModelSource: TypeAlias = str | os.PathLike[str] | Explainer | None
ModelSources: TypeAlias = ModelSource | Sequence[ModelSource] | Mapping[str, ModelSource]


def named_models(model: ModelSources) -> Mapping[str, ModelSource]:
    """The last part of a path is name enough, unless two share it."""
    if isinstance(model, Mapping) and model:
        return model
    listed = [model] if isinstance(model, str) or not isinstance(model, (Sequence, Mapping)) else list(model)
    paths = [str(x.backend.name or "model" if isinstance(x, Explainer) else x or DEFAULT_MODEL) for x in listed]
    for names in ([Path(path).name or path for path in paths], paths):
        if names and len(set(names)) == len(names):
            return dict(zip(names, listed, strict=True))
    raise InputError("Pass one or more models with different names. In Python, pass a dict to name them.")


def label_names(
    name: str, explain: Explainer, labels: Sequence[str], model_labels: Sequence[str] | None, may_lack: bool = False
) -> tuple[Mapping[str, str], dict[str, list[str]]]:
    """The model's name for each label, and the options that it needs to choose among them.

    `model_labels` has those names in order, or for a single label, any candidates among which it is. With `may_lack`, a
    label that the model does not have is left out, as long as two remain.
    """
    is_single = len(labels) == 1 and folded(labels[0]) in map(folded, model_labels or ())
    if model_labels and len(model_labels) != len(labels) and not is_single:
        raise InputError(f"--labels needs one name for each of {list(labels)}, in that order.")
    plain = explain.options()
    candidates = explain.head({}, plain).candidates(model_labels or labels, bool(model_labels), plain)
    if candidates and len(candidates) < 2:
        raise InputError(f"{name} needs labels to choose among. Pass --labels with {labels[0]!r} and its rivals.")
    options = {"labels": candidates} if candidates else {}
    resolved = explain.options(**options)
    theirs = explain.label_names(resolved) or []
    known = {folded(label): label for label in theirs} | explain.head({}, resolved).aliases(theirs)
    wanted = dict(zip(labels, labels if is_single else model_labels or labels, strict=True))
    names = {label: known[folded(spelled)] for label, spelled in wanted.items() if folded(spelled) in known}
    if len(names) < len(labels) and not (may_lack and not model_labels and len(names) > 1):
        lacking = next(spelled for label, spelled in wanted.items() if label not in names)
        raise InputError(
            f"{name} has the labels {theirs}, and none is {lacking!r}. If only the names differ, pass --labels with "
            f"the model's names for {list(labels)}, in that order. If it has no such class, remove those rows."
        )
    return names, options
