"""What a report shows of one model. The words and the markup are in `templates/model.html`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup

from hf_contrastive.diagnosis import selection
from hf_contrastive.diagnosis.anchors import Anchors
from hf_contrastive.diagnosis.cards import Piece, error_card, passage, swapped_passage
from hf_contrastive.diagnosis.data import TRAIN, Splits
from hf_contrastive.diagnosis.evidence import Evidence
from hf_contrastive.diagnosis.outcomes import Mistake, MultiLabelOutcomes, by_pair
from hf_contrastive.diagnosis.records import CueRecord, DiagnosisResults, SwapExampleRecord, TrainingRowRecord
from hf_contrastive.diagnosis.trials import SHORTCUT, UNCLEAR
from hf_contrastive.display.cards import Card
from hf_contrastive.display.templating import macro
from hf_contrastive.evaluation.records import matching
from hf_contrastive.text.labels import negated
from hf_contrastive.text.spans import Span
from hf_contrastive.text.swapping import Swap

_macro = partial(macro, "diagnosis/templates/model.html")


class TrainingRow(NamedTuple):
    record: TrainingRowRecord
    passage: list[Piece]
    is_doubted: bool


class ShownError(NamedTuple):
    anchor: str
    card: Card
    is_examined: bool
    is_doubted: bool
    cues: list[CueRecord]
    swaps: list[SwapExampleRecord]
    training_rows: list[TrainingRow] | None  # `None` without training data


class ErrorPane(NamedTuple):
    """What a cell of the confusion matrix opens."""

    anchor: str
    errors: list[ShownError]
    total: int  # of which those are the most confident
    cues: list[tuple[CueRecord, int]]  # with the number of all its errors that each is in


class ModelSections:
    def __init__(self, results: DiagnosisResults, evidence: Evidence, splits: Splits) -> None:
        self.name, self.anchors = evidence.outcomes.name, Anchors(results, evidence.outcomes.name)
        self._results, self._evidence, self._splits, self._rows = results, evidence, splits, evidence.outcomes.rows
        self._confusions = matching(results["confusions"], model=self.name)
        self._is_multi_label = isinstance(evidence.outcomes, MultiLabelOutcomes)
        only = results["labels"] if self._is_multi_label else ()
        self._labels = selection.shown_labels(results["labels"], self._confusions, only)
        self._cues = matching(results["cues"], model=self.name)
        models, linked = len(results["models"]), {finding["evidence"] for finding in results["finding_details"]}
        self.pairs = {
            pair: mistakes
            for number, (pair, mistakes) in enumerate(by_pair(evidence.outcomes.mistakes).items())
            if number < selection.MOST_PAIRS // models or self.anchors.pair(*pair) in linked
        }
        self._shown = selection.shown_errors(self.pairs, self._rows, models)
        examples = [mistake for places in evidence.errors_with_cue for mistake in list(places)[: selection.EXAMPLES]]
        self._explanations = dict(evidence.outcomes.explained({*self._shown, *examples}))
        self._training_rows = defaultdict(list)
        for record in matching(results["training_rows"], model=self.name):
            self._training_rows[record["index"], record["label"]].append(record)
        self._swaps = defaultdict(list)
        for example in matching(results["swap_examples"], model=self.name):
            self._swaps[example["index"]].append(example)
        self._doubted_rows = {record["index"] for record in matching(results["label_issues"], split=TRAIN)}
        self._doubted = {(x["index"], x["label"]) for x in matching(results["errors"], label_in_doubt=True)}

    def errors(self, sheet: str) -> Markup:
        panes = {pair: self._pane(pair, mistakes) for pair, mistakes in self.pairs.items()}
        counts = {(record["label"], record["prediction"]): record["n"] for record in self._confusions}
        negations = list(map(negated, self._labels)) if self._is_multi_label else None
        has_all_labels = {side for pair in panes for side in pair} <= {*self._labels, *(negations or ())}
        return _macro("errors")(
            self._labels,
            negations,
            counts,
            panes,
            has_all_labels,
            sheet if TRAIN in self._splits.rows else None,
            self.anchors,
        )

    def cues(self) -> Markup:
        examples = [
            [self._example(mistake, spans) for mistake, spans in islice(places.items(), selection.EXAMPLES)]
            for places in self._evidence.errors_with_cue
        ]
        cues = sorted(self._cues, key=lambda cue: (cue["verdict"] != SHORTCUT, -(cue["blame"] or 0)))
        return _macro("cues")(cues, examples, UNCLEAR, self.anchors)

    def groups(self) -> Markup:
        accuracy = {(x["group"], x["label"]): x for x in matching(self._results["accuracy"], model=self.name)}
        groups = [group for group, label in accuracy if group is not None and label is None]
        worse = [(gap["group"], gap["label"]) for gap in matching(self._results["group_gaps"], model=self.name)]
        labels = list(dict.fromkeys([*self._labels, *(label for _, label in worse[:1] if label is not None)]))
        cues = {group: matching(self._results["group_cues"], model=self.name, group=group) for group in groups}
        return _macro("groups")(accuracy, cues, labels, worse)

    def swaps(self, swaps: Sequence[Swap]) -> Markup:
        parts = []
        for swap in swaps:
            keys = {"model": self.name, "swap": swap.name}
            records = {(x["direction"], x["label"]): x for x in matching(self._results["swaps"], **keys)}
            changed = matching(self._results["swap_examples"], **keys)
            examples = [(x, swapped_passage(self._rows[x["index"]], swap)) for x in changed[: selection.ROWS_SHOWN]]
            parts.append(_macro("swap")(swap.name, records, self._labels, examples, len(changed)))
        return Markup().join(parts)

    def prompt(self) -> Markup:
        results, name = self._results, self.name
        parts, places = matching(results["prompt_parts"], model=name), matching(results["position_bias"], model=name)
        labels = [record for record in matching(results["label_bias"], model=name) if record["label"] in self._labels]
        return _macro("prompt")(parts, labels, places)

    def _pane(self, pair: tuple[str, str], mistakes: Sequence[Mistake]) -> ErrorPane:
        counts = Counter(cue["cue"] for mistake in mistakes for cue in self._cues_in(mistake))
        cues = [
            (self._cues[number], count)
            for number, count in counts.most_common()
            if self._cues[number]["verdict"] != UNCLEAR
        ]
        return ErrorPane(
            self.anchors.pair(*pair), [self._error(x) for x in mistakes if x in self._shown], len(mistakes), cues
        )

    def _error(self, mistake: Mistake) -> ShownError:
        examined, training = self._evidence.examined.get(mistake), self._splits.rows.get(TRAIN, [])
        rows = [
            TrainingRow(
                x, passage(training[x["train_index"]], x["words"].split()), x["train_index"] in self._doubted_rows
            )
            for x in self._training_rows[mistake.text, mistake.prediction]
        ]
        traced = rows if training else None
        card = error_card(examined or self._explanations[mistake], self._rows[mistake.text])
        is_doubted = (mistake.text, mistake.label) in self._doubted
        return ShownError(
            self.anchors.error(mistake),
            card,
            bool(examined),
            is_doubted,
            self._cues_in(mistake),
            self._swaps[mistake.text],
            traced,
        )

    def _example(self, mistake: Mistake, cue: Sequence[Span]) -> tuple[Card, str | None]:
        """With the anchor of the same error under its confusion."""
        card = error_card(self._explanations[mistake], self._rows[mistake.text], marked=cue)
        return card, self.anchors.error(mistake) if mistake in self._shown else None

    def _cues_in(self, mistake: Mistake) -> list[CueRecord]:
        pairs = zip(self._cues, self._evidence.errors_with_cue, strict=True)
        return [cue for cue, places in pairs if mistake in places]
