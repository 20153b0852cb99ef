"""What the models show by themselves: their scores (Table 2), their mistakes, and what contrast changes (Table 1)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats

from hf_contrastive.results.explanation import Explanation
from hf_contrastive.scoring.classification import classification_scores
from hf_contrastive.scoring.estimates import Statistic, mean_of
from hf_contrastive.scoring.statistics import entropy_statistics, spearman_statistics
from hf_contrastive.studies.data import Data
from hf_contrastive.studies.explaining import PREDICTED, Explained, Subject
from hf_contrastive.studies.records import VIEWS, Record, measured, number

TIPPING_WORDS = 3  # per text


def classification(data: Data, subject: Subject) -> Iterator[Record]:
    scores = classification_scores(subject.predictions, [row["label"] for row in data.test], data.labels)
    whole = {"model": subject.name, "label": None, "n": len(data.test)}
    for name, f1 in (("micro", scores["micro_f1"]), ("macro", scores["macro_f1"])):
        yield {**whole, "measure": f"{name}-F1", "estimate": number(f1)}
    for label in data.labels:
        own = {"label": label, "n": scores["support"][label], "training": data.training_support.get(label)}
        yield {**whole, **own, "measure": "F1", "estimate": scores["f1"][label]}


def methods(data: Data, subject: Subject, pairings: Sequence[Record]) -> Iterator[Record]:
    """Faithfulness, agreement with people and cost, side by side."""
    for method, measures in subject.faithfulness.items():
        for name in ("deletion_area", "comprehensiveness", "sufficiency"):
            keys = {"model": subject.name, "method": method, "measure": name.replace("_", " ")}
            yield {**keys, **measured(mean_of(measures[name]))}
    wanted = {"mode": PREDICTED, "human": "non-contrastive", "explanation": "contrastive", "label": None}
    for own in [*subject.methods, *subject.outside]:
        for record in pairings:
            if (wanted | own.keys).items() <= record.items():
                values = {key: record[key] for key in ("n", "estimate", "low", "high", "random")}
                yield {**own.keys, "measure": f"kappa, {record['set']}", **values}
        if own.test:
            yield {**own.keys, "measure": "seconds a text", "n": len(own.test), "estimate": own.seconds_per_text}


def confusions(data: Data, subject: Subject) -> Iterator[Record]:
    """Per pair of gold label and prediction, how often each word was among those most for the prediction."""
    pairs = defaultdict(list)
    for index in subject.mistakes:
        pairs[data.test[index]["label"], subject.predictions[index]].append(index)
    for (label, prediction), texts in sorted(pairs.items(), key=lambda item: -len(item[1])):
        counts = Counter(word for index in texts for word in _tipping(subject.mistakes[index]))
        keys = {"model": subject.name, "label": label, "prediction": prediction}
        yield {**keys, "n": len(texts), "words": dict(counts.most_common(8)), "texts": texts}


def contrast(data: Data, explained: Explained) -> Iterator[Record]:
    found, alike = explained.test, likeness(explained.test)
    yield {**explained.keys, "measure": "spearman", **measured(alike)}
    for setting, view in VIEWS.items():
        entropy = entropy_statistics([explanation["scores"][view] for explanation in found])["entropy"]
        yield {**explained.keys, "measure": f"{setting} entropy", **measured(entropy)}
        yield {**explained.keys, "measure": f"confidence and {setting} entropy", **_with_confidence(found, entropy)}
    yield {**explained.keys, "measure": "confidence and spearman", **_with_confidence(found, alike)}


def likeness(found: Sequence[Explanation]) -> Statistic:
    """Spearman between the two settings, over the texts' own tokens."""

    def own_tokens(explanation: Explanation, view: str) -> list[float]:
        pairs = zip(explanation["token_scores"][view], explanation["token_words"], strict=True)
        return [score for score, word in pairs if word is not None]

    return spearman_statistics(*([own_tokens(e, view) for e in found] for view in VIEWS.values()))["spearman"]


def _with_confidence(found: Sequence[Explanation], figure: Statistic) -> Record:
    gaps = np.array([e["probabilities"]["target"] - e["probabilities"]["foil"] for e in found])
    pairs = np.stack([gaps, figure.per_text])[:, ~np.isnan(figure.per_text)]
    if min(len(np.unique(side)) for side in pairs) < 3:
        return {"n": pairs.shape[1], "estimate": None}
    result: Any = stats.spearmanr(*pairs)
    return {"n": pairs.shape[1], "estimate": number(result.statistic), "p": float(result.pvalue)}


def _tipping(explanation: Explanation) -> list[str]:
    scored = zip(explanation["scores"]["contrastive"], explanation["words"], strict=True)
    ranked = sorted(((score, word.casefold()) for score, word in scored if (score or 0) > 0), reverse=True)
    return list(dict.fromkeys(word for _, word in ranked if any(map(str.isalnum, word))))[:TIPPING_WORDS]
