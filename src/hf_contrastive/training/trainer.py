"""transformers' `Trainer`, made to fail loudly, and to resume with every weight and the order of the rows."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from hf_contrastive.errors import InputError
from hf_contrastive.private_api.transformers import rng_state_loader, use_one_gpu
from hf_contrastive.training.order import RestoreOrder, ResumableSampler
from hf_contrastive.training.saves import writing_errors
from hf_contrastive.training.source import first_non_finite, read_model

NUMBER = "row_number"  # in the training split; a batch has it if there is a further loss
FurtherLoss = Callable[[Sequence[int], int, int, int], Tensor | float]  # of rows, the step, the rank and the processes


class DivergedError(InputError):
    """The loss or the weights are no longer numbers."""


class CarefulTrainer(transformers.Trainer):
    model: Any

    def __init__(self, model: Any, args: Any, further_loss: FurtherLoss | None = None, **arguments: Any) -> None:
        self.further_loss = further_loss
        use_one_gpu(args)
        super().__init__(model, args, **arguments)
        for printer in (transformers.PrinterCallback, transformers.ProgressCallback):
            self.remove_callback(printer)
        lengths = [len(example["input_ids"]) for example in arguments["train_dataset"]]
        self.sampler = ResumableSampler(args.train_batch_size, lengths, self.accelerator.device)
        self.add_callback(RestoreOrder(self.sampler, rng_state_loader(self)))

    def _get_train_sampler(self, *args: Any, **kwargs: Any) -> ResumableSampler:
        return self.sampler

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        numbers = inputs.pop(NUMBER, None)
        loss: Any = super().compute_loss(model, inputs, *args, **kwargs)
        if numbers is None or self.further_loss is None:
            return loss
        step, accelerator = self.state.global_step, self.accelerator
        return loss + self.further_loss(numbers.tolist(), step, accelerator.process_index, accelerator.num_processes)

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        loss = super().training_step(*args, **kwargs)
        self._check("The loss", self.accelerator.reduce(loss).item())  # summed, so that all processes stop together
        return loss

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        metrics = super().evaluate(*args, **kwargs)
        self._check("The validation loss", metrics["eval_loss"])
        return metrics

    def _check(self, what: str, value: float) -> None:
        if not math.isfinite(value):
            step, rate = self.state.global_step, self.args.learning_rate
            raise DivergedError(f"{what} became {value} near step {step}, at learning rate {rate:g}.")

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        if broken := first_non_finite(self.model):
            self._check(broken, math.nan)
        with writing_errors(Path(str(self.args.output_dir))):
            if self.args.should_save:  # first, so that a whole checkpoint always has it
                self.sampler.save(Path(str(self.args.output_dir), f"checkpoint-{self.state.global_step}"))
            super()._save_checkpoint(*args, **kwargs)

    def _load_best_model(self) -> None:
        """With a further loss the last epoch stays: validation cannot see what it teaches, and rewards a shortcut."""
        if self.further_loss is None:
            # By its step, as the path that the Trainer noted is wrong once the folder has moved.
            self._load_from_checkpoint(f"{self.args.output_dir}/checkpoint-{self.state.best_global_step}")

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        """The Trainer matches names, and skips each tensor that transformers renames or fuses on loading."""
        self.accelerator.wait_for_everyone()
        with torch.random.fork_rng(devices=[]):  # the orders of the rows are drawn from this state
            saved, _ = read_model(type(self.model), resume_from_checkpoint, config=self.model.config)
        self.model.load_state_dict(saved.state_dict())
