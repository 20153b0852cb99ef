"""Which annotation tool or dataset a file comes from. A new format is a `Convert`, listed in `_converter`."""

from collections.abc import Sequence
from functools import partial

from hf_contrastive.data import doccano, eraser, esnli, hatexplain, label_studio, prodigy
from hf_contrastive.data.conversion import Convert, converted
from hf_contrastive.data.table import Reading, Table


def in_own_columns(source: Table, reading: Reading, kept: Sequence[str] = ()) -> list[Table]:
    """Each file of the source in our own columns, whatever its format. doccano's files of several annotators are one.

    `kept` names further columns that are needed. A table of no known format stays as it is.
    """
    tables, members = [], []
    for table in source.parts or [source]:
        if convert := _converter(table, reading):
            tables.append(converted(table, convert, reading, kept))
        elif label_studio.is_label_studio(table):
            tables.append(label_studio.read_export(table, reading, kept))
        elif not doccano.is_doccano(table, source.parts):
            tables.append(table)
        elif source.parts:
            members.append(table)
        else:
            tables.append(doccano.read_export(table, reading, kept))
    return [*tables, doccano.read_members(members, source.name, reading, kept)] if members else tables


def _converter(table: Table, reading: Reading) -> Convert | None:
    if hatexplain.is_hatexplain(table):
        return hatexplain.convert
    if eraser.is_eraser(table):
        return eraser.Eraser(table, reading.encoding)
    if prodigy.is_prodigy(table):
        return partial(prodigy.convert, reading)
    return esnli.convert if esnli.is_esnli(table) else None
