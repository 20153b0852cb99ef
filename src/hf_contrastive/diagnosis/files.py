"""The files of a diagnosis that the user edits and passes to `train`."""

import io
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hf_contrastive.data.corrections import COLUMNS, row_id
from hf_contrastive.data.label_sets import Answer, as_cell
from hf_contrastive.data.lexicons import COMMENT, read_ignored
from hf_contrastive.diagnosis.data import TEST, TRAIN, DiagnosisData, Splits
from hf_contrastive.diagnosis.duplicates import CONFLICT
from hf_contrastive.diagnosis.label_issues import Suggestions
from hf_contrastive.diagnosis.records import CueRecord, DiagnosisResults
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.display.layout import shortened
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.spreadsheet import write_csv
from hf_contrastive.evaluation.folder import ResultsFolder
from hf_contrastive.evaluation.records import matching
from hf_contrastive.json_types import JsonValue
from hf_contrastive.text.gender import GENDER
from hf_contrastive.text.swapping import Swap

CUES, LABELS, TRAINING_ROWS, SWAPPED_WORDS = "cues.txt", "labels.csv", "training-rows.csv", "swapped-words.txt"
LONGEST_CELL = 30_000  # characters; Excel breaks a row at 32,767

Line = tuple[str, int, dict[str, JsonValue]]  # a row's split and index, and its further cells


def write_files(
    folder: ResultsFolder,
    results: DiagnosisResults,
    data: DiagnosisData,
    splits: Splits,
    suggestions: Suggestions,
    swaps: Sequence[Swap],
) -> dict[str, str]:
    """Returns the name that each file got. One without content is not written."""
    if not folder.files.has_record and (earlier := folder.earlier_results()):
        # Release 2 kept no record of its files, but its results say what it wrote as cues.
        for name in (CUES, _beside(CUES)):
            folder.files.recognise(name, cue_list(earlier["cues"]))
    swaying = {record["swap"] for record in results["swap_examples"]}
    words = [word for swap in swaps if swap.name in swaying for word in swap.words]
    words += read_ignored(GENDER) if GENDER in swaying else []
    contents = {
        CUES: cue_list(results["cues"]),
        LABELS: _sheet(_doubtful_rows(results, splits, suggestions), data),
        TRAINING_ROWS: _sheet(_rows_behind_errors(results), data),
        SWAPPED_WORDS: "".join(f"{word}\n" for word in dict.fromkeys(words)),
    }
    return {name: _write(folder, name, content, data.correction_files) for name, content in contents.items()}


def cue_list(cues: Sequence[CueRecord]) -> str:
    shortcuts = dict.fromkeys(cue["word"] for cue in cues if cue["verdict"] == SHORTCUT)
    others = dict.fromkeys(cue["word"] for cue in cues if cue["word"] not in shortcuts)
    lines = [
        f"{COMMENT}Words for hf-contrastive train --ignore-words. First come any that proved to be shortcuts.",
        *(word.replace(COMMENT, COMMENT.strip()) for word in shortcuts),
        f'{COMMENT}The others may be fair evidence. To have one ignored, delete the "{COMMENT}" before it.',
        *(COMMENT + word for word in others),
    ]
    return "\n".join(lines) + "\n"


def _doubtful_rows(results: DiagnosisResults, splits: Splits, suggestions: Suggestions) -> Iterator[Line]:
    for (split, index), (label, score) in suggestions.items():
        suggested = _in_names(label, splits.training_names if split == TRAIN else {})
        yield split, index, {"suggested": as_cell(suggested), "score": round(score, 3), "reason": "label in doubt"}
    for record in matching(results["duplicates"], kind=CONFLICT):
        reason = f"the same text is labelled {record['other_label']} in {record['other_row']}"
        yield record["split"], record["index"], {"reason": reason}


def _rows_behind_errors(results: DiagnosisResults) -> Iterator[Line]:
    """Those behind the most errors first. No label is suggested, as most of these rows are right."""
    errors: defaultdict[int, set[int]] = defaultdict(set)
    words: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for record in results["training_rows"]:
        errors[record["train_index"]].add(record["index"])
        words[record["train_index"]].update(record["words"].split())
    for index, texts in sorted(errors.items(), key=lambda item: (-len(item[1]), item[0])):
        shared = ", ".join(word for word, _ in words[index].most_common(3))
        yield TRAIN, index, {"reason": f"like {counted(len(texts), 'error')}, in: {shared}"}


def _sheet(lines: Iterator[Line], data: DiagnosisData) -> str:
    """Rows as their files have them, so that `train` knows them again. Copies of a row share a line."""
    rows = {TEST: data.rows, TRAIN: data.train.rows if data.train else []}
    records: dict[str, dict[str, JsonValue]] = {}
    for split, index, cells in lines:
        row = rows[split][index]
        texts = {key: shortened(row[key], LONGEST_CELL) for key in ("text", "text_pair") if row.get(key) is not None}
        key = row.get("row_id") or row_id(row)
        place = {"split": split, "row": row["row"], "row_id": key}
        records.setdefault(key, {**texts, "label": as_cell(row["label"]), **cells, **place})
    if not records:
        return ""
    has_pairs = any("text_pair" in record for record in records.values())
    write_csv(file := io.StringIO(), [x for x in COLUMNS if has_pairs or x != "text_pair"], records.values())
    return file.getvalue()


def _in_names(answer: Answer, names: Mapping[str, str]) -> Answer:
    return names.get(answer, answer) if isinstance(answer, str) else tuple(names.get(x, x) for x in answer)


def _write(folder: ResultsFolder, name: str, content: str, in_use: Sequence[Path]) -> str:
    """A file that the user edited or passed keeps its name, as their commands use it. New content goes beside it."""
    files, path = folder.files, folder.path / name
    is_free = files.may_replace(name) and path.resolve() not in in_use
    if not content:
        if is_free:
            path.unlink(missing_ok=True)
    elif is_free or (path.is_file() and path.read_bytes() == content.encode()):
        files.write(name, content)
    elif not files.was_last_written(name, content):
        files.write(new := files.free_name(_beside(name), in_use), content)
        warnings.warn(f"{path} was edited, so it is kept. This run's list is {files.folder / new}.", stacklevel=2)
        return new
    return name


def _beside(name: str) -> str:
    return name.replace(".", "-new.")
