"""Finding and reading cached explanations, which lie in the Parquet files of corpus runs and need no model."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from hf_contrastive.data.files import is_whole_parquet
from hf_contrastive.evaluation.requests import request_key
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.results.stored import COLUMNS, ROW_GROUP, meta_path, unpacked
from hf_contrastive.storage import read_cached_json


class CacheEntry(NamedTuple):
    path: Path
    row: int  # its value in the file's `row` column


@dataclass(frozen=True)
class CachedExplanations:
    """The explanations for a list of requests, each known by its request's index. They stay on disk until read."""

    entries: Mapping[int, CacheEntry]
    failures: Mapping[int, str]  # why a request has no explanation
    label_names: Mapping[str, str] = field(default_factory=dict)  # to show, in place of the model's

    def with_label_names(self, names: Mapping[str, str]) -> "CachedExplanations":
        return replace(self, label_names=names)

    def read(
        self, keys: Sequence[str] | None = None, only: Collection[int] | None = None
    ) -> Iterator[tuple[int, Explanation]]:
        """Each explanation with its index. With `keys` it holds only those, which is much quicker."""
        by_file: defaultdict[Path, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, entry in self.entries.items():
            if only is None or index in only:
                by_file[entry.path][entry.row].append(index)
        files = (self._read_file(path, indices, keys or list(COLUMNS)) for path, indices in by_file.items())
        return heapq.merge(*files, key=itemgetter(0))  # so that the order does not depend on earlier runs

    def _read_file(
        self, path: Path, indices_by_row: Mapping[int, Sequence[int]], keys: Sequence[str]
    ) -> Iterator[tuple[int, Explanation]]:
        with pq.ParquetFile(path) as file:
            columns = [name for name in file.schema_arrow.names if name == "row" or name in keys]
            for batch in file.iter_batches(ROW_GROUP, columns=columns):
                is_wanted = [row in indices_by_row for row in batch["row"].to_pylist()]
                for values in map(unpacked, batch.filter(is_wanted).to_pylist()):
                    for key in values.keys() & {"prediction", "target", "foil"}:
                        values[key] = self.label_names.get(values[key], values[key])
                    nearest = (values.get("edit_search") or {}).get("nearest")
                    for edit in filter(None, [*(values.get("counterfactuals") or ()), nearest]):
                        edit["prediction"] = self.label_names.get(edit["prediction"], edit["prediction"])
                    for index in indices_by_row[values.pop("row")]:
                        yield index, Explanation(values)


def find_entries(folders: Iterable[Path], keys: Collection[str]) -> dict[str, CacheEntry]:
    """Where the explanations for these `request_key`s lie, for those that are cached."""
    exact: dict[str, CacheEntry] = {}
    implied: dict[str, CacheEntry] = {}
    for path in (path for folder in folders for path in _whole_files(folder)):
        for entry, key, implied_keys in _index(path):
            if key in keys:
                exact[key] = entry
            for implied_key in implied_keys:
                if implied_key in keys:
                    implied.setdefault(implied_key, entry)
    return implied | exact


def seconds_per_text(folder: Path) -> float | None:
    """As measured when the folder's explanations were made, times the number of processes."""
    metas = [meta for path in _whole_files(folder) if (meta := read_cached_json(meta_path(path)))]
    rows = sum(meta["rows"] - meta["reused"] for meta in metas)
    return sum(meta["seconds"] * meta["processes"] for meta in metas) / rows if rows else None


def _whole_files(folder: Path) -> list[Path]:
    """A file that was cut off is passed over, so what it held is explained again."""
    return sorted(filter(is_whole_parquet, folder.glob("*.parquet")))


def _index(path: Path) -> Iterator[tuple[CacheEntry, str, list[str]]]:
    """Each explanation with its request's key, and those of requests that name the contrast that the model chose."""
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(ROW_GROUP, columns=["row", "source", "target", "foil"]):
            for values in batch.to_pylist():
                request = values["source"]
                with_target = request | {"target": values["target"]}
                with_both = with_target | {"foil": values["foil"]}
                key = request.get("key") or request_key(request)  # release 2's diagnoses stored no key
                yield CacheEntry(path, values["row"]), key, [request_key(with_target), request_key(with_both)]
