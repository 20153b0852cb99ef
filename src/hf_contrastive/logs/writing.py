"""The output of `cite_corpus`, and its report."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from hf_contrastive.corpus.journal import DONE, FAILED, Saved
from hf_contrastive.corpus.writing import OutputRecord, RunRecord, with_sources, write_lines, write_parquet
from hf_contrastive.data.table import Table
from hf_contrastive.display import citations, layout
from hf_contrastive.display.templating import render
from hf_contrastive.explainer.streams import characters_in, windows
from hf_contrastive.logs.summary import LISTED, Tally, findings
from hf_contrastive.result_types import CitationsFields
from hf_contrastive.results.columns import CITATION_COLUMNS, as_columns
from hf_contrastive.storage import write_text

ROWS_AT_ONCE = 100


def report_path(output: Path) -> Path:
    return output if output.suffix.lower() == ".html" else output.with_name(f"{output.name}.report.html")


class CitationWriter:
    def __init__(self, output: Path, table: Table) -> None:
        self._output, self._table, self._tally = output, table, Tally()

    def write(self, path: Path, saved: Saved, record: OutputRecord) -> None:
        suffix, groups = self._output.suffix.lower(), with_sources(self._groups(saved), self._table, saved)
        if suffix == ".jsonl":
            write_lines(path, groups)
        elif suffix == ".parquet":
            write_parquet(path, groups, self._table, record, CITATION_COLUMNS)
        else:
            for result in _results(saved):
                self._tally.add(result)
            path.write_text(self._report(saved, record), encoding="utf-8")

    def conclude(self, saved: Saved, record: OutputRecord, scratch: Path) -> RunRecord:
        if (path := report_path(self._output)) != self._output:
            write_text(path, self._report(saved, record), scratch)
        return {"truncated": self._tally.truncated, "report": path.name, "citations": self._tally.summary()}

    def _groups(self, saved: Saved) -> Iterator[pa.Table]:
        for results in windows(_results(saved), ROWS_AT_ONCE, characters_in):
            for result in results:
                self._tally.add(result)
            yield as_columns(results, CITATION_COLUMNS)

    def _report(self, saved: Saved, record: OutputRecord) -> str:
        summary, answers = self._tally.summary(), list(map(citations.cited_answer, self._tally.worst()))
        are_given = any(not answer.result.own_answer for answer in answers)
        return render(
            "logs/templates/report.html",
            title=f"Sources of the answers in {layout.shown_name(self._table.name)}",
            model=layout.shown_name(record["model"]),
            summary=summary,
            findings=findings(summary),
            notes=[citations.MEANING, *[citations.OF_ANOTHER] * are_given],
            answers=answers,
            failures=list(islice(saved.lines(FAILED), LISTED)),
            failed=int((saved.states == FAILED).sum()),
        )


def _results(saved: Saved) -> Iterator[CitationsFields]:
    return (CitationsFields(result, row=index + 1) for index, result in saved.lines(DONE))
