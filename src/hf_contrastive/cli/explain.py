"""Explain a text, or every row of a file or dataset."""

import argparse
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hf_contrastive.cli import flags, models, option_flags, reading
from hf_contrastive.cli.outputs import check_output, report_failures
from hf_contrastive.data.table import Reading
from hf_contrastive.display.layout import plain
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.saving import FORMATS
from hf_contrastive.display.verdicts import share_confirmed
from hf_contrastive.errors import InputError, MisleadingWarning
from hf_contrastive.options import WHOLE_ANSWERS, checked_options, declared_options, kinds
from hf_contrastive.results.explanation import Continuation, Entities, Explanation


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
    group = parser.add_argument_group("other ways to explain one TEXT")
    group.add_argument("--chat", action="store_true", help="send it as a user's message")
    group.add_argument("--entities", action="store_true", help="for a token classifier: every entity, in place of --at")
    group.add_argument(
        "--continuation",
        help="explain this continuation token by token; for the model's own, pass --max-new-tokens instead",
    )
    option_flags.add_arguments(parser, declared_options())
    models.add_arguments(parser, served=True)
    reading.add_arguments(parser, labelled=True)


def run(arguments: argparse.Namespace) -> int:
    for one, other in (("entities", "at"), ("continuation", "max_new_tokens")):
        if getattr(arguments, one) not in (None, False) and getattr(arguments, other) is not None:
            raise InputError(f"--{one} is not allowed with --{other.replace('_', '-')}. Pass one of them.")
    return _explain_text(arguments) if arguments.input is None else _explain_corpus(arguments)


def _explain_text(arguments: argparse.Namespace) -> int:
    options, output = _options(arguments), arguments.output
    options.setdefault("check", True)
    reading.refuse_for_one_text(arguments)
    if arguments.top is not None and arguments.top < 1:
        raise InputError(f"--top must be 1 or more, not {arguments.top}.")
    if arguments.entities and (arguments.continuation is not None or arguments.max_new_tokens is not None):
        raise InputError("--entities is for token classifiers, and a continuation for language models. Pass one.")
    if arguments.server and (arguments.entities or _is_continuation(arguments, options)):
        raise InputError(
            "--entities and continuations need a local model. For a server's own answer, pass --answer whole."
        )
    check_output(arguments, FORMATS)
    from hf_contrastive.display.terminal import show
    from hf_contrastive.pipeline import AttributionPipeline

    explain = models.explainer(arguments)
    messages = [{"role": "user", "content": arguments.text}] if arguments.chat else None
    input_ = {"text": arguments.text, "text_pair": arguments.text_pair, "messages": messages}
    warnings.simplefilter("ignore", MisleadingWarning)  # the display has the same message
    explanation: Explanation | Continuation | Entities
    if not isinstance(explain, AttributionPipeline) or not (arguments.entities or _is_continuation(arguments, options)):
        explanation = explain(input_, **options)
    elif arguments.entities:
        explanation = explain.entities(input_, **options)
    elif arguments.continuation is not None:
        explanation = explain.continuation(input_, arguments.continuation, **options)
    else:
        explanation = explain.continuation(input_, max_new_tokens=arguments.max_new_tokens, **options)
    show(explanation.as_mapping(), top=arguments.top)
    if output:
        explanation.save(output)
    return 0


def _is_continuation(arguments: argparse.Namespace, options: Collection[str]) -> bool:
    return arguments.continuation is not None or (
        arguments.max_new_tokens is not None and "max_new_tokens" not in options
    )


def _explain_corpus(arguments: argparse.Namespace) -> int:
    if not arguments.output:
        raise InputError("--input needs --output, a .jsonl, .parquet or .html file.")
    instead = {"text_pair": "a text_pair column", "chat": "a messages column", "entities": "an `at` column"}
    for name in ("text_pair", "chat", "continuation", "entities", "top"):
        if getattr(arguments, name):
            cure = f"For a corpus, use {instead[name]}." if name in instead else "Leave it out for a corpus."
            raise InputError(f"--{name.replace('_', '-')} goes with one TEXT. {cure}")
    options = _options(arguments) | flags.passed(arguments, Reading)
    from hf_contrastive.corpus.run import explain_corpus
    from hf_contrastive.runtime.distributed import get_accelerator

    model, loading = models.chosen(arguments)
    meta = explain_corpus(arguments.input, arguments.output, model, overwrite=arguments.overwrite, **options | loading)
    if not get_accelerator().is_main_process:
        return 0  # else the launcher would stop the main process before its summary
    reused = f", {meta['reused']:,} of them from an interrupted run" if meta["reused"] else ""
    print(plain(f"Wrote {meta['rows']:,} explanations to {arguments.output}{reused}."))
    if check := meta.get("check"):
        print(share_confirmed(check["confirmed"], check["checked"]))
    if edits := meta.get("counterfactuals"):
        summary = f"Found {counted(edits['edits'], 'edit')}, for {edits['rows']:,} of the texts."
        print(plain(f"{summary} To train on them, fill in the column `label` of {edits['file']}."))
    return report_failures(meta["failed"], meta["input"]["rows"], arguments.output)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = option_flags.passed(arguments, declared_options())
    if arguments.choices and len(arguments.choices) == 1:
        options["choices"] = kinds.comma_separated(arguments.choices[0])
    options |= reading.side_files(arguments)
    is_whole = arguments.answer in WHOLE_ANSWERS if arguments.answer else arguments.documents
    if arguments.input is None and not is_whole:
        options["max_new_tokens"] = None  # it is then a continuation's
    return checked_options(options)
