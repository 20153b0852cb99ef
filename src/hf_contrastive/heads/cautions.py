"""Signs in a language model's logits that a user is asking another question than they think."""

from collections.abc import Mapping, Sequence
from math import log

from torch import Tensor

from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.result_types import Caution
from hf_contrastive.text.labels import Label, Vocabulary

RESPACED = 10  # times as likely with the space put on or taken off
UNLIKELY = 100  # times less likely than the model's own token


def offset_cautions(question: PreparedInput, logits: Tensor, tokens: Sequence[int]) -> list[Caution]:
    """Scores add up to the logit. So if most of that is the mean of all logits, most of the scores explain the mean."""
    mean = logits.float().mean().item()
    if question.center or all(abs(mean) <= abs(logits[token].item() - mean) for token in tokens):
        return []
    message = (
        "The target's and the foil's own views mostly show what all tokens share, as the mean logit is far from 0. "
        "The contrast is not affected. Pass center=True (--center) to take the mean off."
    )
    return [Caution(kind="offset", message=message)]


def unlikely_cautions(question: PreparedInput, logits: Tensor) -> list[Caution]:
    """With candidate labels the user has ruled the model's own token out, so that is no sign of a mistake."""
    assert question.contrast is not None
    best_side = max(logits[label[0]].item() for label in question.sides)
    if question.labels.candidates or logits.max().item() - best_side < log(UNLIKELY):
        return []
    message = (
        f"The model's own answer is {question.contrast.prediction!r}, and the target and the foil are each over "
        f"{UNLIKELY} times less likely. Check that the text ends just before them, or make that answer one of the two."
    )
    return [Caution(kind="unlikely", message=message)]


def spacing_cautions(
    question: PreparedInput, names: Mapping[Label, str], logits: Tensor, vocabulary: Vocabulary
) -> list[Caution]:
    """For each side that the user typed, whether the model far prefers it with or without a space in front."""
    cautions = []
    for side, label, text in typed_sides(question, names):
        other = vocabulary.first_token(respaced(text))
        if other is not None and (logits[other] - logits[label[0]]).item() > log(RESPACED):
            cautions.append(spacing_caution(question, side, text))
    return cautions


def typed_sides(question: PreparedInput, names: Mapping[Label, str]) -> list[tuple[str, Label, str]]:
    """Each side that begins with a word: whether it is the target or the foil, its tokens, and its text."""
    sides = zip(("target", "foil"), question.sides, strict=False)
    named = [(side, label, names.get(label, "")) for side, label in sides]
    return [(side, label, text) for side, label, text in named if text.removeprefix(" ")[:1].isalnum()]


def respaced(text: str) -> str:
    return text[1:] if text.startswith(" ") else f" {text}"


def spacing_caution(question: PreparedInput, side: str, text: str) -> Caution:
    expects, shown = "no space" if text.startswith(" ") else "a space", text if len(text) <= 40 else f"{text[:40]}…"
    cure = f"Pass {respaced(shown)!r}."
    if text.startswith(" ") and question.example.texts[0].endswith(" "):
        cure = "The text ends in a space already: take that one off."
    message = (
        f"The model expects {expects} before the {side} {shown!r}, which is explained as typed and so as another "
        f"token than the model would write. {cure}"
    )
    return Caution(kind="space", message=message)
