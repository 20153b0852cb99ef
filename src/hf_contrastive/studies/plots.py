"""Every figure is one kind of plot: a dot per record with its interval, and a tick at its random baseline."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hf_contrastive.display.drawing import drawing_with
from hf_contrastive.json_types import JsonValue
from hf_contrastive.studies.records import StudyRecord
from hf_contrastive.studies.sections import Section
from hf_contrastive.studies.tables import grouped, heading

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vP"
NARROWEST = 0.02  # of an axis, which would otherwise spread rounding errors over its width
STYLE: dict[str, JsonValue] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "svg.fonttype": "none",  # text stays text, in any script that the reader has a font for
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class _Look(TypedDict):
    """How one series is drawn."""

    color: str
    marker: str
    markersize: float


def plot(section: Section, records: Sequence[StudyRecord]) -> str:
    """As SVG."""
    panels, rows, series = (grouped(records, keys) for keys in (section.groups, section.rows, section.series))
    looks: dict[str, _Look] = {
        name: {"color": COLOURS[i % len(COLOURS)], "marker": MARKERS[i % len(MARKERS)], "markersize": 4}
        for i, name in enumerate(series)
    }
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = math.ceil(len(panels) / across)
    height = min(down * (0.8 + len(rows) * (0.1 + 0.075 * len(series))) + 0.7, 200)
    with drawing_with(STYLE):
        figure = Figure(figsize=(9, height), layout="constrained")
        grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False)
        for axes, (title, panel) in zip(grid.flat, panels.items(), strict=False):
            _panel(axes, section, panel, list(rows), looks)
            axes.set_title(textwrap.fill(title, 108 // across), fontsize=9)
        left, right = grid.flat[0].get_xlim()
        if right - left < NARROWEST:
            grid.flat[0].set_xlim(left - NARROWEST / 2, right + NARROWEST / 2)
        for axes in grid.flat[len(panels) :]:
            axes.set_visible(False)
        key = {name: Line2D([], [], **look) for name, look in looks.items()}
        if any("random" in record for record in records):
            key["random ranking"] = Line2D([], [], color="grey", marker="|", linestyle="")
        columns = min(len(key), 2 if max(map(len, key)) > 40 else 3)
        figure.legend(list(key.values()), list(key), loc="outside upper center", ncols=columns, frameon=False)
        figure.supxlabel(section.axis or "", fontsize=9)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def _panel(
    axes: Axes, section: Section, records: Sequence[StudyRecord], rows: list[str], looks: dict[str, _Look]
) -> None:
    numbers = {row: number for number, row in enumerate(rows)}
    for place, (name, look) in enumerate(looks.items()):
        series = [r for r in records if heading(r, section.series) == name and r["estimate"] is not None]
        heights = [numbers[heading(r, section.rows)] + 0.8 * ((place + 0.5) / len(looks) - 0.5) for r in series]
        values = [[r["estimate"], r.get("low"), r.get("high"), r.get("random")] for r in series]
        estimates, low, high, random = np.array(values, dtype=float).reshape(-1, 4).T  # `None` becomes NaN
        axes.hlines(heights, low, high, color=look["color"], linewidth=1)
        axes.plot(estimates, heights, linestyle="", **look)
        for estimate, height, end in zip(estimates, heights, high, strict=True):
            at = (estimate if math.isnan(end) else end, height)
            text = f"{estimate:.2f}"
            axes.annotate(text, at, (4, 0), textcoords="offset points", va="center", fontsize=5.5, color=look["color"])
        axes.plot(random, heights, color="grey", marker="|", markersize=4, linestyle="")
    for row in range(0, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", zorder=0)
    axes.axvline(0, color="grey", linewidth=0.6)
    axes.set_yticks(range(len(rows)), [row if len(row) < 50 else f"{row[:22]}…{row[-26:]}" for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5)
    axes.margins(x=0.12)
    axes.tick_params(axis="y", length=0, labelleft=True)
    axes.tick_params(axis="x", labelbottom=True)
