"""The order of the training rows, kept in checkpoints so that a resumed epoch reads the rows that were still to come.

The Trainer skips as many batches as were done, but of an order that it draws anew.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_pt_utils import LengthGroupedSampler

from hf_contrastive.storage import read_json, write_json

ORDER = "row_order.json"


class ResumableSampler(LengthGroupedSampler):
    """Draws what `LengthGroupedSampler` draws in the main process, and remembers it."""

    def __init__(self, batch_size: int, lengths: list[int], device: torch.device) -> None:
        super().__init__(batch_size, lengths=lengths)
        self.device = device
        self.order: list[int] = []  # of the epoch under way
        self.resumed_order: list[int] | None = None

    def __iter__(self) -> Iterator[int]:
        drawn = torch.tensor(list(super().__iter__()), device=self.device)
        # On CPUs, dropout draws from the same source, so each process would come to another order.
        drawn = broadcast(drawn)
        self.order = self.resumed_order or drawn.tolist()
        self.resumed_order = None
        return iter(self.order)

    def save(self, checkpoint: Path) -> None:
        checkpoint.mkdir(parents=True, exist_ok=True)
        write_json(checkpoint / ORDER, self.order)


class RestoreOrder(TrainerCallback):
    """Sets the sampler to where a resumed run had left it."""

    def __init__(self, sampler: ResumableSampler, load_rng_state: Callable[[str], None]) -> None:
        self.sampler, self.load_rng_state = sampler, load_rng_state

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        steps_per_epoch = math.ceil(state.max_steps / args.num_train_epochs)
        epochs_done, steps_done = divmod(state.global_step, steps_per_epoch)
        if not steps_done:
            return
        self.sampler.resumed_order = read_json(Path(str(args.output_dir), f"checkpoint-{state.global_step}", ORDER))
        if self.sampler.resumed_order or not epochs_done:
            return
        # Releases 1 and 2 saved no order. It follows from the random state at the end of the epoch before.
        epoch_start = Path(str(args.output_dir), f"checkpoint-{state.global_step - steps_done}")
        if epoch_start.is_dir():
            self.load_rng_state(str(epoch_start))
        else:
            warnings.warn(
                f"This checkpoint does not hold the order of epoch {epochs_done + 1}, so the rest of that epoch "
                "repeats some rows and misses others. For exactly the weights of an unbroken run, train in a new "
                "folder.",
                stacklevel=2,
            )
