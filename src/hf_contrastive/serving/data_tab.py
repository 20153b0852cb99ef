"""Which function of `browsing` each event of the tab "Data" calls."""

import base64
from dataclasses import replace
from typing import Any

import gradio as gr

from hf_contrastive.data.table import Reading
from hf_contrastive.errors import Cancelled, InputError
from hf_contrastive.serving import browsing, drawing, explaining, uploads
from hf_contrastive.serving.browsing import Filters, Workbook
from hf_contrastive.serving.events import Action, Request, Updates, View, panel
from hf_contrastive.serving.explain_tab import ExplainTab
from hf_contrastive.serving.forms import Field
from hf_contrastive.serving.limits import FieldError, checked_size
from hf_contrastive.serving.models import Models
from hf_contrastive.serving.rows import Dataset
from hf_contrastive.serving.visitor import Visitor, Visitors

MOST_COLUMNS = 200  # that can be picked
_FIND = ("find it for me", "")
_COLUMNS = {
    "text_column": Field("Column of the texts", is_folded=True, choices=(_FIND,)),
    "label_column": Field("Column of the labels", is_folded=True, choices=(_FIND,)),
    "text_pair_column": Field("Column of the second texts", "for a model that reads pairs", 1, True, (_FIND,)),
}
_FORMAT = {
    "encoding": Field("Encoding", "such as cp1252; then press Enter", is_folded=True),
    "separator": Field("Separator", "of a CSV file's cells; then press Enter", is_folded=True),
}
_UNFILTERED = {"search": "", "show": browsing.ALL, "label": "", "prediction": "", "confidence": "any"}
_REFRESH = "() => document.querySelector('#data-refresh')?.click()"


class DataTab:
    def __init__(
        self, models: Models, visitors: Visitors, tabs: gr.Tabs, tab: gr.Tab, explain: ExplainTab, heading: gr.HTML
    ) -> None:
        self.models, self.visitors, self.tabs, self.explain = models, visitors, tabs, explain
        self.view = view = View("data", visitors)
        dropping = panel(drawing.dropping())
        view.add_form(_COLUMNS | _FORMAT, fold="Columns and format of your file")
        with gr.Column(visible=visitors.data is not None) as self.filters, gr.Row():
            view.add_fields(_filter_fields(models, visitors.data), _UNFILTERED)
        self.changes, fields = panel(), view.fields
        view.finish(None)
        reading = [*(fields[name].input for name in _COLUMNS), *(fields[name].submit for name in _FORMAT)]
        dropdowns = [fields[name] for name in ("label", "prediction", *_COLUMNS)]
        view.on(
            [heading.submit, dropping.submit, *reading], self.read, [self.changes, self.filters, *dropdowns], " file"
        )
        picking = [fields[name].input for name in _UNFILTERED if name != "search"]
        view.on([tab.select, view.result.submit, *picking], self.browse, [self.changes])
        # A text box's `input` is only for keys, and not for what is pasted.
        view.on([fields["search"].change], self.browse, [self.changes], trigger_mode="always_last")
        view.on([view.result.apply], self.predict, turn=" of all rows").then(None, js=_REFRESH)
        explain.view.on([view.result.select], self.open_row, [tabs])
        view.at_once(view.result.edit, self.relabel, [self.changes]).then(None, js=_REFRESH)
        view.at_once(self.changes.edit, self.forget, [self.changes])
        view.offers(view.result, lambda visitor, _: ("rows.json", visitor.workbook.as_json(visitor.filters)))
        view.offers(self.changes, lambda visitor, _: ("corrected.csv", visitor.workbook.as_csv()))

    def read(self, request: Request) -> Updates:
        visitor, action = request.visitor, request.action
        if action:
            visitor.upload = str(action["name"]), base64.b64decode(action["content"])
        if not visitor.upload:
            raise InputError("These fields are for a file that you drop here. Drop one first.")
        visitor.workbook.check_saved()
        self.visitors.check_room()
        # The columns of an earlier file do not hold for a new one.
        values = request.values | dict.fromkeys(_COLUMNS if action else (), "")
        named: dict[str, Any] = {name: checked_size(name, values[name]) or None for name in _COLUMNS | _FORMAT}
        table, notes = uploads.read_upload(*visitor.upload, Reading(**named))
        columns = _FIND, *((column, column) for column in table.columns[:MOST_COLUMNS])
        updates: Updates = {self.view.fields[x]: gr.update(choices=columns, value=values[x]) for x in _COLUMNS}
        try:
            data = Dataset(self.models, table, Reading(**named), notes)
        except InputError as error:
            is_unnamed = "--text-column" in str(error)
            cause = f"Which column of {table.name} holds the texts? Pick it here." if is_unnamed else error
            return updates | self.view.problem(FieldError("text_column", cause))
        Workbook(data).predict_for(Filters())
        visitor.workbook.check_saved()  # they may have changed a label meanwhile
        request.commit(workbook=Workbook(data, kept=visitor.workbook.kept), filters=Filters())
        updates |= {self.view.fields[x]: gr.update(choices=_choices(data), value="") for x in ("label", "prediction")}
        updates |= {self.filters: gr.update(visible=True)}
        return updates | self._drawn(visitor) | self.view.filled(_UNFILTERED, request)

    def browse(self, request: Request) -> Updates:
        values, action, visitor = request.values, request.action, request.visitor
        if action.get("action") == "filter":
            values = values | _UNFILTERED | {name: action.get(name, "") for name in ("label", "prediction")}
        search, workbook = checked_size("search", values["search"]), visitor.workbook
        filters = Filters(
            search, values["label"] or None, values["prediction"] or None, values["show"], values["confidence"]
        )
        if "page" in action:
            filters = replace(filters, page=max(request.number("page"), 0))
        elif replace(visitor.filters, page=0) == filters:
            filters = visitor.filters
        workbook.predict_for(filters)
        if visitor.workbook is not workbook:  # a file has been read meanwhile
            raise Cancelled
        request.commit(filters=filters)
        return self._drawn(visitor) | self.view.filled(values, request)

    def predict(self, request: Request) -> Updates:
        if data := request.visitor.workbook.data:
            data.predict(range(len(data.rows)))
        return {}

    def open_row(self, request: Request) -> Updates:
        row = request.visitor.workbook.opened(request.action["workbook"], request.number("index"))
        history = explaining.from_row(self.models, request.visitor.history, *row)
        return self.explain.showing(history, request) | {self.tabs: gr.Tabs(selected="explain")}

    def relabel(self, visitor: Visitor, action: Action) -> Updates:
        visitor.workbook.relabel(action["workbook"], int(action["index"]), action["value"])
        return {self.changes: drawing.changes(visitor.workbook), self.view.status: ""}

    def forget(self, visitor: Visitor, action: Action) -> Updates:
        del visitor.workbook.kept[int(action["index"])]
        return {self.changes: drawing.changes(visitor.workbook)}

    def _drawn(self, visitor: Visitor) -> Updates:
        rows = drawing.browsed(self.models, visitor.workbook, visitor.filters)
        return {self.view.result: rows, self.changes: drawing.changes(visitor.workbook)}


def _filter_fields(models: Models, data: Dataset | None) -> dict[str, Field]:
    differing = [browsing.DIFFERENT] * (len(models.all) > 1)
    return {
        "search": Field("Search"),
        "show": Field("Show", choices=(browsing.ALL, browsing.ERRORS, browsing.RIGHT, *differing, browsing.CHANGED)),
        "label": Field("Label", choices=_choices(data)),
        "prediction": Field("Prediction", choices=_choices(data)),
        "confidence": Field("Confidence", choices=tuple(browsing.CONFIDENCES)),
    }


def _choices(data: Dataset | None) -> tuple[tuple[str, str], ...]:
    """Names and values, as a label may be called "any"."""
    return ("any", ""), *((name, name) for name in (data.labels if data else ()))
