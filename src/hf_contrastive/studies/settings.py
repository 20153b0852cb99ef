"""What a study is given. Importing this is quick, so the command line can show the defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice, checked_options, known_methods, method_properties

if TYPE_CHECKING:
    from hf_contrastive.data.sources import DataSource


@dataclass(frozen=True)
class StudySettings:
    """The options of `study`, beside those for reading data, for loading a model and of the pipeline.

    The defaults are the paper's.

    Attributes:
        methods: the attribution methods to compare.
        limit: how many test texts to draw at random. Annotated texts are never capped.
        faithfulness_texts: on how many test texts faithfulness is measured. Each costs some 30 forward passes a method.
        labels: the model's names for the dataset's labels, in their order.
        template: the pipeline's option.
        pooling: the pipeline's option, with the paper's default.
        max_length: the pipeline's option, with the paper's default.
        batch_size: the pipeline's option.
        stop_words: a file with a word per line, or a list. They are left out of the agreement among annotators.
        gender_lexicon: a file or list with the columns `word` and `gender`.
        samples: the pipeline's option.
        label: that of every text, for data that has none.
        scores: by a name of your choice, a file of another tool's scores, which count as one more method.
        without_annotators: the names of annotators whose marks are left out.
    """

    methods: Sequence[str] = ("lrp", "gradient_x_input", "gradient_norm")
    limit: int | None = None
    faithfulness_texts: int = 50
    labels: Sequence[str] | None = None
    template: str | None = None
    pooling: str = "max"
    max_length: int = 128
    batch_size: int | None = None
    stop_words: "DataSource | None" = None
    gender_lexicon: "DataSource | None" = None
    samples: int | None = None
    label: str | None = None
    scores: "Mapping[str, DataSource] | None" = None
    without_annotators: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.methods, str) or not self.methods or len(set(self.methods)) < len(self.methods):
            raise InputError(f"methods must be a list of different methods, not {self.methods!r}.")
        for method in self.methods:
            check_choice("method", method, known_methods)
        if self.limit is not None and (not isinstance(self.limit, int) or self.limit < 1):
            raise InputError(f"limit must be a whole number of 1 or more, not {self.limit!r}.")
        if not isinstance(self.faithfulness_texts, int) or self.faithfulness_texts < 0:
            raise InputError(
                f"faithfulness_texts must be a whole number of 0 or more, not {self.faithfulness_texts!r}."
            )
        for name in self.scores or ():
            if not isinstance(self.scores, Mapping) or not str(name).strip() or name in (*self.methods, "random"):
                raise InputError(f"scores takes a name for each file, other than a method's, and not {name!r:.60}.")
        if isinstance(self.without_annotators, str):
            raise InputError(f"without_annotators must be a list of names, not {self.without_annotators!r}.")
        checked_options({"labels": self.labels})

    @property
    def shown_method(self) -> str:
        """The one for heat maps and mistakes: the first whose scores have a sign."""
        return next((method for method in self.methods if method_properties(method).signed), self.methods[0])
