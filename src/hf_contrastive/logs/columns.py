"""Which columns of a log hold the question, the documents and the answers, under the names that others give them."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hf_contrastive.data.table import DataRow, Fields, Reading, Table, TableRow, as_list
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue

# An earlier name wins. The first is ours, and the next two are those of Ragas since and before its version 0.2.
NAMES = {
    "text": ("messages", "user_input", "question", "query", "text", "input", "prompt"),
    "documents": ("documents", "retrieved_contexts", "contexts", "context", "passages", "ctxs"),
    "target": ("target", "response", "answer", "output", "completion"),
    "reference": ("reference", "ground_truth", "ground_truths", "reference_answer", "answers"),
}
_TEXT_KEYS = ("text", "page_content", "content", "passage_text", "sentences")  # of a document
_LIST = re.compile(r"""\s*\[\s*["'{\]]""")  # and not a text that begins with [1]


@dataclass(frozen=True)
class LogColumns:
    """The columns of a log, beside `text_column`. Each is found by its usual names if it is left out.

    Attributes:
        documents_column: the retrieved documents.
        target_column: the logged answers. Without one, the model answers each question itself.
        reference_column: the right answers.
    """

    documents_column: str | None = None
    target_column: str | None = None
    reference_column: str | None = None


class LogFields:
    """Picks from each row what `cite` takes."""

    def __init__(self, table: Table, reading: Reading, named: LogColumns) -> None:
        asked = {"text": reading.text_column, **{role: getattr(named, f"{role}_column") for role in list(NAMES)[1:]}}
        columns = {}
        for role, names in NAMES.items():
            free = [[name] for name in names if table.column(name) not in filter(None, asked.values())]
            if asked[role] or role in ("text", "documents") or any(table.column(*group) for group in free):
                columns[role] = table.required(role, asked[role], free)
        self._fields = Fields(table, replace(reading, text_column=columns["text"]), lists=(), keys=["tools"])
        self._fields.columns |= {"text_pair": None, "foil": None, "target": None, "documents": None}
        self._table, self._own = table, {role: column for role, column in columns.items() if role != "text"}
        self.columns = self._fields.columns | columns

    def describe(self) -> str:
        return self._fields.describe(**self._own)

    def warn_if_unanswered(self) -> None:
        if "target" not in self._own:
            warnings.warn(
                f"{self._table.name} has no column of logged answers, so the model answers each question itself. If it "
                "has one, name it with --target-column (target_column=).",
                stacklevel=3,
            )

    def __call__(self, row: TableRow) -> DataRow | str:
        """The input, or the reason that the row has none."""
        try:
            input_ = self._fields(row)
            assert isinstance(row, dict)
            cells = {role: self._table.cell(row, column) for role, column in self._own.items()}
            if "target" in cells and cells["target"] is None:
                cells["target"] = ""  # an answer that is missing, and not a wish for the model's own
            if isinstance(reference := _listed("reference", cells.get("reference")), Mapping):
                reference = reference.get("text", reference)  # as in SQuAD
            return input_ | cells | {"documents": _documents(cells["documents"]), "reference": reference}
        except InputError as error:
            return str(error)


def _listed(name: str, cell: JsonValue) -> JsonValue:
    return as_list(name, cell) if isinstance(cell, str) and _LIST.match(cell) else cell


def _documents(cell: JsonValue) -> Sequence[JsonValue]:
    cell = _listed("documents", cell)
    if isinstance(cell, Mapping) and all(isinstance(values, list) for values in cell.values()):
        # `datasets` has a list of dicts as a dict of lists.
        columns = [values for values in cell.values() if isinstance(values, list)]
        if len(set(map(len, columns))) > 1:
            raise InputError(
                f"The documents' {list(cell)} are lists of different lengths. Give each one entry a document."
            )
        cell = [dict(zip(cell, values, strict=True)) for values in zip(*columns, strict=True)]
    documents = map(_document, cell if isinstance(cell, list) else [cell])
    return [document for document in documents if not _is_blank(document)]


def _is_blank(document: JsonValue) -> bool:
    """A splitter leaves such chunks."""
    text = document.get("text", True) if isinstance(document, Mapping) else document
    return text is None or (isinstance(text, str) and not text.strip())


def _document(entry: JsonValue) -> JsonValue:
    if not isinstance(entry, Mapping) or not (key := next((x for x in _TEXT_KEYS if entry.get(x) is not None), None)):
        return entry
    text = entry[key]
    text = " ".join(str(sentence).strip() for sentence in text) if isinstance(text, list) else text
    return {"text": text, **{name: str(entry[name]) for name in ("title", "id") if entry.get(name) is not None}}
