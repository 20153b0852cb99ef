"""From what stands in a label's cell to the name of one class, the same in every format."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from hf_contrastive.data.table import DataRow, as_list
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.text.words import folded

Rows = list[DataRow]
HIDDEN = "-1"  # as benchmarks such as SST-2 label their test split
_LIST = re.compile(r"""\[\s*(["'\d-].*)?\]""", re.DOTALL)
_SEVERAL_CURE = "If a text can have several, train and diagnose take --multi-label (multi_label=True). Else keep one."
_WHOLE_NUMBER = re.compile(r"([-\u2212]?\d+)(\.0+)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL)!)")


def parsed_list(value: JsonValue, of_numbers: bool = False) -> JsonValue:
    """A list that is written in a cell of text. Unless one `of_numbers` is expected, "[0, 5]" is a range's name."""
    if isinstance(value, str) and _LIST.fullmatch(value.strip()):
        with suppress(InputError):
            items = as_list("label", value)
            if of_numbers or len(items) < 2 or any(isinstance(item, str) for item in items):
                return items
    return value


def read_label(value: JsonValue) -> str | None:
    """A name, a whole number, or a list of one of those, as doccano exports a class."""
    value = parsed_list(value)
    if isinstance(value, (list, tuple)):
        if len(value) > 1:
            raise InputError(f"It has the labels {value!r:.80}, and each text needs one class. Keep one.")
        value = value[0] if value else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, (list, dict, float)):
        raise InputError(f"The label is {value!r:.60}. Each text needs one class, as a name or a whole number.")
    return None if value is None else str(value).strip() or None


def hide_placeholders(splits: Mapping[str, Rows], source_name: str) -> None:
    """Take the label away from the rows of splits in which -1 is the only one, unless it is a class in another."""
    labels = {split: {_whole(row["label"]) for row in rows if row["label"]} for split, rows in splits.items()}
    only_hidden = [split for split in splits if labels[split] == {HIDDEN}]
    classes = {label for split in splits if split not in only_hidden for label in labels[split]}
    if HIDDEN not in classes:
        for row in (row for split in only_hidden for row in splits[split]):
            row["label"] = None
        return
    is_scale = classes <= {HIDDEN, "0", "1"} or "-2" in classes
    if only_hidden or not is_scale:
        where = f", also in its {only_hidden[0]} split, which has no other" if only_hidden else ""
        warnings.warn(
            f"The label -1 of {source_name} is read as a class{where}. If it marks rows without a label, remove them.",
            stacklevel=2,
        )


def class_list(rows: Rows) -> list[str]:
    """The classes of rows that all have a label. Each class gets one spelling, in the rows too."""
    labels = {row["label"] for row in rows}
    # A file that writes only 0.0 and 1.0 keeps those names, as the models that were trained on it have them.
    if len(set(map(_whole, labels))) < len(labels):
        for row in rows:
            row["label"] = _whole(row["label"])
    classes = one_spelling(rows)
    doubts = {
        "several labels": (_SEVERAL_CURE, _joined_labels(classes)),
        "another label, spelled differently": ("If so, use one spelling.", _look_alikes(rows)),
        "a missing value": ("If so, give the row a label or remove it.", _missing_values(classes)),
    }
    for likeness, (cure, doubtful) in doubts.items():
        if first := next((row for row in rows if row["label"] in doubtful), None):
            others = f" So are {len(doubtful) - 1} more such labels." if len(doubtful) > 1 else ""
            warnings.warn(
                f"{first['row']} has the label {first['label']!r}, which looks like {likeness}, and is read as a class "
                f"of its own.{others} {cure}",
                stacklevel=2,
            )
    return classes


def one_spelling(rows: Rows, key: str = "label") -> list[str]:
    """Give labels, or other names, that differ only in case their most common spelling, and list them."""
    usual = usual_spellings((row[key] for row in rows), key)
    for row in rows:
        row[key] = usual[folded(row[key])]
    return sorted(usual.values(), key=lambda name: (int(name) if name.isdecimal() else -1, name))


def usual_spellings(names: Iterable[str], what: str) -> dict[str, str]:
    """The most common spelling of each name, by its folded form. Each other spelling gets a warning."""
    usual: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        if usual.setdefault(folded(name), name) != name:
            warnings.warn(f"The {what} {name!r} is read as {usual[folded(name)]!r}.", stacklevel=3)
    return usual


def spelled_as(name: str, classes: Sequence[str]) -> str | None:
    """The class that a name stands for, whatever its case, and with or without the .0 of a whole number."""
    return next((label for label in classes if _whole(folded(label)) == _whole(folded(name))), None)


def _whole(label: str) -> str:
    return match[1].replace("\u2212", "-") if (match := _WHOLE_NUMBER.fullmatch(label)) else label


def _look_alikes(rows: Rows) -> set[str]:
    """Labels that differ from a more common one only in a full stop or a comma at the end, or in what parts words."""
    commonest: dict[str, str] = {}
    labels = [label for label, _ in Counter(row["label"] for row in rows).most_common()]
    return {x for x in labels if commonest.setdefault(re.sub(r"[\s_]+", " ", folded(x).rstrip(".,;")), x) != x}


def _missing_values(classes: Collection[str]) -> set[str]:
    """As spreadsheets and pandas write them. "None" and "n/a" may well be classes, unless the others are numbers."""
    words = {label for label in classes if not _WHOLE_NUMBER.fullmatch(label)}
    blanks = ("nan", "<na>", *(("n/a", "na", "none", "null", "inf") if len(words) == 1 < len(classes) else ()))
    return {label for label in words if folded(label) in blanks or _SPREADSHEET_ERROR.fullmatch(label)}


def _joined_labels(classes: Collection[str]) -> set[str]:
    """doccano joins classes with #, and people with , ; or |. Neither "C#" nor a set like FOOD#PRICE is meant so."""
    known = set(map(folded, classes))
    with_hash = {label for label in classes if re.search(r"\w[^#]*#\w", label)}
    parts = {label: re.split("[#,;|]", label) for label in classes}
    listed = {label for label in classes if len(parts[label]) > 1 and known.issuperset(map(folded, parts[label]))}
    numbers = {label for label in classes if _LIST.fullmatch(label) and "," in label}
    return listed | numbers | (with_hash if len(with_hash) < len(classes) else set())
