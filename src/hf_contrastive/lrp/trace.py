"""One recorded forward pass, from which any number of gradients can be drawn."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hf_contrastive.errors import MissingRuleError, UnsupportedModelError
from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp.audit import unruled_operation
from hf_contrastive.lrp.entries import Entrances, Entry, Watcher
from hf_contrastive.lrp.graph import is_learning, nodes_of, walk, widened
from hf_contrastive.lrp.places import BlockWatcher
from hf_contrastive.lrp.recompute import recompute_blocks
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.relp import RELP, relp
from hf_contrastive.lrp.rulebook import Relevance
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.runtime.shadow import shadow_of

Forward = Callable[[Batch], Tensor]


class Trace:
    """Runs `forward` on the rows, under the LRP rules of `rules` if given. Its result is `output`.

    `select_output` then says what is explained, and `gradients` pulls that back to the tokens: to where they enter the
    model, or to the output of the `block` of this name.
    """

    keeps_graph = False  # so that another output can be selected later

    def __init__(
        self,
        model: nn.Module,
        forward: Forward,
        rows: Sequence[Row],
        rules: str | None,
        recompute: bool = False,
        block: str | None = None,
    ) -> None:
        self._model, self._forward, self._rules = model, forward, rules
        shadow, self._mode = self._prepared(model, rules)
        self.batch = Batch(shadow, rows)
        if recompute:
            recompute_blocks(self.batch.shadow, self._mode)
        watcher = Watcher(self.batch)
        block_watcher = BlockWatcher(shadow, block) if block else None
        try:
            with self._mode:
                self.output = forward(self.batch)
        finally:
            self._entrances = watcher.release()
        if block_watcher:
            block_output = block_watcher.release(self._entrances.blocks)
            self._entrances = Entrances(self.batch, [block_output], [block_output])

    def _prepared(self, model: nn.Module, rules: str | None) -> tuple[Any, Recording]:
        """A shadow of the model, and the context in which it runs."""
        shadow = shadow_of(model)
        if rules == RELP:
            return shadow, relp(shadow)
        return shadow, Relevance(shadow, rules) if rules else Recording()

    def select_output(self, read: Callable[[Tensor], Tensor]) -> Tensor:
        """`read(output)`, which is under the rules and the audit like the model itself."""
        with self._mode:
            self.selected = read(self.output)
        self.entries, nodes = self._entrances.leading_to(self.selected)
        if self._rules and (operation := unruled_operation(nodes)):
            raise MissingRuleError(self._describe(operation))
        return self.selected

    def gradients(self, weights: Tensor, keep: bool) -> list[Tensor]:
        """The gradient of `sum(weights * selected)` at each entry, in at least float32. `keep` allows another call."""
        edges, keep = [entry.edge for entry in self.entries], keep or self.keeps_graph
        try:
            gradients = torch.autograd.grad(
                self.selected, edges, weights, retain_graph=keep, create_graph=is_learning()
            )
        except (AssertionError, NotImplementedError) as error:
            name = type(self.batch.shadow).__name__
            raise UnsupportedModelError(f"{name} gives no gradients in evaluation mode. Use another model.") from error
        return [widened(entry.arrange(gradient)) for entry, gradient in zip(self.entries, gradients, strict=True)]

    def embeddings(self) -> list[Tensor]:
        return [widened(entry.arrange(entry.value)) for entry in self.entries]

    def joined(self, gradients: Sequence[Tensor], starts: Tensor) -> Sequence[Tensor]:
        """`starts` has, per row, the first that begins like it, and for how many tokens. It gets their gradients."""
        return [_joined(entry, gradient, starts) for entry, gradient in zip(self.entries, gradients, strict=True)]

    def per_token(self, scores: Sequence[Tensor]) -> Tensor:
        """Add up [rows, positions] scores, one per entry, as [rows, tokens]."""
        width = max(self.batch.lengths)
        total = scores[0].new_zeros(len(self.batch.lengths), width)
        for entry, score in zip(self.entries, scores, strict=True):
            if entry.shift is not None:
                part = score[:, entry.shift : width].to(total.device)
                total[:, : part.shape[1]] += part
        return total

    def _describe(self, operation: str) -> str:
        """Run once more, to find the innermost module that holds the operation."""
        holders: list[tuple[str, nn.Module]] = []

        def inspect(name: str, module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
            nodes = walk(nodes_of(output), nodes_of((args, kwargs)))
            if not holders and any(unruled_operation([node]) == operation for node in nodes):
                holders.append((name, module))

        def inspected(batch: Batch) -> Tensor:
            for name, module in batch.shadow.named_modules():
                module.register_forward_hook(partial(inspect, name), with_kwargs=True)
            return self._forward(batch)

        type(self)(self._model, inspected, self.batch.rows[:1], self._rules)
        name, module = holders[0] if holders else ("", self._model)
        holder = type(module).__name__
        where = f"in {holder} ({name or 'the model itself'})" if holders else f"on the output of {holder}"
        others = "" if is_learning() else ' The methods "gradient_x_input" and "gradient_norm" need none.'
        return (
            f"{self._rules} has no rule for the operation {operation} {where}, and its "
            f"plain gradient would give wrong scores. If {holder} is an element-wise activation, call "
            f'hf_contrastive.register_rule({holder}, "activation"); help(hf_contrastive.register_rule) shows other '
            f"rules.{others}"
        )


def _joined(entry: Entry, gradient: Tensor, starts: Tensor) -> Tensor:
    (firsts, sizes), values = starts.to(gradient.device).T, entry.arrange(entry.value)
    is_shared = torch.arange(gradient.shape[1], device=gradient.device) < sizes[:, None] + (entry.shift or 0)
    # Some models mix the next token into an embedding, and then the last shared one is not the same input.
    is_shared &= (values - values[firsts]).norm(dim=-1) <= 0.02 * values.norm(dim=-1)
    moved = gradient * is_shared[..., None]
    return (gradient - moved).index_add_(0, firsts, moved)
