"""Human rationales as users bring them, masks or spans from one annotator or several, in one form."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import Any

from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.errors import InputError
from hf_contrastive.scoring.masks import majority_vote, read_annotations, spans_to_mask
from hf_contrastive.scoring.values import read_values
from hf_contrastive.text.words import locate_words, split_words

PREFIXES = {"non-contrastive": "", "contrastive": "contrastive_"}  # the two settings in which people are asked
_FORMS = ("annotations", "rationales", "rationale", "spans")  # the first that a row has counts
COLUMNS = ("words", "gaze", *(prefix + form for prefix in PREFIXES.values() for form in _FORMS))
NAMES = ("annotator", *(f"{prefix}annotators" for prefix in PREFIXES.values()))


def with_rationales(rows: Rows) -> Rows:
    """Adds, by setting, each annotator's mask as `votes`, their names as `voters`, and their majority as `masks`.

    Rows of one text that name an `annotator` become one row. Those without a foil join the first that has one.
    """
    merged: dict[Any, dict[str, Any]] = {}
    foils = {_asked(row): row["foil"] for row in reversed(rows) if "annotator" in row and "foil" in row}
    for index, row in enumerate(rows):
        try:
            row = _read(row)
            foil = row.get("foil", foils.get(_asked(row)))
            first = merged.setdefault((*_asked(row), foil) if "annotator" in row else index, row)
            if first is not row:
                _join(first, row)
        except InputError as error:
            raise InputError(f"{row['row']}: {error}") from None
    return [{**row, "masks": {s: majority_vote(v) for s, v in row["votes"].items()}} for row in merged.values()]


def without_annotators(rows: Rows, names: Collection[str]) -> Rows:
    found = []
    for row in rows:
        kept = {setting: [name not in names for name in voters] for setting, voters in row["voters"].items()}
        rest = {
            key: {s: list(compress(row[key][s], kept[s])) for s in kept if any(kept[s])} for key in ("votes", "voters")
        }
        found.append(row | rest | {"masks": {s: majority_vote(votes) for s, votes in rest["votes"].items()}})
    return found


def _asked(row: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(repr(row.get(key)) for key in ("text", "text_pair", "label"))


def _join(first: dict[str, Any], row: Mapping[str, Any]) -> None:
    if first["votes"] and row["votes"] and first["words"] != row["words"]:
        raise InputError("Another annotator's row has the same text in other words. Use one `words` list.")
    first.update({key: row[key] for key in ("foil", *(["words"] if row["votes"] else [])) if key in row})
    for setting, votes in row["votes"].items():
        masks, names = (first[key].setdefault(setting, []) for key in ("votes", "voters"))
        for name, mask in zip(row["voters"][setting], votes, strict=True):
            if name is None or name not in names:
                masks.append(mask)
                names.append(name)
            elif masks[names.index(name)] != mask:  # as when a file was saved twice
                warnings.warn(f"{name} marked some texts twice, in different ways. The later counts.", stacklevel=2)
                masks[names.index(name)] = mask


def _read(row: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for setting, prefix in PREFIXES.items():
        if name := next((prefix + form for form in _FORMS if prefix + form in row), None):
            given[setting] = name, _per_annotator(name, row[name])
    if not given:
        return {**row, "votes": {}, "voters": {}}
    texts = texts_of(row)
    masks = {name: read_annotations(own, f"`{name}`") for name, own in given.values() if not name.endswith("spans")}
    words = row.get("words") or _words(texts, [len(own[0]) for own in masks.values()])
    locate_words(texts, words)
    sizes = {name: len(own[0]) for name, own in masks.items()}
    if "gaze" in row:
        sizes["gaze"] = len(read_values(row["gaze"], "`gaze`"))
    for name, size in sizes.items():
        if size != len(words):
            raise InputError(f"`{name}` has {size} values for {len(words)} words. List the words in a `words` column.")
    if len(texts) > 1 and len(masks) < len(given):
        raise InputError("A span does not say which text of a pair it is in. Give masks over `words` instead.")
    votes = {
        setting: masks[name].astype(int).tolist() if name in masks else [spans_to_mask(texts[0], x, words) for x in own]
        for setting, (name, own) in given.items()
    }
    voters = {setting: _names(row, PREFIXES[setting], len(masks)) for setting, masks in votes.items()}
    return {**row, "words": words, "votes": votes, "voters": voters}


def _names(row: Mapping[str, Any], prefix: str, count: int) -> list[str | None]:
    names = row.get(f"{prefix}annotators") or ([row["annotator"]] if "annotator" in row else [])
    is_listed = isinstance(names, list) and len(names) == count
    return [None if name is None else str(name).strip() for name in names] if is_listed else [None] * count


def _per_annotator(name: str, value: Any) -> list[Any]:
    if not isinstance(value, (list, tuple)):
        raise InputError(f"`{name}` must be a list, not {value!r:.60}.")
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
