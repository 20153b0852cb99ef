"""`hf_contrastive.diagnose`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from tqdm.auto import tqdm

from hf_contrastive.data.labelled import Rows
from hf_contrastive.data.sources import DataSource
from hf_contrastive.diagnosis import analyses
from hf_contrastive.diagnosis.cue_file import CUES, write_cues
from hf_contrastive.diagnosis.cues import Cue, Cues
from hf_contrastive.diagnosis.data import read_data
from hf_contrastive.diagnosis.findings import findings
from hf_contrastive.diagnosis.outcomes import Outcomes, against_gold
from hf_contrastive.diagnosis.records import ChangeRecord, CueRanking, CueRecord, DiagnosisResults
from hf_contrastive.diagnosis.report import CHANGES_SHOWN, Evidence, report
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.diagnosis.trials import SHORTCUT, Places, Trials, places_of, verdict
from hf_contrastive.display.layout import plain
from hf_contrastive.display.phrasing import counted
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.folder import FolderLayout, ResultsFolder
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.evaluation.records import matching
from hf_contrastive.evaluation.run import Evaluation, method_without_gradients
from hf_contrastive.explainer.naming import ModelSources
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.phrases import Phrase

LAYOUT = FolderLayout("a diagnosis", cache="answers", other_outputs=(CUES,), results_key="findings")
_UNRANKED: CueRanking = {"blame": None, "errors": None, "correct": None}


def diagnose(
    models: ModelSources, dataset: DataSource, output: str | os.PathLike[str], **options: Any
) -> DiagnosisResults:
    """Find what one or more models get wrong and which words mislead them, and write a report.

    The same call resumes an interrupted run. Under `accelerate launch` or torchrun, every process makes it.

    Args:
        models: a Hub name, a folder, a pipeline or any other explainer; a list of those; or a dict of them by the name
            to show. The others are compared with the first. If one has no gradients, as with `from_function`, its own
            method is the default for all.
        dataset: texts with labels: a dataset's name, a file, a folder of splits, or a dataset in memory.
        output: the folder for `report.html`, `results.json`, `cues.txt` and the cache.
        **options: the fields of `diagnosis.settings.DiagnosisSettings`, `corpus.table.Reading` and `loading.Loading`,
            and the pipeline's options that hold for a whole dataset, such as `pooling`, `samples` and `seed`.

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
    if "method" not in options and (method := method_without_gradients(models)):
        options["method"] = method
    evaluation = Evaluation(models, dataset, output, options, DiagnosisSettings, LAYOUT)
    settings = evaluation.settings
    data = read_data(dataset, evaluation.reading, settings)

    def model(name: str) -> CachedModel:
        return evaluation.cached_model(
            name, data.labels, settings.labels, method=settings.method, views=["contrastive"]
        )

    everyone = [Outcomes(model(name), settings.method, data.rows) for name in evaluation.models]
    left_out = [*data.left_out, *_leave_out_failures(everyone, data.rows)]
    evidence = {outcomes.name: Evidence(Cues(outcomes)) for outcomes in everyone}
    tested, rankings = _top_cues([x.cues for x in evidence.values()], settings.cues)
    places = places_of(tested, everyone[0])
    changes = [record for other in everyone[1:] for record in analyses.changes(everyone[0], other)]
    cues: list[CueRecord] = []
    for outcomes in everyone:
        name, cached_model = outcomes.name, model(outcomes.name)
        trials = Trials(cached_model, outcomes, settings.test_texts)
        title = " ".join(plain(f"{name}: cues").split())
        for number, cue in enumerate(tqdm(tested, title, disable=not evaluation.accelerator.is_main_process)):
            measures, fixed_texts = trials.of(cue, places[cue.phrase])
            record: CueRecord = {
                "model": name,
                "cue": number,
                "word": cue.word,
                "label": cue.label,
                **rankings.get((name, cue.phrase, cue.label), _UNRANKED),
                "verdict": verdict(measures, fixed_texts),
                **measures,
            }
            cues.append(record)
        evidence[name].errors_with_cue = [_errors_with(cue, places[cue.phrase], outcomes) for cue in tested]
        evidence[name].changed = _explain_changes(cached_model, settings.method, changes, data.rows)
        del cached_model, trials  # before the next model loads
    recorded = {key: getattr(settings, key) for key in ("method", "group_column", "cues", "test_texts", "limit")}
    results: DiagnosisResults = {
        **evaluation.header(data.labels, [outcomes.model_record for outcomes in everyone], recorded),
        "left_out": left_out,
        "cues": cues,
        "changes": changes,
        "accuracy": [],
        "confusions": [],
        "errors": [],
        "group_cues": [],
        "comparison": [],
        "findings": [],
    }
    return evaluation.finish(lambda: _analyse_and_write(evaluation.folder, results, evidence))


def _leave_out_failures(everyone: Sequence[Outcomes], rows: Rows) -> list[str]:
    """A text that one model cannot read is left out for all. Returns a sentence on those, if there are any."""
    failures = {text: reason for outcomes in everyone for text, reason in outcomes.failures.items()}
    listed = " ".join(f"{rows[text]['row']}: {reason}" for text, reason in sorted(failures.items())[:10])
    if len(failures) == len(rows):
        raise InputError(f"No text could be explained. {listed}")
    for outcomes in everyone:
        outcomes.leave_out(failures)
    if not failures:
        return []
    message = f"Left out: {counted(len(failures), 'text')} that could not be explained. {listed}"
    warnings.warn(message, stacklevel=3)
    return [message]


def _top_cues(by_model: Sequence[Cues], count: int) -> tuple[list[Cue], dict[tuple[str, Phrase, str], CueRanking]]:
    """Those of all models, the most suspect first, and the ranking of each for the models that it is a cue of."""
    ranked = [(cues.outcomes.name, *pair) for cues in by_model for pair in cues.ranked(count)]
    first: dict[tuple[Phrase, str], Cue] = {}
    for _, cue, _ in sorted(ranked, key=lambda entry: -(entry[2]["blame"] or 0)):
        first.setdefault((cue.phrase, cue.label), cue)
    return list(first.values()), {(name, cue.phrase, cue.label): ranking for name, cue, ranking in ranked}


def _errors_with(cue: Cue, places: Places, outcomes: Outcomes) -> Places:
    """The errors that contain the cue and end in its label, the most confident first."""
    return {
        text: places[text] for text in outcomes.errors if text in places and outcomes.predictions[text] == cue.label
    }


def _explain_changes(
    model: CachedModel, method: str, changes: Sequence[ChangeRecord], rows: Rows
) -> dict[tuple[int, str], Explanation]:
    """For the fixed and broken texts that are shown: why the wrong label rather than the gold one? By those two."""
    involved = (record for record in changes if model.name in (record["model"], record["baseline"]))
    kinds = groupby(involved, key=itemgetter("model", "change"))
    shown = [record for _, records in kinds for record in islice(records, CHANGES_SHOWN)]
    errors = list(dict.fromkeys((x["index"], x["error"]) for x in shown if x["error"] in model.dataset_labels.values()))
    return {errors[index]: explanation for index, explanation in against_gold(model, method, rows, errors).read()}


def _analyse_and_write(folder: ResultsFolder, results: DiagnosisResults, evidence: Mapping[str, Evidence]) -> None:
    """Add the records that need no model, and write all files."""
    everyone = [x.cues.outcomes for x in evidence.values()]
    for outcomes in everyone:
        model_evidence = evidence[outcomes.name]
        shortcuts = matching(results["cues"], model=outcomes.name, verdict=SHORTCUT)
        misled = {text for record in shortcuts for text in model_evidence.errors_with_cue[record["cue"]]}
        results["accuracy"] += analyses.accuracy(outcomes)
        results["confusions"] += analyses.confusions(outcomes)
        results["errors"] += analyses.errors(model_evidence.cues, everyone, misled)
        results["group_cues"] += analyses.group_cues(model_evidence.cues)
    for outcomes in everyone[1:]:
        results["comparison"] += analyses.comparison(everyone[0], outcomes)
    results["findings"] = findings(results)
    page = report(results, evidence)
    write_cues(folder, results["cues"])
    folder.write(results, page)
