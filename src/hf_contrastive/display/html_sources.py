"""An answer and its sources as HTML: the answers, the units ranked for and against, and the texts, folded."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from hf_contrastive.display import layout, sources
from hf_contrastive.display.html_words import coloured

LONGEST_OPEN = 2000  # characters of a text that is shown unfolded
Scores = Sequence[float | None] | None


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
    texts = "".join(_texts(explanation, [scores[view], *(part["scores"] for part in parts or ())]))
    return f'{answers}{ranking}{others}<div class="texts" data-view="{view}">{texts}</div>'


def _answer(explanation: Mapping[str, Any], side: str, text: str) -> str:
    start, end = explanation["focus"] if explanation.get("focus") and side == "target" else (0, 0)
    before, focus, after = (escape(layout.plain(part)) for part in (text[:start], text[start:end], text[end:]))
    return f"{before}<u>{focus}</u>{after}" if focus else after


def _picker(explanation: Mapping[str, Any], parts: Sequence[Mapping[str, Any]], whole: str) -> str:
    panes = [("the whole answer", whole)]
    panes += [(explanation["target"][slice(*x["focus"])], _ranking(explanation, x["scores"], "target")) for x in parts]
    choices = "".join(
        f'<label dir="auto"><input type="radio" name="pane" value="{index}"{" checked" * (index == 0)}>'
        f"{escape(layout.plain(title))}</label><section>{content}</section>"
        for index, (title, content) in enumerate(panes)
    )
    # CSS cannot compare two attributes, so each sentence needs a rule to show its colours in the texts below.
    picked = ",".join(
        f'.hfc .picker:has([value="{index}"]:checked) ~ .texts [data-part="{index}"]' for index in range(len(panes))
    )
    style = f"<style>{picked}{{display:revert}}</style>"
    return f'{style}<form class="picker"><small>Pick a sentence</small>{choices}</form>'


def _ranking(explanation: Mapping[str, Any], scores: Scores, view: str) -> str:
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


def _texts(explanation: Mapping[str, Any], scorings: Sequence[Scores]) -> Iterator[str]:
    """Each text is there once for each scoring: that of the whole answer, and then those of its sentences."""
    drawn = [list(_coloured_texts(explanation, scores)) for scores in scorings]
    for segment, (name, text) in enumerate(sources.texts(explanation)):
        totals, bodies = "", ""
        for index, texts in enumerate(drawn):
            part, (total, body) = f' data-part="{index}"' * (len(drawn) > 1), texts[segment]
            totals += f"<span{part}>{total}</span>"
            bodies += f'<p dir="auto" tabindex="0"{part}>{body}</p>'
        is_open = len(text) <= LONGEST_OPEN and not (segment and explanation.get("documents"))
        cut = " (cut)" * (segment - 1 in (explanation.get("cut_documents") or ()))
        opening = "" if is_open else f' <i dir="auto">{escape(layout.label(text[:200].replace(chr(10), " ")))}</i>'
        yield f"<details{' open' * is_open}><summary>{totals} {escape(name)}{cut}{opening}</summary>{bodies}</details>"


def _coloured_texts(explanation: Mapping[str, Any], scores: Scores) -> Iterator[tuple[str, str]]:
    """Each text's total and its words, all on one colour scale, so that documents can be compared."""
    units = layout.units_by_segment(explanation, scores)
    scale = max((abs(score) for score in scores or () if score is not None), default=0.0)
    totals = {segment: sum(score or 0 for _, score in scored) for segment, scored in units.items()}
    largest = max(map(abs, totals.values()), default=0.0) or 1.0
    for segment, (name, text) in enumerate(sources.texts(explanation)):
        total = totals.get(segment, 0.0)
        tint = f'class="{"for" if total >= 0 else "against"}" style="--a:{abs(total) / largest:.2f}"'
        line = layout.Line(layout.main_view(explanation), name, list(layout.pieces_of(text, units[segment])), scale)
        yield f"<b {tint}>{total:+.3g}</b>", coloured(line)
