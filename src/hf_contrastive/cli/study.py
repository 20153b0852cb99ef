"""Run the paper's analyses on one or more models, and write a report."""

import argparse
from dataclasses import asdict
from pathlib import Path

from hf_contrastive.cli import flags, models, option_flags, reading
from hf_contrastive.data.table import Reading
from hf_contrastive.display.layout import plain
from hf_contrastive.errors import InputError
from hf_contrastive.options import METHOD_NAMES, dataset_option_names, kinds
from hf_contrastive.studies.settings import StudySettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--dataset", required=True, metavar="NAME_OR_FILE", help="labelled texts, and any rationales")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="a rerun here costs only what is new")
    parser.add_argument("--limit", type=int, metavar="N", help="test texts to draw; annotated texts are never capped")
    parser.add_argument(
        "--faithfulness-texts",
        type=int,
        metavar="N",
        help=f"test texts on which to measure faithfulness, or 0 ({StudySettings.faithfulness_texts})",
    )
    parser.add_argument(
        "--method",
        dest="methods",
        nargs="+",
        action="extend",
        metavar="METHOD",
        help=f"of {', '.join(METHOD_NAMES)} and any plugin's (default: {' '.join(StudySettings.methods)})",
    )
    flags.add_plugin(parser)
    parser.add_argument(
        "--labels", type=kinds.comma_separated, help="the model's names for the dataset's labels, as a,b,c"
    )
    parser.add_argument("--label", help=flags.LABEL)
    parser.add_argument("--scores", action="append", metavar="NAME=FILE", help="another tool's, as one more method")
    parser.add_argument("--without-annotator", dest="without_annotators", action="append", metavar="NAME")
    parser.add_argument("--stop-words", type=Path, metavar="FILE", help="a word per line (default: scikit-learn's)")
    parser.add_argument("--gender-lexicon", type=Path, metavar="FILE", help="with the columns word and gender")
    option_flags.add_arguments(parser, dataset_option_names(), defaults=asdict(StudySettings()))
    models.add_arguments(parser, several=True)
    reading.add_arguments(parser, labelled=True)


def run(arguments: argparse.Namespace) -> int:
    from hf_contrastive.runtime.distributed import get_accelerator
    from hf_contrastive.studies.run import study

    options = flags.passed(arguments, StudySettings) | flags.passed(arguments, Reading) | models.options(arguments)
    options |= option_flags.passed(arguments, dataset_option_names())
    if arguments.scores:
        options["scores"] = dict(entry.partition("=")[::2] for entry in arguments.scores)
        if not all(options["scores"].values()) or len(options["scores"]) < len(arguments.scores):
            raise InputError("--scores takes NAME=FILE, with another name each time, such as captum=scores.jsonl.")
    results = study(arguments.model, arguments.dataset, arguments.output, **options)
    lines = [
        "Are contrastive explanations closer to human ones?",
        results["answer"],
        *results["remarks"],
        *results["left_out"],
    ]
    get_accelerator().print(plain("\n".join([*lines, f"The report is {arguments.output / 'report.html'}."])))
    return 0
