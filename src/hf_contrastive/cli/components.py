"""Find the heads, MLPs and neurons that prefer the target to the foil, for a text or over a file of prompts."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hf_contrastive.cli import flags, models, option_flags, reading
from hf_contrastive.cli.outputs import check_output
from hf_contrastive.data.table import Fields, Reading, checked_row
from hf_contrastive.display.layout import plain
from hf_contrastive.display.saving import COMPONENT_FORMATS
from hf_contrastive.errors import InputError, MisleadingWarning
from hf_contrastive.options import (
    COMPONENT_METHODS,
    COMPONENT_OPTIONS,
    MEASURED_PROMPTS,
    METHOD_WITH_BASELINE,
    METHOD_WITHOUT_BASELINE,
    Options,
    checked_options,
)

if TYPE_CHECKING:
    from hf_contrastive.components.baselines import Inputs
    from hf_contrastive.data.table import Table
    from hf_contrastive.explainer import Explainer
    from hf_contrastive.text.examples import Input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run, documents=None)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("text", nargs="?", metavar="TEXT", help="the prompt")
    source.add_argument("--input", metavar="FILE_OR_DATASET", help="prompts, each perhaps with a target and a foil")
    parser.add_argument("--text-pair", help="a second text, for a model that reads pairs")
    parser.add_argument("--chat", action="store_true", help="send TEXT and its baseline as a user's message")
    baseline = parser.add_mutually_exclusive_group()
    baseline.add_argument("--baseline", metavar="TEXT", help="a prompt with as many tokens, to patch components from")
    baseline.add_argument("--baseline-column", help="the column of each prompt's baseline (default: baseline)")
    parser.add_argument(
        "--method",
        choices=COMPONENT_METHODS,
        help=f"the gradient (default: {METHOD_WITH_BASELINE} with a baseline, and else {METHOD_WITHOUT_BASELINE})",
    )
    parser.add_argument("--top", type=int, metavar="K", help="really change the top K of each kind")
    parser.add_argument(
        "--follow",
        action="append",
        metavar="NAME",
        help='measure a component and follow it to the words, such as 9.6, "mlp 0" or "neuron 10.1793"; once for each',
    )
    parser.add_argument(
        "--sample",
        type=int,
        default=MEASURED_PROMPTS,
        metavar="N",
        help="the most prompts on which components are really changed (default: %(default)s)",
    )
    parser.add_argument("--output", type=Path, help=", ".join(COMPONENT_FORMATS))
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    flags.add_plugin(parser)
    option_flags.add_arguments(parser, COMPONENT_OPTIONS)
    models.add_arguments(parser)
    parser.set_defaults(server=None)
    reading.add_arguments(parser, labelled=False)


def run(arguments: argparse.Namespace) -> int:
    given = checked_options(option_flags.passed(arguments, COMPONENT_OPTIONS) | reading.side_files(arguments))
    check_output(arguments, COMPONENT_FORMATS)
    table = _table(arguments)
    from tqdm.auto import tqdm

    from hf_contrastive.display.component_terminal import show_components
    from hf_contrastive.explainer.components import checked_request, components_of, options_for
    from hf_contrastive.monitoring import Monitor, Progress

    request = checked_request(arguments.method, arguments.top, arguments.follow, arguments.sample)
    explain = models.explainer(arguments)
    options = options_for(explain, given)
    baseline = None if arguments.baseline is None else _as_input(arguments, arguments.baseline)
    prompts: Inputs
    if table:
        prompts = _rows(_fields(explain, table, arguments, options))
    else:
        prompts = {**_as_input(arguments, arguments.text), "text_pair": arguments.text_pair}
    warnings.simplefilter("ignore", MisleadingWarning)  # the display has the same message

    def advance(progress: Progress) -> None:
        bar.update(progress.done - bar.n)

    with tqdm(unit=" prompts", disable=None if table else True, leave=False) as bar, Monitor(advance):
        found = components_of(explain, prompts, baseline, request, options, called="Row {}", counted_from=1)
    if arguments.output:
        found.save(arguments.output)
    show_components(found)
    return 0


def _table(arguments: argparse.Namespace) -> "Table | None":
    """What can be refused is refused before the model loads."""
    if arguments.input is None:
        reading.refuse_for_one_text(arguments, *["baseline_column"] * bool(arguments.baseline_column))
        return None
    for name, column in (("text_pair", "text_pair"), ("chat", "messages")):
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} goes with one TEXT. For a file, use a {column} column.")
    from hf_contrastive.data.sources import open_table

    table = open_table(arguments.input, Reading(**flags.passed(arguments, Reading)))
    if arguments.baseline_column:
        table.required("baseline", arguments.baseline_column)
    return table


def _as_input(arguments: argparse.Namespace, text: str) -> "Input":
    return {"messages": [{"role": "user", "content": text}]} if arguments.chat else {"text": text}


def _fields(explain: "Explainer", table: "Table", arguments: argparse.Namespace, options: Options) -> Fields:
    from hf_contrastive.components.baselines import warn_of_corrupted
    from hf_contrastive.data.roles import warn_of_unread_columns
    from hf_contrastive.data.table import column_key

    head = explain.head({column_key(column): "" for column in table.columns}, options)
    fields = Fields(table, Reading(**flags.passed(arguments, Reading)), others=["baseline"], keys=head.keys)
    if arguments.baseline_column:
        fields.columns["baseline"] = table.required("baseline", arguments.baseline_column)
    if not (fields.columns["baseline"] or arguments.baseline):
        warn_of_corrupted(table.columns)
    warn_of_unread_columns(fields)
    print(plain(fields.describe()), file=sys.stderr)
    return fields


def _rows(fields: Fields) -> Iterator["Input"]:
    """A bad row stops the command, as leaving it out would change every mean."""
    for number, row in enumerate(fields.table.rows(), 1):
        checked = checked_row(row, number, fields.table)
        try:
            yield fields(checked)
        except InputError as error:
            raise InputError(f"Row {number}: {error}") from None
