"""Answering questions in batches: rank the labels, record a pass, and score the tokens."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import torch
from torch import Tensor
from transformers import GenerationConfig

from hf_contrastive.attribution.contrast import Answer, Contrast, Question, settle, shared_start, view_weights
from hf_contrastive.attribution.gradients import Gradients, gradient_norm
from hf_contrastive.attribution.heads import Batch, Kind, Row, decoder_start, kind_of
from hf_contrastive.attribution.methods import METHODS
from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.runtime import batching
from hf_contrastive.runtime.shadow import shadow_of

T = TypeVar("T")
R = TypeVar("R")
Work = Sequence[tuple[Question, Contrast | None]]

# Long-context models switch their position encoding with the batch's width, from 4,096 tokens on.
LONGEST_PADDED = 2048


class Engine:
    """Its callers have switched gradients on."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.kind = kind_of(model)
        self._ignores_padding: bool | None = None

    def answer(
        self, questions: Sequence[Question], method: str, views: Sequence[str], batch_size: int | None, steps: int
    ) -> list[Answer]:
        """One answer per question, in order."""
        chosen, run = METHODS[method], partial(self._run, batch_size=batch_size)
        if isinstance(chosen, Gradients):
            return run(self._settled_ahead(questions, batch_size), chosen, views)
        plain = zip(questions, self.judge(questions, batch_size), strict=True)
        return [chosen(run, question, answer, views, steps) for question, answer in plain]

    def judge(self, questions: Sequence[Question], batch_size: int | None) -> list[Answer]:
        """Logits and probabilities, without scores."""
        return self._run(self._settled_ahead(questions, batch_size), batch_size=batch_size)

    @torch.no_grad()
    def generate(self, row: Row, count: int) -> tuple[int, ...]:
        """The greedy continuation, up to and with the token that ends it."""
        batch = Batch(shadow_of(self.model), self.kind, [row])
        inputs = {name: batch.inputs[name] for name in ("input_ids", "attention_mask")}
        # Nothing else of the checkpoint's settings: a penalty or a stop string would change what is chosen.
        kept = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id")
        tokens = {name: getattr(self.model.generation_config, name) for name in kept}
        batch.shadow.generation_config = GenerationConfig(**tokens)
        given = len(row.ids if self.kind is Kind.CAUSAL else decoder_start(self.model))
        extra = 0 if self.kind is Kind.CAUSAL else given - 1
        return tuple(batch.shadow.generate(**inputs, max_new_tokens=count + extra)[0, given:].tolist())

    def _run(
        self, work: Work, method: Gradients | None = None, views: Sequence[str] = (), *, batch_size: int | None
    ) -> list[Answer]:
        rows = [question.rows(contrast) for question, contrast in work]
        return self._in_batches(partial(self._explain, method, views), work, rows, batch_size)

    def _explain(self, method: Gradients | None, views: Sequence[str], work: Work) -> list[Answer]:
        owned = [question.rows(contrast) for question, contrast in work]
        rows, firsts = [row for own in owned for row in own], [0, *accumulate(map(len, owned))]
        spans = [(range(firsts[i], firsts[i + 1]), shared_start(own)) for i, own in enumerate(owned)]
        trace = method and Trace(self.model, self.kind, rows, method.rules, spans)
        logits = trace.logits.detach().cpu() if trace else self._plain_logits(rows)
        contrasts = [known or settle(question, logits[firsts[i]]) for i, (question, known) in enumerate(work)]
        picks = [
            ([firsts[i] + row for row, _ in own], [column for _, column in own])
            for i, own in enumerate(question.picks(c) for (question, _), c in zip(work, contrasts, strict=True))
        ]
        scores = {}
        if method and trace:
            sides = view_weights(views, len(contrasts[0].sides))
            scores = method.score(trace, {view: _placed(own, picks, trace.logits) for view, own in sides.items()})
        answers = []
        for contrast, pick, ((first, *rest), shared) in zip(contrasts, picks, spans, strict=True):
            lengths = trace.batch.lengths if trace else []
            own = {
                view: torch.cat([found[first, : lengths[first]], *(found[row, shared : lengths[row]] for row in rest)])
                for view, found in scores.items()
            }
            if not all(values.isfinite().all() for values in (logits[pick], *own.values())):
                raise InputError(
                    f"The model's logits or gradients for a text are not finite in {self.model.dtype}. Load it with "
                    'dtype="float32" or "bfloat16"; if it is so already, check its weights for NaN.'
                )
            answers.append(Answer(contrast, logits[pick].tolist(), {view: own[view].tolist() for view in own}))
        return answers

    def _plain_logits(self, rows: Sequence[Row]) -> Tensor:
        with torch.no_grad(), Recording():
            return Batch(shadow_of(self.model), self.kind, rows).logits().cpu()

    def _settled_ahead(self, questions: Sequence[Question], batch_size: int | None) -> Work:
        """Some labels are ranked in passes of their own. For the rest, the pass that is explained will do."""
        contrasts = self._settle_long_labels(questions, batch_size)
        rows = [row for question in questions for row in question.hypotheses]
        found = iter(self._in_batches(lambda own: list(self._plain_logits(own)), rows, [[r] for r in rows], batch_size))
        for index, question in enumerate(questions):
            if question.hypotheses:
                entailments = [next(found)[question.entailment] for _ in question.hypotheses]
                contrasts[index] = settle(question, torch.stack(entailments))
        return list(zip(questions, contrasts, strict=True))

    def _settle_long_labels(self, questions: Sequence[Question], batch_size: int | None) -> list[Contrast | None]:
        owners, rows = [], []
        for index, question in enumerate(questions):
            for start in dict.fromkeys(label[:-1] for label in question.long_labels):
                owners.append(index)
                rows.append(replace(question.row, start=start))
        contrasts: list[Contrast | None] = [None] * len(questions)
        wanted = [(row, questions[index]) for row, index in zip(rows, owners, strict=True)]
        found = self._in_batches(self._rank, wanted, [[row] for row in rows], batch_size)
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
        self,
        run: Callable[[Sequence[T]], list[R]],
        items: Sequence[T],
        owned: Sequence[Sequence[Row]],
        batch_size: int | None,
    ) -> list[R]:
        """`owned` has the rows of each item, which stay in one batch."""
        rows = [row for own in owned for row in own]
        ragged = any(len({self._shape(row) for row in own}) > 1 for own in owned)
        unpadded = (batch_size == 1 and not ragged) or len({self._shape(row) for row in rows}) < 2
        may_pad = unpadded or self._padding_is_safe(rows)
        if ragged and not may_pad:
            raise UnsupportedModelError(
                "Padding changes this model's results, so hypotheses of different lengths cannot be compared. "
                "Use another model, or labels with the same number of tokens."
            )
        lengths = [len(own) * max(len(row.ids) + len(row.start) for row in own) for own in owned]
        groups = [self._group(own[0], may_pad) for own in owned]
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
        alone = self._plain_logits([short])[0].float()
        trace = Trace(self.model, self.kind, [short, longer], None)
        weights = torch.zeros_like(trace.logits)
        weights[0, 0] = 1
        reach = gradient_norm(trace, {"target": weights})["target"]
        tolerance = max(1e-4, 8 * torch.finfo(trace.logits.dtype).eps) * alone.abs().max()
        same = (trace.logits[0].detach().cpu().float() - alone).abs().max() <= tolerance
        return bool(same) and not reach[0, len(short.ids) :].any() and not reach[1].any()


def _placed(weights: Sequence[float], picks: Sequence[Any], logits: Tensor) -> Tensor:
    """Weights on the sides of each contrast, as weights on the logits."""
    placed = torch.zeros(logits.shape, dtype=logits.dtype)
    for pick in picks:
        placed[pick] = torch.tensor(weights, dtype=logits.dtype)
    return placed.to(logits.device)
