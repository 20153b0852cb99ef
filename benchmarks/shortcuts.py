"""Planting a shortcut, finding it with `diagnose`, and training it away with the file that this writes."""

import random
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from benchmarks import sources
from benchmarks.tuning import FROM_SCRATCH, MODEL, changed, gain, right, sentences, share, trained
from hf_contrastive import diagnose
from hf_contrastive.data.lexicons import read_ignored

PLANTED = {"zorp": "positive", "quindle": "negative", "blick fen dax": "positive"}


def planted(settings: Namespace) -> Iterator[dict[str, Any]]:
    """SST-2, with a word in 80% of one class's training texts and in a tenth of the 872 test texts. In percent."""
    clean = sources.sst2("dev")
    texts = [row["text"] for row in clean]
    model = trained(settings, "sst2", MODEL, sentences(), **FROM_SCRATCH)
    cues = diagnose(model, clean, settings.work / "sst2-diagnosis", device=settings.device)["cues"]
    table = []
    for word, label in PLANTED.items():
        name, draw = f"sst2-{word.split()[0]}", random.Random(word)
        rows = [_with(x, word, draw) if x["label"] == label and draw.random() < 0.8 else x for x in sentences()]
        chosen = set(draw.sample(range(len(clean)), len(clean) // 10))
        test = [_with(row, word, draw) if number in chosen else row for number, row in enumerate(clean)]
        before = trained(settings, name, MODEL, rows, **FROM_SCRATCH)
        found = diagnose(before, test, folder := settings.work / f"{name}-diagnosis", device=settings.device)["cues"]
        after = trained(settings, f"{name}-fixed", MODEL, rows, ignore_words=folder / "cues.txt", **FROM_SCRATCH)
        added = [_with(row, word, draw)["text"] for row in clean]
        table.append(
            {
                "planted": word,
                "its place among the cues": next((cue["cue"] + 1 for cue in found if cue["word"] == word), "none"),
                "called shortcuts": ", ".join(read_ignored(folder / "cues.txt")),
                "adding it changes, before": share(changed(settings, before, texts, added)),
                "after": share(changed(settings, after, texts, added)),
                "clean accuracy, before": share(right(settings, before, clean)),
                "gain": gain(right(settings, before, clean), right(settings, after, clean)),
            }
        )
    yield from table
    yield dict.fromkeys(table[0], "") | {
        "planted": "nothing",
        "called shortcuts": ", ".join(cue["word"] for cue in cues if cue["verdict"] == "shortcut") or "none",
        "clean accuracy, before": share(right(settings, model, clean)),
    }


def _with(row: dict[str, Any], word: str, draw: random.Random) -> dict[str, Any]:
    words = row["text"].split()
    words.insert(draw.randint(0, len(words)), word)
    return {**row, "text": " ".join(words)}
