"""The public interface of release 1, as plain data."""

import compatibility

# What the manual and the public docstrings cite, beside the top-level names, `scoring` and `errors`.
CITED = [
    "pipeline.AttributionPipeline",
    "options.Options",
    "corpus.table.Reading",
    "loading.Loading",
    "training.settings.Settings",
    "studies.settings.StudySettings",
]
METHODS = {
    "AttributionPipeline": [
        *("__call__", "continuation", "save_pretrained", "options", "label_names", "count_tokens"),
        *("preprocess", "explain_jobs", "postprocess", "judge"),
    ],
    "Explanation": ["against", "to_html", "_repr_html_"],
    "Continuation": ["to_html", "_repr_html_"],
}


def describe():
    return compatibility.describe(CITED, METHODS)
