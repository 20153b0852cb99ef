"""A view's fields and result as Gradio components, and what every event of a view goes through."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
from gradio.blocks import Block
from gradio.events import Dependency

from hf_contrastive.display.saving import Result, content_of
from hf_contrastive.display.templating import asset
from hf_contrastive.errors import Cancelled, InputError, ServerError, UnsupportedModelError
from hf_contrastive.monitoring import Progress
from hf_contrastive.serving import drawing
from hf_contrastive.serving.forms import Field
from hf_contrastive.serving.limits import FieldError
from hf_contrastive.serving.visitor import Visitor

Updates = dict[Block, Any]
Trigger = Callable[..., Dependency]
ERRORS = (InputError, UnsupportedModelError, ServerError)  # those whose messages are for users
PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "trigger_mode": "multiple"}
WITH_THE_MODEL = "model"  # the events that share the limit on what runs at once
RESULT = "result"  # stands for a field, in an error that belongs to none


class Request(NamedTuple):
    visitor: Visitor
    values: dict[str, Any]  # by field
    action: Mapping[str, Any]  # the `data-` attributes of the element that was used
    commit: Callable[..., None]  # sets the visitor's attributes, or raises if a newer request has come

    def number(self, name: str) -> int:
        return int(self.action[name])


def panel(content: str = "") -> gr.HTML:
    """Our script puts the content on the page, so Gradio never reads a user's text as a template."""
    script = str(asset("serving/templates/panel.js"))
    return gr.HTML(
        content, html_template="<i hidden></i>", js_on_load=script, apply_default_css=False, elem_classes="panel"
    )


class View:
    """Make it where its fields go. `finish` then adds its result."""

    def __init__(self, name: str, state: gr.State) -> None:
        self.name, self.state = name, state
        self.fields: dict[str, Any] = {}
        self._problems: dict[str, gr.HTML] = {}
        self._folds: dict[str, gr.Accordion] = {}

    def add_fields(self, fields: Mapping[str, Field], values: Mapping[str, str] | None = None) -> None:
        for name, field in fields.items():
            settings: dict[str, Any] = {
                "label": field.label,
                "info": field.hint or None,
                "elem_id": f"{self.name}-{name}",
            }
            value = (values or {}).get(name, "")
            with gr.Column(min_width=150, elem_classes="field"):
                if field.choices:
                    self.fields[name] = gr.Dropdown(
                        field.choices,
                        value=value or _value(field.choices[0]),
                        filterable=False,
                        interactive=True,
                        **settings,
                    )
                else:
                    self.fields[name] = gr.Textbox(value, lines=field.lines, max_lines=12, interactive=True, **settings)
                self._problems[name] = gr.HTML(elem_classes="beside")

    def add_form(
        self, fields: Mapping[str, Field], values: Mapping[str, str] | None = None, fold: str = "Options"
    ) -> None:
        self.add_fields({name: field for name, field in fields.items() if not field.is_folded}, values)
        if folded := {name: field for name, field in fields.items() if field.is_folded}:
            with gr.Accordion(fold, open=False) as accordion:
                self.add_fields(folded, values)
            self._folds |= dict.fromkeys(folded, accordion)

    def finish(self, label: str | None, content: str = "") -> list[Trigger]:
        """Returns what sends the form: the button with this label, and Enter."""
        with gr.Row(elem_classes="controls"):
            button = label and gr.Button(label, variant="primary", scale=0, min_width=110, elem_id=f"{self.name}-go")
            stop = gr.Button("Stop", scale=0, min_width=70, elem_id=f"{self.name}-stop", elem_classes="stop")
            self.status = self._problems[RESULT] = gr.HTML(elem_classes="status", elem_id=f"{self.name}-status")
        self.result = panel(content)
        stop.click(self._stop, self.state, self.status, queue=False, **PRIVATE)
        boxes = [field.submit for field in self.fields.values() if isinstance(field, gr.Textbox)]
        return [button.click, *boxes] if button else boxes

    def on(
        self,
        triggers: Sequence[Trigger],
        work: Callable[[Request], Updates],
        also: Iterable[Block] = (),
        turn: str = "",
    ) -> Dependency:
        """`work` may update the fields, the result, and `also` these. A newer request of the same `turn` cancels it."""

        def handle(given: dict[Block, Any], event: gr.EventData, bar: gr.Progress = gr.Progress()) -> Updates:  # noqa: B008
            def report(progress: Progress) -> None:
                if progress.total > 1 and progress.done:
                    bar((progress.done, progress.total), unit="done")
                elif progress.evaluations > 20:
                    bar((progress.evaluations, None), unit="texts read by the model")

            visitor, values = given[self.state], {name: given[field] for name, field in self.fields.items()}
            cleared: Updates = dict.fromkeys(self._problems.values(), "")
            try:
                with visitor.turn(f"{self.name}{turn}", report) as commit:
                    try:
                        updates = work(Request(visitor, values, action_of(event), commit))
                    except ERRORS as error:
                        updates = self._problem(error)
                    commit()
            except Cancelled:
                return {self.status: gr.skip()}
            return cleared | updates

        return gr.on(
            triggers,
            handle,
            {self.state, *self.fields.values()},
            list(
                dict.fromkeys(
                    [*self.fields.values(), *self._problems.values(), *self._folds.values(), self.result, *also]
                )
            ),
            concurrency_id=WITH_THE_MODEL,
            **PRIVATE | {"show_progress": "full", "show_progress_on": self.status},
        )

    def offers(self, source: gr.HTML, file_of: Callable[[Visitor, Mapping[str, Any]], tuple[str, bytes]]) -> None:
        """A file travels inside the answer to the visitor's own event, so it is nowhere on the server."""
        file = gr.JSON(visible=False)

        def handle(visitor: Visitor, event: gr.EventData) -> tuple[dict[str, str] | None, str]:
            try:
                name, content = file_of(visitor, action_of(event))
            except ERRORS as error:
                return None, drawing.message(error)
            return {"name": name, "content": base64.b64encode(content).decode()}, ""

        made = source.download(handle, self.state, [file, self.status], **PRIVATE | {"trigger_mode": "once"})
        made.success(None, file, js=str(asset("serving/templates/download.js")))

    def filled(self, values: Mapping[str, str], request: Request) -> Updates:
        return {self.fields[name]: value for name, value in values.items() if value != request.values[name]}

    def _problem(self, error: Exception) -> Updates:
        name = error.field if isinstance(error, FieldError) and error.field in self._problems else RESULT
        opened = {self._folds[name]: gr.update(open=True)} if name in self._folds else {}
        return {self._problems[name]: drawing.message(error), **opened}

    def _stop(self, visitor: Visitor) -> str:
        return drawing.message("Stopped." if visitor.stop(self.name) else "Nothing is running.", "note")


def _value(choice: str | tuple[str, str]) -> str:
    return choice if isinstance(choice, str) else choice[1]


def action_of(event: gr.EventData) -> Mapping[str, Any]:
    return event.action if isinstance(event.target, gr.HTML) else {}


def file_of(name: str, result: Result | None, action: Mapping[str, Any]) -> tuple[str, bytes]:
    if result is None:
        raise InputError("There is no result to save yet.")
    path = Path(f"{name}.{action['format']}")
    return path.name, content_of(result, path)
