"""What each section of a diagnosis's report shows. The words and the markup are in `templates/sections.html`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from hf_contrastive.diagnosis import selection
from hf_contrastive.diagnosis.cards import error_card
from hf_contrastive.diagnosis.cues import Cues
from hf_contrastive.diagnosis.records import DiagnosisResults
from hf_contrastive.diagnosis.trials import Places
from hf_contrastive.display import layout
from hf_contrastive.display.cards import Card
from hf_contrastive.display.templating import macro
from hf_contrastive.evaluation.records import matching
from hf_contrastive.evaluation.report import ReportSection, report_page, truncation_notes
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.spans import Span

CHANGES_SHOWN = 20  # of the fixed texts, and of the broken ones
DOUBTS_SHOWN = 20
EXAMPLES = 5  # of a cue

_macro = partial(macro, "diagnosis/templates/sections.html")


@dataclass
class Evidence:
    """Where one model's heat maps come from."""

    cues: Cues
    changed: dict[tuple[int, str], Explanation] = field(default_factory=dict)  # by text and wrong label
    errors_with_cue: list[Places] = field(default_factory=list)  # for each tested cue


class ErrorPane(NamedTuple):
    """Heat maps that a link in a table opens."""

    anchor: str
    cards: list[Card]
    total: int  # errors, of which the cards show the most confident


class ChangedTexts(NamedTuple):
    """The texts that a model fixed, or those that it broke."""

    change: str
    cards: list[list[Card]]  # for each text that is shown, those of the two models
    total: int


def report(results: DiagnosisResults, evidence: Mapping[str, Evidence]) -> str:
    names = list(evidence)
    is_comparison = len(names) > 1
    sections = [ReportSection("comparison", "What changed", _comparison(results, evidence))] if is_comparison else []
    for number, name in enumerate(names):
        model = _ModelSections(results, evidence[name], f"m{number}")
        suffix = f": {layout.label(name)}" if is_comparison else ""
        sections += [
            ReportSection(f"{model.anchor}-cues", f"Cues{suffix}", model.cues()),
            ReportSection(f"{model.anchor}-errors", f"Errors{suffix}", model.errors()),
            ReportSection(f"{model.anchor}-labels", f"Gold labels in doubt{suffix}", model.doubts()),
            ReportSection(f"{model.anchor}-groups", f"Accuracy by group{suffix}", model.groups()),
        ]
    title = f"What {' and '.join(names)} {'lean' if is_comparison else 'leans'} on"
    summary = _macro("summary")(results, truncation_notes(results))
    return report_page(title, summary, sections, styles=["diagnosis/templates/diagnosis.css"])


class _ModelSections:
    def __init__(self, results: DiagnosisResults, evidence: Evidence, anchor: str) -> None:
        self.anchor = anchor
        self._results = results
        self._evidence = evidence
        outcomes = evidence.cues.outcomes
        self._name = outcomes.name
        self._rows = outcomes.rows
        self._confusions = matching(results["confusions"], model=self._name)
        self._labels = selection.shown_labels(results["labels"], self._confusions)
        errors = matching(results["errors"], model=self._name)
        self._pairs = selection.commonest_pairs(errors, len(results["models"]))
        self._shown = selection.shown_errors(self._pairs, self._rows, len(results["models"]))
        self._doubted = [error["index"] for error in errors if error["label_in_doubt"]]
        examples = [text for places in evidence.errors_with_cue for text in list(places)[:EXAMPLES]]
        self._explanations = dict(outcomes.explanations({*self._shown, *self._doubted[:DOUBTS_SHOWN], *examples}))

    def cues(self) -> Markup:
        cues = matching(self._results["cues"], model=self._name)
        cues.sort(key=lambda cue: -(cue["blame"] or 0))  # another model's cues have none
        panes = {}
        for number, places in enumerate(self._evidence.errors_with_cue):
            if cards := [self._card(text, places[text]) for text in list(places)[:EXAMPLES]]:
                panes[number] = ErrorPane(f"{self.anchor}-cue-{number}", cards, len(places))
        return _macro("cues")(cues, panes, back=f"{self.anchor}-cues")

    def errors(self) -> Markup:
        panes = {}
        for number, (pair, texts) in enumerate(self._pairs.items()):
            cards = [self._card(text) for text in texts if text in self._shown]
            panes[pair] = ErrorPane(f"{self.anchor}-pair-{number}", cards, len(texts))
        counts = {(record["label"], record["prediction"]): record["n"] for record in self._confusions}
        has_all_labels = len(self._labels) >= len({label for label, _ in counts})
        return _macro("errors")(self._labels, counts, panes, has_all_labels, back=f"{self.anchor}-errors")

    def doubts(self) -> Markup:
        return _macro("doubts")(list(map(self._card, self._doubted[:DOUBTS_SHOWN])), len(self._doubted))

    def groups(self) -> Markup:
        records = matching(self._results["accuracy"], model=self._name)
        accuracy = {(record["group"], record["label"]): record for record in records}
        groups = [group for group, label in accuracy if group is not None and label is None]
        cues = {group: matching(self._results["group_cues"], model=self._name, group=group) for group in groups}
        return _macro("groups")(accuracy, cues, self._labels)

    def _card(self, text: int, marked: Sequence[Span] = ()) -> Card:
        return error_card(self._explanations[text], self._rows[text], marked=marked)


def _comparison(results: DiagnosisResults, evidence: Mapping[str, Evidence]) -> Markup:
    baseline, *others = evidence
    labels = selection.shown_labels(results["labels"], results["confusions"])
    parts = []
    for name in others:
        records = [
            record
            for record in matching(results["comparison"], model=name)
            if record["label"] is None or (record["group"] is None and record["label"] in labels)
        ]
        changes = [_changed_texts(results, evidence, name, change) for change in ("fixed", "broken")]
        parts.append(_macro("against_baseline")(name, baseline, records, changes))
    cues = [matching(results["cues"], cue=cue["cue"]) for cue in matching(results["cues"], model=baseline)]
    return Markup().join([*parts, _macro("cues_by_model")(cues, list(evidence))])


def _changed_texts(results: DiagnosisResults, evidence: Mapping[str, Evidence], name: str, change: str) -> ChangedTexts:
    records = matching(results["changes"], model=name, change=change)
    rows = evidence[name].cues.outcomes.rows
    cards = []
    for record in records[:CHANGES_SHOWN]:
        text, wrong_label = record["index"], record["error"]
        explanations = {x: evidence[x].changed.get((text, wrong_label)) for x in (record["baseline"], name)}
        cards.append([error_card(x, rows[text], model) for model, x in explanations.items() if x])
    return ChangedTexts(change, cards, len(records))
