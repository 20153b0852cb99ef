"""`hf_contrastive.train`: a grid of learning rates, and the folder that results."""

import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hf_contrastive.corpus.labelled import read_labelled
from hf_contrastive.corpus.sources import name_of
from hf_contrastive.corpus.table import Reading
from hf_contrastive.errors import InputError
from hf_contrastive.loading import checkpoint_identity, loading_errors
from hf_contrastive.options import split_options
from hf_contrastive.storage import differences, digest, read_json, write_json
from hf_contrastive.team import join_team, on_main
from hf_contrastive.training.data import texts_to_leave_out, training_splits
from hf_contrastive.training.fitting import fit
from hf_contrastive.training.settings import SHORT_NAMES, Settings
from hf_contrastive.training.tasks import Classification, task_class

FORMAT_VERSION = 1
REPORT, WORK = "training.json", "unfinished"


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
    name, folder, accelerator = SHORT_NAMES.get(str(model), str(model)), Path(output), join_team()
    with accelerator.main_process_first():
        data = read_labelled(dataset, how)
        splits, left_out = training_splits(data, settings.seed, texts_to_leave_out(dataset, how, leave_out))
    loading = {"revision": settings.revision, "trust_remote_code": trust_remote_code}
    with loading_errors(name):
        kind, identity = task_class(name, loading), checkpoint_identity(name, settings.revision)
    content = ([split, r["text"], r.get("text_pair"), r["label"]] for split in sorted(splits) for r in splits[split])
    record = {"model": name, "checkpoint": identity, "data": digest(content), "settings": settings.recorded()}
    if on_main(accelerator, partial(_prepare, folder, record, overwrite)):
        return read_json(folder / REPORT)

    trials = {rate: folder / WORK / f"rate-{rate}" for rate in settings.learning_rate or kind.rates}
    for rate, own in trials.items():
        if not on_main(accelerator, (own / REPORT).is_file):
            with loading_errors(name):
                task = kind(name, data.labels, settings, loading)
            result = fit(task, splits, rate, own / "checkpoints", accelerator)
            on_main(accelerator, partial(_keep, task, result, own))
    rows = {**{split: len(own) for split, own in splits.items()}, "left_out": left_out}
    summary = {"format_version": FORMAT_VERSION, "run": record, "dataset": name_of(dataset), "rows": rows}
    on_main(accelerator, partial(_finish, folder, list(trials.values()), summary))
    return read_json(folder / REPORT)


def _prepare(folder: Path, record: dict[str, Any], overwrite: bool) -> bool:
    """Whether this very run has already finished."""
    started, finished = read_json(folder / WORK / "run.json"), read_json(folder / REPORT)
    earlier = started or (finished and finished["run"])
    if not earlier and folder.exists() and any(path.name != WORK for path in folder.iterdir()):
        raise InputError(f"{folder} holds files that no training run wrote. Choose a new or empty folder.")
    if Path(record["model"]).resolve() == folder.resolve():
        raise InputError(f"{folder} is the model to start from, and would be lost. Choose another output folder.")
    changed = differences(earlier, record) if earlier else []
    if changed and not overwrite:
        raise InputError(
            f"{folder} holds {'an unfinished' if started else 'a'} run with another {', '.join(changed)}. "
            "Choose another folder, or pass --overwrite (overwrite=True) to start anew."
        )
    if finished and not started and not overwrite:
        return True
    if changed or not started:
        shutil.rmtree(folder / WORK, ignore_errors=True)
        (folder / WORK).mkdir(parents=True)
        write_json(folder / WORK / "run.json", record)
    return False


def _keep(task: Classification, result: dict[str, Any], own: Path) -> None:
    task.model.save_pretrained(own / "model")
    task.tokenizer.save_pretrained(own / "model")
    write_json(own / REPORT, result)
    shutil.rmtree(own / "checkpoints")


def _finish(folder: Path, trials: Sequence[Path], summary: dict[str, Any]) -> None:
    """Can be repeated after a kill at any point: files move one by one, and the record of the run goes last."""
    results = {own: read_json(own / REPORT) for own in trials}
    best = max(trials, key=lambda own: max(results[own]["validation_micro_f1_by_epoch"]))
    for file in (best / "model").iterdir():
        file.replace(folder / file.name)
    grid = [{key: r[key] for key in ("learning_rate", "validation_micro_f1_by_epoch")} for r in results.values()]
    write_json(folder / REPORT, {**summary, **results[best], "grid": grid})
    (folder / WORK / "run.json").unlink()
    shutil.rmtree(folder / WORK)
