"""The base of our `datasets` builders."""

import abc
import inspect
import sys
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import datasets
from datasets.features.features import FeatureType

from hf_contrastive.data.labels import Rows
from hf_contrastive.data.table import DataRow
from hf_contrastive.errors import InputError
from hf_contrastive.hub.citation import PAPER
from hf_contrastive.hub.files import DatasetFiles, fingerprint, local_folder
from hf_contrastive.names import VERSION
from hf_contrastive.private_api.datasets import downloads_folder

__all__ = ["MASK", "MASKS", "TEXT", "WORDS", "Rows", "SmallDataset", "not_empty"]

TEXT = datasets.Value("string")
WORDS = datasets.List(TEXT)
MASK = datasets.List(datasets.Value("int64"))
MASKS = datasets.List(MASK)


class SmallDataset(datasets.GeneratorBasedBuilder):
    """A dataset that is read whole before its first row is given, as `datasets` would hide a later error's message."""

    LICENCE: ClassVar[str]
    PATTERNS: ClassVar[tuple[str, ...]]  # the local files that it may read

    @abc.abstractmethod
    def columns(self) -> dict[str, FeatureType]:
        """The features of this config."""

    @abc.abstractmethod
    def read(self, files: DatasetFiles) -> dict[str, Rows]:
        """The rows of each split."""

    def __init__(self, **arguments: Any) -> None:
        name = self.__module__.rpartition(".")[2]
        if arguments.get("data_files") is not None:
            raise InputError(f"{name} takes no data_files. Pass data_dir, a folder with the upstream files.")
        data_dir = arguments.get("data_dir") and str(arguments["data_dir"])
        # The cache's key. Without the files in it, an edited file would give stale rows.
        local = fingerprint(local_folder(name, data_dir), self.PATTERNS)
        key = datasets.fingerprint.Hasher.hash([VERSION, inspect.getsource(sys.modules[self.__module__]), local])
        super().__init__(**{**arguments, "data_dir": data_dir, "hash": key})

    def _info(self) -> datasets.DatasetInfo:
        features = datasets.Features(self.columns())
        return datasets.DatasetInfo(type(self).__doc__, PAPER, license=self.LICENCE, features=features)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        settings = dl_manager.download_config
        downloads = settings.cache_dir or downloads_folder(self)
        splits = self.read(DatasetFiles(self.name, self.config.data_dir, downloads, settings.force_download))
        # A tuple, as a list would be taken for shards.
        return [datasets.SplitGenerator(name, {"rows": tuple(rows)}) for name, rows in splits.items()]

    def _generate_examples(self, rows: Sequence[DataRow]) -> Iterator[tuple[int, DataRow]]:
        yield from enumerate(rows)


def not_empty(rows: Rows) -> Rows:
    if not rows:
        raise ValueError("it has no usable rows")
    return rows
