"""ERASER's datasets (DeYoung et al. 2020), whose rows point into documents that lie beside the file."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hf_contrastive.data.decoding import text_opener
from hf_contrastive.data.table import Table
from hf_contrastive.errors import InputError


class Eraser:
    """Turns a row into our own columns. A query that differs between rows is the second text."""

    def __init__(self, table: Table) -> None:
        self.folder, self.listed = table.folder or Path(), cache(self._listed)
        self.has_queries = len({row.get("query") for row in table.rows() if isinstance(row, dict)}) > 1

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        evidences = [
            evidence for group in row["evidences"] for evidence in (group if isinstance(group, list) else [group])
        ]
        named = (
            row.get("docids") or dict.fromkeys(evidence["docid"] for evidence in evidences) or [row["annotation_id"]]
        )
        if not row.get("docids") and self._text(f"{row['annotation_id']}_premise") is not None:
            named = [f"{row['annotation_id']}_{part}" for part in ("premise", "hypothesis")]
        texts = {name: self._text(name) for name in named}
        if None in texts.values() or len(texts) > 2:
            raise InputError(
                f"It needs the one or two documents {list(texts)} in {self.folder / 'docs'}. Put them there."
            )
        masks = {name: [0] * len(str(text).split()) for name, text in texts.items()}
        for evidence in evidences:
            mask, start, end = masks[evidence["docid"]], evidence["start_token"], evidence["end_token"]
            if not 0 <= start <= end <= len(mask):
                raise InputError(
                    f"Tokens {start} to {end} lie outside {evidence['docid']}, which has {len(mask)}. Correct them."
                )
            mask[start:end] = [1] * (end - start)
        text, pair = (*texts.values(), row["query"] if self.has_queries else None)[:2]
        words = [word for document in texts.values() for word in str(document).split()]
        marks = [mark for mask in masks.values() for mark in mask]
        return {"text": text, "text_pair": pair, "label": row["classification"], "words": words, "annotations": [marks]}

    def _text(self, name: str) -> str | None:
        path = self.folder / "docs" / name
        if Path(name).name != name or not path.is_file():
            return self.listed().get(name)
        with text_opener(path, None)() as file:
            return file.read().strip()

    def _listed(self) -> dict[str, str]:
        path = self.folder / "docs.jsonl"
        lines: Iterator[Any] = map(
            json.loads, filter(bytes.strip, path.read_bytes().splitlines() if path.is_file() else [])
        )
        return {line["docid"]: line["document"] for line in lines}
