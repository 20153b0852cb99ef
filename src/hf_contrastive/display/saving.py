"""A result in the format that a file's name asks for."""

import json
import os
from pathlib import Path

from hf_contrastive.errors import InputError
from hf_contrastive.result_types import Drawable, EntitiesFields
from hf_contrastive.storage import replacing

FORMATS = (".html", ".json", ".jsonl", ".png", ".svg", ".pdf", ".tex")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise InputError(f"The output {path} must end in one of {', '.join(FORMATS)}.")


def save(result: Drawable, path: str | os.PathLike[str]) -> None:
    path = Path(path).expanduser()
    check_format(path)
    content = _content(result, path.suffix.lower()[1:])
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as part:
        part.write_bytes(content if isinstance(content, bytes) else content.encode())


def _content(result: Drawable, kind: str) -> str | bytes:
    if kind == "jsonl" and isinstance(result, EntitiesFields):
        return "".join(json.dumps(entity) + "\n" for entity in result.entities)
    if kind in ("json", "jsonl"):
        return json.dumps(result.entities if isinstance(result, EntitiesFields) else result) + "\n"
    from hf_contrastive.display import html, latex

    if kind in ("html", "tex"):
        return html.page([result]) if kind == "html" else latex.document(result)
    from hf_contrastive.display.figure import figure  # matplotlib is slow to import

    return figure(result, kind)
