"""Trace each claim of an answer to the documents, or of every answer in a log, or say that it has no source."""

import argparse
from pathlib import Path

from hf_contrastive.cli import flags, models, option_flags, reading
from hf_contrastive.cli.outputs import check_output, report_failures
from hf_contrastive.data.table import Reading
from hf_contrastive.display.layout import plain
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.saving import CITATION_FORMATS
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import CITING_OPTIONS, PASSAGE_UNITS, checked_options

_COLUMNS = {"documents": "the retrieved documents", "target": "the logged answers", "reference": "the right answers"}
_OWN_HELP = ("target", "method", "unit")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("text", nargs="?", metavar="TEXT", help="the question")
    source.add_argument(
        "--input", metavar="FILE_OR_DATASET", help="a log, with a question and its documents in each row"
    )
    parser.add_argument("--target", metavar="ANSWER", help="the answer to trace (default: the model's own)")
    parser.add_argument("--reference", metavar="ANSWER", help="the right answer, to see whether the documents hold it")
    parser.add_argument("--unit", choices=PASSAGE_UNITS, help="what is cited (default: sentence)")
    parser.add_argument("--method", help="what proposes sources: one with gradients, or erasure to try every passage")
    parser.add_argument(
        "--output", type=Path, help=".html or .jsonl; for a log also .parquet; for one question .md or .json"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    group = parser.add_argument_group("a log's columns (each is found by its usual names, such as Ragas's)")
    for role, meaning in _COLUMNS.items():
        group.add_argument(f"--{role}-column", help=meaning)
    flags.add_plugin(parser)
    option_flags.add_arguments(parser, [name for name in CITING_OPTIONS if name not in _OWN_HELP])
    models.add_arguments(parser, meaning="a language model: a Hub name or a folder", served=True)
    reading.add_arguments(parser, labelled=False)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.model or arguments.server):
        raise InputError("cite needs a language model, such as --model HuggingFaceTB/SmolLM2-135M-Instruct.")
    options = checked_options(option_flags.passed(arguments, CITING_OPTIONS) | reading.side_files(arguments))
    columns = {f"{role}_column": getattr(arguments, f"{role}_column") for role in _COLUMNS}
    columns = {name: column for name, column in columns.items() if column is not None}
    return _cite_one(arguments, options, columns) if arguments.input is None else _cite_log(arguments, options, columns)


def _cite_one(arguments: argparse.Namespace, options: dict[str, JsonValue], columns: dict[str, str]) -> int:
    reading.refuse_for_one_text(arguments, *columns)
    if not arguments.documents:
        raise InputError("There are no documents to cite. Pass their files with --documents.")
    check_output(arguments, CITATION_FORMATS)
    from hf_contrastive.display.terminal import show_citations

    cited = models.explainer(arguments).cite({"text": arguments.text, "reference": arguments.reference}, **options)
    show_citations(cited)
    if arguments.output:
        cited.save(arguments.output)
    return 0


def _cite_log(arguments: argparse.Namespace, options: dict[str, JsonValue], columns: dict[str, str]) -> int:
    if not arguments.output:
        raise InputError("--input needs --output, a .jsonl, .parquet or .html file.")
    for role in _COLUMNS:
        if getattr(arguments, role) is not None:
            raise InputError(f"--{role} goes with one TEXT. For a log, name its column with --{role}-column.")
    from hf_contrastive.logs.run import cite_corpus
    from hf_contrastive.logs.summary import findings
    from hf_contrastive.runtime.distributed import get_accelerator

    model, loading = models.chosen(arguments)
    passed = flags.passed(arguments, Reading) | loading
    passed.update(options, **columns)
    meta = cite_corpus(arguments.input, arguments.output, model, overwrite=arguments.overwrite, **passed)
    if not get_accelerator().is_main_process:
        return 0  # else the launcher would stop the main process before its summary
    reused = f", {meta['reused']:,} of them in an interrupted run" if meta["reused"] else ""
    ending = (
        f"Traced {counted(meta['rows'], 'answer')}{reused}. The report is {arguments.output.with_name(meta['report'])}."
    )
    print(plain("\n".join([*findings(meta["citations"]), ending])))
    return report_failures(meta["failed"], meta["input"]["rows"], arguments.output)
