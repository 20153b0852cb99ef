"""What the commands that write one output file share."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hf_contrastive.display.layout import plain
from hf_contrastive.display.saving import check_format
from hf_contrastive.errors import InputError


def check_output(arguments: argparse.Namespace, formats: Sequence[str]) -> None:
    """For one text, before the model is loaded."""
    if output := arguments.output:
        check_format(output, formats)
        if output.exists() and not arguments.overwrite:
            raise InputError(f"{output} exists. Pass --overwrite to replace it, or choose another name.")


def report_failures(failed: Sequence[Mapping[str, int | str]], rows: int, output: Path) -> int:
    """Returns the exit status."""
    if failed:
        lines = [f"{len(failed):,} of {rows:,} rows failed. {output}.meta.json lists them."]
        lines += [f"  row {failure['row']}: {failure['reason']}" for failure in failed[:5]]
        print(plain("\n".join(lines)), file=sys.stderr)
    return 1 if failed else 0
