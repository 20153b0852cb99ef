"""What the models show by themselves: their scores (Table 2), their mistakes, and what contrast changes (Table 1)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from hf_contrastive.evaluation.records import matching
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.scoring.classification import classification_scores
from hf_contrastive.scoring.estimates import Statistic, mean_of
from hf_contrastive.scoring.statistics import entropy_statistics, spearman_statistics
from hf_contrastive.studies.data import StudyData
from hf_contrastive.studies.explaining import PREDICTED, MethodExplanations, StudiedModel
from hf_contrastive.studies.records import VIEWS, MistakeRecord, StudyRecord, measured, number

TIPPING_WORDS = 3  # per text


def classification(data: StudyData, model: StudiedModel) -> Iterator[StudyRecord]:
    scores = classification_scores(model.predictions, [row["label"] for row in data.rows], data.labels)
    overall: StudyRecord = {"model": model.name, "label": None, "n": len(data.rows)}
    yield {**overall, "measure": "micro-F1", "estimate": number(scores["micro_f1"])}
    yield {**overall, "measure": "macro-F1", "estimate": number(scores["macro_f1"])}
    for label in data.labels:
        sizes: StudyRecord = {"n": scores["support"][label], "training": data.training_support.get(label)}
        yield {"model": model.name, "label": label, **sizes, "measure": "F1", "estimate": scores["f1"][label]}


def methods(model: StudiedModel, pairings: Sequence[StudyRecord]) -> Iterator[StudyRecord]:
    """Faithfulness, agreement with people and cost, side by side."""
    for method, measures in model.faithfulness.items():
        for name in ("deletion_area", "comprehensiveness", "sufficiency"):
            keys: StudyRecord = {"model": model.name, "method": method, "measure": name.replace("_", " ")}
            yield {**keys, **measured(mean_of(measures[name]))}
    overall = matching(pairings, mode=PREDICTED, human="non-contrastive", explanation="contrastive", label=None)
    for explained in [*model.methods, *model.external]:
        for record in matching(overall, model=model.name, method=explained.method):
            yield {
                **explained.keys,
                "measure": f"kappa, {record['set']}",
                "n": record["n"],
                "estimate": record["estimate"],
                "low": record["low"],
                "high": record["high"],
                "random": record["random"],
            }
        if explained.test:
            seconds = explained.seconds_per_text
            yield {**explained.keys, "measure": "seconds a text", "n": len(explained.test), "estimate": seconds}


def confusions(data: StudyData, model: StudiedModel) -> Iterator[MistakeRecord]:
    """Per pair of gold label and prediction, how often each word was among those most for the prediction."""
    pairs = defaultdict(list)
    for index in model.mistakes:
        pairs[data.rows[index]["label"], model.predictions[index]].append(index)
    for (label, prediction), texts in sorted(pairs.items(), key=lambda item: -len(item[1])):
        counts = Counter(word for index in texts for word in _tipping(model.mistakes[index]))
        words = dict(counts.most_common(8))
        yield {
            "model": model.name,
            "label": label,
            "prediction": prediction,
            "n": len(texts),
            "words": words,
            "texts": texts,
        }


def contrast(explained: MethodExplanations) -> Iterator[StudyRecord]:
    explanations = explained.test
    alike = likeness(explanations)
    yield {**explained.keys, "measure": "spearman", **measured(alike)}
    for setting, view in VIEWS.items():
        entropy = entropy_statistics([explanation["scores"][view] for explanation in explanations])["entropy"]
        yield {**explained.keys, "measure": f"{setting} entropy", **measured(entropy)}
        yield {
            **explained.keys,
            "measure": f"confidence and {setting} entropy",
            **_with_confidence(explanations, entropy),
        }
    yield {**explained.keys, "measure": "confidence and spearman", **_with_confidence(explanations, alike)}


def likeness(explanations: Sequence[Explanation]) -> Statistic:
    """Spearman between the two settings, over the texts' tokens, without special ones or a template's."""

    def text_tokens(explanation: Explanation, view: str) -> list[float]:
        pairs = zip(explanation["token_scores"][view], explanation["token_words"], strict=True)
        return [score for score, word in pairs if word is not None]

    return spearman_statistics(*([text_tokens(e, view) for e in explanations] for view in VIEWS.values()))["spearman"]


def _with_confidence(explanations: Sequence[Explanation], statistic: Statistic) -> StudyRecord:
    gaps = np.array([e["probabilities"]["target"] - e["probabilities"]["foil"] for e in explanations])
    pairs = np.stack([gaps, statistic.per_text])[:, ~np.isnan(statistic.per_text)]
    if min(len(np.unique(side)) for side in pairs) < 3:
        return {"n": pairs.shape[1], "estimate": None}
    result = stats.spearmanr(*pairs)
    return {"n": pairs.shape[1], "estimate": number(result.statistic), "p": float(result.pvalue)}


def _tipping(explanation: Explanation) -> list[str]:
    scored = zip(explanation["scores"]["contrastive"], explanation["words"], strict=True)
    ranked = sorted(((score, word.casefold()) for score, word in scored if (score or 0) > 0), reverse=True)
    return list(dict.fromkeys(word for _, word in ranked if any(map(str.isalnum, word))))[:TIPPING_WORDS]
