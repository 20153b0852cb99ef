"""The rows to train, validate and test on."""

import random
import re
import warnings
from collections import defaultdict
from collections.abc import Collection

from hf_contrastive.data.exports import in_own_columns
from hf_contrastive.data.grid import names_a_text
from hf_contrastive.data.label_sets import Answer
from hf_contrastive.data.labelled import Labelled, Rows, texts_of
from hf_contrastive.data.sources import DataSource, name_of, open_splits
from hf_contrastive.data.splits import WHOLE
from hf_contrastive.data.table import DataRow, Fields, Reading, Table, checked_row
from hf_contrastive.errors import InputError

HELD_OUT = 0.1
SHORTEST_PHRASE = 4  # words; SST-2 trains on the phrases of its sentences too, and shorter ones recur anywhere
# The datasets that the sentences of `sentiment_rationales` were drawn from, and the config that has them.
ANNOTATED = {"sst2": "sst2", "stanfordnlp/sst2": "sst2", "dynasent": "dynasent"}


def training_splits(
    data: Labelled, seed: int, unwanted: list[str], annotated: Rows | None = None
) -> tuple[dict[str, Rows], int]:
    """The splits, with validation rows held out if there are none, and how many `unwanted` rows were left out.

    The `annotated` texts end up in the training split, and in no other.
    """
    splits = {split: rows for split, rows in data.splits.items() if split in ("validation", "test")}
    splits["train"] = data.splits.get("train") or data.splits.get(WHOLE, [])
    if unused := [split for split in data.splits if split not in (*splits, WHOLE)]:
        warnings.warn(
            f"The splits {', '.join(unused)} are not used. To use one, name it train, validation or test.", stacklevel=2
        )
    before = sum(map(len, splits.values()))
    for split in {"train", "validation"}.intersection(splits):
        splits[split] = without_texts(splits[split], unwanted)
    left_out = before - sum(map(len, splits.values()))
    annotated_texts = {text_key(row): row for row in annotated or ()}
    if annotated_texts:
        present = set(map(text_key, splits["train"]))
        others = {
            split: [row for row in rows if text_key(row) not in annotated_texts] for split, rows in splits.items()
        }
        new = [row for key, row in annotated_texts.items() if key not in present]
        splits = {split: rows for split, rows in others.items() if rows} | {"train": splits["train"] + new}
    if len({row["label"] for row in splits["train"]}) < 2:
        raise InputError(
            f"Training needs rows of two or more labels, in a split named train if there are splits. Found "
            f"{len(splits['train'])} such rows; the splits are {[split or 'unnamed' for split in data.splits]}."
        )
    if not splits.get("validation"):
        splits["train"], splits["validation"] = _hold_out(splits["train"], seed, annotated_texts)
    return splits, left_out


def texts_to_leave_out(dataset: DataSource | None, reading: Reading, leave_out: DataSource | None) -> list[str]:
    name = "" if dataset is None else name_of(dataset)
    config = ANNOTATED.get(str(reading.config) if name in ("glue", "nyu-mll/glue") else name)
    sources: list[tuple[DataSource, Reading]] = [("sentiment_rationales", Reading(config=config))] if config else []
    if leave_out is not None:
        configs = ("sst2", "dynasent") if name_of(leave_out) == "sentiment_rationales" else (None,)
        sources += [(leave_out, Reading(config=name, encoding=reading.encoding)) for name in configs]
    texts = []
    for source, source_reading in sources:
        for table in (
            table
            for whole in open_splits(source, source_reading).values()
            for table in _readable(whole, source_reading)
        ):
            fields = Fields(table, Reading(text_column=table.column(reading.text_column or "text")), lists=())
            rows = (checked_row(row, number, table) for number, row in enumerate(table.rows(), 1))
            texts += [str(fields(row)["text"]) for row in rows]
    return texts


def _readable(source: Table, reading: Reading) -> list[Table]:
    """Each file by itself. One that has no column of texts may be an annotation tool's."""
    return [
        table
        for part in source.parts or [source]
        for table in ([part] if names_a_text(part.columns, reading) else in_own_columns(part, reading))
    ]


def without_texts(rows: Rows, unwanted: list[str]) -> Rows:
    """Compares letters and digits only, as releases of one corpus differ in case, spaces and punctuation."""
    whole = set(map(_letters, unwanted)) - {""}
    joined = "\n".join(whole)

    def is_unwanted(text: str) -> bool:
        letters = _letters(text)
        return letters in whole or (len(re.findall(r"\w+", text)) >= SHORTEST_PHRASE and letters in joined)

    return [row for row in rows if not is_unwanted(str(row["text"]))] if whole else rows


def text_key(row: DataRow) -> str:
    """The same for copies of a text that differ in case, spaces or punctuation."""
    return "\n".join(_letters(text) or text for text in texts_of(row))


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text.casefold())


def _hold_out(rows: Rows, seed: int, annotated_texts: Collection[str]) -> tuple[Rows, Rows]:
    """A share of each label's texts. Copies of one text stay on one side. Annotated ones stay if they can."""
    texts: defaultdict[Answer, dict[str, None]] = defaultdict(dict)
    rest = [row for row in rows if text_key(row) not in annotated_texts] if annotated_texts else rows
    for row in rest if len(rest) >= 2 * HELD_OUT * len(rows) else rows:
        label = row["label"]  # most sets of labels are rare, so a set goes by its first
        texts[label if isinstance(label, str) else label[:1]][str(row["text"])] = None
    draw, held = random.Random(seed), set()
    for label_texts in texts.values():
        if len(label_texts) > 1:
            held.update(draw.sample(list(label_texts), max(1, round(HELD_OUT * len(label_texts)))))
    if not held:
        raise InputError("No label has two different texts, so none can be held out for validation. Add more rows.")
    return [row for row in rows if row["text"] not in held], [row for row in rows if row["text"] in held]
