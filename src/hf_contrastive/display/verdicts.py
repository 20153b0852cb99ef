"""What the model said when an explanation was put to it, in a sentence."""

from typing import NamedTuple

from hf_contrastive.display import layout
from hf_contrastive.display.phrasing import counted, percent
from hf_contrastive.result_types import CONFIRMED, SIDES, Check, ExplanationFields

_NUMBERS = {1: "another", 2: "two other", 3: "three other", 4: "four other", 5: "five other"}


class Remark(NamedTuple):
    """It stands above a heat map."""

    kind: str  # "confirmed", "unconfirmed" or "caution"
    text: str

    def __str__(self) -> str:
        return f"{self.kind.title()}: {self.text}"


def remarks(explanation: ExplanationFields) -> list[Remark]:
    cautions = [Remark("caution", layout.plain(caution["message"])) for caution in explanation.cautions or ()]
    if not (check := explanation.check):
        return cautions
    if check["verdict"] == CONFIRMED:
        return [Remark("confirmed", f"{_finding(explanation, check)}."), *cautions]
    other = "shapley" if explanation.method == "erasure" else "erasure"
    advice = f'Do not rely on this picture. Try the method "{other}".'
    return [Remark("unconfirmed", f"{_finding(explanation, check)}. {advice}"), *cautions]


def share_confirmed(confirmed: int, checked: int) -> str:
    return f"The model confirmed {confirmed:,} of {counted(checked, 'explanation')} ({percent(confirmed / checked)})."


def _finding(explanation: ExplanationFields, check: Check) -> str:
    unit, controls = layout.plain(explanation.unit or "word"), check["control_changes"]
    target, foil = (layout.named(explanation, side) if explanation[side] is not None else "" for side in SIDES)
    side = foil if check["view"] == "foil" else target
    if not check["units"]:
        return f"No {unit} scores in favour of {side}, so there is none to delete"
    *firsts, last = (f"“{layout.label(explanation.words[index])}”" for index in check["units"])
    deleted = f"Without {', '.join(firsts)}{' and ' * bool(firsts)}{last}"
    others = f"{_NUMBERS.get(len(firsts) + 1, f'{len(firsts) + 1} other')} {unit}{'s' * bool(firsts)}"
    if check["flips"] and check["verdict"] == CONFIRMED:
        also = (
            f"it does in {check['control_flips']} of {len(controls)} tries" if check["control_flips"] else "it does not"
        )
        return f"{deleted} the model prefers {foil}; without {others} {also}"
    change = check["change"]
    if check["view"] == "contrastive":
        moved = f"the model moves {abs(change):.2g} logits towards {foil if change >= 0 else target}"
    else:
        moved = f"the logit of {side} {'falls' if change >= 0 else 'rises'} by {abs(change):.2g}"
    moved = moved if change else "nothing changes"
    if not controls:
        return f"{deleted} {moved}, and there is no other {unit} to compare with"
    if change <= 0 and layout.is_signed(explanation):
        return f"{deleted} {moved}"
    largest = max(0.0, *(controls if layout.is_signed(explanation) else map(abs, controls)))
    if check["verdict"] == CONFIRMED:
        return f"{deleted} {moved}; without {others}{f', by at most {largest:.2g}' if largest else ' it does not'}"
    spread = f"{min(controls):.2g} to {max(controls):.2g}" if len(controls) > 1 else f"{controls[0]:.2g}"
    return f"{deleted} {moved}, which does not stand out from the {spread} without {others}"
