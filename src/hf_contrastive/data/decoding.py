"""Opening a file of text, whatever its encoding."""

import codecs
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import chardet

from hf_contrastive.errors import InputError

Opener = Callable[..., TextIO]
# What editors and spreadsheets save. A few accents would fit a second Latin code page as well as the right one.
DETECTED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5hkscs"),
)


def text_opener(path: Path, encoding: str | None) -> Opener:
    """A byte that does not fit becomes a lone surrogate, which spoils its own row and no other."""
    guess = encoding or chardet.detect(path.read_bytes(), max_bytes=sys.maxsize, include_encodings=DETECTED)["encoding"]
    try:
        name = codecs.lookup(guess or "utf-8").name
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Pass one such as utf-8, utf-16 or cp1252.") from None
    opener: Any = partial(path.open, encoding="utf-8-sig" if name == "utf-8" else name, errors="surrogateescape")
    if not encoding and not name.startswith(("utf", "ascii")):
        with opener() as file:
            line = next((line.strip() for line in file if not line.isascii()), "")
        start = max(next((index for index, c in enumerate(line) if not c.isascii()), 0) - 30, 0)
        warnings.warn(
            f"{path} is not UTF-8, and is read as {name}: {line[start : start + 80]!r}. If that looks wrong, pass "
            "--encoding, such as cp1250 for Central European languages.",
            stacklevel=2,
        )
    return opener
