"""`hf_contrastive.diagnose`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from hf_contrastive.data.labelled import texts_of
from hf_contrastive.data.sources import name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis import analyses
from hf_contrastive.diagnosis.cues import Cue, Cues
from hf_contrastive.diagnosis.data import Data, read_data
from hf_contrastive.diagnosis.findings import findings, having
from hf_contrastive.diagnosis.folder import RESULTS, STORE, check_folder, write_results
from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.rates import Record
from hf_contrastive.diagnosis.report import CHANGES_SHOWN, Evidence, report
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.diagnosis.subject import Subject
from hf_contrastive.diagnosis.trials import SHORTCUT, Places, Trials, places_of
from hf_contrastive.display.layout import plain
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.naming import named_models
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.names import VERSION
from hf_contrastive.options import split_options
from hf_contrastive.runtime.distributed import get_accelerator, on_main
from hf_contrastive.storage import read_json
from hf_contrastive.text.phrases import Phrase

FORMAT_VERSION = 1


def diagnose(models: Any, dataset: Any, output: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Find what one or more models get wrong and which words mislead them, and write a report.

    The same call resumes an interrupted run. Under `accelerate launch` or torchrun, every process makes it.

    Args:
        models: a Hub name, a folder or a pipeline; a list of those; or a dict of them by the name to show. The others
            are compared with the first.
        dataset: texts with labels: a dataset's name, a file, a folder of splits, or a dataset in memory.
        output: the folder for `report.html`, `results.json`, `cues.txt` and the cache.
        **options: the fields of `diagnosis.settings.DiagnosisSettings`, `corpus.table.Reading` and `loading.Loading`.

    Returns:
        What `results.json` holds: the `findings` in words, and lists of flat records, such as `accuracy`,
        `confusions`, `errors` and `cues`.

    Raises:
        InputError: if a model lacks the data's labels, no text can be explained, or `output` holds other results.

    Example:
        >>> results = hf_contrastive.diagnose(pipeline("contrastive-attribution"), "reviews.csv", "diagnosis", cues=2)
        >>> results["labels"], results["accuracy"][0]["n"]
        (['NEGATIVE', 'POSITIVE'], 12)
    """
    given, reading, loading = split_options(options, DiagnosisSettings, Reading, Loading)
    settings, folder, accelerator = (
        DiagnosisSettings(**given),
        Path(output),
        get_accelerator(cpu=loading.get("device") == "cpu"),
    )
    check_folder(folder)
    named, data = named_models(models), read_data(dataset, Reading(**reading), settings)
    loaded: dict[str, Subject] = {}

    def subject(name: str) -> Subject:
        """One model is in memory at a time."""
        if name not in loaded:
            loaded.clear()
            explain = as_pipeline(named[name], Loading(**loading))
            loaded[name] = Subject(name, explain, data.labels, settings, folder / STORE, accelerator)
        return loaded[name]

    everyone = [Outcomes(name, subject(name), data.rows) for name in named]
    left_out = [*data.left_out, *_without_failures(everyone, data)]
    evidence = {outcomes.name: Evidence(Cues(outcomes)) for outcomes in everyone}
    tested, figures = _top_cues([found.cues for found in evidence.values()], settings.cues)
    places = places_of(tested, everyone[0])
    changes = [record for other in everyone[1:] for record in analyses.changes(everyone[0], other)]
    cues, about = [], []
    for outcomes in everyone:
        name = outcomes.name
        trials = Trials(subject(name), outcomes, settings.test_texts)
        title = " ".join(plain(f"{name}: cues").split())
        for number, cue in enumerate(tqdm(tested, title, disable=not accelerator.is_main_process)):
            keys = {"model": name, "cue": number, "word": cue.word, "label": cue.label}
            ranked = figures.get((name, cue.phrase, cue.label), dict.fromkeys(("blame", "errors", "correct")))
            cues.append(keys | ranked | trials.of(cue, places[cue.phrase]))
        evidence[name].changed = _heat_maps(subject(name), name, changes, data)
        about.append({"name": name, "revision": subject(name).explain.revision, "truncated": outcomes.truncated})
    results = {
        "format_version": FORMAT_VERSION,
        "hf_contrastive_version": VERSION,
        "dataset": name_of(dataset),
        "labels": data.labels,
        "models": about,
        "settings": {key: getattr(settings, key) for key in ("method", "group_column", "cues", "test_texts", "limit")},
        "left_out": left_out,
        "cues": cues,
        "changes": changes,
    }
    on_main(accelerator, lambda: _write(folder, results, evidence, tested, places))
    return read_json(folder / RESULTS)


def _without_failures(everyone: Sequence[Outcomes], data: Data) -> list[str]:
    """A text that one model cannot read is left out for all. Returns a sentence on those, if there are any."""
    failures = {text: reason for outcomes in everyone for text, reason in outcomes.failures.items()}
    listed = " ".join(f"{data.rows[text]['row']}: {reason}" for text, reason in sorted(failures.items())[:10])
    if len(failures) == len(data.rows):
        raise InputError(f"No text could be explained. {listed}")
    for outcomes in everyone:
        outcomes.leave_out(failures)
    if not failures:
        return []
    message = f"{len(failures):,} texts could not be explained, and are left out. {listed}"
    warnings.warn(message, stacklevel=3)
    return [message]


def _top_cues(found: Sequence[Cues], count: int) -> tuple[list[Cue], dict[tuple[str, Phrase, str], Record]]:
    """Those of all models, the most suspect first, and the figures of each where it is among a model's own."""
    ranked = [(cues.outcomes.name, *pair) for cues in found for pair in cues.ranked(count)]
    first: dict[tuple[Phrase, str], Cue] = {}
    for _, cue, _ in sorted(ranked, key=lambda entry: -entry[2]["blame"]):
        first.setdefault((cue.phrase, cue.label), cue)
    return list(first.values()), {(name, cue.phrase, cue.label): figures for name, cue, figures in ranked}


def _heat_maps(subject: Subject, name: str, changes: Sequence[Record], data: Data) -> dict[tuple[int, str], Any]:
    """For the fixed and broken texts that are shown: why the wrong label rather than the gold one? By those two."""
    own = (record for record in changes if name in (record["model"], record["baseline"]))
    kinds = groupby(own, key=itemgetter("model", "change"))
    shown = [record for _, records in kinds for record in islice(records, CHANGES_SHOWN)]
    asked = list(dict.fromkeys((x["index"], x["error"]) for x in shown if x["error"] in subject.spelled))
    questions = [(texts_of(data.rows[text]), wrong, data.rows[text]["label"]) for text, wrong in asked]
    return {asked[number]: found for number, found in subject.explained(questions).read()} if asked else {}


def _write(
    folder: Path,
    results: dict[str, Any],
    evidence: Mapping[str, Evidence],
    tested: Sequence[Cue],
    places: Mapping[Phrase, Places],
) -> None:
    everyone = [found.cues.outcomes for found in evidence.values()]
    results |= {key: [] for key in ("accuracy", "confusions", "errors", "group_cues", "comparison")}
    for name, found in evidence.items():
        outcomes = found.cues.outcomes
        errors = [(text, outcomes.predictions[text]) for text in outcomes.errors]
        for cue in tested:
            held = places[cue.phrase]
            found.holding.append({text: held[text] for text, label in errors if label == cue.label and text in held})
        shortcuts = having(results["cues"], model=name, verdict=SHORTCUT)
        misled = {text for record in shortcuts for text in found.holding[record["cue"]]}
        results["accuracy"] += analyses.accuracy(outcomes)
        results["confusions"] += analyses.confusions(outcomes)
        results["errors"] += analyses.errors(found.cues, everyone, misled)
        results["group_cues"] += analyses.group_cues(found.cues)
        results["comparison"] += analyses.comparison(everyone[0], outcomes) if outcomes is not everyone[0] else ()
    results["findings"] = findings(results)
    write_results(folder, results, report(results, evidence))
