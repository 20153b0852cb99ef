"""`hf_contrastive.explain_corpus`."""

import os
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator
from numpy.typing import NDArray
from tqdm.auto import tqdm

from hf_contrastive import monitoring
from hf_contrastive.corpus import journal, sharing
from hf_contrastive.corpus.corrections import corrections
from hf_contrastive.corpus.workspace import Workspace
from hf_contrastive.data.roles import gold_column, warn_of_missing_documents, warn_of_unread_columns
from hf_contrastive.data.sources import DataSource, name_of, open_table
from hf_contrastive.data.table import DataRow, Fields, Reading, TableRow, checksum, column_key
from hf_contrastive.display.html import check_page_size
from hf_contrastive.display.layout import plain
from hf_contrastive.errors import InputError, MisleadingWarning, TruncationWarning
from hf_contrastive.explainer import Explainer
from hf_contrastive.explainer.streams import characters_in, windows
from hf_contrastive.json_types import JsonValue
from hf_contrastive.loading import Loading, as_pipeline, pipeline_identity
from hf_contrastive.methods.registry import method_identity
from hf_contrastive.names import VERSION
from hf_contrastive.options import DefaultDate, Options, checked_options, split_options
from hf_contrastive.results.stored import FORMAT_VERSION, meta_path
from hf_contrastive.runtime.distributed import get_accelerator, on_main
from hf_contrastive.storage import read_json
from hf_contrastive.text.examples import MAX_CHARACTERS, Input
from hf_contrastive.text.words import split_words


class InnerRows(list[DataRow]):
    """Rows that another of our commands made, so their columns mean nothing to the user."""


def explain_corpus(
    input: DataSource,
    output: str | os.PathLike[str],
    model: str | os.PathLike[str] | Explainer | None = None,
    *,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Explain every row of a table into a file.

    The same call resumes an interrupted run. Under `accelerate launch` or torchrun, every process makes it.

    Args:
        input: A file, a dataset's name, a saved dataset, or a dataset, DataFrame or list in memory.
        output: A .jsonl, .parquet or .html file.
        model: A Hub name, a folder, or a pipeline or other `Explainer`. By default, a sentiment classifier.
        overwrite: Replace an `output` that exists.
        progress: Show a progress bar, and which columns are read.
        **options: The pipeline's, and the fields of `corpus.table.Reading` and `loading.Loading`.

    Returns:
        What `<output>.meta.json` then holds: the model, the options, and any rows that `failed` with their reasons.
        With `check=True`, its `check` has the `share` of explanations that the model confirmed.

    Example:
        >>> meta = hf_contrastive.explain_corpus("reviews.csv", "reviews.parquet", progress=False)
        >>> meta["input"]["rows"], meta["failed"]
        (12, [])
    """
    reading, loading, call_options = split_options(options, Reading, Loading, Options)
    checked_options(call_options)
    how, output, accelerator = Reading(**reading), Path(output), get_accelerator(cpu=loading.get("device") == "cpu")
    if isinstance(input, (str, os.PathLike)) and Path(input).resolve() == output.resolve():
        raise InputError(f"{output} is the input, and would be lost. Choose another output.")
    workspace = Workspace(output, overwrite)
    table = open_table(input, how)
    fields = Fields(table, how, keys=["question", "documents"])  # for what can be refused before a model is loaded
    gold = gold_column(table, how.label_column) if output.suffix.lower() == ".html" else None
    if output.suffix.lower() == ".html":
        _check_page(fields)
    rows, content = checksum(table)
    if not rows:
        raise InputError(f"{table.name} has no rows to explain. Check that it is the right one.")

    explain = as_pipeline(model, Loading(**loading))
    resolved = explain.options(**call_options)
    head = explain.head({column_key(column): "" for column in table.columns}, resolved)
    fields = Fields(table, how, keys=head.keys)
    # A mistake in an option is one error, and not one for every row.
    is_pair = bool(fields.columns["text_pair"])
    explain.preprocess(*head.sample(replace(resolved, tools=None, chat_template_kwargs=None), is_pair))
    if output.suffix.lower() == ".html" and (resolved.all_foils or head.keys):
        _check_page(fields, copies=max(len(head.label_names(resolved) or ()) - 1, 1) if resolved.all_foils else 1)
    if accelerator.is_main_process and not isinstance(input, InnerRows):
        warn_of_unread_columns(fields)
        warn_of_missing_documents(fields)
        if how.label_column and output.suffix.lower() != ".html":
            warnings.warn("label_column= only names the gold labels of an .html page. Leave it out.", stacklevel=2)
        if progress:
            print(plain(fields.describe(label=gold)), file=sys.stderr)
    deciding = {name: value for name, value in resolved.recorded().items() if name != "batch_size"}
    run: dict[str, JsonValue] = {
        "format_version": FORMAT_VERSION,
        "input": content,
        "columns": fields.columns,
        "options": deciding,
    }
    run |= pipeline_identity(explain)
    if code := method_identity(resolved.method):
        run["method's code"] = code
    try:
        with _writing_errors(workspace.folder):
            attempt = on_main(accelerator, lambda: workspace.open(run, rows))
            beginning = on_main(accelerator, partial(workspace.beginning, run, resolved.chat_date))
            if isinstance(resolved.chat_date, DefaultDate):
                resolved = replace(resolved, chat_date=beginning["chat_date"])
            if beginning["by_earlier_release"] and (corrected := corrections(head, resolved, fields.columns)):
                warnings.warn(
                    f"The work in {workspace.folder} was begun by an earlier release, which {'; it '.join(corrected)}. "
                    "Its rows are kept. If that concerns them, explain the input again into another output.",
                    stacklevel=2,
                )
            done, path = workspace.join(run, rows, attempt, accelerator.process_index)
            reused, shown = int(done.sum()), progress and accelerator.is_main_process
            start = time.monotonic()
            monitoring.report(total=rows, done=reused)
            bar = tqdm(total=rows, initial=reused, unit=" rows", smoothing=0.05, disable=not shown)
            with bar, explain.backend.call_scope():
                tokens = _explain_rest(explain, resolved, fields, done, path, accelerator, bar)
            about = {
                "hf_contrastive_version": VERSION,
                "model": explain.backend.name or "",
                "revision": explain.revision,
                "model_checksum": run["model"],
                "labels": head.label_names(resolved),
                "dtype": str(explain.backend.dtype).removeprefix("torch."),
                "options": asdict(resolved),
                "input": {"name": name_of(input), "rows": rows, "checksum": content, **reading},
                "reused": reused,
                "seconds": round(time.monotonic() - start, 3),
                "processes": accelerator.num_processes,
                "tokens_per_process": tokens,
            }
            on_main(accelerator, lambda: workspace.finish(run, rows, table, about))
    finally:
        workspace.release()
    meta = read_json(meta_path(output))
    if meta["truncated"] and accelerator.is_main_process:
        message = f"The length limit truncated {meta['truncated']} of the texts; their unseen words score None."
        warnings.warn(message, TruncationWarning, stacklevel=2)
    for caution in meta.get("cautions", ()) if accelerator.is_main_process else ():
        message = f"{caution['message']} This kind of caution holds for {caution['rows']:,} of the rows."
        warnings.warn(message, MisleadingWarning, stacklevel=2)
    return meta


def _explain_rest(
    explain: Explainer,
    options: Options,
    fields: Fields,
    done: NDArray[np.bool_],
    path: Path,
    accelerator: Accelerator,
    bar: tqdm,
) -> list[int]:
    """Every process reads every row, and comes to the same shares. Returns the tokens that each was dealt."""
    numbered = zip(range(len(done)), fields.table.rows(), strict=False)
    rest = ((index, _input(fields, row)) for index, row in numbered if not done[index])
    loads = [0] * accelerator.num_processes

    def save(weight: float, outcomes: Sequence[tuple[int, journal.Outcome]]) -> None:
        journal.append(path, outcomes)
        bar.update(int(len(outcomes) * weight))

    # The size follows the free memory, which differs between devices.
    size = on_main(accelerator, lambda: explain.window(options))
    for window in windows(rest, size, characters_in, accelerator.num_processes):
        end = bar.n + len(window)
        if accelerator.num_processes == 1:  # with nothing to deal, the texts need not be tokenised twice
            loads[0] += sharing.explain_share(explain, options, window, partial(save, 1))
        else:
            owners = sharing.deal(explain.count_tokens([_text(input_) for _, input_ in window], options), loads)
            share = [item for item, owner in zip(window, owners, strict=True) if owner == accelerator.process_index]
            sharing.explain_share(explain, options, share, partial(save, len(window) / max(len(share), 1)))
        accelerator.wait_for_everyone()
        bar.update(end - bar.n)
    return loads


def _input(fields: Fields, row: TableRow) -> Input | str:
    try:
        return fields(row)
    except InputError as error:
        return str(error)


def _text(input_: Input | str) -> str:
    """What a row gives the model to read, for judging its size."""
    if isinstance(input_, str):
        return ""
    texts = [input_["text"], input_.get("text_pair"), input_.get("context"), str(input_.get("messages") or "")]
    for listed in (input_.get("choices"), input_.get("documents")):
        texts += [x.get("text") if isinstance(x, dict) else x for x in listed] if isinstance(listed, list) else []
    return " ".join(text for text in texts if text and isinstance(text, str) and len(text) <= MAX_CHARACTERS)


def _check_page(fields: Fields, copies: int = 1) -> None:
    words = 0
    for number, row in enumerate(fields.table.rows(), 1):
        words += copies * len(split_words([_text(_input(fields, row))]))
        check_page_size(number, words)


@contextmanager
def _writing_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OSError(
            error.errno,
            f"Could not write beside {folder.with_suffix('')}: {reason}. The work saved in {folder} is good. Make "
            "room, or allow writing there, and run the same command to resume.",
        ) from error
