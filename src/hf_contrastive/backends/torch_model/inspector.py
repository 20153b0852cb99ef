"""The components of a torch model: scores from one backward pass, and real changes in passes of their own."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge

from hf_contrastive import monitoring
from hf_contrastive.anatomy.finding import find_anatomy
from hf_contrastive.anatomy.sites import FUSED_ATTENTION, RESIDUAL, Arguments, Site, Taps
from hf_contrastive.backends.torch_model.padding import short_rows
from hf_contrastive.backends.torch_model.runner import Runner
from hf_contrastive.errors import InputError
from hf_contrastive.heads.logits import BatchItem
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.interfaces.inspector import Case, Component, Flow, Inspector, Scored
from hf_contrastive.lrp.attention import attention_weights
from hf_contrastive.lrp.graph import widened
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.rules import Operation
from hf_contrastive.lrp.trace import Forward, Trace
from hf_contrastive.options import PLAIN_GRADIENT
from hf_contrastive.result_types import COMPONENT_KINDS, HEAD, HeadAttention, Layer, count_in
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.shadow import shadow_of

DECODER_START = "(start)"
Activations = dict[Site, Tensor]


class _Tapped:
    """The forward pass of a `Trace` that notes each site's value, its place in the graph, and what heads attend by."""

    def __init__(self, forward: Forward, sites: Collection[Site]) -> None:
        self._forward, self._sites = forward, sites
        self.values: Activations = {}
        self.edges: dict[Site, GradientEdge] = {}
        self.attended: dict[Site, tuple[Operation, Arguments]] = {}

    def __call__(self, batch: Batch) -> Tensor:
        def note(site: Site, value: Tensor) -> Tensor:
            self.values[site] = value.detach().clone()  # the model may change it in place
            copy = value.clone()  # it has only this use's gradient
            self.edges[site] = get_gradient_edge(copy)
            return copy

        taps = Taps(self._sites, note)
        taps.attended = lambda site, *product: self.attended.update({site: product})
        return taps.run(self._forward, batch)


class TorchInspector(Runner, Inspector):
    def __init__(self, runner: Runner, question: PreparedInput) -> None:
        """The components are found on a few tokens of `question`."""
        Runner.__init__(self, runner.head)
        self.ignores_padding = runner.ignores_padding
        _, row = short_rows(self.head, question.rows[0])
        row = replace(row, decoder=row.decoder[:1] * 3)
        self.layers, self._sites = find_anatomy(self.head.model, self.head.output, row)

    def tokens(self, ids: Sequence[int]) -> list[str]:
        texts = (str(self.head.tokenizer.decode([token])) for token in ids)
        # Part of a character has no text of its own.
        return [x if x and "\ufffd" not in x else self.head.token_name(i) for i, x in zip(ids, texts, strict=True)]

    def scores(self, cases: Sequence[Case], method: str, batch_size: int | None) -> list[Scored]:
        work = []
        for case, trials in zip(cases, self._trials([case.question for case in cases], batch_size), strict=True):
            work.append(
                (case._replace(question=self._with_contrast(case.question, trials)) if trials else case, trials)
            )
        rows = [[self._row(case.question)] for case, _ in work]
        return self._in_batches(partial(self._scored, method), work, rows, batch_size)

    def gaps(self, case: Case, changes: Sequence[Collection[Component]], batch_size: int | None) -> list[float]:
        row, touched = self._row(case.question), {(x.kind, x.layer) for change in changes for x in change}
        sites = [site for site in self._sites if (site.kind, site.layer) in touched]
        baseline = self._baseline([case], sites)[0]

        def measured(part: Sequence[Collection[Component]]) -> list[float]:
            batch = Batch(shadow_of(self.head.model), [row] * len(part))

            def changed(site: Site, value: Tensor) -> Tensor:
                is_changed = torch.zeros(len(part), 1, site.size, 1, dtype=torch.bool)
                for place, change in enumerate(part):
                    is_changed[place, 0, [x.number - site.first for x in change if _holds(site, x)]] = True
                new = torch.where(is_changed.to(value.device), baseline.get(site, 0), site.arranged(value, batch))
                return site.restored(new, value)

            return self._gaps([case.question] * len(part), self._output(batch, sites, changed))

        return self._in_batches(measured, changes, [[row]] * len(changes), batch_size)

    def flows(self, question: PreparedInput, components: Sequence[Component], method: str) -> list[Flow]:
        tapped = _Tapped(self.head.output, [site for site in self._sites if any(_holds(site, x) for x in components)])
        trace = self._trace(tapped, [self._row(question)], method)
        gradients = self._gradients(trace, tapped, [question], keep=True)
        flows = []
        for component in components:
            sites = [site for site in gradients if _holds(site, component)]
            by_position, kept = torch.zeros(()), []
            for site in sites:
                gradient = site.arranged(gradients[site], trace.batch)
                is_own = torch.arange(site.size, device=gradient.device)[:, None] == component.number - site.first
                by_position = (
                    by_position
                    + (widened(gradient) * is_own * site.arranged(tapped.values[site], trace.batch))
                    .sum((0, 2, 3))
                    .cpu()
                )
                kept.append(site.restored(gradient * is_own, gradients[site]))
            attention = None
            if component.kind == HEAD:
                position = int(by_position.abs().argmax())
                weights = _attention_from(position, *tapped.attended[sites[0]])[component.number - sites[0].first]
                attention = self._attention(sites[0], trace.batch.rows[0], position, weights.tolist())
            tokens = _pulled_to_tokens(trace, [tapped.edges[site] for site in sites], kept)
            flows.append(Flow(tokens.float().cpu().numpy(), attention))
        return flows

    def _attention(self, site: Site, row: Row, position: int, weights: list[float]) -> HeadAttention | None:
        """There is none to show where the keys are not the tokens, as when a model compresses or joins them."""
        queries = self._decoder_tokens(row) if site.is_decoder else self.tokens(row.ids)
        is_cross = any(x["is_cross"] for x in self.layers[site.layer]["attention"] if x["module"] == site.step.module)
        keys = self.tokens(row.ids) if is_cross else queries
        if len(keys) != len(weights):
            return None
        return {"query": queries[position], "position": position, "tokens": keys, "weights": weights}

    def _decoder_tokens(self, row: Row) -> list[str]:
        """A classifier's decoder reads the text again, one token late."""
        if not any(layer["is_decoder"] for layer in self.layers):
            return []
        return [DECODER_START, *self.tokens(row.decoder[1:] if row.decoder else row.ids[:-1])]

    def _row(self, question: PreparedInput) -> Row:
        (row,) = self.head.rows(question)
        return row

    def _scored(self, method: str, work: Sequence[tuple[Case, Sequence[Any]]]) -> list[Scored]:
        baseline, baseline_output = self._baseline([case for case, _ in work], self._sites)
        tapped = _Tapped(self.head.output, self._sites)
        trace = self._trace(tapped, [self._row(case.question) for case, _ in work], method)
        outputs = trace.output.detach().cpu().split(1)
        questions = [self._with_contrast(case.question, x) for (case, _), x in zip(work, outputs, strict=True)]
        gradients = self._gradients(trace, tapped, questions, keep=False)
        tables = {
            kind: [np.zeros((len(work), count_in(layer, kind)), np.float32) for layer in self.layers]
            for kind in COMPONENT_KINDS
        }
        residual = []
        for site in self._sites:
            change = widened(site.arranged(tapped.values.pop(site), trace.batch)) - baseline.pop(site, 0)
            scores = (change * site.arranged(gradients.pop(site), trace.batch)).sum(-1).float().cpu().numpy()
            if not np.isfinite(scores).all():
                raise InputError(
                    f"The model's activations or gradients for a text are not finite in {self.head.model.dtype}. Load "
                    'it with dtype="float32" or "bfloat16"; if it is so already, check its weights for NaN.'
                )
            if site.kind == RESIDUAL:
                residual.append(scores[..., 0])
            else:
                tables[site.kind][site.layer][:, site.first : site.first + site.size] += scores.sum(1)
        flat = {kind: np.concatenate(table, 1) for kind, table in tables.items()}
        gaps = self._gaps(questions, trace.output.detach())
        resolutions = (trace.selected.detach().abs().amax(1) * torch.finfo(trace.output.dtype).eps).tolist()
        baseline_gaps = None if baseline_output is None else self._gaps(questions, baseline_output)
        return [
            Scored(
                case._replace(question=question),
                gaps[place],
                baseline_gaps[place] if baseline_gaps else None,
                resolutions[place],
                {kind: table[place].copy() for kind, table in flat.items()},
                [x[place, : _length(row, layer)].copy() for x, layer in zip(residual, self.layers, strict=True)],
                self.tokens(row.ids),
                self._decoder_tokens(row),
                self.head.cautions(question, outputs[place], trials),
            )
            for place, ((case, trials), question, row) in enumerate(zip(work, questions, trace.batch.rows, strict=True))
        ]

    def _trace(self, tapped: _Tapped, rows: Sequence[Row], method: str) -> Trace:
        trace = Trace(self.head.model, tapped, rows, None if method == PLAIN_GRADIENT else method)
        monitoring.report(evaluations=len(rows))
        return trace

    def _gradients(self, trace: Trace, tapped: _Tapped, questions: Sequence[PreparedInput], keep: bool) -> Activations:
        """Of the gap, at each site and in the model's own layout."""
        sides = trace.select_output(partial(self.head.sides, self._items(questions)))
        gradients = torch.autograd.grad(
            _gap(sides).sum(), list(tapped.edges.values()), retain_graph=keep, allow_unused=True
        )
        pairs = zip(tapped.edges, gradients, strict=True)
        return {site: torch.zeros_like(tapped.values[site]) if x is None else x for site, x in pairs}

    def _baseline(self, cases: Sequence[Case], sites: Collection[Site]) -> tuple[Activations, Tensor | None]:
        """The arranged values at the sites and the model's output, if the cases have baselines."""
        values: Activations = {}
        rows = [_with_tokens_of(case.baseline, self._row(case.question)) for case in cases if case.baseline]
        if not rows:
            return values, None
        batch = Batch(shadow_of(self.head.model), rows)

        def note(site: Site, value: Tensor) -> Tensor:
            values[site] = site.arranged(value.clone(), batch)
            return value

        return values, self._output(batch, sites, note)

    def _output(self, batch: Batch, sites: Collection[Site], change: Callable[[Site, Tensor], Tensor]) -> Tensor:
        with torch.no_grad(), Recording():
            output = Taps(sites, change).run(self.head.output, batch)
        monitoring.report(evaluations=len(batch.rows))
        return output

    def _gaps(self, questions: Sequence[PreparedInput], output: Tensor) -> list[float]:
        return _gap(self.head.sides(self._items(questions), output)).tolist()

    def _items(self, questions: Sequence[PreparedInput]) -> list[BatchItem[PreparedInput]]:
        return [BatchItem(question, [self._row(question)], place) for place, question in enumerate(questions)]


def _gap(sides: Tensor) -> Tensor:
    """A model with one output has no foil."""
    return sides[:, 0] - sides[:, 1:2].sum(1)


def _holds(site: Site, component: Component) -> bool:
    return (site.kind, site.layer) == component[:2] and 0 <= component.number - site.first < site.size


def _length(row: Row, layer: Layer) -> int:
    return len((layer["is_decoder"] and row.decoder) or row.ids)


def _with_tokens_of(baseline: Row, row: Row) -> Row:
    """What target and foil begin with follows the baseline as it does the prompt."""
    return replace(row, ids=baseline.ids + row.ids[len(baseline.ids) :], type_ids=row.type_ids and baseline.type_ids)


def _pulled_to_tokens(trace: Trace, edges: Sequence[GradientEdge], gradients: Sequence[Tensor]) -> Tensor:
    entries = trace.entries
    pulled = torch.autograd.grad(edges, [x.edge for x in entries], gradients, retain_graph=True, allow_unused=True)
    scores = [
        (embeddings * (0 if gradient is None else entry.arrange(gradient))).sum(-1)
        for entry, embeddings, gradient in zip(entries, trace.embeddings(), pulled, strict=True)
    ]
    return trace.per_token(scores)[0]


@torch.no_grad()
def _attention_from(position: int, product: Operation, arguments: Arguments) -> Tensor:
    """[heads, keys] of the one row. Fused attention never holds its weights, so they are worked out for this query."""
    if product is not FUSED_ATTENTION:
        return arguments[0][..., position, :].flatten(0, -2)
    names = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
    given = {names[key] if isinstance(key, int) else key: value for key, value in arguments.items()}
    query, mask = given["query"], given.get("attn_mask")
    if mask is not None:
        mask = mask.expand(*mask.shape[:-2], query.shape[2], -1)[..., position : position + 1, :]
    query = query[:, :, position : position + 1]
    return attention_weights(query, given["key"], mask, given.get("is_causal", False), given.get("scale"), position)[
        0, :, 0
    ]
