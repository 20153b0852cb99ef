"""The results of explaining one text."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice
from hf_contrastive.result_types import (
    ContinuationFields,
    Counterfactual,
    Drawable,
    EntitiesFields,
    ExplanationFields,
    RankedUnit,
)


class _Drawn:
    """The methods by which every kind of result draws and saves itself."""

    def as_mapping(self) -> Drawable:
        """The result as a dict, which is what the displays take.

        Returns:
            The result itself, or for `Entities` a dict with `text`, `entities` and `model`.

        Example:
            >>> hf_contrastive.Entities("Nobody came.").as_mapping()
            {'text': 'Nobody came.', 'entities': [], 'model': None}
        """
        assert isinstance(self, Drawable)
        return self

    def to_html(self) -> str:
        """Draw the heat map as a page that needs no network.

        Returns:
            A whole HTML document.

        Example:
            >>> explanation = pipeline("contrastive-attribution")("A dull film.")
            >>> explanation.to_html().startswith("<!doctype html>")
            True
        """
        from hf_contrastive.display.html import page

        return page([self.as_mapping()])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the heat map or the result to a file. A file of that name is replaced.

        Args:
            path: ends in .png, .svg, .pdf, .tex or .html for the heat map, or in .json or .jsonl for the result.

        Raises:
            InputError: for another suffix, or a heat map that is too long for a figure.

        Example:
            >>> explanation = pipeline("contrastive-attribution")("A dull film.")
            >>> explanation.save("why.json")
            >>> list(hf_contrastive.load_explanations("why.json")) == [explanation]
            True
        """
        from hf_contrastive.display.saving import save

        save(self.as_mapping(), path)

    def _repr_html_(self) -> str:
        from hf_contrastive.display.html import fragment

        return fragment(self.as_mapping())


class Explanation(_Drawn, ExplanationFields):
    """Why a model gives the target rather than the foil for one input, as a score for each word.

    It is a dict of plain values whose keys are also typed attributes, so `e.words` is `e["words"]`. It draws itself in
    a notebook, and `Explanation(json.loads(line))` restores a stored one. A key that does not apply holds `None`. One
    that an earlier release did not store reads as `None` as an attribute.

    Attributes:
        text: the text, or for a chat the prompt as the template wrote it.
        method: the attribution method's name.
        prediction: the model's own answer.
        target: the answer that is explained.
        foil: the answer that the target is set against.
        logits: the model's output for `target` and for `foil`.
        probabilities: the probability of `target` and of `foil`.
        words: the units that have scores: words, or what `unit` names.
        offsets: each unit's `[start, end]` in the characters of its segment.
        scores: for each view (`target`, `foil` and `contrastive`), a score for each unit. A positive contrastive
            score favours the target. A unit that the model did not read scores `None`.
        tokens: the model's tokens.
        token_scores: for each view, a score for each token.
        token_words: each token's unit, or `None` for a special token or a template's.
        compared_tokens: for a generative model, the token of `target` and of `foil` that was compared.
        text_pair: the second text of a pair.
        segments: which text each unit is in: 0 for `text`, and from 1 for `text_pair`, choices or documents.
        truncated: whether the length limit cut the input.
        messages: the chat, as it was passed.
        completeness_error: for each view of `integrated_gradients`, how far the scores are from adding up.
        foils: with `all_foils=True`, what depends on the foil, for each foil. See `against`.
        chat_template_kwargs: what the chat template was given beside the messages.
        unit: what was scored, such as `word` or `sentence`.
        at: for a token classifier or a masked language model, the `[start, end]` that the question is about.
        tags: for a token classifier, the tags that `target` and `foil` stand for.
        choices: the texts that were ranked.
        spans: for an extracted answer or a choice, `[segment, start, end]` of `target` and of `foil`.
        answer: how much of a generated answer is explained: `first_token`, `whole` or `mean`.
        focus: the `[start, end]` of the target that is explained, if not all of it is.
        log_probabilities: for whole answers, the log-probability of `target` and of `foil`.
        documents: the retrieved documents, as they were passed.
        cut_documents: the numbers of the documents that the length limit cut.
        parts: for a whole answer, each of its sentences with scores of its own.
        extra: the details of a user's own head that have no key here.
        answer_truncated: whether `max_new_tokens` cut the model's own answer.
        dropped: the text that the chat template left out, which is the last segment.
        signed: whether the method's scores have a sign. Without one, they say how much a word counts, not which way.
        check: with `check=True`, what the model did without the strongest units: the `verdict`, the `units` that were
            deleted, the `change`, the `control_change` without as many others, and whether the answer `flips`.
        cautions: reasons why the picture may be misread, each with its `kind` and a `message` that names the cure.
        center: whether `logits` and the sides' views have the vocabulary's mean logit taken off by `center=True`.
        counterfactuals: with that option, the edits that get the foil. See `Explainer.counterfactuals`.
        edit_search: how the search for those went.
        model: the name that pages and figures show. It is no key, and plays no part in equality.

    Example:
        >>> explanation = pipeline("contrastive-attribution")("A dull film.", target="NEGATIVE")
        >>> explanation.words, explanation.foil
        (['A', 'dull', 'film', '.'], 'POSITIVE')
        >>> explanation.scores["contrastive"] == explanation["scores"]["contrastive"]
        True
    """

    def against(self, foil: str) -> "Explanation":
        """Pick one foil from a result of `all_foils=True`, without running the model.

        Args:
            foil: the name of one of `foils`.

        Returns:
            The explanation that a call with this foil would have given.

        Raises:
            InputError: if the result has no such foil.

        Example:
            >>> explanation = pipeline("contrastive-attribution")("A dull film.", target="NEGATIVE", all_foils=True)
            >>> explanation.against("POSITIVE").foil
            'POSITIVE'
        """
        from hf_contrastive.display.layout import against

        foils = {entry["foil"]: entry for entry in self.foils or ()}
        if not foils:
            raise InputError("This explanation has one foil only. Explain the text with all_foils=True.")
        check_choice("foil", foil, foils)
        explanation = Explanation(against(self, foils[foil]))
        explanation.model = self.model
        return explanation

    def top(self, k: int = 5, view: str | None = None) -> list[RankedUnit]:
        """List the units that most favour the target.

        Args:
            k: how many.
            view: `target`, `foil` or `contrastive`. By default the contrastive one, if it was computed.

        Returns:
            The units, the highest score first, each with its `text`, `score`, `segment` and `offsets`.

        Raises:
            InputError: if `k` is not a whole number of 1 or more, or the view was not computed.

        Example:
            >>> first, second = pipeline("contrastive-attribution")("A dull film.").top(2)
            >>> list(first), first["score"] >= second["score"]
            (['text', 'score', 'segment', 'offsets'], True)
        """
        from hf_contrastive.display.layout import main_view, ranked

        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number of 1 or more, not {k!r}.")
        if view is not None:
            check_choice("computed view", view, [name for name, scores in self.scores.items() if scores is not None])
        return ranked(self, self["scores"][view or main_view(self)])[:k]


class Continuation(_Drawn, ContinuationFields):
    """A generated text, explained token by token. It is a dict whose keys are also attributes, and it draws itself.

    `Continuation(json.loads(line))` restores a stored one.

    Attributes:
        text: the prompt.
        continuation: the text that follows it.
        steps: an `Explanation` for each token of the continuation.

    Example:
        >>> step = pipeline("contrastive-attribution")("A dull film.")
        >>> restored = hf_contrastive.Continuation(text=step.text, continuation=step.target, steps=[dict(step)])
        >>> restored.steps[0].words
        ['A', 'dull', 'film', '.']
    """

    steps: list[Explanation]

    def __init__(self, *mappings: Any, **keys: Any) -> None:
        super().__init__(*mappings, **keys)
        if self.steps:
            self.steps = list(map(_as_explanation, self.steps))


class Entities(_Drawn, list[Explanation]):
    """An `Explanation` for each entity that a token classifier finds in a text. It is a list that draws itself.

    Args:
        text: the text.
        explanations: one for each entity, in text order.

    Attributes:
        text: the text.
        model: the name that pages and figures show, also if there is no entity.

    Example:
        >>> entities = hf_contrastive.Entities("Nobody came.")
        >>> len(entities), "no entity" in entities.to_html()
        (0, True)
    """

    model: str | None = None

    def __init__(self, text: str, explanations: Iterable[Explanation] = ()) -> None:
        super().__init__(explanations)
        self.text = text

    def as_mapping(self) -> EntitiesFields:
        """The entities as a dict, which is what the displays take.

        Returns:
            A dict with `text`, `entities` and `model`.

        Example:
            >>> hf_contrastive.Entities("Nobody came.").as_mapping().entities
            []
        """
        return EntitiesFields(text=self.text, entities=list(map(_as_explanation, self)), model=self.model)


class Counterfactuals(_Drawn, list[Counterfactual]):
    """The edits of one input that get the foil. It is a list that draws itself, also when it is empty.

    Each edit is a dict. `text` is the edited text, and `text_pair`, `choices`, `messages` and `documents` are the rest
    of the edited input. Each of its `changes` has the `old` word, its `offsets` and `segment` in the original, and the
    `new` word, which is "" for a deletion. `prediction`, `probabilities` and `logits` are the model's for that input.

    Args:
        explanation: one that was made with the option `counterfactuals`, such as `load_explanations` gives for a file
            that `save` wrote.

    Attributes:
        explanation: the explanation of the original. Its `edit_search` has the `outcome`, and the `nearest` edit if
            none was found.

    Example:
        >>> explain = pipeline("contrastive-attribution")
        >>> explain.counterfactuals("A dull film.", editor=None, max_changes=0).save("edits.json")
        >>> edits = hf_contrastive.Counterfactuals(*hf_contrastive.load_explanations("edits.json"))
        >>> list(edits), edits.explanation["edit_search"]["outcome"]
        ([], 'nothing to change')
    """

    def __init__(self, explanation: Explanation) -> None:
        self.explanation = _as_explanation(explanation)
        if self.explanation.counterfactuals is None:
            raise InputError("This explanation holds no edits. Make it with counterfactuals=3, or --counterfactuals 3.")
        super().__init__(self.explanation.counterfactuals)

    def as_mapping(self) -> Explanation:
        """The original's explanation with these edits, which is what the displays take.

        Returns:
            The explanation.

        Example:
            >>> pipeline("contrastive-attribution").counterfactuals("A dull film.", editor=None).as_mapping().text
            'A dull film.'
        """
        explanation = Explanation(self.explanation, counterfactuals=list(self))
        explanation.model = self.explanation.model
        return explanation


def _as_explanation(explanation: Explanation) -> Explanation:
    """JSON gives plain dicts back."""
    return explanation if isinstance(explanation, Explanation) else Explanation(explanation)
