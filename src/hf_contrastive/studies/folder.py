"""The output folder of a study, in which nothing of the user's is replaced."""

from collections.abc import Mapping
from pathlib import Path

from hf_contrastive.storage import WrittenFiles, check_output_folder, read_cached_json

STORE = "explanations"
REPORT, RESULTS = "report.html", "results.json"


def check_folder(folder: Path) -> None:
    """Refuse one that has files under our names, unless a study has run in it."""
    digest = "[0-9a-f]" * 16
    is_ours = any((folder / STORE).glob(f"{digest}/*/{digest}.parquet*")) or _has_our_results(folder)
    check_output_folder(folder, "a study", (RESULTS, REPORT, "figures", "tables"), STORE, is_ours)


def write_files(folder: Path, contents: Mapping[str, str | None]) -> None:
    """`None` removes a file that an earlier run wrote. One that may have been edited is put aside first."""
    files = WrittenFiles(folder)
    for name, content in contents.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        if content or path.exists():
            files.write(name, content or "")
        if not content:
            path.unlink(missing_ok=True)


def _has_our_results(folder: Path) -> bool:
    results = read_cached_json(folder / RESULTS)
    return isinstance(results, dict) and results.keys() >= {"hf_contrastive_version", "differences"}
