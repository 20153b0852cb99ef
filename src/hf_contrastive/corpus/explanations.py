"""The output of `explain_corpus`, and the files beside it."""

from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import pyarrow as pa

from hf_contrastive.corpus.counterfactuals import edits_in, edits_path, survey, write_edits
from hf_contrastive.corpus.journal import Saved
from hf_contrastive.corpus.summary import Summary
from hf_contrastive.corpus.writing import OutputRecord, RunRecord, rows_in, with_sources, write_lines, write_parquet
from hf_contrastive.data.roles import gold_column
from hf_contrastive.data.table import Table
from hf_contrastive.display.html import page
from hf_contrastive.json_types import JsonValue
from hf_contrastive.results.stored import COLUMNS
from hf_contrastive.storage import replacing


class ExplanationWriter:
    def __init__(self, output: Path, table: Table) -> None:
        self._output, self._table, self._summary = output, table, Summary()

    def write(self, path: Path, saved: Saved, record: OutputRecord) -> None:
        table, suffix = self._table, self._output.suffix.lower()
        groups = with_sources(self._counted(saved), table, saved)
        if suffix == ".jsonl":
            write_lines(path, groups)
        elif suffix == ".parquet":
            write_parquet(path, groups, table, record, COLUMNS)
        else:
            column = gold_column(table, record["label_column"])
            rows = ({**row, "gold": column and table.cell(row["source"], column)} for row in rows_in(groups))
            path.write_text(page(rows, record["model"] or "", record["labels"]), encoding="utf-8")

    def conclude(self, saved: Saved, record: OutputRecord, scratch: Path) -> RunRecord:
        edits = (
            {"counterfactuals": self._write_edits(saved, scratch)} if record["options"].get("counterfactuals") else {}
        )
        return {**edits, **self._summary.as_keys()}

    def _counted(self, saved: Saved) -> Iterator[pa.Table]:
        for group in saved.groups():
            self._summary.add(group)
            yield group

    def _write_edits(self, saved: Saved, scratch: Path) -> dict[str, JsonValue]:
        """A file of that name may hold someone's labels, so it is never replaced."""
        path = edits_path(self._output)
        names = chain([path], (path.with_suffix(f".{number}.csv") for number in count(2)))
        path = next(name for name in names if not name.exists())
        others, rows = survey(edits_in(saved.groups()))
        with replacing(path, scratch=scratch) as part:
            write_edits(part, edits_in(saved.groups()), others)
        return {"file": path.name, "edits": rows.total(), "rows": len(rows)}
