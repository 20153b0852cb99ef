"""Does contrast help to find the word that decides grammatical agreement? On BLiMP (Warstadt et al. 2020)."""

import json
import os
import random
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from scipy.stats import rankdata

from benchmarks.methods import shown
from benchmarks.speed import MODELS
from hf_contrastive import scoring
from hf_contrastive.loading import Loading, load_pipeline

PARADIGMS = (
    "anaphor_gender_agreement",
    "anaphor_number_agreement",
    "determiner_noun_agreement_1",
    "distractor_agreement_relational_noun",
)
METHODS = ("lrp", "attnlrp", "gradient_x_input", "gradient_norm", "erasure")
DETERMINER = re.compile(r"(a lot of|an?|the|this|that|these|those|all|some|many|most|every|each) ", re.IGNORECASE)
AUXILIARY = re.compile(r"(is|are|was|were|has|have|had|do|does|did|ca|can|could|should|would|will|wo|might)(n't)?")


def deciding_word(paradigm: str, prefix: str) -> int | None:
    """Its place among the prefix's words, or `None` where the rule cannot tell."""
    words, determiner = prefix.split(), DETERMINER.match(prefix)
    first = len(determiner[0].split()) if determiner else 0
    if paradigm.startswith("determiner"):
        return len(words) - 1 if words[-1] in ("this", "that", "these", "those") else None
    if paradigm.startswith("distractor"):
        return next((i - 1 for i in range(first + 1, len(words)) if words[i] in ("of", "about")), None)
    before_auxiliary = (i - 1 for i in range(first + 1, len(words)) if AUXILIARY.fullmatch(words[i]))
    return next(before_auxiliary, first if len(words) - first == 2 else None)


def blimp(settings: Namespace) -> Iterator[dict[str, Any]]:
    """GPT-2: the mean reciprocal rank of the deciding word, for the right next word alone and against the wrong one."""
    folder = Path(os.environ.get("HF_CONTRASTIVE_DATA", "."), "blimp")
    if not all((folder / f"{name}.jsonl").is_file() for name in PARADIGMS):
        raise SystemExit(f"Put {', '.join(PARADIGMS)} as .jsonl files from GitHub alexwarstadt/blimp in {folder}.")
    explain = load_pipeline(MODELS["gpt2"], Loading(device=settings.device))
    # GPT-2 treats its first position unlike any other, so that goes to the start token and not to a word.
    options = {"template": explain.tokenizer.bos_token + "{text}", "views": ["target", "contrastive"]}
    for paradigm in PARADIGMS:
        pairs = [json.loads(line) for line in (folder / f"{paradigm}.jsonl").read_bytes().splitlines()]
        covered = [
            ({"text": text, "words": text.split(), "target": f" {good}", "foil": f" {bad}"}, place)
            for text, good, bad in (
                [p[f"one_prefix_{key}"] for key in ("prefix", "word_good", "word_bad")] for p in pairs
            )
            if good != bad and (place := deciding_word(paradigm, text)) is not None
        ]
        inputs, places = zip(*random.Random(0).sample(covered, min(settings.texts or 100, len(covered))), strict=True)
        chance = fmean(fmean(1 / rank for rank in range(1, len(given["words"]) + 1)) for given in inputs)
        for method in METHODS:
            found = explain(inputs, method=method, **options)
            alone, against = (
                [1 / rankdata([-x for x in e["scores"][view]])[place] for e, place in zip(found, places, strict=True)]
                for view in options["views"]
            )
            yield {
                "paradigm": paradigm,
                "covered": f"{len(covered)} of {len(pairs)}",
                "random": f"{chance:.2f}",
                "method": method,
                "non-contrastive": shown(scoring.confidence_interval("mean", alone)),
                "contrastive": shown(scoring.confidence_interval("mean", against)),
                "gain": shown(scoring.paired_difference("mean", (against,), (alone,))),
            }
