"""Noticing quickly that a function's model has changed, such as by another `fit`, within one process."""

import gc
import zlib
from collections.abc import Callable
from itertools import islice
from operator import is_
from typing import Any

import numpy as np
import torch

from hf_contrastive.backends.fingerprint import SCALARS
from hf_contrastive.backends.probabilities import Probabilities
from hf_contrastive.backends.references import code_references
from hf_contrastive.backends.tensors import tensor_checksum

MAX_VALUES = 2**22  # of one array; a larger one is sampled evenly
MAX_ENTRIES = 50_000  # of one dict, such as a vocabulary; of a larger one the size and the first few are compared


class Snapshot:
    """Every object that a function can reach, and a checksum of each array. It keeps the objects alive."""

    def __init__(self, function: Callable[[list[str]], Probabilities]) -> None:
        self._objects: list[Any] = []
        self._checksums: list[int] = []
        seen, pending = set(), [function]
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen.add(id(value))
                members = self._members(value)
                self._objects += members
                containers = {kind for kind in set(map(type, members)) if not issubclass(kind, SCALARS)}
                pending += [member for member in members if type(member) in containers] if containers else ()

    def matches(self, other: "Snapshot") -> bool:
        return (
            self._checksums == other._checksums
            and len(self._objects) == len(other._objects)
            and all(map(is_, self._objects, other._objects))
        )

    def _members(self, value: Any) -> list[Any]:
        if type(value) is dict:
            self._checksums.append(len(value))
            count = len(value) if len(value) <= MAX_ENTRIES else 1000
            return [*islice(value, count), *islice(value.values(), count)]
        if type(value) in (list, tuple):
            return list(value)
        if (references := code_references(value)) is not None:
            # Python makes a name's string anew each time, so strings are compared by value.
            self._checksums += [hash(member) for member in references.values() if isinstance(member, str)]
            return [member for member in references.values() if not isinstance(member, str)]
        if isinstance(value, np.ndarray):
            if value.dtype.kind == "O":
                return value.ravel().tolist()
            array = np.asarray(value)  # a masked array's `tobytes` takes other arguments
            sample = array if array.size <= MAX_VALUES else array.flat[:: array.size // MAX_VALUES + 1]
            self._checksums.append(zlib.crc32(sample.tobytes("A")))
            return []
        if isinstance(value, torch.Tensor):
            self._checksums.append(tensor_checksum(value))
            return []
        # Python makes an object's `__dict__` on first use, and the collector sees other members from then on.
        attributes = getattr(value, "__dict__", None)  # of a generic alias it is a new proxy each time
        return [attributes if isinstance(attributes, dict) else None, *gc.get_referents(value)]
