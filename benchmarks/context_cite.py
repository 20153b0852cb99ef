"""`cite` beside the `context-cite` package (Cohen-Wang et al. 2024), whose settings are tuned on other articles."""

import itertools
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import transformers

from benchmarks.citation_cases import Case, cases
from benchmarks.citations import (
    MODELS,
    as_input,
    auroc,
    clocked,
    explainers,
    resamples,
    with_and_without,
    with_interval,
)
from benchmarks.peers import Peer, running
from benchmarks.tuning import share
from hf_contrastive.citing.claims import PREFILL, claims_in, prefill_for
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.storage import digest, read_cached_json, write_json

Fit = tuple[int, float]  # ablations and the lasso's alpha

VERSION = "0.0.4"
FITS = list(itertools.product((16, 32, 64), (0.01, 0.1, 0.001)))
DEFAULT = (64, 0.01)
POWERS = (0, 0.5, 1)  # of the answer's length, by which its scores are divided
BATCH_SIZES = (1, 4, 16)
TUNING_QUESTIONS, QUESTIONS, TIMED = 20, 60, 8

_tokenizer = cache(transformers.AutoTokenizer.from_pretrained)


def accuracy(settings: Namespace) -> Iterator[dict[str, Any]]:
    """On the first questions of `support`. ContextCite's top score stands for its support. Shares are in percent.

    Its default settings take up to four times as long as the tuned ones, and run on the smallest model only.
    """
    chosen = cases(settings.tuning)[: settings.texts or QUESTIONS]
    draws, places = resamples(len(chosen)), np.array([case.place for case in chosen])
    tuned = _tuned(settings)
    for model, (name, explain) in zip(settings.language_models, explainers(settings), strict=True):
        is_smallest = model == MODELS[0]
        rivals = {"tuned": tuned} | ({"default": (DEFAULT, 0.0)} if is_smallest else {})
        fits = FITS if is_smallest else [tuned[0]]
        with _peer(settings, model) as peer:
            by_fit = _scores(settings, model, peer, chosen, fits)
        present, absent = with_and_without(settings, explain, chosen)
        ours = np.array([[claim["support"] for claim in x] for x in (present, absent)])
        firsts = np.array([claim["sources"][0]["segment"] - 1 if claim["sources"] else -1 for claim in present])
        tools = {"cite": (ours, firsts == places, np.flatnonzero(firsts >= 0))}
        for kind, (fit, power) in rivals.items():
            theirs = by_fit[:, :, fits.index(fit)] / _lengths(model, chosen) ** power
            surest = np.argsort(-theirs[0].max(-1))[: (firsts >= 0).sum()]  # as many as `cite` names a source for
            tool = f"ContextCite, {kind}: {fit[0]} ablations, alpha {fit[1]}, over length^{power}"
            tools[tool] = theirs.max(-1), theirs[0].argmax(-1) == places, surest
        for tool, (scores, is_right, cited) in tools.items():
            lead = [auroc(*ours[:, drawn]) - auroc(*scores[:, drawn]) for drawn in draws]
            yield {
                "model": name,
                "tool": tool,
                "questions": len(chosen),
                "AUROC": with_interval(auroc(*scores), [auroc(*scores[:, drawn]) for drawn in draws]),
                "cite's lead": "" if scores is ours else with_interval(auroc(*ours) - auroc(*scores), lead, "+.3f"),
                "first source right, of as many": share(is_right[cited].tolist()),
                "of all": share(is_right.tolist()),
            }


def times(settings: Namespace) -> Iterator[dict[str, Any]]:
    """ContextCite's time over that of `cite`, in turns on the same questions, with its fastest batch size."""
    inputs = [as_input(case, has_source) for case in cases(settings.tuning)[:TIMED] for has_source in (True, False)]
    ablations, trial = _tuned(settings)[0][0], as_input(cases(True)[0], True)
    loading = Loading(
        dtype="float32" if settings.device == "cpu" else "auto", device=settings.device
    )  # as the worker's
    for model in settings.language_models:
        name, explain = Path(model).name, load_pipeline(model, loading)
        with _peer(settings, model) as peer:
            explain.cite(trial), peer(trial | {"ablations": 2, "batch_size": 1})  # the first call is slow
            jobs = [{"ablations": ablations, "batch_size": size} for size in BATCH_SIZES]
            job = min(jobs, key=lambda job: clocked(peer, trial | job)[0])
            pairs = np.array([[clocked(peer, x | job)[0], clocked(explain.cite, x)[0]] for x in inputs])
        ratios = [np.divide(*pairs[drawn].sum(0)) for drawn in resamples(len(pairs))]
        yield {"model": name, **job, "time over cite's": with_interval(np.divide(*pairs.sum(0)), ratios, ".1f")}


def _tuned(settings: Namespace) -> tuple[Fit, float]:
    """The fit and the power with the best sum of AUROC and right first sources. Of equals, the fewest ablations.

    Like the thresholds of `cite`, they are chosen with the smallest model.
    """
    chosen, model = cases(True)[:TUNING_QUESTIONS], MODELS[0]
    with _peer(settings, model) as peer:
        scores, places = _scores(settings, model, peer, chosen, FITS), [case.place for case in chosen]
    merits = {
        (fit, power): auroc(*(x / _lengths(model, chosen) ** power).max(-1)) + np.mean(x[0].argmax(-1) == places)
        for fit, x in zip(FITS, np.moveaxis(scores, 2, 0), strict=True)
        for power in POWERS
    }
    return max(merits, key=merits.__getitem__)


def _lengths(model: str, chosen: Sequence[Case]) -> np.ndarray:
    """[questions, 1]: the tokens of each answer."""
    return np.array([[len(_tokenizer(model).tokenize(case.answer))] for case in chosen])


def _scores(settings: Namespace, model: str, peer: Peer, chosen: Sequence[Case], fits: Sequence[Fit]) -> np.ndarray:
    """[with and without, questions, fits, documents]. They are kept in `--work`."""
    job = {"fits": fits, "ablations": max(fits)[0], "batch_size": 1}
    inputs = [as_input(case, has_source) | job for case in chosen for has_source in (True, False)]
    path = settings.work / f"context-cite-{digest([VERSION, model, PREFILL, inputs[0]])}.json"
    found = read_cached_json(path) or []
    for input_ in inputs[len(found) :]:
        found.append(peer(input_))
        write_json(path, found)
    return np.array([found[: len(inputs) : 2], found[1 : len(inputs) : 2]])


@contextmanager
def _peer(settings: Namespace, model: str) -> Iterator[Peer]:
    packages = [f"transformers=={transformers.__version__}", f"context-cite=={VERSION}"]
    with running(settings, "context-cite", packages, model) as ask:
        yield lambda job: ask(job | {"prefill": prefill_for(job["target"], claims_in(job["target"], None))})
