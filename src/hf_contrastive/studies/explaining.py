"""All the explanations that a study needs of one model."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.data.table import DataRow
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.model import CachedModel, ModelRecord
from hf_contrastive.evaluation.requests import ExplanationRequest, request_for
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.studies.data import StudyData
from hf_contrastive.studies.external_scores import ExternalScores
from hf_contrastive.studies.records import StudyRecord
from hf_contrastive.studies.settings import StudySettings

# The paper's code explains the model's best class against its second best, or the gold label against people's foil.
PREDICTED, GOLD = "predicted", "gold"


@dataclass(frozen=True)
class MethodExplanations:
    """One model's explanations by one method."""

    model: str
    method: str
    test: list[Explanation]
    annotated: dict[tuple[str, str], list[Explanation]]  # by set and mode
    seconds_per_text: float | None

    @property
    def keys(self) -> StudyRecord:
        return {"model": self.model, "method": self.method}


@dataclass(frozen=True)
class StudiedModel:
    """What the analyses need of a model, which itself need not stay in memory."""

    name: str
    record: ModelRecord
    classes: int
    predictions: list[str]  # of the test texts, in the dataset's names
    mistakes: dict[int, Explanation]  # by test text: why the prediction rather than the gold label?
    methods: list[MethodExplanations]
    external: list[MethodExplanations]  # other tools' scores, of the annotated texts' predictions alone
    faithfulness: dict[str, dict[str, list[float]]]  # by method or "random", and by measure: a value per text


def explain_all(
    model: CachedModel, data: StudyData, settings: StudySettings, tools: Sequence[ExternalScores]
) -> StudiedModel:
    shown = _explained(model, settings.shown_method, data.rows, list(map(_request, data.rows)))
    predictions = [explanation.prediction for explanation in shown]
    mistakes = _mistakes(model, settings.shown_method, data.rows, predictions)
    methods = [_by_method(model, method, data) for method in settings.methods]  # last, so that all work is timed
    external = [_by_tool(model, tool, methods[0]) for tool in tools]
    explained = [texts for x in methods for texts in (x.test, *x.annotated.values())]
    truncated = {explanation.text for texts in explained for explanation in texts if explanation.truncated}
    return StudiedModel(
        name=model.name,
        record=model.record(len(truncated)),
        classes=len(model.classes),
        predictions=[model.dataset_labels.get(prediction, prediction) for prediction in predictions],
        mistakes=mistakes,
        methods=methods,
        external=external,
        faithfulness=_faithfulness(model, methods, tools, settings.faithfulness_texts),
    )


def _by_method(model: CachedModel, method: str, data: StudyData) -> MethodExplanations:
    def explained(rows: Rows, mode: str) -> list[Explanation]:
        requests = [_gold_request(row, model.model_labels) if mode == GOLD else _request(row) for row in rows]
        return _explained(model, method, rows, requests)

    test = explained(data.rows, PREDICTED)
    annotated = {
        (title, mode): explained(rows, mode) for title, rows in data.annotated.items() for mode in (PREDICTED, GOLD)
    }
    return MethodExplanations(model.name, method, test, annotated, model.seconds_per_text(method))


def _by_tool(model: CachedModel, tool: ExternalScores, base: MethodExplanations) -> MethodExplanations:
    annotated = {
        (title, mode): tool.over(explanations, "annotated texts", model.model_labels, model.classes)
        for (title, mode), explanations in base.annotated.items()
        if mode == PREDICTED
    }
    return MethodExplanations(model.name, tool.name, [], annotated, None)


def _mistakes(model: CachedModel, method: str, rows: Rows, predictions: Sequence[str]) -> dict[int, Explanation]:
    golds = [model.model_labels[row["label"]] for row in rows]
    wrong = [index for index, gold in enumerate(golds) if predictions[index] != gold]
    requests = [_request(rows[index], predictions[index], golds[index]) for index in wrong]
    return dict(zip(wrong, _explained(model, method, [rows[index] for index in wrong], requests), strict=True))


def _faithfulness(
    model: CachedModel, methods: Sequence[MethodExplanations], tools: Sequence[ExternalScores], texts: int
) -> dict[str, dict[str, list[float]]]:
    if not texts:
        return {}
    available = len(methods[0].test)
    drawn = random.Random(0).sample(range(available), min(texts, available))
    sampled = {explained.method: [explained.test[index] for index in drawn] for explained in methods}
    base = sampled[methods[0].method]
    for tool in tools:
        sampled[tool.name] = tool.over(base, "test texts drawn for faithfulness", model.model_labels, model.classes)
    return model.faithfulness(sampled, {tool.name: tool.identity for tool in tools})


def _request(row: DataRow, target: str | None = None, foil: str | None = None) -> ExplanationRequest:
    return request_for(texts_of(row), target, foil, row.get("words"))


def _gold_request(row: DataRow, model_labels: Mapping[str, str]) -> ExplanationRequest:
    foil = row.get("foil")
    return _request(row, model_labels[row["label"]], foil and model_labels.get(foil, foil))


def _explained(
    model: CachedModel, method: str, rows: Rows, requests: Sequence[ExplanationRequest]
) -> list[Explanation]:
    """One for each row. A study leaves no text out, as its models are compared with people on all of them."""
    cached = model.explanations(method, requests)
    for index, reason in cached.failures.items():
        raise InputError(f"{rows[index]['row']}: {reason}")
    explanations = dict(cached.read())
    return [explanations[index] for index in range(len(rows))]
