"""`hf_contrastive.study`."""

import os
from collections.abc import Sequence
from typing import Any

from hf_contrastive.data.lexicons import read_genders, read_stop_words
from hf_contrastive.data.sources import DataSource
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.folder import FolderLayout, ResultsFolder
from hf_contrastive.evaluation.run import Evaluation, method_without_gradients
from hf_contrastive.explainer.naming import ModelSources, label_names
from hf_contrastive.options import VIEWS
from hf_contrastive.studies.analyses import analyse
from hf_contrastive.studies.answer import COINCIDE
from hf_contrastive.studies.data import StudyData, read_data
from hf_contrastive.studies.explaining import StudiedModel, explain_all
from hf_contrastive.studies.external_scores import ExternalScores
from hf_contrastive.studies.plots import plot
from hf_contrastive.studies.records import StudyResults, has_estimate
from hf_contrastive.studies.report import report
from hf_contrastive.studies.sections import SECTIONS
from hf_contrastive.studies.settings import StudySettings
from hf_contrastive.studies.tables import csv_table, latex_table

LAYOUT = FolderLayout("a study", cache="explanations", other_outputs=("figures", "tables"), results_key="differences")
_RECORDED = ("methods", "shown_method", "limit", "pooling", "max_length")  # of the settings, in `results.json`


def study(model: ModelSources, dataset: DataSource, output: str | os.PathLike[str], **options: Any) -> StudyResults:
    """Run the paper's analyses on one or more models, and write a report.

    Explanations are cached in `output`, so a second call computes only what is new. Under `accelerate launch` or
    torchrun, every process makes the same call.

    Args:
        model: a Hub name, a folder, a pipeline or any other explainer; a list of those; or a dict of them by the name
            to show. If one has no gradients, as with `from_function`, its own method is the default for all.
        dataset: a dataset's name, a file, a folder of splits, or a dataset in memory.
        output: the folder for `report.html`, `results.json`, `figures/`, `tables/` and the cache.
        **options: the fields of `studies.settings.StudySettings`, `corpus.table.Reading` and `loading.Loading`, and
            the pipeline's options that hold for a whole dataset, such as `steps` and `seed`.

    Returns:
        What `results.json` holds: the `answer` to the paper's question in words, and a list of flat records for each
        analysis, such as `classification`, `agreement` and `methods`.

    Raises:
        InputError: if the model lacks the data's labels, a text cannot be explained, or `output` holds other results.

    Example:
        >>> explain = pipeline("contrastive-attribution")
        >>> results = hf_contrastive.study(explain, "reviews.csv", "study", methods=["lrp"], faithfulness_texts=2)
        >>> [(record["measure"], record["n"]) for record in results["classification"][:2]]
        [('micro-F1', 12), ('macro-F1', 12)]
    """
    if "method" in options:  # as the flag is spelled
        if "methods" in options:
            raise InputError("method and methods are one option. Pass one of them.")
        method = options.pop("method")
        options["methods"] = [method] if isinstance(method, str) else method
    if "methods" not in options and (method := method_without_gradients(model)):
        options["methods"] = [method]
    evaluation = Evaluation(model, dataset, output, options, StudySettings, LAYOUT)
    settings, encoding = evaluation.settings, evaluation.reading.encoding
    stop_words = read_stop_words(settings.stop_words, encoding)
    genders = read_genders(settings.gender_lexicon, encoding)
    data = read_data(dataset, evaluation.reading, settings)
    tools = [ExternalScores(name, source, encoding) for name, source in (settings.scores or {}).items()]
    if tools and len(evaluation.models) > 1:
        raise InputError("Another tool's scores explain one model. Pass one --model with --scores.")
    first = next(iter(evaluation.models))  # the others are compared on the texts whose labels it has
    labels, _ = label_names(first, evaluation.explainer(first), data.labels, settings.labels, may_lack=True)
    data = data.with_labels(labels, first)
    studied = [
        explain_all(evaluation.cached_model(name, data.labels, settings.labels, views=VIEWS), data, settings, tools)
        for name in evaluation.models
    ]
    recorded = {key: getattr(settings, key) for key in _RECORDED}
    header = evaluation.header(data.labels, [x.record for x in studied], recorded)
    return evaluation.finish(
        lambda: _write(evaluation.folder, analyse(header, data, studied, stop_words, genders), data, studied, settings)
    )


def _write(
    folder: ResultsFolder,
    results: StudyResults,
    data: StudyData,
    studied: Sequence[StudiedModel],
    settings: StudySettings,
) -> None:
    plots: dict[str, str] = {}
    files: dict[str, str | None] = {}
    for key, section in SECTIONS.items():
        records = results[key]
        section = section if len(studied) > 1 else section.for_one_model()
        is_moot = key == "differences" and results["answer"] == COINCIDE
        if section.axis and has_estimate(records) and not is_moot:
            plots[key] = plot(section, records)
        files[f"figures/{key}.svg"] = plots.get(key)
        files[f"tables/{key}.csv"] = csv_table(records) if records else None
        files[f"tables/{key}.tex"] = latex_table(section, records) if has_estimate(records) else None
    folder.write(results, report(results, plots, data, studied, settings), files)
