"""`hf_contrastive.diagnose`."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from hf_contrastive.data.corrections import CorrectionFiles
from hf_contrastive.data.labelled import Rows
from hf_contrastive.data.sources import DataSource
from hf_contrastive.data.swaps import SwapSource, read_swaps
from hf_contrastive.diagnosis import analyses, files
from hf_contrastive.diagnosis.commands import Commands
from hf_contrastive.diagnosis.conclusions import conclude
from hf_contrastive.diagnosis.cues import Cue, Cues
from hf_contrastive.diagnosis.data import DiagnosisData, read_data, splits_for
from hf_contrastive.diagnosis.evidence import Evidence, changed_texts, examined_errors
from hf_contrastive.diagnosis.findings import add_findings
from hf_contrastive.diagnosis.numbered_labels import check_numbered_labels
from hf_contrastive.diagnosis.outcomes import MultiLabelOutcomes, Outcomes
from hf_contrastive.diagnosis.prompt_text import MOST_PARTS, PromptText, read_prompts
from hf_contrastive.diagnosis.prompts import PromptTrials, label_bias, with_prompt
from hf_contrastive.diagnosis.records import CueRanking, DiagnosisResults, empty_results
from hf_contrastive.diagnosis.report import report
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.diagnosis.summary import summary
from hf_contrastive.diagnosis.swaps import SwapTrial
from hf_contrastive.diagnosis.trials import Trials, mistakes_with, places_of, verdict
from hf_contrastive.display.layout import plain
from hf_contrastive.display.phrasing import counted
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.folder import FolderLayout
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.evaluation.run import Evaluation, method_without_gradients
from hf_contrastive.explainer.naming import ModelSources
from hf_contrastive.text.phrases import Phrase
from hf_contrastive.text.swapping import Swap

LAYOUT = FolderLayout("a diagnosis", cache="answers", other_outputs=(files.CUES,), results_key="findings")
_UNRANKED: CueRanking = {"blame": None, "errors": None, "correct": None}

Rankings = Mapping[tuple[str, Phrase, str], CueRanking]  # by model, phrase and label


class _Subject(NamedTuple):
    """What the results call a model: one of the user's, with one of their prompts."""

    name: str
    model: str
    prompt: PromptText | None


def diagnose(
    models: ModelSources,
    dataset: DataSource,
    output: str | os.PathLike[str],
    *,
    train: DataSource | None = None,
    swap: SwapSource | Sequence[SwapSource] | None = None,
    corrections: CorrectionFiles | None = None,
    **options: Any,
) -> DiagnosisResults:
    """Find what one or more models get wrong, look for the causes in words, data and prompt, and write a report.

    The same call resumes an interrupted run. Under `accelerate launch` or torchrun, every process makes it.

    Args:
        models: a Hub name, a folder, a pipeline or any other explainer; a list of those; or a dict of them by the name
            to show. The others are compared with the first. If one has no gradients, as with `from_function`, its own
            method is the default for all.
        dataset: texts with labels: a dataset's name, a file, a folder of splits, or a dataset in memory.
        output: the folder for `report.html`, `results.json`, the files to edit, and the cache.
        train: the data that the models were trained on, in any such form.
        swap: words to exchange in the texts: "gender", a file of pairs, a dict of pairs, or a list of those.
        corrections: the `labels.csv` of an earlier diagnosis as you edited it, or several.
        **options: the fields of `diagnosis.settings.DiagnosisSettings`, `corpus.table.Reading` and `loading.Loading`,
            and the pipeline's options that hold for a whole dataset, such as `pooling`, `samples` and `seed`.

    Returns:
        What `results.json` holds: up to five `findings` and a `summary` in words, and lists of flat records, such as
        `accuracy`, `errors`, `cues`, `training_rows` and `label_issues`.

    Raises:
        InputError: if a model lacks the data's labels, no text can be explained, or `output` holds other results.

    Example:
        >>> results = hf_contrastive.diagnose(pipeline("contrastive-attribution"), "reviews.csv", "diagnosis", cues=2)
        >>> results["labels"], results["accuracy"][0]["n"]
        (['NEGATIVE', 'POSITIVE'], 12)
    """
    template = options.pop("template", None)  # the pipeline's option is one string, which each subject gets itself
    prompts, passed = read_prompts(template), {**options, "swap": swap, "corrections": corrections}
    if "method" not in options and (method := method_without_gradients(models)):
        options["method"] = method
    evaluation = Evaluation(models, dataset, output, options, DiagnosisSettings, LAYOUT)
    settings, subjects = evaluation.settings, _subjects(list(evaluation.models), prompts)
    swaps = read_swaps(swap, evaluation.reading.encoding)
    data = read_data(dataset, train, corrections, evaluation.reading, settings)

    everyone: list[Outcomes] = []
    splits = None
    for subject in subjects:
        model = _model(evaluation, data, subject)
        splits = splits or splits_for(data, model)
        everyone.append((MultiLabelOutcomes if data.multi_label else Outcomes)(model, settings.method, data.rows))
        if len(everyone) == 1:
            check_numbered_labels(splits, model, everyone[0])
        del model  # before the next one loads
    assert splits is not None

    recorded = {key: getattr(settings, key) for key in ("method", "group_column", "cues", "test_texts", "limit")}
    recorded |= {} if template is None else {"template": template}
    results = empty_results(evaluation.header(data.labels, [x.model_record for x in everyone], recorded))
    results["left_out"] = [*data.left_out, *_leave_out_failures(everyone, data.rows)]
    results["changes"] = [record for other in everyone[1:] for record in analyses.changes(everyone[0], other)]
    evidence = {outcomes.name: Evidence(Cues(outcomes)) for outcomes in everyone}
    test_cues = _cue_tests([x.cues for x in evidence.values()], settings, evaluation.accelerator.is_main_process)
    for subject, outcomes in zip(subjects, everyone, strict=True):
        model, model_evidence = _model(evaluation, data, subject), evidence[subject.name]
        test_cues(model, model_evidence, results)
        results["left_out"] += _unjudged_labels(model) if data.multi_label else []
        _test_swaps(model, outcomes, swaps, results)
        if subject.prompt:
            _test_prompt(PromptTrials(model, outcomes, subject.prompt, settings.test_texts), results)
        model_evidence.changed = changed_texts(model, settings.method, outcomes, results["changes"])
        model_evidence.examined = examined_errors(model, outcomes, settings)
        del model

    results["prompt_parts"].sort(key=lambda record: -record["change"])

    def analyse_and_write() -> None:
        suggestions = conclude(results, evidence, splits)
        names = files.write_files(evaluation.folder, results, data, splits, suggestions, swaps)
        add_findings(results, everyone, splits, Commands(evaluation.models, dataset, train, prompts, passed, names))
        results["summary"] = summary(results, splits, data.corrected)
        evaluation.folder.write(results, report(results, evidence, splits, swaps, evaluation.folder.path, names))

    return evaluation.finish(analyse_and_write)


def _subjects(models: Sequence[str], prompts: Sequence[PromptText]) -> list[_Subject]:
    if len(prompts) < 2:
        return [_Subject(model, model, prompts[0] if prompts else None) for model in models]
    return [_Subject(f"{x} (template {n})", x, prompt) for x in models for n, prompt in enumerate(prompts, 1)]


def _model(evaluation: Evaluation[DiagnosisSettings], data: DiagnosisData, subject: _Subject) -> CachedModel:
    settings, prompt = evaluation.settings, subject.prompt
    names = settings.labels or (data.labels if prompt and prompt.opens_answer else None)
    model = evaluation.cached_model(subject.model, data.labels, names, method=settings.method, views=["contrastive"])
    model.name = subject.name
    return with_prompt(model, prompt) if prompt else model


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


def _unjudged_labels(model: CachedModel) -> list[str]:
    """Data that never has a label may not have been labelled for it."""
    if not (names := [name for name in model.classes if name not in model.model_labels.values()]):
        return []
    message = f"No test text has {names!r:.300}, so it is not judged whether {model.name} gives those labels wrongly."
    warnings.warn(message, stacklevel=3)
    return [message]


def _top_cues(by_model: Sequence[Cues], count: int) -> tuple[list[Cue], Rankings]:
    """Those of all models, the most suspect first, and the ranking of each for the models that it is a cue of."""
    ranked = [(cues.outcomes.name, *pair) for cues in by_model for pair in cues.ranked(count)]
    first: dict[tuple[Phrase, str], Cue] = {}
    for _, cue, _ in sorted(ranked, key=lambda entry: -(entry[2]["blame"] or 0)):
        first.setdefault((cue.phrase, cue.label), cue)
    return list(first.values()), {(name, cue.phrase, cue.label): ranking for name, cue, ranking in ranked}


def _cue_tests(
    by_model: Sequence[Cues], settings: DiagnosisSettings, shows_progress: bool
) -> Callable[[CachedModel, Evidence, DiagnosisResults], None]:
    """What tests the top cues of all models on one, and adds the outcome to its evidence and to the results."""
    tested, rankings = _top_cues(by_model, settings.cues)
    places = places_of(tested, by_model[0].outcomes)

    def test(model: CachedModel, evidence: Evidence, results: DiagnosisResults) -> None:
        trials = Trials(model, evidence.outcomes, settings.test_texts)
        title = " ".join(plain(f"{model.name}: cues").split())
        for number, cue in enumerate(tqdm(tested, title, disable=not shows_progress)):
            spans = places[cue.phrase]
            measures, fixed_texts = trials.of(cue, spans)
            evidence.errors_with_cue.append({x: spans[x.text] for x in mistakes_with(cue, spans, evidence.outcomes)})
            results["cues"].append(
                {
                    "model": model.name,
                    "cue": number,
                    "word": cue.word,
                    "label": cue.label,
                    **rankings.get((model.name, cue.phrase, cue.label), _UNRANKED),
                    "verdict": verdict(measures, fixed_texts),
                    **measures,
                }
            )

    return test


def _test_swaps(model: CachedModel, outcomes: Outcomes, swaps: Sequence[Swap], results: DiagnosisResults) -> None:
    for trial in (SwapTrial(swap, model, outcomes) for swap in swaps):
        results["swaps"] += trial.records()
        results["swap_examples"] += trial.examples()


def _test_prompt(trials: PromptTrials, results: DiagnosisResults) -> None:
    results["prompt_parts"] += trials.parts()
    results["label_bias"] += label_bias(trials.outcomes, trials.model)
    results["position_bias"] += trials.positions()
    if trials.prompt.parts() is None:
        note = (
            f"The prompt of {trials.model.name} has over {MOST_PARTS} messages, so none was tested by leaving it out."
        )
        warnings.warn(note, stacklevel=3)
        results["left_out"].append(note)
