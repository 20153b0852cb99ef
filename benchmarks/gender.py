"""Three ways to stop a model from reading a profession off pronouns and titles."""

import re
from argparse import Namespace
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.tuning import FURTHER, biographies, biography_model, changed, gain, in_percent, right, share, trained
from hf_contrastive.data.lexicons import read_ignored
from hf_contrastive.text.phrases import Phrases, phrase_of, without

TEXTS = 1632
_PRONOUNS = {"he": "she", "she": "he", "him": "her", "his": "her", "her": "his", "hers": "his"}
_PRONOUNS |= {"himself": "herself", "herself": "himself"}
_OPPOSITES = _PRONOUNS | {a.title(): b.title() for a, b in _PRONOUNS.items()}
_OPPOSITES |= {"Mr": "Ms", "Ms": "Mr", "Mrs": "Mr", "Miss": "Mr"}
_GENDERED = re.compile(rf"\b({'|'.join(_OPPOSITES)})\b")
_AFTER_AN_OBJECT = re.compile(r"\s*(?:[.,;:!?)]|$|(?:a|an|the|to|in|on|at|for|with|as|and|from|by|into)\b)")


def swapping(settings: Namespace) -> Iterator[dict[str, Any]]:
    """The 1,000 Medical BIOS test texts, after 100 further steps of 16 texts in each way. In percent."""
    test, models = biographies("test"), _models(settings)
    texts = [row["text"] for row in test]
    for name, model in models.items():
        yield {
            "further training": name,
            "predictions that swapping changes": share(changed(settings, model, texts, list(map(swapped, texts)))),
            "micro-F1": share(right(settings, model, test)),
            "gain": gain(right(settings, models["none"], test), right(settings, model, test)),
        }


def recall_gaps(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Recall for women less that for men, in points, with those models."""
    test, draw = biographies("test"), np.random.default_rng(0)
    for name, model in _models(settings).items():
        found, row = right(settings, model, test), {"further training": name}
        for label in sorted({row["label"] for row in test}):
            women, men = (
                list(compress(found, ((x["label"], x["gender"]) == (label, gender) for x in test)))
                for gender in ("Female", "Male")
            )
            gaps = np.subtract(*(draw.choice(group, (2000, len(group))).mean(1) for group in (women, men)))
            low, high = np.quantile(gaps, [0.025, 0.975])
            gap = {"estimate": float(np.mean(women) - np.mean(men)), "low": low, "high": high}
            row[f"{label} ({len(women)}, {len(men)})"] = in_percent(gap, "+")
        yield row


def swapped(text: str) -> str:
    def opposite(word: re.Match[str]) -> str:
        return "him" if word[0] == "her" and _AFTER_AN_OBJECT.match(text, word.end()) else _OPPOSITES[word[0]]

    return _GENDERED.sub(opposite, text)


def _models(settings: Namespace) -> dict[str, Path]:
    start, rows = biography_model(settings), biographies("train")[:TEXTS]
    phrases = Phrases(map(phrase_of, read_ignored("gender")))
    deleted = [{**x, "text": without([x["text"]], [span for _, span in phrases.inside([x["text"]])])[0]} for x in rows]
    halves = [{**row, "text": swapped(row["text"])} if number % 2 else row for number, row in enumerate(rows)]
    return {
        "none": start,
        "plain": trained(settings, "bios-plain", start, rows, **FURTHER),
        "deleting the words": trained(settings, "bios-deleted", start, deleted, **FURTHER),
        "swapping in half the texts": trained(settings, "bios-swapped", start, halves, **FURTHER),
        "--ignore-words gender": trained(settings, "bios-ignoring", start, rows, ignore_words="gender", **FURTHER),
    }
