"""e-SNLI (Camburu et al. 2018), in which each annotator's words stand between asterisks."""

import re

from hf_contrastive.data.table import DataRow, Table, column_key
from hf_contrastive.errors import InputError
from hf_contrastive.text.words import split_words


def is_esnli(table: Table) -> bool:
    return any(re.fullmatch(r"sentence1_marked_\d", column_key(column)) for column in table.columns)


def convert(row: DataRow) -> DataRow | str:
    cells = {column_key(column): value for column, value in row.items()}
    texts, masks = [cells["sentence1"], cells["sentence2"]], []
    if not all(text and text.strip() for text in texts):
        return "lack a sentence"
    words = list(split_words(texts))
    for annotator in "123":
        marked = [str(cells.get(f"sentence{number}_marked_{annotator}") or "").strip() for number in (1, 2)]
        if any(marked):
            # A sentence in which nothing is marked may have been left blank.
            inside = [_starred(text, starred or text) for text, starred in zip(texts, marked, strict=True)]
            masks.append([int(not inside[segment].isdisjoint(range(start, end))) for segment, start, end in words])
    return {
        "text": texts[0],
        "text_pair": texts[1],
        "label": cells["gold_label"],
        "words": [texts[segment][start:end] for segment, start, end in words],
        "annotations": masks or None,
    }


def _starred(text: str, marked: str) -> set[int]:
    """The characters of the text that stand between asterisks in its marked copy, whose spaces may differ."""
    visible = [index for index, character in enumerate(text) if not character.isspace()]
    starred, at, is_inside = set(), 0, False
    for character in "".join(marked.split()):
        if at < len(visible) and character == text[visible[at]]:
            starred |= {visible[at]} if is_inside else set()
            at += 1
        elif character == "*":
            is_inside = not is_inside
        else:
            at = -1
            break
    if at != len(visible):
        raise InputError(f"The marked sentence {marked!r:.80} is not {text!r:.80} with asterisks. Correct it.")
    return starred
