"""What the human rationales show by themselves (the paper's Figure 4)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from hf_contrastive.data.labelled import Rows
from hf_contrastive.errors import InputError
from hf_contrastive.scoring.annotators import across_statistics, within_statistics
from hf_contrastive.scoring.estimates import Statistic, kappa_of_counts, mean_of
from hf_contrastive.scoring.statistics import t_test
from hf_contrastive.scoring.values import Values
from hf_contrastive.studies.data import StudyData
from hf_contrastive.studies.records import VIEWS, StudyRecord, annotated_in, by_label, measured, measured_kappa

PAPERS_ANNOTATORS = 3  # the paper takes each text's first three, and leaves out a text that has fewer


def agreement(data: StudyData, stop_words: Sequence[str] | None, as_in_paper: bool = False) -> Iterator[StudyRecord]:
    for title, everything in data.annotated.items():
        for setting in VIEWS:
            voters = [len(row["votes"].get(setting, ())) for row in everything]
            size = PAPERS_ANNOTATORS if as_in_paper and max(voters) >= PAPERS_ANNOTATORS else None
            if rows := [row for row, count in zip(everything, voters, strict=True) if count >= (size or 2)]:
                votes, words = [row["votes"][setting] for row in rows], [row["words"] for row in rows]
                statistic = within_statistics(votes, words, stop_words, size)["within"]
                keys: StudyRecord = {"set": title, "between": f"{setting} annotators"}
                for label, of_label in by_label(statistic, rows, data.labels):
                    # Within one text, masks placed at random have an expected kappa of exactly 0.
                    yield {**keys, "label": label, **measured(of_label), "random": 0}
        if rows := [everything[index] for index in annotated_in(everything, *VIEWS)]:
            first, second = ([row["votes"][setting] for row in rows] for setting in VIEWS)
            statistic = across_statistics(first, second, [row["words"] for row in rows], stop_words)["across"]
            for label, of_label in by_label(statistic, rows, data.labels):
                yield {"set": title, "between": "the two settings", "label": label, **measured_kappa(of_label)}


def empty_rationales(data: StudyData) -> Iterator[str]:
    """A sentence for each setting in which no text's rationale holds a word, so that no model can agree with it."""
    for title, rows in data.annotated.items():
        for setting in VIEWS:
            texts = [rows[index] for index in annotated_in(rows, setting)]
            where = f"In the {setting} rationales of {title}"
            if not texts or any(any(row["masks"][setting]) for row in texts):
                continue
            if any(any(mask) for row in texts for mask in row["votes"][setting]):
                yield f"{where}, no word was marked by more than half of a text's annotators."
            else:
                yield f"{where}, nobody marked any word."


def annotators(data: StudyData) -> Iterator[StudyRecord]:
    """Each named annotator against each of the others who marked the same text, pooled over all words."""
    for title, rows in data.annotated.items():
        for setting in VIEWS:
            counts: defaultdict[str, list[Values]] = defaultdict(list)
            for row in (row for row in rows if len(row["votes"].get(setting, ())) > 1):
                against_rest = _counts_against_rest(np.array(row["votes"][setting], dtype=float))
                for name, cells in zip(row["voters"][setting], against_rest, strict=True):
                    counts[name].append(cells)
            for name in sorted(filter(None, counts)):
                kappa = measured_kappa(kappa_of_counts(counts[name]))
                yield {"set": title, "annotator": name, "human": setting, **kappa}


def _counts_against_rest(masks: Values) -> Values:
    """For each annotator, the four counts of a kappa, as a mean over the others."""
    others = (masks.sum(0) - masks) / (len(masks) - 1)  # the share of them who marked each word
    return np.stack([(marks * rest).sum(1) for marks in (masks, 1 - masks) for rest in (others, 1 - others)], axis=1)


def sizes(data: StudyData, as_in_paper: bool = False) -> Iterator[StudyRecord]:
    """The majority's rationale, or each annotator's own where the settings' majorities cannot be compared.

    A majority of two is what both marked, which is less than one person marks, whatever they were asked.
    """
    for title, rows in data.annotated.items():
        texts = {setting: [rows[index] for index in annotated_in(rows, setting)] for setting in VIEWS}
        voters = {len(row["votes"][setting]) for setting in VIEWS for row in texts[setting]}
        by_majority = as_in_paper or len(voters) == 1 or not all(texts.values())
        statistics = {
            setting: _size_statistics(texts[setting], setting, by_majority) for setting in VIEWS if texts[setting]
        }
        for setting, measures in statistics.items():
            marks = "the majority's" if by_majority else "each annotator's"
            keys: StudyRecord = {"set": title, "human": setting, "marks": marks}
            yield {**keys, "measure": "length", **measured(measures["length"])}
            yield {**keys, "measure": "entropy", **measured(measures["entropy"]), **_entropy_test(statistics)}


def _size_statistics(rows: Rows, setting: str, by_majority: bool) -> dict[str, Statistic]:
    lengths = [np.sum([row["masks"][setting]] if by_majority else row["votes"][setting], axis=1) for row in rows]
    # The entropy of a mask is the logarithm of its length, and an empty one has none.
    entropies = (np.log(length[length > 0]).mean() if length.any() else np.nan for length in lengths)
    return {"length": mean_of(map(np.mean, lengths)), "entropy": mean_of(entropies)}


def _entropy_test(statistics: Mapping[str, Mapping[str, Statistic]]) -> StudyRecord:
    record: StudyRecord = {}
    with suppress(InputError):  # too few texts in a setting
        if len(statistics) == len(VIEWS):
            test = t_test(*(measures["entropy"].per_text for measures in statistics.values()))
            if np.isfinite(test["t"]):
                record["t"] = test["t"]
            if np.isfinite(test["p"]):
                record["p"] = test["p"]
    return record
