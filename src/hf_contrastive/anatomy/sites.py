"""Where in a forward pass a component gives its output, and a watch that meets those places in every pass."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.lrp.rules import Operation
from hf_contrastive.result_types import HEAD
from hf_contrastive.runtime.batch import Batch

RESIDUAL = "residual"
CALL, SUM, PRODUCT = "call", "sum", "product"
_SUMS = (torch.add, Tensor.add, Tensor.__add__, Tensor.add_, Tensor.__iadd__)
_IN_PLACE = (Tensor.add_, Tensor.__iadd__)
FUSED_ATTENTION = functional.scaled_dot_product_attention
_PRODUCTS = (FUSED_ATTENTION, torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.bmm, Tensor.bmm)

Arguments = dict[int | str, Any]  # of a call, by position or name


class Step(NamedTuple):
    """A module's call, or a sum or a product of two tensors in that module's own code."""

    module: str
    call: int  # from 0, as ALBERT runs one block again and again
    operation: str = CALL
    number: int = 0  # among those of its kind in this call


class Site(NamedTuple):
    kind: str  # a kind of component, or RESIDUAL
    layer: int
    step: Step
    argument: int | str | None  # which of the step's arguments it is, or `None` for its result
    is_decoder: bool
    first: int = 0  # the number in the layer of its first head or neuron
    size: int = 1  # how many it has

    def arranged(self, value: Tensor, batch: Batch) -> Tensor:
        """[rows, tokens, heads or neurons, features]."""
        rows, tokens = shape_of(batch, self.is_decoder)
        if self.kind == HEAD and heads_in(value, rows, tokens) == self.size:
            return value.reshape(rows, self.size, tokens, -1).transpose(1, 2)
        if self.kind != HEAD and is_by_token(value, rows, tokens):
            return value.reshape(rows, tokens, self.size, -1)
        raise self.lost(batch)

    def restored(self, arranged: Tensor, like: Tensor) -> Tensor:
        """The reverse of `arranged`, with the strides that the model expects."""
        return torch.empty_like(like).copy_(
            (arranged.transpose(1, 2) if self.kind == HEAD else arranged).reshape(like.shape)
        )

    def lost(self, batch: Batch) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"{self.step.module} works otherwise on {max(batch.lengths):,} tokens than on a few, so its components "
            "cannot be told. Use shorter prompts, or another model."
        )


def shape_of(batch: Batch, is_decoder: bool) -> tuple[int, int]:
    """Rows and tokens. The decoder of a classifier reads the text again."""
    return batch.inputs["decoder_input_ids" if is_decoder and batch.rows[0].decoder else "input_ids"].shape


def is_by_token(value: Tensor, rows: int, tokens: int) -> bool:
    return (value.ndim > 2 and value.shape[:2] == (rows, tokens)) or (value.ndim == 2 and len(value) == rows * tokens)


def heads_in(value: Tensor, rows: int, tokens: int) -> int:
    """Of [rows, heads, tokens, features], where rows and heads may be one dimension. For any other layout, 0."""
    fits = value.ndim > 2 and value.shape[-2] == tokens and len(value) % rows == 0
    return value.shape[:-2].numel() // rows if fits else 0


class Watch(TorchFunctionMode):
    """Gives each step of a pass to `take`, which runs it. It stands above any LRP rules."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: Counter[str] = Counter()
        self._running: list[tuple[Step, Counter[str]]] = [(Step("", -1), Counter())]

    @contextmanager
    def over(self, shadow: nn.Module) -> Iterator[None]:
        forwards = {module: module.forward for module in shadow.modules()}
        for name, module in shadow.named_modules():
            module.forward = partial(self._call, name, forwards[module])  # not a hook, which `block.forward()` skips
        try:
            with self:
                yield
        finally:  # or the shadow would hold all that was recorded, until the garbage collector came
            for module, forward in forwards.items():
                module.forward = forward

    def take(self, step: Step, function: Operation, arguments: Arguments) -> Any:
        raise NotImplementedError

    def other(self, function: Operation, arguments: Arguments) -> Any:
        """Runs an operation that is no step."""
        return run(function, arguments)

    def __torch_function__(
        self, func: Operation, types: Collection[type], args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        arguments = _joined(args, kwargs or {})
        if func in _PRODUCTS:
            operation = PRODUCT
        elif func in _SUMS and len(args) == 2 and not kwargs and _are_alike(*args):
            operation = SUM
        else:
            return self.other(func, arguments)
        call, counts = self._running[-1]
        counts[operation] += 1
        return self.take(call._replace(operation=operation, number=counts[operation] - 1), func, arguments)

    def _call(self, name: str, forward: Operation, /, *args: Any, **kwargs: Any) -> Any:
        step = Step(name, self._calls[name])
        self._calls[name] += 1
        self._running.append((step, Counter()))
        try:
            return self.take(step, forward, _joined(args, kwargs))
        finally:
            self._running.pop()


def _joined(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    return dict([*enumerate(args), *kwargs.items()])


def run(function: Operation, arguments: Arguments) -> Any:
    positional = [value for key, value in arguments.items() if isinstance(key, int)]
    return function(*positional, **{key: value for key, value in arguments.items() if isinstance(key, str)})


def run_sum(function: Operation, original: Tensor, arguments: Arguments) -> tuple[Tensor, Tensor]:
    """A sum's value, and its result. In place, these differ: the result is `original`, whatever stood in for it."""
    total = arguments[0] + arguments[1]
    return total, original.copy_(total) if function in _IN_PLACE else total


def _are_alike(first: object, second: object) -> bool:
    """A mask or a bias, which a pass may or may not add, mostly has another shape."""
    return isinstance(first, Tensor) and isinstance(second, Tensor) and first.ndim > 1 and first.shape == second.shape


class Taps(Watch):
    """Hands the value at each site to `change`, and goes on with what that returns."""

    def __init__(self, sites: Collection[Site], change: Callable[[Site, Tensor], Tensor]) -> None:
        super().__init__()
        self._change = change
        self._waiting: dict[Step, list[Site]] = {}
        for site in sites:
            self._waiting.setdefault(site.step, []).append(site)
        self.attended: Callable[[Site, Operation, Arguments], None] | None = None  # hears of each attention product

    def run(self, forward: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        with self.over(batch.shadow):
            output = forward(batch)
        for sites in self._waiting.values():
            raise sites[0].lost(batch)
        return output

    def take(self, step: Step, function: Operation, arguments: Arguments) -> Any:
        if not (sites := self._waiting.pop(step, None)):
            return run(function, arguments)
        if step.operation == PRODUCT:
            if self.attended:
                self.attended(sites[0], function, arguments)
            return self._change(sites[0], run(function, arguments))
        changed = {x.argument: self._change(x, arguments[x.argument]) for x in sites if x.argument is not None}
        if step.operation == SUM:
            return run_sum(function, arguments[0], arguments | changed)[1]
        return run(function, arguments | changed)
