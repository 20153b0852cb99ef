"""The rows to train, validate and test on."""

import random
import re
from collections import defaultdict
from typing import Any

from hf_contrastive.data.labelled import Labelled, Rows
from hf_contrastive.data.sources import WHOLE, name_of, open_splits
from hf_contrastive.data.table import Fields, Reading
from hf_contrastive.errors import InputError

HELD_OUT = 0.1
SHORTEST_PHRASE = 4  # words; SST-2 trains on the phrases of its sentences too, and shorter ones recur anywhere
# The datasets that the sentences of `sentiment_rationales` were drawn from, and the config that has them.
ANNOTATED = {"sst2": "sst2", "stanfordnlp/sst2": "sst2", "dynasent": "dynasent"}


def training_splits(data: Labelled, seed: int, unwanted: list[str]) -> tuple[dict[str, Rows], int]:
    """The splits, with validation rows held out if there are none, and how many `unwanted` rows were left out."""
    splits = {split: rows for split, rows in data.splits.items() if split in ("validation", "test")}
    splits["train"] = data.splits.get("train") or data.splits.get(WHOLE, [])
    before = sum(map(len, splits.values()))
    for split in {"train", "validation"}.intersection(splits):
        splits[split] = _without(splits[split], unwanted)
    left_out = before - sum(map(len, splits.values()))
    if len({row["label"] for row in splits["train"]}) < 2:
        raise InputError(
            f"Training needs rows of two or more labels, in a split named train if there are splits. Found "
            f"{len(splits['train'])} such rows; the splits are {[split or 'unnamed' for split in data.splits]}."
        )
    if not splits.get("validation"):
        splits["train"], splits["validation"] = _hold_out(splits["train"], seed)
    return splits, left_out


def texts_to_leave_out(dataset: Any, reading: Reading, leave_out: Any) -> list[str]:
    name = name_of(dataset)
    config = ANNOTATED.get(str(reading.config) if name in ("glue", "nyu-mll/glue") else name)
    sources = [("sentiment_rationales", Reading(config=config))] if config else []
    if leave_out is not None:
        ours = name_of(leave_out) == "sentiment_rationales"
        sources += [(leave_out, Reading(config=name)) for name in (("sst2", "dynasent") if ours else (None,))]
    texts = []
    for source, how in sources:
        for table in open_splits(source, how).values():
            fields = Fields(table, Reading(text_column=table.column(reading.text_column or "text")), lists=())
            texts += [str(fields(row)["text"]) for row in table.rows()]
    return texts


def _without(rows: Rows, unwanted: list[str]) -> Rows:
    """Compares letters and digits only, as releases of one corpus differ in case, spaces and punctuation."""
    whole = set(map(_letters, unwanted)) - {""}
    joined = "\n".join(whole)

    def is_unwanted(text: str) -> bool:
        letters = _letters(text)
        return letters in whole or (len(re.findall(r"\w+", text)) >= SHORTEST_PHRASE and letters in joined)

    return [row for row in rows if not is_unwanted(str(row["text"]))] if whole else rows


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text.casefold())


def _hold_out(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """A share of each label's texts. Copies of one text stay on one side."""
    texts: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        texts[row["label"]][str(row["text"])] = None
    draw, held = random.Random(seed), set()
    for own in texts.values():
        if len(own) > 1:
            held.update(draw.sample(list(own), max(1, round(HELD_OUT * len(own)))))
    if not held:
        raise InputError("No label has two different texts, so none can be held out for validation. Add more rows.")
    return [row for row in rows if row["text"] not in held], [row for row in rows if row["text"] in held]
