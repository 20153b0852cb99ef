"""Limits on a result that holds many explanations, each with a score for all its words."""

from hf_contrastive.errors import InputError
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.inputs.rows import MergedTokens

MAX_SCORES = 5_000_000  # in one view of one result; each takes about 100 bytes over all views


def check_foils(job: Job) -> None:
    """Each foil's scores cover the tokens of every choice or label, so their number grows by the square."""
    question = job.question
    if question.all_foils and question.row_per_label:
        foils, tokens = len(question.labels.names) - 1, len(MergedTokens(question.rows).ids)
        if foils * tokens > MAX_SCORES:
            raise InputError(
                f"With all_foils, each of {foils:,} foils gets a score for the {tokens:,} tokens of all choices or "
                f"labels, and the limit is {MAX_SCORES:,} scores. Pass fewer choices or labels, or leave all_foils out."
            )


def check_entities(job: Job, entities: int) -> None:
    foils = max(len(job.question.labels.candidates or ()) - 1, 1) if job.options.all_foils else 1
    units = len(job.example.units)
    if entities * foils * units > MAX_SCORES:
        each = f", against each of {foils} foils," if foils > 1 else ""
        raise InputError(
            f"The text has {entities:,} entities, each of which{each} gets a score for all its {units:,} "
            f"{job.options.unit}s, and the limit is {MAX_SCORES:,} scores. Split the text, or explain one entity with "
            "`at` (--at)."
        )
