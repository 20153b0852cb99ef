"""Human rationales as users bring them, masks or spans from one annotator or several, in one form."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_contrastive.data.labelled import Rows
from hf_contrastive.errors import InputError
from hf_contrastive.scoring.masks import majority_vote, read_annotations, spans_to_mask
from hf_contrastive.scoring.values import read_values
from hf_contrastive.text.words import locate_words, split_words

PREFIXES = {"non-contrastive": "", "contrastive": "contrastive_"}  # the two settings in which people are asked
_FORMS = ("annotations", "rationales", "rationale", "spans")  # the first that a row has counts
COLUMNS = ("words", "gaze", *(prefix + form for prefix in PREFIXES.values() for form in _FORMS))


def with_rationales(rows: Rows) -> Rows:
    """Adds `votes`, each annotator's mask by setting, and `masks`, their majority. Rows of one text that name an
    `annotator` become one row."""
    merged: dict[Any, dict[str, Any]] = {}
    for index, row in enumerate(rows):
        try:
            row = _read(row)
            key = (row["text"], row.get("text_pair"), row["label"], row.get("foil")) if "annotator" in row else index
            if (first := merged.setdefault(key, row)) is not row and row["votes"]:
                if first["votes"] and first["words"] != row["words"]:
                    raise InputError("Another annotator's row has the same text in other words. Use one `words` list.")
                first["words"] = row["words"]
                for setting, votes in row["votes"].items():
                    first["votes"].setdefault(setting, []).extend(votes)
        except InputError as error:
            raise InputError(f"{row['row']}: {error}") from None
    return [{**row, "masks": {s: majority_vote(v) for s, v in row["votes"].items()}} for row in merged.values()]


def _read(row: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for setting, prefix in PREFIXES.items():
        if name := next((prefix + form for form in _FORMS if prefix + form in row), None):
            given[setting] = name, _per_annotator(name, row[name])
    if not given:
        return {**row, "votes": {}}
    texts = [str(row[key]) for key in ("text", "text_pair") if key in row]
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
    return {**row, "words": words, "votes": votes}


def _per_annotator(name: str, value: Any) -> list[Any]:
    if not isinstance(value, (list, tuple)):
        raise InputError(f"`{name}` must be a list, not {value!r:.60}.")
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
