"""The roles of a table's columns, and telling of those that look as if they were meant to be read, and are not."""

import difflib
import warnings
from collections.abc import Collection

from hf_contrastive.data.table import LABEL_NAMES, TEXT_NAMES, Fields, Table, column_key

# What some models read beside the text. `at` and `focus` are left out, as they are common names for other things.
MODEL_INPUTS = ("question", "context", "choices", "documents", "messages", "tools", "chat_template_kwargs")
SECOND_TEXTS = ("hypothesis", "sentence2", "sentence_2", "question2", "text2", "text_2", "text_b")
LIKENESS = 0.86  # "documnets" and "foils" are that like our names, and "content" is not


def warn_of_unread_columns(fields: Fields, also_read: Collection[str | None] = (), inputs: bool = True) -> None:
    """Of those that have a value and are a second text, a slip for a role, or with `inputs` another model's input."""
    table, read = fields.table, {*fields.columns.values(), *also_read}
    open_roles = [role for role in (*fields.columns, *fields.keys) if not fields.columns.get(role)]
    for column in (column for column in table.columns if column not in read):
        key = column_key(column)
        is_slip = key not in (*MODEL_INPUTS, *sum(TEXT_NAMES, ()))
        if key in SECOND_TEXTS and "text_pair" in open_roles:
            advice = "If it is the second text of a pair, pass --text-pair-column (text_pair_column=)."
        elif inputs and key in MODEL_INPUTS:
            advice = (
                f"This model or command takes no {key}. If the model should read it as a text, pass --text-column "
                "(text_column=) or --text-pair-column (text_pair_column=); if not, rename it."
            )
        elif is_slip and (nearest := difflib.get_close_matches(key, open_roles, n=1, cutoff=LIKENESS)):
            advice = f"If it is meant as {nearest[0]!r}, rename it so."
        else:
            continue
        if any(isinstance(row, dict) and table.cell(row, column) not in (None, []) for row in table.rows()):
            warnings.warn(f"The column {column!r} of {table.name} is not read. {advice}", stacklevel=2)


def warn_of_missing_documents(fields: Fields) -> None:
    """An empty cell may mean that nothing was retrieved, or that the row is of another kind."""
    if not (column := fields.columns.get("documents")):
        return
    is_empty = [isinstance(row, dict) and _is_blank(row.get(column)) for row in fields.table.rows()]
    if any(is_empty) and not all(is_empty):
        warnings.warn(
            f"Rows of {fields.table.name} with nothing under {column!r} are explained as if it had no such column: "
            f"{sum(is_empty):,}, from row {is_empty.index(True) + 1}. Their prompt and their kind of result differ "
            "from the others'. For the same prompt without documents, write [] there.",
            stacklevel=2,
        )


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def gold_column(table: Table, label_column: str | None) -> str | None:
    """The column whose labels a corpus's page compares with the predictions. `target` is the input's own."""
    if label_column:
        return table.required("label", label_column)
    return next(filter(None, (table.column(*names) for names in LABEL_NAMES[:2])), None)
