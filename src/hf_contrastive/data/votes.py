"""Joining the rows of one text's annotators, so that each of them has one vote."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from hf_contrastive.data.copies import comparable, original_name, saving_order
from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.data.labels import usual_spellings
from hf_contrastive.data.marks import columns_of_marks, with_votes
from hf_contrastive.data.splits import WHOLE
from hf_contrastive.data.table import DataRow
from hf_contrastive.errors import InputError
from hf_contrastive.scoring.masks import majority_vote
from hf_contrastive.text.words import folded

_NAMING = ("annotator", "annotators", "contrastive_annotators")


class _Ballot(NamedTuple):
    row: DataRow
    annotator: str | None
    mask: list[int]


def with_rationales(rows: Rows) -> Rows:
    """Adds, by setting, each annotator's mask as `votes`, their names as `voters`, and their majority as `masks`.

    Rows of one text that name an `annotator` become one row. Those without a foil join the first that has one.
    """
    return splits_with_rationales({WHOLE: rows})[WHOLE]


def splits_with_rationales(splits: Mapping[str, Rows]) -> dict[str, Rows]:
    """`with_rationales` for each split. An annotator's name has one spelling in all of them."""
    groups = {split: [_read_group(group) for group in _groups(rows)] for split, rows in splits.items()}
    everything = [group for split_groups in groups.values() for group in split_groups]
    name_lists = [names for group in everything for row in group for names in row["voters"].values()]
    usual = usual_spellings((name for names in name_lists for name in names if name), "annotator")
    for names in name_lists:
        names[:] = [name and usual[folded(name)] for name in names]
    _warn_of_earlier_copies(everything)
    corrections: dict[str, str] = {}
    joined = {split: [_joined(group, corrections) for group in split_groups] for split, split_groups in groups.items()}
    for name, where in corrections.items():
        warnings.warn(
            f"{name} marked some texts twice, in different ways. The later counts, such as {where}. If those are two "
            "people, give them different names.",
            stacklevel=2,
        )
    return joined


def without_annotators(rows: Rows, names: Collection[str]) -> Rows:
    remaining, unwanted = [], set(names)
    for row in rows:
        kept = {setting: [name not in unwanted for name in voters] for setting, voters in row["voters"].items()}
        rest = {
            key: {s: list(compress(row[key][s], kept[s])) for s in kept if any(kept[s])} for key in ("votes", "voters")
        }
        remaining.append(row | rest | {"masks": {s: majority_vote(votes) for s, votes in rest["votes"].items()}})
    return remaining


def _groups(rows: Rows) -> Iterator[Rows]:
    """The rows that are one text's. Where no annotator is named, a file that holds a text twice has two texts."""
    by_question: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        by_question[*(comparable(text) for text in texts_of(row)), row["label"]].append(index)
    has_names = any("annotator" in row for row in rows)
    groups: dict[object, list[int]] = {}
    unnamed = []
    for question, indices in by_question.items():
        marked_files = {rows[index].get("file") for index in indices if columns_of_marks(rows[index])}
        is_shared = has_names or len(marked_files) > 1
        joining = [i for i in indices if "annotator" in rows[i] or (is_shared and columns_of_marks(rows[i]))]
        first_foil = next((rows[index]["foil"] for index in joining if "foil" in rows[index]), None)
        for index in joining:
            groups.setdefault((question, rows[index].get("foil", first_foil)), []).append(index)
        groups |= {index: [index] for index in set(indices).difference(joining)}
        if len(joining) > 1:
            unnamed += [rows[i]["row"] for i in joining if rows[i].keys().isdisjoint(_NAMING)]
    if unnamed:
        warnings.warn(
            f"Rows that name no annotator each count as one more annotator of their text: {len(unnamed)}, starting at "
            f"{unnamed[0]}. Name them in an `annotator` column.",
            stacklevel=3,
        )
    return ([rows[index] for index in indices] for indices in sorted(groups.values()))


def _read_group(group: Rows) -> Rows:
    """Each row with its votes. Spans are laid over the words that another annotator's masks refer to."""

    def is_wordless(row: DataRow) -> bool:
        return "words" not in row and all(name.endswith("spans") for name in columns_of_marks(row).values())

    read = {index: _read(row) for index, row in enumerate(group) if not is_wordless(row)}
    model = next((row for row in read.values() if row["votes"]), None)
    for index, row in enumerate(group):
        if index not in read:
            has_same_words = model is not None and model["text"].split() == row["text"].split()
            read[index] = _read(row | {"words": model["words"]} if model and has_same_words else row)
    return [read[index] for index in range(len(group))]


def _read(row: DataRow) -> DataRow:
    try:
        return with_votes(row)
    except InputError as error:
        raise InputError(f"{row['row']}: {error}") from None


def _joined(group: Rows, corrections: dict[str, str]) -> DataRow:
    """`corrections` gets, for each annotator who marked a text twice, a row that replaces an earlier one."""
    marked = [row for row in group if row["votes"]]
    first = marked[0] if marked else group[0]
    words = list(map(comparable, first.get("words") or ())) if marked else []
    ballots: dict[str, dict[object, _Ballot]] = {}
    for row in marked:
        if row["words"] != first["words"] and list(map(comparable, row["words"])) != words:
            raise InputError(f"{row['row']}: {first['row']} has the same text in other words. Use one `words` list.")
        for setting, masks in row["votes"].items():
            cast = ballots.setdefault(setting, {})
            for name, mask in zip(row["voters"][setting], masks, strict=True):
                key, ballot = name or len(cast), _Ballot(row, name, mask)
                if name and key in cast:
                    earlier, ballot = sorted([cast[key], ballot], key=lambda ballot: _recency(ballot.row))
                    corrections |= {name: ballot.row["row"]} if earlier.mask != ballot.mask else {}
                cast[key] = ballot
    votes = {setting: [ballot.mask for ballot in cast.values()] for setting, cast in ballots.items()}
    voters = {setting: [ballot.annotator for ballot in cast.values()] for setting, cast in ballots.items()}
    majorities = {setting: majority_vote(setting_votes) for setting, setting_votes in votes.items()}
    extras = {key: row[key] for row in reversed(group) for key in ("foil", "gaze") if key in row}
    return first | extras | {"votes": votes, "voters": voters, "masks": majorities}


def _recency(row: DataRow) -> tuple[str, Sequence[str | int]]:
    """The annotation page stamps each save. Without a stamp, `x (1).jsonl` is later than `x.jsonl`."""
    return str(row.get("saved_at", "")), saving_order(Path(row["file"])) if "file" in row else ()


def _warn_of_earlier_copies(groups: Sequence[Rows]) -> None:
    """A text that only an earlier save holds may have been skipped since, or marked in another browser."""
    saves: defaultdict[tuple[str, str], dict[str, tuple[DataRow, set[int]]]] = defaultdict(dict)
    for number, group in enumerate(groups):
        for row in (row for row in group if "file" in row and "annotator" in row):
            files = saves[folded(str(row["annotator"])), original_name(Path(row["file"]))]
            files.setdefault(row["file"], (row, set()))[1].add(number)
    for files in saves.values():
        *earlier, (last_row, last_texts) = sorted(files.values(), key=lambda save: _recency(save[0]))
        for row, texts in earlier:
            if lacking := texts - last_texts:
                warnings.warn(
                    f"{row['file']} has {len(lacking)} texts that the later {last_row['file']} lacks, and they count. "
                    f"If {row['annotator']} has skipped them since, remove the earlier file.",
                    stacklevel=3,
                )
