"""Finding where tokens enter a model, which is where their scores are taken."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.lrp.graph import (
    Node,
    Params,
    Result,
    edges,
    entering,
    held,
    node_of,
    operation_name,
    tensors_in,
    walk,
)
from hf_contrastive.private_api.torch import saved_padding, view_base
from hf_contrastive.runtime.batch import Batch

_REORDERING = ("Transpose", "Permute")
_Layout = tuple[int | None, bool]  # the `shift` and `time_major` of an entry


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


def _lines_up(states: Tensor, lookup: Entry) -> bool:
    """Whether each token is still where the lookup put it. Padding may have been appended."""
    if states.ndim != 3 or len(states) != len(lookup.value) or states.shape[1] < lookup.value.shape[1]:
        return False
    path = list(walk([states.grad_fn], {lookup.edge.node}))
    if any(operation_name(node) in _REORDERING for node in path):
        return False
    appends = [edges(node)[0][0] is not None for node in path if operation_name(node) == "Cat"]
    appends += [not any(saved_padding(node)[::2]) for node in path if operation_name(node) == "ConstantPadNd"]
    return states.shape[1] == lookup.value.shape[1] or (bool(appends) and all(appends))


@dataclass(frozen=True)
class Entrances:
    batch: Batch
    lookups: list[Entry]
    blocks: list[Entry]

    def leading_to(self, result: Tensor) -> tuple[list[Entry], list[Node]]:
        """The entries at which to score, and the nodes between them and the result."""
        entries, lookups = self.blocks, {entry.edge.node for entry in self.lookups}
        nodes = list(walk([result.grad_fn], {entry.edge.node for entry in entries}))
        # If some path goes round the first block, scores taken there would miss its share.
        if not lookups.isdisjoint(nodes) or self.batch.rows[0].blend:
            entries, nodes = self.lookups, list(walk([result.grad_fn], lookups))
        reached = {parent for node in nodes for parent, _ in node.next_functions}
        entries = [entry for entry in entries if entry.edge.node in reached]
        if not any(entry.shift == 0 for entry in entries):
            raise UnsupportedModelError(
                f"No gradient leads from the logits of {type(self.batch.shadow).__name__} back to one embedding per "
                "token, so its tokens cannot be scored. Use a model that looks its tokens up in get_input_embeddings()."
            )
        return entries, nodes


class Watcher:
    """Finds the input of the first transformer block: what the first layer of a stack gets after a token lookup."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.lookups: list[Entry] = []
        self.blocks: list[Entry] = []
        self.waiting: Entry | None = None
        self._layouts: dict[tuple[int, bool], tuple[Tensor, _Layout | None]] = {}
        try:
            table = batch.shadow.get_input_embeddings()
        except NotImplementedError:
            table = None
        size = getattr(table, "num_embeddings", None)
        inner_tables: set[nn.Module] = set()  # of a wrapper such as PEFT's, which would see each lookup twice
        for name, module in batch.shadow.named_modules():
            # A decoder may have a table of its own, and some models look each token up once more for every layer.
            same_size = isinstance(module, nn.Embedding) and module.num_embeddings == size and "pos" not in name
            if module is table or (same_size and module not in inner_tables):
                inner_tables.update(module.modules())
                module.register_forward_hook(self._after_lookup)
            elif isinstance(module, nn.ModuleList) and len(module) and module[0] is not None:
                # Not a hook, which a model that calls `block.forward` itself would skip.
                module[0].forward = partial(self._enter_block, module[0].forward)

    def release(self) -> "Entrances":
        """The shadow's hooks refer to us in a cycle, and would hold the graph until the garbage collector came."""
        entrances = Entrances(self.batch, self.lookups, self.blocks)
        self.lookups, self.blocks, self.waiting = [], [], None
        return entrances

    def _after_lookup(
        self, module: nn.Module, args: tuple[Tensor, ...], output: Tensor | tuple[Tensor, ...]
    ) -> Tensor | None:
        if not args or not isinstance(output, Tensor) or output.ndim < 3 or args[0].ndim != 2:
            return None
        ids, encoded = args[0], bool(self.blocks) and self.batch.shadow.config.is_encoder_decoder
        # A comparison waits for the device, and some models look the same tensor up for every layer.
        if (id(ids), encoded) not in self._layouts:
            self._layouts[id(ids), encoded] = ids, self._layout(ids, encoded)  # holding it keeps its id taken
        layout = self._layouts[id(ids), encoded][1]
        if layout is None:
            return None
        shift, time_major = layout
        value = held(output)
        if shift is not None and self.batch.rows[0].blend:
            value, output = self._blended(module, ids, value, shift, time_major)
        live = entering(output)
        entry = Entry(value, get_gradient_edge(live), shift, time_major)
        self.lookups.append(entry)
        self.waiting = self.waiting or entry
        return live

    def _layout(self, ids: Tensor, encoded: bool) -> _Layout | None:
        """How these ids hold the input's tokens, if they do. `encoded` says that an encoder has read them already."""
        if ids is self.batch.inputs["input_ids"] and not encoded:
            return 0, False
        text = self.batch.inputs["input_ids"].to(ids.device)
        is_in_order = torch.equal(ids[:, : text.shape[1]], text)
        time_major = not is_in_order and torch.equal(ids.T, text)
        if not encoded and (is_in_order or time_major):
            return 0, time_major
        if self.batch.rows[0].decoder:
            return None, time_major
        return (1, time_major) if torch.equal(ids[:, 1:], text[:, :-1]) else None

    def _blended(
        self, table: nn.Module, ids: Tensor, embeddings: Tensor, shift: int, time_major: bool
    ) -> tuple[Tensor, Tensor]:
        """The whole way from the baseline to the embeddings, and the point on it that the model is to read."""
        blanked = ids.clone()
        by_row = blanked.T if time_major else blanked
        blends = [row.blend for row in self.batch.rows if row.blend]
        for tokens, row, blend in zip(by_row, self.batch.rows, blends, strict=True):
            positions = [position for position, units in enumerate(row.units, shift) if units]
            tokens[[position for position in positions if position < len(tokens)]] = blend.token
        way = embeddings - table.forward(blanked)
        shares = way.new_tensor([blend.share for blend in blends]).view(-1, *[1] * (way.ndim - 1 - time_major))
        return way, embeddings - (1 - shares) * way

    def _enter_block(self, forward: Callable[Params, Result], /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        states = next(tensors_in((args, kwargs)), None)
        if self.waiting is not None and states is not None and states.grad_fn is not None:
            self._record_block(states, self.waiting)
            self.waiting = None
        return forward(*args, **kwargs)

    def _record_block(self, states: Tensor, lookup: Entry) -> None:
        if (base := view_base(states)) is not None and operation_name(node_of(states)) in _REORDERING:
            states = base  # the stack works in another layout
        if _lines_up(states, lookup):
            lookup = Entry(held(states).clone(), get_gradient_edge(states), lookup.shift, lookup.time_major)
        self.blocks.append(lookup)
