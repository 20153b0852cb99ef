"""The base of our `evaluate` modules."""

from collections.abc import Callable
from inspect import signature
from typing import Any, ClassVar

import datasets
import evaluate

from hf_contrastive.errors import InputError
from hf_contrastive.hub.citation import PAPER
from hf_contrastive.options import check_choice
from hf_contrastive.scoring.agreement import CHOICES
from hf_contrastive.scoring.estimates import Summary
from hf_contrastive.scoring.values import Column, WordValues, check_masks, read_columns, with_none


class WordMetric(evaluate.Metric):
    """Wraps `function`, which takes one list of per-word values per text.

    Input is checked before it is stored, so a refused batch or option costs none of the examples added so far.
    """

    function: ClassVar[Callable[..., Summary]]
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

    def add(
        self, *, prediction: WordValues | None = None, reference: WordValues | None = None, **kwargs: WordValues
    ) -> None:
        """Add one text."""
        example: dict[str, Any] = {
            "predictions": prediction,
            "references": reference,
            **kwargs,
        }  # `combine` uses the plural
        self.add_batch(**{name: [values] for name, values in example.items()})

    def add_batch(self, *, predictions: Column | None = None, references: Column | None = None, **kwargs: Any) -> None:
        """Add several texts."""
        passed: dict[str, Any] = {"predictions": predictions, "references": references}
        read = read_columns(len(self), **{name: passed[name] for name in self.features})
        columns = dict(zip(self.features, read, strict=True))
        for name in self.masks:
            check_masks(columns[name], name, len(self))
        plain = {name: list(map(with_none, column)) for name, column in columns.items()}
        super().add_batch(**plain, **kwargs)

    def compute(
        self, *, predictions: Column | None = None, references: Column | None = None, **options: str | bool
    ) -> Summary | None:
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
        accepted = {name: value for name, value in options.items() if name in self._arguments}
        return super().compute(predictions=predictions, references=references, **accepted)

    def _compute(self, **arguments: Column | str | bool) -> Summary:
        return type(self).function(**arguments)
