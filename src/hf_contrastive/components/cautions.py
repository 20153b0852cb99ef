"""Reasons why a result of `components` may be misread."""

from collections.abc import Iterator

from hf_contrastive.components.confirming import FACTOR, NEGLIGIBLE
from hf_contrastive.components.tally import Tally
from hf_contrastive.options import PLAIN_GRADIENT
from hf_contrastive.result_types import Caution, ComponentsFields

NAMED = 5


def residual_adds_up(result: ComponentsFields, tally: Tally) -> list[bool | None]:
    """Patching all that enters a layer gives the baseline's gap, so that measurement has been made already.

    It does not where something goes round the stream, and the means of prompts of unequal length do not add up.
    """
    has_bypass = any(layer["has_side_input"] and not layer["is_decoder"] for layer in result.layers)
    if result.baseline_gap is None or not tally.has_gap or result.aligned_at or has_bypass:
        return [None] * len(result.layers)
    shares = [sum(scores) / (result.gap - result.baseline_gap) for scores in result.residual]
    return [
        None if x["is_decoder"] else 1 / FACTOR <= share <= FACTOR
        for x, share in zip(result.layers, shares, strict=True)
    ]


def cautions_of(result: ComponentsFields, tally: Tally) -> list[Caution]:
    return [*tally.cautions(), *(Caution(kind=kind, message=message) for kind, message in _messages(result, tally))]


def _messages(result: ComponentsFields, tally: Tally) -> Iterator[tuple[str, str]]:
    steadily = " steadily" * (result.prompts > 1)
    if not tally.has_gap and result.baseline is None:
        cause = f"The model does not{steadily} prefer either the target or the foil"
        yield "no gap", f"{cause}, so there is nothing to explain. Choose prompts on which it does."
    elif not tally.has_gap:
        cause = f"The baseline does not{steadily} make much difference to how far the target leads the foil"
        yield "no gap", f"{cause}, so there is nothing to explain. Choose one for which the foil is the right answer."
    if tally.resolution > NEGLIGIBLE * max(abs(tally.difference.values[0]), 1):
        cause = f"In the model's precision these logits move in steps of up to {tally.resolution:.2g}"
        yield "precision", f'{cause}, and so do the measurements. Load it with dtype="float32" (--dtype float32).'
    measured = {x["name"]: x["agrees"] for x in (*result.top, *result.followed, *result.chance)}
    if tally.has_gap and (names := [name for name, agrees in measured.items() if agrees is False]):
        listed = ", ".join(names[:NAMED]) + f" and {len(names) - NAMED} more" * (len(names) > NAMED)
        which = f"For {len(names)} of the {len(measured)} components that were really changed"
        how = "the estimate has the wrong sign or is off by over a factor of two"
        yield "disagreement", f"{which}, {how}: {listed}. Go by the measurements."
    if off := [str(layer) for layer, adds_up in enumerate(result.residual_adds_up) if adds_up is False]:
        rule = "The residual stream's scores should add up to the difference from the baseline"
        where = f"in layer{'s' * (len(off) > 1)} {', '.join(off)}, which the pictures mark with “?”"
        yield "stream", f"{rule}. They are off by over a factor of two {where}."
    elif result.baseline is None and result.method == PLAIN_GRADIENT:
        cause = "A norm undoes a token's size, so plain gradients say little about the residual stream"
        yield "stream", f'{cause} without a baseline. Pass one, or the method "attnlrp".'
