"""What a display of components says in words, and that as HTML."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from hf_contrastive.display import layout
from hf_contrastive.display.grids import component_grids, has_gap, residual_grids, token_label
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.templating import render
from hf_contrastive.display.verdicts import Remark
from hf_contrastive.result_types import (
    HEAD,
    MIXER,
    MLP,
    NEURON,
    ComponentsFields,
    FollowedComponent,
    JointEffect,
    MeasuredComponent,
)

NOUNS = {HEAD: "head", MLP: "MLP", MIXER: "mixer", NEURON: "neuron"}
DOUBTS = {
    "small": "That is under a tenth, so they do not account for it.",
    "no others": "Too few others are left to compare them with.",
    "chance": "So the top ones do not stand out.",
    "sample": "The prompts that were measured are too few, or too unlike, to be sure. Raise `sample`.",
}
LISTED_NAMES = 5


class TableRow(NamedTuple):
    name: str
    score: str
    estimate: str
    measured: str
    disagrees: bool


class Followed(NamedTuple):
    name: str
    flow: layout.Line
    query: str | None
    attention: list[layout.Piece]


@dataclass(frozen=True)
class ShownComponents:
    result: ComponentsFields

    @property
    def sides(self) -> tuple[str, str]:
        result = self.result
        if not result.has_one_contrast:
            return "the target", "the foil"
        return f"“{layout.label(result.target)}”", f"“{layout.label(result.foil)}”"

    @property
    def title(self) -> str:
        if not has_gap(self.result):
            return "Nothing to explain"
        if self.result.foil is None:
            return "Where does the model's score come from?"
        return "Where does the model prefer {} to {}?".format(*self.sides)

    @property
    def verb(self) -> str:
        return "Ablating" if self.result.baseline is None else "Patching"

    @property
    def prompts(self) -> list[tuple[str, str]]:
        result, first = self.result, "First p" if self.result.prompts > 1 else "P"
        texts = [(f"{first}rompt", result.text), ("Its baseline", result.baseline)]
        if not result.has_one_contrast:
            texts.append(("Its target and foil", f"{layout.label(result.target)}, {layout.label(result.foil)}"))
        return [(name, layout.shortened(layout.plain(text), 600)) for name, text in texts if text is not None]

    @property
    def gap(self) -> str:
        result = self.result
        meaning = "the model's score" if result.foil is None else "the logit of {} less that of {}".format(*self.sides)
        mean = f" on average over {result.prompts:,} prompts" * (result.prompts > 1)
        other = "" if result.baseline_gap is None else f", and {number(result.baseline_gap)} with the baseline"
        return f"The gap is {meaning}. It is {number(result.gap)}{mean}{other}."

    @property
    def meaning(self) -> str:
        output = "gives zero" if self.result.baseline is None else "gives what it gives for the baseline"
        return f"A score estimates how far the gap falls if that part {output}. Red is for the target, blue against."

    @property
    def remarks(self) -> list[Remark]:
        result = self.result
        cautions = [Remark("caution", layout.plain(caution["message"])) for caution in result.cautions]
        if not has_gap(result):
            return cautions
        if not result.measured_prompts:
            return [Remark("unconfirmed", "No component was really changed, so these are only estimates."), *cautions]
        return [*(Remark(effect["verdict"], self._finding(effect)) for effect in result.together), *cautions]

    @property
    def notes(self) -> list[str]:
        result, model = self.result, layout.shown_name(self.result.model)
        notes = [*([f"model: {model}"] if model else []), f"method: {layout.plain(result.method)}"]
        if 0 < result.measured_prompts < result.prompts:
            notes.append(f"measured on {result.measured_prompts:,} of the {result.prompts:,} prompts")
        if result.aligned_at:
            notes.append(f"the prompts differ in length, and are lined up at their {result.aligned_at}")
        return notes + list(_structure_notes(result))

    @property
    def headings(self) -> list[str]:
        """The score is its own estimate, unless only a sample was measured."""
        is_sampled = 0 < self.result.measured_prompts < self.result.prompts
        return ["score", "estimate on the sample" * is_sampled, "measured" * bool(self.result.measured_prompts)]

    def rows(self, records: Sequence[MeasuredComponent]) -> list[TableRow]:
        return [
            TableRow(
                x["name"],
                with_interval(x["score"], x["interval"]),
                with_interval(x["estimate"], None),
                with_interval(x["measured"], x["measured_interval"]),
                x["agrees"] is False,
            )
            for x in records
        ]

    @property
    def listed(self) -> list[MeasuredComponent]:
        """The top components, and any others that were asked for."""
        names = {record["name"] for record in self.result.top}
        return [*self.result.top, *(record for record in self.result.followed if record["name"] not in names)]

    @property
    def followed(self) -> list[Followed]:
        return list(map(_followed, self.result.followed))

    def _finding(self, effect: JointEffect) -> str:
        names, noun = [name.partition(" ")[2] for name in effect["components"]], NOUNS[effect["kind"]]
        listed = ", ".join(names[:LISTED_NAMES]) + ", …" * (len(names) > LISTED_NAMES)
        subject = f"{noun} {listed}" if len(names) == 1 else f"{counted(len(names), noun)} together ({listed})"
        of = "the gap" if self.result.baseline is None else "the difference from the baseline"
        if (share := effect["share"]) is None:
            return f"{self.verb} {subject} lowers the gap by {number(effect['measured'])}."
        finding = f"{self.verb} {subject} " + (f"takes away {share:.0%} of" if share >= 0 else f"adds {-share:.0%} to")
        finding += f" {of}" + ", which is more than all of it" * (share > 1.005)
        if effect["chance"] and effect["measured"]:
            most = max(max(share * fall / effect["measured"] for fall in effect["chance"]), 0)
            bound = "up to " * (len(effect["chance"]) > 1 and most > 0.005)
            finding += f". As many others, drawn by chance, take away {bound}{most:.0%}"
        return f"{finding}. {DOUBTS.get(effect['reason'] or '', '')}".strip()


def number(value: float) -> str:
    """Two decimals, or two digits of a small value."""
    return f"{value:+.2f}" if abs(value) >= 0.1 or not value else f"{value:+.2g}" if abs(value) >= 1e-4 else "+0.00"


def with_interval(value: float | None, interval: Sequence[float] | None) -> str:
    if value is None:
        return ""
    return number(value) + (f" ±{number((interval[1] - interval[0]) / 2)[1:]}" if interval else "")


def _followed(component: FollowedComponent) -> Followed:
    (flow,) = layout.lines(component["explanation"])
    if not (attention := component["attention"]):
        return Followed(component["name"], flow, None, [])
    pairs = zip(attention["tokens"], attention["weights"], strict=True)
    pieces = [
        piece
        for token, weight in pairs
        for piece in (layout.Piece(token_label(token), True, weight), layout.Piece(" "))
    ]
    return Followed(component["name"], flow, f"“{token_label(attention['query'])}” ({attention['position']})", pieces)


def _structure_notes(result: ComponentsFields) -> Iterator[str]:
    if not any(result.heads):
        yield "this model has no attention heads"
    if any(layer["mlps"] and not layer["neurons"] for layer in result.layers):
        yield "a mixture of experts is one MLP, without neurons"
    if any(layer["attention"] and not layer["mlps"] for layer in result.layers):
        yield "some layers add no MLP to the residual stream by itself"
    shapes = [[(x["heads"], x["is_cross"]) for x in layer["attention"]] for layer in result.layers]
    for shape, _ in groupby(shapes):
        if [is_cross for _, is_cross in shape] == [False, True]:
            yield f"in the decoder, heads from {shape[0][0]} on attend to the input"


def page(result: ComponentsFields) -> str:
    shown = ShownComponents(result)
    return render("display/templates/components.html", title=shown.title, **_variables(shown))


def fragment(result: ComponentsFields) -> str:
    return render("display/templates/components_fragment.html", **_variables(ShownComponents(result)))


def card(result: ComponentsFields) -> Markup:
    """For a page that has the styles already."""
    return Markup(render("display/templates/components_card.html", **_variables(ShownComponents(result))))


def _variables(shown: ShownComponents) -> dict[str, object]:
    grids = {"grids": component_grids(shown.result), "streams": residual_grids(shown.result)}
    return {"shown": shown, **grids, "with_interval": with_interval, "number": number}
