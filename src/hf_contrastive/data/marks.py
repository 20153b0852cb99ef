"""One row's rationales as users bring them, masks or spans from one annotator or several, as masks over its words."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from hf_contrastive.data.labelled import texts_of
from hf_contrastive.data.table import DataRow, as_list, with_whole_numbers
from hf_contrastive.errors import InputError
from hf_contrastive.scoring.masks import read_annotations, spans_to_mask
from hf_contrastive.scoring.values import read_values
from hf_contrastive.text.words import locate_words, split_words

PREFIXES = {"non-contrastive": "", "contrastive": "contrastive_"}  # the two settings in which people are asked
_FORMS = ("annotations", "rationales", "rationale", "spans")  # the first that a row has counts
COLUMNS = ("words", "gaze", *(prefix + form for prefix in PREFIXES.values() for form in _FORMS))
NAMES = ("annotator", "saved_at", *(f"{prefix}annotators" for prefix in PREFIXES.values()))


def columns_of_marks(row: DataRow) -> dict[str, str]:
    """By setting, the column that holds the row's marks."""
    present = {setting: [p + form for form in _FORMS if p + form in row] for setting, p in PREFIXES.items()}
    return {setting: names[0] for setting, names in present.items() if names}


def with_votes(row: DataRow) -> DataRow:
    """Adds `words`, and by setting each annotator's mask as `votes` and their names as `voters`."""
    marks = {setting: (name, _per_annotator(name, row[name])) for setting, name in columns_of_marks(row).items()}
    if not marks:
        return {**row, "votes": {}, "voters": {}}
    texts = texts_of(row)
    masks = {name: read_annotations(each, f"`{name}`") for name, each in marks.values() if not name.endswith("spans")}
    words = row.get("words") or _words(texts, [len(each[0]) for each in masks.values()])
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError(f"`words` must be a list of strings, not {words!r:.60}.")
    locate_words(texts, words)
    sizes = {name: len(each[0]) for name, each in masks.items()}
    if "gaze" in row:
        sizes["gaze"] = len(read_values(row["gaze"], "`gaze`"))
    for name, size in sizes.items():
        if size != len(words):
            raise InputError(f"`{name}` has {size} values for {len(words)} words. List the words in a `words` column.")
    if len(texts) > 1 and len(masks) < len(marks):
        raise InputError("A span does not say which text of a pair it is in. Give masks over `words` instead.")
    votes = {
        setting: masks[name].astype(int).tolist()
        if name in masks
        else [spans_to_mask(texts[0], spans, words) for spans in each]
        for setting, (name, each) in marks.items()
    }
    voters = {setting: _names(row, PREFIXES[setting], len(masks)) for setting, masks in votes.items()}
    return {**row, "words": words, "votes": votes, "voters": voters}


def _names(row: DataRow, prefix: str, count: int) -> list[str | None]:
    names = row.get(f"{prefix}annotators")
    if isinstance(names, str):
        names = as_list(f"{prefix}annotators", names) if names.lstrip().startswith("[") else names.split(",")
        names = None if str(row[f"{prefix}annotators"]).isdecimal() and count > 1 else names  # their number
    if not names or not isinstance(names, list):
        names = [row["annotator"]] if "annotator" in row else [None] * count
    if len(names) != count:
        warnings.warn(
            f"Some rows have another number of annotators' names than of rationales, so those have no name. Give "
            f"`{prefix}annotators` a name for each.",
            stacklevel=2,
        )
        return [None] * count
    return [None if name is None else str(name).strip() or None for name in names]


def _per_annotator(name: str, value: Any) -> list[Any]:
    if not isinstance(value, (list, tuple)):
        raise InputError(f"`{name}` must be a list, not {value!r:.60}.")
    value = with_whole_numbers(value) if name.endswith("spans") else value
    if name.endswith("spans") and all(isinstance(item, int) for item in value):  # characters, as in toxic spans
        if len(value) == 2 and abs(value[1] - value[0]) > 1:
            raise InputError(f"`{name}` {value} may be two characters or one span. Write a span as [{list(value)}].")
        return [[(position, position + 1) for position in value]]
    several = bool(value) and all(isinstance(item, (list, tuple)) for item in value)
    if several and name.endswith("spans"):
        several = all(isinstance(span, (list, tuple, Mapping)) for item in value for span in item)
    return list(value) if several else [value]


def _words(texts: Sequence[str], sizes: Sequence[int]) -> list[str]:
    """Split at spaces if the masks fit that, and else as the pipeline splits."""
    spaced = [word for text in texts for word in text.split()]
    if sizes and sizes[0] == len(spaced):
        return spaced
    return [texts[word.segment][word.start : word.end] for word in split_words(texts)]
