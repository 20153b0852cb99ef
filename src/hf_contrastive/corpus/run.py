"""`hf_contrastive.explain_corpus`."""

import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from hf_contrastive.corpus import journal, sharing
from hf_contrastive.corpus.corrections import corrections
from hf_contrastive.corpus.explanations import ExplanationWriter
from hf_contrastive.corpus.resuming import CorpusRun, Work, workspace_for
from hf_contrastive.corpus.writing import RunRecord
from hf_contrastive.data.roles import gold_column, warn_of_missing_documents, warn_of_unread_columns
from hf_contrastive.data.sources import DataSource
from hf_contrastive.data.table import DataRow, Fields, Reading, TableRow, column_key
from hf_contrastive.display.html import check_page_size
from hf_contrastive.display.layout import plain
from hf_contrastive.errors import InputError, MisleadingWarning, TruncationWarning
from hf_contrastive.explainer import Explainer
from hf_contrastive.explainer.requests import explaining_requests
from hf_contrastive.explainer.streams import characters_in, windows
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.options import Options, checked_options, split_options
from hf_contrastive.runtime.distributed import on_main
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
) -> RunRecord:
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
    how, output = Reading(**reading), Path(output)
    run = CorpusRun(
        input, workspace_for(input, output, overwrite), reading, progress, cpu=loading.get("device") == "cpu"
    )
    table, accelerator = run.table, run.accelerator
    fields = Fields(table, how, keys=["question", "documents"])  # for what can be refused before a model is loaded
    gold = gold_column(table, how.label_column) if output.suffix.lower() == ".html" else None
    if output.suffix.lower() == ".html":
        _check_page(fields)
    run.count_rows()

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

    def explain_rest(work: Work) -> list[int]:
        if work.by_earlier_release and (corrected := corrections(head, work.options, fields.columns)):
            warnings.warn(
                f"The work in {run.workspace.folder} was begun by an earlier release, which {'; it '.join(corrected)}. "
                "Its rows are kept. If that concerns them, explain the input again into another output.",
                stacklevel=4,
            )
        work.announce(partial(_input, fields), explaining_requests)
        return _explain_rest(explain, fields, work, accelerator)

    writer = ExplanationWriter(output, table)
    meta = run.run(explain, resolved, fields.columns, explain_rest, writer, head.label_names(resolved))
    if meta["truncated"] and accelerator.is_main_process:
        message = f"The length limit truncated {meta['truncated']} of the texts; their unseen words score None."
        warnings.warn(message, TruncationWarning, stacklevel=2)
    for caution in meta.get("cautions", ()) if accelerator.is_main_process else ():
        message = f"{caution['message']} This kind of caution holds for {caution['rows']:,} of the rows."
        warnings.warn(message, MisleadingWarning, stacklevel=2)
    return meta


def _explain_rest(explain: Explainer, fields: Fields, work: Work, accelerator: Accelerator) -> list[int]:
    """Every process reads every row, and comes to the same shares. Returns the tokens that each was dealt."""
    options, bar = work.options, work.bar
    rest = ((index, _input(fields, row)) for index, row in work.rows())
    loads = [0] * accelerator.num_processes

    def save(weight: float, outcomes: Sequence[tuple[int, journal.Outcome]]) -> None:
        journal.append(work.journal, outcomes)
        bar.update(int(len(outcomes) * weight))

    # The size follows the free memory, which differs between devices.
    size = on_main(accelerator, lambda: explain.window(options))
    for window in windows(rest, size, characters_in, accelerator.num_processes):
        end = bar.n + len(window)
        if accelerator.num_processes == 1:  # with nothing to deal, the texts need not be tokenised twice
            loads[0] += sharing.explain_share(explain, options, window, partial(save, 1))
        else:
            owners = sharing.deal(explain.count_tokens([_text(input_) for _, input_ in window], options), loads)
            own = [item for item, owner in zip(window, owners, strict=True) if owner == accelerator.process_index]
            sharing.explain_share(explain, options, own, partial(save, len(window) / max(len(own), 1)))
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
