"""The page's tabs. Those with few events are set up here."""

import gradio as gr

from hf_contrastive.serving import citing, drawing, inspecting, limits
from hf_contrastive.serving.data_tab import DataTab
from hf_contrastive.serving.events import Action, Request, Updates, View, file_of, panel
from hf_contrastive.serving.explain_tab import ExplainTab
from hf_contrastive.serving.models import Models
from hf_contrastive.serving.rows import Dataset, Row
from hf_contrastive.serving.visitor import Visitor, Visitors


def add_tabs(app: gr.Blocks, models: Models, data: Dataset | None) -> None:
    visitors = Visitors(data)
    # It hears of a file that is dropped anywhere, as a tab is not on the page until it is opened.
    heading = panel(drawing.drawn("parts", "heading", [model.name for model in models.all], limits.UPLOAD_BYTES))
    with gr.Tabs() as tabs:
        with gr.Tab("Explain", id="explain"):
            explain = ExplainTab(models, visitors)
        with gr.Tab("Data", id="data") as tab:
            DataTab(models, visitors, tabs, tab, explain, heading)
        with gr.Tab("Cite"):
            _add_cite_tab(models, visitors)
        with gr.Tab("Components") as tab:
            _add_components_tab(models, visitors, tab)

    def leave(sender: gr.Request) -> None:
        visitors.leave(sender.session_hash)

    app.unload(leave)


def _add_cite_tab(models: Models, visitors: Visitors) -> None:
    if not models.can_cite:
        gr.HTML(drawing.drawn("cite", "unavailable"), apply_default_css=False)
        return
    view = View("cite", visitors)
    view.add_form(citing.FIELDS, citing.EXAMPLE)

    def act(request: Request) -> Updates:
        if "off" in request.action and request.visitor.cited:
            cited = citing.switched(models.first, request.visitor.cited, frozenset(map(int, request.action["off"])))
        else:
            cited = citing.asked(models.first, request.values)
        request.commit(cited=cited)
        return {view.result: drawing.cited(cited, models.first.name)}

    def file(visitor: Visitor, action: Action) -> tuple[str, bytes]:
        return file_of("sources", visitor.cited.result if visitor.cited else None, action)

    view.on([*view.finish("Find the sources"), view.result.submit], act)
    view.offers(view.result, file)


def _add_components_tab(models: Models, visitors: Visitors, tab: gr.Tab) -> None:
    if not models.has_components:
        gr.HTML(drawing.drawn("components", "unavailable"), apply_default_css=False)
        return
    view, about = View("components", visitors), panel()
    view.add_form(inspecting.FIELDS)

    def act(request: Request) -> Updates:
        inspected = inspecting.inspected(models, request.visitor.history.current, request.values)
        request.commit(inspected=inspected)
        return {view.result: drawing.inspected(inspected)}

    def introduce(visitor: Visitor, _: Action) -> Updates:
        """A result for another text or contrast is taken off the page."""
        step, earlier = visitor.history.current, visitor.inspected
        text = drawing.drawn("components", "about", step and Row(step.input, None).text, step and step.contrast)
        is_current = step and earlier and (earlier.step.number, earlier.step.contrast) == (step.number, step.contrast)
        return {about: text, view.result: drawing.inspected(earlier if is_current else None), **view.cleared()}

    def file(visitor: Visitor, action: Action) -> tuple[str, bytes]:
        return file_of("components", visitor.inspected.result if visitor.inspected else None, action)

    view.on(view.finish("Look inside"), act)
    view.at_once(tab.select, introduce, [about, view.result, *view.cleared()])
    view.offers(view.result, file)
