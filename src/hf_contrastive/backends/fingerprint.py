"""A digest of a function's code and of all the data that it can reach, which is the same in every process.

A digest of its pickle would not do. That names a module's function without its code, so an edit would go unnoticed,
and it changes with the order of sets and with whatever the function notes about its own calls.
"""

import copyreg
import hashlib
import sys
from collections.abc import Hashable, Iterable, Mapping
from types import CodeType, GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple

import numpy as np
import torch

from hf_contrastive.backends.references import IGNORED_ATTRIBUTES, code_references, is_library_class

SCALARS = (type(None), type(...), bool, int, float, complex, str, np.number, np.bool_, range)
MANY = 10_000  # entries, beyond which a library's dict of plain values is read in one piece
_DESCRIPTORS = (MemberDescriptorType, GetSetDescriptorType)  # of a class's slots, whose values its instances hold


class UnreadableState(Exception):
    """Its message names the object."""


class State(NamedTuple):
    digest: str
    parts: Mapping[str, "State"] | None = None
    is_sequence: bool = False


def state_of(value: Any) -> State:
    try:
        return _Reader().read(value)
    except RecursionError:
        raise UnreadableState("objects that are nested too deeply to be read") from None


def stable_digest(before: State, after: State) -> str:
    """A digest of the parts that a call of the function has left as they were."""
    if before.digest == after.digest:
        return before.digest
    if before.parts is None or after.parts is None or (before.is_sequence and len(before.parts) != len(after.parts)):
        return "changes with each call"  # a counter or a log
    # A dict that gains keys, such as a `defaultdict` of weights, may still be the model.
    shared = before.parts.keys() & after.parts.keys()
    return _joined((name, stable_digest(before.parts[name], after.parts[name])) for name in shared)


def _joined(digests: Iterable[tuple[str, str]]) -> str:
    return hashlib.sha256(ascii(sorted(digests)).encode()).hexdigest()


class _Reader:
    def __init__(self) -> None:
        self._states: dict[int, State] = {}
        self._held: list[Any] = []  # so that no other object gets the `id` of one that was read
        self._is_in_library = False

    def read(self, value: Any) -> State:
        if isinstance(value, (*SCALARS, *_DESCRIPTORS)):
            return State(repr(value))
        if id(value) not in self._states:
            self._held.append(value)
            self._states[id(value)] = State("a reference to an object that holds it")
            self._states[id(value)] = self._read_new(value)
        return self._states[id(value)]

    def _read_new(self, value: Any) -> State:
        if isinstance(value, (bytes, bytearray, memoryview)):
            return State(hashlib.sha256(value).hexdigest())
        if self._is_in_library and type(value) is dict and len(value) > MANY and _is_flat(value):  # a vocabulary
            return State(hashlib.sha256("".join(sorted(map(ascii, value.items()))).encode()).hexdigest())
        was_in_library = self._is_in_library
        self._is_in_library = was_in_library or is_library_class(type(value))
        parts = {name: self.read(part) for name, part in self._parts_of(value).items()}
        self._is_in_library = was_in_library
        digest = _joined((name, part.digest) for name, part in parts.items())
        return State(digest, parts, is_sequence=isinstance(value, (list, tuple)))

    def _parts_of(self, value: Any) -> Mapping[str, Any]:
        if (references := code_references(value)) is not None:
            return references
        if isinstance(value, CodeType):
            return {"instructions": value.co_code, "constants": value.co_consts, "names": value.co_names}
        if type(value) is dict:
            parts = {self.read(key).digest: part for key, part in value.items() if key not in IGNORED_ATTRIBUTES}
            # The order of a user's rules may decide. That of a library's dict often follows the hash seed.
            return parts if self._is_in_library else {f"{i} {key}": x for i, (key, x) in enumerate(parts.items())}
        if type(value) in (list, tuple):
            return {str(index): part for index, part in enumerate(value)}
        if isinstance(value, (set, frozenset)):
            return {self.read(member).digest: None for member in value}
        if isinstance(value, np.ndarray):
            return _array_parts(np.asarray(value))
        if (spacy := sys.modules.get("spacy")) and isinstance(value, spacy.Language):
            # Its vocabulary grows with each text, and pickles to other bytes in each process.
            return {
                "pipes": value.to_bytes(exclude=["vocab"]),
                "vectors": value.vocab.vectors.to_bytes(exclude=["strings"]),
            }
        if isinstance(value, torch.Tensor) and value.layout is torch.strided and not value.is_quantized:
            return _tensor_parts(value)
        return _pickled_parts(value)


def _is_flat(entries: Mapping[Hashable, Any]) -> bool:
    return all(issubclass(kind, SCALARS) for kind in {*map(type, entries), *map(type, entries.values())})


def _array_parts(array: np.ndarray) -> Mapping[str, Any]:
    if array.dtype.names:  # the bytes between a record's fields are not set
        return {name: array[name] for name in array.dtype.names}
    if array.dtype.hasobject:
        return {"shape": array.shape, "values": array.ravel().tolist()}
    content = hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).hexdigest()
    return {"shape": array.shape, "dtype": array.dtype.str, "values": content}


def _tensor_parts(tensor: torch.Tensor) -> Mapping[str, Any]:
    if tensor.is_meta:
        raise UnreadableState("weights that are offloaded")
    content = tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
    return {**_array_parts(content), "shape": tuple(tensor.shape), "dtype": str(tensor.dtype)}


def _pickled_parts(value: Any) -> Mapping[str, Any]:
    """What the object would hand to `pickle`. Nothing is pickled or unpickled."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:  # each library refuses in its own way
        raise UnreadableState(f"an object of the type {type(value).__name__}, whose state cannot be read") from error
    if isinstance(reduced, str):
        return {"name": reduced}
    padded: list[Any] = [*reduced, None, None, None]
    maker, arguments, state, items, pairs = padded[:5]
    return {
        "maker": maker,
        "arguments": arguments,
        "state": state,
        "items": [*(items or ())],
        "pairs": dict(pairs or ()),
    }
