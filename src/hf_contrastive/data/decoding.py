"""Opening a file of text, whatever its encoding."""

import codecs
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import chardet

from hf_contrastive.errors import InputError

Opener = Callable[..., TextIO]
# What editors and spreadsheets save today. Among all encodings, a few accents fit a rare one as well as the right one.
DETECTED = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5hkscs"),
)


def text_opener(path: Path, encoding: str | None) -> Opener:
    """A byte that does not fit becomes a lone surrogate, which spoils its own row and no other."""
    try:
        name = codecs.lookup(encoding or _detected(path)).name
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Pass one such as utf-8, utf-16 or cp1252.") from None
    if not encoding and not name.startswith("utf"):
        warnings.warn(f"{path} is not UTF-8, and is read as {name}. If that is wrong, pass --encoding.", stacklevel=2)
    opener: Any = partial(path.open, encoding="utf-8-sig" if name == "utf-8" else name, errors="surrogateescape")
    return opener


def _detected(path: Path) -> str:
    with path.open("rb") as file:
        # Lines of ASCII say nothing, and the first that does may come late.
        sample = b"".join(islice((line for line in file if not line.isascii() or b"\0" in line), 200))
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=DETECTED)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)
