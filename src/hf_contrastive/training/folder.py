"""The folder that a training run works in, and that holds its model in the end."""

import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path

import filelock

from hf_contrastive.errors import InputError
from hf_contrastive.storage import differences, read_json, write_json
from hf_contrastive.training.report import GridEntry, RunRecord, RunSummary, TrainingReport, TrialResult
from hf_contrastive.training.saves import writing_errors
from hf_contrastive.training.tasks import Classification

REPORT = "training.json"
_OPTIONAL_FILES = ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"]
_OPTIONAL_FILES += ["generation_config.json", "chat_template.jinja", "tokenizer.json"]


class OutputFolder:
    """Only the main process changes it."""

    def __init__(self, path: Path) -> None:
        self.path, self.work = path, path / "unfinished"
        self.lock = filelock.FileLock(self.work / "lock", blocking=False)

    def report(self) -> TrainingReport:
        return read_json(self.path / REPORT)

    def checkpoints(self, rate: float) -> Path:
        return self._trial(rate) / "checkpoints"

    def has_trial(self, rate: float) -> bool:
        return (self._trial(rate) / REPORT).is_file()

    def _trial(self, rate: float) -> Path:
        return self.work / f"rate-{rate}"

    def open(self, record: RunRecord, overwrite: bool) -> bool:
        """Take the folder for this run, unless this very run has already finished. Returns whether it has."""
        if Path(record["model"]).resolve() == self.path.resolve():
            raise InputError(
                f"{self.path} is the model to start from, and would be lost. Choose another output folder."
            )
        started, finished = read_json(self.work / "run.json"), self.report()
        earlier = started or (finished and finished["run"])
        if not earlier and self.path.exists() and any(path != self.work for path in self.path.iterdir()):
            raise InputError(f"{self.path} holds files that no training run wrote. Choose a new or empty folder.")
        changed = differences(earlier, record) if earlier else []
        if started:
            self._acquire()  # a run that is going on is the first thing to tell of
        if changed and not overwrite and (not started or finished or self._has_saved_work()):
            raise InputError(
                f"{self.path} holds {'an unfinished' if started else 'a'} run with another {', '.join(changed)}. "
                "Choose another folder, or pass --overwrite (overwrite=True) to start anew."
            )
        if finished and not started and not overwrite:
            return True
        self._acquire()
        if changed or not started:
            for trial in self.work.glob("rate-*"):
                shutil.rmtree(trial)
            with writing_errors(self.path):
                write_json(self.work / "run.json", record)
        return False

    def _has_saved_work(self) -> bool:
        return any(path.is_file() for path in self.work.glob("rate-*/**/*"))

    def _acquire(self) -> None:
        if self.lock.is_locked:
            return
        with writing_errors(self.path):
            self.work.mkdir(parents=True, exist_ok=True)
        try:
            self.lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is training in {self.path}. Wait for it, or choose another folder."
            ) from None

    def keep(self, rate: float, result: TrialResult, task: Classification) -> None:
        """Note one learning rate's result, with its model unless it failed."""
        trial = self._trial(rate)
        with writing_errors(self.path):
            trial.mkdir(exist_ok=True)
            if "failure" not in result:
                task.model.save_pretrained(trial / "model")
                task.tokenizer.save_pretrained(trial / "model")
            write_json(trial / REPORT, result)
        shutil.rmtree(self.checkpoints(rate), ignore_errors=True)

    def finish(self, rates: Sequence[float], summary: RunSummary) -> None:
        """Can be repeated after a kill at any point: files move one by one, and the record of the run goes last."""
        results: dict[float, TrialResult] = {rate: read_json(self._trial(rate) / REPORT) for rate in rates}
        failures = " ".join(result["failure"] for result in results.values() if "failure" in result)
        converged = [rate for rate in rates if "failure" not in results[rate]]
        if not converged:
            self._remove_work()
            raise InputError(f"{failures} No model was saved. Pass a lower --learning-rate.")
        if failures:
            warnings.warn(f"{failures} The best of the other learning rates is kept.", stacklevel=2)
        best = max(converged, key=lambda rate: _validation_score(results[rate]))
        grid = [
            {key: x for key, x in result.items() if key in GridEntry.__annotations__} for result in results.values()
        ]
        with writing_errors(self.path):
            files = list((self._trial(best) / "model").iterdir())
            if files and self.report():
                self._remove_earlier_model()
            for file in files:
                file.replace(self.path / file.name)
            write_json(self.path / REPORT, {**summary, **results[best], "grid": grid})
        self._remove_work()

    def _remove_earlier_model(self) -> None:
        """transformers would load what the new model does not replace, such as a chat template, as part of it."""
        for file in [file for pattern in _OPTIONAL_FILES for file in self.path.glob(pattern)]:
            file.unlink()
        (self.path / REPORT).unlink()

    def _remove_work(self) -> None:
        (self.work / "run.json").unlink()
        shutil.rmtree(self.work, ignore_errors=True)

    def release(self) -> None:
        self.lock.release()


def _validation_score(result: TrialResult) -> float:
    by_epoch = result["validation_micro_f1_by_epoch"]
    return by_epoch[result["kept_epoch"] - 1] if "kept_epoch" in result else max(by_epoch)
