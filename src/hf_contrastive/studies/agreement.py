"""Models against people (the paper's Figures 3 and 5), and the paper's question."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from hf_contrastive.data.labelled import Rows
from hf_contrastive.scoring.estimates import Statistic, kappa_of
from hf_contrastive.scoring.masks import top_k
from hf_contrastive.scoring.values import Values
from hf_contrastive.studies.data import StudyData
from hf_contrastive.studies.explaining import PREDICTED, MethodExplanations
from hf_contrastive.studies.records import VIEWS, StudyRecord, annotated_in, by_label, measured, measured_kappa


def pairings(data: StudyData, explained: MethodExplanations) -> Iterator[StudyRecord]:
    """Each human setting against each of the model's, per mode and class."""
    for keys, rows, statistics in _compared(data, explained):
        for setting, statistic in statistics.items():
            for label, of_label in by_label(statistic, rows, data.labels):
                yield {**keys, "explanation": setting, "label": label, **measured_kappa(of_label)}


def differences(data: StudyData, explained: MethodExplanations) -> Iterator[StudyRecord]:
    """How much closer to people the contrastive explanation is than the other, on the same texts."""
    for keys, _, statistics in _compared(data, explained):
        yield {**keys, **measured(statistics["contrastive"], minus=statistics["non-contrastive"])}


def sources(data: StudyData, explained: MethodExplanations) -> Iterator[StudyRecord]:
    """Annotation, gaze and the model's two explanations, each against each, all cut to the annotation's size."""
    for title, everything in data.annotated.items():
        kept = annotated_in(everything, "non-contrastive")
        rows, explanations = [everything[i] for i in kept], [explained.annotated[title, PREDICTED][i] for i in kept]
        masks = [row["masks"]["non-contrastive"] for row in rows]
        scores: dict[str, list[Sequence[float | None]]] = {
            "annotation": masks,
            "gaze": [row.get("gaze") or () for row in rows],
        }
        scores |= {f"{setting} model": [e["scores"][view] for e in explanations] for setting, view in VIEWS.items()}
        for first, second in combinations(scores, 2):
            triples = [x for x in zip(scores[first], scores[second], masks, strict=True) if x[0] and x[1]]
            if triples:
                statistic = kappa_of((cut(a, mask), cut(b, mask)) for a, b, mask in triples)
                yield {**explained.keys, "set": title, "between": f"{first} and {second}", **measured_kappa(statistic)}


def cut(scores: Sequence[float | None], mask: Sequence[int]) -> Values:
    return np.array(top_k(scores, sum(mask)))


def _compared(
    data: StudyData, explained: MethodExplanations
) -> Iterator[tuple[StudyRecord, Rows, dict[str, Statistic]]]:
    for (title, mode), explanations in explained.annotated.items():
        for human in VIEWS:
            if kept := annotated_in(data.annotated[title], human):
                rows = [data.annotated[title][index] for index in kept]
                texts = [(explanations[i]["scores"], row["masks"][human]) for i, row in zip(kept, rows, strict=True)]
                statistics = {
                    setting: kappa_of((cut(scores[view], mask), np.array(mask)) for scores, mask in texts)
                    for setting, view in VIEWS.items()
                }
                yield {**explained.keys, "set": title, "mode": mode, "human": human}, rows, statistics
