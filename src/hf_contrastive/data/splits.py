"""The names of splits."""

WHOLE = ""  # the name of the only split of a source that has none
SPLIT_NAMES = {"train": "train", "test": "test", **dict.fromkeys(("validation", "valid", "val", "dev"), "validation")}
