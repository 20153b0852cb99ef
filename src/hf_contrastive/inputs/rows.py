"""One sequence for the model to read, and the list of tokens that several of them make in a result."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from hf_contrastive.text.encoding import NO_UNIT, Encoding


class Blend(NamedTuple):
    """The embedding of each token of a unit lies at `share` of the way from that of `token` to its own."""

    token: int
    share: float


@dataclass(frozen=True)
class Row:
    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None
    units: tuple[range, ...]  # per token, the units that it stands for
    encoding: Encoding = field(compare=False, repr=False)  # of the input before any edit
    origins: tuple[int, ...] | None = None  # after an edit, each token's position in `encoding`
    anchors: tuple[int, ...] = ()  # positions in `encoding` where the output is read, so a token must stay there
    decoder: tuple[int, ...] = ()  # what the decoder of a sequence-to-sequence model is given
    steps: int = 1  # at how many of its last positions a generative model's logits are needed
    answer: tuple[int, ...] = ()  # the tokens whose logits are read there
    blend: Blend | None = None
    unpooled: int = 0  # how many of its first tokens an embedding leaves out
    respaced: int | None = None  # the first token of `answer` with its space put on or taken off

    @classmethod
    def of(cls, encoding: Encoding) -> "Row":
        return cls(encoding.ids, encoding.type_ids, encoding.units, encoding)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ids), len(self.decoder)

    def position(self, anchor: int) -> int:
        """Where a token of `encoding` now is."""
        return anchor if self.origins is None else self.origins.index(anchor)

    def kept(self, positions: Sequence[int]) -> "Row":
        origins = self.origins or range(len(self.ids))
        return replace(
            self,
            ids=tuple(self.ids[i] for i in positions),
            type_ids=self.type_ids and tuple(self.type_ids[i] for i in positions),
            units=tuple(self.units[i] for i in positions),
            origins=tuple(origins[i] for i in positions),
        )

    def without(self, deleted: Collection[range], stand_in: int, blank: int) -> "Row":
        """Without the tokens of these units. An anchor becomes `stand_in`, and an empty row holds `blank`."""
        gone = {position for position, units in enumerate(self.units) if units in deleted}
        if not gone:
            return self
        hidden = gone.intersection(map(self.position, self.anchors))
        ids = tuple(stand_in if position in hidden else token for position, token in enumerate(self.ids))
        positions = [position for position in range(len(ids)) if position not in gone or position in hidden]
        return replace(self, ids=ids).kept(positions) if positions else replace(self.kept([0]), ids=(blank,))

    def followed_by(self, tokens: tuple[int, ...]) -> "Row":
        units, origins = self.units + (NO_UNIT,) * len(tokens), self.origins and self.origins + (-1,) * len(tokens)
        return replace(self, ids=self.ids + tokens, type_ids=None, units=units, origins=origins)


def shared_start(rows: Sequence[Row]) -> int:
    """How many tokens all the rows begin with. They are one input, which the model reads several times."""
    if len(rows) == 1:
        return len(rows[0].ids)
    tokens = [zip(row.ids, row.units, row.type_ids or row.ids, strict=True) for row in rows]
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*tokens, strict=False)))


class MergedTokens:
    """The tokens of a result: those that its rows begin with, and then the rest of each row."""

    def __init__(self, rows: Sequence[Row]) -> None:
        first, *others = rows
        shared = shared_start(rows)
        self.ids = [*first.ids, *(token for row in others for token in row.ids[shared:])]
        self.units = [*first.units, *(units for row in others for units in row.units[shared:])]
        cut = {unit for row in rows for unit in row.encoding.unseen}
        self.unseen = cut.difference(*self.units) if cut else cut

    def tokens_by_unit(self) -> dict[int, set[range]]:
        """For each unit that the model reads, its tokens as a head's `without` takes them."""
        tokens: dict[int, set[range]] = {}
        for units in self.units:
            for unit in units:
                tokens.setdefault(unit, set()).add(units)
        return tokens
