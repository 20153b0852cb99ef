"""`report.html`: a title, a summary, and sections with a list of contents, in one page that needs no network."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from hf_contrastive.display.cards import Card, ViewMasks, card_of
from hf_contrastive.display.diffs import diffs
from hf_contrastive.display.excerpts import around_strongest, excerpt
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.templating import render
from hf_contrastive.display.verdicts import remarks
from hf_contrastive.evaluation.run import ResultsHeader
from hf_contrastive.result_types import ExplanationFields

EXCERPT_WORDS = 400  # that are shown of a longer text, or of the two texts of a pair together


class ReportSection(NamedTuple):
    anchor: str
    title: str
    body: Markup  # from a template's macro


def report_page(title: str, summary: Markup, sections: Iterable[ReportSection], styles: Sequence[str] = ()) -> str:
    """A section with an empty body is left out. `styles` are further CSS files, by their paths in the package."""
    return render(
        "evaluation/templates/report.html",
        title=title,
        summary=summary,
        sections=[section for section in sections if section.body.strip()],
        styles=["evaluation/templates/report.css", *styles],
    )


def truncation_notes(results: ResultsHeader) -> list[str]:
    cut = [model for model in results["models"] if model["truncated"]]
    return [f"The length limit truncated {counted(model['truncated'], 'text')} for {model['name']}." for model in cut]


def excerpt_card(explanation: ExplanationFields, marks: ViewMasks | None = None) -> Card:
    """The heat map of a text, or of the part of a long one around its strongest word. `marks` cover the whole text."""
    kept = around_strongest(explanation, EXCERPT_WORDS)
    kept_marks = {view: [mask[word] for word in kept] for view, mask in (marks or {}).items()}
    card = card_of(excerpt(ExplanationFields(explanation, check=None, edit_search=None), kept), kept_marks)
    # These two speak of words by their places in the whole text.
    whole = [pane._replace(remarks=remarks(explanation), diffs=diffs(explanation)) for pane in card.panes]
    return card._replace(panes=whole)
