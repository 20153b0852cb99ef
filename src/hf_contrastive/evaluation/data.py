"""The labelled texts that models are evaluated on."""

from collections.abc import Sequence
from dataclasses import dataclass

from hf_contrastive.data.labelled import Labelled, Rows

LISTED = 20  # rows in a sentence


@dataclass(frozen=True)
class EvaluationData:
    """Each row has `text`, `label` (a name), and `row` (where it stands in its file)."""

    labels: list[str]
    rows: Rows
    left_out: Sequence[str] = ()  # a sentence for each kind of row that is


def left_out_of(data: Labelled) -> list[str]:
    """A sentence on the rows without a text, and one on each split without labels."""
    if not data.empty:
        return list(data.notes)
    listed = "; ".join(data.empty[:LISTED])
    return [f"Rows without visible text are left out ({len(data.empty):,}): {listed}.", *data.notes]
