"""The base of our `evaluate` modules."""

from collections.abc import Callable
from inspect import signature
from typing import Any, ClassVar

import datasets
import evaluate
import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.hub.citation import PAPER
from hf_contrastive.options import check_choice
from hf_contrastive.scoring.agreement import CHOICES
from hf_contrastive.scoring.values import check_masks, read_columns


class WordMetric(evaluate.Metric):
    """Wraps `function`, which takes one list of per-word values per text.

    Input is checked before it is stored, so a refused batch or option costs none of the examples added so far.
    """

    function: ClassVar[Callable[..., dict[str, Any]]]
    masks: ClassVar[tuple[str, ...]] = ()  # the columns that hold only 0 and 1

    @property
    def _arguments(self) -> list[str]:
        return list(signature(type(self).function).parameters)

    def _info(self) -> evaluate.MetricInfo:
        columns = [name for name in ("predictions", "references") if name in self._arguments]
        return evaluate.MetricInfo(
            description=type(self).__doc__,
            citation=PAPER,
            inputs_description=type(self).function.__doc__,
            features=datasets.Features(dict.fromkeys(columns, datasets.List(datasets.Value("float64")))),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one text."""
        example = {"predictions": prediction, "references": reference, **kwargs}  # `combine` uses the plural
        self.add_batch(**{name: [values] for name, values in example.items()})

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add several texts."""
        given = {"predictions": predictions, "references": references}
        read = read_columns(len(self), **{name: given[name] for name in self.features})
        columns = dict(zip(self.features, read, strict=True))
        for name in self.masks:
            check_masks(columns[name], name, len(self))
        plain = {name: [np.where(np.isnan(x), None, x).tolist() for x in own] for name, own in columns.items()}  # type: ignore[call-overload]
        super().add_batch(**plain, **kwargs)

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> dict[str, Any] | None:
        """Score the texts given here and those added before."""
        for name, value in options.items():
            check_choice("option", name, [*CHOICES, "per_example"])
            if name in CHOICES:
                check_choice(name, value, CHOICES[name])
        if predictions is None and references is None and self.writer is None:
            if self.num_process == 1:
                raise InputError("There are no examples to score. Pass `predictions`, or call `add` first.")
            self.add_batch(predictions=[], references=[])  # the other processes wait for this one
        # `evaluate.combine` hands every option to every module.
        own = {name: value for name, value in options.items() if name in self._arguments}
        return super().compute(predictions=predictions, references=references, **own)

    def _compute(self, **arguments: Any) -> dict[str, Any]:
        return type(self).function(**arguments)
