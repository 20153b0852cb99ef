"""Which predictions change when words are exchanged for their counterparts."""

from collections import defaultdict
from collections.abc import Iterator

from hf_contrastive.data.label_sets import Answer, as_cell
from hf_contrastive.data.labelled import texts_of
from hf_contrastive.diagnosis.analyses import text_keys
from hf_contrastive.diagnosis.outcomes import Outcomes
from hf_contrastive.diagnosis.rates import measured_share
from hf_contrastive.diagnosis.records import SwapExampleRecord, SwapRecord
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.text.swapping import Swap, replaced


class SwapTrial:
    """Every text that the swap alters is put to the model."""

    def __init__(self, swap: Swap, model: CachedModel, outcomes: Outcomes) -> None:
        self.swap, self.outcomes = swap, outcomes
        originals = {text: texts_of(outcomes.rows[text]) for text in outcomes.answers}
        self._replacements = {text: x for text, texts in originals.items() if (x := swap.replacements(texts))}
        self._swapped = {text: replaced(originals[text], x) for text, x in self._replacements.items()}
        answers = outcomes.ask(model, list(self._swapped.values())) if self._swapped else []
        self._answers: dict[int, Answer] = {t: x for t, x in zip(self._swapped, answers, strict=True) if x is not None}

    def records(self) -> Iterator[SwapRecord]:
        """For all texts first, and then by direction and gold label."""
        subsets: defaultdict[tuple[str | None, str | None], list[bool]] = defaultdict(list, {(None, None): []})
        for text, answer in self._answers.items():
            gold = self.outcomes.rows[text]["label"]
            for direction in (None, self.swap.direction(self._replacements[text])):
                for label in (None, *([gold] if isinstance(gold, str) else gold)):
                    subsets[direction, label].append(answer != self.outcomes.answers[text])
        for direction, label in sorted(subsets, key=lambda key: [(x is not None, x) for x in key[::-1]]):
            changes = subsets[direction, label]
            share = measured_share(changes)
            yield {
                "model": self.outcomes.name,
                "swap": self.swap.name,
                "direction": direction,
                "label": label,
                "n": len(changes),
                "changed": sum(changes),
                "estimate": share.estimate,
                "low": share.low,
                "high": share.high,
            }

    def examples(self) -> Iterator[SwapExampleRecord]:
        """All texts whose prediction changes, the one of which the model had been surest first."""
        outcomes = self.outcomes
        for text in sorted(self._answers, key=lambda text: -(outcomes.probabilities[text] or 0)):
            if self._answers[text] != outcomes.answers[text]:
                first, *pair = self._swapped[text]
                yield {
                    "model": outcomes.name,
                    "swap": self.swap.name,
                    "direction": self.swap.direction(self._replacements[text]),
                    **text_keys(text, outcomes.rows[text], as_cell(outcomes.rows[text]["label"])),
                    "prediction": as_cell(outcomes.answers[text]),
                    "swapped_prediction": as_cell(self._answers[text]),
                    "swapped_text": first,
                    "swapped_text_pair": pair[0] if pair else None,
                }
