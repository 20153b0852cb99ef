"""A result in the format that a file's name asks for."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.storage import replacing

FORMATS = (".html", ".json", ".jsonl", ".png", ".svg", ".pdf", ".tex")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise InputError(f"The output {path} must end in one of {', '.join(FORMATS)}.")


def save(result: Any, drawn: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """`drawn` is the result as the displays take it."""
    path = Path(path).expanduser()
    check_format(path)
    content = _content(result, drawn, path.suffix.lower()[1:])
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as part:
        part.write_bytes(content if isinstance(content, bytes) else content.encode())


def _content(result: Any, drawn: Mapping[str, Any], kind: str) -> str | bytes:
    if kind.startswith("json"):
        rows = result if kind == "jsonl" and isinstance(result, list) else [result]
        return "".join(json.dumps(row) + "\n" for row in rows)
    from hf_contrastive.display import html, latex

    if kind in ("html", "tex"):
        return html.page([drawn]) if kind == "html" else latex.document(drawn)
    from hf_contrastive.display.figure import figure  # matplotlib is slow to import

    return figure(drawn, kind)
