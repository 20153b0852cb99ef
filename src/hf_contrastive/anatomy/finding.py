"""Finding a model's components in the graph of one pass. No family or module is known by its name.

- A *layer* is a call of a member of the model's outermost lists of modules.
- Its *trunk* is the residual stream: the paths from its input to its output that pass no matrix of weights.
- A *branch* is what is added to the trunk. If a gradient shows that it reads only its own token, it is an MLP.
  If it reads others, it has heads where it averages them by a softmax, and is a mixer where it has no softmax.
- An MLP's neurons are the widest input of a module through which all of it passes.
"""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, Node

from hf_contrastive.anatomy.record import Attention, Call, Record, Sum, Value
from hf_contrastive.anatomy.sites import RESIDUAL, Site, Step, heads_in, is_by_token, shape_of
from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp.graph import edges, operation_name, parents, walk
from hf_contrastive.lrp.places import stacks
from hf_contrastive.lrp.trace import Trace
from hf_contrastive.result_types import HEAD, MIXER, MLP, NEURON, Layer
from hf_contrastive.runtime.batch import Batch


class Anatomy(NamedTuple):
    layers: list[Layer]
    sites: list[Site]


class _Branch(NamedTuple):
    step: Step  # the sum that takes it
    argument: int
    value: Value
    nodes: set[Node]
    kind: str  # HEAD, MLP or MIXER


def find_anatomy(model: nn.Module, forward: Callable[[Batch], Tensor], row: Row) -> Anatomy:
    """`row` has three tokens or more, in any decoder too. It is run twice over, to see which values are which row's."""
    records: list[Record] = []

    def recorded(batch: Batch) -> Tensor:
        records.append(Record(batch.shadow))
        with records[0].over(batch.shadow):
            return forward(batch)

    trace = Trace(model, recorded, [row, row], None)
    first_output = trace.select_output(lambda output: output[0].flatten()[:1])
    finder = _Finder(records[0], trace.batch, set(walk([first_output.grad_fn])))
    finder.find_layers()
    finder.check_rows(first_output)
    return Anatomy(finder.layers, list(finder.values))


class _Finder:
    def __init__(self, record: Record, batch: Batch, used: Collection[Node]) -> None:
        self.record, self.batch, self.used = record, batch, used
        self.layers: list[Layer] = []
        self.values: dict[Site, Value] = {}
        self.weighted = record.projections | record.attentions.keys()

    def find_layers(self) -> None:
        blocks = {f"{path}.{name}" for path, stack in stacks(self.batch.shadow) for name, _ in stack.named_children()}
        earlier: set[Node] = set()
        for call in self.record.calls:
            if call.step.module in blocks and call.output.node in self.used:
                earlier.update(list(walk(call.inputs, earlier)))
                nodes = set(walk([call.output.node], earlier))
                self._add_layer(call, nodes)
                earlier |= nodes
        if not self.layers:
            raise self._refusal("it has no list of blocks that add to a residual stream")
        found = {value.node for value in self.values.values()}
        for node, attention in self.record.attentions.items():
            if (
                node in self.used
                and node not in found
                and heads_in(attention.output.like, *shape_of(self.batch, False))
            ):
                raise self._refusal(f"{attention.step.module} has heads that add to no residual stream of the text")

    def check_rows(self, first_output: Tensor) -> None:
        """Sizes alone would not tell [rows * heads] from [heads * rows]."""
        places = [value.edge for value in self.values.values()]
        gradients = torch.autograd.grad(first_output, places, allow_unused=True)
        for site, gradient in zip(self.values, gradients, strict=True):
            if gradient is not None and site.arranged(gradient, self.batch)[1].any():
                raise self._refusal(f"{site.step.module} does not keep the texts of a batch apart")

    def _add_layer(self, call: Call, nodes: set[Node]) -> None:
        name = call.step.module
        is_decoder = bool(self.batch.shadow.config.is_encoder_decoder) and "decoder" in name.split(".")
        shape, trunk = shape_of(self.batch, is_decoder), self._trunk(call, nodes)
        terms = [
            (total, number)
            for node, total in self.record.sums.items()
            for number in (0, 1)
            if node in trunk and total.terms[number].node not in trunk
            if not self.weighted.isdisjoint(_behind(total.terms[number].node, nodes - trunk))
        ]
        if not terms and not _has_softmax(nodes, self.record):
            return  # such as a list of norms, or of projections
        if not is_by_token(call.input.like, *shape):
            raise self._refusal(f"{name} does not read one vector for each token, in order")
        branches = [x for total, number in terms for x in self._branches(total, number, nodes - trunk, shape)]
        if not branches or (nodes & self.weighted).difference(*(branch.nodes for branch in branches)):
            raise self._refusal(f"not all that {name} computes is added to a residual stream")
        has_side_input = any(edge.node is not call.input.node for edge in _read_by(nodes))
        layer = Layer(
            name=name, is_decoder=is_decoder, attention=[], mlps=0, mixers=0, neurons=0, has_side_input=has_side_input
        )
        number = len(self.layers)
        self.values[Site(RESIDUAL, number, call.step, call.argument, is_decoder)] = call.input
        for branch in branches:
            site = Site(branch.kind, number, branch.step, branch.argument, is_decoder)
            if branch.kind == HEAD:
                self._add_heads(layer, site, self._attention(branch, name, shape), nodes, trunk)
                continue
            self.values[site] = branch.value
            layer["mlps" if branch.kind == MLP else "mixers"] += 1
            if branch.kind == MLP and (down := self._down_projection(branch, shape)):
                size = down.input.like.shape[-1]
                neurons = Site(NEURON, number, down.step, down.argument, is_decoder, layer["neurons"], size)
                self.values[neurons] = down.input
                layer["neurons"] += size
        self.layers.append(layer)

    def _add_heads(self, layer: Layer, site: Site, attention: Attention, nodes: set[Node], trunk: set[Node]) -> None:
        count = heads_in(attention.output.like, *shape_of(self.batch, site.is_decoder))
        first = sum(each["heads"] for each in layer["attention"])
        self.values[site._replace(step=attention.step, argument=None, first=first, size=count)] = attention.output
        behind = _behind(attention.values.node, nodes - trunk)
        reads_own_tokens = any(parent in trunk for node in behind for parent in parents(node))
        is_cross = site.is_decoder and not reads_own_tokens
        layer["attention"].append({"module": attention.step.module, "heads": count, "is_cross": is_cross})

    def _trunk(self, call: Call, nodes: set[Node]) -> set[Node]:
        free = _behind(call.output.node, nodes - self.weighted)
        trunk, size = {call.input.node}, 0
        while size < len(trunk):
            size = len(trunk)
            trunk.update(node for node in reversed(free) if not trunk.isdisjoint(parents(node)))
        return trunk

    def _branches(self, total: Sum, number: int, within: set[Node], shape: tuple[int, int]) -> Iterator[_Branch]:
        """Attention and an MLP that run side by side may be added to each other first."""
        value = total.terms[number]
        nodes = set(_behind(value.node, within))
        if not is_by_token(value.like, *shape):
            raise self._refusal(f"{total.step.module} does not add one vector for each token, in order")
        if not _read_by(nodes):
            raise self._refusal(f"no gradient passes a part of {total.step.module}")
        if _reads_only_its_token(value, nodes, shape):
            yield _Branch(total.step, number, value, nodes, MLP)
            return
        if inner := self.record.sums.get(self.record.in_place_sums.get(value.node, value.node)):
            first, second = (set(_behind(term.node, within)) & self.weighted for term in inner.terms)
            if first and second and first.isdisjoint(second):
                yield from (branch for term in (0, 1) for branch in self._branches(inner, term, within, shape))
                return
        yield _Branch(total.step, number, value, nodes, HEAD if _has_softmax(nodes, self.record) else MIXER)

    def _attention(self, branch: _Branch, name: str, shape: tuple[int, int]) -> Attention:
        found = [attention for node, attention in self.record.attentions.items() if node in branch.nodes]
        if len(found) != 1 or not heads_in(found[0].output.like, *shape):
            raise self._refusal(f"the attention in {name} is not one product of weights and values for each head")
        with found[0].output.node.register_prehook(
            lambda gradients: tuple(x if x is None else 0 * x for x in gradients)
        ):
            if not _reads_only_its_token(branch.value, branch.nodes, shape):
                raise self._refusal(f"the attention in {name} also reads other tokens in another way than by its heads")
        return found[0]

    def _down_projection(self, branch: _Branch, shape: tuple[int, int]) -> Call | None:
        """A mixture of experts has none, as its router goes round each expert."""

        def is_cut(call: Call) -> bool:
            after = set(_behind(branch.value.node, branch.nodes - {call.input.node}))
            read = {parent for node in after for parent in parents(node)} - after
            return read == {call.input.node} and not self.weighted.isdisjoint(branch.nodes - after)

        calls = [
            call
            for call in self.record.calls
            if not self.weighted.isdisjoint(_behind(call.output.node, branch.nodes - {call.input.node}))
        ]
        cuts = [x for x in calls if x.input.like.ndim < 4 and is_by_token(x.input.like, *shape) and is_cut(x)]
        # Of equals the outermost, so that an adapter beside the projection is inside it.
        return max(reversed(cuts), key=lambda call: call.input.like.shape[-1], default=None)

    def _refusal(self, cause: str) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"The components of {type(self.batch.shadow).__name__} cannot be told, as {cause}. Use another model for "
            "this; its words can still be explained."
        )


def _behind(start: Node, within: Collection[Node]) -> list[Node]:
    """`start` and the nodes behind it, as far as paths stay `within`."""
    found = dict.fromkeys([start] if start in within else [])
    pending = list(found)
    while pending:
        new = [parent for parent in parents(pending.pop()) if parent in within and parent not in found]
        found.update(dict.fromkeys(new))
        pending += new
    return list(found)


def _has_softmax(nodes: Collection[Node], record: Record) -> bool:
    return any(node in record.attentions or "Softmax" in operation_name(node) for node in nodes)


def _read_by(nodes: set[Node]) -> list[GradientEdge]:
    return list(
        {GradientEdge(parent, n) for node in nodes for parent, n in edges(node) if parent and parent not in nodes}
    )


def _reads_only_its_token(value: Value, nodes: set[Node], shape: tuple[int, int]) -> bool:
    """Whether the gradient from one token's output reaches no other token of what the branch reads."""
    rows, tokens = shape
    weights = value.like.new_zeros(value.like.shape)
    # Unequal, as the sum of a norm's output is constant.
    own = weights.view(rows * tokens, -1)[tokens - 2]
    own.copy_(torch.arange(len(own)).sin())
    gradients = torch.autograd.grad(value.edge, _read_by(nodes), weights, retain_graph=True, allow_unused=True)
    return all(
        is_by_token(x, rows, tokens)
        and set(x.reshape(rows * tokens, -1).any(1).nonzero().flatten().tolist()) <= {tokens - 2}
        for x in gradients
        if x is not None and x.any()
    )
