"""One training run at one learning rate, which can be killed and resumed."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from accelerate import Accelerator
from transformers import TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_utils import PredictionOutput

from hf_contrastive.data.labelled import Rows
from hf_contrastive.errors import InputError
from hf_contrastive.runtime.distributed import on_main
from hf_contrastive.scoring.classification import ClassificationScores
from hf_contrastive.training.guidance import ExplanationLoss, Guidance
from hf_contrastive.training.progress import ProgressBar
from hf_contrastive.training.report import KeptEpoch, TrialResult
from hf_contrastive.training.settings import WARMUP
from hf_contrastive.training.tasks import Classification

SAVE_SECONDS = 300
# A multimodal config may not list the cache of its text model, whose name depends on the version of transformers.
NOT_PREDICTIONS = ["cache", "past_key_values"]


class _PatientAtZero(transformers.EarlyStoppingCallback):
    """A multi-label model scores 0 until a sigmoid passes a half, however much it is learning."""

    def check_metric_value(
        self,
        args: transformers.TrainingArguments,
        state: transformers.TrainerState,
        control: transformers.TrainerControl,
        metric_value: float,
    ) -> None:
        if metric_value or state.best_metric:
            super().check_metric_value(args, state, control, metric_value)


class _SaveNowAndThen(transformers.TrainerCallback):
    """An epoch can take hours, so it is not the only time to save."""

    def __init__(self, accelerator: Accelerator) -> None:
        self.accelerator, self.last = accelerator, time.monotonic()

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        due = on_main(self.accelerator, lambda: time.monotonic() - self.last > SAVE_SECONDS)
        # At an epoch's end the Trainer evaluates and then saves. A save before that would resume past the evaluation.
        control.should_save |= due and not float(state.epoch).is_integer()

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.last = time.monotonic()


def fit(
    task: Classification,
    splits: Mapping[str, Rows],
    guidance: Guidance,
    rate: float,
    folder: Path,
    resume: Path | None,
    accelerator: Accelerator,
) -> TrialResult:
    """Leave `task.model` at its best epoch, or with guidance its last, and return its scores."""
    settings = task.settings
    if settings.batch_size % accelerator.num_processes:
        raise InputError(f"Choose a batch size that {accelerator.num_processes} processes can share equally.")
    model_splits = {**splits, "train": guidance.without_words(splits["train"])} if guidance.words else splits
    encoded = {split: task.examples(rows) for split, rows in model_splits.items()}
    is_guided = guidance.words or guidance.annotated
    explanation_loss = ExplanationLoss(guidance, task, splits["train"]) if is_guided else None
    for number, example in enumerate(encoded["train"].rows if explanation_loss else ()):
        example["row_number"] = number

    def scores(output: transformers.EvalPrediction | PredictionOutput) -> ClassificationScores:
        return task.scores(np.asarray(output.predictions), np.asarray(output.label_ids))

    stopping = _PatientAtZero if isinstance(splits["train"][0]["label"], tuple) else transformers.EarlyStoppingCallback
    trainer = task.trainer(
        args=task.arguments_class(
            output_dir=str(folder),
            learning_rate=rate,
            num_train_epochs=settings.epochs,
            per_device_train_batch_size=settings.batch_size // accelerator.num_processes,
            per_device_eval_batch_size=settings.batch_size // accelerator.num_processes,
            optim=task.optimizer,
            warmup_steps=WARMUP,
            train_sampling_strategy="group_by_length",
            eval_strategy="epoch",
            save_strategy="epoch",
            logging_strategy="epoch",
            save_total_limit=2,
            load_best_model_at_end=True,
            metric_for_best_model="micro_f1",
            restore_callback_states_from_checkpoint=True,
            remove_unused_columns=False,
            seed=settings.seed,
            use_cpu=accelerator.device.type == "cpu",
            dataloader_pin_memory=accelerator.device.type == "cuda",
            label_names=["labels"],
            logging_nan_inf_filter=False,
            report_to="none",
        ),
        auxiliary_loss=explanation_loss and explanation_loss.at_step,
        train_dataset=encoded["train"],
        eval_dataset=encoded["validation"],
        compute_metrics=lambda output: {"micro_f1": scores(output)["micro_f1"]},
        preprocess_logits_for_metrics=lambda x, _: task.predicted(x[0] if isinstance(x, tuple) else x),
        callbacks=[stopping(settings.patience), _SaveNowAndThen(accelerator), ProgressBar()],
    )
    trainer.train(resume_from_checkpoint=str(resume) if resume else None, ignore_keys_for_eval=NOT_PREDICTIONS)
    history = [entry["eval_micro_f1"] for entry in trainer.state.log_history if "eval_micro_f1" in entry]
    evaluation_split = "test" if "test" in splits else "validation"
    kept: KeptEpoch = {"kept_epoch": len(history)} if explanation_loss else {}
    return {
        "learning_rate": rate,
        "validation_micro_f1_by_epoch": history,
        **kept,
        "processes": accelerator.num_processes,
        "split": evaluation_split,
        **scores(trainer.predict(encoded[evaluation_split], ignore_keys=NOT_PREDICTIONS)),
        "truncated": {name: split.truncated for name, split in encoded.items()},
    }
