"""The tabs, and which of the views' functions each event calls."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gradio as gr

from hf_contrastive.data.table import Reading
from hf_contrastive.errors import InputError
from hf_contrastive.serving import browsing, citing, drawing, explaining, inspecting, limits, rows
from hf_contrastive.serving.browsing import Filters, Workbook
from hf_contrastive.serving.events import ERRORS, PRIVATE, Request, Updates, View, action_of, file_of, panel
from hf_contrastive.serving.explaining import Answer, History
from hf_contrastive.serving.forms import Field
from hf_contrastive.serving.limits import checked_size
from hf_contrastive.serving.models import Models
from hf_contrastive.serving.rows import Dataset, Row
from hf_contrastive.serving.visitor import Visitor

ANY = ("any", "")  # a dropdown's name and value
_READING = ("text_column", "text_pair_column", "label_column", "encoding")


def add_tabs(models: Models, data: Dataset | None) -> None:
    state = gr.State(Visitor(), delete_callback=Visitor.stop)
    # It hears of a file that is dropped anywhere, as a tab is not on the page until it is opened.
    heading = panel(drawing.drawn("parts", "heading", [model.name for model in models.all], limits.UPLOAD_BYTES))
    with gr.Tabs() as tabs:
        with gr.Tab("Explain", id="explain"):
            explain = ExplainTab(models, data, state)
        with gr.Tab("Data", id="data") as tab:
            DataTab(models, data, state, tabs, tab, explain, heading)
        with gr.Tab("Cite"):
            _add_cite_tab(models, state)
        with gr.Tab("Components") as tab:
            _add_components_tab(models, state, tab)


class ExplainTab:
    def __init__(self, models: Models, data: Dataset | None, state: gr.State) -> None:
        self.models, self.data, self.view = models, data, View("explain", state)
        view, form = self.view, models.form
        self.examples = form.examples()
        view.add_form(form.fields, form.blank() | self.examples[0])
        examples = panel(drawing.drawn("parts", "examples", [example["text"] for example in self.examples]))
        sending = view.finish("Explain", drawing.explained(models, History()))
        view.on([*sending, examples.submit, view.result.submit], self.act)
        view.offers(view.result, self.file)
        view.result.select(self.keep, state, view.status, queue=False, **PRIVATE)

    def act(self, request: Request) -> Updates:
        models, history, action, number = self.models, request.visitor.history, request.action, request.number
        match action.get("action"):
            case None:
                history = explaining.typed(models, history, models.form.checked(request.values))
                return self.showing(history, request, fills=False)
            case "example":
                history = explaining.typed(models, history, models.form.blank() | self.examples[number("index")])
            case "target" | "foil":
                history = explaining.with_side(models, history, number("step"), action["action"], action["name"])
            case "entity":
                history = explaining.with_entity(models, history, number("step"), number("index"))
            case "word":
                history = explaining.with_word(models, history, number("step"), number("index"), action["value"])
            case "edits":
                history = explaining.with_edits(models, history, number("step"))
            case "take":
                history = explaining.with_edit_taken(models, history, number("step"), number("index"))
            case "show":
                history = history.showing(history.step(number("step")))
            case "compare":
                history = replace(history, compared=number("step"))
        # What is being typed stays, unless another text is now shown.
        return self.showing(history, request, fills=history.number != request.visitor.history.number)

    def showing(self, history: History, request: Request, fills: bool = True) -> Updates:
        content, step = drawing.explained(self.models, history), history.step(history.number)
        request.commit(history=history)
        values = self.models.form.values_of(step.input, step.options) if fills else {}
        return {self.view.result: content, **self.view.filled(values, request)}

    def file(self, visitor: Visitor, action: Mapping[str, Any]) -> tuple[str, bytes]:
        answer = visitor.history.step(int(action["step"])).answers[int(action["index"])]
        return file_of("explanation", answer.explanation if isinstance(answer, Answer) else None, action)

    def keep(self, visitor: Visitor, event: gr.EventData) -> str:
        action, workbook = action_of(event), visitor.work_on(self.data)
        try:
            workbook.keep(visitor.history.step(int(action["step"])).input, checked_size("label", action["value"]))
        except ERRORS as error:
            return drawing.message(error)
        return drawing.message("Kept. You can save it as a file under “Data”.", "note")


class DataTab:
    def __init__(
        self,
        models: Models,
        data: Dataset | None,
        state: gr.State,
        tabs: gr.Tabs,
        tab: gr.Tab,
        explain: ExplainTab,
        heading: gr.HTML,
    ) -> None:
        self.models, self.data, self.tabs, self.explain = models, data, tabs, explain
        self.view = view = View("data", state)
        dropping = panel(drawing.dropping())
        columns = {name: Field(name.replace("_", " ").capitalize(), is_folded=True) for name in _READING}
        view.add_form(columns, fold="If a file is not read as it should be")
        shows = [
            browsing.ALL,
            browsing.ERRORS,
            browsing.RIGHT,
            *[browsing.DIFFERENT] * (len(models.all) > 1),
            browsing.CHANGED,
        ]
        classes = (ANY, *((name, name) for name in (data.labels if data else ())))
        filters = {"search": Field("Search"), "show": Field("Show", choices=tuple(shows))}
        filters |= {"label": Field("Label", choices=classes), "prediction": Field("Prediction", choices=classes)}
        filters["confidence"] = Field("Confidence", choices=tuple(browsing.CONFIDENCES))
        with gr.Column(visible=data is not None) as self.opened, gr.Row():
            view.add_fields(filters)
        self.changes = panel()
        view.finish(None)
        also = [self.opened, self.changes]
        view.on([heading.submit, dropping.submit, *(view.fields[name].submit for name in _READING)], self.read, also)
        # A text box's `input` is only for keys, and not for what is pasted.
        filtering = [view.fields[name].change if name == "search" else view.fields[name].input for name in filters]
        view.on([tab.select, view.result.submit, *filtering], self.browse, also)
        view.on([view.result.apply], self.predict, turn=" of all rows").then(
            None, js="() => document.querySelector('#data-refresh')?.click()"
        )
        explain.view.on([view.result.select], self.open_row, [tabs])
        view.result.edit(self.relabel, state, [self.changes, view.status], queue=False, **PRIVATE)
        view.offers(self.changes, lambda visitor, _: ("corrected.csv", visitor.work_on(data).as_csv()))

    def read(self, request: Request) -> Updates:
        visitor, action, workbook = request.visitor, request.action, request.visitor.work_on(self.data)
        if action:
            visitor.upload = str(action["name"]), base64.b64decode(action["content"])
        if not visitor.upload:
            raise InputError("These fields are for a file that you drop here. Drop one first.")
        workbook.check_saved()
        reading = Reading(**{name: checked_size(name, request.values[name]).strip() or None for name in _READING})
        data = rows.uploaded(self.models, *visitor.upload, reading)
        workbook, fields = Workbook(data, kept=workbook.kept), self.view.fields
        updates = self._drawn(request, workbook, Filters())
        choices = gr.update(choices=[ANY, *((name, name) for name in data.labels)], value="")
        updates |= {fields["label"]: choices, fields["prediction"]: dict(choices), fields["search"]: ""}
        return updates | {
            fields["show"]: browsing.ALL,
            fields["confidence"]: "any",
            self.opened: gr.update(visible=True),
        }

    def browse(self, request: Request) -> Updates:
        values, action = request.values, request.action
        if action.get("action") == "cell":
            values = values | {"label": action["label"], "prediction": action["prediction"], "search": ""}
            values |= {"show": browsing.ALL, "confidence": "any"}
        search, label, prediction = (
            checked_size("search", values["search"]),
            values["label"] or None,
            values["prediction"] or None,
        )
        filters = Filters(search, label, prediction, values["show"], values["confidence"])
        if "page" in action:
            filters = replace(filters, page=max(request.number("page"), 0))
        elif replace(request.visitor.filters, page=0) == filters:
            filters = request.visitor.filters
        return self._drawn(request, request.visitor.work_on(self.data), filters) | self.view.filled(values, request)

    def predict(self, request: Request) -> Updates:
        if data := request.visitor.work_on(self.data).data:
            data.predict(range(len(data.rows)))
        return {}

    def open_row(self, request: Request) -> Updates:
        workbook, number = request.visitor.work_on(self.data), request.number("index")
        history = explaining.from_row(self.models, request.visitor.history, *workbook.opened(number))
        return self.explain.showing(history, request) | {self.tabs: gr.Tabs(selected="explain")}

    def relabel(self, visitor: Visitor, event: gr.EventData) -> tuple[str, str]:
        action, workbook = action_of(event), visitor.work_on(self.data)
        try:
            workbook.relabel(int(action["index"]), action["value"])
        except ERRORS as error:
            return drawing.changes(workbook), drawing.message(error)
        return drawing.changes(workbook), ""

    def _drawn(self, request: Request, workbook: Workbook, filters: Filters) -> Updates:
        workbook.predict_for(filters)
        updates = {
            self.view.result: drawing.browsed(self.models, workbook, filters),
            self.changes: drawing.changes(workbook),
        }
        request.commit(workbook=workbook, filters=filters)
        return updates


def _add_cite_tab(models: Models, state: gr.State) -> None:
    if not models.can_cite:
        gr.HTML(drawing.drawn("cite", "unavailable"), apply_default_css=False)
        return
    view = View("cite", state)
    view.add_form(citing.FIELDS, citing.EXAMPLE)

    def act(request: Request) -> Updates:
        if "off" in request.action and request.visitor.cited:
            cited = citing.switched(models.first, request.visitor.cited, frozenset(map(int, request.action["off"])))
        else:
            cited = citing.asked(models.first, request.values)
        request.commit(cited=cited)
        return {view.result: drawing.cited(cited)}

    view.on([*view.finish("Find the sources"), view.result.submit], act)
    view.offers(view.result, lambda visitor, action: file_of("sources", visitor.cited and visitor.cited.result, action))


def _add_components_tab(models: Models, state: gr.State, tab: gr.Tab) -> None:
    if not models.has_components:
        gr.HTML(drawing.drawn("components", "unavailable"), apply_default_css=False)
        return
    view, about = View("components", state), panel()
    view.add_form(inspecting.FIELDS)

    def act(request: Request) -> Updates:
        inspected = inspecting.inspected(models, request.visitor.history.current, request.values)
        request.commit(inspected=inspected)
        return {view.result: drawing.inspected(inspected)}

    def introduce(visitor: Visitor) -> str:
        step = visitor.history.current
        return drawing.drawn("components", "about", step and Row(step.input, None).text, step and step.contrast)

    view.on(view.finish("Look inside"), act)
    tab.select(introduce, state, about, queue=False, **PRIVATE)
    view.offers(
        view.result,
        lambda visitor, action: file_of("components", visitor.inspected and visitor.inspected.result, action),
    )
