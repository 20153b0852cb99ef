"""Knowing a copy: of a text, and of a file that was saved again, as `x (1).jsonl` is after `x.jsonl`."""

import re
import unicodedata
from pathlib import Path

from hf_contrastive.data.files import COMPRESSED

_COPY = re.compile(r"( ?\(\d+\)|( -)? copy( \d+)?)+$", re.IGNORECASE)


def comparable(text: str) -> str:
    """The same for copies that differ in blank space or in how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).split())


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
