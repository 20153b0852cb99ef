"""What a diagnosis's report shows. The words and the markup are in `templates`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from hf_contrastive.diagnosis import anchors, files, selection
from hf_contrastive.diagnosis.analyses import mistake_of
from hf_contrastive.diagnosis.cards import error_card, passage
from hf_contrastive.diagnosis.commands import in_folder
from hf_contrastive.diagnosis.data import Splits
from hf_contrastive.diagnosis.duplicates import CONFLICT, LEAK
from hf_contrastive.diagnosis.evidence import Evidence
from hf_contrastive.diagnosis.model_sections import ModelSections
from hf_contrastive.diagnosis.records import DiagnosisResults, RowKeys
from hf_contrastive.display import layout
from hf_contrastive.display.cards import Card
from hf_contrastive.display.templating import macro
from hf_contrastive.evaluation.records import matching
from hf_contrastive.evaluation.report import ReportSection, report_page, truncation_notes
from hf_contrastive.text.swapping import Swap

_macro = partial(macro, "diagnosis/templates/sections.html")


class ChangedTexts(NamedTuple):
    """The texts that a model fixed, or those that it broke."""

    change: str
    cards: list[list[Card]]  # for each text that is shown, those of the two models
    total: int


def report(
    results: DiagnosisResults,
    evidence: Mapping[str, Evidence],
    splits: Splits,
    swaps: Sequence[Swap],
    output: Path,
    file_names: Mapping[str, str],
) -> str:
    names = list(evidence)
    is_comparison = len(names) > 1
    findings = [{**x, "command": in_folder(x["command"], output)} for x in results["finding_details"]]
    first, further = findings[: len(results["findings"])], findings[len(results["findings"]) :]
    sections = [ReportSection("further", "Further findings", _macro("finding_list")(further))]
    if is_comparison:
        sections.append(ReportSection(anchors.COMPARISON, "What changed", _comparison(results, evidence)))
    models = [ModelSections(results, evidence[name], splits) for name in names]
    for model in models:
        bodies = {
            "Errors": model.errors(file_names[files.TRAINING_ROWS]),
            "Cues": model.cues(),
            "Groups": model.groups(),
        }
        for title, body in (bodies | {"Swaps": model.swaps(swaps), "Prompt": model.prompt()}).items():
            suffix = f": {layout.label(model.name)}" if is_comparison else ""
            sections.append(ReportSection(model.anchors.section(title.lower()), title + suffix, body))
    doubts = {split: _rows(matching(results["label_issues"], split=split), splits) for split in splits.rows}
    copies = [_rows(matching(results["duplicates"], kind=kind), splits) for kind in (LEAK, CONFLICT)]
    sections += [
        ReportSection(anchors.LABELS, "Labels in doubt", _macro("doubts")(doubts, file_names[files.LABELS])),
        ReportSection(anchors.DUPLICATES, "Texts that stand twice", _macro("duplicates")(*copies)),
    ]
    opening = _macro("opening")(results, first, models, truncation_notes(results))
    title = f"Diagnosis of {' and '.join(names)}"
    return report_page(title, opening, sections, styles=["diagnosis/templates/diagnosis.css"])


def _rows(records: Sequence[RowKeys], splits: Splits) -> Mapping[str, object]:
    shown = [(x, passage(splits.rows[x["split"]][x["index"]])) for x in records[: selection.ROWS_SHOWN]]
    return {"shown": shown, "total": len(records)}


def _comparison(results: DiagnosisResults, evidence: Mapping[str, Evidence]) -> Markup:
    baseline, *others = evidence
    labels = selection.shown_labels(results["labels"], results["confusions"])
    parts = []
    for name in others:
        worse = [(record["group"], record["label"]) for record in matching(results["regressions"], model=name)]
        records = [
            x
            for x in matching(results["comparison"], model=name)
            if x["label"] is None or (x["group"] is None and (x["label"] in labels or (None, x["label"]) in worse))
        ]
        changes = [_changed_texts(results, evidence, name, change) for change in ("fixed", "broken")]
        parts.append(_macro("against_baseline")(name, baseline, records, worse, changes))
    cues = [matching(results["cues"], cue=cue["cue"]) for cue in matching(results["cues"], model=baseline)]
    return Markup().join([*parts, _macro("cues_by_model")(cues, list(evidence))])


def _changed_texts(results: DiagnosisResults, evidence: Mapping[str, Evidence], name: str, change: str) -> ChangedTexts:
    records = matching(results["changes"], model=name, change=change)
    rows = evidence[name].outcomes.rows
    cards = []
    for record in records[: selection.CHANGES_SHOWN]:
        explanations = {x: evidence[x].changed.get(mistake_of(record)) for x in (record["baseline"], name)}
        cards.append([error_card(x, rows[record["index"]], model) for model, x in explanations.items() if x])
    return ChangedTexts(change, cards, len(records))
