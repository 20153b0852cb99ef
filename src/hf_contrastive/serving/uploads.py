"""Reading a visitor's file. A few bytes of a workbook or of Parquet can unpack to more than any memory holds.

So all but plain text are read by a process of their own, which runs this module, and is killed if it grows too large.
"""

import json
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import psutil

from hf_contrastive import monitoring
from hf_contrastive.data.files import READERS, read_file
from hf_contrastive.data.table import DataRow, Reading, Table, checked_row
from hf_contrastive.errors import InputError
from hf_contrastive.serving import limits

_PLAIN_TEXT = (".csv", ".tsv", ".txt")
_CURE = "Save it as CSV, or pass it to the server with --dataset."


def read_upload(name: str, content: bytes, reading: Reading) -> tuple[Table, list[str]]:
    """The table, and any warnings about it. Only the name's suffix reaches the disk, and the file does not stay."""
    if len(content) > limits.UPLOAD_BYTES:
        raise InputError(f"A file may have up to {limits.UPLOAD_BYTES >> 20} MB. Pass a larger one with --dataset.")
    if (suffix := PurePath(name).suffix.lower()) not in READERS:
        raise InputError(f"{name:.80} cannot be read. Drop a file that ends in one of {', '.join(READERS)}.")
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"upload{suffix}")).write_bytes(content)

        def renamed(message: object) -> str:
            return str(message).replace(str(path), name[:80]).replace(path.name, name[:80])

        try:
            with warnings.catch_warnings(record=True) as caught:
                table = _within_limits(path, reading) if suffix in _PLAIN_TEXT else _read_apart(path, reading)
        except InputError as error:
            raise InputError(renamed(error)) from None
    # The others are of other visitors' threads.
    return replace(table, name=name[:80]), [renamed(x.message) for x in caught if folder in str(x.message)]


def _within_limits(path: Path, reading: Reading) -> Table:
    table, characters = read_file(path, reading), 0
    rows: list[DataRow] = []
    for number, row in enumerate(table.rows(), 1):
        rows.append(checked_row(row, number, table))
        characters += (size := len(json.dumps(row, default=str, ensure_ascii=False)))
        if size > limits.ROW_CHARACTERS:
            raise InputError(f"Row {number} of {path} has over {limits.ROW_CHARACTERS:,} characters. Shorten it.")
        if number > limits.UPLOAD_ROWS or characters > limits.UPLOAD_CHARACTERS:
            most = f"{limits.UPLOAD_ROWS:,} rows and {limits.UPLOAD_CHARACTERS:,} characters"
            raise InputError(f"A file may hold {most}. Pass a larger one with --dataset.")
    return Table(table.name, table.columns, lambda: iter(rows), table.class_names)


def _read_apart(path: Path, reading: Reading) -> Table:
    output, deadline = path.with_name("table"), time.monotonic() + limits.SECONDS
    command = [sys.executable, "-m", __name__, str(path), json.dumps(asdict(reading)), str(output)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while (
                process.poll() is None and time.monotonic() < deadline and _memory(process.pid) < limits.READING_BYTES
            ):
                monitoring.raise_if_cancelled()
                time.sleep(0.02)
        finally:
            process.kill()
    if process.returncode:
        raise InputError(f"{path} takes too much memory or time to read. {_CURE}")
    read = json.loads(output.read_bytes())
    if "error" in read:
        raise InputError(read["error"])
    return Table(str(path), read["columns"], lambda: iter(read["rows"]), read["class_names"])


def _memory(process_id: int) -> int:
    with suppress(psutil.Error):
        return psutil.Process(process_id).memory_info().rss
    return 0


def _write_table(path: str, reading: str, output: str) -> None:
    try:
        table = _within_limits(Path(path), Reading(**json.loads(reading)))
        read = {"columns": table.columns, "rows": list(table.rows()), "class_names": dict(table.class_names)}
        Path(output).write_text(json.dumps(read, default=str))
    except InputError as error:
        Path(output).write_text(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    _write_table(*sys.argv[1:])
