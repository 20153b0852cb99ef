"""Word lists: stop words, and gendered words."""

from typing import Any

from hf_contrastive.data.sources import open_table
from hf_contrastive.data.table import BadRow, Reading
from hf_contrastive.errors import InputError
from hf_contrastive.text.words import folded

_GENDERED = {
    "female": "she her hers herself woman women girl girls female lady mother daughter sister wife mrs ms miss",
    "male": "he him his himself man men boy boys male gentleman father son brother husband mr sir",
}
_GENDERS = {"f": "female", "female": "female", "m": "male", "male": "male"}


def read_stop_words(source: Any) -> list[str] | None:
    return None if source is None else [word for word, _ in _entries(source)]


def read_genders(source: Any) -> dict[str, str]:
    """Each word's gender. Words of a list without a `gender` column are just "gendered"."""
    if source is None:
        return {word: gender for gender, words in _GENDERED.items() for word in words.split()}
    genders = {word: "gendered" if own is None else _GENDERS.get(own) for word, own in _entries(source)[::-1]}
    if not any(genders.values()):
        raise InputError("No word of the gender lexicon has the gender f, m, female or male. Use those values.")
    return {word: gender for word, gender in genders.items() if gender}


def _entries(source: Any) -> list[tuple[str, str | None]]:
    table = open_table(source, Reading(text_column="word"))
    words, genders = table.column("word", "text"), table.column("gender")
    if words is None:
        raise InputError(f"{table.name} needs a column named `word`, or a word on each line of a .txt file.")
    entries = []
    for number, row in enumerate(table.rows(), 1):
        if isinstance(row, BadRow):
            raise InputError(f"Row {number} of {table.name}: {row.reason}")
        gender = None if genders is None else str(row.get(genders)).strip().lower()
        entries.append((folded(str(row.get(words) or "")), gender))
    if not entries:
        raise InputError(f"{table.name} has no words. Check that it is the right file.")
    return entries
