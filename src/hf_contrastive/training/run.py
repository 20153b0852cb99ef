"""`hf_contrastive.train`: a grid of learning rates."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hf_contrastive.data.corrections import CorrectionFiles, Corrections, effect, warn_of_no_effect
from hf_contrastive.data.label_sets import LabelSets
from hf_contrastive.data.labelled import Labelled, Rows, read_labelled
from hf_contrastive.data.lexicons import read_ignored
from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.errors import InputError
from hf_contrastive.loading import loading_errors
from hf_contrastive.options import split_options
from hf_contrastive.pipeline import SAVED_OPTIONS
from hf_contrastive.runtime.distributed import get_accelerator, on_main
from hf_contrastive.storage import digest, read_json
from hf_contrastive.training.annotated import read_annotated, reading_for, without_fold
from hf_contrastive.training.data import text_key, texts_to_leave_out, training_splits, without_texts
from hf_contrastive.training.fitting import fit
from hf_contrastive.training.folder import OutputFolder
from hf_contrastive.training.guidance import Guidance
from hf_contrastive.training.report import DataSummary, RunRecord, RunSummary, TrainingReport
from hf_contrastive.training.saves import last_complete_checkpoint
from hf_contrastive.training.settings import SHORT_NAMES, Settings
from hf_contrastive.training.source import Pretrained
from hf_contrastive.training.tasks import task_class
from hf_contrastive.training.trainer import DivergedError

FORMAT_VERSION = 1
_NEEDS = {"ignore_words": {"ignore_weight"}, "rationales": {"rationale_weight", "rationale_kind", "fold"}}


def train(
    model: str | os.PathLike[str],
    dataset: DataSource,
    output: str | os.PathLike[str],
    *,
    learning_rate: float | Sequence[float] = (),
    leave_out: DataSource | None = None,
    ignore_words: DataSource | None = None,
    rationales: DataSource | None = None,
    corrections: CorrectionFiles | None = None,
    overwrite: bool = False,
    trust_remote_code: bool = False,
    **options: Any,
) -> TrainingReport:
    """Fine-tune a model on labelled texts, and if wanted guide it by its own explanations.

    A run that was killed resumes when it is called again, and one that has finished returns its report at once.

    Args:
        model: a Hub name, a folder, or one of the short names in `training.settings.SHORT_NAMES`.
        dataset: a dataset's name, a file, a folder of splits, or a dataset in memory.
        output: the folder for the model, its tokenizer and `training.json`.
        learning_rate: one, or several of which the best on validation is kept. By default three are tried.
        leave_out: a file or dataset whose texts must not be trained on.
        ignore_words: words and phrases that should get no relevance: a list, a file, or "gender".
        rationales: a file or dataset of human rationales that the model's explanations should follow.
        corrections: the `labels.csv` of a diagnosis, or several, with labels that you corrected and rows to drop.
        overwrite: start anew, also if `output` holds a finished run or one with other settings.
        trust_remote_code: allow the model's repository to run its own code.
        **options: the fields of `training.settings.Settings`, such as `epochs` and `batch_size`, and those of
            `data.table.Reading`, such as `text_column`.

    Returns:
        The content of `output/training.json`. It has the chosen `learning_rate`, the `grid` of all that were tried, and
        scores such as `micro_f1` on the `split` that it names: the test split, or without one the validation split.

    Raises:
        InputError: the data or a setting cannot be used, `output` holds another run, or every learning rate diverged.

    Example:
        >>> model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        >>> report = hf_contrastive.train(model, "reviews.csv", "trained", learning_rate=3e-5, epochs=1)
        >>> report["split"], report["learning_rate"]
        ('validation', 3e-05)
        >>> pipeline("contrastive-attribution", "trained")("A dull plot.")["words"]
        ['A', 'dull', 'plot', '.']
    """
    reading_options, training_options = split_options(options, Reading, Settings)
    rates = [learning_rate] if isinstance(learning_rate, (int, float)) else learning_rate
    settings = Settings(tuple(dict.fromkeys(rates)), **training_options)
    reading = Reading(**reading_options)
    name = SHORT_NAMES.get(str(model), str(model))
    accelerator = get_accelerator()
    for needed, value in {"ignore_words": ignore_words, "rationales": rationales}.items():
        if value is None and (idle := _NEEDS[needed] & training_options.keys()):
            raise InputError(f"{idle.pop()} has no effect without {needed}. Pass that too, or leave it out.")
    with accelerator.main_process_first():
        words = () if ignore_words is None else read_ignored(ignore_words, reading.encoding)
        data, correction_counts = _read(dataset, reading, settings, corrections)
        splits, guidance, data_summary = _divide(data, dataset, reading, settings, leave_out, rationales, words)
    data_summary["rows"] |= correction_counts
    if words:
        data_summary["rows"]["with_ignored_words"] = guidance.rows_with_words(splits["train"], ignore_words == "gender")
    source = Pretrained(name, settings.revision, trust_remote_code)
    content = ([split, r["text"], r.get("text_pair"), r["label"]] for split in sorted(splits) for r in splits[split])
    guidance_record = guidance.record()
    used = settings.recorded(setting for loss in guidance_record for setting in _NEEDS[loss])
    record: RunRecord = {
        "model": name,
        "checkpoint": source.identity,
        "data": digest(content),
        "settings": used,
        **guidance_record,
    }
    summary: RunSummary = {"format_version": FORMAT_VERSION, "run": record, **data_summary}
    task_type, folder = task_class(source.config, data.multi_label), OutputFolder(Path(output))
    try:
        if on_main(accelerator, partial(folder.open, record, overwrite)):
            return folder.report()
        rates = settings.learning_rate or task_type.rates
        for rate in rates:
            if not on_main(accelerator, partial(folder.has_trial, rate)):
                last = on_main(accelerator, partial(last_complete_checkpoint, folder.checkpoints(rate)))
                resume = folder.checkpoints(rate) / last if last else None
                order = _saved_label_order(resume) if resume else task_type.ordered(data.labels, source)
                with loading_errors(source.name):
                    task = task_type(source, order, settings)
                try:
                    result = fit(task, splits, guidance, rate, folder.checkpoints(rate), resume, accelerator)
                except DivergedError as error:
                    result = {"learning_rate": rate, "validation_micro_f1_by_epoch": [], "failure": str(error)}
                on_main(accelerator, partial(folder.keep, rate, result, task))
        on_main(accelerator, partial(folder.finish, rates, summary))
    finally:
        folder.release()
    if data.multi_label and not folder.report()["micro_f1"]:
        warnings.warn("The model gives no label rightly. Train it for more epochs, or at a higher rate.", stacklevel=2)
    return folder.report()


def _read(
    dataset: DataSource, reading: Reading, settings: Settings, files: CorrectionFiles | None
) -> tuple[Labelled, dict[str, int]]:
    """The data with any corrections, and how many rows those changed."""
    corrections = Corrections.read(files, reading.encoding)
    data = read_labelled(dataset, reading, label_sets=LabelSets(settings.multi_label, settings.label_columns))
    if not corrections.lines:
        return data, {}
    before = [row for rows in data.splits.values() for row in rows]
    corrections.check_fit(before, ["train"])
    splits = {split: corrections.applied(rows, data.labels) for split, rows in data.splits.items()}
    after = [row for rows in splits.values() for row in rows]
    if not any((counts := effect(before, after)).values()):
        warn_of_no_effect()
    return replace(data, splits={split: rows for split, rows in splits.items() if rows}), counts


def _divide(
    data: Labelled,
    dataset: DataSource,
    reading: Reading,
    settings: Settings,
    leave_out: DataSource | None,
    rationales: DataSource | None,
    words: Sequence[str],
) -> tuple[dict[str, Rows], Guidance, DataSummary]:
    """The splits, what is taught beside their labels, and what `training.json` says of it all."""
    unwanted = texts_to_leave_out(dataset, reading, leave_out)
    annotated: Rows = []
    held_rows: Rows = []
    if rationales is not None:
        if data.multi_label:
            raise InputError("A rationale is for a text's one label, and this data is multi-label. Leave them out.")
        annotated, held_rows = read_annotated(rationales, reading_for(rationales, dataset, reading), data, settings)
        if len(without_texts(annotated, texts_to_leave_out(None, reading, leave_out))) < len(annotated):
            raise InputError("Some annotated texts are among those to leave out. Remove them from one of the two.")
        data = without_fold(data, held_rows)
    splits, left_out = training_splits(data, settings.seed, unwanted, annotated)
    trained = set(map(text_key, splits["train"])) if annotated else set()
    annotated = [row for row in annotated if text_key(row) in trained]
    counts = {split: len(rows) for split, rows in splits.items()} | {"left_out": left_out}
    data_summary: DataSummary = {"dataset": name_of(dataset), "rows": counts}
    if rationales is not None:
        held_out = list(dict.fromkeys(row["text"] for row in held_rows))
        data_summary["rationales"] = {"name": name_of(rationales), "texts": len(annotated), "held_out": held_out}
    return splits, Guidance(words, annotated), data_summary


def _saved_label_order(checkpoint: Path) -> list[str]:
    """The order of the labels in a run that is under way."""
    return read_json(checkpoint / "config.json")[SAVED_OPTIONS]["labels"]
