"""Write a page on which people mark the words that explain each label."""

import argparse
from pathlib import Path

from hf_contrastive.cli import flags, models, reading
from hf_contrastive.data.decoding import text_opener
from hf_contrastive.data.table import Reading
from hf_contrastive.display.layout import plain
from hf_contrastive.options import kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--input", required=True, metavar="FILE_OR_DATASET", help="labelled texts")
    parser.add_argument("--output", required=True, type=Path, metavar="PAGE.html", help="to send to annotators")
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    parser.add_argument("--contrastive", action="store_true", help='ask "why this label rather than that one?"')
    parser.add_argument("--instructions", type=Path, metavar="FILE", help="plain text, in place of ours")
    parser.add_argument("--label", help=flags.LABEL)
    parser.add_argument(
        "--labels", type=kinds.comma_separated, help="the model's names for the data's labels, as a,b,c"
    )
    parser.add_argument("--template", type=kinds.with_line_breaks, help=flags.TEMPLATE)
    models.add_arguments(parser, meaning="a model whose strongest rival to each label is the foil")
    reading.add_arguments(parser, labelled=True)


def run(arguments: argparse.Namespace) -> int:
    from hf_contrastive.annotation.page import annotate

    options = flags.passed(arguments, Reading) | {
        name: getattr(arguments, name) for name in ("contrastive", "model", "label", "overwrite")
    }
    options |= {name: value for name in ("labels", "template") if (value := getattr(arguments, name))}
    options |= models.options(arguments) if arguments.model else {}
    if arguments.instructions:
        with text_opener(arguments.instructions, arguments.encoding)() as file:
            options["instructions"] = file.read()
    count = annotate(arguments.input, arguments.output, **options)
    print(plain(f"Wrote {arguments.output}, with {count:,} texts. Put the files that annotators save in one folder."))
    return 0
