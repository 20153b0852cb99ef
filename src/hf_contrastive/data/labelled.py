"""Texts with labels, in splits, for training and for the study."""

import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hf_contrastive.data.conversion import LABEL_FLAG, NUMBER
from hf_contrastive.data.corrections import refuse_corrections
from hf_contrastive.data.exports import in_own_columns
from hf_contrastive.data.grid import names_a_text
from hf_contrastive.data.label_sets import Answer, LabelSets, set_classes, with_label_sets
from hf_contrastive.data.labels import Rows, class_list, hide_placeholders, read_label
from hf_contrastive.data.roles import warn_of_unread_columns
from hf_contrastive.data.sources import DataSource, name_of, open_splits
from hf_contrastive.data.splits import SPLIT_NAMES, WHOLE
from hf_contrastive.data.table import LABEL_NAMES, BadRow, DataRow, Fields, Reading, Table, column_key
from hf_contrastive.display.spreadsheet import ORIGINAL_ROW, restored
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import check_choice
from hf_contrastive.text.units import VISIBLE
from hf_contrastive.text.words import folded

__all__ = ["Labelled", "Rows", "drawn", "read_labelled", "texts_of"]

_JUDGED = ("test", WHOLE, "validation")  # the first that there is


@dataclass(frozen=True)
class Labelled:
    """Each row has `text`, `label`, `row` (where it stands, for errors), and in a folder its `file`.

    A row's `label` is a name. In `multi_label` data it is a tuple of names, in the order of `labels`.
    """

    labels: list[str]
    splits: dict[str, Rows]
    empty: Sequence[str] = ()  # where the rows without a text stood
    notes: Sequence[str] = ()  # a sentence for each split that is left out
    multi_label: bool = False

    def judged(self, name: str) -> Rows:
        """The rows that a trained model is judged on. `name` is the source's, for the error."""
        split = next((split for split in _JUDGED if split in self.splits), None)
        if split is None:
            raise InputError(
                f"{name} has no test or validation split with labels. Name one of {list(self.splits)} with --split "
                "(split=)."
            )
        return self.splits[split]


def drawn(rows: Rows, limit: int | None) -> Rows:
    """At random, as a file may be sorted by label, but in their order. A higher limit keeps the rows of a lower one."""
    order = random.Random(0).sample(range(len(rows)), len(rows))
    return [rows[index] for index in sorted(order[:limit])]


def texts_of(row: Mapping[str, JsonValue]) -> list[str]:
    """A row's text, and its pair if it has one."""
    return [str(row[key]) for key in ("text", "text_pair") if row.get(key) is not None]


def read_labelled(
    source: DataSource,
    reading: Reading,
    lists: Sequence[str] = (),
    others: Sequence[str] = (),
    label: str | None = None,
    optional: bool = False,
    group_column: str | None = None,
    label_sets: LabelSets | None = None,
) -> Labelled:
    """`lists` and `others` name further columns to take. A `split` column divides a source without splits.

    `label` is that of every row, in data that has none. With `optional`, rows may have none. A `group_column`
    gives each row a `group`. With `label_sets`, the data may be multi-label.
    """
    name = name_of(source)
    splits: dict[str, Rows] = {}
    declared: list[str] = []
    empty: list[str] = []
    for split, whole in open_splits(source, reading).items():
        for table in _with_texts(in_own_columns(whole, reading, [group_column] if group_column else ()), reading):
            refuse_corrections(table)
            if label_sets:
                table = label_sets.in_one_column(table, reading, may_lack=split == "test")
            fields = Fields(table, reading, lists, others)
            label_column = _label_column(table, reading, label, optional or split == "test")
            group = group_column and table.required("group", group_column)
            warn_of_unread_columns(fields, also_read=(label_column, group))
            declared = declared or list({**table.item_names, **table.class_names}.get(label_column or "", ()))
            for row_split, row in _rows(
                fields, split, label_column, group, label_sets.read if label_sets else read_label
            ):
                row |= {} if label_column else {"label": label}
                row |= {"file": table.name} if whole.parts else {}
                if VISIBLE.search(row["text"] or ""):
                    splits.setdefault(SPLIT_NAMES.get(row_split, row_split), []).append(row)
                else:
                    empty.append(row["row"])
    if not splits:
        raise InputError(f"{name} has no row with a text. Check it, and --text-column (text_column=).")
    if empty:  # Medical BIOS itself has some
        warnings.warn(f"Rows without a text are left out: {len(empty)}, starting at {empty[0]}.", stacklevel=2)
    if label_sets and label_sets.are_in(splits):
        notes = _drop_unlabelled(with_label_sets(splits, label_sets.is_stated), name)
        return Labelled(set_classes(splits, declared), splits, empty, notes, multi_label=True)
    if not declared and label is None:
        hide_placeholders(splits, name)
    notes = [] if optional else _drop_unlabelled(splits, name, may_have_none=bool(label_sets))
    labelled = [row for rows in splits.values() for row in rows if row["label"] is not None]
    return Labelled(declared or class_list(labelled), splits, empty, notes)


def _with_texts(tables: Sequence[Table], reading: Reading) -> Sequence[Table]:
    """Without the other files that lie in a folder of data, such as a list of its classes."""
    with_texts = [table for table in tables if names_a_text(table.columns, reading)]
    if with_texts and (others := [table.name for table in tables if not names_a_text(table.columns, reading)]):
        warnings.warn(
            f"{len(others)} files have no column of texts, and are left out: {', '.join(others[:5])}. To read one, "
            "name its column as in the others.",
            stacklevel=3,
        )
    return with_texts or tables


def _rows(
    fields: Fields,
    split: str,
    label_column: str | None,
    group_column: str | None,
    read: Callable[[JsonValue], Answer | None],
) -> Iterator[tuple[str, DataRow]]:
    """Each row with the name of its split."""
    table = fields.table
    split_column = table.column("split") if split == WHOLE else None
    for position, cells in enumerate(table.rows(), 1):
        number = cells.number if isinstance(cells, BadRow) else cells.get(NUMBER)
        where = f"Row {number or position} of {table.name}"
        if isinstance(cells, dict) and ORIGINAL_ROW in cells:
            cells = {column: restored(cell) for column, cell in cells.items()}
        try:
            row = _with_plain_texts(fields(cells)) | {"row": where}
            assert isinstance(cells, dict)
            if split_column and row["text"]:
                if (cell := table.cell(cells, split_column)) is None:
                    raise InputError(f"Its `{split_column}` is empty. Write train, validation or test there.")
                split = folded(str(cell))
                check_choice("split", split, SPLIT_NAMES)
            if label_column:
                row["label"] = read(table.cell(cells, label_column))
            if group_column and (group := table.cell(cells, group_column)) is not None:
                row["group"] = str(group).strip()
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        yield split, row


def _with_plain_texts(row: DataRow) -> DataRow:
    """A text such as 1984 is a number in JSON and a text in CSV."""
    texts = {key: row[key] for key in ("text", "text_pair") if row.get(key) is not None}
    if "messages" in row or any(isinstance(text, (list, dict)) for text in texts.values()):
        raise InputError("Its text is a chat or a list, and must be plain. Pass another --text-column (text_column=).")
    return row | {key: None if text != text else str(text) for key, text in texts.items()}  # NaN is an empty cell


def _drop_unlabelled(splits: dict[str, Rows], name: str, may_have_none: bool = False) -> list[str]:
    """Remove the splits without any label, and return a sentence on each. Every other row must have one."""
    unlabelled = [split for split, rows in splits.items() if all(row["label"] is None for row in rows)]
    for split in unlabelled:
        del splits[split]
    if not splits:
        raise InputError(
            f"{name} has no row with a label, other than -1 for a hidden one. Fill them in, or check {LABEL_FLAG}."
        )
    if bare := [row for rows in splits.values() for row in rows if row["label"] is None]:
        more = f" The same holds for {len(bare) - 1:,} more." if bare[1:] else ""
        hint = " If a text may have several labels or none, pass --multi-label (multi_label=True)." * may_have_none
        raise InputError(f"{bare[0]['row']} has no label. Give it one, or remove the row.{more}{hint}")
    judged = "the validation split" if "validation" in splits else "rows that training holds out"
    notes = [
        f"The {split} split of {name} has no labels, or only -1 for hidden ones, and is left out."
        + (f" A model is judged on {judged}." if split == "test" else "")
        for split in unlabelled
    ]
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return notes


def _label_column(table: Table, reading: Reading, label: str | None, optional: bool) -> str | None:
    names = [name for group in LABEL_NAMES for name in group]
    candidates = [column for column in table.columns if column_key(column) in names]
    if label is not None and (present := reading.label_column or next(iter(candidates), None)):
        raise InputError(f"{table.name} has labels of its own, in {present!r}. Leave --label (label=) out.")
    if label is not None or (optional and not candidates and not reading.label_column):
        return None
    return table.required("label", reading.label_column, LABEL_NAMES)
