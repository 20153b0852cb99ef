"""The flags that say how to read a file or a dataset."""

import argparse

from hf_contrastive.cli import flags
from hf_contrastive.data.table import Reading
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import kinds

_OF_DOCUMENTS = ("encoding", "text_column", "separator", "sheet", "header_row", "head")  # where there is no --input


def add_arguments(parser: argparse.ArgumentParser, labelled: bool) -> None:
    group = parser.add_argument_group("reading the input (each is worked out where that is plain)")
    group.add_argument("--text-column", help="the column of texts")
    group.add_argument("--text-pair-column", help="the column of second texts, for a model that reads pairs")
    if labelled:
        group.add_argument("--label-column", help="the column of labels")
    group.add_argument("--config", help="a dataset's configuration")
    group.add_argument("--split", help="one split of a dataset, such as test or test[:100]")
    group.add_argument("--data-dir", help="the folder of a dataset's files")
    group.add_argument("--encoding", help="of the text files that are not UTF-8, such as cp1252")
    group.add_argument("--separator", help=r"what stands between the cells of a CSV file; \t is a tab")
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument("--head", type=int, metavar="N", help="read only the first N rows")
    group.add_argument("--header-row", type=int, help="the row that names the columns, from 1; 0 if none does")


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    """For the commands that take multi-label data and corrected labels."""
    group = parser.add_argument_group("labels")
    group.add_argument(
        "--multi-label", action="store_true", default=None, help='a cell such as "billing; delivery" holds several'
    )
    group.add_argument(
        "--label-columns", type=kinds.stripped_names, metavar="A,B,C", help="a column of 0 and 1 for each label"
    )
    group.add_argument(
        "--corrections", action="append", metavar="FILE", help="the labels.csv of a diagnosis, as you edited it"
    )


def refuse_for_one_text(arguments: argparse.Namespace, *others: str) -> None:
    """Some of these flags also say how to read --documents and --tools. `others` were passed, and never do."""
    in_use = _OF_DOCUMENTS if arguments.documents else ("encoding",) if arguments.tools else ()
    if misplaced := [name for name in (*flags.passed(arguments, Reading), *others) if name not in in_use]:
        raise InputError(f"--{misplaced[0].replace('_', '-')} goes with --input, not with one TEXT.")


def side_files(arguments: argparse.Namespace) -> dict[str, JsonValue]:
    """The options `documents` and `tools`, from the files that their flags name."""
    if not (arguments.documents or arguments.tools):
        return {}
    from hf_contrastive.data.documents import read_documents, read_tools

    how = Reading(encoding=arguments.encoding) if arguments.input else Reading(**flags.passed(arguments, Reading))
    paths = arguments.documents
    return {
        "documents": paths and [document for path in paths for document in read_documents(path, how)],
        "tools": arguments.tools and read_tools(arguments.tools, arguments.encoding),
    }
