"""What a diagnosis is given. Importing this is quick, so the command line can show the defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from hf_contrastive.errors import InputError
from hf_contrastive.options import checked_count, checked_options, method_properties

Template: TypeAlias = str | Sequence[Mapping[str, str]]
EXAMINED = 50


@dataclass(frozen=True)
class DiagnosisSettings:
    """The options of `diagnose`, beside those for reading data, for loading a model and of the pipeline.

    Attributes:
        group_column: a column by whose values accuracy and cues are given, such as gender.
        cues: how many of each model's cues are tested.
        test_texts: the most texts that one test of a cue or of a prompt runs on.
        limit: how many texts to draw at random. By default, all.
        labels: the model's names for the dataset's labels, in their order.
        method: any whose scores have a sign.
        template: a prompt that holds `{text}`, as a string or as a chat's messages. Those of a list are compared.
        max_length: the pipeline's option.
        batch_size: the pipeline's option.
        examined: how many of each model's errors get a check and a smallest edit. By default 50, if the model clearly
            beats guessing.
        editor: the masked language model that proposes words for those edits. By default, words are only deleted.
        multi_label: a cell such as "billing; delivery" holds several labels. Lists of labels need no option.
        label_columns: the columns of multi-label data that has one of 0 and 1 for each label.
    """

    group_column: str | None = None
    cues: int = 10
    test_texts: int = 200
    limit: int | None = None
    labels: Sequence[str] | None = None
    method: str = "lrp"
    template: Template | Sequence[Template] | None = None
    max_length: int | None = None
    batch_size: int | None = None
    examined: int | None = None
    editor: str | None = None
    multi_label: bool = False
    label_columns: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in ("cues", "test_texts", "limit"):
            value = getattr(self, name)
            if not (isinstance(value, int) and value > 0) and (name, value) != ("limit", None):
                raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
        if self.examined is not None:
            checked_count("examined", self.examined, least=0)
        checked_options({"method": self.method, "labels": self.labels, "editor": self.editor})
        if not method_properties(self.method).signed:
            raise InputError(
                f"The scores of {self.method} have no sign, so they cannot say which way a word pushes. Use a signed "
                "method, such as lrp or erasure."
            )
