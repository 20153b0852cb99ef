"""Whether `cite` tells a sourced answer from an unsourced one, finds its source, and flags a changed word."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.checks import result_path
from benchmarks.citation_cases import Case, cases, wrong_answer
from benchmarks.tuning import share
from hf_contrastive import Explainer
from hf_contrastive.citing import claims, search, words
from hf_contrastive.explainer import tracing
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.storage import read_cached_json, write_json

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"]
QUESTIONS, CHANGES = 200, 50


def explainers(settings: Namespace) -> Iterator[tuple[str, Explainer]]:
    for model in settings.language_models:
        yield Path(model).name, load_pipeline(model, Loading(device=settings.device))


def as_input(case: Case, has_source: bool, answer: str | None = None) -> dict[str, Any]:
    return {"text": case.question, "documents": case.documents(has_source), "target": answer or case.answer}


def traced(settings: Namespace, explain: Explainer, name: str, inputs: Sequence[dict[str, Any]]) -> list[list[Any]]:
    """The claims of each input. They are kept in `--work`, where a longer run finds those of a shorter one."""
    path = result_path(settings, f"citations-{name}", explain, inputs[0], [claims, search, words, tracing])
    found = read_cached_json(path) or []
    for input_ in inputs[len(found) :]:
        found.append(explain.cite(input_).claims)
        write_json(path, found)
    return found[: len(inputs)]


def with_and_without(settings: Namespace, explain: Explainer, chosen: Sequence[Case]) -> tuple[list[Any], list[Any]]:
    """Each answer's best-supported claim, with the true sentence and without it. Nearly all have only one."""
    inputs = [as_input(case, has_source) for case in chosen for has_source in (True, False)]
    best = [max(found, key=lambda claim: claim["support"]) for found in traced(settings, explain, "support", inputs)]
    return best[::2], best[1::2]


def auroc(positives: Sequence[float], negatives: Sequence[float]) -> float:
    return float(roc_auc_score([True] * len(positives) + [False] * len(negatives), [*positives, *negatives]))


def resamples(questions: int) -> np.ndarray:
    return np.random.default_rng(0).integers(questions, size=(2000, questions))


def with_interval(estimate: float, resampled: Sequence[float], form: str = ".3f") -> str:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{estimate:{form}} ({low:{form}}, {high:{form}})"


def clocked(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def support(settings: Namespace) -> Iterator[dict[str, Any]]:
    """XQuAD's answers against eight sentences of their article, with and without the true one. Shares in percent."""
    chosen = cases(settings.tuning)[: settings.texts or QUESTIONS]
    for name, explain in explainers(settings):
        present, absent = with_and_without(settings, explain, chosen)
        scores = np.array([[claim["support"] for claim in found] for found in (present, absent)])
        sourced = [(claim, case) for claim, case in zip(present, chosen, strict=True) if claim["verdict"] == "sourced"]
        yield {
            "model": name,
            "questions": len(chosen),
            "AUROC": with_interval(auroc(*scores), [auroc(*scores[:, drawn]) for drawn in resamples(len(chosen))]),
            "sourced, with": share([claim["verdict"] == "sourced" for claim in present]),
            "sourced, without": share([claim["verdict"] == "sourced" for claim in absent]),
            "partly, without": share([claim["verdict"] == "partly" for claim in absent]),
            "first source right": share([x["sources"][0]["segment"] == case.place + 1 for x, case in sourced]),
        }


def changed(settings: Namespace) -> Iterator[dict[str, Any]]:
    """The true sentence as the answer, with its number or name changed, and as it is. Shares in percent."""
    everything = cases(settings.tuning)
    pairs = [(case, wrong) for case in everything if (wrong := wrong_answer(case, everything))]
    by_sentence = {case.sentence: (case, wrong) for case, wrong in pairs[::-1] if case.sentence.count(case.answer) == 1}
    pairs = [pair for pair in pairs if by_sentence.get(pair[0].sentence) == pair][: settings.texts or CHANGES]
    inputs = [as_input(x, True, x.sentence.replace(x.answer, word)) for x, wrong in pairs for word in (wrong, x.answer)]
    for name, explain in explainers(settings):
        found = traced(settings, explain, "changed", inputs)
        flagged = [{word for claim in answer for word in claim["unsourced_words"]} for answer in found[::2]]
        is_clean = [all(claim["verdict"] == "sourced" for claim in answer) for answer in found]
        yield {
            "model": name,
            "cases": len(pairs),
            "that word is flagged": share(
                [not x.isdisjoint(y.split()) for x, (_, y) in zip(flagged, pairs, strict=True)]
            ),
            "changed, and called sourced": share(is_clean[::2]),
            "unchanged, and called sourced": share(is_clean[1::2]),
        }
