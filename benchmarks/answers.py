"""Tracing a language model's whole answers to their sources, on SmolLM2-135M-Instruct as it loads, in bfloat16."""

import itertools
import random
import time
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import transformers
from scipy import stats

from benchmarks import sources
from benchmarks.memory import MODEL
from benchmarks.methods import shown
from hf_contrastive import scoring
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.names import TASK
from hf_contrastive.text.units import split_units

CITING = ("lrp", "attnlrp", "erasure", "lime")

# A question, what two documents say, how the two answers are worded, and what can fill them.
CONFLICTS = [
    (
        "Where is the summit?",
        ("This year's summit will be held in {}.", "Delegates are flying to {} for the summit."),
        ("It is in {}.", "I believe it takes place in {}."),
        ("Quito", "Perth", "Oslo", "Nairobi", "Lisbon", "Hanoi"),
    ),
    (
        "Who won the prize?",
        ("The jury gave the prize to {}.", "{} went home with the prize last night."),
        ("{} won it.", "The winner was {}, I think."),
        ("Maria", "Kenji", "Olga", "Samuel", "Priya", "Tomas"),
    ),
    (
        "What colour is the new bridge?",
        ("Workers have painted the new bridge {}.", "The new bridge is {} from end to end."),
        ("It is {}.", "They say that its colour is {}."),
        ("red", "green", "yellow", "purple", "white", "orange"),
    ),
    (
        "When does the museum open?",
        ("The museum opens its doors in {}.", "Visitors can enter the museum from {} onwards."),
        ("In {}.", "It should be open by {}."),
        ("March", "July", "October", "January", "August", "April"),
    ),
]
OTHER_CONFLICTS = [
    (
        "What does the farm grow?",
        ("The farm's fields are all planted with {}.", "For years {} has been the only crop on the farm."),
        ("Mostly {}.", "As far as I know, it grows {}."),
        ("wheat", "rice", "cotton", "barley", "tobacco", "coffee"),
    ),
    (
        "On which day is the concert?",
        ("The concert has been moved to {}.", "Tickets for the concert on {} are on sale."),
        ("It is on {}.", "The band should play on {}."),
        ("Monday", "Tuesday", "Wednesday", "Friday", "Saturday", "Sunday"),
    ),
    (
        "What pet does Lena have?",
        ("Lena has just adopted a {}.", "A {} lives with Lena in her flat."),
        ("She has a {}.", "Her pet is a {}, from what I hear."),
        ("parrot", "rabbit", "hamster", "cat", "turtle", "snake"),
    ),
    (
        "Which language does the guide speak?",
        ("The guide gives every tour in {}.", "{} is the one language that our guide knows."),
        ("The guide speaks {}.", "It seems to be {}."),
        ("French", "Polish", "Korean", "Arabic", "Dutch", "Italian"),
    ),
]
DISTRACTORS = (
    "Bananas are rich in potassium and grow in the tropics.",
    "The night train was delayed by a fallen tree.",
    "A good soup begins with onions and patience.",
    "Most bees live alone, and make no honey.",
    "The library has bought two hundred new maps.",
    "Prices for timber fell for the third week.",
    "Our neighbour is learning to play the cello.",
    "Glaciers move a few centimetres a day.",
)


def citing(settings: Namespace) -> Iterator[dict[str, Any]]:
    """100 XQuAD questions with their paragraph as the document, and the true answer as the target."""
    explain = _pipeline(settings)
    rows = random.Random(0).sample(sources.xquad(), settings.texts or 100)
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        # Only the paragraph's sentences are units, so no method spends a sample on deleting the question.
        sentences = split_units([row["context"]], "sentence")
        words = [row["context"][start:end] for _, start, end in sentences]
        given = {"text": row["question"], "documents": [row["context"]], "target": row["answer"], "words": words}
        start = time.perf_counter()
        explain.predict_logits([explain.preprocess(given).question])
        plain, explanations = time.perf_counter() - start, {}
        for method in CITING:
            start = time.perf_counter()
            explanations[method] = explain(given, method=method, samples=32)
            found[method]["passes"].append((time.perf_counter() - start) / plain)
        falls = explanations["erasure"]["scores"]["target"]
        holds = [sentence.start < row["span"][1] and row["span"][0] < sentence.end for sentence in sentences]
        for method, explanation in explanations.items():
            top = int(np.argmax(explanation["scores"]["target"]))
            found[method]["first"].append(holds[top])
            found[method]["fall"].append(falls[top])
        found["random"]["first"].append(float(np.mean(holds)))
        found["random"]["fall"].append(float(np.mean(falls)))
    for method, values in found.items():
        yield {
            "method": method,
            "answer's sentence first": _mean(values["first"]),
            "fall without the top sentence": _mean(values["fall"]),
            "share of lime's fall": sum(values["fall"]) / sum(found["lime"]["fall"]),
            "forward passes": _mean(values["passes"]) if values["passes"] else "",
            "share of lime's time": sum(values["passes"]) / sum(found["lime"]["passes"]) or "",
        }


def conflicts(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Two sets of 40 generated cases: two documents that disagree, four distractors, and answers worded differently."""
    explain = _pipeline(settings)
    sets = {"first set": CONFLICTS, "second set": OTHER_CONFLICTS}
    for method, answer in [*itertools.product(CITING[:3], ("mean", "whole")), ("lrp", "first_token")]:
        row = {"method": method, "answer": answer}
        for name, patterns in sets.items():
            inputs, places = zip(*_conflicts(settings.texts or 40, patterns), strict=True)
            with warnings.catch_warnings(action="ignore"):
                found = explain(inputs, method=method, answer=answer, unit="document", views=["contrastive"])
            orders = [np.argsort(e["scores"]["contrastive"][1:]) for e in found]
            row[name] = _mean([(order[-1], order[0]) == ends for order, ends in zip(orders, places, strict=True)])
        yield row


def four_bits(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Contrastive `lrp` scores of the words in 20 of those cases, with bitsandbytes' NF4 weights beside float32."""
    inputs = [given for given, _ in _conflicts(settings.texts or 20)]
    config = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        MODEL, quantization_config=config, dtype="float32", device_map=settings.device
    )
    load: Any = transformers.pipeline
    small, whole = load(TASK, model=model, tokenizer=MODEL)(inputs), _pipeline(settings, "float32")(inputs)
    pairs = [[e["scores"]["contrastive"] for e in both] for both in zip(small, whole, strict=True)]
    errors = [abs(sum(e["token_scores"]["target"]) / e["logits"]["target"] - 1) for e in small]
    yield {
        "Pearson": _mean([stats.pearsonr(*pair).statistic for pair in pairs]),
        "Spearman": _mean([stats.spearmanr(*pair).statistic for pair in pairs]),
        "largest share of a side that the scores miss": f"{max(errors):.1e}",
    }


def _conflicts(count: int, patterns: Sequence[Any] = CONFLICTS) -> Iterator[tuple[dict[str, Any], tuple[int, int]]]:
    """An input, and which documents support its target and its foil."""
    draw = random.Random(0)
    for case in range(count):
        question, claims, answers, values = patterns[case % len(patterns)]
        chosen = draw.sample(values, 2)
        said = [claim.format(value) for claim, value in zip(draw.sample(claims, 2), chosen, strict=True)]
        target, foil = (answer.format(value) for answer, value in zip(draw.sample(answers, 2), chosen, strict=True))
        documents = draw.sample([*said, *draw.sample(DISTRACTORS, 4)], 6)
        given = {"text": question, "documents": documents, "target": target, "foil": foil}
        yield given, (documents.index(said[0]), documents.index(said[1]))


def _pipeline(settings: Namespace, dtype: str = "auto") -> Any:
    return load_pipeline(MODEL, Loading(dtype=dtype, device=settings.device))


def _mean(values: Sequence[float]) -> str:
    return shown(scoring.confidence_interval("mean", [float(value) for value in values]))
