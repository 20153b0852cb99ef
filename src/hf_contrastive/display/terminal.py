"""Heat maps in a terminal. User text goes in as `Text`, so Rich never reads it as markup."""

from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from hf_contrastive.display import layout, sources
from hf_contrastive.display.citations import cited_answer
from hf_contrastive.display.diffs import Diffs, diffs
from hf_contrastive.display.verdicts import Remark, remarks
from hf_contrastive.result_types import (
    CONFIRMED,
    CitationsFields,
    Drawable,
    EntitiesFields,
    ExplanationFields,
    UnitScores,
)

STRONGEST = 5


def show(result: Drawable, console: Console | None = None, top: int | None = None) -> None:
    """With `top`, a table of that many units takes the place of the heat map."""
    console = console or Console()
    panes = layout.panes(result)
    if not panes:
        console.print(layout.NO_ENTITY)
    for pane in panes:
        if len(panes) > 1 or isinstance(result, EntitiesFields):
            console.rule(Text(pane.title, "bold"))
        for remark in remarks(pane.explanation):
            show_remark(remark, console)
        if top:
            _show_top(pane.explanation, console, top)
        elif sources.has_sources(pane.explanation):
            _show_sources(pane.explanation, console)
        else:
            _show(pane.explanation, console)
        if edits := diffs(pane.explanation):
            _show_diffs(edits, console)


def show_remark(remark: Remark, console: Console) -> None:
    colour = "bold green" if remark.kind == CONFIRMED else "bold yellow"
    console.print(Text.assemble((f"{remark.kind.title()}: ", colour), remark.text))


def show_citations(result: CitationsFields, console: Console | None = None) -> None:
    console, shown, answer = console or Console(), cited_answer(result), Text()
    for claim in shown.claims:
        answer.append(layout.plain(claim.before))
        for text, is_unsourced in claim.stretches:
            answer.append(layout.plain(text), "bold underline yellow" if is_unsourced else "")
        if claim.marks:
            answer.append(" " + "".join(f"[{number}]" for number in claim.marks), "bold green")
        if claim.lack:
            answer.append(f" [{claim.lack}]", "bold yellow")
    console.print(answer.append(layout.plain(shown.ending)), end="\n\n")
    for passage in shown.passages:
        where = (f" {shown.where(passage)}: ", "dim")
        console.print(Text.assemble((f"[{passage.number}]", "bold green"), where, layout.plain(passage.source["text"])))
    console.print(Text("\n" * bool(shown.passages) + " ".join(filter(None, [shown.summary, shown.outcome])), "bold"))
    console.print(Text(" ".join(shown.notes), "dim"))


def _show_diffs(edits: Diffs, console: Console) -> None:
    """With the marks of `git diff --word-diff`, which also serve where there is no colour."""
    marks = {"old": ("[-{}-]", "red"), "new": ("{{+{}+}}", "bold green"), "heading": ("{}", "dim"), "same": ("{}", "")}
    console.print(Text(f"\n{edits.title}", "bold"))
    for caption, pieces in edits.edits:
        console.print(Text.assemble(*((marks[kind][0].format(text), marks[kind][1]) for text, kind in pieces)))
        console.print(Text(f"  {caption}", "dim"))


def _show_top(explanation: ExplanationFields, console: Console, top: int) -> None:
    console.print(Text(" | ".join(layout.notes(explanation))))
    console.print(Text(layout.question(explanation), "bold"))
    table = Table(Column("score", justify="right"), "segment", "offsets", explanation.unit or "word", box=None)
    for unit in layout.ranked(explanation, explanation.scores[layout.main_view(explanation)])[:top]:
        cells = f"{unit['score']:+.3g}", str(unit["segment"]), str(unit["offsets"]), layout.plain(unit["text"])
        table.add_row(*map(Text, cells))
    console.print(table)


def _show_sources(explanation: ExplanationFields, console: Console) -> None:
    console.print(Text(" | ".join(layout.notes(explanation))))
    for side, text, likelihood in sources.answers(explanation):
        console.print(Text.assemble(f"{side}: ", (layout.plain(text.strip()), "bold"), (f" ({likelihood})", "dim")))
    console.print(_ranking(explanation, explanation.scores[layout.main_view(explanation)], sources.RANKED))
    for part in explanation.parts or ():
        console.print(Text.assemble("\n", (layout.plain(explanation.target[slice(*part["focus"])]), "bold")))
        console.print(_ranking(explanation, part["scores"], 2))


def _ranking(explanation: ExplanationFields, scores: UnitScores | None, count: int) -> Table:
    table = Table("", Column("score", justify="right"), "from", explanation.unit or "word", box=None)
    for heading, listed in sources.strongest(explanation, scores, count).items():
        for index, passage in enumerate(listed):
            score = Text(f"{passage.score:+.3g}", tint(layout.RED if passage.score > 0 else layout.BLUE, 0.6))
            unit = f"«{passage.text}»" if passage.before or passage.after else passage.text
            text = Text.assemble((passage.before, "dim"), unit, (passage.after, "dim"))
            table.add_row("" if index else heading, score, Text(passage.where), text)
    return table


def _show(explanation: ExplanationFields, console: Console) -> None:
    signed = layout.is_signed(explanation)
    console.print(Text(" | ".join(layout.notes(explanation))))
    if explanation.at:
        console.print(Text(layout.question(explanation), "bold"))
    lines = list(layout.lines(explanation))
    shown = lines if len(explanation.words) <= layout.LONG_TEXT else lines[:1]
    for line in shown:
        console.print(Text.assemble("\n", f"{line.view}: ", (line.title, "bold")))
        console.print(Text.assemble(*((piece.text, _style(line, piece)) for piece in line.pieces)))
        # The numbers also keep the output of use where there is no colour.
        for name, sign in (("for", 1), ("against", -1)) if signed else (("strongest", 1),):
            scored = [(piece.score, piece.text) for piece in line.pieces if piece.score and piece.score * sign > 0]
            scored.sort(key=lambda pair: -abs(pair[0]))
            if scored:
                listed = ", ".join(f"{layout.label(word)} {score:+.3g}" for score, word in scored[:STRONGEST])
                console.print(Text(f"  {name}: {listed}", "dim"))
    if len(shown) < len(lines):
        console.print(Text("\nFor the target or the foil alone, pass --views target or --views foil.", "dim"))
    keys = [(" for ", layout.RED), (" against ", layout.BLUE)] if signed else [(" influence, unsigned ", layout.RED)]
    if console.color_system and not console.no_color:
        console.print(Text.assemble("\n", *((key, tint(rgb, 1)) for key, rgb in keys), " each row has its own scale"))


def _style(line: layout.Line, piece: layout.Piece) -> Style:
    if piece.score is None:
        return Style(dim=True, strike=True) if piece.is_word else tint(layout.RED, 0)
    style = tint(layout.RED if piece.score >= 0 else layout.BLUE, line.strength(piece.score))
    return style + Style(bold=True, underline=True) if piece.is_asked else style


def tint(rgb: tuple[int, int, int], strength: float) -> Style:
    """Black on a shade of white, as the terminal's own background is unknown."""
    shade = (255 + (channel - 255) * 0.75 * strength for channel in rgb)
    return Style(color=Color.from_rgb(0, 0, 0), bgcolor=Color.from_rgb(*shade))
