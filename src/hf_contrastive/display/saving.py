"""A result in the format that a file's name asks for."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from hf_contrastive.display.layout import shown_name
from hf_contrastive.errors import InputError
from hf_contrastive.result_types import CitationsFields, ComponentsFields, Drawable, EntitiesFields
from hf_contrastive.storage import replacing

Result = Drawable | CitationsFields | ComponentsFields

FORMATS = (".html", ".json", ".jsonl", ".png", ".svg", ".pdf", ".tex")
COMPONENT_FORMATS = (".html", ".json", ".png", ".svg", ".pdf")
CITATION_FORMATS = (".html", ".json", ".jsonl", ".md")


def check_format(path: Path, formats: Sequence[str] = FORMATS) -> None:
    if path.suffix.lower() not in formats or path.is_dir():
        raise InputError(f"The output {path} must end in one of {', '.join(formats)}.")


def save(result: Result, path: str | os.PathLike[str]) -> None:
    path = Path(path).expanduser()
    content = content_of(result, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as part:
        part.write_bytes(content)


def content_of(result: Result, path: Path) -> bytes:
    if isinstance(result, ComponentsFields):
        check_format(path, COMPONENT_FORMATS)
        content = _component_content(result, path.suffix.lower()[1:])
    else:
        check_format(path, CITATION_FORMATS if isinstance(result, CitationsFields) else FORMATS)
        content = _content(result, path.suffix.lower()[1:])
    return content if isinstance(content, bytes) else content.encode()


def _component_content(result: ComponentsFields, kind: str) -> str | bytes:
    if kind == "json":
        return json.dumps({**result, "model": shown_name(result.model)}) + "\n"
    if kind == "html":
        from hf_contrastive.display.components import page

        return page(result)
    from hf_contrastive.display.component_figure import figure

    return figure(result, kind)


def _content(result: Drawable | CitationsFields, kind: str) -> str | bytes:
    if kind == "jsonl" and isinstance(result, EntitiesFields):
        return "".join(json.dumps(entity) + "\n" for entity in result.entities)
    if kind in ("json", "jsonl"):
        return json.dumps(result.entities if isinstance(result, EntitiesFields) else result) + "\n"
    from hf_contrastive.display import citations, html, latex

    if isinstance(result, CitationsFields):
        return citations.page(result) if kind == "html" else citations.markdown(result)
    if kind in ("html", "tex"):
        return html.page([result]) if kind == "html" else latex.document(result)
    from hf_contrastive.display.figure import figure  # matplotlib is slow to import

    return figure(result, kind)
