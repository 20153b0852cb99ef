"""Components as a figure for a paper: the grids, and the estimates against the measurements."""

import io
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from hf_contrastive.display import layout
from hf_contrastive.display.components import ShownComponents
from hf_contrastive.display.drawing import drawing_with
from hf_contrastive.display.figure import WIDTH, font_families, warn_of_missing
from hf_contrastive.display.grids import Grid, component_grids, residual_grids
from hf_contrastive.display.printed import shade
from hf_contrastive.json_types import JsonValue
from hf_contrastive.result_types import ComponentsFields

# In points.
FONT_SIZE, ROW, FRAME, LINE = 7, 9, 48, 9.5
CAPTION_WIDTH = 118  # characters
MOST_TICKS = 16
_COLOURS = LinearSegmentedColormap.from_list("scores", [np.divide(shade(x, 1), 255) for x in (-1, 0, 1)])


def figure(result: ComponentsFields, kind: str) -> bytes:
    shown, grids, streams = ShownComponents(result), component_grids(result), residual_grids(result)
    prompts = [f"{name}: {layout.shortened(text, 200)}" for name, text in shown.prompts]
    paragraphs = [
        *prompts,
        shown.gap,
        *map(str, shown.remarks),
        f"{shown.meaning} A dot marks what was really changed.",
        " · ".join(shown.notes),
    ]
    caption = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, CAPTION_WIDTH)]
    heights = [
        FRAME + ROW * min(max(len(result.layers), 10), 24),
        FRAME + ROW * max(*(len(grid.rows) for grid in streams), 12),
        LINE * (len(caption) + 1),
    ]
    settings: dict[str, JsonValue] = {
        "pdf.fonttype": 42,
        "font.size": FONT_SIZE,
        "font.family": font_families(),
        "axes.titlesize": "medium",
    }
    with drawing_with({**settings, "axes.grid": False}):
        warn_of_missing("".join([shown.title, *caption, *(name for grid in streams for name in grid.rows)]))
        drawing = Figure(figsize=(WIDTH / 72, (sum(heights) + 2 * LINE) / 72), layout="constrained")
        drawing.suptitle(textwrap.fill(shown.title, 80), fontweight="bold", fontsize=FONT_SIZE + 2)
        top, middle, bottom = drawing.subfigures(3, squeeze=False, height_ratios=heights).flat
        _draw_row(top, grids)
        if axes := _draw_row(middle, streams, with_room=bool(result.measured_prompts)):
            _draw_agreement(axes, result)
        bottom.text(0.01, 0.98, "\n".join(caption), va="top", linespacing=1.3)
        content = io.BytesIO()
        drawing.savefig(content, format=kind, dpi=300)
    return content.getvalue()


def _draw_row(part: SubFigure, grids: list[Grid], with_room: bool = False) -> Axes | None:
    """Returns the room that is left beside them."""
    widths = [1 if len(grid.columns) > 1 else 0.08 for grid in grids] + [0.7] * with_room
    panels = np.ravel(part.subplots(1, len(widths), width_ratios=widths))
    for axes, grid in zip(panels, grids, strict=False):
        scores = np.array([[cell.score if cell else np.nan for cell in row] for row in grid.cells], ndmin=2)
        ends = np.arange(scores.shape[1] + 1) - 0.5, np.arange(len(scores) + 1) - 0.5
        scale = grid.scale or 1
        mesh = axes.pcolormesh(*ends, scores, cmap=_COLOURS.with_extremes(bad="0.9"), vmin=-scale, vmax=scale)
        bar = part.colorbar(
            mesh,
            ax=axes,
            fraction=0.05 if len(grid.columns) > 1 else 0.5,
            pad=0.02 if len(grid.columns) > 1 else 0.2,
            aspect=25,
        )
        bar.locator = MaxNLocator(5, symmetric=True)
        dots = [(x, y) for y, row in enumerate(grid.cells) for x, cell in enumerate(row) if cell and cell.is_measured]
        axes.plot([x for x, _ in dots], [y for _, y in dots], ".", color="black", markersize=1.5)
        columns, rows = (-(-len(names) // MOST_TICKS) for names in (grid.columns, grid.rows))
        rows = 1 if grid.has_tokens else rows
        axes.set_xticks(range(0, len(grid.columns), columns), grid.columns[::columns])
        axes.set_yticks(range(0, len(grid.rows), rows), grid.rows[::rows])
        axes.set(title=textwrap.fill(grid.title, 44 // len(grids) + 6), xlabel=grid.column_title, ylabel=grid.row_title)
        axes.tick_params(length=0)
        axes.invert_yaxis()
    return panels[-1] if with_room else None


def _draw_agreement(axes: Axes, result: ComponentsFields) -> None:
    for records, name, style in ((result.top, "top", "o"), (result.chance, "by chance", "x")):
        points = np.array([[x["estimate"], x["measured"]] for x in records], float).reshape(-1, 2)
        axes.plot(*points.T, style, color="black" if style == "o" else "grey", markersize=2.5, label=name)
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.5, linestyle="--")
    axes.set(title="Each by itself", xlabel="estimate", ylabel="measured", box_aspect=1, anchor="N")
    axes.legend(
        frameon=False, handletextpad=0, loc="upper center", bbox_to_anchor=(0.5, -0.3), ncols=2, columnspacing=0.5
    )
