"""Which function of `explaining` each event of the tab "Explain" calls."""

from dataclasses import replace

from hf_contrastive.serving import drawing, explaining
from hf_contrastive.serving.events import Action, Request, Updates, View, file_of, panel
from hf_contrastive.serving.explaining import Answer, History
from hf_contrastive.serving.limits import checked_size
from hf_contrastive.serving.models import Models
from hf_contrastive.serving.visitor import Visitor, Visitors


class ExplainTab:
    def __init__(self, models: Models, visitors: Visitors) -> None:
        self.models, self.examples = models, models.form.examples()
        self.view = view = View("explain", visitors)
        view.add_form(models.form.fields, models.form.blank() | self.examples[0])
        examples = panel(drawing.drawn("parts", "examples", [example["text"] for example in self.examples]))
        sending = view.finish("Explain", drawing.explained(models, History()))
        view.on([*sending, examples.submit, view.result.submit], self.act)
        view.offers(view.result, self.file)
        view.at_once(view.result.select, self.keep)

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

    def file(self, visitor: Visitor, action: Action) -> tuple[str, bytes]:
        answer = visitor.history.step(int(action["step"])).answers[int(action["index"])]
        return file_of("explanation", answer.explanation if isinstance(answer, Answer) else None, action)

    def keep(self, visitor: Visitor, action: Action) -> Updates:
        visitor.workbook.keep(visitor.history.step(int(action["step"])).input, checked_size("label", action["value"]))
        return {self.view.status: drawing.message("Kept. You can save it as a file under “Data”.", "note")}
