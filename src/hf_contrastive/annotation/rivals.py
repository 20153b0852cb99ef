"""Each text's foil, as the label that a model finds the likeliest after the text's own."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_contrastive.data.labelled import Rows
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.naming import ModelSource, label_names
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.options import Options, split_options


def rivals(rows: Rows, labels: Sequence[str], model: ModelSource, options: Mapping[str, Any]) -> list[str]:
    loading, call_options = split_options(options, Loading, Options)
    explain = as_pipeline(model, Loading(**loading))
    names, needed = label_names("The model", explain, labels, call_options.pop("labels", None))
    resolved = explain.options(**call_options, **needed)
    dataset_names = {name: label for label, name in names.items()}
    inputs = [{"text": row["text"], "text_pair": row.get("text_pair"), "target": names[row["label"]]} for row in rows]
    questions = []
    for row, job in zip(rows, explain.jobs(inputs, resolved), strict=True):
        if isinstance(job, InputError):
            raise InputError(f"{row['row']}: {job}")
        questions.append(job.question)
    contrasts = [answer.question.contrast for answer in explain.predict_logits(questions, resolved.batch_size)]
    if not all(contrast and len(contrast.names) > 1 for contrast in contrasts):
        raise InputError("The model has one label only, so it has no rival to offer. Add a `foil` column instead.")
    return [dataset_names.get(contrast.names[1], contrast.names[1].strip()) for contrast in contrasts if contrast]
