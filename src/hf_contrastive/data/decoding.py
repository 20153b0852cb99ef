"""Opening a file of text, whatever its encoding."""

import codecs
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet

from hf_contrastive.errors import InputError

Opener = Callable[..., TextIO]
ENCODING_FLAG = "--encoding (encoding=)"
UNMISTAKABLE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")  # by their structure or their byte order mark
# What editors and spreadsheets save. Among all encodings, a few accents fit a rare one as well as the right one.
DETECTED = (
    *(*UNMISTAKABLE, "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5hkscs"),
)
# One accent, as in "naïve", fits Windows-1250 slightly better than the far more common Windows-1252.
WEIGHTS = {"cp1252": 1.4}
SAMPLE_LINES, SAMPLE_BYTES = 200, 2**14


def text_opener(path: Path, encoding: str | None) -> Opener:
    """A function that opens the file. A byte that does not fit becomes a lone surrogate, and spoils only its own row.

    One `encoding` serves all files of a command, so it gives way to a file that is unmistakably Unicode.
    """
    sample = _sample(path)
    guesses = chardet.detect_all(sample, ignore_threshold=True, max_bytes=len(sample) + 1, include_encodings=DETECTED)
    confidences = {_codec(guess["encoding"] or "utf-8"): guess["confidence"] for guess in guesses}
    name = max(confidences, key=lambda codec: confidences[codec] * WEIGHTS.get(codec, 1))
    if encoding:
        is_guessed = any(guess["encoding"] for guess in guesses)  # not if it looks binary
        name = _named_or_detected(path, _codec(encoding), name if sample else None) if is_guessed else _codec(encoding)

    def opener(newline: str | None = None) -> TextIO:
        return path.open(encoding="utf-8-sig" if name == "utf-8" else name, errors="surrogateescape", newline=newline)

    if not encoding and not name.startswith("utf"):
        warnings.warn(
            f"{path} is not UTF-8, and is read as {name}: {_first_accent(opener)!r}. If that looks wrong, pass "
            f"{ENCODING_FLAG}, such as cp1252 for Western European languages or cp1250 for Central European ones.",
            stacklevel=2,
        )
    return opener


def _sample(path: Path) -> bytes:
    """Lines of ASCII say nothing, and the first that does may come late."""
    with path.open("rb") as file:
        if b"\0" in (start := file.read(SAMPLE_BYTES)):  # UTF-16 or UTF-32, whose lines do not end at a byte 10
            return start
        file.seek(0)
        return b"".join(islice((line for line in file if not line.isascii()), SAMPLE_LINES))


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike a look-up, this refuses codecs that are not for text, such as base64
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Pass one such as utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(encoding).name


def _named_or_detected(path: Path, named: str, detected: str | None) -> str:
    """`detected` is `None` for a file of plain ASCII."""
    if detected is None:
        return "utf-8" if named.startswith(("utf-16", "utf-32")) else named
    if detected not in UNMISTAKABLE:
        return named
    if not named.startswith(detected.removesuffix("-sig")):
        warnings.warn(f"{path} is {detected}, and is read so. {named} is used for other files only.", stacklevel=3)
    return detected


def _first_accent(opener: Opener) -> str:
    """The first character beyond ASCII, with what stands around it."""
    with opener() as file:
        line = next((line.strip() for line in file if not line.isascii()), "")
    start = max(next((index for index, character in enumerate(line) if not character.isascii()), 0) - 30, 0)
    return line[start : start + 80]
