"""What each section of a study's report shows. The markup is in `templates/sections.html`."""

import base64
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from markupsafe import Markup

from hf_contrastive.display.templating import macro
from hf_contrastive.evaluation.records import matching
from hf_contrastive.evaluation.report import ReportSection, excerpt_card, report_page, truncation_notes
from hf_contrastive.options import method_properties
from hf_contrastive.studies.answer import COINCIDE
from hf_contrastive.studies.data import StudyData
from hf_contrastive.studies.explaining import GOLD, StudiedModel
from hf_contrastive.studies.models import TIPPING_WORDS, likeness
from hf_contrastive.studies.records import VIEWS, StudyResults, has_estimate
from hf_contrastive.studies.sections import SECTIONS
from hf_contrastive.studies.settings import StudySettings
from hf_contrastive.studies.tables import table_of

EXAMPLES = 3
PAIRS_WITH_EXAMPLES = 30  # per model

_macro = partial(macro, "studies/templates/sections.html")


def report(
    results: StudyResults,
    plots: Mapping[str, str],
    data: StudyData,
    studied: Sequence[StudiedModel],
    settings: StudySettings,
) -> str:
    """`plots` are SVG, by the keys of `SECTIONS`."""
    images = {key: base64.b64encode(svg.encode()).decode() for key, svg in plots.items()}
    bodies = {
        key: _macro("analysis")(section, table_of(section, results[key]), images.get(key))
        for key, section in SECTIONS.items()
        if has_estimate(results[key])
    }
    evidence = bodies.pop("differences", "")
    summary = _macro("summary")(results, data, truncation_notes(results), evidence, results["answer"] == COINCIDE)
    sections = [
        *(ReportSection(key, SECTIONS[key].title, body) for key, body in bodies.items()),
        ReportSection("examples", "Where the two explanations differ most", _examples(data, studied, settings)),
        ReportSection("confusions", "What each model confuses, and why", _confusions(results, studied, settings)),
        ReportSection("left_out", "Left out", _macro("left_out")(results["left_out"])),
    ]
    return report_page(SECTIONS["differences"].title, summary, sections, styles=["studies/templates/study.css"])


def _examples(data: StudyData, studied: Sequence[StudiedModel], settings: StudySettings) -> Markup:
    cards = {}
    for model in studied:
        explained = next(x for x in model.methods if x.method == settings.shown_method)
        sets = {title: (rows, explained.annotated[title, GOLD]) for title, rows in data.annotated.items()}
        for title, (rows, explanations) in (sets or {"test texts": (data.rows, explained.test)}).items():
            least_alike = np.argsort(likeness(explanations).per_text, kind="stable")[:EXAMPLES]
            cards[model.name, title] = [
                excerpt_card(explanations[i], {VIEWS[setting]: mask for setting, mask in rows[i]["masks"].items()})
                for i in least_alike
            ]
    signed = method_properties(settings.shown_method).signed
    return _macro("examples")(cards, signed, is_annotated=bool(data.annotated), pooling=settings.pooling)


def _confusions(results: StudyResults, studied: Sequence[StudiedModel], settings: StudySettings) -> Markup:
    by_model = {}
    for model in studied:
        pairs = []
        for place, record in enumerate(matching(results["confusions"], model=model.name)):
            shown = record["texts"][: EXAMPLES if place < PAIRS_WITH_EXAMPLES else 0]
            pairs.append((record, [excerpt_card(model.mistakes[index]) for index in shown]))
        by_model[model.name] = pairs
    return _macro("confusions")(by_model, settings.shown_method, TIPPING_WORDS)
