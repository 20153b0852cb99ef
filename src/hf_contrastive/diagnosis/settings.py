"""What a diagnosis is given. Importing this is quick, so the command line can show the defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.options import checked_options, method_properties


@dataclass(frozen=True)
class DiagnosisSettings:
    group_column: str | None = None
    cues: int = 10  # how many of each model's are put to the test
    test_texts: int = 200  # the most that one test of a cue runs on
    limit: int | None = None  # of texts
    labels: Sequence[str] | None = None  # the model's names for the dataset's labels, in their order
    method: str = "lrp"
    template: str | None = None
    max_length: int | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        for name in ("cues", "test_texts", "limit"):
            value = getattr(self, name)
            if not (isinstance(value, int) and value > 0) and (name, value) != ("limit", None):
                raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
        checked_options({**self.options, "labels": self.labels})
        if not method_properties(self.method).signed:
            raise InputError(
                f"The scores of {self.method} have no sign, so they cannot say which way a word pushes. Use a signed "
                "method, such as lrp or erasure."
            )

    @property
    def options(self) -> dict[str, Any]:
        """The pipeline's."""
        given = {name: getattr(self, name) for name in ("method", "template", "max_length", "batch_size")}
        return {**given, "views": ("contrastive",)}
