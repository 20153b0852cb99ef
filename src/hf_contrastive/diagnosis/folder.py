"""The output folder of a diagnosis, in which nothing of the user's is replaced."""

import json
from pathlib import Path
from typing import Any

from hf_contrastive.diagnosis.cue_file import CUES, cue_list, write_cues
from hf_contrastive.storage import WrittenFiles, check_output_folder, read_cached_json

STORE = "answers"
REPORT, RESULTS = "report.html", "results.json"


def check_folder(folder: Path) -> None:
    """Refuse one that has files under our names, unless a diagnosis has run in it."""
    has_answers = any((folder / STORE).glob("[0-9a-f]" * 16 + "/" + "[0-9a-f]" * 16 + ".parquet*"))
    is_ours = has_answers or WrittenFiles(folder).has_record or _earlier_results(folder) is not None
    check_output_folder(folder, "a diagnosis", (REPORT, RESULTS, CUES), STORE, is_ours)


def write_results(folder: Path, results: dict[str, Any], report: str) -> None:
    files = WrittenFiles(folder)
    if not files.has_record and (earlier := _earlier_results(folder)):
        # Release 2 kept no record, but its results say what it wrote as cues.
        for name in (CUES, "cues-new.txt"):
            files.recognise(name, cue_list(earlier["cues"]))
    write_cues(files, results["cues"])
    files.write(REPORT, report)
    files.write(RESULTS, json.dumps(results, indent=2) + "\n")


def _earlier_results(folder: Path) -> dict[str, Any] | None:
    results = read_cached_json(folder / RESULTS)
    is_ours = isinstance(results, dict) and results.keys() >= {"hf_contrastive_version", "cues", "findings"}
    return results if is_ours else None
