"""The search for small edits with which the model gives the foil.

Scores choose the words, the editor proposes others for them, and the model judges each edited input as a user's own.
"""

import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from hf_contrastive.editing.editor import Editor
from hf_contrastive.editing.inputs import Edit, EditableInput
from hf_contrastive.errors import InputError
from hf_contrastive.explainer.jobs import Job, by_side
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.interfaces.backend import ForwardResult
from hf_contrastive.options import Given, Options, method_properties
from hf_contrastive.result_types import Change, Counterfactual, EditSearch
from hf_contrastive.text.examples import Example, Input, UserInput, value_of
from hf_contrastive.text.phrases import Phrases, phrase_of
from hf_contrastive.text.spans import Span

WORDS_PER_STEP = 3  # that are tried, in the order of their scores, before the best change so far is kept
PROPOSALS = 15  # for each word, beside deleting it
FINALISTS = 4  # edits of which the most fluent is taken


class Model(Protocol):
    """The steps of an explainer that a search takes."""

    def jobs(self, inputs: Sequence[UserInput], options: Options) -> list[Job | InputError]: ...

    def predict_logits(self, questions: Sequence[PreparedInput], batch_size: int | None) -> list[ForwardResult]: ...

    def _forward(self, jobs: Sequence[Job]) -> list[Job]: ...


class _Judgement(NamedTuple):
    gets_foil: bool
    lead: float  # of the foil over its strongest rival


def check_editable(job: Job) -> None:
    if not job.head.can_be_edited:
        raise InputError(
            f"This model reads {job.head.reads}, and an edit would move what is asked about. Counterfactuals are for "
            "classifiers, language models and rankers."
        )
    if job.input is not None and value_of("focus", job.input, job.options) is not None:
        raise InputError("An edit is to get the whole foil, so leave `focus` out for counterfactuals.")


def warn_of_absent_words(job: Job) -> None:
    """For one input, a word to keep that is not in it is most likely mistyped."""
    for phrase in job.options.keep or () if job.options.counterfactuals else ():
        if not _places_of([phrase], job.example):
            warnings.warn(
                f"`keep` has {phrase!r}, which is not in the text. Check its spelling, and pass several as a list.",
                stacklevel=3,
            )


def _places_of(phrases: Sequence[str], example: Example) -> list[Span]:
    return [span for _, span in Phrases(filter(None, map(phrase_of, phrases))).inside(example.texts)]


def with_counterfactuals(model: Model, job: Job, editor: Editor | None) -> Job:
    """A job that has its scores, with the edits that its options ask for."""
    edits, search = _Search(model, job, editor).run()
    return replace(job, counterfactuals=edits, edit_search=search)


class _Search:
    def __init__(self, model: Model, job: Job, editor: Editor | None) -> None:
        assert job.probe is not None and job.input is not None
        question = job.probe.answer.question
        if len(question.sides) < 2:
            raise InputError(
                "An edit is to get the foil, and there is none here. Pass a foil, to a model that has one."
            )
        self._model, self._editor, self._budget = model, editor, job.options.max_changes
        self._count = job.options.counterfactuals or 0
        self._options = replace(
            job.options, unit="word", views=("contrastive",), all_foils=False, check=None, target=None, foil=None
        )
        self._target, self._foil = job.head.side_names(question)
        # Among labels, the foil must come first. Among all tokens that is asked only if the target came first.
        assert question.contrast is not None
        self._is_closed = not job.head.has_vocabulary or bool(question.labels.candidates)
        (target, foil, *_), contrast = question.sides, question.contrast
        is_own = job.head.picks_foil and contrast.prediction == contrast.names[0] and target[0] != foil[0]
        must_lead = (self._is_closed or is_own) and not question.labels.is_decision
        self._rival = None if must_lead else self._target
        has_choices = "choices" in job.head.keys
        self._input = EditableInput(job.input, job.example, has_choices)
        original = self._job({}, self._foil, self._rival)
        if isinstance(original, InputError):
            raise original
        self._example, self._words = original.example, list(original.example.units)
        self._free = self._free_words(job.options.keep or ())
        self._judgements: dict[frozenset[tuple[Span, str]], _Judgement] = {}
        self._scores: dict[frozenset[tuple[Span, str]], dict[Span, float]] = {}
        if self._words == list(job.example.units) and "contrastive" in (job.options.views or ()):
            self._scores[frozenset()] = self._scores_in(job, self._words, sign=1)

    def run(self) -> tuple[list[Counterfactual], EditSearch]:
        found: list[Counterfactual] = []
        outcome, nearest = "nothing to change", None
        if self._judged([{}])[0].gets_foil:
            outcome = "already foil"
        elif self._budget and self._ranking({}, ()):
            found = [result for result, holds in self._results(self._different_edits()) if holds]
            outcome = "found" if found else "not found"
            if not found and (best := max(self._judgements, key=lambda key: (self._judgements[key].lead, -len(key)))):
                ((nearest, _),) = self._results([dict(best)])
        return found, EditSearch(
            outcome=outcome,
            must_lead=self._rival is None,
            nearest=nearest,
            max_changes=self._budget,
            tried=len(self._judgements) - 1,
        )

    def _different_edits(self) -> list[Edit]:
        """Each search leaves alone the word that each earlier edit changed first, so none repeats another."""
        edits: list[Edit] = []
        spared: list[Span] = []
        while len(edits) < self._count and (edit := self._one_edit(spared)):
            spared.append(next(iter(edit)))
            edits = [*(earlier for earlier in edits if not earlier.keys() >= edit.keys()), edit]
        return sorted(edits, key=self._cost) if len(edits) > 1 else edits

    def _one_edit(self, spared: Collection[Span]) -> Edit | None:
        edit: Edit = {}
        for _ in range(self._budget):
            tried: list[tuple[_Judgement, Edit]] = []
            for word in self._ranking(edit, spared)[:WORDS_PER_STEP]:
                place = self._input.place(word, edit)
                proposals = self._editor.proposals(place, PROPOSALS) if self._editor else []
                candidates = [{**edit, word: new} for new in ("", *proposals)]
                tried += zip(self._judged(candidates), candidates, strict=True)
                if successes := [candidate for judgement, candidate in tried if judgement.gets_foil]:
                    finalists = list(map(self._without_needless, successes[:FINALISTS]))
                    return min(finalists, key=self._cost) if len(finalists) > 1 else finalists[0]
            if not (readable := [pair for pair in tried if math.isfinite(pair[0].lead)]):
                return None
            _, edit = max(readable, key=lambda pair: pair[0].lead)
        return None

    def _without_needless(self, edit: Edit) -> Edit:
        smaller = [{word: new for word, new in edit.items() if word != left_out} for left_out in edit]
        for judgement, candidate in zip(self._judged(smaller), smaller, strict=True):
            if judgement.gets_foil:
                return self._without_needless(candidate)
        return edit

    def _cost(self, edit: Edit) -> tuple[int, float]:
        """The number of changes, and then how much worse they make the text read."""
        if self._editor is None:
            return len(edit), -self._judged([edit])[0].lead
        fluency, place = self._editor.fluency, self._input.place
        return len(edit), sum(fluency(place(word, {})) - fluency(place(word, edit)) for word in edit)

    def _ranking(self, edit: Edit, spared: Collection[Span]) -> list[Span]:
        """The words that may yet be changed, first those that most hold the foil back in the edited input."""
        key = frozenset(edit.items())
        if key not in self._scores:
            job, words = self._job(edit, self._foil, self._rival), [x for x in self._words if edit.get(x) != ""]
            if isinstance(job, Job) and len(job.example.units) == len(words):
                self._scores[key] = self._scores_in(self._model._forward([job])[0], words, sign=-1)
            else:  # a new word has split in two, or joined its neighbour
                self._scores[key] = self._scores[frozenset()]
        scores = self._scores[key]
        open_words = (word for word in scores if word in self._free and word not in edit and word not in spared)
        return sorted(open_words, key=lambda word: -scores[word])

    def _scores_in(self, job: Job, words: Sequence[Span], sign: int) -> dict[Span, float]:
        """By the original's words. `sign` is -1 if the job has the foil as its target."""
        assert job.probe is not None
        scores = job.unit_scores()[[view.name for view in job.probe.views].index("contrastive")]
        sign = sign if method_properties(job.options.method).signed else 1
        return {words[unit]: sign * score for unit in job.probe.positions if (score := scores[unit]) is not None}

    def _free_words(self, keep: Sequence[str]) -> set[Span]:
        kept = _places_of(keep, self._example)
        fixed = {unit for span in kept for unit in self._example.units.starting_in(span)}
        return {
            word
            for unit, word in enumerate(self._words)
            if unit not in fixed and any(map(str.isalnum, self._example.slice(word))) and self._input.can_change(word)
        }

    def _judged(self, edits: Sequence[Edit]) -> list[_Judgement]:
        keys = [frozenset(edit.items()) for edit in edits]
        new = [key for key in dict.fromkeys(keys) if key not in self._judgements]
        for key, result in zip(new, self._predicted(list(map(dict, new)), self._foil, self._rival), strict=True):
            if result is None or (contrast := result.question.contrast) is None:  # such as with no word left
                self._judgements[key] = _Judgement(False, -math.inf)
                continue
            lead = result.values[0] - result.values[1]
            # A tie goes to the label that is listed first, which is no reason.
            is_first = contrast.prediction == contrast.names[0] and lead != 0
            self._judgements[key] = _Judgement(is_first if self._is_closed else lead > 0, lead)
        return [self._judgements[key] for key in keys]

    def _predicted(self, edits: Sequence[Edit], target: Given, foil: Given) -> list[ForwardResult | None]:
        jobs = self._model.jobs([self._asking(edit, target, foil) for edit in edits], self._options)
        questions = [job.question for job in jobs if isinstance(job, Job)]
        results = iter(self._model.predict_logits(questions, self._options.batch_size))
        return [next(results) if isinstance(job, Job) else None for job in jobs]

    def _job(self, edit: Edit, target: Given, foil: Given) -> Job | InputError:
        return self._model.jobs([self._asking(edit, target, foil)], self._options)[0]

    def _asking(self, edit: Edit, target: Given, foil: Given) -> Input:
        return {**self._input.edited(edit), "target": target, "foil": foil}

    def _results(self, edits: Sequence[Edit]) -> Iterator[tuple[Counterfactual, bool]]:
        """From a pass of their own with the user's target and foil, and whether that pass too gives the foil."""
        for edit, result in zip(edits, self._predicted(edits, self._target, self._foil), strict=True):
            assert result is not None and result.question.contrast is not None
            contrast = result.question.contrast
            example, has_choices = result.question.example, "choices" in result.question.head.keys
            changes = [
                Change(offsets=[word.start, word.end], old=self._example.slice(word), new=new, segment=word.segment)
                for word, new in sorted(edit.items())
            ]
            counterfactual = Counterfactual(
                text=example.texts[0],
                changes=changes,
                prediction=contrast.prediction,
                probabilities=by_side(result.probabilities),
                logits=by_side(result.logits),
                text_pair=None if has_choices or example.documents else self._input.edited(edit).get("text_pair"),
                choices=list(example.texts[1:]) if has_choices else None,
                messages=list(example.messages) if example.messages else None,
                documents=example.documents,
            )
            is_first, is_ahead = contrast.prediction == contrast.names[1], result.values[1] > result.values[0]
            yield counterfactual, is_first if self._is_closed else is_ahead
