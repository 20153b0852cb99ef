"""Records as tables: grouping them, and naming each group."""

import csv
import io
from collections.abc import Sequence
from html import escape
from typing import Any

from hf_contrastive.display.latex import CHARACTER, escaped
from hf_contrastive.display.layout import plain
from hf_contrastive.studies.records import Record
from hf_contrastive.studies.sections import Section

_WORDING = {"human": "{} human", "explanation": "{} model", "mode": "mode {}", "marks": "{} marks"}


def grouped(records: Sequence[Record], keys: Sequence[str]) -> dict[str, list[Record]]:
    """By the name of each group, in the order of their first records."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(name_of(record, keys), []).append(record)
    return groups


def name_of(record: Record, keys: Sequence[str]) -> str:
    parts = [_WORDING.get(key, "{}").format(plain(record[key])) for key in keys if record[key] is not None]
    return ", ".join(parts) or ("all classes" if keys else "")


def html_table(section: Section, records: Sequence[Record]) -> str:
    columns = list(grouped(records, section.series))
    lines = ["<tr><td></td>" + "".join(f"<th>{escape(column)}</th>" for column in columns) + "</tr>"]
    for group, members in grouped(records, section.groups).items():
        if group:
            lines.append(f'<tr class="group"><th colspan="{len(columns) + 1}">{escape(group)}</th></tr>')
        for name, own in grouped(members, section.rows).items():
            one_size = len({record["n"] for record in own}) == 1
            cells = {name_of(record, section.series): _cell(record, with_size=not one_size) for record in own}
            size = f"{own[0]['n']:,} texts" if one_size else ""
            training = f", {own[0]['training']:,} in training" if own[0].get("training") else ""
            head = f"<th>{escape(name)}<small>{size}{training}</small></th>"
            lines.append(
                f"<tr>{head}{''.join(f'<td>{cells.get(column) or chr(8211)}</td>' for column in columns)}</tr>"
            )
    return f'<div class="wide"><table>{"".join(lines)}</table></div>'


def csv_table(records: Sequence[Record]) -> str:
    """A row for each record. A name that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{plain(value)}" if is_formula else plain(value) if isinstance(value, str) else value

    content = io.StringIO()
    writer = csv.DictWriter(content, list({key: None for record in records for key in record}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in record.items()} for record in records)
    return "\ufeff" + content.getvalue()  # by which Excel knows UTF-8


def latex_table(section: Section, records: Sequence[Record]) -> str:
    """A `tabular` to `\\input`, which needs T1 fonts and no package."""
    columns = list(grouped(records, section.series))
    lines = [" & ".join(["", *map(escaped, columns)]) + r" \\ \hline"]
    for group, members in grouped(records, section.groups).items():
        lines += [rf"\multicolumn{{{len(columns) + 1}}}{{l}}{{\textit{{{escaped(group)}}}}} \\"] if group else []
        for name, listed in grouped(members, section.rows).items():
            cells = {name_of(record, section.series): _latex_cell(record) for record in listed}
            lines.append(" & ".join([escaped(name), *(cells.get(column, "--") for column in columns)]) + r" \\")
    start = rf"\begin{{tabular}}{{l{'r' * len(columns)}}}\hline"
    return "\n".join([f"% {section.title}", CHARACTER + start, *lines, r"\hline\end{tabular}", ""])


def _latex_cell(record: Record) -> str:
    if record["estimate"] is None:
        return "undefined"
    has_interval = record.get("low") is not None
    interval = rf" {{\scriptsize$({record['low']:.2f}, {record['high']:.2f})$}}" if has_interval else ""
    return f"${record['estimate']:.3f}${interval}"


def _cell(record: Record, with_size: bool) -> str:
    if record["estimate"] is None:
        return "undefined"
    notes = [f"{record['low']:.2f} to {record['high']:.2f}"] if record.get("low") is not None else []
    if record.get("random") is not None:
        notes.append(f"random {record['random']:.2f}")
    if "p" in record:
        notes.append(f"p = {record['p']:.2g}")
    if with_size:
        notes.append(f"{record['n']:,} texts")
    return f"{record['estimate']:.3f}" + "".join(f"<small>{note}</small>" for note in notes)
