"""What the model said when an explanation was put to it, in a sentence."""

from collections import Counter
from typing import NamedTuple

from hf_contrastive.display import layout
from hf_contrastive.display.phrasing import counted, percent
from hf_contrastive.result_types import CONFIRMED, SIDES, Check, ExplanationFields

_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}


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
    other = {"erasure": "shapley", "shapley": "lime"}.get(explanation.method, "erasure")
    advice = f'So this picture may mislead. For a second opinion, try the method "{other}".'
    return [Remark("unconfirmed", f"{_finding(explanation, check)}. {advice}"), *cautions]


def share_confirmed(confirmed: int, checked: int) -> str:
    return f"The model confirmed {confirmed:,} of {counted(checked, 'explanation')} ({percent(confirmed / checked)})."


def quoted_sides(explanation: ExplanationFields) -> tuple[str, str]:
    """The target and the foil for a sentence, where a token such as "is" would get lost without quotation marks."""
    names = [layout.named(explanation, side) if explanation[side] is not None else "" for side in SIDES]
    target, foil = (f"“{x}”" if explanation.compared_tokens and not x.startswith("“") else x for x in names)
    return target, foil


def _finding(explanation: ExplanationFields, check: Check) -> str:
    unit = layout.plain(explanation.unit or "word")
    if not check["units"]:
        side = quoted_sides(explanation)[check["view"] == "foil"]
        return f"No {unit} scores in favour of {side}, so there is none to delete"
    counts = Counter(f"“{layout.label(explanation.words[index])}”" for index in check["units"])
    *firsts, last = (word if count == 1 else f"{word} ({count} times)" for word, count in counts.items())
    deleted = f"{'the tokens ' * (unit == 'token' and bool(firsts))}{', '.join(firsts)}{' and ' * bool(firsts)}{last}"
    # Deleting them from a truncated text itself would let further words in.
    opening = "In the part that is read, without" if explanation.truncated else "Without"
    return f"{opening} {deleted} {_effect(explanation, check)}{_comparison(explanation, check, unit)}"


def _effect(explanation: ExplanationFields, check: Check) -> str:
    (target, foil), change = quoted_sides(explanation), check["change"]
    if check["flips"]:
        return f"the model prefers {foil} to {target}"
    if not change:
        return "nothing changes"
    if check["view"] != "contrastive":
        side = foil if check["view"] == "foil" else target
        return f"the model's score for {side} {'falls' if change > 0 else 'rises'} by {abs(change):.2g}"
    return f"the model's preference moves {abs(change):.2g} towards {foil if change > 0 else target}"


def _comparison(explanation: ExplanationFields, check: Check, unit: str) -> str:
    """With the controls."""
    change, controls, count = check["change"], check["control_changes"], len(check["units"])
    if not layout.is_signed(explanation):
        change, controls = abs(change), list(map(abs, controls))
    if change <= 0:
        return ", the opposite of what the scores say" if change else ""
    if not controls:
        return f", and there is no other {unit} to compare with"
    others = f"{_NUMBERS.get(count, count)} other {unit}s" if count > 1 else f"a different {unit}"
    if check["verdict"] != CONFIRMED:
        if change <= max(controls):
            return f", but deleting {others} can move it as far"
        return f", but in {counted(len(controls), 'test')} without {others} it varies too much to rule out chance"
    if check["flips"]:
        tries = f"it does in {check['control_flips']} of {len(controls)} tries"
        return f"; without {others} {tries if check['control_flips'] else 'it does not'}"
    if max(controls) <= 0:
        return f"; without {others} it never moves that way"
    return f"; without {others}, by at most {max(controls):.2g}"
