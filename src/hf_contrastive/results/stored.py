"""The stored form of results, and reading them back from Parquet or JSON Lines."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.results.citations import Citations
from hf_contrastive.results.columns import COLUMNS, as_columns, unpacked
from hf_contrastive.results.components import Components
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.storage import read_json

__all__ = [
    "COLUMNS",
    "FORMAT_VERSION",
    "METADATA_KEY",
    "ROW_GROUP",
    "as_columns",
    "load_citations",
    "load_components",
    "load_explanations",
    "meta_path",
    "unpacked",
]

Result = TypeVar("Result", Explanation, Citations)

FORMAT_VERSION = 1
METADATA_KEY = b"hf_contrastive"
ROW_GROUP = 500


def meta_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.meta.json")


def load_explanations(path: str | os.PathLike[str]) -> Iterator[Explanation]:
    """Read stored explanations one at a time. Neither the model nor torch is needed.

    Args:
        path: a .jsonl or .parquet file from `explain_corpus`, or a .json file from `Explanation.save`.

    Returns:
        The explanations in the file's order. Those of a corpus also have the keys `row`, their number in the input
        from 1, and `source`, that row's own columns.

    Raises:
        InputError: if there is no such file, a row is no explanation, or a newer release wrote the file.

    Example:
        >>> rows = [{"text": "A dull film."}, {"text": "Lovely music."}]
        >>> meta = hf_contrastive.explain_corpus(rows, "explained.parquet", progress=False)
        >>> [(e["row"], e.words) for e in hf_contrastive.load_explanations("explained.parquet")]
        [(1, ['A', 'dull', 'film', '.']), (2, ['Lovely', 'music', '.'])]
    """
    path = Path(path)
    if path.suffix.lower() not in (".jsonl", ".json", ".parquet") or not path.is_file():
        raise InputError(f"{path} is not a .jsonl or .parquet file. Pass the output of `hf-contrastive explain`.")
    return _loaded(path, _explanation)


def load_citations(path: str | os.PathLike[str]) -> Iterator[Citations]:
    """Read stored citations one at a time. Neither the model nor torch is needed.

    Args:
        path: a .jsonl or .parquet file from `cite_corpus`, or a .json file from `Citations.save`.

    Returns:
        The results in the file's order. Those of a log also have the keys `row`, their number in the input from 1,
        and `source`, that row's own columns.

    Raises:
        InputError: if there is no such file, a row holds no citations, or a newer release wrote the file.

    Example:
        >>> explain = pipeline("contrastive-attribution", model="HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> explain.cite({"text": "Where?", "documents": ["It is in Quito."]}, target="In Quito.").save("cited.json")
        >>> [cited.answer for cited in hf_contrastive.load_citations("cited.json")]
        ['In Quito.']
    """
    path = Path(path)
    if path.suffix.lower() not in (".jsonl", ".json", ".parquet") or not path.is_file():
        raise InputError(f"{path} is not a .jsonl or .parquet file. Pass the output of `hf-contrastive cite`.")
    return _loaded(path, _citations)


def load_components(path: str | os.PathLike[str]) -> Components:
    """Read stored components. Neither the model nor torch is needed.

    Args:
        path: a .json file from `Components.save` or `hf-contrastive components`.

    Returns:
        The result, which draws and saves itself again.

    Raises:
        InputError: if there is no such file, or it holds something else.

    Example:
        >>> found = pipeline("contrastive-attribution").components("A dull film.")
        >>> found.save("heads.json")
        >>> hf_contrastive.load_components("heads.json") == found
        True
    """
    path = Path(path).expanduser()
    stored = read_json(path) if path.suffix.lower() == ".json" else None
    if not (isinstance(stored, dict) and stored.keys() >= {"layers", "heads", "residual", "top"}):
        raise InputError(f"{path} is no .json file of components. Pass the output of `hf-contrastive components`.")
    found = Components(stored)
    found.model = found.pop("model", None)
    return found


def _loaded(path: Path, checked: Callable[[JsonValue], Result]) -> Iterator[Result]:
    number = 1
    try:
        is_parquet = path.suffix.lower() == ".parquet"
        inside = (pq.read_schema(path).metadata or {}).get(METADATA_KEY) if is_parquet else None
        record = json.loads(inside) if inside else read_json(meta_path(path)) or {}
        if (version := record.get("format_version", 1)) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, which is newer. Upgrade hf-contrastive.")
        for row in _parquet_rows(path) if is_parquet else _json_rows(path):
            result = checked(row)
            result.model = record.get("model")
            yield result
            number += 1
    except InputError:
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"Row {number} of {path} cannot be read ({error}). Explain the input again.") from error


def _citations(row: JsonValue) -> Citations:
    if not (isinstance(row, dict) and row.keys() >= {"text", "answer", "claims", "documents"}):
        raise ValueError("it lacks the keys of citations; load_explanations reads explanations")
    return Citations(row)


def _explanation(row: JsonValue) -> Explanation:
    if isinstance(row, dict) and "claims" in row and "words" not in row:
        raise InputError("This file holds citations. Read it with hf_contrastive.load_citations.")
    if not (isinstance(row, dict) and row.keys() >= {"text", "words", "scores"} and isinstance(row["scores"], dict)):
        raise ValueError("it lacks the keys of an explanation")
    if any(isinstance(score, str) for scores in row["scores"].values() for score in scores or ()):
        raise ValueError("its scores are text, and not numbers")
    return Explanation(row)


def _parquet_rows(path: Path) -> Iterator[JsonValue]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(ROW_GROUP):
            yield from map(unpacked, batch.to_pylist())


def _json_rows(path: Path) -> Iterator[JsonValue]:
    with path.open(encoding="utf-8-sig") as file:
        yield from (json.loads(line) for line in file if line.strip())
