"""Models against people (the paper's Figures 3 and 5), and the paper's question."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from hf_contrastive.scoring.estimates import Statistic, kappa_of
from hf_contrastive.scoring.masks import top_k
from hf_contrastive.studies.data import Data
from hf_contrastive.studies.explaining import PREDICTED, Explained
from hf_contrastive.studies.records import VIEWS, Record, by_label, having, measured, measured_kappa


def pairings(data: Data, explained: Explained) -> Iterator[Record]:
    """Each human setting against each of the model's, per mode and class."""
    for keys, rows, figures in _compared(data, explained):
        for setting, figure in figures.items():
            for label, own in by_label(figure, rows, data.labels):
                yield {**keys, "explanation": setting, "label": label, **measured_kappa(own)}


def differences(data: Data, explained: Explained) -> Iterator[Record]:
    """How much closer to people the contrastive explanation is than the other, on the same texts."""
    for keys, _, figures in _compared(data, explained):
        yield {**keys, **measured(figures["contrastive"], minus=figures["non-contrastive"])}


def sources(data: Data, explained: Explained) -> Iterator[Record]:
    """Annotation, gaze and the model's two explanations, each against each, all cut to the annotation's size."""
    for title, everything in data.annotated.items():
        kept = having(everything, "non-contrastive")
        rows, found = [everything[i] for i in kept], [explained.annotated[title, PREDICTED][i] for i in kept]
        masks = [row["masks"]["non-contrastive"] for row in rows]
        scores: dict[str, list[Any]] = {"annotation": masks, "gaze": [row.get("gaze") for row in rows]}
        scores |= {f"{setting} model": [e["scores"][view] for e in found] for setting, view in VIEWS.items()}
        for first, second in combinations(scores, 2):
            triples = [x for x in zip(scores[first], scores[second], masks, strict=True) if None not in x]
            if triples:
                figure = kappa_of((cut(a, mask), cut(b, mask)) for a, b, mask in triples)
                yield {**explained.keys, "set": title, "between": f"{first} and {second}", **measured_kappa(figure)}


def cut(scores: Sequence[float | None], mask: Sequence[int]) -> Any:
    return np.array(top_k(scores, sum(mask)))


def _compared(data: Data, explained: Explained) -> Iterator[tuple[Record, list[Any], dict[str, Statistic]]]:
    for (title, mode), found in explained.annotated.items():
        for human in VIEWS:
            if kept := having(data.annotated[title], human):
                rows = [data.annotated[title][index] for index in kept]
                texts = [(found[i]["scores"], row["masks"][human]) for i, row in zip(kept, rows, strict=True)]
                figures = {
                    setting: kappa_of((cut(scores[view], mask), np.array(mask)) for scores, mask in texts)
                    for setting, view in VIEWS.items()
                }
                yield {**explained.keys, "set": title, "mode": mode, "human": human}, rows, figures
