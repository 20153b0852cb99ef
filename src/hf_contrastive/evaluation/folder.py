"""The output folder of an evaluation, in which nothing of the user's is replaced."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hf_contrastive.storage import WrittenFiles, check_output_folder, read_cached_json

REPORT, RESULTS = "report.html", "results.json"
_DIGEST = "[0-9a-f]" * 16


@dataclass(frozen=True)
class FolderLayout:
    """What one command keeps in its output folder, beside `REPORT` and `RESULTS`."""

    description: str  # for errors, such as "a study"
    cache: str  # the name of the folder of cached work
    other_outputs: tuple[str, ...]  # files and folders
    results_key: str  # one that only this command's results have


class ResultsFolder:
    """Making one refuses a folder that has files under the command's names, unless the command has run in it."""

    def __init__(self, path: Path, layout: FolderLayout) -> None:
        self.path = path
        self.cache = path / layout.cache
        self._layout = layout
        names = (REPORT, RESULTS, *layout.other_outputs)
        check_output_folder(path, layout.description, names, layout.cache, self._is_ours())

    @cached_property
    def files(self) -> WrittenFiles:
        """The record of what was written here, as it stands when writing begins."""
        return WrittenFiles(self.path)

    def earlier_results(self) -> dict[str, Any] | None:
        """Those that the same command left here, in any release."""
        results = read_cached_json(self.path / RESULTS)
        is_ours = isinstance(results, dict) and results.keys() >= {"hf_contrastive_version", self._layout.results_key}
        return results if is_ours else None

    def write(self, results: Mapping[str, Any], report: str, others: Mapping[str, str | None] | None = None) -> None:
        """`None` in `others` removes what an earlier run wrote. A file that may have been edited is put aside first."""
        contents = {**(others or {}), REPORT: report, RESULTS: json.dumps(results, indent=2) + "\n"}
        for name, content in contents.items():
            path = self.path / name
            path.parent.mkdir(exist_ok=True)
            if content or path.exists():
                self.files.write(name, content or "")
            if not content:
                path.unlink(missing_ok=True)

    def _is_ours(self) -> bool:
        has_cache = any(self.cache.glob(f"{_DIGEST}/**/{_DIGEST}.parquet*"))
        has_written = any(name.startswith(self._layout.other_outputs) for name in WrittenFiles(self.path).digests)
        return has_cache or has_written or self.earlier_results() is not None
