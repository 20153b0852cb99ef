"""From inputs to jobs, with the texts of all of them tokenised at once."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from hf_contrastive.errors import InputError
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.registry import Heads
from hf_contrastive.options import Options
from hf_contrastive.pipeline.jobs import Job
from hf_contrastive.pipeline.sizes import check_foils
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.spans import Span, Spans


def jobs_for(
    heads: Heads, inputs: Sequence[tuple[Input, Sequence[Span] | None]], options: Options
) -> list[Job | InputError]:
    """Each input comes with any units that take the place of its own."""
    found: dict[int, Job | InputError] = {}
    examples: dict[int, tuple[Head, Example]] = {}
    settled: dict[Head, Options] = {}
    prompts: dict[Head, list[Prompt]] = {}
    for index, (given, units) in enumerate(inputs):
        try:
            head = heads.reading(given, options)
            settled[head] = settled.get(head) or heads.settled_for(head, options)
            example = head.example(given, settled[head])
            example = example if units is None else replace(example, units=Spans.of(units))
            prompts.setdefault(head, []).extend(head.prompts(example, settled[head]))
            examples[index] = head, example
        except InputError as error:
            found[index] = error
    with ExitStack() as stack:
        for head, wanted in prompts.items():
            stack.enter_context(head.reading_ahead(list(dict.fromkeys(wanted))))
        for index, (head, example) in examples.items():
            try:
                question = head.question(example, inputs[index][0], settled[head])
                found[index] = job = Job(replace(question, head=head), settled[head])
                check_foils(job)
            except InputError as error:
                found[index] = error
    return [found[index] for index in range(len(inputs))]
