"""From inputs to jobs, with the texts of all of them tokenised at once."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from hf_contrastive.errors import InputError
from hf_contrastive.explainer.choosing import check_heads_take, head_for
from hf_contrastive.explainer.counterfactuals import check_editable
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.explainer.sizes import check_foils
from hf_contrastive.interfaces.backend import Backend
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.options import Options
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.prompts import Prompt
from hf_contrastive.text.spans import Span, Spans


def jobs_for(
    backend: Backend, inputs: Sequence[tuple[Input, Sequence[Span] | None]], options: Options
) -> list[Job | InputError]:
    """Each input comes with any units that take the place of its own."""
    jobs: dict[int, Job | InputError] = {}
    examples: dict[int, tuple[BaseHead, Example]] = {}
    resolved: dict[BaseHead, Options] = {}
    prompts: dict[BaseHead, list[Prompt]] = {}
    for index, (input_, units) in enumerate(inputs):
        try:
            head = head_for(backend, input_, options)
            if head not in resolved:
                check_heads_take([head], options)
                resolved[head] = head.resolve_options(options)
            example = head.example(input_, resolved[head])
            if units is None and options.unit == "token":
                units = head.token_units(example, resolved[head])
            example = example if units is None else replace(example, units=Spans.of(units))
            prompts.setdefault(head, []).extend(head.prompts(example, resolved[head]))
            examples[index] = head, example
        except InputError as error:
            jobs[index] = error
    with ExitStack() as stack:
        for head, wanted in prompts.items():
            stack.enter_context(head.reading_ahead(list(dict.fromkeys(wanted))))
        for index, (head, example) in examples.items():
            try:
                question = head.question(example, inputs[index][0], resolved[head])
                job = Job(replace(question, head=head), resolved[head], input=inputs[index][0])
                check_foils(job)
                if options.counterfactuals:
                    check_editable(job)
                jobs[index] = job
            except InputError as error:
                jobs[index] = error
    return [jobs[index] for index in range(len(inputs))]
