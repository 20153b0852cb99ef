"""Records as tables: grouping them, naming each group, and writing CSV and LaTeX."""

import io
from collections.abc import Sequence
from typing import NamedTuple

from hf_contrastive.display.latex import CHARACTER, escaped
from hf_contrastive.display.layout import plain
from hf_contrastive.display.spreadsheet import write_csv
from hf_contrastive.studies.records import Dimension, StudyRecord
from hf_contrastive.studies.sections import Section

# What a heading says for a record's value: a pattern for any value of a key, and words for particular values.
_PATTERNS = {"human": "{} rationales", "explanation": "{} explanation", "marks": "{} marks"}
_HEADINGS = {
    ("mode", "predicted"): "explaining the prediction",
    ("mode", "gold"): "explaining the gold label",
    ("measure", "seconds a text"): "seconds per text",
    ("measure", "length"): "words marked",
    ("measure", "spearman"): "similarity of the two explanations",
    ("measure", "confidence and spearman"): "correlation of confidence with that similarity",
    ("measure", "confidence and contrastive entropy"): "correlation of confidence with contrastive entropy",
    ("measure", "confidence and non-contrastive entropy"): "correlation of confidence with non-contrastive entropy",
    ("between", "the two settings"): "contrastive and non-contrastive majorities",
}


class RecordTable(NamedTuple):
    columns: list[str]
    groups: dict[str, dict[str, dict[str, StudyRecord]]]  # by the headings of the group, the row and the column


def table_of(section: Section, records: Sequence[StudyRecord]) -> RecordTable:
    groups: dict[str, dict[str, dict[str, StudyRecord]]] = {}
    for record in records:
        group, row, column = (heading(record, keys) for keys in (section.groups, section.rows, section.series))
        groups.setdefault(group, {}).setdefault(row, {})[column] = record
    return RecordTable(list(grouped(records, section.series)), groups)


def grouped(records: Sequence[StudyRecord], keys: Sequence[Dimension]) -> dict[str, list[StudyRecord]]:
    """By the heading of each group, in the order of their first records."""
    groups: dict[str, list[StudyRecord]] = {}
    for record in records:
        groups.setdefault(heading(record, keys), []).append(record)
    return groups


def heading(record: StudyRecord, keys: Sequence[Dimension]) -> str:
    values = {key: value for key in keys if (value := record[key]) is not None}
    parts = [_HEADINGS.get((key, x)) or _PATTERNS.get(key, "{}").format(plain(x)) for key, x in values.items()]
    return ", ".join(parts) or ("all classes" if keys else "")


def csv_table(records: Sequence[StudyRecord]) -> str:
    """A row for each record."""
    content = io.StringIO()
    write_csv(content, list({key: None for record in records for key in record}), records)
    return content.getvalue()


def latex_table(section: Section, records: Sequence[StudyRecord]) -> str:
    """A `tabular` to `\\input`, which needs T1 fonts and no package."""
    columns, groups = table_of(section, records)
    lines = [" & ".join(["", *map(escaped, columns)]) + r" \\ \hline"]
    for group, rows in groups.items():
        if group:
            lines.append(rf"\multicolumn{{{len(columns) + 1}}}{{l}}{{\textit{{{escaped(group)}}}}} \\")
        for title, by_column in rows.items():
            cells = [_latex_cell(by_column[column]) if column in by_column else "--" for column in columns]
            lines.append(" & ".join([escaped(title), *cells]) + r" \\")
    start = rf"\begin{{tabular}}{{l{'r' * len(columns)}}}\hline"
    return "\n".join([f"% {section.title}", CHARACTER + start, *lines, r"\hline\end{tabular}", ""])


def _latex_cell(record: StudyRecord) -> str:
    if record["estimate"] is None:
        return "undefined"
    has_interval = record.get("low") is not None
    interval = rf" {{\scriptsize$({record['low']:.2f}, {record['high']:.2f})$}}" if has_interval else ""
    return f"${record['estimate']:.3f}${interval}"
