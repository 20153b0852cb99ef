"""The files of `--documents`, `--tools` and `--messages`, which a language model is given with a text."""

import json
from pathlib import Path

from hf_contrastive.data.decoding import text_opener
from hf_contrastive.data.files import READERS, format_of
from hf_contrastive.data.sources import open_table
from hf_contrastive.data.table import TEXT_NAMES, Reading, checked_row
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue

_NOT_TEXT = (".pdf", ".rtf", ".doc", ".docx", ".odt", ".xls", ".ods", ".zip")


def read_documents(path: Path, reading: Reading) -> list[str | dict[str, JsonValue]]:
    """A document for each row of a table or of JSON, with its other columns. Any other file is one document."""
    if not path.is_file():
        raise InputError(f"--documents takes files, and there is none at {path}.")
    if format_of(path) not in READERS or format_of(path) == ".txt":
        return [_whole_text(path, reading.encoding)]
    table = open_table(path, reading)
    others = [column for column in table.columns if column not in (table.column("title"), table.column("id"))]
    groups = [[reading.text_column]] if reading.text_column else [*TEXT_NAMES, others if len(others) == 1 else []]
    if (text := next(filter(None, (table.column(*names) for names in groups)), None)) is None:
        raise InputError(
            f"{path} does not say which of {table.columns[:50]} holds the documents. Name that column `text`, or with "
            "one TEXT pass --text-column."
        )
    names = {table.column("title"): "title", text: "text"}
    documents = []
    for number, row in enumerate(table.rows(), 1):
        row = checked_row(row, number, table)
        if table.cell(row, text) is None:
            raise InputError(f"Row {number} of {path} has no text. Give it one, or remove the row.")
        # A column that is named `text`, while another holds the document, would take its place.
        documents.append({names.get(key, key): cell for key, cell in row.items() if key in names or key != "text"})
    if not documents:
        raise InputError(f"{path} has no rows, and so no documents. Check that it is the right file.")
    return json.loads(json.dumps(documents, default=str))  # Parquet has dates


def read_tools(path: Path, encoding: str | None) -> JsonValue:
    if not path.is_file():
        raise InputError(f"--tools takes a JSON file, and there is none at {path}.")
    try:
        return json.loads(_whole_text(path, encoding))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it there.") from None


def read_messages(path: Path, encoding: str | None) -> list[JsonValue]:
    """A chat: a row with `role` and `content` for each message, or one row with them all under `messages`."""
    if not path.is_file():
        raise InputError(f"--messages takes a file, and there is none at {path}.")
    table = open_table(path, Reading(text_column="content", encoding=encoding))
    rows = [checked_row(row, number, table) for number, row in enumerate(table.rows(), 1)]
    if len(rows) == 1 and isinstance(rows[0].get("messages"), list):
        return rows[0]["messages"]
    role, content = table.column("role"), table.column("content")
    if not (role and content and rows):
        raise InputError(f'{path} must list messages, such as [{{"role": "user", "content": "Review: {{text}}"}}].')
    return [{"role": str(row.get(role)).strip().lower(), "content": row.get(content)} for row in rows]


def _whole_text(path: Path, encoding: str | None) -> str:
    if path.suffix.lower() not in _NOT_TEXT:
        with text_opener(path, encoding)() as file:
            text = file.read().strip()
        if "\0" not in text:
            return text
    raise InputError(f"{path} is not plain text. Save its text as a .txt file, and pass that.")
