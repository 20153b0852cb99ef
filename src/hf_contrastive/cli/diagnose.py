"""Find what a model gets wrong and why, or compare several models or prompts, and write a report."""

import argparse
from pathlib import Path

from hf_contrastive.cli import flags, models, option_flags, reading
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis.settings import EXAMINED, DiagnosisSettings
from hf_contrastive.display.layout import plain
from hf_contrastive.options import dataset_option_names, kinds

_MODEL_OPTIONS = [name for name in dataset_option_names() if name != "template"]


class _Templates:
    """The type of `--template`. One is a string, as it was released, and several are a list."""

    def __init__(self) -> None:
        self._earlier: list[str] = []

    def __call__(self, text: str) -> str | list[str]:
        self._earlier.append(kinds.with_line_breaks(text))
        return self._earlier if len(self._earlier) > 1 else self._earlier[0]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--dataset", required=True, metavar="NAME_OR_FILE", help="labelled texts, not trained on")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="the same command resumes here")
    parser.add_argument("--train", metavar="NAME_OR_FILE", help="its training data, to trace errors to rows")
    parser.add_argument(
        "--swap", action="append", metavar="gender|FILE", help="exchange these pairs of words, and see what changes"
    )
    parser.add_argument("--group-column", help="give accuracy and cues for each of its values, such as genders")
    parser.add_argument("--cues", type=int, metavar="N", help=f"to test, of each model ({DiagnosisSettings.cues})")
    parser.add_argument(
        "--test-texts",
        type=int,
        metavar="N",
        help=f"the most for one test of a cue or line ({DiagnosisSettings.test_texts})",
    )
    parser.add_argument("--limit", type=int, metavar="N", help="texts to draw at random (default: all)")
    parser.add_argument(
        "--labels", type=kinds.comma_separated, help="the model's names for the dataset's labels, as a,b,c"
    )
    parser.add_argument("--method", help=f"any whose scores have a sign ({DiagnosisSettings.method})")
    parser.add_argument("--examined", type=int, metavar="N", help=f"errors that get a check and an edit ({EXAMINED})")
    parser.add_argument("--editor", help="a masked language model for those edits (default: only delete words)")
    parser.add_argument("--template", type=_Templates(), help=f"{flags.TEMPLATE}; once for each to compare")
    parser.add_argument(
        "--messages", action="append", type=Path, metavar="FILE", help="such a prompt as a chat, in a JSON list"
    )
    flags.add_plugin(parser)
    option_flags.add_arguments(parser, _MODEL_OPTIONS)
    models.add_arguments(parser, several=True, served=True)
    reading.add_arguments(parser, labelled=True)
    reading.add_label_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from hf_contrastive.data.documents import read_messages
    from hf_contrastive.diagnosis.commands import in_folder
    from hf_contrastive.diagnosis.run import diagnose
    from hf_contrastive.runtime.distributed import get_accelerator

    options = flags.passed(arguments, DiagnosisSettings) | flags.passed(arguments, Reading)
    options |= option_flags.passed(arguments, _MODEL_OPTIONS)
    options |= {name: getattr(arguments, name) for name in ("train", "swap", "corrections")}
    if arguments.messages:
        strings = [arguments.template] if isinstance(arguments.template, str) else arguments.template or []
        options["template"] = [*strings, *(read_messages(path, arguments.encoding) for path in arguments.messages)]
    chosen, loading = models.all_chosen(arguments)
    results = diagnose(chosen, arguments.dataset, arguments.output, **options, **loading)
    findings = [
        f"{number}. {x['text']}\n   {x['advice']}\n   {in_folder(x['command'], arguments.output)}"
        for number, x in enumerate(results["finding_details"][: len(results["findings"])], 1)
    ]
    summary = "\n".join(
        [*results["summary"], *results["left_out"], f"The report is {arguments.output / 'report.html'}."]
    )
    get_accelerator().print(plain("\n\n".join([*(findings or results["findings"]), summary])))
    return 0
