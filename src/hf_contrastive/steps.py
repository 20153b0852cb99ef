"""A continuation as one job per token."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from hf_contrastive.attribution.contrast import Label
from hf_contrastive.attribution.heads import Row
from hf_contrastive.errors import InputError
from hf_contrastive.jobs import Job
from hf_contrastive.options import checked_label
from hf_contrastive.text.encoding import WordFinder
from hf_contrastive.text.labels import Vocabulary
from hf_contrastive.text.words import split_words


def step_jobs(prompt: Job, tokens: Sequence[int], foil: Any, vocabulary: Vocabulary, is_causal: bool) -> list[Job]:
    """To a causal model the earlier tokens are input like the prompt, so they are scored too, as its `text_pair`."""
    if len(prompt.example.texts) > 1:
        raise InputError("A continuation follows one text. Join text and text_pair into one prompt.")
    foils = list(foil) if isinstance(foil, (list, tuple)) else [foil] * len(tokens)
    if len(foils) != len(tokens):
        steps = [vocabulary.name(token) for token in tokens]
        raise InputError(
            f"There are {len(foils)} foils for the {len(tokens)} steps {steps}. Pass one, or one per step."
        )
    jobs = []
    for step, token in enumerate(tokens):
        before, own = tuple(tokens[:step]), _one_token(foils[step], vocabulary)
        job = _extended(prompt, before, vocabulary) if is_causal and before else prompt
        row = job.question.row if is_causal else replace(job.question.row, start=before)
        question = replace(job.question, row=row, target=(token,), foil=None if own == (token,) else own)
        jobs.append(replace(job, question=question))
    return jobs


def _one_token(foil: Any, vocabulary: Vocabulary) -> Label | None:
    given = checked_label("foil", foil)
    label = None if given is None else vocabulary.encode(given)
    if label and len(label) > 1:
        parts = [vocabulary.name(token) for token in label]
        raise InputError(f"A step's foil is one token, and {foil!r} is {parts}. Pass one of those.")
    return label


def _extended(prompt: Job, before: tuple[int, ...], vocabulary: Vocabulary) -> Job:
    text = vocabulary.decode(before)
    words = [*prompt.example.words, *split_words(["", text])]
    # The first bytes of a character can decode to more than the whole does.
    lengths = (len(vocabulary.decode(before[:count])) for count in range(len(before), -1, -1))
    ends = list(accumulate(lengths, min))[::-1]
    finder = WordFinder(words, 1, text, 0, len(text))
    token_words = [finder.find(min(start, end - 1), end) for start, end in pairwise(ends)]
    old = prompt.encoding
    encoding = replace(old, ids=old.ids + before, type_ids=None, token_words=old.token_words + token_words)
    return replace(
        prompt,
        example=replace(prompt.example, texts=(prompt.example.texts[0], text), words=words),
        encoding=encoding,
        question=replace(prompt.question, row=Row(encoding.ids), groups=encoding.word_tokens(len(words))),
    )
