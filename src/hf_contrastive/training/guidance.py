"""Losses on a model's own explanations: words that it should ignore, and human rationales that it should follow."""

import random
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.data.table import DataRow
from hf_contrastive.errors import InputError
from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp.differentiable import relevance
from hf_contrastive.storage import digest
from hf_contrastive.text.phrases import Phrases, phrase_of, without
from hf_contrastive.text.words import split_words
from hf_contrastive.training.report import GuidanceRecord
from hf_contrastive.training.tasks import Classification

ANNOTATED_SHARE = 1 / 2  # of a batch, the least that is drawn from the rationales for each step
SHARPNESS = 2  # of the loss on a pair of words
TINY = 1e-6


@dataclass(frozen=True)
class Guidance:
    words: Sequence[str] = ()
    annotated: Rows = field(default_factory=list)

    def record(self) -> GuidanceRecord:
        """For `training.json`. It is empty for a plain run."""
        record: GuidanceRecord = {}
        if self.words:
            record["ignore_words"] = sorted(set(self.words))
        if self.annotated:
            keys = ("text", "text_pair", "label", "foil", "words", "votes")
            record["rationales"] = digest([row.get(key) for key in keys] for row in self.annotated)
        return record

    @property
    def phrases(self) -> Phrases:
        return Phrases(map(phrase_of, self.words))

    def without_words(self, rows: Rows) -> Rows:
        """What the loss on the labels reads. If the words helped there, a model would use them out of LRP's sight."""
        phrases, edited = self.phrases, []
        for row in rows:
            texts = texts_of(row)
            rest = without(texts, [span for _, span in phrases.inside(texts)])
            kept = (left if split_words([left]) else whole for left, whole in zip(rest, texts, strict=True))
            edited.append({**row, **dict(zip(("text", "text_pair"), kept, strict=False))})
        return edited

    def rows_with_words(self, rows: Rows, may_lack: bool) -> int:
        """How many rows have a word to ignore. Unless the list `may_lack` them, words that none has get a warning."""
        phrases, count = self.phrases, 0
        absent = {phrase_of(word): word for word in self.words}
        for row in rows:
            occurrences = phrases.inside(texts_of(row))
            count += bool(occurrences)
            for phrase, _ in occurrences:
                absent.pop(phrase, None)
        listed = ", ".join(f"{word!r:.40}" for word in list(absent.values())[:10])
        if not count:
            raise InputError(f"No training text has a word to ignore, such as {listed}. Check the list and the data.")
        if absent and not may_lack:
            warnings.warn(f"{len(absent)} of the words to ignore are in no training text: {listed}.", stacklevel=2)
        return count


class _LossItem(NamedTuple):
    row: Row
    logits: Mapping[int, float]  # what is explained: the weight of each of the model's logits
    marks: Tensor  # [tokens], which to ignore; or [words], how many people marked each
    pooling: Tensor | None = None  # [tokens, words]


class ExplanationLoss:
    """Adds to the loss of each training step. It keeps no state, so a resumed run goes on as an unbroken one."""

    def __init__(self, guidance: Guidance, task: Classification, rows: Rows) -> None:
        self.task, self.rows, self.phrases = task, rows, guidance.phrases if guidance.words else None
        self.rationales = [(row, setting) for row in guidance.annotated for setting in row["votes"]]
        seen = [rationale for rationale in self.rationales if self._rationale_item(*rationale)]
        if lost := len(self.rationales) - len(seen):
            message = (
                f"{lost} rationales teach nothing, as they mark all words alike or only words that are cut off. "
                "Mark the words that matter most, or raise --max-length."
            )
            if not seen:
                raise InputError(message)
            warnings.warn(message, stacklevel=2)
        self.rationales = seen

    def at_step(self, numbers: Sequence[int], step: int, rank: int, processes: int) -> Tensor | float:
        """For this process's share of a step, which holds the rows with these numbers."""
        settings = self.task.settings
        total: Tensor | float = 0.0
        if self.phrases and (items := list(filter(None, (self._ignored_words_item(self.rows[i]) for i in numbers)))):
            total += settings.ignore_weight * sum(map(_ignored_share, items, self._scores(items))) / len(numbers)
        if self.rationales:
            count = ceil(settings.batch_size * max(ANNOTATED_SHARE, min(len(self.rationales) / len(self.rows), 1)))
            drawn = random.Random(f"{settings.seed} {step}").sample(self.rationales, min(count, len(self.rationales)))
            if items := list(filter(None, (self._rationale_item(*x) for x in drawn[rank::processes]))):
                share = processes / len(drawn)  # the processes' gradients are averaged
                total += settings.rationale_weight * share * sum(map(_disagreement, items, self._scores(items)))
        return total

    def _ignored_words_item(self, row: DataRow) -> _LossItem | None:
        assert self.phrases
        if not (occurrences := self.phrases.inside(texts_of(row))):
            return None
        encoding = self.task.encoding(row)
        ignored = torch.zeros(len(encoding.ids))
        ignored[[position for _, span in occurrences for position in encoding.tokens_of(span)]] = 1
        return _LossItem(*self.task.contrast(Row.of(encoding), row["label"], None), ignored) if ignored.any() else None

    def _rationale_item(self, row: DataRow, setting: str) -> _LossItem | None:
        encoding = self.task.encoding(row, row["words"])
        pooling = torch.zeros(len(encoding.ids), len(row["words"]))
        for position, words in enumerate(encoding.units):
            pooling[position, words.start : words.stop] = 1 / max(len(words), 1)
        seen = pooling.any(0)
        marks = torch.tensor(row["votes"][setting]).sum(0)[seen]
        if len(marks.unique()) < 2:
            return None
        foil = row["foil"] if setting == "contrastive" else None
        return _LossItem(*self.task.contrast(Row.of(encoding), row["label"], foil), marks, pooling[:, seen])

    def _scores(self, items: Sequence[_LossItem]) -> list[Tensor]:
        def read(logits: Tensor) -> Tensor:
            terms = [(row, *term) for row, item in enumerate(items) for term in item.logits.items()]
            rows, columns, weights = (torch.tensor(x, device=logits.device) for x in zip(*terms, strict=True))
            return logits.new_zeros(len(items)).index_add(0, rows, logits[rows, columns] * weights.to(logits))

        scores = relevance(self.task.model, self.task.logits, [item.row for item in items], read)
        return [row_scores[: len(item.row.ids)] for row_scores, item in zip(scores, items, strict=True)]


def _ignored_share(item: _LossItem, scores: Tensor) -> Tensor:
    """Of all the absolute relevance on the text's own tokens."""
    sizes = scores.abs() * scores.new_tensor(list(map(bool, item.row.units)))
    return sizes @ item.marks.to(scores) / (sizes.sum() + TINY)


def _disagreement(item: _LossItem, scores: Tensor) -> Tensor:
    """A logistic loss on each pair of words that people marked unequally, as agreement is a matter of rank.

    The scores are taken relative to their mean size, so that scaling them is no way out, and through asinh, so that the
    one or two words that hold most of the relevance do not drown the rest.
    """
    assert item.pooling is not None
    words, marks = scores @ item.pooling.to(scores), item.marks.to(scores)
    levels = torch.asinh(words / (words.abs().mean() + TINY))
    leads = (marks[:, None] - marks).relu()
    return (leads * softplus(SHARPNESS * (levels - levels[:, None]))).sum() / leads.sum()
