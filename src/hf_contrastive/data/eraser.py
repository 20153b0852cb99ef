"""ERASER's datasets (DeYoung et al. 2020), whose rows point into documents that lie beside the file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hf_contrastive.data.conversion import REMARKS, Remark
from hf_contrastive.data.decoding import text_opener
from hf_contrastive.data.files import read_file
from hf_contrastive.data.table import BadRow, DataRow, Reading, Table, TableRow
from hf_contrastive.errors import InputError

_NO_TOKENS = Remark("with evidence that names no tokens, and so marks none", "Give it start_token and end_token.")
_MISQUOTED = Remark(
    "whose evidence quotes other words than its tokens are, where the tokens count",
    "Check that the documents are the ones that were annotated.",
)
_LOST_QUERY = Remark("whose query is not read, as they have two documents", "Put the query into one of them.")


class EraserDocument(NamedTuple):
    text: str
    tokens: list[str]  # as evidence counts them; some may be blank


def is_eraser(table: Table) -> bool:
    return {"annotation_id", "evidences"} <= set(table.columns)


class Eraser:
    """Turns a row into our own columns. A query that differs between rows is the second text."""

    def __init__(self, table: Table, encoding: str | None) -> None:
        self.folder, self.encoding = table.folder or Path(), encoding
        self.has_queries = len({row.get("query") for row in table.rows() if isinstance(row, dict)}) > 1

    def __call__(self, row: DataRow) -> DataRow:
        evidences = [item for group in row["evidences"] for item in (group if isinstance(group, list) else [group])]
        documents = self._documents(row, evidences)
        placed = [item for item in evidences if (item.get("start_token", -1), item.get("end_token", -1)) != (-1, -1)]
        remarks = [_NO_TOKENS] if len(placed) < len(evidences) else []
        remarks += [_LOST_QUERY] if self.has_queries and len(documents) > 1 else []
        if strays := [item["docid"] for item in placed if item["docid"] not in documents]:
            raise InputError(f"It has evidence in {strays[0]}, which is not among its docids. Add it there.")
        for ends in ([item["start_token"], item["end_token"]] for item in placed):
            if not all(isinstance(end, int) for end in ends):
                raise InputError(f"Its start_token and end_token are {ends!r:.60}. Make them whole numbers.")
        words, marks = [], []
        for name, (_, tokens) in documents.items():
            inside = [item for item in placed if item["docid"] == name]
            if not _quotes_fit(tokens, inside):
                # Those who write docs.jsonl themselves may not count the empty tokens that ERASER's reader does.
                filled = list(filter(None, tokens))
                tokens, remarks = (filled, remarks) if _quotes_fit(filled, inside) else (tokens, [*remarks, _MISQUOTED])
            words += [token for token in tokens if token.strip()]
            marks += [mark for token, mark in zip(tokens, _mask(len(tokens), inside), strict=True) if token.strip()]
        text, pair = (*(document.text for document in documents.values()), row["query"] if self.has_queries else None)[
            :2
        ]
        record = {"text": text, "text_pair": pair, "label": row["classification"]}
        return record | {"words": words, "annotations": [marks], REMARKS: remarks}

    def _documents(self, row: DataRow, evidences: Sequence[DataRow]) -> dict[str, EraserDocument]:
        names = row.get("docids") or dict.fromkeys(item["docid"] for item in evidences) or [row["annotation_id"]]
        if not row.get("docids") and self._document(f"{row['annotation_id']}_premise"):
            names = [f"{row['annotation_id']}_{part}" for part in ("premise", "hypothesis")]
        if len(set(names)) > 2:
            raise InputError(f"It has {len(names)} documents, and a model reads one or two. Join them.")
        documents = {name: document for name in names if (document := self._document(str(name)))}
        if len(documents) < len(set(names)):
            place = self.folder / ("docs.jsonl" if self._listed_rows else "docs")
            damage = next((row.reason for row in self._listed_rows if isinstance(row, BadRow)), "Put them there.")
            raise InputError(f"It needs the one or two documents {list(names)} in {place}. {damage}")
        return documents

    def _document(self, name: str) -> EraserDocument | None:
        """As ERASER's own reader does, this splits at line breaks and plain spaces only."""
        path = self.folder / "docs" / name
        if Path(name).name == name and path.is_file():
            with text_opener(path, self.encoding)() as file:
                text = file.read().strip()
            return EraserDocument(text, list(filter(None, _tokens(text))))
        return EraserDocument(self._listed[name], _tokens(self._listed[name])) if name in self._listed else None

    @cached_property
    def _listed_rows(self) -> list[TableRow]:
        path = self.folder / "docs.jsonl"
        return list(read_file(path, Reading(encoding=self.encoding)).rows()) if path.is_file() else []

    @cached_property
    def _listed(self) -> dict[str, str]:
        texts: dict[str, str] = {}
        for number, row in enumerate(self._listed_rows, 1):
            if isinstance(row, BadRow):
                continue  # it is an error once its document is needed
            where = f"Row {number} of {self.folder / 'docs.jsonl'}"
            if "docid" not in row or not isinstance(row.get("document"), str):
                raise InputError(f"{where} needs a `docid`, and its text as `document`.")
            if texts.setdefault(str(row["docid"]), row["document"]) != row["document"]:
                raise InputError(f"{where} has another text for the docid {row['docid']!r}. Keep one.")
        return texts


def _tokens(text: str) -> list[str]:
    return [token for line in text.split("\n") for token in line.strip().split(" ")]


def _quotes_fit(tokens: Sequence[str], evidences: Sequence[DataRow]) -> bool:
    quoting = (item for item in evidences if isinstance(item.get("text"), str) and item["text"])
    return all(
        "".join("".join(tokens[item["start_token"] : item["end_token"]]).split()).casefold()
        == "".join(item["text"].split()).casefold()
        for item in quoting
    )


def _mask(size: int, evidences: Sequence[DataRow]) -> list[int]:
    mask = [0] * size
    for item in evidences:
        start, end = item["start_token"], item["end_token"]
        if not 0 <= start <= end <= size:
            raise InputError(f"Tokens {start} to {end} lie outside {item['docid']}, which has {size}. Correct them.")
        mask[start:end] = [1] * (end - start)
    return mask
