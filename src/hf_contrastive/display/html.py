"""Heat maps as HTML: a fragment for notebooks, or a self-contained page."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from hf_contrastive.display import layout, sources
from hf_contrastive.display.html_sources import answer_and_sources
from hf_contrastive.display.html_words import coloured
from hf_contrastive.errors import InputError

MAX_TEXTS = 5_000
MAX_WORDS = 500_000  # about 80 MB with three views
MAX_CHARACTERS = 20_000_000


def fragment(explanation: Mapping[str, Any]) -> str:
    body = card(explanation) + "".join(legend(layout.is_signed(x.explanation)) for x in layout.panes(explanation)[:1])
    return f'<style>{_asset("heatmap.css")}</style><div class="hfc">{body}</div>'


def page(explanations: Iterable[Mapping[str, Any]], model: str | None = None) -> str:
    """One file that needs no network. With several explanations, it can be searched and filtered.

    The page of a corpus names its `model`, and shows each text once.
    """
    cards: list[str] = []
    predictions: Counter[str] = Counter()
    contrasts: Counter[str] = Counter()
    words, signed = 0, False
    for result in explanations:
        panes = layout.panes(result)
        words += sum(len(pane.explanation["words"]) for pane in panes)
        check_page_size(len(cards) + 1, words)
        cards.append(card(result, folded=model is not None))
        for _, explanation in panes[:1]:
            predictions[layout.label(explanation["prediction"])] += 1
            contrasts[layout.contrast(explanation)] += 1
            signed |= layout.is_signed(explanation)
    several = len(cards) > 1
    title = layout.title(result) if len(cards) == 1 else f"{len(cards):,} explanations"
    filters = _filters(predictions, contrasts) if several else ""
    about = f"<p>Model: {escape(layout.plain(model))}</p>" if model else ""
    body = f"<h1>{escape(title)}</h1>{about}{filters}{legend(signed) if words else ''}<main>{''.join(cards)}</main>"
    return document(title, body, script=_asset("filter.js") if several else "")


def document(title: str, body: str, styles: Iterable[str] = (), script: str = "") -> str:
    """A page on which nothing can load from elsewhere, and no script but ours can run."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = "".join(map(_asset, ["heatmap.css", "page.css", *styles]))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        f"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'\">"
        f"<title>{escape(title)}</title><style>{style}</style></head>\n"
        f'<body class="hfc">{body}{script and f"<script>{script}</script>"}</body></html>\n'
    )


def check_page_size(texts: int, words: int) -> None:
    if texts > MAX_TEXTS or words > MAX_WORDS:
        raise InputError(
            f"An HTML page holds at most {MAX_TEXTS:,} texts and {MAX_WORDS:,} words, and this is more. "
            "Write .jsonl or .parquet instead, or explain fewer rows."
        )


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def card(result: Mapping[str, Any], marks: Mapping[str, Sequence[int]] | None = None, folded: bool = False) -> str:
    """`marks` holds, for any view, a mask of the words to underline. If `folded`, one view is shown."""
    panes = layout.panes(result)
    if not panes:
        return f"<article><header>{layout.NO_ENTITY}</header><p>{escape(layout.plain(result['text']))}</p></article>\n"
    first, content = panes[0].explanation, _heat_map(panes[0].explanation, marks or {}, folded)
    if layout.picked(result) or len(panes) > 1:
        # Radio buttons and CSS switch the panes, as a notebook runs no script.
        choices = "".join(
            f'<label><input type="radio" name="pane"{" checked" * (index == 0)}>{escape(pane.title)}</label>'
            f"<section>{_heat_map(pane.explanation, marks or {}, folded)}</section>"
            for index, pane in enumerate(panes)
        )
        content = f'<form class="picker"><small>Pick {layout.picked(result) or "a foil"}</small>{choices}</form>'
    return (
        f'<article data-prediction="{escape(layout.label(first["prediction"]))}" '
        f'data-contrast="{escape(layout.contrast(first))}">{content}</article>\n'
    )


def _heat_map(explanation: Mapping[str, Any], marks: Mapping[str, Sequence[int]], folded: bool) -> str:
    place = [f"row {explanation['row']}"] if "row" in explanation else []
    notes = [*map(layout.plain, explanation.get("notes", ())), *place, *_gold(explanation), *layout.notes(explanation)]
    header = f"<header>{escape(' · '.join(notes))}</header>"
    if sources.has_sources(explanation):
        return header + answer_and_sources(explanation)
    rows = [
        f'<dt><small>{line.view}</small>{escape(line.title)}</dt><dd dir="auto" data-view="{escape(line.view)}">'
        f"{coloured(line, marks.get(line.view, ()))}</dd>"
        for line in layout.lines(explanation)
    ]
    if len(rows) > 1 and (folded or len(explanation["words"]) > layout.LONG_TEXT):
        sides = " and ".join(layout.side_title(explanation, side) for side in ("target", "foil"))
        rest = f"<details><summary>Each alone: {escape(sides)}</summary><dl>{''.join(rows[1:])}</dl></details>"
        return f"{header}<dl>{rows[0]}</dl>{rest}"
    return f"{header}<dl>{''.join(rows)}</dl>"


def _gold(explanation: Mapping[str, Any]) -> list[str]:
    return [] if explanation.get("gold") is None else [f"gold label: {layout.label(str(explanation['gold']))}"]


def legend(signed: bool) -> str:
    scale = 'against <i class="signed"></i> for' if signed else "no influence <i></i> most influence, without a sign"
    return (
        f'<p class="legend">{scale}<small>Each heat map has its own scale. Point at a word for its score.</small></p>'
    )


def _filters(predictions: Counter[str], contrasts: Counter[str]) -> str:
    def choices(name: str, counts: Counter[str]) -> str:
        options = "".join(f'<option value="{escape(k)}">{escape(k)} ({n})</option>' for k, n in counts.most_common())
        return f'<label>{name.title()} <select id="{name}"><option value="">all</option>{options}</select></label>'

    return (
        '<nav><label>Search <input id="search" type="search"></label>'
        f'{choices("prediction", predictions)}{choices("contrast", contrasts)}<output id="count"></output></nav>'
    )
