"""What a training run is given. Importing this is quick, so the command line can show the defaults."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import check_choice, checked_options
from hf_contrastive.storage import recorded

# The nine models of the paper's Table 2.
SHORT_NAMES = {
    "roberta-s": "nreimers/MiniLMv2-L6-H768-distilled-from-RoBERTa-Large",
    "roberta-m": "FacebookAI/roberta-base",
    "roberta-l": "FacebookAI/roberta-large",
    "gpt2-s": "distilbert/distilgpt2",
    "gpt2-m": "openai-community/gpt2",
    "gpt2-l": "openai-community/gpt2-medium",
    "t5-s": "google/t5-v1_1-small",
    "t5-m": "google/t5-v1_1-base",
    "t5-l": "google/t5-v1_1-large",
}
# The paper gives no grid. These are tried when the user gives none either.
ADAMW_RATES = (1e-5, 3e-5, 5e-5)
ADAFACTOR_RATES = (1e-4, 3e-4, 1e-3)
RATIONALE_KINDS = {  # the settings in which people were asked
    "plain": ("non-contrastive",),
    "contrastive": ("contrastive",),
    "both": ("non-contrastive", "contrastive"),
}
WARMUP = 0.05  # the share of steps before the linear decay
_IN_FORMAT_1 = ("learning_rate", "epochs", "batch_size", "patience", "max_length", "template", "seed", "revision")


@dataclass(frozen=True)
class Settings:
    """How `train` trains."""

    learning_rate: tuple[float, ...] = ()
    epochs: int = 30
    batch_size: int = 32  # over all processes
    patience: int = 5
    max_length: int = 128
    template: str | None = None
    seed: int = 42
    revision: str | None = None
    ignore_weight: float = 3.0  # of the loss on the words to ignore
    rationale_weight: float = 2.0
    rationale_kind: str = "both"
    fold: str | None = None  # "1/4" holds out the first quarter of the annotated texts
    multi_label: bool = False  # cells such as "billing; delivery" hold several labels
    label_columns: Sequence[str] | None = None  # of multi-label data that has a column of 0 and 1 for each label

    def __post_init__(self) -> None:
        checked_options({"template": self.template})
        for name in ("epochs", "batch_size", "patience", "max_length"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
        if not all(isinstance(rate, (int, float)) and 0 < rate <= 1 for rate in self.learning_rate):
            raise InputError(f"A learning rate lies above 0 and at most 1, such as 3e-5. Got {self.learning_rate}.")

        for name in ("ignore_weight", "rationale_weight"):
            if not isinstance(value := getattr(self, name), (int, float)) or not 0 < value < math.inf:
                raise InputError(f"{name} must be a number above 0, not {value!r}.")
        check_choice("rationale_kind", self.rationale_kind, RATIONALE_KINDS)
        if self.fold is not None and not 1 <= self.fold_and_folds[0] <= self.fold_and_folds[1] >= 2:
            raise InputError(f'A fold is written like "1/4", for the first of four. It cannot be {self.fold!r}.')

    @property
    def fold_and_folds(self) -> tuple[int, int]:
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", str(self.fold))
        return (int(match[1]), int(match[2])) if match else (0, 0)

    def recorded(self, in_use: Iterable[str] = ()) -> dict[str, JsonValue]:
        """Later settings are left out while at their defaults, unless they are `in_use`."""
        return recorded(self, always={*_IN_FORMAT_1, *in_use})
