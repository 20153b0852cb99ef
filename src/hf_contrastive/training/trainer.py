"""transformers' `Trainer`, made to fail loudly, and to resume with every weight and the order of the rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import torch
import transformers
from torch import Tensor, nn
from torch.utils.data import Dataset
from transformers.utils import ModelOutput

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.private_api.transformers import rng_state_loader, use_one_gpu
from hf_contrastive.training.order import RestoreOrder, ResumableSampler
from hf_contrastive.training.saves import writing_errors
from hf_contrastive.training.source import first_non_finite, read_model

AuxiliaryLoss = Callable[[Sequence[int], int, int, int], Tensor | float]  # of rows, step, rank and number of processes


class EncodedRow(TypedDict):
    input_ids: tuple[int, ...]
    token_type_ids: NotRequired[tuple[int, ...]]
    label: int | list[float]  # a class's number, or a 0 or 1 for each
    row_number: NotRequired[int]  # in the training split, if there is an auxiliary loss


@dataclass(frozen=True)
class EncodedSplit(Dataset[EncodedRow]):
    rows: list[EncodedRow]
    truncated: int  # how many of them were cut

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> EncodedRow:
        return self.rows[index]


class DivergedError(InputError):
    """The loss or the weights are no longer numbers."""


class ResumableTrainer(transformers.Trainer):
    model: transformers.PreTrainedModel

    def __init__(
        self,
        model: transformers.PreTrainedModel,
        args: transformers.TrainingArguments,
        auxiliary_loss: AuxiliaryLoss | None = None,
        **arguments: Any,
    ) -> None:
        self.auxiliary_loss = auxiliary_loss
        use_one_gpu(args)
        super().__init__(model, args, **arguments)
        for printer in (transformers.PrinterCallback, transformers.ProgressCallback):
            self.remove_callback(printer)
        lengths = [len(example["input_ids"]) for example in arguments["train_dataset"].rows]
        self.sampler = ResumableSampler(args.train_batch_size, lengths, self.accelerator.device)
        self.add_callback(RestoreOrder(self.sampler, rng_state_loader(self)))

    def _get_train_sampler(self, train_dataset: Dataset[EncodedRow] | None = None) -> ResumableSampler:
        return self.sampler

    def compute_loss(
        self,
        model: nn.Module,
        inputs: dict[str, Tensor],
        return_outputs: bool = False,
        num_items_in_batch: Tensor | int | None = None,
    ) -> Tensor | tuple[Tensor, ModelOutput]:
        numbers = inputs.pop("row_number", None)
        loss = super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        if numbers is None or self.auxiliary_loss is None:
            return loss
        assert isinstance(loss, Tensor)  # only evaluation asks for the outputs too, and its rows have no numbers
        step, accelerator = self.state.global_step, self.accelerator
        return loss + self.auxiliary_loss(numbers.tolist(), step, accelerator.process_index, accelerator.num_processes)

    def training_step(
        self, model: nn.Module, inputs: dict[str, Tensor], num_items_in_batch: Tensor | int | None = None
    ) -> Tensor:
        loss = super().training_step(model, inputs, num_items_in_batch)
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

    def _save_checkpoint(self, model: nn.Module, trial: dict[str, JsonValue] | None) -> None:
        if broken := first_non_finite(self.model):
            self._check(broken, math.nan)
        with writing_errors(Path(str(self.args.output_dir))):
            if self.args.should_save:  # first, so that a whole checkpoint always has it
                self.sampler.save(Path(str(self.args.output_dir), f"checkpoint-{self.state.global_step}"))
            super()._save_checkpoint(model, trial)

    def _load_best_model(self) -> None:
        """With an auxiliary loss the last epoch stays: validation is blind to that loss, and rewards a shortcut."""
        if self.auxiliary_loss is None:
            # By its step, as the path that the Trainer noted is wrong once the folder has moved.
            self._load_from_checkpoint(f"{self.args.output_dir}/checkpoint-{self.state.best_global_step}")

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        """The Trainer matches names, and skips each tensor that transformers renames or fuses on loading."""
        self.accelerator.wait_for_everyone()
        with torch.random.fork_rng(devices=[]):  # the orders of the rows are drawn from this state
            saved, _ = read_model(type(self.model), resume_from_checkpoint, config=self.model.config)
        self.model.load_state_dict(saved.state_dict())
