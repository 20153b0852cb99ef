"""Heat maps as HTML: a fragment for notebooks, or a self-contained page."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from itertools import starmap
from typing import Any

from hf_contrastive.display import layout, sources
from hf_contrastive.display.gold import ERROR, GoldLabels
from hf_contrastive.display.html_sources import answer_and_sources
from hf_contrastive.display.html_words import coloured
from hf_contrastive.errors import InputError
from hf_contrastive.options import VIEWS

MAX_TEXTS = 5_000
MAX_WORDS = 500_000  # about 80 MB with three views
MAX_CHARACTERS = 20_000_000


def fragment(explanation: Mapping[str, Any]) -> str:
    body = card(explanation) + "".join(legend(layout.is_signed(x.explanation)) for x in layout.panes(explanation)[:1])
    return f'<style>{_asset("heatmap.css")}</style><div class="hfc">{body}</div>'


def page(
    explanations: Iterable[Mapping[str, Any]], model: str | None = None, labels: Sequence[str] | None = None
) -> str:
    """One file that needs no network. With several explanations, it can be searched and filtered.

    The page of a corpus names its `model`, and shows each text once. Explanations with a `gold` label are judged
    against it, for which the model's `labels` help.
    """
    cards: list[tuple[dict[str, str], str]] = []  # what each is filtered by, and its content
    gold, signed = GoldLabels(labels), False
    words = characters = 0
    for result in explanations:
        for _, explanation in (panes := layout.panes(result)):
            copies = math.ceil((1 + len(explanation.get("parts") or ())) / len(VIEWS))
            words += copies * len(explanation["words"])
            characters += copies * sum(map(len, explanation["words"]))
        check_page_size(len(cards) + 1, words, characters)
        cards.append((_filter_values(result), _content(result, {}, folded=model is not None)))
        gold.add(result)
        signed |= any(layout.is_signed(pane.explanation) for pane in panes)
    for (values, _), outcome in zip(cards, gold.outcomes(), strict=True):
        values |= {"outcome": outcome} if outcome else {}
    several = len(cards) > 1
    title = layout.title(result) if len(cards) == 1 else f"{len(cards):,} explanations"
    model = model or (layout.model_name(result) if len(cards) == 1 else None)
    about = [model and f"Model: {layout.plain(model)}", gold.summary()]
    body = (
        f"<h1>{escape(title)}</h1>{''.join(f'<p>{escape(line)}</p>' for line in about if line)}"
        f"{_filters([values for values, _ in cards]) if several else ''}{legend(signed) if words else ''}"
        f"<main>{''.join(starmap(_article, cards))}</main>"
    )
    return document(title, body, script=_asset("search.js") + _asset("filter.js") if several else "")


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


def check_page_size(texts: int, words: int, characters: int = 0) -> None:
    sizes = {"texts": (texts, MAX_TEXTS), "words": (words, MAX_WORDS), "characters": (characters, MAX_CHARACTERS)}
    for unit, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"An HTML page holds at most {limit:,} {unit}, and this is more. {_cure(unit, texts)}")


def _cure(unit: str, texts: int) -> str:
    repeats = "" if unit == "texts" else "A text counts again for each foil, step or entity that it is drawn for. "
    if texts == 1:
        return f"{repeats}Write .jsonl instead, or draw one foil, step or entity, as with `result.against(foil)`."
    return f"{repeats}Write .jsonl or .parquet instead, or explain fewer rows."


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def card(result: Mapping[str, Any], marks: Mapping[str, Sequence[int]] | None = None, folded: bool = False) -> str:
    """`marks` holds, for any view, a mask of the words to underline. If `folded`, one view is shown."""
    return _article(_filter_values(result), _content(result, marks or {}, folded))


def _article(values: Mapping[str, str], content: str) -> str:
    attributes = "".join(f' data-{name}="{escape(value)}"' for name, value in values.items())
    mark = '<strong class="error">✗ error</strong>' if values.get("outcome") == ERROR else ""
    return f"<article{attributes}>{mark}{content}</article>\n"


def _filter_values(result: Mapping[str, Any]) -> dict[str, str]:
    values = {"row": str(result["row"])} if "row" in result else {}
    for _, first in layout.panes(result)[:1]:
        values |= {"prediction": layout.label(first["prediction"]), "contrast": layout.contrast(first)}
    return values


def _content(result: Mapping[str, Any], marks: Mapping[str, Sequence[int]], folded: bool) -> str:
    panes = layout.panes(result)
    if not panes:
        return f"<header>{layout.NO_ENTITY}</header><p>{escape(layout.plain(result['text']))}</p>"
    if len(panes) == 1 and not layout.picked(result):
        return _heat_map(panes[0].explanation, marks, folded)
    # Radio buttons and CSS switch the panes, as a notebook runs no script.
    choices = "".join(
        f'<label><input type="radio" name="pane"{" checked" * (index == 0)}>{escape(pane.title)}</label>'
        f"<section>{_heat_map(pane.explanation, marks, folded)}</section>"
        for index, pane in enumerate(panes)
    )
    return f'<form class="picker"><small>Pick {layout.picked(result) or "a foil"}</small>{choices}</form>'


def _heat_map(explanation: Mapping[str, Any], marks: Mapping[str, Sequence[int]], folded: bool) -> str:
    place = [f"row {explanation['row']}"] if "row" in explanation else []
    notes = [*map(layout.plain, explanation.get("notes", ())), *place, *_gold(explanation), *layout.notes(explanation)]
    header = f"<header>{escape(' · '.join(notes))}</header>"
    if sources.has_sources(explanation):
        return header + answer_and_sources(explanation)
    rows = [
        f"<dt><small>{line.view}</small>{escape(line.title)}</dt>"
        f'<dd dir="auto" tabindex="0" data-view="{line.view}">{coloured(line, marks.get(line.view, ()))}</dd>'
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
    hint = "Each heat map has its own scale. For scores, point at a word or Tab to a text."
    return f'<p class="legend">{scale}<small>{hint}</small></p>'


def _filters(cards: Sequence[Mapping[str, str]]) -> str:
    def menu(name: str) -> str:
        counts = Counter(values[name] for values in cards if name in values)
        options = "".join(f'<option value="{escape(k)}">{escape(k)} ({n})</option>' for k, n in counts.most_common())
        select = f'<select id="{name}"><option value="">all</option>{options}</select>'
        return f"<label>{name.title()} {select}</label>" if counts else ""

    search = '<label>Search <input id="search" type="search" placeholder="words, or a row"></label>'
    return f'<nav>{search}{"".join(map(menu, ("outcome", "prediction", "contrast")))}<output id="count"></output></nav>'
