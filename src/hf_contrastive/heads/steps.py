"""The steps of a continuation: each one's foil, and the tokens before it as part of the input."""

from dataclasses import replace
from itertools import accumulate, pairwise

from hf_contrastive.errors import InputError
from hf_contrastive.heads.tokenizing import Foils
from hf_contrastive.inputs.rows import Row
from hf_contrastive.options import Options, checked_label
from hf_contrastive.text.encoding import ranges, units_at
from hf_contrastive.text.examples import Example
from hf_contrastive.text.labels import Label, Vocabulary, named
from hf_contrastive.text.spans import Span, Spans, disjoint, table_of
from hf_contrastive.text.units import split_units


def step_foils(foil: Foils, tokens: Label, vocabulary: Vocabulary) -> list[Label | None]:
    """`None` where the model is to choose, as where the foil is the step's own token."""
    foils = list(foil) if isinstance(foil, (list, tuple)) else [foil] * len(tokens)
    if len(foils) != len(tokens):
        steps = [vocabulary.name(token) for token in tokens]
        raise InputError(
            f"There are {len(foils)} foils for the {len(tokens)} steps {steps}. Pass one, or one per step."
        )
    labels = [_one_token(one, vocabulary) for one in foils]
    return [None if label == (token,) else label for label, token in zip(labels, tokens, strict=True)]


def _one_token(foil: Foils, vocabulary: Vocabulary) -> Label | None:
    checked = checked_label("foil", foil)
    label = None if checked is None else vocabulary.encode(named(checked))
    if label and len(label) > 1:
        parts = [vocabulary.name(token) for token in label]
        raise InputError(f"A step's foil is one token, and {foil!r} is {parts}. Pass one of those.")
    return label


def extended(
    example: Example, prompt: Row, tokens: Label, vocabulary: Vocabulary, options: Options
) -> tuple[Example, Row]:
    """The example with the tokens as its second text, and their row."""
    text = vocabulary.decode(tokens)
    offsets = character_spans(tokens, vocabulary)
    added = split_units(["", text], options.unit, options.language)
    if options.unit == "token":
        added = disjoint(Span(1, *ends) for ends in offsets)
    spans = Spans.of([*example.units, *added])
    example = replace(example, texts=(example.texts[0], text), units=spans)
    units = ranges(units_at(example, Span(1, 0, len(text)), table_of(offsets, 2)))
    return example, replace(prompt, ids=prompt.ids + tokens, units=prompt.units + units)


def character_spans(tokens: Label, vocabulary: Vocabulary) -> list[tuple[int, int]]:
    """Where each token lies in what they all decode to."""
    # The first bytes of a character can decode to more than the whole does.
    lengths = (len(vocabulary.decode(tokens[:count])) for count in range(len(tokens), -1, -1))
    ends = list(accumulate(lengths, min))[::-1]
    return [(min(start, end - 1), end) for start, end in pairwise(ends)]
