"""A view's fields and result as Gradio components, and what every event of a view goes through."""

import base64
import logging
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
from hf_contrastive.serving.visitor import Visitor, Visitors

Updates = dict[Block, Any]
Trigger = Callable[..., Dependency]
Action = Mapping[str, Any]  # the `data-` attributes of the element that was used
PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "trigger_mode": "multiple"}
WITH_THE_MODEL = "model"  # the events that share the limit on what runs at once
RESULT = "result"  # stands for a field, in an error that belongs to none
# A field that the visitor has changed since the request was sent keeps what they typed.
_FILL = "(fills, ...now) => now.map((value, place) => fills?.[place]?.sent === value ? fills[place].new : value)"


class Request(NamedTuple):
    visitor: Visitor
    values: dict[str, Any]  # by field
    action: Action
    commit: Callable[..., None]  # sets the visitor's attributes, or raises if a newer request has come

    def number(self, name: str) -> int:
        return int(self.action[name])


def panel(content: str = "") -> gr.HTML:
    """Our script puts the content on the page, so Gradio never reads a user's text as a template."""
    script = str(asset("serving/templates/panel.js"))
    return gr.HTML(
        content, html_template="<i hidden></i>", js_on_load=script, apply_default_css=False, elem_classes="panel"
    )


def in_words(error: Exception) -> str:
    """Any other error's message might tell of the server, so it goes to the log."""
    if isinstance(error, (InputError, UnsupportedModelError, ServerError)):
        return str(error)
    logging.getLogger(__name__).error("A request failed.", exc_info=error)
    return f"This failed on the server, with a {type(error).__name__}. Its log has the details. Try a shorter text."


class View:
    """Make it where its fields go. `finish` then adds its result."""

    def __init__(self, name: str, visitors: Visitors) -> None:
        self.name, self._visitors = name, visitors
        self.fields: dict[str, Any] = {}
        self._problems: dict[str, gr.HTML] = {}
        self._folds: dict[str, gr.Accordion] = {}

    def add_fields(self, fields: Mapping[str, Field], values: Mapping[str, str] | None = None) -> None:
        for name, field in fields.items():
            value = (values or {}).get(name, "")
            settings: dict[str, Any] = {"label": field.label, "info": field.hint or None, "interactive": True}
            settings["elem_id"] = f"{self.name}-{name}"
            with gr.Column(min_width=150, elem_classes="field"):
                if field.choices:
                    self.fields[name] = gr.Dropdown(field.choices, value=value, filterable=False, **settings)
                else:
                    self.fields[name] = gr.Textbox(value, lines=field.lines, max_lines=12, **settings)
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
            button = label and gr.Button(label, variant="primary", scale=0, elem_id=f"{self.name}-go")
            self._stop = gr.Button("Stop", scale=0, elem_id=f"{self.name}-stop", elem_classes="stop")
            self.status = self._problems[RESULT] = gr.HTML(elem_classes="status", elem_id=f"{self.name}-status")
        self.result, self._fills = panel(content), gr.JSON(visible=False)
        self.at_once(self._stop.click, self._stopped)
        boxes = [field.submit for field in self.fields.values() if isinstance(field, gr.Textbox)]
        return [button.click, *boxes] if button else boxes

    def on(
        self,
        triggers: Sequence[Trigger],
        work: Callable[[Request], Updates],
        also: Iterable[Block] = (),
        turn: str = "",
        **settings: Any,
    ) -> Dependency:
        """`work` may update the result and `also` these. A newer request of the same `turn` cancels it."""

        def handle(
            given: dict[Block, Any],
            event: gr.EventData,
            sender: gr.Request,
            bar: gr.Progress = gr.Progress(),  # noqa: B008
        ) -> Updates:
            def report(progress: Progress) -> None:
                if progress.total > 1 and progress.done:
                    bar((progress.done, progress.total), unit="done")
                elif progress.evaluations > 20:
                    bar((progress.evaluations, None), unit="texts read by the model")

            visitor = self._visitors[sender.session_hash]
            values = {name: given[field] for name, field in self.fields.items()}
            try:
                with visitor.turn(f"{self.name}{turn}", report) as commit:
                    try:
                        updates = work(Request(visitor, values, _action_of(event), commit))
                    except Cancelled:
                        raise
                    except Exception as error:
                        updates = self.problem(error)
                    commit()
            except Cancelled:
                return {self._fills: None}
            return {**self.cleared(), self._fills: None, **updates}

        fields = list(self.fields.values())
        outputs = [self.result, self._fills, *self._problems.values(), *set(self._folds.values()), *also]
        settings = PRIVATE | {"show_progress": "minimal", "show_progress_on": self.status} | settings
        handled = gr.on(triggers, handle, set(fields), outputs, concurrency_id=WITH_THE_MODEL, **settings)
        handled.success(None, [self._fills, *fields], fields, js=_FILL, **PRIVATE)
        self._stop.click(None, cancels=handled, api_visibility="private")  # if it still waits in the queue
        return handled

    def at_once(
        self, trigger: Trigger, work: Callable[[Visitor, Action], Updates], also: Iterable[Block] = ()
    ) -> Dependency:
        """For what needs no model, and so does not wait in the queue."""

        def handle(event: gr.EventData, sender: gr.Request) -> Updates:
            try:
                return work(self._visitors[sender.session_hash], _action_of(event))
            except Exception as error:
                return {self.status: drawing.message(in_words(error))}

        return trigger(handle, None, list(dict.fromkeys([self.status, *also])), queue=False, **PRIVATE)

    def offers(self, source: gr.HTML, file_of: Callable[[Visitor, Action], tuple[str, bytes]]) -> None:
        """A file travels inside the answer to the visitor's own event, so it is nowhere on the server."""
        file = gr.JSON(visible=False)

        def offer(visitor: Visitor, action: Action) -> Updates:
            name, content = file_of(visitor, action)
            return {file: {"name": name, "content": base64.b64encode(content).decode()}, self.status: ""}

        script = str(asset("serving/templates/download.js"))
        self.at_once(source.download, offer, [file]).success(None, file, file, js=script, **PRIVATE)

    def filled(self, values: Mapping[str, str], request: Request) -> Updates:
        sent = request.values
        return {self._fills: [{"sent": sent[name], "new": values.get(name, sent[name])} for name in self.fields]}

    def cleared(self) -> Updates:
        """No error beside any field."""
        return dict.fromkeys(self._problems.values(), "")

    def problem(self, error: Exception) -> Updates:
        name = error.field if isinstance(error, FieldError) and error.field in self._problems else RESULT
        opened: Updates = {self._folds[name]: gr.update(open=True)} if name in self._folds else {}
        return {self._problems[name]: drawing.message(in_words(error)), **opened}

    def _stopped(self, visitor: Visitor, _: Action) -> Updates:
        visitor.stop(self.name)
        return {self.status: drawing.message("Stopped.", "note")}


def _action_of(event: gr.EventData) -> Action:
    return event.action if isinstance(event.target, gr.HTML) else {}


def file_of(name: str, result: Result | None, action: Action) -> tuple[str, bytes]:
    if result is None:
        raise InputError("The server no longer has this result. Ask for it again.")
    path = Path(f"{name}.{action['format']}")
    return path.name, content_of(result, path)
