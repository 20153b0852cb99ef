"""Find what a model gets wrong and what it leans on, or compare several, and write a report."""

import argparse
from pathlib import Path

from hf_contrastive.cli import flags, models, reading
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.display.layout import plain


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
    parser.add_argument("--labels", type=flags.items, help="the model's names for the dataset's labels, as a,b,c")
    parser.add_argument("--method", help=f"any whose scores have a sign ({DiagnosisSettings.method})")
    flags.add_plugin(parser)
    parser.add_argument("--template", type=flags.template, help=flags.TEMPLATE)
    parser.add_argument("--max-length", type=int, help="tokens per text (default: the model's limit)")
    parser.add_argument("--batch-size", type=int, help="texts per batch (default: by a token budget)")
    models.add_arguments(parser, several=True)
    reading.add_arguments(parser, labelled=True)


def run(arguments: argparse.Namespace) -> int:
    from hf_contrastive.diagnosis.run import diagnose
    from hf_contrastive.runtime.distributed import get_accelerator

    given = flags.given(arguments, DiagnosisSettings) | flags.given(arguments, Reading) | models.options(arguments)
    results = diagnose(arguments.model, arguments.dataset, arguments.output, **given)
    get_accelerator().print(
        plain("\n".join([*results["findings"], f"The report is {arguments.output / 'report.html'}."]))
    )
    return 0
