"""`hf_contrastive.annotate`: the paper's Appendix A as one HTML file."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from hf_contrastive.data.labelled import Rows, read_labelled, texts_of
from hf_contrastive.data.sources import DataSource
from hf_contrastive.data.table import DataRow, Reading
from hf_contrastive.display import html, layout
from hf_contrastive.display.templating import render
from hf_contrastive.errors import InputError
from hf_contrastive.options import split_options
from hf_contrastive.result_types import JsonObject
from hf_contrastive.storage import digest, write_text
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import folded, locate_words, split_words

if TYPE_CHECKING:
    from hf_contrastive.explainer.naming import ModelSource

INSTRUCTIONS = """Each text below already has a label. You are not asked whether that label is right.

Mark every word that {task}. A phrase counts as all its words. If no word does, mark none and go on."""
TASKS = {
    False: "is a reason for the label, and no other",
    True: "speaks for the first label rather than the second. Leave out words that would fit both equally well",
}
_NUMBER = re.compile(r"(LABEL_)?[-+]?\d+(\.\d+)?")


class AnnotationTask(TypedDict):
    """One text on the page."""

    record: JsonObject  # the columns of its row in an annotator's file
    pieces: list[list[str]]  # for each text of a pair, what lies between the words and the words in turn
    question: str


def annotate(
    input: DataSource,
    output: str | os.PathLike[str],
    *,
    contrastive: bool = False,
    model: "ModelSource" = None,
    instructions: str | None = None,
    label: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> int:
    """Write a page on which people mark the words that explain each text's label.

    Each annotator saves a file from it, which `load_rationales` and `study` read, alone or in a folder with others.

    Args:
        input: labelled texts: a file, a dataset's name, or a dataset, DataFrame or list in memory.
        output: an .html file.
        contrastive: ask "why this label rather than that one?". The foil is in a `foil` column, or chosen by `model`,
            or is the other of two labels.
        model: a Hub name, a folder or a pipeline, whose best other label is each text's foil.
        instructions: plain text, in place of ours.
        label: that of every text, for data that has none.
        overwrite: replace `output` if it exists.
        **options: the fields of `corpus.table.Reading`; with a model also those of `loading.Loading`, `labels` and
            `template`.

    Returns:
        The number of texts on the page.

    Raises:
        InputError: if `output` exists, the input is too large for one page, or a text has no foil.

    Example:
        >>> rows = [{"text": "A dull film.", "label": "bad"}, {"text": "Lovely music.", "label": "good"}]
        >>> hf_contrastive.annotate(rows, "annotate.html", contrastive=True)
        2
    """
    output = Path(output)
    if output.suffix.lower() != ".html":
        raise InputError(f"The output {output} must end in .html.")
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists. Pass --overwrite to replace it, or choose another name.")
    if model is not None and not contrastive:
        raise InputError("--model chooses foils, so it goes with --contrastive.")
    reading = {name: options.pop(name) for name in list(options) if name in Reading.__dataclass_fields__}
    if model is None:
        split_options(options, Reading)
    data = read_labelled(input, Reading(**reading), ["words"], label=label)
    if len(data.splits) > 1:
        raise InputError(f"The input has the splits {', '.join(data.splits)}. Choose one with --split (split=).")
    (rows,) = data.splits.values()
    _check_size(rows)
    foils = _foils(rows, data.labels, model, options) if contrastive else [None] * len(rows)
    tasks = [_task(row, foil) for row, foil in zip(rows, foils, strict=True)]
    _warn_of_numbers(tasks, instructions or "")
    output.parent.mkdir(parents=True, exist_ok=True)
    write_text(output, _page(tasks, contrastive, instructions or INSTRUCTIONS.format(task=TASKS[contrastive])))
    return len(tasks)


def _check_size(rows: Rows) -> None:
    """Each count is made only if the quicker ones before it pass."""

    def check(count: int, limit: int, unit: str) -> None:
        if count > limit:
            raise InputError(
                f"A page to annotate holds at most {limit:,} {unit}, and the input has {count:,}. Split it into "
                "several files and make a page of each, or take its first rows with --head (head= in Python)."
            )

    check(len(rows), html.MAX_TEXTS, "texts")
    check(sum(len(text) for row in rows for text in texts_of(row)), html.MAX_CHARACTERS, "characters")
    words = sum(len(row.get("words") or split_words(texts_of(row))) for row in rows)
    check(words, html.MAX_WORDS, "words (each punctuation mark is one, as is each character of Chinese or Japanese)")


def _warn_of_numbers(tasks: Sequence[AnnotationTask], instructions: str) -> None:
    """A label or foil that is a bare number means nothing to an annotator, unless the instructions speak of it."""
    mentioned = {match[0] for match in _NUMBER.finditer(instructions)}
    for task in tasks:
        names = [str(task["record"].get(key, "")) for key in ("label", "foil")]
        if any(_NUMBER.fullmatch(name) and name not in mentioned for name in names):
            warnings.warn(
                f"The page asks “{task['question']}”, and annotators cannot tell what a number stands for. Put names "
                "such as “positive” in the label column and in any `foil` column, or say what each number means with "
                "--instructions FILE (instructions= in Python).",
                stacklevel=3,
            )
            return


def _foils(rows: Rows, labels: Sequence[str], model: "ModelSource", options: Mapping[str, Any]) -> list[str | None]:
    foil: str | None
    foils = [None if "foil" not in row else str(row["foil"]).strip() for row in rows]
    lacking = [index for index, foil in enumerate(foils) if foil is None]
    if lacking and model is not None:
        from hf_contrastive.annotation.rivals import rivals  # only this needs torch

        chosen = rivals([rows[index] for index in lacking], labels, model, options)
        for index, foil in zip(lacking, chosen, strict=True):
            foils[index] = foil
    elif len(labels) == 2:
        foils = [foil or labels[labels[0] == row["label"]] for foil, row in zip(foils, rows, strict=True)]
    for row, foil in zip(rows, foils, strict=True):
        if foil is None or folded(foil) == folded(row["label"]):
            raise InputError(f"{row['row']} has no foil other than its label. Add a `foil` column, or pass --model.")
    return foils


def _task(row: DataRow, foil: str | None) -> AnnotationTask:
    texts = [str(row[key]) for key in ("text", "text_pair") if key in row]
    try:
        spans: Sequence[Span] = locate_words(texts, row["words"]) if "words" in row else split_words(texts)
    except InputError as error:
        raise InputError(f"{row['row']}: {error}") from None
    pieces = []
    for segment, text in enumerate(texts):
        cuts = [0, *(end for span in spans if span.segment == segment for end in span[1:]), len(text)]
        pieces.append([layout.plain(text[start:end]) for start, end in pairwise(cuts)])
    columns = {
        "text": texts[0],
        "text_pair": texts[1] if len(texts) > 1 else None,
        "label": row["label"],
        "foil": foil,
        "words": [texts[segment][start:end] for segment, start, end in spans],
    }
    record = {key: value for key, value in columns.items() if value is not None}
    question = f"Why {layout.plain(row['label'])}" + (f" rather than {layout.plain(foil)}?" if foil else "?")
    return {"record": record, "pieces": pieces, "question": question}


def _page(tasks: Sequence[AnnotationTask], contrastive: bool, instructions: str) -> str:
    column = "contrastive_rationales" if contrastive else "rationales"
    # Browsers keep annotators' work under this key, so any change to what a task holds would orphan that work.
    work = {"key": digest([tasks]), "column": column, "tasks": tasks}
    return render("annotation/templates/annotate.html", instructions=instructions, work=work)
