"""The files of annotation tools and of datasets with rationales, as rows in our own columns."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hf_contrastive.data.eraser import Eraser
from hf_contrastive.data.table import BadRow, Reading, Row, Table
from hf_contrastive.errors import InputError
from hf_contrastive.text.words import split_words

Record = dict[str, Any]
Convert = Callable[[Record], Record | str]  # a row in our columns, or why it is left out
_PRODIGY = ("_input_hash", "_task_hash", "_annotator_id", "_session_id", "_view_id", "tokens", "spans")
NUMBER = "row in the file"  # the key of that, as some rows are left out


def in_own_columns(table: Table, reading: Reading) -> Table:
    """A table of any other layout stays as it is."""
    convert = _converter(table, reading)
    if convert is None:
        return table
    rows: list[Row] = []
    left_out: dict[str, list[int]] = {}
    for number, row in enumerate(table.rows(), 1):
        try:
            found = row if isinstance(row, BadRow) else convert(row)
        except InputError as error:
            raise InputError(f"Row {number} of {table.name}: {error}") from None
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise InputError(
                f"Row {number} of {table.name} is not laid out as its format has it ({error!r}). Export it again."
            ) from None
        if isinstance(found, str):
            left_out.setdefault(found, []).append(number)
        else:
            rows.append(found if isinstance(found, BadRow) else _labelled(found, row, reading) | {NUMBER: number})
    for reason, numbers in left_out.items():
        warnings.warn(
            f"Rows of {table.name} that {reason} are left out: {len(numbers)}, from row {numbers[0]}.", stacklevel=2
        )
    columns = ["text", *(key for row in rows if isinstance(row, dict) for key, x in row.items() if x is not None)]
    return replace(table, columns=list(dict.fromkeys(columns)), rows=lambda: iter(rows), schema=None, class_names={})


def _converter(table: Table, reading: Reading) -> Convert | None:
    columns = set(table.columns)
    if {"post_tokens", "annotators"} <= columns:
        return _hatexplain
    if {"annotation_id", "evidences"} <= columns:
        return Eraser(table)
    if {"data", "annotations"} <= columns:
        return lambda row: _label_studio(row, reading.text_column)
    if {"text", "answer"} <= columns and not columns.isdisjoint(_PRODIGY):
        return _prodigy
    if any(re.fullmatch(r"Sentence1_marked_\d", column) for column in columns):
        return _esnli
    # A column of entities beside a plain label may be there for something else.
    may_be_doccano = "text" in columns and ("cats" in columns or not {"entities", "label"} <= columns)
    if may_be_doccano and any(isinstance(row, dict) and _doccano_spans(row) for row in table.rows()):
        return _doccano
    return None


def _labelled(found: Record, row: Any, reading: Reading) -> Record:
    """`--label-column` may point into the row, as `meta.section` does."""
    value = row
    for key in reading.label_column.split(".") if reading.label_column else ():
        value = value.get(key) if isinstance(value, Mapping) else None
    return found | {reading.label_column or "label": value if reading.label_column else found["label"]}


def _one_label(labels: Any) -> Any:
    if isinstance(labels, list) and len(labels) > 1:
        raise InputError(f"It has the labels {labels!r:.80}, and a rationale explains one. Keep one.")
    return next(iter(labels), None) if isinstance(labels, list) else labels


def _majority(labels: Sequence[Any]) -> list[Any]:
    """The label that most annotators chose, or nothing if two are level."""
    counts = Counter(label for label in labels if label is not None).most_common(2) or [(None, 0)]
    return [counts[0][0]] if len(counts) == 1 or counts[0][1] > counts[1][1] else []


def _prodigy(row: Record) -> Record | str:
    if row["answer"] != "accept":
        return "were not accepted"
    tokens, meta = row.get("tokens") or [], row.get("meta") or {}
    spans = [
        [span["start"], span["end"]]
        if "start" in span
        else [tokens[span["token_start"]]["start"], tokens[span["token_end"]]["end"]]
        for span in row.get("spans") or ()
    ]
    label = _one_label(row.get("label", row.get("accept", meta.get("label"))))
    if label is None and len(meta) == 1 and isinstance(only := next(iter(meta.values())), str):
        warnings.warn(
            f"The label is taken from meta.{next(iter(meta))}. If that is wrong, pass --label-column.", stacklevel=2
        )
        label = only
    words = [word for token in tokens if (word := row["text"][token["start"] : token["end"]]).strip()]
    annotator = row.get("_annotator_id") or row.get("_session_id")
    setting = "contrastive_spans" if row.get("foil") else "spans"
    return {
        "text": row["text"],
        "label": label,
        "words": words or None,
        setting: [spans],
        "annotator": annotator,
        "foil": row.get("foil"),
    }


def _label_studio(row: Record, text_column: str | None) -> Record | str:
    text, votes = row["data"][text_column or "text"], []
    for index, annotation in enumerate(x for x in row["annotations"] if not x.get("was_cancelled")):
        values = {
            kind: [x["value"] for x in annotation["result"] if x.get("type") == kind] for kind in ("labels", "choices")
        }
        label = _one_label([choice for value in values["choices"] for choice in value["choices"]])
        who = index if annotation.get("completed_by") is None else annotation["completed_by"]
        name = who.get("email", who.get("id")) if isinstance(who, Mapping) else who
        votes.append((label, str(name), [_in_characters(text, value) for value in values["labels"]]))
    if not votes:
        return "nobody annotated"
    if not (agreed := _majority([label for label, _, _ in votes])):
        return "have no majority for a label"
    # One who chose another label gave reasons for that one.
    names, spans = zip(*((name, spans) for label, name, spans in votes if label in (None, agreed[0])), strict=True)
    label = row["data"].get("label") if agreed[0] is None else agreed[0]
    return {text_column or "text": text, "label": label, "spans": list(spans), "annotators": list(names)}


def _in_characters(text: str, value: Record) -> list[int]:
    """A browser may count an emoji as two. The marked text that comes with the span tells."""
    bounds = [value["start"], value["end"]]
    halves = text.encode("utf-16-le", "surrogatepass")
    counted = [len(halves[: 2 * bound].decode("utf-16-le", "ignore")) for bound in bounds]
    is_off = "text" in value and text[slice(*bounds)] != value["text"] == text[slice(*counted)]
    return counted if is_off else bounds


def _doccano_spans(row: Record) -> list[list[int]]:
    spans = []
    for key in ("entities", "label", "labels"):
        for item in row[key] if isinstance(row.get(key), list) else ():
            if isinstance(item, Mapping) and "start_offset" in item:
                spans.append([item["start_offset"], item["end_offset"]])
            elif isinstance(item, Mapping) and {"start", "end"} <= item.keys() and "cats" in row:
                spans.append([item["start"], item["end"]])
            elif isinstance(item, list) and len(item) == 3:
                spans.append(item[:2])
    return spans


def _doccano(row: Record) -> Record:
    named = row["label"] if isinstance(row.get("label"), (str, int)) else None
    return {"text": row["text"], "label": _one_label(row.get("cats") or named), "spans": [_doccano_spans(row)]}


def _hatexplain(row: Record) -> Record | str:
    if not (agreed := _majority([annotator["label"] for annotator in row["annotators"]])):
        return "have no majority for a label"
    words, masks = row["post_tokens"], row.get("rationales") or None
    return {"text": " ".join(words), "label": agreed[0], "words": words, "annotations": masks}


def _esnli(row: Record) -> Record:
    texts, masks = [row["Sentence1"], row["Sentence2"]], []
    words = list(split_words(texts))
    for annotator in "123":
        marked = [row.get(f"Sentence{number}_marked_{annotator}") for number in (1, 2)]
        if all(marked):
            inside = [_starred(text, str(starred)) for text, starred in zip(texts, marked, strict=True)]
            masks.append([int(not inside[segment].isdisjoint(range(start, end))) for segment, start, end in words])
    listed = [texts[segment][start:end] for segment, start, end in words]
    return {
        "text": texts[0],
        "text_pair": texts[1],
        "label": row["gold_label"],
        "words": listed,
        "annotations": masks or None,
    }


def _starred(text: str, marked: str) -> set[int]:
    """The characters of the text that stand between asterisks in its marked copy, whose spaces may differ."""
    visible = [index for index, character in enumerate(text) if not character.isspace()]
    found, at, is_inside = set(), 0, False
    for character in "".join(marked.split()):
        if at < len(visible) and character == text[visible[at]]:
            found |= {visible[at]} if is_inside else set()
            at += 1
        elif character == "*":
            is_inside = not is_inside
        else:
            at = -1
            break
    if at != len(visible):
        raise InputError(f"The marked sentence {marked!r:.80} is not {text!r:.80} with asterisks. Correct it.")
    return found
