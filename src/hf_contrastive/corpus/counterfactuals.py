"""A corpus's counterfactuals as rows to be labelled, which `train` then reads."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from hf_contrastive.display.spreadsheet import ORIGINAL_ROW, write_csv
from hf_contrastive.json_types import JsonValue
from hf_contrastive.result_types import Counterfactual
from hf_contrastive.results.stored import unpacked

_OTHER_TEXTS = ("text_pair", "choices", "messages", "documents")


def edits_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.counterfactuals.csv")


def edits_in(groups: Iterable[pa.Table]) -> Iterator[tuple[int, str, Counterfactual]]:
    """Each edit, after the number and the text of its original."""
    for group in groups:
        for row in map(unpacked, group.select(["row", "text", "counterfactuals"]).to_pylist()):
            yield from ((row["row"], row["text"], edit) for edit in row["counterfactuals"] or ())


def survey(edits: Iterable[tuple[int, str, Counterfactual]]) -> tuple[list[str], Counter[int]]:
    """The keys beside `text` that any input has, and the number of each row's edits.

    Only those keys get a column, as an empty one would make each row a pair.
    """
    used: set[str] = set()
    counts: Counter[int] = Counter()
    for row, _, edit in edits:
        used.update(key for key in _OTHER_TEXTS if edit.get(key) is not None)
        counts[row] += 1
    return [key for key in _OTHER_TEXTS if key in used], counts


def write_edits(path: Path, edits: Iterable[tuple[int, str, Counterfactual]], others: list[str]) -> None:
    """`label` is empty: that the model gives the foil does not make the foil right."""
    columns = ["text", *others, "label", "prediction", "changes", "original", ORIGINAL_ROW]
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, columns, (_record(*edit, others) for edit in edits))


def _record(row: int, original: str, edit: Counterfactual, others: list[str]) -> dict[str, JsonValue]:
    changes = "; ".join(f"{change['old']} → {change['new'] or '(deleted)'}" for change in edit["changes"])
    texts = {key: edit.get(key) for key in others}
    cells = {key: x if isinstance(x, str | None) else json.dumps(x, ensure_ascii=False) for key, x in texts.items()}
    about = {"prediction": edit["prediction"], "changes": changes, "original": original, ORIGINAL_ROW: row}
    return {"text": edit["text"], **cells, **about}
