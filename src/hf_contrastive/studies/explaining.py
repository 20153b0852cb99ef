"""Asking one model all that the study needs."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_contrastive.data.labelled import Rows
from hf_contrastive.explainer.naming import label_names
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.studies.data import Data
from hf_contrastive.studies.outside import Outside
from hf_contrastive.studies.settings import StudySettings
from hf_contrastive.studies.store import Store

# The paper's code explains the model's best class against its second best, or the gold label against people's foil.
PREDICTED, GOLD = "predicted", "gold"


@dataclass(frozen=True)
class Explained:
    """One model's explanations by one method."""

    model: str
    method: str
    test: list[Explanation]
    annotated: dict[tuple[str, str], list[Explanation]]  # by set and mode
    seconds_per_text: float | None

    @property
    def keys(self) -> dict[str, str]:
        return {"model": self.model, "method": self.method}


@dataclass(frozen=True)
class Subject:
    """A model under study."""

    name: str
    predictions: list[str]  # of the test texts, in the dataset's names
    mistakes: dict[int, Explanation]  # by test text: why the prediction rather than the gold label?
    methods: list[Explained]
    faithfulness: dict[str, dict[str, list[float]]]  # by method or "random", and by measure: a value per text
    outside: list[Explained]  # other tools' scores, of the annotated texts' predictions alone
    classes: int


def ask(
    name: str, explain: Any, data: Data, settings: StudySettings, folder: Path, outside: Sequence[Outside]
) -> Subject:
    names, options = label_names(name, explain, data.labels, settings.labels)
    options |= {key: getattr(settings, key) for key in ("template", "pooling", "max_length", "batch_size", "samples")}
    store = Store(folder, explain, {**options, "views": ("target", "foil", "contrastive")})

    def asked(rows: Rows, mode: str) -> Rows:
        if mode == PREDICTED:
            return [{**row, "target": None, "foil": None} for row in rows]
        return [
            {**row, "target": names[row["label"]], "foil": names.get(row.get("foil", ""), row.get("foil"))}
            for row in rows
        ]

    tests = {method: store.get(method, asked(data.test, PREDICTED)) for method in settings.methods}
    predictions = [found["prediction"] for found in tests[settings.shown_method]]
    wrong = {
        index: {**row, "target": prediction, "foil": names[row["label"]]}
        for index, (row, prediction) in enumerate(zip(data.test, predictions, strict=True))
        if prediction != names[row["label"]]
    }
    mistakes = dict(zip(wrong, store.get(settings.shown_method, list(wrong.values())), strict=True))
    methods = []
    for method in settings.methods:
        annotated = {
            (title, mode): store.get(method, asked(rows, mode))
            for title, rows in data.annotated.items()
            for mode in (PREDICTED, GOLD)
        }
        methods.append(Explained(name, method, tests[method], annotated, store.seconds_per_text(method)))
    back = {own: label for label, own in names.items()}
    size = settings.faithfulness_texts
    drawn = random.Random(0).sample(range(len(data.test)), min(size, len(data.test)))
    sampled = {explained.method: [explained.test[i] for i in drawn] for explained in methods}
    base, others = methods[0], []
    classes = explain.label_names(explain.options(**options))
    for tool in outside:
        sampled[tool.name] = tool.over(sampled[base.method], "test texts drawn for faithfulness", names, classes)
        annotated = {
            key: tool.over(x, "annotated texts", names, classes)
            for key, x in base.annotated.items()
            if key[1] == PREDICTED
        }
        others.append(Explained(name, tool.name, [], annotated, None))
    faithfulness = store.faithfulness(sampled, {tool.name: tool.identity for tool in outside}) if size else {}
    return Subject(name, [back.get(x, x) for x in predictions], mistakes, methods, faithfulness, others, len(classes))
