"""A dataset on the page. Its rows are read at once, and predicted only when someone asks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hf_contrastive import monitoring
from hf_contrastive.data.labels import read_label, spelled_as, usual_spellings
from hf_contrastive.data.sources import DataSource, open_splits
from hf_contrastive.data.table import LABEL_NAMES, Fields, Reading, Table, checked_row
from hf_contrastive.display.layout import shown_name
from hf_contrastive.display.spreadsheet import ORIGINAL_ROW, restored
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.serving.forms import CHAT
from hf_contrastive.serving.models import Model, Models
from hf_contrastive.text.examples import Input
from hf_contrastive.text.words import folded

AT_ONCE = 32  # rows, after which other visitors get their turn at the model
MOST_LABELS = 200
_INPUT_KEYS = ("text", "text_pair", "context", "choices", "at", "messages")


class Row(NamedTuple):
    input: Input
    label: str | None
    split: str | None = None
    others: Mapping[str, JsonValue] = {}  # by column, what is saved again with it

    @property
    def text(self) -> str:
        """All that it says, for showing and searching."""
        said = [message.get("content") for message in self.input.get("messages") or ()]
        texts = [*map(self.input.get, ("text", "text_pair", "context")), *said, *self.input.get("choices", ())]
        return "\n".join(text for text in texts if isinstance(text, str))


class Prediction(NamedTuple):
    label: str | None  # as the data spells it, or `None` if the model cannot read the row
    probability: float | None = None


class Dataset:
    def __init__(self, models: Models, table: Table, reading: Reading, notes: Sequence[str] = ()) -> None:
        self.name, self._models = shown_name(table.name), models
        fields = Fields(table, reading, lists=(), others=["split"], keys=models.form.head.keys)
        named = [table.column(*names) for names in LABEL_NAMES]
        column = (
            table.required("label", reading.label_column) if reading.label_column else next(filter(None, named), None)
        )
        fields.columns |= {"target": None, "foil": None}
        self.columns = fields.describe(label=column)
        rows = list(_rows(fields, column))
        if not rows:
            raise InputError(f"{table.name} has no rows.")
        usual = usual_spellings((row.label for row in rows if row.label), "label")
        if len(usual) > MOST_LABELS:
            raise InputError(
                f"{column!r} has {len(usual):,} different values, too many for labels. Name another column."
            )
        self.rows = [row._replace(label=row.label and usual[folded(row.label)]) for row in rows]
        self.searched = [row.text.casefold() for row in rows]
        self.notes, self.has_labels = notes, bool(usual)
        self.characters = sum(map(len, self.searched))
        self._spellings = [_spellings(model, list(usual.values())) for model in models.all]
        own = [self._spellings[0].get(name, name) for name in models.form.classes]
        self.labels = list(dict.fromkeys([*own, *sorted(usual.values())]))
        self.unknown_labels = sorted(set(usual.values()).difference(own))
        self.has_classes = bool(own)
        self.predictions: dict[int, list[Prediction]] = {}  # by row, each model's

    def input_at(self, number: int) -> Input:
        """As the form would send it."""
        form, input_ = self._models.form, self.rows[number].input
        if form.sends_chat and "messages" not in input_:
            return form.input_of(form.blank() | form.values_of(input_) | {"mode": CHAT})
        return input_

    def class_of(self, label: str | None) -> str | None:
        """The first model's name for a label of the data."""
        return next((name for name, own in self._spellings[0].items() if own == label), label)

    def label_of(self, typed: str) -> str:
        """The data's spelling of a label, or of a class of the first model."""
        name = spelled_as(typed, self._models.form.classes) or typed
        return spelled_as(typed, self.labels) or self._spellings[0].get(name, name)

    def predict(self, numbers: Sequence[int]) -> None:
        """What is done stays done if this is cancelled."""
        missing = [number for number in numbers if number not in self.predictions]
        monitoring.report(total=len(missing))
        for start in range(0, len(missing), AT_ONCE):
            part = missing[start : start + AT_ONCE]
            inputs = list(map(self.input_at, part))
            by_model = [
                _predicted(model, inputs, x) for model, x in zip(self._models.all, self._spellings, strict=True)
            ]
            self.predictions.update(zip(part, map(list, zip(*by_model, strict=True)), strict=True))
            monitoring.report(done=len(part))


def judged_table(source: DataSource, reading: Reading) -> Table:
    """Of several splits, the one that a model is judged on."""
    tables = open_splits(source, reading)
    split = next((name for name in ("test", "validation") if name in tables), next(iter(tables)))
    return tables[split]


def _rows(fields: Fields, label_column: str | None) -> Iterator[Row]:
    table, read_columns = fields.table, {*fields.columns.values(), label_column}
    others = [column for column in table.columns if column not in read_columns]
    for number, read in enumerate(table.rows(), 1):
        cells = checked_row(read, number, table)
        if ORIGINAL_ROW in cells:  # a file of ours
            cells = {column: restored(cell) for column, cell in cells.items()}
        try:
            picked, label = fields(cells), label_column and read_label(table.cell(cells, label_column))
        except InputError as error:
            raise InputError(f"Row {number} of {table.name}: {error}") from None
        input_ = {key: picked[key] for key in _INPUT_KEYS if picked.get(key) is not None}
        input_ |= {key: str(input_[key]) for key in ("text", "text_pair") if key in input_}
        yield Row(input_, label, picked.get("split"), {column: cells.get(column) for column in others})


def _spellings(model: Model, labels: Sequence[str]) -> dict[str, str]:
    """The data's name for each of the model's classes that it has, in any case or by its id."""
    options = model.explain.options()
    head = model.explain.head({}, options)
    classes = head.label_names(options) or []
    aliases = head.aliases(classes) | {name: name for name in classes}
    return {name: label for alias, name in aliases.items() if (label := spelled_as(alias, labels))}


def _predicted(model: Model, inputs: Sequence[Input], spellings: dict[str, str]) -> list[Prediction]:
    explain = model.explain
    jobs = explain.jobs(inputs, explain.options())
    results = iter(explain.predict_logits([job.question for job in jobs if not isinstance(job, InputError)]))
    predictions = []
    for job in jobs:
        if isinstance(job, InputError) or not (contrast := (result := next(results)).question.contrast):
            predictions.append(Prediction(None))
        else:
            predictions.append(Prediction(spellings.get(contrast.names[0], contrast.names[0]), result.probabilities[0]))
    return predictions
