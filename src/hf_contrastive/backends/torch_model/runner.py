"""Running inputs through a head in batches: fix each contrast, read its sides, and if asked score its tokens."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from math import isfinite
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hf_contrastive import monitoring
from hf_contrastive.backends.torch_model import prefixes
from hf_contrastive.backends.torch_model.foils import foil_pairs, has_many_foil_rows, joined_scores
from hf_contrastive.backends.torch_model.padding import ignores_padding
from hf_contrastive.backends.torch_model.scoring import token_scores
from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.logits import BatchItem
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.backend import EMBEDDINGS, ForwardResult, Scoring
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.trace import Forward, Trace
from hf_contrastive.runtime import batching, memory, overlap
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.shadow import shadow_of

T = TypeVar("T")
R = TypeVar("R")
Work = tuple[PreparedInput, Sequence[Any] | None]  # with the summaries of its trials, if probabilities are wanted

# Long-context models switch their position encoding with the batch's width, from 4,096 tokens on.
LONGEST_PADDED = 2048


class Runner:
    """Runs the model for one head. It needs gradients to be switched on."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.ignores_padding: bool | None = None
        self.continues_from_cache: bool | None = None

    def predict(
        self, questions: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        """One result per input, in order."""
        work = []
        for question, trials in zip(questions, self._trials(questions, batch_size), strict=True):
            work.append((self._with_contrast(question, trials) if trials else question, trials))
        return self._run(work, batch_size, scoring)

    def measure(
        self, questions: Sequence[PreparedInput], batch_size: int | None, scoring: Scoring | None = None
    ) -> list[ForwardResult]:
        """For inputs whose contrast is fixed, and without probabilities, which may cost passes of their own."""
        work: list[Work] = [(question, None) for question in questions]
        results = self._run_after_prefixes(work, batch_size) if scoring is None and self.head.continues else {}
        rest = iter(self._run([item for index, item in enumerate(work) if index not in results], batch_size, scoring))
        return [results.get(index) or next(rest) for index in range(len(work))]

    def outputs(self, rows: Sequence[Row]) -> Tensor:
        """One pass without gradients."""
        forward = self._forward(rows)
        with torch.no_grad(), Recording():
            output = forward(Batch(shadow_of(self.head.model), rows))
        monitoring.report(evaluations=len(rows))
        return output

    def trace(self, rows: Sequence[Row], scoring: Scoring) -> Trace:
        """One recorded pass."""
        block = None if scoring.place == EMBEDDINGS else scoring.place
        recomputes = self._recomputes(scoring, rows)
        forward = self.head.output if recomputes else self._forward(rows)  # a block that runs twice would cache twice
        trace = Trace(self.head.model, forward, rows, scoring.rules, recomputes, block)
        monitoring.report(evaluations=len(rows))
        return trace

    def row_outputs(self, rows: Sequence[Row], batch_size: int | None) -> list[Tensor]:
        """The output for each of any number of rows, on the CPU."""
        return self._in_batches(lambda part: list(self.outputs(part).cpu()), rows, [[row] for row in rows], batch_size)

    def caches(self, row: Row) -> bool:
        """Whether edits of the row can go on from its keys and values, and gain by that."""
        if not (self.head.continues and prefixes.is_worth_caching(row)):
            return False
        if self.continues_from_cache is None:
            with batching.unless_out_of_memory():
                self.continues_from_cache = prefixes.continues_from_cache(self.head, row)
        return bool(self.continues_from_cache)

    def _trials(self, questions: Sequence[PreparedInput], batch_size: int | None) -> list[list[Any]]:
        def summarise(trials: Sequence[tuple[int, int, Row]]) -> list[Any]:
            outputs = self.outputs([row for _, _, row in trials]).cpu()
            pairs = zip(trials, outputs, strict=True)
            return [self.head.summary(questions[owner], index, output) for (owner, index, _), output in pairs]

        trials = [
            (i, *trial) for i, question in enumerate(questions) for trial in enumerate(self.head.trials(question))
        ]
        summaries = self._in_batches(summarise, trials, [[row] for _, _, row in trials], batch_size)
        by_input: list[list[Any]] = [[] for _ in questions]
        for (owner, _, _), summary in zip(trials, summaries, strict=True):
            by_input[owner].append(summary)
        return by_input

    def _with_contrast(self, question: PreparedInput, outputs: Sequence[Any]) -> PreparedInput:
        return question if question.contrast else self.head.pinned(question, self.head.choose(question, outputs))

    def _run(self, work: Sequence[Work], batch_size: int | None, scoring: Scoring | None) -> list[ForwardResult]:
        is_split = [scoring is not None and has_many_foil_rows(question) for question, _ in work]
        whole = iter(
            self._run_whole([x for x, split in zip(work, is_split, strict=True) if not split], batch_size, scoring)
        )
        return [
            self._run_by_foil(item, batch_size, scoring) if split and scoring else next(whole)
            for item, split in zip(work, is_split, strict=True)
        ]

    def _run_after_prefixes(self, work: Sequence[Work], batch_size: int | None) -> dict[int, ForwardResult]:
        """The results, by their places, of those inputs that can share the cache of a prompt."""
        owned = [self.head.rows(question) for question, _ in work]
        results: dict[int, ForwardResult] = {}
        for prefix, family in self._prefixes(owned):
            items, rows = [work[index] for index in family], [owned[index] for index in family]
            run, plainly = partial(self._pass, None, prefix=prefix), partial(self._pass, None)
            results.update(zip(family, self._in_batches(run, items, rows, batch_size, plainly, prefix), strict=True))
        return results

    def _prefixes(self, owned: Sequence[Sequence[Row]]) -> Iterator[tuple[prefixes.Prefix, list[int]]]:
        """Each with the numbers of the inputs that go on from it."""
        if kept := (prefixes.KEPT.get() or {}).get(self.head):
            if family := [index for index, rows in enumerate(owned) if all(map(kept.speeds_up, rows))]:
                yield kept, family
            return
        for family in prefixes.families(owned):
            first = prefixes.least_edited([owned[index][0] for index in family])
            prefix = None
            with batching.unless_out_of_memory():
                prefix = prefixes.Prefix.of(self.head.model, self.head.output, first) if self.caches(first) else None
            if prefix:
                yield prefix, family

    def _forward(self, rows: Sequence[Row]) -> Forward:
        """Within `prefixes.keeping_first`, the first long row leaves its keys and values."""
        kept, (row, *others) = prefixes.KEPT.get(), rows
        if kept is None or self.head in kept or others or not self.caches(row):
            return self.head.output
        return partial(prefixes.keep, kept, self.head)

    def _run_by_foil(self, work: Work, batch_size: int | None, scoring: Scoring) -> ForwardResult:
        question, trials = work
        # A pass without gradients gives the probabilities. It would not read a point on a path as the others do.
        whole = None if trials is None else self._run_whole([work], batch_size, None)[0]
        question = whole.question if whole else question
        pairs = foil_pairs(self.head, question)
        answers = self._run_whole([(pair, None) for pair in pairs], batch_size, scoring)
        logits = [answers[0].logits[0], *(answer.logits[1] for answer in answers)]
        values = [answers[0].values[0], *(answer.values[1] for answer in answers)]
        scores = joined_scores(self.head, question, pairs, [answer.scores for answer in answers], scoring.views)
        return ForwardResult(question, logits, values, whole.probabilities if whole else (), scores)

    def _run_whole(self, work: Sequence[Work], batch_size: int | None, scoring: Scoring | None) -> list[ForwardResult]:
        rows = [self.head.rows(question) for question, _ in work]
        frugal = (
            partial(self._pass, scoring._replace(recompute=True)) if scoring and scoring.recompute is None else None
        )
        return self._in_batches(partial(self._pass, scoring), work, rows, batch_size, frugal)

    def _recomputes(self, scoring: Scoring, rows: Sequence[Row]) -> bool:
        tokens = len(rows) * max(sum(row.shape) for row in rows)
        return not memory.has_room(self.head.model, tokens) if scoring.recompute is None else scoring.recompute

    def _pass(
        self, scoring: Scoring | None, work: Sequence[Work], prefix: prefixes.Prefix | None = None
    ) -> list[ForwardResult]:
        head, owned = self.head, [self.head.rows(question) for question, _ in work]
        rows, firsts = [row for part in owned for row in part], [0, *accumulate(map(len, owned))]
        trace = self.trace(rows, scoring) if scoring else None
        if trace:
            output = trace.output.detach()
        elif prefix:
            output = prefix.outputs(rows)
            monitoring.report(evaluations=len(rows))
        elif any(has_many_foil_rows(question) for question, _ in work):  # more than one batch may hold
            output = torch.stack(self.row_outputs(rows, None))
        else:
            output = self.outputs(rows)
        overlap.before_waiting(output.device)
        outputs = output.cpu().split(list(map(len, owned)))
        questions = [self._with_contrast(question, output) for (question, _), output in zip(work, outputs, strict=True)]
        asked = [BatchItem(*parts) for parts in zip(questions, owned, firsts, strict=False)]
        sides = trace.select_output(partial(head.sides, asked)) if trace else head.sides(asked, output)
        scores = token_scores(trace, asked, scoring) if trace and scoring else [None] * len(work)
        values = head.values(asked, output)
        all_logits = sides.tolist()
        all_values = all_logits if values is None else values.tolist()
        answers = []
        for index, (question, (_, trials)) in enumerate(zip(questions, work, strict=True)):
            logits, table = all_logits[index][: len(question.sides) + len(question.parts)], scores[index]
            if not all(map(isfinite, logits)) or not (table is None or np.isfinite(table.numpy()).all()):
                raise InputError(
                    f"The model's logits or gradients for a text are not finite in {head.model.dtype}. Load it with "
                    'dtype="float32" or "bfloat16"; if it is so already, check its weights for NaN.'
                )
            probabilities = () if trials is None else head.probabilities(question, logits, outputs[index], trials)
            cautions = () if trials is None else head.cautions(question, outputs[index], trials)
            measured = all_values[index][: len(logits)]
            by_token = head.token_values(question, outputs[index])
            answers.append(ForwardResult(question, logits, measured, probabilities, table, cautions, by_token))
        return answers

    def _in_batches(
        self,
        run: Callable[[Sequence[T]], list[R]],
        items: Sequence[T],
        owned: Sequence[Sequence[Row]],
        batch_size: int | None,
        last_resort: Callable[[Sequence[T]], list[R]] | None = None,
        prefix: prefixes.Prefix | None = None,
    ) -> list[R]:
        """`owned` has the rows of each item, which stay in one batch. What they share with `prefix` costs nothing."""
        rows = [row for part in owned for row in part]
        ragged = any(len({row.shape for row in part}) > 1 for part in owned)
        unpadded = (batch_size == 1 and not ragged) or len({row.shape for row in rows}) < 2
        may_pad = unpadded or self._may_pad(rows)
        if ragged and not may_pad:
            raise UnsupportedModelError(
                "Padding changes this model's results, so hypotheses, choices or answers of different lengths cannot "
                "be compared. Use another model, or ones with the same number of tokens."
            )
        skipped = [min(map(prefix.shared, part)) if prefix else 0 for part in owned]
        lengths = [len(x) * (max(sum(row.shape) for row in x) - n) for x, n in zip(owned, skipped, strict=True)]
        groups = [None if prefix and list(part) == [prefix.row] else self._group(part[0], may_pad) for part in owned]
        if last_resort is None and prefixes.KEPT.get() == {}:
            last_resort = run  # as a row may fit without its cache, which is tried only once
        results: dict[int, R] = {}
        for batch in batching.plan(lengths, groups, batching.token_budget(self.head.model), batch_size):
            monitoring.raise_if_cancelled()
            results.update(zip(batch, batching.run_in_halves(run, [items[i] for i in batch], last_resort), strict=True))
        return [results[index] for index in range(len(items))]

    def _group(self, row: Row, may_pad: bool) -> Hashable:
        return self.head.batch_key(row), None if may_pad and len(row.ids) <= LONGEST_PADDED else row.shape

    def _may_pad(self, rows: Sequence[Row]) -> bool:
        if self.ignores_padding is None:
            with batching.unless_out_of_memory():
                self.ignores_padding = ignores_padding(self.head, max(rows, key=lambda row: row.shape))
        return bool(self.ignores_padding)
