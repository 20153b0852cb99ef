"""A token classifier's tags: how they are spelled, and which runs of words they make entities."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

OUTSIDE = "O"
UNTYPED = "entity"  # the type, where the tags are only B, I and O
_OTHER_OUTSIDES = ("o", "0", "out", "outside")
# Beginning, inside, middle, end, last, single, unit and whole: IOB, IOE, BIOES, BILOU, BMES and BMEWO.
_POSITION = "(?P<position>[BIMELSUW])"
_OPENING, _CLOSING = ("B", "S", "U", "W"), ("E", "L", "S", "U", "W")
_USUAL_SPELLING = re.compile(r"(?P<position>[BIESLU])-(?P<type>.+)", re.DOTALL)
_SPELLINGS = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (rf"{_POSITION}[-_:. ](?P<type>.+)", rf"(?P<type>.+)[-_:. ]{_POSITION}", rf"{_POSITION}(?P<type>)")
]


class Tag(NamedTuple):
    position: str | None  # where in an entity the word stands
    type: str


class TagSet:
    """The spelling is told from all the names together, as `L_NAME` alone may be a tag or a plain type."""

    def __init__(self, names: Sequence[str]) -> None:
        usual = _parsed(names, _USUAL_SPELLING)
        schemes = [tags for tags in (_parsed(names, spelling) for spelling in _SPELLINGS) if _marks_runs(tags)]
        self.tags = max([usual, *schemes], key=lambda tags: sum(tag.position is not None for tag in tags))
        has_positions = any(tag.position for tag in self.tags)
        others = [name for name in names if has_positions and name.lower() in _OTHER_OUTSIDES]
        self.outside = OUTSIDE if OUTSIDE in names or not others else others[0]
        self.has_runs = has_positions or OUTSIDE in names
        self.is_usual = self.tags == usual and self.outside == OUTSIDE

    def types(self) -> dict[str, tuple[int, ...]]:
        """The class ids of each type, such as those of B-PER and I-PER for PER."""
        ids = defaultdict(list)
        for index, tag in enumerate(self.tags):
            ids[tag.type].append(index)
        return {name: tuple(indices) for name, indices in ids.items()}

    def entities(self, best: Sequence[int]) -> list[range]:
        """Runs of words, from each one's class id. Where no tag says "outside", as in parts of speech, single words."""
        runs: list[range] = []
        for word, tag in enumerate(self.tags[index] for index in best):
            if tag.type == self.outside:
                continue
            before = self.tags[best[word - 1]]
            is_open = self.has_runs and word > 0 and before.type == tag.type and before.position not in _CLOSING
            if is_open and tag.position not in _OPENING:
                runs[-1] = range(runs[-1].start, word + 1)
            else:
                runs.append(range(word, word + 1))
        return runs


def _parsed(names: Sequence[str], spelling: re.Pattern[str]) -> list[Tag]:
    matches = map(spelling.fullmatch, names)
    return [
        Tag(match["position"].upper(), match["type"] or UNTYPED) if match else Tag(None, name)
        for name, match in zip(names, matches, strict=True)
    ]


def _marks_runs(tags: Sequence[Tag]) -> bool:
    """Whether some type has a tag for an entity's inside, and one for its beginning or end."""
    positions = defaultdict(set)
    for tag in tags:
        positions[tag.type].add(tag.position)
    return any(marks & {"I", "M"} and marks & {"B", "E"} for marks in positions.values())
