"""The flags that say how to read a file or a dataset."""

import argparse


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
