"""Making an input fit the model. Only its texts are cut, never the template or the special tokens."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hf_contrastive.errors import InputError
from hf_contrastive.text.encoding import Encoding

WINDOW_OVERLAP = 128  # tokens, as in transformers' examples for SQuAD


@dataclass(frozen=True)
class Limit:
    tokens: int | None
    may_cut: bool = True
    from_left: bool = False

    def less(self, reserved: int) -> "Limit":
        return self if self.tokens is None else replace(self, tokens=self.tokens - reserved)


def fitted(encoding: Encoding, limit: Limit, focus: Sequence[int] = ()) -> Encoding:
    """Of several texts, the longer gives way first, as in transformers.

    If tokens of `focus` would be lost, their text is cut on both sides of them.
    """
    if limit.tokens is None or len(encoding.ids) <= limit.tokens:
        return encoding
    if not limit.may_cut:
        raise InputError(
            f"The input has {len(encoding.ids)} tokens, and the limit is {limit.tokens}. Shorten it, or pass "
            "truncation=True."
        )
    texts = _cuttable(encoding)
    room = _room_for(texts, encoding, limit.tokens)
    dropped: set[int] = set()
    for done, tokens in enumerate(sorted(texts, key=len)):
        size = min(len(tokens), room // (len(texts) - done))
        room -= size
        first = _first_kept(tokens, size, limit.from_left, focus)
        dropped.update(tokens[:first], tokens[first + size :])
    if not dropped.isdisjoint(focus):
        raise InputError(f"The part to explain does not fit in {limit.tokens} tokens. Shorten it, or raise max_length.")
    return _without(encoding, dropped)


def windows(encoding: Encoding, limit: Limit) -> list[Encoding]:
    """The input once for each of some overlapping stretches of its second text, which together cover that.

    The first text is cut only where it would take more than half of each window.
    """
    if limit.tokens is None or len(encoding.ids) <= limit.tokens:
        return [encoding]
    first, second = ([i for i, token_part in enumerate(encoding.parts) if token_part == part] for part in (0, 1))
    room = _room_for([first, second], encoding, limit.tokens)
    size = max(room - len(first), min(len(second), (room + 1) // 2))
    if len(first) > room - size:
        if not limit.may_cut:
            raise InputError(f"The question has {len(first)} tokens, and {room - size} fit. Shorten it.")
        encoding = _without(encoding, set(first[room - size :]))
        second = [i for i, part in enumerate(encoding.parts) if part == 1]
    fixed = [i for i, part in enumerate(encoding.parts) if part != 1]
    return [encoding.kept(sorted([*fixed, *second[start : start + size]])) for start in _starts(len(second), size)]


class Strides:
    """An input of one text as overlapping windows. Each token belongs to the window in whose middle it lies."""

    def __init__(self, encoding: Encoding, limit: int) -> None:
        self.encoding = encoding
        (self._text,) = _cuttable(encoding)
        self._fixed = [position for position, part in enumerate(encoding.parts) if part is None]
        self._size = _room_for([self._text], encoding, limit)
        self._starts = _starts(len(self._text), self._size)

    @classmethod
    def of(cls, encoding: Encoding, limit: Limit) -> "Strides | None":
        """`None` for an input that fits, or that has several texts."""
        if limit.tokens is None or len(encoding.ids) <= limit.tokens or len(_cuttable(encoding)) != 1:
            return None
        return cls(encoding, limit.tokens)

    def __len__(self) -> int:
        return len(self._starts)

    def positions(self, window: int) -> list[int]:
        """Those of the whole input that the window holds."""
        return sorted([*self._fixed, *self._text[self._starts[window] : self._starts[window] + self._size]])

    def window_of(self, position: int) -> int:
        margin = (self._size - self._starts.step) // 2
        return min(max(bisect_left(self._text, position) - margin, 0) // self._starts.step, len(self) - 1)

    def cut_to(self, window: int) -> Encoding:
        """The window as a truncated input, which knows the units outside it."""
        return _without(self.encoding, set(self._text).difference(self.positions(window)))


def _starts(tokens: int, size: int) -> range:
    overlap = min(WINDOW_OVERLAP, size // 2)
    return range(0, max(tokens - overlap, 1), size - overlap)


def _cuttable(encoding: Encoding) -> list[list[int]]:
    """The positions of each text's tokens."""
    texts: dict[int, list[int]] = {}
    for position, part in enumerate(encoding.parts):
        if part is not None:
            texts.setdefault(part, []).append(position)
    return [texts[part] for part in sorted(texts)]


def _room_for(texts: Sequence[Sequence[int]], encoding: Encoding, limit: int) -> int:
    fixed = len(encoding.ids) - sum(map(len, texts))
    if limit - fixed < len(texts) and len(texts) > 2:
        raise InputError(
            f"The input has {len(texts):,} messages and documents. With the {fixed:,} tokens around them, not even one "
            f"token of each fits in the {limit:,} allowed. Pass fewer, or use a model or max_length that allows more."
        )
    if limit - fixed < max(len(texts), 1):
        raise InputError(
            f"The template and special tokens take {fixed} of the {limit} tokens allowed, which leaves no room "
            "for the text. Shorten the template or the labels, or raise max_length."
        )
    return limit - fixed


def _without(encoding: Encoding, dropped: set[int]) -> Encoding:
    kept = encoding.kept([position for position in range(len(encoding.ids)) if position not in dropped])
    lost = {unit for position in dropped for unit in encoding.units[position]}
    return replace(kept, unseen=encoding.unseen | lost, truncated=True)


def _first_kept(tokens: list[int], size: int, from_left: bool, focus: Sequence[int]) -> int:
    last_start = len(tokens) - size
    first = last_start if from_left else 0
    needed = set(focus)
    wanted = [index for index, position in enumerate(tokens) if position in needed]
    if wanted and not (first <= wanted[0] and wanted[-1] < first + size):
        first = min(max((wanted[0] + wanted[-1] + 2 - size) // 2, 0), last_start)
    return first
