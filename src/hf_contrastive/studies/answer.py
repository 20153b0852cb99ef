"""The answer to the paper's question, in words: are contrastive explanations closer to human ones?"""

from collections.abc import Sequence

from hf_contrastive.studies.explaining import StudiedModel
from hf_contrastive.studies.records import StudyRecord, has_estimate

NEGLIGIBLE = 0.02  # a difference in kappa
COINCIDE = "With two classes the settings coincide, as “why this label?” can only mean “why not the other?”."


def answer(
    differences: Sequence[StudyRecord], models: Sequence[StudiedModel] = (), empty_rationales: Sequence[str] = ()
) -> str:
    """From those paired differences that have an interval."""
    if empty_rationales and not has_estimate(differences):
        return " ".join(["This run cannot say.", *empty_rationales])
    if _settings_coincide(differences, models):
        return COINCIDE
    intervals = _intervals(differences)
    if not intervals:
        return "This run cannot say: that needs human rationales for two or more texts."
    count = len(intervals)
    closer = sum(low > 0 for low, _ in intervals)
    further = sum(high < 0 for _, high in intervals)
    gains = [x["estimate"] for x in differences if x["low"] is not None and x["estimate"] is not None]
    spread = f"The differences in kappa run from {min(gains):+.3f} to {max(gains):+.3f}."
    if not closer and not further:
        return f"These data cannot tell. In all {count} comparisons, the 95% interval includes 0. {spread}"
    verdict = "No" if not closer else "Yes" if 2 * closer > count and not further else "Not in general"
    unclear = count - closer - further
    others = f"In the other {unclear}, the 95% interval of the difference includes 0. " if unclear else ""
    return (
        f"{verdict}. Of {count} comparisons, the contrastive explanation is clearly closer to people in {closer} "
        f"and clearly further in {further}. {others}{spread}"
    )


def remarks(models: Sequence[StudiedModel]) -> list[str]:
    names = ", ".join(model.name for model in models if model.classes == 2)
    why = (
        "with two classes the contrast adds little. Training only ever sets one logit against the other, so the foil's "
        "scores are close to the target's with their sign turned, and their difference ranks the words as the target "
        "does."
    )
    return [f"{names}: {why}"] if names else []


def _settings_coincide(differences: Sequence[StudyRecord], models: Sequence[StudiedModel]) -> bool:
    """They do for models of two classes, unless the data clearly say otherwise.

    That can happen, as a language model's logit for one of two labels also holds all that speaks for both.
    """
    differ = any(max(low, -high) > NEGLIGIBLE for low, high in _intervals(differences))
    return bool(differences) and {model.classes for model in models} == {2} and not differ


def _intervals(records: Sequence[StudyRecord]) -> list[tuple[float, float]]:
    return [(x["low"], x["high"]) for x in records if x["low"] is not None and x["high"] is not None]
