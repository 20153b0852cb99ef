"""A job over the rows of a table that can be killed and resumed, in one process or several."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from hf_contrastive import monitoring
from hf_contrastive.corpus.workspace import Workspace
from hf_contrastive.corpus.writing import RunRecord, Writer
from hf_contrastive.data.sources import DataSource, name_of, open_table
from hf_contrastive.data.table import DataRow, Reading, Table, TableRow, checksum
from hf_contrastive.errors import InputError, ServerError
from hf_contrastive.explainer import Explainer
from hf_contrastive.explainer.requests import SAMPLE, Cost, announce_requests
from hf_contrastive.json_types import JsonValue
from hf_contrastive.loading import pipeline_identity
from hf_contrastive.methods.registry import method_identity
from hf_contrastive.names import VERSION
from hf_contrastive.options import DefaultDate, Options
from hf_contrastive.results.stored import FORMAT_VERSION, meta_path
from hf_contrastive.runtime.distributed import get_accelerator, on_main
from hf_contrastive.storage import read_json
from hf_contrastive.text.examples import Input


@dataclass(frozen=True)
class Work:
    """What is left to do, as one process sees it."""

    explain: Explainer
    options: Options  # with the date that the first attempt fixed
    table: Table
    done: NDArray[np.bool_]  # by row
    journal: Path  # this process's
    bar: tqdm
    by_earlier_release: bool

    def rows(self) -> Iterator[tuple[int, TableRow]]:
        numbered = zip(range(len(self.done)), self.table.rows(), strict=False)
        return ((index, row) for index, row in numbered if not self.done[index])

    def announce(self, read: Callable[[TableRow], Input | str], cost: Cost) -> None:
        """Say how many requests it takes. `read` gives a row's input, or the reason that it has none."""
        if self.explain.backend.is_remote and not self.bar.disable:
            inputs = [input_ for _, row in islice(self.rows(), SAMPLE) if not isinstance(input_ := read(row), str)]
            with self.bar.external_write_mode():
                announce_requests(self.explain, inputs, int(np.sum(~self.done)), self.options, cost)


class CorpusRun:
    """Making one opens the table and loads no model. `reading` has the fields of `Reading` that were passed."""

    def __init__(self, source: DataSource, workspace: Workspace, reading: DataRow, progress: bool, cpu: bool) -> None:
        self.workspace, self.accelerator = workspace, get_accelerator(cpu=cpu)
        self.table = open_table(source, Reading(**reading))
        self._name, self._reading, self._progress = name_of(source), reading, progress

    def count_rows(self) -> None:
        """This reads the whole table."""
        self._rows, self._content = checksum(self.table)
        if not self._rows:
            raise InputError(f"{self.table.name} has no rows to explain. Check that it is the right one.")

    def run(
        self,
        explain: Explainer,
        options: Options,
        columns: Mapping[str, JsonValue],
        work: Callable[[Work], list[int] | None],
        writer: Writer,
        labels: list[str] | None = None,
    ) -> RunRecord:
        """`work` saves an outcome for each row, and returns the tokens that each process was dealt, if it counts them.

        Returns what `.meta.json` then holds.
        """
        workspace, accelerator, rows = self.workspace, self.accelerator, self._rows
        run = self._identity(explain, options, columns)
        try:
            with _saying_what_is_kept(workspace.folder):
                attempt = on_main(accelerator, lambda: workspace.open(run, rows))
                beginning = on_main(accelerator, partial(workspace.beginning, run, options.chat_date))
                if isinstance(options.chat_date, DefaultDate):
                    options = replace(options, chat_date=beginning["chat_date"])
                done, path = workspace.join(run, rows, attempt, accelerator.process_index)
                reused, shown = int(done.sum()), self._progress and accelerator.is_main_process
                start = time.monotonic()
                monitoring.report(total=rows, done=reused)
                bar = tqdm(total=rows, initial=reused, unit=" rows", smoothing=0.05, disable=not shown)
                with bar, explain.backend.call_scope():
                    tokens = work(Work(explain, options, self.table, done, path, bar, beginning["by_earlier_release"]))
                about = {
                    "hf_contrastive_version": VERSION,
                    "model": explain.backend.name or "",
                    "revision": explain.revision,
                    "model_checksum": run["model"],
                    "labels": labels,
                    "dtype": None if explain.backend.is_remote else str(explain.backend.dtype).removeprefix("torch."),
                    "options": asdict(options),
                    "input": {"name": self._name, "rows": rows, "checksum": self._content, **self._reading},
                    "reused": reused,
                    "seconds": round(time.monotonic() - start, 3),
                    "processes": accelerator.num_processes,
                    "tokens_per_process": tokens,
                }
                on_main(accelerator, lambda: workspace.finish(run, rows, self.table, about, writer))
        finally:
            workspace.release()
        return read_json(meta_path(workspace.output))

    def _identity(self, explain: Explainer, options: Options, columns: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        run: dict[str, JsonValue] = {
            "format_version": FORMAT_VERSION,
            "input": self._content,
            "columns": columns,
            "options": {name: value for name, value in options.recorded().items() if name != "batch_size"},
        }
        run |= pipeline_identity(explain)
        if code := method_identity(options.method):
            run["method's code"] = code
        return run


def workspace_for(source: DataSource, output: Path, overwrite: bool, *beside: Path) -> Workspace:
    if isinstance(source, (str, os.PathLike)) and Path(source).resolve() == output.resolve():
        raise InputError(f"{output} is the input, and would be lost. Choose another output.")
    return Workspace(output, overwrite, beside)


@contextmanager
def _saying_what_is_kept(folder: Path) -> Iterator[None]:
    try:
        yield
    except ServerError as error:
        raise ServerError(f"{error} Finished rows are kept in {folder}: run the same command to resume.") from None
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OSError(
            error.errno,
            f"Could not write beside {folder.with_suffix('')}: {reason}. The work saved in {folder} is good. Make "
            "room, or allow writing there, and run the same command to resume.",
        ) from error
