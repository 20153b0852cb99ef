"""What a training run is given. Importing this is quick, so the command line can show the defaults."""

from dataclasses import dataclass
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.options import checked_options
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
WARMUP = 0.05  # the share of steps before the linear decay
_IN_FORMAT_1 = ("learning_rate", "epochs", "batch_size", "patience", "max_length", "template", "seed", "revision")


@dataclass(frozen=True)
class Settings:
    learning_rate: tuple[float, ...] = ()
    epochs: int = 30
    batch_size: int = 32  # over all processes
    patience: int = 5
    max_length: int = 128
    template: str | None = None
    seed: int = 42
    revision: str | None = None

    def __post_init__(self) -> None:
        checked_options({"template": self.template})
        for name in ("epochs", "batch_size", "patience", "max_length"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
        if not all(isinstance(rate, (int, float)) and 0 < rate <= 1 for rate in self.learning_rate):
            raise InputError(f"A learning rate lies above 0 and at most 1, such as 3e-5. Got {self.learning_rate}.")

    def recorded(self) -> dict[str, Any]:
        return recorded(self, always=_IN_FORMAT_1)
