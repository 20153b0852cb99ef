"""What a training run shows while it works."""

import sys
from typing import Any

import transformers
from tqdm.auto import tqdm
from transformers import TrainerControl, TrainerState, TrainingArguments


class ProgressBar(transformers.TrainerCallback):
    """A bar over the steps, and a line for each epoch."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self.loss = float("nan")
        self.bar = tqdm(
            desc=f"learning rate {args.learning_rate:g}",
            total=state.max_steps,
            initial=state.global_step,
            unit=" steps",
            disable=not state.is_world_process_zero,
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.loss = kwargs["logs"].get("loss", self.loss)

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            score = kwargs["metrics"]["eval_micro_f1"]
            tqdm.write(f"Epoch {state.epoch:.0f}: loss {self.loss:.3f}, validation micro-F1 {score:.3f}", sys.stderr)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self.bar.close()
