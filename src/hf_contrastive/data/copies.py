"""The names that browsers and file managers give to a file that is saved again: `x (1).jsonl` comes after `x.jsonl`."""

import re
from pathlib import Path

from hf_contrastive.data.files import COMPRESSED

_COPY = re.compile(r"( ?\(\d+\)|( -)? copy( \d+)?)+$", re.IGNORECASE)


def natural_order(path: Path | str) -> list[str | int]:
    """part2 comes before part10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", str(path)))]


def saving_order(path: Path) -> list[str | int]:
    """A name comes before all that add to it."""
    return natural_order(_without_suffixes(path))


def original_name(path: Path) -> str:
    """The path without its suffixes, and without what marks it as a copy."""
    return _COPY.sub("", _without_suffixes(path))


def _without_suffixes(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).with_suffix("").as_posix()
