"""Explain a text."""

import argparse
import json
from pathlib import Path
from typing import Any

from hf_contrastive.cli import models
from hf_contrastive.errors import InputError
from hf_contrastive.options import METHOD_NAMES, POOLINGS, VIEWS, checked_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("text", metavar="TEXT", help="the text to explain")
    parser.add_argument("--text-pair", help="a second text, for a model that reads pairs")
    parser.add_argument("--output", type=Path, help="also write a .html, .json or .jsonl file")
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    group = parser.add_argument_group("explanation")
    group.add_argument("--target", help="the label to explain (default: the best)")
    group.add_argument("--foil", help="the label to contrast it with (default: the best of the others)")
    group.add_argument("--method", choices=METHOD_NAMES, help="default: lrp")
    group.add_argument("--views", help=f"some of {','.join(VIEWS)} (default: all)")
    group.add_argument("--labels", help="candidate labels for a generative model, as a,b,c and taken as typed")
    group.add_argument("--template", help=r"a prompt that holds {text}; \n is a line break")
    group.add_argument("--pooling", choices=POOLINGS, help="from sub-words to words (default: sum)")
    group.add_argument("--max-length", type=int, help="tokens per text (default: the model's limit)")
    group.add_argument("--no-truncation", action="store_true", help="make an over-long text an error")
    group.add_argument("--batch-size", type=int, help="texts per batch (default: by a token budget)")
    models.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from hf_contrastive.display.terminal import show

    options = _options(arguments)
    output = arguments.output
    if output and output.suffix not in (".html", ".json", ".jsonl"):
        raise InputError(f"The output {output} must end in .html, .json or .jsonl.")
    if output and output.exists() and not arguments.overwrite:
        raise InputError(f"{output} exists. Pass --overwrite to replace it, or choose another name.")
    explanation = models.load(arguments)({"text": arguments.text, "text_pair": arguments.text_pair}, **options)
    show(explanation)
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        content = explanation.to_html() if output.suffix == ".html" else json.dumps(explanation) + "\n"
        output.write_text(content, encoding="utf-8")
    return 0


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    as_given = ("target", "foil", "method", "pooling", "max_length", "batch_size")
    return checked_options(
        {
            **{name: getattr(arguments, name) for name in as_given},
            "views": arguments.views and [view.strip() for view in arguments.views.split(",")],
            "labels": arguments.labels and arguments.labels.split(","),
            "template": arguments.template and arguments.template.replace("\\n", "\n"),
            "truncation": not arguments.no_truncation,
        }
    )
