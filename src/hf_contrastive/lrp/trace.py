"""One recorded forward pass, from which any number of gradients can be drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge

from hf_contrastive.attribution.heads import Batch, Kind, Row
from hf_contrastive.errors import MissingRuleError, UnsupportedModelError
from hf_contrastive.lrp.audit import unruled_operation
from hf_contrastive.lrp.graph import Node, nodes_of, operation_name, tensors_in, walk
from hf_contrastive.lrp.recording import Recording
from hf_contrastive.lrp.rulebook import Relevance
from hf_contrastive.runtime.shadow import shadow_of

_REORDERING = ("Transpose", "Permute")


@dataclass
class Entry:
    """A place where tokens enter the model, as [rows, positions, features].

    Position `p` holds the input's token `p - shift`. The shift is 1 in the decoder of an encoder-decoder classifier,
    which reads the text a second time, and `None` in a decoder that reads only the start of a label.
    """

    value: Tensor
    edge: GradientEdge
    shift: int | None
    time_major: bool

    def arrange(self, tensor: Tensor) -> Tensor:
        return (tensor.transpose(0, 1) if self.time_major else tensor).flatten(2)


class Trace:
    """Runs the model on `rows`, under the LRP rules of `rules` if given, and audits the graph.

    Each of `spans` names rows that begin with the same tokens, and how many. Those tokens are one input, so their
    gradients are added up in the first of the rows.
    """

    def __init__(
        self,
        model: nn.Module,
        kind: Kind,
        rows: Sequence[Row],
        rules: str | None,
        spans: Sequence[tuple[range, int]] = (),
    ) -> None:
        self._setting, self._spans = (model, kind, rows, rules), [span for span in spans if len(span[0]) > 1]
        self.batch = Batch(shadow_of(model), kind, rows)
        self.logits, self.entries, nodes = _Recorder(self.batch).run(rules)
        if rules and (operation := unruled_operation(nodes)):
            raise MissingRuleError(self._describe(operation))

    def gradients(self, weights: Tensor, keep: bool) -> list[Tensor]:
        """The gradient of `sum(weights * logits)` at each entry, in at least float32. `keep` allows another call."""
        edges: Any = [entry.edge for entry in self.entries]
        try:
            found = torch.autograd.grad(self.logits, edges, weights, retain_graph=keep)
        except (AssertionError, NotImplementedError) as error:
            name = type(self.batch.shadow).__name__
            raise UnsupportedModelError(f"{name} gives no gradients in evaluation mode. Use another model.") from error
        return [self._joined(entry, gradient) for entry, gradient in zip(self.entries, found, strict=True)]

    def _joined(self, entry: Entry, gradient: Tensor) -> Tensor:
        gradient = _widened(entry.arrange(gradient))
        gradient = gradient.clone() if self._spans else gradient
        for rows, shared in self._spans:
            own = gradient[rows.start : rows.stop, : shared + (entry.shift or 0)]
            own[0] = own.sum(0)
            own[1:] = 0
        return gradient

    def embeddings(self) -> list[Tensor]:
        return [_widened(entry.arrange(entry.value)) for entry in self.entries]

    def per_token(self, scores: Sequence[Tensor]) -> Tensor:
        """Add up [rows, positions] scores, one per entry, as [rows, tokens] on the CPU."""
        width = max(self.batch.lengths)
        total = torch.zeros(len(self.batch.lengths), width, dtype=scores[0].dtype)
        for entry, score in zip(self.entries, scores, strict=True):
            if entry.shift is not None:
                part = score[:, entry.shift : width].cpu()
                total[:, : part.shape[1]] += part
        return total

    def _describe(self, operation: str) -> str:
        """Run once more, to find the innermost module that holds the operation."""
        model, kind, rows, rules = self._setting
        batch = Batch(shadow_of(model), kind, rows[:1])
        holders: list[tuple[str, nn.Module]] = []

        def inspect(name: str, module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
            nodes = walk(nodes_of(output), nodes_of((args, kwargs)))
            if not holders and any(unruled_operation([node]) == operation for node in nodes):
                holders.append((name, module))

        for name, module in batch.shadow.named_modules():
            module.register_forward_hook(partial(inspect, name), with_kwargs=True)
        _Recorder(batch).run(rules)
        name, module = holders[0] if holders else ("", model)
        holder = type(module).__name__
        return (
            f"{rules} has no rule for the operation {operation} in {holder} ({name or 'the model itself'}), and its "
            f"plain gradient would give wrong scores. If {holder} is an element-wise activation, call "
            f'hf_contrastive.register_rule({holder}, "activation"); help(hf_contrastive.register_rule) shows other '
            'rules. The methods "gradient_x_input" and "gradient_norm" need none.'
        )


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _lines_up(states: Tensor, lookup: Entry) -> bool:
    """Whether each token is still where the lookup put it. Padding may have been appended."""
    if states.ndim != 3 or len(states) != len(lookup.value) or states.shape[1] < lookup.value.shape[1]:
        return False
    path = list(walk([states.grad_fn], {lookup.edge.node}))
    if any(operation_name(node) in _REORDERING for node in path):
        return False
    appends = [node.next_functions[0][0] is not None for node in path if operation_name(node) == "Cat"]
    appends += [not any(node._saved_pad[::2]) for node in path if operation_name(node) == "ConstantPadNd"]
    return states.shape[1] == lookup.value.shape[1] or (bool(appends) and all(appends))


class _Recorder:
    """Finds the input of the first transformer block: what the first layer of a stack gets after a token lookup."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.lookups: list[Entry] = []
        self.blocks: list[Entry] = []
        self.waiting: Entry | None = None
        try:
            table = batch.shadow.get_input_embeddings()
        except NotImplementedError:
            table = None
        size = getattr(table, "num_embeddings", None)
        for name, module in batch.shadow.named_modules():
            # A decoder may have a table of its own, and some models look each token up once more for every layer.
            same_size = isinstance(module, nn.Embedding) and module.num_embeddings == size and "pos" not in name
            if module is table or same_size:
                module.register_forward_hook(self._after_lookup)
            elif isinstance(module, nn.ModuleList) and len(module) and module[0] is not None:
                # Not a hook, which a model that calls `block.forward` itself would skip.
                module[0].forward = partial(self._enter_block, module[0].forward)

    def run(self, rules: str | None) -> tuple[Tensor, list[Entry], list[Node]]:
        """The logits, the entries, and the nodes between them."""
        tokens, entries = self.lookups, self.blocks
        try:
            with Relevance(self.batch.shadow, rules) if rules else Recording():
                logits = self.batch.logits()
        finally:
            # The shadow's hooks refer to us in a cycle, and would hold the graph until the garbage collector came.
            self.lookups, self.blocks, self.waiting = [], [], None
        lookups = {entry.edge.node for entry in tokens}
        nodes = list(walk([logits.grad_fn], {entry.edge.node for entry in entries}))
        # If some path goes round the first block, scores taken there would miss its share.
        if not lookups.isdisjoint(nodes) or self.batch.rows[0].blend:
            entries, nodes = tokens, list(walk([logits.grad_fn], lookups))
        reached = {parent for node in nodes for parent, _ in node.next_functions}
        entries = [entry for entry in entries if entry.edge.node in reached]
        if not any(entry.shift == 0 for entry in entries):
            raise UnsupportedModelError(
                f"No gradient leads from the logits of {type(self.batch.shadow).__name__} back to one embedding per "
                "token, so its tokens cannot be scored. Use a model that looks its tokens up in get_input_embeddings()."
            )
        return logits, entries, nodes

    def _after_lookup(self, module: nn.Module, args: tuple[Any, ...], output: Any) -> Tensor | None:
        if not args or not isinstance(output, Tensor) or output.ndim < 3 or args[0].ndim != 2:
            return None
        ids, text = args[0], self.batch.inputs["input_ids"].to(args[0].device)
        width = text.shape[1]
        time_major = not torch.equal(ids[:, :width], text) and torch.equal(ids.T, text)
        encoded = bool(self.blocks) and self.batch.shadow.config.is_encoder_decoder
        shift: int | None
        if not encoded and (time_major or torch.equal(ids[:, :width], text)):
            shift = 0
        elif self.batch.kind is Kind.SEQ2SEQ:
            shift = None
        elif torch.equal(ids[:, 1:], text[:, :-1]):
            shift = 1
        else:
            return None
        value = output = output.detach()
        if shift is not None and self.batch.rows[0].blend:
            value, output = self._blended(module, ids, output, shift, time_major)
        live = output.detach().requires_grad_().clone()  # a clone, as the model may change it in place
        entry = Entry(value, get_gradient_edge(live), shift, time_major)
        self.lookups.append(entry)
        self.waiting = self.waiting or entry
        return live

    def _blended(
        self, table: nn.Module, ids: Tensor, embeddings: Tensor, shift: int, time_major: bool
    ) -> tuple[Tensor, Tensor]:
        """The whole way from the baseline to the embeddings, and the point on it that the model is to read."""
        blanked = ids.clone()
        by_row = blanked.T if time_major else blanked
        blends = [row.blend for row in self.batch.rows if row.blend]
        for own, blend in zip(by_row, blends, strict=True):
            own[[position + shift for position in blend.positions if position + shift < len(own)]] = blend.token
        way = embeddings - table.forward(blanked)
        shares = way.new_tensor([blend.share for blend in blends]).view(-1, *[1] * (way.ndim - 1 - time_major))
        return way, embeddings - (1 - shares) * way

    def _enter_block(self, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        states = next(tensors_in((args, kwargs)), None)
        if self.waiting is not None and states is not None and states.grad_fn is not None:
            self._record_block(states, self.waiting)
            self.waiting = None
        return forward(*args, **kwargs)

    def _record_block(self, states: Tensor, lookup: Entry) -> None:
        if states._base is not None and operation_name(states.grad_fn) in _REORDERING:
            states = states._base  # the stack works in another layout
        if _lines_up(states, lookup):
            lookup = Entry(states.detach().clone(), get_gradient_edge(states), lookup.shift, lookup.time_major)
        self.blocks.append(lookup)
