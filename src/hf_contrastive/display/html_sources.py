"""An answer and its sources as HTML: the answers, the units ranked for and against, and the texts, folded."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from hf_contrastive.display import layout, sources
from hf_contrastive.display.html_words import coloured

LONGEST_OPEN = 2000  # characters of a text that is shown unfolded


def answer_and_sources(explanation: Mapping[str, Any]) -> str:
    view, scores = layout.main_view(explanation), explanation["scores"]
    answers = "".join(
        f'<div class="answer"><small>{side} · {escape(chance)}</small>'
        f'<p dir="auto">{_answer(explanation, side, text)}</p></div>'
        for side, text, chance in sources.answers(explanation)
    )
    ranking = _ranking(explanation, scores[view], view)
    if parts := explanation.get("parts"):
        ranking = _picker(explanation, parts, ranking)
    others = "".join(
        f"<details><summary>The {name} alone</summary>{_ranking(explanation, scores[name], name)}</details>"
        for name in ("target", "foil")
        if name != view and scores[name] is not None
    )
    return f'{answers}{ranking}{others}<div class="texts" data-view="{view}">{"".join(_texts(explanation, view))}</div>'


def _answer(explanation: Mapping[str, Any], side: str, text: str) -> str:
    start, end = explanation["focus"] if explanation.get("focus") and side == "target" else (0, 0)
    before, focus, after = (escape(layout.plain(part)) for part in (text[:start], text[start:end], text[end:]))
    return f"{before}<u>{focus}</u>{after}" if focus else after


def _picker(explanation: Mapping[str, Any], parts: Sequence[Mapping[str, Any]], whole: str) -> str:
    panes = [("the whole answer", whole)]
    panes += [(explanation["target"][slice(*x["focus"])], _ranking(explanation, x["scores"], "target")) for x in parts]
    choices = "".join(
        f'<label dir="auto"><input type="radio" name="pane"{" checked" * (index == 0)}>{escape(layout.plain(title))}'
        f"</label><section>{content}</section>"
        for index, (title, content) in enumerate(panes)
    )
    return f'<form class="picker"><small>Pick a sentence</small>{choices}</form>'


def _ranking(explanation: Mapping[str, Any], scores: Sequence[float | None] | None, view: str) -> str:
    sides = sources.strongest(explanation, scores)
    scale = max((abs(source.score) for listed in sides.values() for source in listed), default=1.0)
    titles = {"for": "For the target", "against": "For the foil"} if view == "contrastive" else {}
    tables = []
    for heading, listed in sides.items():
        tint = "against" if heading == "against" else "for"
        rows = "".join(
            f'<tr><td class="{tint}" style="--a:{abs(x.score) / scale:.2f}">{x.score:+.3g}</td><td dir="auto">'
            f"<small>{escape(x.where)}</small><i>{escape(x.before)}</i>{escape(x.text)}<i>{escape(x.after)}</i></td></tr>"
            for x in listed
        )
        tables.append(f"<table><caption>{titles.get(heading, heading.title())}</caption>{rows}</table>")
    return f'<div class="ranking">{"".join(tables)}</div>'


def _texts(explanation: Mapping[str, Any], view: str) -> Iterator[str]:
    """All on one colour scale, so that documents can be compared."""
    units = layout.units_by_segment(explanation, view)
    scale = max((abs(score) for score in explanation["scores"][view] or () if score is not None), default=0.0)
    totals = {segment: sum(score or 0 for _, score in scored) for segment, scored in units.items()}
    largest = max(map(abs, totals.values()), default=0.0) or 1.0
    for segment, (name, text) in enumerate(sources.texts(explanation)):
        total, line = (
            totals.get(segment, 0.0),
            layout.Line(view, name, list(layout.pieces_of(text, units[segment])), scale),
        )
        tint = f'class="{"for" if total >= 0 else "against"}" style="--a:{abs(total) / largest:.2f}"'
        is_open = len(text) <= LONGEST_OPEN and not (segment and explanation.get("documents"))
        cut = " (cut)" * (segment - 1 in (explanation.get("cut_documents") or ()))
        opening = "" if is_open else f' <i dir="auto">{escape(layout.label(text[:200].replace(chr(10), " ")))}</i>'
        yield (
            f"<details{' open' * is_open}><summary><b {tint}>{total:+.3g}</b> {escape(name)}{cut}{opening}</summary>"
            f'<p dir="auto">{coloured(line)}</p></details>'
        )
