"""A component's name, such as "head 9.6", and its place among all of its kind."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from hf_contrastive.errors import InputError
from hf_contrastive.interfaces.inspector import Component
from hf_contrastive.result_types import COMPONENT_KINDS, HEAD, NEURON, Layer, count_in

_NUMBERED = (HEAD, NEURON)
_NAME = re.compile(r"(?:(head|neuron) ?)?(\d{1,9})\.(\d{1,9})|(mlp|mixer) ?(\d{1,9})", re.ASCII)


def index_of(component: Component) -> int | None:
    return component.number if component.kind in _NUMBERED else None


def name_of(component: Component) -> str:
    index = index_of(component)
    return f"{component.kind} {component.layer}" + ("" if index is None else f".{index}")


def parsed(name: object) -> Component:
    """A bare "9.6" is a head, as in papers. A number is refused, as 9.10 would be 9.1."""
    if not (match := isinstance(name, str) and _NAME.fullmatch(" ".join(name.lower().split()))):
        raise InputError(
            f'{name!r:.60} names no component. Write it as text, such as "head 9.6", "mlp 0", "mixer 3" or '
            '"neuron 10.1793": the layer comes first, and both numbers count from 0.'
        )
    if match[4]:
        return Component(match[4], int(match[5]))
    return Component(match[1] or HEAD, int(match[2]), int(match[3]))


class Numbering:
    """The components of each kind stand in one list, layer after layer."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self._starts = {kind: [0, *accumulate(count_in(x, kind) for x in layers)] for kind in COMPONENT_KINDS}

    def count(self, kind: str) -> int:
        return self._starts[kind][-1]

    def places(self, kind: str, layer: int) -> slice:
        return slice(*self._starts[kind][layer : layer + 2])

    def place(self, component: Component) -> int:
        return self._starts[component.kind][component.layer] + component.number

    def at(self, kind: str, place: int) -> Component:
        layer = bisect_right(self._starts[kind], place) - 1
        return Component(kind, layer, int(place) - self._starts[kind][layer])

    def check(self, component: Component) -> None:
        kind, layer, number = component
        if layer >= len(self.layers):
            has = f"The model's layers are 0 to {len(self.layers) - 1}"
        elif number >= (count := count_in(self.layers[layer], kind)):
            has = f"Layer {layer} has " + (f"{kind}s 0 to {count - 1}" if count else f"no {kind}")
        else:
            return
        raise InputError(f"There is no {name_of(component)}. {has}.")
