"""Word lists: stop words, gendered words, and words for a model to ignore."""

import os

from hf_contrastive.data.sources import DataSource, name_of, open_table
from hf_contrastive.data.table import Reading, checked_row
from hf_contrastive.errors import InputError
from hf_contrastive.text.words import folded, split_words

COMMENT = "# "
_GENDERED = {
    "female": "she her hers herself woman women girl girls female lady mother daughter sister wife mrs ms miss",
    "male": "he him his himself man men boy boys male gentleman father son brother husband mr sir",
}
_GENDERS = {"f": "female", "female": "female", "m": "male", "male": "male"}


def read_stop_words(source: DataSource | None, encoding: str | None = None) -> list[str] | None:
    return None if source is None else [word for word, _ in _entries(source, encoding)]


def read_genders(source: DataSource | None, encoding: str | None = None) -> dict[str, str]:
    """Each word's gender. Words of a list without a `gender` column are just "gendered"."""
    if source is None:
        return {word: gender for gender, words in _GENDERED.items() for word in words.split()}
    entries = _entries(source, encoding)
    genders = {word: "gendered" if value is None else _GENDERS.get(value) for word, value in reversed(entries)}
    if not any(genders.values()):
        raise InputError("No word of the gender lexicon has the gender f, m, female or male. Use those values.")
    return {word: gender for word, gender in genders.items() if gender}


def read_ignored(source: DataSource, encoding: str | None = None) -> list[str]:
    """From "gender", a list, or a file with a word or phrase on each line, where "# " begins a comment."""
    if isinstance(source, str) and source == "gender":
        return [*read_genders(None), "he's", "she's", "he'd", "she'd", "he'll", "she'll"]
    if isinstance(source, (list, tuple, set)):
        if not all(isinstance(word, str) for word in source):
            raise InputError(f"The words to ignore must be strings, and these are {source!r:.80}.")
        words = sorted(map(folded, source))
    elif isinstance(source, (str, os.PathLike)) and not os.path.exists(os.path.expanduser(source)):
        raise InputError(f'There is no file {source}. The words to ignore are a file, "gender", or in Python a list.')
    else:
        words = [word for word, _ in _entries(source, encoding) if not word.startswith(COMMENT)]
    if not (words := [word for word in words if split_words([word])]):
        raise InputError(f'{name_of(source)} has no word to ignore. List one on each line, with no "# " before it.')
    return words


def _entries(source: DataSource, encoding: str | None) -> list[tuple[str, str | None]]:
    table = open_table(source, Reading(text_column="word", encoding=encoding))
    words, genders = table.column("word", "text"), table.column("gender")
    if words is None:
        raise InputError(f"{table.name} needs a column named `word`, or a word on each line of a .txt file.")
    entries = []
    for number, row in enumerate(table.rows(), 1):
        row = checked_row(row, number, table)
        gender = None if genders is None else str(row.get(genders)).strip().lower()
        entries.append((folded(str(row.get(words) or "")), gender))
    if not any(word for word, _ in entries):
        raise InputError(f"{table.name} has no words. Check that it is the right file.")
    return entries
