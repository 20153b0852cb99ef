"""MkDocs hooks that add the notebooks to the site, and fill each `<!-- name: argument -->` line from the code."""

import contextlib
import importlib
import io
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from hf_contrastive import Explainer, cli
from hf_contrastive.hub.citation import PAPER
from hf_contrastive.options.declarations import Options, declared_options

ROOT = Path(__file__).parents[2]
MARKER = re.compile(r"^<!-- (\w+)(?:: (\S+))? -->$", re.MULTILINE)
INTERVAL_IN_TABLE = re.compile(r"(\([+-]?[\d.]+,) ([+-]?[\d.]+\) \|)")


def docstrings(module_name: str) -> Iterator[str]:
    """An mkdocstrings entry for each public name: explainers, functions, other classes, and errors and warnings."""
    module = importlib.import_module(module_name)
    values = {name: getattr(module, name) for name in sorted(module.__all__)}
    for name, value in sorted(values.items(), key=lambda item: _rank(item[1])):
        yield f"::: {module_name}.{name}"
        if isinstance(value, type) and Explainer in value.__mro__[1:]:  # what it inherits stands just above it
            yield "    options: {inherited_members: false}"
        yield ""


def _rank(value: object) -> int:
    if not isinstance(value, type):
        return 2
    if issubclass(value, Explainer):
        return 0 if value is Explainer else 1
    return 4 if issubclass(value, BaseException) else 3


def options() -> Iterator[str]:
    declarations = declared_options()
    for group in dict.fromkeys(declaration.group for declaration in declarations.values()):
        yield f"## {group.capitalize()}\n\n| option | meaning | default |\n|---|---|---|"
        for name, declaration in declarations.items():
            if declaration.group != group:
                continue
            meaning = declaration.help
            if declaration.kind.choices:
                meaning += ": " + ", ".join(f"`{choice}`" for choice in declaration.kind.choices)
            default = declaration.default_text or f"`{getattr(Options, name)!r}`"
            yield f"| `{name}` | {meaning} | {default} |"
        yield ""


def commands() -> Iterator[str]:
    for name in re.findall(r"^ {4}(\w+)", _help(), re.MULTILINE):
        yield f"## `{name}`\n\n```text\n{_help(name)}```\n"


def _help(*command: str) -> str:
    with (
        mock.patch.dict(os.environ, COLUMNS="80"),  # not the width of the terminal that builds the manual
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.suppress(SystemExit),
    ):
        cli.main([*command, "--help"])
    return output.getvalue()


def cards(folder: str) -> Iterator[str]:
    """The README of each dataset or metric, without its front matter and with its headings a level down."""
    for card in sorted((ROOT / folder).glob("*/README.md")):
        body = card.read_text(encoding="utf-8").split("---\n", 2)[2]
        yield re.sub(r"^(#+ )", r"#\1", body, flags=re.MULTILINE)


def citation() -> Iterator[str]:
    yield f"```bibtex\n{PAPER}\n```"


GENERATORS: dict[str, Callable[..., Iterator[str]]] = {
    generator.__name__: generator for generator in (docstrings, options, commands, cards, citation)
}


def on_files(files: Files, *, config: MkDocsConfig) -> Files:
    for notebook in sorted(ROOT.glob("notebooks/*.ipynb")):
        files.append(File.generated(config, f"notebooks/{notebook.name}", abs_src_path=str(notebook)))
    return files


def on_page_markdown(markdown: str, **_context: object) -> str:
    def generated(marker: re.Match[str]) -> str:
        name, argument = marker.groups()
        return "\n".join(GENERATORS[name](argument) if argument else GENERATORS[name]())

    # The notebooks lie beside docs/ in the repository, and inside it in the site.
    markdown = markdown.replace("../notebooks/", "notebooks/")
    markdown = INTERVAL_IN_TABLE.sub(r"\1&nbsp;\2", markdown)  # so that no line breaks inside its brackets
    return MARKER.sub(generated, markdown)
