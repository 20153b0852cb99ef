"""Explain a text, or every row of a file or dataset."""

import argparse
import sys
from pathlib import Path
from typing import Any

from hf_contrastive.cli import flags, models, reading
from hf_contrastive.data.table import Reading
from hf_contrastive.display.layout import plain
from hf_contrastive.display.saving import check_format
from hf_contrastive.errors import InputError
from hf_contrastive.options import (
    ANSWERS,
    METHOD_NAMES,
    POOLINGS,
    UNITS,
    VIEWS,
    WHOLE_ANSWERS,
    Options,
    checked_options,
)
from hf_contrastive.results.explanation import Continuation, Entities, Explanation

_OF_DOCUMENTS = ("encoding", "text_column", "separator", "sheet", "header_row", "head")  # where there is no --input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("text", nargs="?", metavar="TEXT", help="the text to explain")
    source.add_argument(
        "--input", metavar="FILE_OR_DATASET", help="a file, folder, pattern or dataset, or - for standard input"
    )
    parser.add_argument("--text-pair", help="a second text, for a model that reads pairs")
    parser.add_argument(
        "--output",
        type=Path,
        help=".html or .jsonl; for a corpus also .parquet; for a text .json, .png, .svg, .pdf, .tex",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    parser.add_argument("--top", type=int, metavar="K", help="print the K units most for the target, for one TEXT")
    flags.add_plugin(parser)
    group = parser.add_argument_group("explanation")
    group.add_argument("--target", help="the label to explain (default: the best)")
    group.add_argument("--foil", help="the label to contrast it with (default: the best of the others)")
    group.add_argument("--method", help=f"one of {', '.join(METHOD_NAMES)} or a plugin's (default: lrp)")
    group.add_argument("--unit", choices=UNITS, help="what gets a score (default: word)")
    group.add_argument("--language", metavar="CODE", help="of the text, such as de, for splitting it into sentences")
    group.add_argument("--views", help=f"some of {','.join(VIEWS)} (default: all)")
    group.add_argument(
        "--labels",
        type=flags.items,
        help="candidate labels for a generative or zero-shot model, as a,b,c and taken as typed",
    )
    group.add_argument("--template", type=flags.template, help=flags.TEMPLATE)
    group.add_argument("--pooling", choices=POOLINGS, help="from sub-words to words (default: sum)")
    group.add_argument("--max-length", type=int, help="tokens per text (default: the model's limit)")
    group.add_argument("--no-truncation", action="store_true", help="make an over-long text an error")
    group.add_argument("--batch-size", type=int, help="texts per batch (default: by a token budget)")
    group.add_argument(
        "--recompute", action=argparse.BooleanOptionalAction, help="trade time for memory (default: if needed)"
    )
    group.add_argument("--all-foils", action="store_true", help="contrast the target with every other class")
    group.add_argument("--steps", type=int, help=f"of integrated_gradients (default: {Options.steps})")
    group.add_argument("--samples", type=int, help=flags.SAMPLES)
    group.add_argument("--seed", type=int, help="of those samples (default: 0)")
    group.add_argument("--hypothesis-template", help=f"for zero-shot labels (default: {Options.hypothesis_template!r})")
    group = parser.add_argument_group("other kinds of model")
    words = group.add_mutually_exclusive_group()
    words.add_argument("--at", metavar="WORD", help="for a token classifier: a word, or [start,end] in characters")
    words.add_argument("--entities", action="store_true", help="for a token classifier: every entity of one TEXT")
    group.add_argument("--context", help="for question answering, where TEXT is the question")
    group.add_argument("--choices", nargs="+", metavar="CHOICE", help="for multiple choice, rerankers and embeddings")
    group = parser.add_argument_group("language models")
    group.add_argument(
        "--answer", choices=ANSWERS, help="its first token, all tokens (the default with documents), or their mean"
    )
    group.add_argument("--focus", help="the part of a whole answer to explain")
    group.add_argument("--documents", nargs="+", type=Path, metavar="FILE", help="a text each, or a table of them")
    group.add_argument("--tools", type=Path, metavar="FILE", help="a JSON list of tool definitions")
    group.add_argument("--chat-date", metavar="DATE", help="what a chat template prints as today, such as 2025-03-31")
    group.add_argument("--chat", action="store_true", help="send one TEXT as a user's message")
    steps = group.add_mutually_exclusive_group()
    steps.add_argument("--continuation", help="explain this continuation token by token")
    steps.add_argument(
        "--max-new-tokens",
        type=int,
        metavar="N",
        help="explain the model's own token by token, or limit its whole answer",
    )
    models.add_arguments(parser)
    reading.add_arguments(parser, labelled=True)


def run(arguments: argparse.Namespace) -> int:
    return _explain_text(arguments) if arguments.input is None else _explain_corpus(arguments)


def _explain_text(arguments: argparse.Namespace) -> int:
    options, output = _options(arguments), arguments.output
    in_use = _OF_DOCUMENTS if arguments.documents else ("encoding",) if arguments.tools else ()
    if misplaced := [name for name in flags.given(arguments, Reading) if name not in in_use]:
        raise InputError(f"--{misplaced[0].replace('_', '-')} goes with --input, not with one TEXT.")
    if arguments.top is not None and arguments.top < 1:
        raise InputError(f"--top must be 1 or more, not {arguments.top}.")
    if arguments.entities and (arguments.continuation is not None or arguments.max_new_tokens is not None):
        raise InputError("--entities is for token classifiers, and a continuation for language models. Pass one.")
    if output:
        check_format(output)
    if output and output.exists() and not arguments.overwrite:
        raise InputError(f"{output} exists. Pass --overwrite to replace it, or choose another name.")
    from hf_contrastive.display.terminal import show
    from hf_contrastive.loading import Loading, as_pipeline

    explain = as_pipeline(arguments.model, Loading(**models.options(arguments)))
    messages = [{"role": "user", "content": arguments.text}] if arguments.chat else None
    given = {"text": arguments.text, "text_pair": arguments.text_pair, "messages": messages}
    explanation: Explanation | Continuation | Entities
    if arguments.entities:
        explanation = explain.entities(given, **options)
    elif arguments.continuation is not None:
        explanation = explain.continuation(given, arguments.continuation, **options)
    elif arguments.max_new_tokens is not None and "max_new_tokens" not in options:
        explanation = explain.continuation(given, max_new_tokens=arguments.max_new_tokens, **options)
    else:
        explanation = explain(given, **options)
    show(explanation.as_mapping(), top=arguments.top)
    if output:
        explanation.save(output)
    return 0


def _explain_corpus(arguments: argparse.Namespace) -> int:
    if not arguments.output:
        raise InputError("--input needs --output, a .jsonl, .parquet or .html file.")
    instead = {"text_pair": "a text_pair column", "chat": "a messages column", "entities": "an `at` column"}
    for name in ("text_pair", "chat", "continuation", "entities", "top"):
        if getattr(arguments, name):
            cure = f"For a corpus, use {instead[name]}." if name in instead else "Leave it out for a corpus."
            raise InputError(f"--{name.replace('_', '-')} goes with one TEXT. {cure}")
    options = _options(arguments) | flags.given(arguments, Reading) | models.options(arguments)
    from hf_contrastive.corpus.run import explain_corpus
    from hf_contrastive.runtime.distributed import get_accelerator

    meta = explain_corpus(arguments.input, arguments.output, arguments.model, overwrite=arguments.overwrite, **options)
    if not get_accelerator().is_main_process:
        return 0  # else the launcher would stop the main process before its summary
    failed = meta["failed"]
    reused = f", {meta['reused']:,} of them from an interrupted run" if meta["reused"] else ""
    print(plain(f"Wrote {meta['rows']:,} explanations to {arguments.output}{reused}."))
    if failed:
        lines = [f"{len(failed):,} of {meta['input']['rows']:,} rows failed. {arguments.output}.meta.json lists them."]
        lines += [f"  row {failure['row']}: {failure['reason']}" for failure in failed[:5]]
        print(plain("\n".join(lines)), file=sys.stderr)
    return 1 if failed else 0


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    views = arguments.views and [view.strip() for view in arguments.views.split(",")]
    choices = arguments.choices and (
        flags.items(arguments.choices[0]) if len(arguments.choices) == 1 else arguments.choices
    )
    read = {"views": views, "choices": choices, "truncation": not arguments.no_truncation}
    if arguments.documents or arguments.tools:
        from hf_contrastive.data.documents import read_documents, read_tools

        how = Reading(encoding=arguments.encoding) if arguments.input else Reading(**flags.given(arguments, Reading))
        paths = arguments.documents
        read["documents"] = paths and [document for path in paths for document in read_documents(path, how)]
        read["tools"] = arguments.tools and read_tools(arguments.tools, arguments.encoding)
    is_whole = arguments.answer in WHOLE_ANSWERS if arguments.answer else arguments.documents
    if arguments.input is None and not is_whole:
        read["max_new_tokens"] = None  # it is then a continuation's
    return checked_options(flags.given(arguments, Options) | read)
