"""The records that follow from the models' answers and the data, with no further pass of a model."""

from collections.abc import Iterable, Mapping

from hf_contrastive.diagnosis import analyses, label_issues
from hf_contrastive.diagnosis.data import TEST, TRAIN, Splits
from hf_contrastive.diagnosis.duplicates import duplicates
from hf_contrastive.diagnosis.evidence import Evidence
from hf_contrastive.diagnosis.records import DiagnosisResults
from hf_contrastive.diagnosis.regressions import group_gaps, regressions
from hf_contrastive.diagnosis.training_rows import TrainingIndex
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.evaluation.records import matching


def conclude(results: DiagnosisResults, evidence: Mapping[str, Evidence], splits: Splits) -> label_issues.Suggestions:
    """Add them to the results. Returns the labels that are suggested for doubtful rows."""
    everyone = [x.outcomes for x in evidence.values()]
    doubts = _doubts(label_issues.assessments(splits, everyone), results, evidence, splits)
    suggestions = label_issues.suggestions(doubts, splits)
    doubted = {(doubt.number, doubt.side) for doubt in doubts if doubt.split == TEST}
    index = TrainingIndex(splits) if TRAIN in splits.rows and any(x.mistakes for x in everyone) else None
    for outcomes in everyone:
        results["accuracy"] += analyses.accuracy(outcomes)
        results["confusions"] += analyses.confusions(outcomes)
        results["errors"] += analyses.errors(outcomes, doubted)
        results["group_cues"] += analyses.group_cues(evidence[outcomes.name].cues)
        results["training_rows"] += index.records(outcomes) if index else []
    for outcomes in everyone[1:]:
        results["comparison"] += analyses.comparison(everyone[0], outcomes)
    results["regressions"] = regressions(results["comparison"])
    results["group_gaps"] = group_gaps(results["accuracy"])
    results["label_issues"] = label_issues.issue_records(suggestions, splits)
    results["duplicates"] = list(duplicates(splits.rows))
    return suggestions


def _doubts(
    assessments: Iterable[label_issues.Assessment],
    results: DiagnosisResults,
    evidence: Mapping[str, Evidence],
    splits: Splits,
) -> list[label_issues.Assessment]:
    """Not on a row that a person has reviewed, nor on one in which a shortcut explains the error."""
    shortcuts = matching(results["cues"], verdict=SHORTCUT)
    misled = {(TEST, x.text) for cue in shortcuts for x in evidence[cue["model"]].errors_with_cue[cue["cue"]]}
    return [
        x
        for x in assessments
        if x.is_doubted and (x.split, x.number) not in misled and not splits.rows[x.split][x.number].get("reviewed")
    ]
