"""What the human rationales show by themselves (the paper's Figure 4)."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.annotators import across_figures, within_figures
from hf_contrastive.scoring.figures import Figure, kappa_of
from hf_contrastive.scoring.statistics import entropy_figures, entropy_test, length_figures
from hf_contrastive.studies.data import Data
from hf_contrastive.studies.records import VIEWS, Record, by_label, having, measured, measured_kappa


def agreement(data: Data, stop_words: Sequence[str] | None) -> Iterator[Record]:
    for title, everything in data.annotated.items():
        for setting in VIEWS:
            # The paper takes the first three annotators. Where no text has as many, two will do.
            size = min(3, max(len(row["votes"].get(setting, ())) for row in everything))
            if size > 1:
                rows = [row for row in everything if len(row["votes"].get(setting, ())) >= size]
                votes, words = [row["votes"][setting] for row in rows], [row["words"] for row in rows]
                figure = within_figures(votes, words, stop_words, size)["within"]
                for label, own in by_label(figure, rows, data.labels):
                    # Within one text, masks placed at random have an expected kappa of exactly 0.
                    yield {
                        "set": title,
                        "between": f"{setting} annotators",
                        "label": label,
                        **measured(own),
                        "random": 0,
                    }
        if rows := [everything[index] for index in having(everything, *VIEWS)]:
            first, second = ([row["votes"][setting] for row in rows] for setting in VIEWS)
            figure = across_figures(first, second, [row["words"] for row in rows], stop_words)["across"]
            for label, own in by_label(figure, rows, data.labels):
                yield {"set": title, "between": "the two settings", "label": label, **measured_kappa(own)}


def annotators(data: Data) -> Iterator[Record]:
    """Each named annotator against each of the others who marked the same text, pooled over all words."""
    for title, rows in data.annotated.items():
        for setting in VIEWS:
            counts: dict[str, list[Any]] = {}
            for row in (row for row in rows if len(row["votes"].get(setting, ())) > 1):
                masks = np.array(row["votes"][setting])
                for index, name in enumerate(row["voters"][setting]):
                    figure = kappa_of((masks[index], other) for other in np.delete(masks, index, 0))
                    counts.setdefault(name, []).append(figure.counts.mean(0))
            for name in sorted(filter(None, counts)):
                found = measured_kappa(Figure(np.array(counts[name]), figure.formula))
                yield {"set": title, "annotator": name, "human": setting, **found}


def sizes(data: Data) -> Iterator[Record]:
    for title, rows in data.annotated.items():
        masks = {setting: [rows[index]["masks"][setting] for index in having(rows, setting)] for setting in VIEWS}
        test = {}
        with suppress(InputError):  # too few texts in a setting
            test = {key: value for key, value in entropy_test(*masks.values()).items() if abs(value) < float("inf")}
        for setting, own in masks.items():
            for name, figure in (length_figures(own) | entropy_figures(own)).items() if own else ():
                tested = test if name == "entropy" else {}
                yield {"set": title, "human": setting, "measure": name, **measured(figure), **tested}
