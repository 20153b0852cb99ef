"""Reading a torch model's output: which labels to contrast, and the numbers to explain."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Generic

from torch import Tensor

from hf_contrastive.errors import InputError
from hf_contrastive.heads.logits import BatchItem
from hf_contrastive.inputs.prepared import Contrast
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.head import Q
from hf_contrastive.result_types import Caution
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.spans import Span


class OutputReader(ABC, Generic[Q]):
    """The model reads an input's `trials`, if it has any, and `choose` fixes target and foil.

    The model then reads the input's rows, and `sides` takes from that `output` the numbers to explain.
    """

    def trials(self, question: Q) -> Sequence[Row]:
        """Rows that only rank the labels. With none, `choose` gets the outputs of the rows that are explained."""
        return ()

    def summary(self, question: Q, index: int, output: Tensor) -> Any:
        """What is kept of a trial's output."""
        return output.clone()

    @abstractmethod
    def choose(self, question: Q, outputs: Sequence[Any]) -> Contrast:
        """The prediction, and the target and foil: those that the user named, or else the model's best."""

    def output(self, batch: Batch) -> Tensor:
        """Run the model. The first dimension is that of the rows."""
        return batch.logits()

    @abstractmethod
    def sides(self, asked: Sequence[BatchItem[Q]], output: Tensor) -> Tensor:
        """[inputs, sides]: any differentiable function of the output, with zeros where an input has fewer."""

    def values(self, asked: Sequence[BatchItem[Q]], output: Tensor) -> Tensor | None:
        """What methods that delete text measure, if it is not the sides."""
        return None

    def token_values(self, question: Q, outputs: Sequence[Tensor]) -> Sequence[float]:
        """See `ForwardResult`."""
        return ()

    def probabilities(
        self, question: Q, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Any]
    ) -> Sequence[float | None]:
        """One per side, from the sides, the outputs of the rows, and the summaries of the trials."""
        return [None] * len(logits)

    def cautions(self, question: Q, outputs: Sequence[Tensor], trials: Sequence[Any]) -> list[Caution]:
        """What the outputs show that would make the explanation misleading."""
        return []

    def likeliest_tokens(self, output: Tensor, count: int) -> list[tuple[int, str, float]]:
        """See `Backend`. `output` is that of the input's one row."""
        return []

    def batch_key(self, row: Row) -> Hashable:
        """Rows with different keys never share a batch."""
        return None

    def entities(self, question: Q, outputs: Sequence[Tensor]) -> list[Span]:
        raise InputError("This model finds no entities. Use a token classifier, or call the pipeline.")
