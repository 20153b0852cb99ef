"""`hf_contrastive.cite_corpus`."""

import os
import sys
import warnings
from pathlib import Path
from typing import Any

from hf_contrastive import monitoring
from hf_contrastive.corpus import journal
from hf_contrastive.corpus.resuming import CorpusRun, Work, workspace_for
from hf_contrastive.corpus.writing import RunRecord
from hf_contrastive.data.sources import DataSource
from hf_contrastive.data.table import Reading
from hf_contrastive.display.layout import plain
from hf_contrastive.errors import InputError, TruncationWarning
from hf_contrastive.explainer import Explainer, citations
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.logs.columns import LogColumns, LogFields
from hf_contrastive.logs.writing import CitationWriter, report_path
from hf_contrastive.options import CITING_OPTIONS, Options, checked_options, split_options
from hf_contrastive.results.citations import Citations
from hf_contrastive.text.examples import Input

_NOT_FOR_A_LOG = ("target", "documents", "text_pair_column", "label_column")


def cite_corpus(
    input: DataSource,
    output: str | os.PathLike[str],
    model: str | os.PathLike[str] | Explainer,
    *,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> RunRecord:
    """Trace every answer of a log to its documents, and write a report with the worst answers first.

    The same call resumes an interrupted run. Under `accelerate launch` or torchrun, every process makes it.

    Args:
        input: A file, a dataset's name, a saved dataset, or a dataset, DataFrame or list in memory. A row has a
            question, its documents, and perhaps the logged answer and a reference answer, under Ragas's names or ours.
        output: A .jsonl or .parquet file, beside which `<output>.report.html` is written, or .html for that alone.
        model: A language model: a Hub name, a folder, a pipeline, or what `connect` gives.
        overwrite: Replace an `output` that exists.
        progress: Show a progress bar, and which columns are read.
        **options: Those of `Explainer.cite`, and the fields of `logs.columns.LogColumns`, `corpus.table.Reading` and
            `loading.Loading`.

    Returns:
        What `<output>.meta.json` then holds. Its `citations` has the `unsourced_share` of the claims, the
        `never_used_documents`, and with reference answers the `references` by outcome. Rows that `failed` have reasons.

    Example:
        >>> log = [{"user_input": "Where?", "retrieved_contexts": ["It is in Quito."], "response": "In Quito."}]
        >>> model = "HuggingFaceTB/SmolLM2-135M-Instruct"
        >>> hf_contrastive.cite_corpus(log, "cited.jsonl", model, progress=False)["citations"]["claims"]
        1
    """
    if misplaced := [name for name in _NOT_FOR_A_LOG if options.get(name) is not None]:
        raise InputError(f"A log takes no `{misplaced[0]}`: each row has its own documents and answer. Leave it out.")
    reading, loading, named, call_options = split_options(options, Reading, Loading, LogColumns, CITING_OPTIONS)
    checked_options(call_options)
    output = Path(output)
    workspace = workspace_for(input, output, overwrite, report_path(output))
    run = CorpusRun(input, workspace, reading, progress, cpu=loading.get("device") == "cpu")
    fields, accelerator = LogFields(run.table, Reading(**reading), LogColumns(**named)), run.accelerator
    run.count_rows()
    explain = as_pipeline(model, Loading(**loading))
    resolved = citations.options_for(explain, call_options)
    if accelerator.is_main_process:
        fields.warn_if_unanswered()
        if progress:
            print(plain(fields.describe()), file=sys.stderr)

    def cite_rest(work: Work) -> None:
        work.announce(lambda row: _for_estimating(fields(row)), citations.requests)
        for number, (index, row) in enumerate(work.rows()):
            if number % accelerator.num_processes == accelerator.process_index:
                journal.append_lines(work.journal, [(index, _outcome(work, fields(row)))])
                monitoring.report(done=1)
            work.bar.update()
        accelerator.wait_for_everyone()

    meta = run.run(
        explain, resolved, {**fields.columns, "command": "cite"}, cite_rest, CitationWriter(output, run.table)
    )
    if meta["truncated"] and accelerator.is_main_process:
        message = f"{meta['truncated']:,} of the model's own answers are cut off. For more, raise max_new_tokens."
        warnings.warn(message, TruncationWarning, stacklevel=2)
    return meta


def _for_estimating(input_: Input | str) -> Input | str:
    try:
        return input_ if isinstance(input_, str) else citations.checked_input(input_, Options())
    except InputError as error:
        return str(error)


def _outcome(work: Work, input_: Input | str) -> Citations | str:
    try:
        with warnings.catch_warnings(action="ignore", category=TruncationWarning):  # they are counted at the end
            return input_ if isinstance(input_, str) else citations.cited(work.explain, input_, work.options)
    except InputError as error:
        return str(error)
