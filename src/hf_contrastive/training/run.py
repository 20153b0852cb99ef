"""`hf_contrastive.train`: a grid of learning rates."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.sources import name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.loading import loading_errors
from hf_contrastive.options import split_options
from hf_contrastive.pipeline import SAVED_OPTIONS
from hf_contrastive.runtime.team import join_team, on_main
from hf_contrastive.storage import digest, read_json
from hf_contrastive.training.data import texts_to_leave_out, training_splits
from hf_contrastive.training.fitting import fit
from hf_contrastive.training.folder import OutputFolder
from hf_contrastive.training.saves import last_whole
from hf_contrastive.training.settings import SHORT_NAMES, Settings
from hf_contrastive.training.source import Source
from hf_contrastive.training.tasks import task_class
from hf_contrastive.training.trainer import DivergedError

FORMAT_VERSION = 1


def train(
    model: str | os.PathLike[str],
    dataset: Any,
    output: str | os.PathLike[str],
    *,
    learning_rate: float | Sequence[float] = (),
    leave_out: Any = None,
    overwrite: bool = False,
    trust_remote_code: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Fine-tune `model`, save it in `output`, and return the scores that `output/training.json` then holds.

    Args:
        model: a Hub name, a folder, or one of the short names in `training.settings.SHORT_NAMES`.
        dataset: a dataset's name, a file, a folder of splits, or a dataset in memory.
        learning_rate: one, or several of which the best on validation is kept.
        leave_out: a file or dataset whose texts must not be trained on.
        options: the fields of `training.settings.Settings` and of `corpus.table.Reading`.
    """
    reading, given = split_options(options, Reading, Settings)
    rates = [learning_rate] if isinstance(learning_rate, (int, float)) else learning_rate
    settings, how = Settings(tuple(dict.fromkeys(rates)), **given), Reading(**reading)
    name, accelerator = SHORT_NAMES.get(str(model), str(model)), join_team()
    with accelerator.main_process_first():
        data = read_labelled(dataset, how)
        splits, left_out = training_splits(data, settings.seed, texts_to_leave_out(dataset, how, leave_out))
    source = Source(name, settings.revision, trust_remote_code)
    content = ([split, r["text"], r.get("text_pair"), r["label"]] for split in sorted(splits) for r in splits[split])
    record = {"model": name, "checkpoint": source.identity, "data": digest(content), "settings": settings.recorded()}
    rows = {**{split: len(own) for split, own in splits.items()}, "left_out": left_out}
    summary = {"format_version": FORMAT_VERSION, "run": record, "dataset": name_of(dataset), "rows": rows}
    kind, folder = task_class(source.config), OutputFolder(Path(output))
    try:
        if on_main(accelerator, partial(folder.open, record, overwrite)):
            return folder.report()
        rates = settings.learning_rate or kind.rates
        for rate in rates:
            if not on_main(accelerator, partial(folder.has_trial, rate)):
                last = on_main(accelerator, partial(last_whole, folder.checkpoints(rate)))
                resume = folder.checkpoints(rate) / last if last else None
                labels = _begun_with(resume) if resume else kind.ordered(data.labels, source)
                with loading_errors(source.name):
                    task = kind(source, labels, settings)
                try:
                    result = fit(task, splits, rate, folder.checkpoints(rate), resume, accelerator)
                except DivergedError as error:
                    result = {"learning_rate": rate, "validation_micro_f1_by_epoch": [], "failure": str(error)}
                on_main(accelerator, partial(folder.keep, rate, result, task))
        on_main(accelerator, partial(folder.finish, rates, summary))
    finally:
        folder.release()
    return folder.report()


def _begun_with(checkpoint: Path) -> list[str]:
    """The order of the labels in a run that is under way."""
    return read_json(checkpoint / "config.json")[SAVED_OPTIONS]["labels"]
