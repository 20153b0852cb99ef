"""The view "Data": which rows a visitor sees, and the labels and texts that they have changed."""

import io
import json
import uuid
from collections import Counter
from dataclasses import dataclass, field

from hf_contrastive.data.table import column_key
from hf_contrastive.display.spreadsheet import ORIGINAL_ROW, write_csv
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import check_choice
from hf_contrastive.serving import limits
from hf_contrastive.serving.rows import Dataset, Prediction, Row
from hf_contrastive.text.examples import Input

PAGE, SMALL = 10, 50  # rows
ALL, ERRORS, RIGHT, DIFFERENT, CHANGED = (
    "all rows",
    "errors",
    "right answers",
    "where the models differ",
    "labels I changed",
)
CONFIDENCES = {
    "any": (0.0, 1.0),
    "sure: over 90%": (0.9, 1.0),
    "fairly sure: 70% to 90%": (0.7, 0.9),
    "unsure: under 70%": (0.0, 0.7),
}
MOST_CLASSES = 12  # of the confusion matrix


@dataclass(frozen=True)
class Filters:
    search: str = ""
    label: str | None = None
    prediction: str | None = None
    show: str = ALL
    confidence: str = "any"
    page: int = 0

    @property
    def needs_predictions(self) -> bool:
        return self.prediction is not None or self.show in (ERRORS, RIGHT, DIFFERENT) or self.confidence != "any"


@dataclass
class Workbook:
    """One visitor's changes, which never reach the data itself."""

    data: Dataset | None
    labels: dict[int, str] = field(default_factory=dict)  # by row
    kept: list[Row] = field(default_factory=list)  # texts from "Explain"
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)  # by which a page that outlived it is known
    is_saved: bool = True  # the labels are

    def label(self, number: int) -> str | None:
        assert self.data
        return self.labels.get(number, self.data.rows[number].label)

    def relabel(self, identity: str, number: int, label: str) -> None:
        data = self._check_open(identity, number)
        check_choice("label", label, data.labels)
        self.labels[number], self.is_saved = label, False
        if label == data.rows[number].label:
            del self.labels[number]

    def keep(self, input_: Input, label: str) -> None:
        """Keeping a text again changes its label."""
        if not (label := label.strip()):
            raise InputError("Give the text its right label first.")
        row = Row(input_, self.data.label_of(label) if self.data else label)
        others = [kept for kept in self.kept if kept.input != row.input]
        if len(others) >= limits.KEPT_TEXTS:
            raise InputError(f"You have kept {limits.KEPT_TEXTS:,} texts, which is the most. Save them, and reload.")
        self.kept = [*others, row]

    def check_saved(self) -> None:
        if self.labels and not self.is_saved:
            raise InputError("Another file would lose the labels that you changed. Save them first, and drop it again.")

    def opened(self, identity: str, number: int) -> tuple[Input, str | None]:
        """A row's input, and the model's name for its label."""
        data = self._check_open(identity, number)
        return data.input_at(number), data.class_of(self.label(number))

    def predict_for(self, filters: Filters) -> None:
        """The rows that are shown, or all of a small file."""
        if self.data:
            start, size = filters.page * PAGE, len(self.data.rows)
            self.data.predict(range(size) if size <= SMALL else self.matching(filters)[start : start + PAGE])

    def matching(self, filters: Filters) -> list[int]:
        if not self.data:
            return []
        predictions, search = self.data.predictions, filters.search.strip().casefold()
        numbers = sorted(predictions.copy()) if filters.needs_predictions else range(len(self.data.rows))

        def fits(number: int, label: str | None) -> bool:
            is_predicted_so = not filters.needs_predictions or _fits(filters, label, predictions[number])
            return filters.label in (None, label) and is_predicted_so

        # A row also matches by its first label, so that it stays in its list when it is corrected.
        return [
            number
            for number in numbers
            if search in self.data.searched[number]
            and (filters.show != CHANGED or number in self.labels)
            and (fits(number, self.label(number)) or fits(number, self.data.rows[number].label))
        ]

    def confusions(self) -> Counter[tuple[str, str]]:
        """Of the first model, by label and prediction."""
        predictions = self.data.predictions.copy() if self.data else {}
        pairs = ((self.label(number), first.label) for number, (first, *_) in predictions.items())
        return Counter((label, prediction) for label, prediction in pairs if label and prediction)

    @property
    def unlabelled(self) -> int:
        return sum(self.label(number) is None for number in range(len(self.data.rows) if self.data else 0))

    def as_csv(self) -> bytes:
        """The rows that have a label, and then the kept texts, as `train` reads them."""
        rows = self.data.rows if self.data else []
        split = "train" if any(row.split for row in rows) else None
        records = [_cells(row._replace(label=label), n + 1) for n, row in enumerate(rows) if (label := self.label(n))]
        records += [_cells(row._replace(split=split), None) for row in self.kept]
        file = io.StringIO()
        write_csv(file, list(dict.fromkeys(key for record in records for key in record)), records, exact=True)
        self.is_saved = True
        return file.getvalue().encode()

    def as_json(self, filters: Filters) -> bytes:
        """The rows that match, each with the answers of the models that have read it."""
        rows, answers = (self.data.rows, self.data.predictions) if self.data else ([], {})
        records = [
            {
                "row": n + 1,
                **rows[n].input,
                "label": self.label(n),
                "predictions": [x._asdict() for x in answers.get(n, ())],
            }
            for n in self.matching(filters)
        ]
        return json.dumps(records, default=str).encode()

    def _check_open(self, identity: str, number: int) -> Dataset:
        if not (self.data and identity == self.identity and 0 <= number < len(self.data.rows)):
            raise InputError("The server no longer has your work on these rows. Reload the page, and open them again.")
        return self.data


def _fits(filters: Filters, label: str | None, predictions: list[Prediction]) -> bool:
    (predicted, probability), (low, high) = predictions[0], CONFIDENCES[filters.confidence]
    shown = {
        ERRORS: None not in (label, predicted) and predicted != label,
        RIGHT: label is not None and predicted == label,
        DIFFERENT: len({prediction.label for prediction in predictions}) > 1,
    }
    is_as_sure = filters.confidence == "any" or (probability is not None and low < probability <= high)
    return shown.get(filters.show, True) and filters.prediction in (None, predicted) and is_as_sure


def _cells(row: Row, number: int | None) -> dict[str, JsonValue]:
    own = {**row.input, "label": row.label, **({"split": row.split} if row.split else {}), ORIGINAL_ROW: number}
    cells = own | {column: cell for column, cell in row.others.items() if column_key(column) not in own}
    return {
        key: json.dumps(x, ensure_ascii=False, default=str) if isinstance(x, (list, dict)) else x
        for key, x in cells.items()
    }
