"""Prodigy's `db-out` files, with a row for each annotator of each text."""

from hf_contrastive.data.conversion import LABEL_FLAG, MIXED_SPANS, REMARKS, Remark
from hf_contrastive.data.table import DataRow, Reading, Table

_KEYS = ("_input_hash", "_task_hash", "_annotator_id", "_session_id", "_view_id", "tokens", "spans")


def is_prodigy(table: Table) -> bool:
    return {"text", "answer"} <= set(table.columns) and not set(table.columns).isdisjoint(_KEYS)


def convert(reading: Reading, row: DataRow) -> DataRow | str:
    if row["answer"] != "accept":
        return "were not accepted"
    tokens, meta = row.get("tokens") or [], row.get("meta") or {}
    accepted = [span for span in row.get("spans") or () if span.get("answer") in (None, "accept")]
    spans = [
        [span["start"], span["end"]]
        if span.get("start") is not None
        else [tokens[span["token_start"]]["start"], tokens[span["token_end"]]["end"]]
        for span in accepted
    ]
    remarks = [MIXED_SPANS] if len({span.get("label") for span in accepted}) > 1 else []
    label = None if reading.label_column else row.get("label", row.get("accept", meta.get("label")))
    if label is None and not reading.label_column and [type(value) for value in meta.values()] == [str]:
        ((key, label),) = meta.items()
        remarks.append(Remark(f"whose label is taken from meta.{key}", f"If that is wrong, pass {LABEL_FLAG}."))
    words = [word for token in tokens if (word := row["text"][token["start"] : token["end"]]).strip()]
    return {
        "text": row["text"],
        "label": label,
        "words": words or None,
        "contrastive_spans" if row.get("foil") else "spans": [spans],
        "annotator": row.get("_annotator_id") or row.get("_session_id"),
        "foil": row.get("foil"),
        REMARKS: remarks,
    }
