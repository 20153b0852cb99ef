"""Fine-tune a model on labelled texts."""

import argparse
from pathlib import Path

from hf_contrastive.cli import flags, reading
from hf_contrastive.data.table import Reading
from hf_contrastive.display.layout import plain
from hf_contrastive.display.phrasing import counted
from hf_contrastive.options import kinds
from hf_contrastive.training.settings import ADAFACTOR_RATES, ADAMW_RATES, RATIONALE_KINDS, SHORT_NAMES, Settings

NUMBERS = {
    "epochs": "the most epochs",
    "patience": "stop after this many epochs without a better validation score",
    "batch_size": "texts per step, over all processes",
    "max_length": "tokens per text",
    "seed": "for the head, the order of texts and any held-out rows",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--model", required=True, help=f"a Hub name, a folder, or one of {', '.join(SHORT_NAMES)}")
    parser.add_argument("--dataset", required=True, metavar="NAME_OR_FILE", help="texts with labels")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="the same command resumes here")
    parser.add_argument("--overwrite", action="store_true", help="replace another run in that folder")
    parser.add_argument(
        "--learning-rate",
        type=float,
        nargs="+",
        action="extend",
        metavar="R",
        help=f"several make a grid search (default: {ADAMW_RATES}; for T5 and its kind {ADAFACTOR_RATES})",
    )
    for name, meaning in NUMBERS.items():
        default = getattr(Settings, name)
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help=f"{meaning} ({default})")
    parser.add_argument("--template", type=kinds.with_line_breaks, help=f"{flags.TEMPLATE}; saved with the model")
    parser.add_argument("--leave-out", metavar="NAME_OR_FILE", help="texts that must not be trained on")
    parser.add_argument("--revision", help="a branch, tag or commit of the model")
    parser.add_argument("--trust-remote-code", action="store_true", help="run code that comes with the model")
    group = parser.add_argument_group("training on explanations")
    group.add_argument("--ignore-words", metavar="FILE|gender", help="a word or phrase a line, to get no relevance")
    group.add_argument("--ignore-weight", type=float, metavar="W", help=f"of that loss ({Settings.ignore_weight:g})")
    group.add_argument("--rationales", metavar="NAME_OR_FILE", help="human rationales for the explanations to follow")
    group.add_argument("--rationale-kind", choices=RATIONALE_KINDS, help=f"which to use ({Settings.rationale_kind})")
    group.add_argument(
        "--rationale-weight", type=float, metavar="W", help=f"of that loss ({Settings.rationale_weight:g})"
    )
    group.add_argument("--fold", metavar="K/N", help="hold out this fold of the annotated texts, and train on the rest")
    reading.add_arguments(parser, labelled=True)
    reading.add_label_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    import transformers

    from hf_contrastive.runtime.distributed import get_accelerator
    from hf_contrastive.training.run import train

    transformers.logging.disable_progress_bar()
    as_given = ("leave_out", "ignore_words", "rationales", "corrections", "overwrite", "trust_remote_code")
    report = train(
        arguments.model,
        arguments.dataset,
        arguments.output,
        **{name: getattr(arguments, name) for name in as_given},
        **flags.passed(arguments, Settings),
        **flags.passed(arguments, Reading),
    )
    lines = [
        f"Saved in {arguments.output}, from learning rate {report['learning_rate']:g}.",
        f"On {report['split']}: micro-F1 {report['micro_f1']:.3f}, macro-F1 {report['macro_f1']:.3f}",
        *(f"  {f1:.3f}  {label} ({report['support'][label]})" for label, f1 in report["f1"].items() if f1 is not None),
    ]
    if "corrected" in (rows := report["rows"]):
        lines.insert(
            1, f"The corrections relabelled {counted(rows['corrected'], 'row')} and dropped {rows['dropped']:,}."
        )
    get_accelerator().print(plain("\n".join(lines)))
    return 0
