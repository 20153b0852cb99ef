"""Components' scores as grids, whatever they are drawn on: layers by heads, and tokens by layers."""

from collections.abc import Sequence
from typing import NamedTuple

from hf_contrastive.display import layout
from hf_contrastive.result_types import HEAD, MIXER, MLP, ComponentsFields

MOST_TOKENS = 48


class Cell(NamedTuple):
    name: str
    score: float
    interval: Sequence[float] | None
    is_measured: bool = False


class Grid(NamedTuple):
    title: str
    row_title: str
    column_title: str
    rows: list[str]
    columns: list[str]
    cells: list[list[Cell | None]]  # [rows][columns]
    least_scale: float
    has_tokens: bool = False

    @property
    def scale(self) -> float:
        return max([self.least_scale, *(abs(cell.score) for row in self.cells for cell in row if cell)])


def has_gap(result: ComponentsFields) -> bool:
    return all(caution["kind"] != "no gap" for caution in result.cautions)


def _least_scale(result: ComponentsFields) -> float:
    """Where there is nothing to explain, the largest score must not look like a finding."""
    return 0.0 if has_gap(result) else max(abs(result.gap), 1)


def component_grids(result: ComponentsFields) -> list[Grid]:
    """MLPs have a scale of their own, as one often outweighs every head."""
    measured = {x["name"] for x in (*result.top, *result.chance, *result.followed) if x["measured"] is not None}
    has_decoder = result.decoder_tokens is not None
    rows = [("dec " if x["is_decoder"] else "enc ") * has_decoder + str(n) for n, x in enumerate(result.layers)]

    def cell(name: str, score: float | None, interval: Sequence[float] | None) -> Cell | None:
        return None if score is None else Cell(name, score, interval, name in measured)

    grids = []
    if width := max(map(len, result.heads)):
        cells = [
            [cell(f"{HEAD} {layer}.{head}", *pair) for head, pair in enumerate(zip(*lists, strict=True))]
            for layer, lists in enumerate(zip(result.heads, result.intervals["heads"], strict=True))
        ]
        padded = [row + [None] * (width - len(row)) for row in cells]
        grids.append(Grid("Heads", "layer", "head", rows, list(map(str, range(width))), padded, _least_scale(result)))
    for title, kind, scores, intervals in (
        ("Mixers", MIXER, result.mixers, result.intervals["mixers"]),
        ("MLPs", MLP, result.mlps, result.intervals["mlps"]),
    ):
        if any(score is not None for score in scores):
            cells = [[cell(f"{kind} {n}", *pair)] for n, pair in enumerate(zip(scores, intervals, strict=True))]
            grids.append(Grid(title, "layer", "", rows, [""], cells, _least_scale(result)))
    return grids


def residual_grids(result: ComponentsFields) -> list[Grid]:
    if result.decoder_tokens is None:
        return [_residual_grid(result, "Residual stream", result.tokens, False)]
    return [
        _residual_grid(result, "Residual stream of the encoder", result.tokens, False),
        _residual_grid(result, "Residual stream of the decoder", result.decoder_tokens, True),
    ]


def _residual_grid(result: ComponentsFields, title: str, tokens: Sequence[str | None], is_decoder: bool) -> Grid:
    layers = [number for number, layer in enumerate(result.layers) if layer["is_decoder"] == is_decoder]
    strengths = [max((abs(result.residual[x][place]) for x in layers), default=0) for place in range(len(tokens))]
    places = sorted(sorted(range(len(tokens)), key=lambda place: -strengths[place])[:MOST_TOKENS])
    if len(places) < len(tokens):
        title += f", at the {len(places)} strongest of {len(tokens):,} tokens"
    first = -len(tokens) if result.aligned_at == "end" else 0
    names = [f"{layout.shortened(token_label(tokens[x]), 16)} ({first + x})" for x in places]
    cells: list[list[Cell | None]] = [
        [
            Cell(f"layer {x} at {name}", result.residual[x][place], result.intervals["residual"][x][place])
            for x in layers
        ]
        for place, name in zip(places, names, strict=True)
    ]
    columns = [f"{x}{'?' * (result.residual_adds_up[x] is False)}" for x in layers]
    return Grid(title, "token", "entering layer", names, columns, cells, _least_scale(result), has_tokens=True)


def token_label(token: str | None) -> str:
    """`None` stands for a place where the prompts differ."""
    return "…" if token is None else layout.label(token).replace("\n", "\\n").replace("\t", "\\t")
