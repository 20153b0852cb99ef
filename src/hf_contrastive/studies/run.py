"""`hf_contrastive.study`."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hf_contrastive.data.lexicons import read_genders, read_stop_words
from hf_contrastive.data.sources import name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.naming import label_names, named_models
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.names import VERSION
from hf_contrastive.options import split_options
from hf_contrastive.runtime.distributed import get_accelerator, on_main
from hf_contrastive.storage import read_json
from hf_contrastive.studies import agreement, humans, models, wording
from hf_contrastive.studies.data import ANNOTATED, Data, read_data
from hf_contrastive.studies.explaining import Subject, ask
from hf_contrastive.studies.folder import REPORT, RESULTS, STORE, check_folder, write_files
from hf_contrastive.studies.outside import Outside
from hf_contrastive.studies.plots import plot
from hf_contrastive.studies.records import Record, has_estimate, having
from hf_contrastive.studies.report import COINCIDE, answer, remarks, report
from hf_contrastive.studies.sections import SECTIONS
from hf_contrastive.studies.settings import StudySettings
from hf_contrastive.studies.tables import csv_table, latex_table

FORMAT_VERSION = 1


def study(model: Any, dataset: Any, output: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Run the paper's analyses on one or more models, and write a report.

    Explanations are cached in `output`, so a second call computes only what is new. Under `accelerate launch` or
    torchrun, every process makes the same call.

    Args:
        model: a Hub name, a folder or a pipeline; a list of those; or a dict of them by the name to show.
        dataset: a dataset's name, a file, a folder of splits, or a dataset in memory.
        output: the folder for `report.html`, `results.json`, `figures/`, `tables/` and the cache.
        **options: the fields of `studies.settings.StudySettings`, `corpus.table.Reading` and `loading.Loading`.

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
    own, reading, loading = split_options(options, StudySettings, Reading, Loading)
    settings, folder, accelerator = (
        StudySettings(**own),
        Path(output),
        get_accelerator(cpu=loading.get("device") == "cpu"),
    )
    check_folder(folder)
    encoding = reading.get("encoding")
    stop_words = read_stop_words(settings.stop_words, encoding)
    genders = read_genders(settings.gender_lexicon, encoding)
    data = read_data(dataset, Reading(**reading), settings)
    outside = [Outside(name, source, encoding) for name, source in (settings.scores or {}).items()]
    named = named_models(model)
    if outside and len(named) > 1:
        raise InputError("Another tool's scores explain one model. Pass one --model with --scores.")
    subjects: list[Subject] = []
    about = []
    for name, given in named.items():
        explain = as_pipeline(given, Loading(**loading))
        if not subjects:  # the others are compared on the same texts
            data = data.with_labels(label_names(name, explain, data.labels, settings.labels, may_lack=True)[0], name)
        subjects.append(ask(name, explain, data, settings, folder / STORE, outside))
        cut = {
            e["text"]
            for own in subjects[-1].methods
            for found in (own.test, *own.annotated.values())
            for e in found
            if e["truncated"]
        }
        about.append({"name": name, "revision": explain.revision, "truncated": len(cut)})
        del explain  # before the next one loads
    results = {
        "format_version": FORMAT_VERSION,
        "hf_contrastive_version": VERSION,
        "dataset": name_of(dataset),
        "labels": data.labels,
        "models": about,
        "settings": {
            key: getattr(settings, key) for key in ("methods", "shown_method", "limit", "pooling", "max_length")
        },
    }
    analyses = partial(_analyses, data, subjects, stop_words, genders, as_in_paper=name_of(dataset) in ANNOTATED)
    on_main(accelerator, lambda: _write(folder, results | analyses(), data, subjects))
    return read_json(folder / RESULTS)


def _analyses(
    data: Data,
    subjects: Sequence[Subject],
    stop_words: Sequence[str] | None,
    genders: Mapping[str, str],
    as_in_paper: bool,
) -> dict[str, Any]:
    explained = [own for subject in subjects for own in subject.methods]

    def each(analysis: Any, items: Sequence[Any], *arguments: Any) -> list[Record]:
        return [record for item in items for record in analysis(data, item, *arguments)]

    needs = {key: section.needs for key, section in SECTIONS.items()}
    try:
        parts_of_speech = list(wording.parts_of_speech(data, explained))
    except wording.MissingTaggerError as error:
        parts_of_speech, needs["parts_of_speech"] = [], str(error)
    found = {
        "differences": each(agreement.differences, explained),
        "classification": each(models.classification, subjects),
        "human_agreement": list(humans.agreement(data, stop_words, as_in_paper)),
        "annotators": list(humans.annotators(data)),
        "human_rationales": list(humans.sizes(data, as_in_paper)),
        "agreement": each(agreement.pairings, [*explained, *subjects[0].outside]),
        "sources": each(agreement.sources, explained),
        "contrast": each(models.contrast, explained),
        "gender": each(wording.gendered, explained, genders),
        "parts_of_speech": parts_of_speech,
        "confusions": each(models.confusions, subjects),
    }
    found["methods"] = each(models.methods, subjects, found["agreement"])
    empty_rationales = list(humans.empty_rationales(data))
    verdict = answer(found["differences"], subjects, empty_rationales)
    left_out = [sentence for sentence in empty_rationales if sentence not in verdict]
    left_out += [f"“{section.title}” needs {needs[key]}." for key, section in SECTIONS.items() if not found[key]]
    left_out += _without_estimates(found)
    annotated = [row for rows in data.annotated.values() for row in rows]
    if annotated and not having(annotated, "contrastive"):
        left_out.append(
            "Comparing with contrastive human rationales needs `contrastive_rationales` and `foil` columns."
        )
    if annotated and not any("gaze" in row for row in annotated):
        left_out.append("Comparing with gaze needs a `gaze` column, with a number for each word.")
    return {
        "answer": verdict,
        "remarks": remarks(subjects),
        "left_out": [*data.left_out, *left_out],
        **found,
    }


def _without_estimates(analyses: Mapping[str, Sequence[Record]]) -> list[str]:
    """A sentence on the sections whose every kappa is undefined, if there are any."""
    keys = [key for key in SECTIONS if analyses[key] and not has_estimate(analyses[key])]
    titles = ", ".join(f"“{SECTIONS[key].title}”" for key in keys)
    cause = "Kappa is undefined where none of the words that count is marked, or all are"
    return [f"{cause}, so there is nothing to show for {titles}."] if keys else []


def _write(folder: Path, results: dict[str, Any], data: Data, subjects: Sequence[Subject]) -> None:
    sections = {key: own if len(subjects) > 1 else own.for_one_model() for key, own in SECTIONS.items()}
    plotted = [key for key, section in sections.items() if section.axis and has_estimate(results[key])]
    if results["answer"] == COINCIDE and "differences" in plotted:
        plotted.remove("differences")
    plots = {key: plot(sections[key], results[key]) for key in plotted}
    contents: dict[str, str | None] = {}
    for key, section in sections.items():
        contents[f"figures/{key}.svg"] = plots.get(key)
        contents[f"tables/{key}.csv"] = csv_table(results[key]) if results[key] else None
        contents[f"tables/{key}.tex"] = latex_table(section, results[key]) if has_estimate(results[key]) else None
    contents[REPORT] = report(results, plots, data, subjects)
    contents[RESULTS] = json.dumps(results, indent=2) + "\n"
    write_files(folder, contents)
