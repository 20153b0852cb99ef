"""Components in a terminal. A cell holds a digit as well as a colour, so it also reads where there is none."""

from collections.abc import Sequence

from rich.columns import Columns
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hf_contrastive.display import layout
from hf_contrastive.display.components import ShownComponents, number
from hf_contrastive.display.grids import Cell, Grid, component_grids, residual_grids
from hf_contrastive.display.terminal import show_remark, tint
from hf_contrastive.result_types import ComponentsFields

CELL = 3  # characters
STRONGEST = 4


def show_components(result: ComponentsFields, console: Console | None = None) -> None:
    console, shown = console or Console(), ShownComponents(result)
    console.print(Text(shown.title, "bold"))
    for name, text in shown.prompts * (result.prompts > 1):
        console.print(Text(f"{name}: {text}", "dim"))
    console.print(Text(shown.gap))
    for remark in shown.remarks:
        show_remark(remark, console)
    console.print(Text(" | ".join(shown.notes), "dim"))
    console.print(Text(f"\n{shown.meaning} A cell is in ninths of its grid's largest score.", "dim"))
    for grids in (component_grids(result), residual_grids(result)):
        console.print(Columns([part for grid in grids for part in _parts(grid, console.width)], padding=(0, 3)))
    table = Table("", *(Column(x, justify="right") for x in shown.headings if x), "", box=None)
    for name, *values, disagrees in shown.rows(shown.listed):
        cells = (str(value) for value, heading in zip(values, shown.headings, strict=True) if heading)
        table.add_row(name, *cells, Text("disagrees" * disagrees, "yellow"))
    console.print()
    console.print(table)
    for followed in shown.followed:
        console.print(Text.assemble("\n", (followed.name, "bold"), f" takes from: {_strongest(followed.flow.pieces)}"))
        if followed.query:
            console.print(Text(f"  and attends from {followed.query} to: {_strongest(followed.attention, '.0%')}"))


def _parts(grid: Grid, width: int) -> list[Text]:
    """A grid that is too wide is drawn a part at a time."""
    names = [Text(name) for name in (grid.row_title, *grid.rows)]
    margin, scale = max(name.cell_len for name in names), grid.scale
    for name in names:
        name.align("right", margin)
    size, parts = max((width - margin) // CELL - 1, 1), []
    for start in range(0, len(grid.columns), size):
        lines = [Text(f"\n{grid.title}", "bold"), Text(f"9 is {number(scale)[1:]}", "dim")]
        lines.append(Text.assemble(names[0], *(x.rjust(CELL) for x in grid.columns[start : start + size]), style="dim"))
        for name, row in zip(names[1:], grid.cells, strict=True):
            lines.append(Text.assemble(name, *(_cell(cell, scale) for cell in row[start : start + size])))
        parts.append(Text("\n").join(lines))
    return parts


def _cell(cell: Cell | None, scale: float) -> Text:
    if cell is None:
        return Text(" " * CELL)
    share = cell.score / scale if scale else 0
    digit = str(round(9 * share) or "·")
    return Text(digit.rjust(CELL), tint(layout.RED if share >= 0 else layout.BLUE, abs(share)))


def _strongest(pieces: Sequence[layout.Piece], form: str = "+.2g") -> str:
    scored = sorted(((x.score, x.text) for x in pieces if x.score), key=lambda pair: -abs(pair[0]))
    return ", ".join(f"{layout.label(text)} {score:{form}}" for score, text in scored[:STRONGEST]) or "no word"
