"""The folder beside an output that holds its unfinished work, and the steps that open and close it."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TypedDict

import filelock
import numpy as np
from numpy.typing import NDArray

from hf_contrastive.corpus.journal import DONE, FAILED, MISSING, Saved, has_work
from hf_contrastive.corpus.writing import SUFFIXES, OutputRecord, RunRecord, Writer
from hf_contrastive.data.table import Table, checksum
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.results.stored import FORMAT_VERSION, meta_path
from hf_contrastive.storage import differences, digest, read_json, replacing, write_json

RunIdentity = Mapping[str, JsonValue]  # all that decides a run's results


class Beginning(TypedDict):
    chat_date: str | None  # that a chat template printed
    by_earlier_release: bool


class Workspace:
    """Only the main process calls `open`, `finish` and `release`."""

    def __init__(self, output: Path, overwrite: bool, beside: Sequence[Path] = ()) -> None:
        """`beside` are further files that the run will write."""
        self.output, self.overwrite, self._beside = output, overwrite, beside
        self.folder = output.with_name(f"{output.name}.unfinished")
        self.lock = filelock.FileLock(self.folder / "lock", blocking=False)
        if output.suffix.lower() not in SUFFIXES or output.is_dir():
            raise InputError(f"The output {output} must be a file that ends in {', '.join(SUFFIXES)}.")
        self._check_output()

    def _check_output(self) -> None:
        ours = (self.folder / "finishing").exists()  # a kill came between the output and the end
        for path in (self.output, *self._beside):
            if path.exists() and not self.overwrite and not ours:
                raise InputError(f"{path} exists. Pass --overwrite (overwrite=True), or choose another name.")

    def _journals(self, run: RunIdentity) -> Path:
        # Named after the run, so that a process left over from another cannot add to it.
        return self.folder / digest([run])

    def open(self, run: RunIdentity, rows: int) -> str:
        """Take the folder, note which rows are done, and return a name for this attempt."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self.lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another run is writing {self.output}. Wait for it, or choose another name.") from None
        self._check_output()
        earlier = read_json(self.folder / "run.json")
        if earlier and (changed := differences(earlier, run)):
            old = self._journals(earlier)
            if not self.overwrite and has_work(old):
                raise InputError(
                    f"{self.folder} holds unfinished work, and these have changed since: {', '.join(changed)}. Go back "
                    "to resume it, choose another output, or pass --overwrite to discard it."
                )
            (self.folder / "finishing").unlink(missing_ok=True)
            shutil.rmtree(old, ignore_errors=True)
        for part in self.folder.glob(".*.part"):
            part.unlink()
        write_json(self.folder / "run.json", run)
        journals, attempt = self._journals(run), uuid.uuid4().hex
        journals.mkdir(exist_ok=True)
        with replacing(journals / f"{attempt}.done") as part:
            np.packbits(Saved(journals, rows).states == DONE).tofile(part)
        return attempt

    def beginning(self, run: RunIdentity, now: str | None) -> Beginning:
        """How this run began, which is noted by its first attempt."""
        journals = self._journals(run)
        note = journals / "beginning.json"
        if not note.is_file():
            if by_earlier_release := has_work(journals):  # which kept no note
                began = min(path.stat().st_mtime for path in journals.iterdir())
                now = datetime.fromtimestamp(began).isoformat(timespec="seconds")
            write_json(note, {"chat_date": now, "by_earlier_release": by_earlier_release})
        return read_json(note)

    def join(self, run: RunIdentity, rows: int, attempt: str, rank: int) -> tuple[NDArray[np.bool_], Path]:
        """Which rows are done, and this process's journal."""
        note = self._journals(run) / f"{attempt}.done"
        if not note.is_file():
            raise InputError(
                f"Process {rank} does not see the main process's work in {self.folder}. Every machine needs that "
                "folder shared, and the same input, model and options."
            )
        done = np.unpackbits(np.fromfile(note, dtype=np.uint8), count=rows).astype(bool)
        return done, note.with_name(f"{attempt}-{rank}.journal")

    def finish(self, run: RunIdentity, rows: int, table: Table, about: RunRecord, writer: Writer) -> None:
        """Write the output in input order, then its record, and only then remove the work."""
        saved = Saved(self._journals(run), rows)
        if missing := int(np.sum(saved.states == MISSING)):
            raise InputError(f"{missing} rows are missing from {self.folder}. Run the same command again.")
        failed = [{"row": index + 1, "reason": reason} for index, reason in saved.lines(FAILED)]
        meta = {"format_version": FORMAT_VERSION, **about, "rows": rows - len(failed), "truncated": 0, "failed": failed}
        record = OutputRecord(
            format_version=FORMAT_VERSION,
            model=about["model"],
            revision=about["revision"],
            model_checksum=about["model_checksum"],
            options=about["options"],
            labels=about["labels"],
            label_column=about["input"].get("label_column"),
        )
        with replacing(self.output, scratch=self.folder) as part:
            writer.write(part, saved, record)
            if checksum(table) != (rows, run["input"]):
                shutil.rmtree(self._journals(run))  # there is no telling which rows were read after the change
                raise InputError(f"{table.name} changed while it was being explained. Run the command again.")
            (self.folder / "finishing").touch()
            meta |= writer.conclude(saved, record, self.folder)
            meta_path(self.output).unlink(missing_ok=True)
        write_json(meta_path(self.output), meta, scratch=self.folder)
        (self.folder / "finishing").unlink()
        shutil.rmtree(self.folder, ignore_errors=True)

    def release(self) -> None:
        self.lock.release()
