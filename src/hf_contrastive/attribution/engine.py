"""Answering questions in batches: rank the labels, record a pass, and score the tokens."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from hf_contrastive.attribution import batching
from hf_contrastive.attribution.contrast import Contrast, Question, settle
from hf_contrastive.attribution.heads import Batch, Kind, Row, kind_of
from hf_contrastive.attribution.methods import METHODS, Views
from hf_contrastive.attribution.shadow import shadow_of
from hf_contrastive.attribution.trace import Trace
from hf_contrastive.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

# Long-context models switch their position encoding with the batch's width, from 4,096 tokens on.
LONGEST_PADDED = 2048


@dataclass(frozen=True)
class Answer:
    contrast: Contrast
    logits: list[float]  # one per column of the contrast
    scores: dict[str, list[float]]  # per view, one per token; a causal model's tokens include the contrast's start


class Engine:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.kind = kind_of(model)
        self._ignores_padding: bool | None = None

    def answer(
        self, questions: Sequence[Question], method: str, views: Sequence[str], batch_size: int | None = None
    ) -> list[Answer]:
        """One answer per question, in order. The caller has switched gradients on."""
        contrasts = self._settle_long_labels(questions, batch_size)
        rows = [replace(q.row, start=c.start) if c else q.row for q, c in zip(questions, contrasts, strict=True)]
        work = list(zip(rows, questions, contrasts, strict=True))
        return self._in_batches(partial(self._explain, method, views), work, rows, batch_size)

    def _explain(
        self, method: str, views: Sequence[str], work: Sequence[tuple[Row, Question, Contrast | None]]
    ) -> list[Answer]:
        trace = Trace(self.model, self.kind, [row for row, _, _ in work], METHODS[method].rules)
        logits = trace.logits.detach().cpu()
        contrasts = [known or settle(question, logits[i]) for i, (_, question, known) in enumerate(work)]
        scores = METHODS[method].score(trace, _weights(trace.logits, contrasts, views))
        answers = []
        for i, (contrast, length) in enumerate(zip(contrasts, trace.batch.lengths, strict=True)):
            own = {view: scores[view][i, :length] for view in views}
            explained = logits[i, list(contrast.columns)]
            if not all(values.isfinite().all() for values in (explained, *own.values())):
                raise InputError(
                    f"The model's logits or gradients for a text are not finite in {self.model.dtype}. Load it with "
                    'dtype="float32" or "bfloat16"; if it is so already, check its weights for NaN.'
                )
            answers.append(Answer(contrast, explained.tolist(), {view: own[view].tolist() for view in views}))
        return answers

    def _settle_long_labels(self, questions: Sequence[Question], batch_size: int | None) -> list[Contrast | None]:
        """Labels of several tokens are ranked in passes of their own. For the rest, the recorded pass will do."""
        owners, rows = [], []
        for index, question in enumerate(questions):
            for start in dict.fromkeys(label[:-1] for label in question.long_labels):
                owners.append(index)
                rows.append(replace(question.row, start=start))
        contrasts: list[Contrast | None] = [None] * len(questions)
        wanted = [(row, questions[index]) for row, index in zip(rows, owners, strict=True)]
        found = self._in_batches(self._rank, wanted, rows, batch_size)
        later: dict[int, dict[tuple[int, ...], float]] = {}
        for index, (_, log_probabilities) in zip(owners, found, strict=True):
            later.setdefault(index, {}).update(log_probabilities)
        for index, (first, _) in dict(zip(owners, found, strict=True)).items():
            contrasts[index] = settle(questions[index], first, later[index])
        return contrasts

    @torch.no_grad()
    def _rank(self, work: Sequence[tuple[Row, Question]]) -> list[tuple[Tensor, dict[tuple[int, ...], float]]]:
        """Per row: the first position's logits, and the log-probability of the later tokens of the labels it starts."""
        steps = max(len(row.start) for row, _ in work) + 1
        logits = Batch(shadow_of(self.model), self.kind, [row for row, _ in work]).last_logits(steps)
        found = []
        for (row, question), own in zip(work, logits, strict=True):
            own = own[-len(row.start) - 1 :].float().cpu()
            table = own[1:].log_softmax(-1)
            labels = [label for label in question.long_labels if label[:-1] == row.start]
            later = {label: table[range(len(table)), list(label[1:])].sum().item() for label in labels}
            found.append((own[0].clone(), later))
        return found

    def _in_batches(
        self, run: Callable[[Sequence[T]], list[R]], items: Sequence[T], rows: Sequence[Row], batch_size: int | None
    ) -> list[R]:
        lengths = [len(row.ids) + len(row.start) for row in rows]
        may_pad = batch_size == 1 or len({self._shape(row) for row in rows}) < 2 or self._padding_is_safe(rows)
        groups = [self._group(row, may_pad) for row in rows]
        results: dict[int, R] = {}
        for batch in batching.plan(lengths, groups, batching.token_budget(self.model), batch_size):
            results.update(zip(batch, batching.run_in_halves(run, [items[i] for i in batch]), strict=True))
        return [results[i] for i in range(len(items))]

    @staticmethod
    def _shape(row: Row) -> tuple[int, int]:
        return len(row.ids), len(row.start)

    def _group(self, row: Row, may_pad: bool) -> Hashable:
        # An encoder-decoder classifier insists on the same number of end tokens in each row.
        counts_ends = self.kind is Kind.CLASSIFIER and self.model.config.is_encoder_decoder
        ends = row.ids.count(self.model.config.eos_token_id) if counts_ends else None
        return ends, None if may_pad and len(row.ids) <= LONGEST_PADDED else self._shape(row)

    def _padding_is_safe(self, rows: Sequence[Row]) -> bool:
        """Try it once. Some models let padding leak into the result, and can only batch rows of one length."""
        if self._ignores_padding is None:
            ids = min((row.ids for row in rows), key=len)
            short = Row(ids[:4] + ids[4:][-2:])
            longer = Row(short.ids[:-1] + short.ids[-2:-1] * 3 + short.ids[-1:] if len(ids) > 1 else ids * 3)
            try:
                self._ignores_padding = self._try_padding(short, longer)
            except (RuntimeError, MemoryError) as error:
                if not batching.is_out_of_memory(error):
                    raise
                return False
        return self._ignores_padding

    def _try_padding(self, short: Row, longer: Row) -> bool:
        with torch.no_grad():
            alone = Batch(shadow_of(self.model), self.kind, [short]).logits()[0].float()
        trace = Trace(self.model, self.kind, [short, longer], None)
        weights = torch.zeros_like(trace.logits)
        weights[0, 0] = 1
        reach = METHODS["gradient_norm"].score(trace, {"target": weights})["target"]
        tolerance = max(1e-4, 8 * torch.finfo(trace.logits.dtype).eps) * alone.abs().max()
        same = (trace.logits[0].detach().float() - alone).abs().max() <= tolerance
        return bool(same) and not reach[0, len(short.ids) :].any() and not reach[1].any()


def _weights(logits: Tensor, contrasts: Sequence[Contrast], views: Sequence[str]) -> Views:
    """Each view as weights on the logits."""
    sides = logits.new_zeros(2, *logits.shape)
    for row, contrast in enumerate(contrasts):
        for side, column in enumerate(contrast.columns):
            sides[side, row, column] = 1
    weights = {"target": sides[0], "foil": sides[1], "contrastive": sides[0] - sides[1]}
    return {view: weights[view] for view in views}
