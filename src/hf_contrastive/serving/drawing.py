"""Each view's state as HTML. An element with `data-action` sends that action back when it is used."""

from collections import Counter
from typing import NamedTuple

from hf_contrastive.display import components, layout
from hf_contrastive.display.cards import card_of
from hf_contrastive.display.templating import macro
from hf_contrastive.serving import browsing, limits
from hf_contrastive.serving.browsing import Filters, Workbook
from hf_contrastive.serving.citing import Cited
from hf_contrastive.serving.explaining import Answer, History, editable_words
from hf_contrastive.serving.inspecting import Inspected
from hf_contrastive.serving.models import Models
from hf_contrastive.serving.rows import Row

SHOWN_LABELS, MOST_LABELS = 6, 200


class LabelRow(NamedTuple):
    name: str
    probability: float | None
    before: float | None
    is_folded: bool


def drawn(view: str, name: str, *arguments: object, **variables: object) -> str:
    return str(macro(f"serving/templates/{view}.html", name)(*arguments, **variables))


def explained(models: Models, history: History) -> str:
    if not (step := history.current):
        return drawn("explain", "welcome")
    compared = history.steps.get(history.compared or 0)
    columns = []
    for number, (model, answer) in enumerate(zip(models.all, step.answers, strict=True)):
        earlier = compared.answers[number] if compared else None
        column: dict[str, object] = {"name": model.name, "error": answer if isinstance(answer, str) else None}
        if isinstance(answer, Answer):
            pane = card_of(answer.explanation).panes[0]
            labels = _label_rows(answer, earlier if isinstance(earlier, Answer) else None)
            column |= {"answer": answer, "pane": pane._replace(diffs=None), "diffs": pane.diffs, "labels": labels}
        columns.append(column)
    explanation, can_change = step.first.explanation, editable_words(models, step)
    return drawn(
        "explain",
        "view",
        step=step,
        question=layout.question(explanation),
        columns=columns,
        words=[index if can_change[index] else None for index in layout.drawn_units(explanation)],
        compared=compared and (compared.number, Row(compared.input, None).text),
        can_undo=step.parent in history.steps,
        can_edit=models.form.head.can_be_edited and explanation.foil is not None,
        classes=models.form.classes,
        has_tokens=models.form.head.has_vocabulary and not (models.form.classes or step.options.get("labels")),
        steps=[(x, Row(x.input, None).text) for x in reversed(list(history.steps.values()))],
    )


def browsed(models: Models, workbook: Workbook, filters: Filters) -> str:
    if not (data := workbook.data):
        return ""
    matching, confusions = workbook.matching(filters), workbook.confusions()
    totals: Counter[str] = Counter()
    for pair, count in confusions.items():
        totals.update(dict.fromkeys(pair, count))
    start = filters.page * browsing.PAGE
    return drawn(
        "data",
        "view",
        workbook=workbook,
        data=data,
        filters=filters,
        names=[model.name for model in models.all],
        matches=len(matching),
        start=start,
        numbers=matching[start : start + browsing.PAGE],
        confusions=confusions,
        classes=sorted(name for name, _ in totals.most_common(browsing.MOST_CLASSES)),
        all_classes=len(totals),
        right=sum(count for (label, prediction), count in confusions.items() if label == prediction),
    )


def changes(workbook: Workbook) -> str:
    return drawn("data", "changes", workbook)


def dropping() -> str:
    return drawn("data", "dropping", limits.UPLOAD_BYTES)


def cited(state: Cited, model: str) -> str:
    return drawn("cite", "view", state, state.shown, list(state.changes()), model)


def inspected(state: Inspected | None) -> str:
    return drawn("components", "view", components.card(state.result), state.python) if state else ""


def message(text: object, kind: str = "problem") -> str:
    return drawn("parts", "message", layout.plain(str(text)), kind)


def _label_rows(answer: Answer, earlier: Answer | None) -> list[LabelRow]:
    sides = [name for name in (answer.explanation.target, answer.explanation.foil) if name is not None]
    names = dict.fromkeys([*(label.name for label in answer.ranking[:MOST_LABELS]), *sides])
    return [
        LabelRow(x, answer.probability(x), earlier and earlier.probability(x), place >= SHOWN_LABELS and x not in sides)
        for place, x in enumerate(names)
    ]
