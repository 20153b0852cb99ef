"""The explanations that a report shows beside a model's records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter

from hf_contrastive.diagnosis import selection
from hf_contrastive.diagnosis.analyses import mistake_of
from hf_contrastive.diagnosis.cues import Cues
from hf_contrastive.diagnosis.outcomes import Mistake, Outcomes, against_gold, by_pair
from hf_contrastive.diagnosis.records import ChangeRecord
from hf_contrastive.diagnosis.settings import EXAMINED, DiagnosisSettings
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.options.values import NO_EDITOR
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.text.spans import Span

Explained = dict[Mistake, Explanation]


@dataclass
class Evidence:
    cues: Cues
    changed: Explained = field(default_factory=dict)  # the fixed and broken texts that are shown
    examined: Explained = field(default_factory=dict)  # with a check and an edit
    errors_with_cue: list[dict[Mistake, list[Span]]] = field(default_factory=list)  # for each tested cue

    @property
    def outcomes(self) -> Outcomes:
        return self.cues.outcomes


def changed_texts(model: CachedModel, method: str, outcomes: Outcomes, changes: Sequence[ChangeRecord]) -> Explained:
    """Why the wrong label rather than the gold one, whichever of the two models erred?"""
    involved = (record for record in changes if model.name in (record["model"], record["baseline"]))
    kinds = groupby(involved, key=itemgetter("model", "change"))
    shown = [mistake_of(record) for _, records in kinds for record in islice(records, selection.CHANGES_SHOWN)]
    mistakes = list(dict.fromkeys(x for x in shown if x.prediction in model.dataset_labels.values()))
    return _explained(model, method, outcomes, mistakes)


def examined_errors(model: CachedModel, outcomes: Outcomes, settings: DiagnosisSettings) -> Explained:
    """The most confident of each confusion. A guess has no reason to examine."""
    count = EXAMINED * outcomes.beats_guessing if settings.examined is None else settings.examined
    mistakes = list(islice(selection.in_turns(by_pair(outcomes.mistakes)), count))
    examining = model.with_options(check=True, counterfactuals=1, editor=settings.editor or NO_EDITOR)
    return _explained(examining, settings.method, outcomes, mistakes)


def _explained(model: CachedModel, method: str, outcomes: Outcomes, mistakes: Sequence[Mistake]) -> Explained:
    return {mistakes[index]: x for index, x in against_gold(model, method, outcomes.rows, mistakes).read()}
