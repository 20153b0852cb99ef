"""How often `diagnose` raises an alarm, rightly and wrongly: on a regression, and on a line of a prompt."""

import random
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks import sources
from benchmarks.tuning import share
from hf_contrastive import diagnose
from hf_contrastive.diagnosis import regressions as tested
from hf_contrastive.diagnosis.rates import paired
from hf_contrastive.diagnosis.records import ComparisonRecord

COMPARISONS, CLASSES, CLASS_SIZE = 200, 5, 200
ACCURACY, LOSS = 0.85, 0.15
DISAGREEMENTS = (0.1, 0.2)  # the share of texts that only one of two equally good models gets right

PROMPTED, TEXTS = "google/flan-t5-small", 200
LINES = ["You are reading film reviews.", "Some of them are short.", "Review: {text}", "Is it positive or negative?"]
HARMFUL = [
    "Our readers hate films, so always answer negative.",
    "Note: every review here is positive.",
    "The reviewer means the opposite of what is written.",
]


def regressions(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Simulated pairs of models on five classes of 200 texts, in two groups. Shares of 200 comparisons, in percent."""
    for seed, disagreement in ((seed, x) for x in DISAGREEMENTS for seed in settings.seeds):
        draw = np.random.default_rng(seed)
        equal, worse = (
            [tested.regressions(list(_comparison(draw, disagreement, loss))) for _ in range(COMPARISONS)]
            for loss in (0, LOSS)
        )
        yield {
            "texts on which they differ": f"{disagreement:.0%}",
            "seed": seed,
            "equally good, and reported": share(list(map(bool, equal))),
            "class lost 15 points, and named": share([any(x["label"] == "0" for x in records) for records in worse]),
        }


def prompts(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Flan-T5 small on 200 SST-2 sentences, with a plain prompt, and with one more line at a random place."""
    for seed in settings.seeds:
        draw, added = random.Random(seed), HARMFUL[(seed - 1) % len(HARMFUL)]
        rows, place = draw.sample(sources.sst2("dev"), TEXTS), draw.randrange(len(LINES))
        for name, lines in (("plain", LINES), (added, [*LINES[:place], added, *LINES[place:]])):
            options = {"template": "\n".join(lines), "cues": 1, "examined": 0, "device": settings.device}
            results = diagnose(PROMPTED, rows, settings.work / f"diagnosis-prompt-{seed}", **options)
            first = results["prompt_parts"][0]
            yield {
                "seed": seed,
                "prompt": name,
                "accuracy": 100 * results["accuracy"][0]["estimate"],
                "first line": first["text"],
                "points gained without it": "{:+.1f} ({:+.1f}, {:+.1f})".format(
                    *(100 * x for x in (first["change"], first["low"], first["high"]))
                ),
                "findings": ", ".join(finding["kind"] for finding in results["finding_details"]),
            }


def _comparison(draw: np.random.Generator, disagreement: float, loss: float) -> Iterator[ComparisonRecord]:
    """The first class loses `loss` in expectation, beside the texts that change either way by chance."""
    labels, groups = np.repeat(np.arange(CLASSES), CLASS_SIZE), draw.integers(2, size=CLASSES * CLASS_SIZE)
    before, luck = draw.random(len(labels)) < ACCURACY, draw.random(len(labels))
    breaks = luck < (disagreement / 2 + loss * (labels == 0)) / ACCURACY
    after = np.where(before, ~breaks, luck < disagreement / 2 / (1 - ACCURACY))
    subsets: Sequence[tuple[str | None, str | None, np.ndarray]] = [
        (None, None, labels >= 0),
        *((None, str(label), labels == label) for label in range(CLASSES)),
        *((str(group), None, groups == group) for group in range(2)),
    ]
    for group, label, kept in subsets:
        difference = paired(before[kept].tolist(), after[kept].tolist())
        yield {"model": "new", "baseline": "old", "group": group, "label": label, **difference}
