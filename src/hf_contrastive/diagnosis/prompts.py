"""Testing a prompt on the model: each line by leaving it out, and its list of labels by turning it."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hf_contrastive.data.label_sets import Answer
from hf_contrastive.data.labelled import texts_of
from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.prompt_text import Part, PromptText
from hf_contrastive.diagnosis.rates import mean_of, more_often, paired
from hf_contrastive.diagnosis.records import LabelBiasRecord, PositionBiasRecord, PromptPartRecord
from hf_contrastive.diagnosis.trials import drawn_texts
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.model import CachedModel

MOST_POSITIONS = 10  # each takes a run


def with_prompt(model: CachedModel, prompt: PromptText) -> CachedModel:
    return model.with_options(template=prompt.as_option(model.head, model.classes))


class PromptTrials:
    def __init__(self, model: CachedModel, outcomes: Outcomes, prompt: PromptText, size: int) -> None:
        self.model, self.outcomes, self.prompt = model, outcomes, prompt
        self._texts = drawn_texts(outcomes.answers, size)

    def parts(self) -> list[PromptPartRecord]:
        return list(filter(None, map(self._part, self.prompt.parts() or ())))

    def positions(self) -> Iterator[PositionBiasRecord]:
        """A model that heeds no order gives a text one answer throughout, and so names each place once."""
        labels, is_choice = self.model.model_labels, not self.model.head.is_multi_label()
        orders = self.prompt.label_orders(labels) if 1 < len(labels) <= MOST_POSITIONS and is_choice else []
        runs = [self._answers(with_prompt(self.model, prompt)) for prompt, _ in orders]
        texts = [text for text in self._texts if all(text in run for run in runs)]
        for place in range(len(orders) if texts else 0):
            named = [
                [run[text] == order[place] for text in texts] for run, (_, order) in zip(runs, orders, strict=True)
            ]
            counts = np.sum(named, axis=0)
            yield {
                "model": self.outcomes.name,
                "position": place + 1,
                "positions": len(orders),
                "n": len(texts),
                **mean_of(counts / len(orders), np.arange(len(orders) + 1) / len(orders)),
                "p_value": more_often(int((counts > 1).sum()), int((counts == 0).sum())),
            }

    def _part(self, part: Part) -> PromptPartRecord | None:
        answers: dict[int, Answer] = {}
        for prompt in self.prompt.without(part):
            with suppress(InputError):  # a chat template may insist on its order of roles
                answers = answers or self._answers(with_prompt(self.model, prompt))
        if not answers:
            return None
        is_right = [answer == self.outcomes.rows[text]["label"] for text, answer in answers.items()]
        difference = paired(list(map(self.outcomes.is_right, answers)), is_right)
        return {
            "model": self.outcomes.name,
            "line": self.prompt.line_of(part),
            "role": self.prompt.roles[part.message] if self.prompt.roles else None,
            "text": self.prompt.text_of(part),
            "n": difference["n"],
            "change": difference["estimate"],
            "low": difference["low"],
            "high": difference["high"],
            "fixed": difference["fixed"],
            "broken": difference["broken"],
            "p_value": more_often(difference["fixed"], difference["broken"]),
        }

    def _answers(self, model: CachedModel) -> dict[int, Answer]:
        answers = self.outcomes.ask(model, [texts_of(self.outcomes.rows[text]) for text in self._texts])
        return {text: answer for text, answer in zip(self._texts, answers, strict=True) if answer is not None}


def label_bias(outcomes: Outcomes, model: CachedModel) -> Iterator[LabelBiasRecord]:
    for label in model.model_labels:
        is_labelled = [label in outcomes.gold_sides(text) for text in outcomes.answers]
        difference = paired(is_labelled, [label in outcomes.sides(answer) for answer in outcomes.answers.values()])
        yield {
            "model": outcomes.name,
            "label": label,
            "n": difference["n"],
            "predicted": difference["after"],
            "labelled": difference["before"],
            "estimate": difference["estimate"],
            "low": difference["low"],
            "high": difference["high"],
            "p_value": more_often(difference["fixed"], difference["broken"]),
        }
