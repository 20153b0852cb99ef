"""Find what a model gets wrong and what it leans on, or compare several, and write a report."""

import argparse
from pathlib import Path

from hf_contrastive.cli import flags, models, option_flags, reading
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.display.layout import plain
from hf_contrastive.options import dataset_option_names, kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--dataset", required=True, metavar="NAME_OR_FILE", help="labelled texts, not trained on")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="the same command resumes here")
    parser.add_argument("--group-column", help="give accuracy and cues for each of its values, such as genders")
    parser.add_argument("--cues", type=int, metavar="N", help=f"to test, of each model ({DiagnosisSettings.cues})")
    parser.add_argument(
        "--test-texts", type=int, metavar="N", help=f"the most for one test of a cue ({DiagnosisSettings.test_texts})"
    )
    parser.add_argument("--limit", type=int, metavar="N", help="texts to draw at random (default: all)")
    parser.add_argument(
        "--labels", type=kinds.comma_separated, help="the model's names for the dataset's labels, as a,b,c"
    )
    parser.add_argument("--method", help=f"any whose scores have a sign ({DiagnosisSettings.method})")
    flags.add_plugin(parser)
    option_flags.add_arguments(parser, dataset_option_names())
    models.add_arguments(parser, several=True, served=True)
    reading.add_arguments(parser, labelled=True)


def run(arguments: argparse.Namespace) -> int:
    from hf_contrastive.diagnosis.run import diagnose
    from hf_contrastive.runtime.distributed import get_accelerator

    options = flags.passed(arguments, DiagnosisSettings) | flags.passed(arguments, Reading)
    options |= option_flags.passed(arguments, dataset_option_names())
    if arguments.server:
        chosen = [models.connected(arguments, name) for name in arguments.model or [None]]
    else:
        chosen, options = arguments.model, options | models.options(arguments)
    results = diagnose(chosen, arguments.dataset, arguments.output, **options)
    get_accelerator().print(
        plain("\n".join([*results["findings"], f"The report is {arguments.output / 'report.html'}."]))
    )
    return 0
